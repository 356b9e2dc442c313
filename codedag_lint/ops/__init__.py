"""What rewritten code calls: library functions that may run as torch kernels.

Each function takes the original's arguments and returns the original's result. Four more
keywords say how it may run:

- `keep`: the result may stay on the device, as an opaque value that only `ops` accepts.
- `device`: `"auto"`, `"off"` or a torch device. `CODEDAG_DEVICE` overrides it.
- `exact`: use a kernel only where it is bit-exact.
- `approximate`: also use kernels that are only within a stated tolerance.

Each also has a `batched` form, which makes the same call for every item of a batch.

The package stands alone and can be copied under any name. A namespace such as `ops.cv2` is loaded
when it is first used, and torch and the other libraries only when a call needs them.
"""

from . import _stats  # noqa: F401  # It must see every fork.
from ._kept import KeptValueError
from ._namespaces import submodules as _submodules

__all__ = ["KeptValueError"]
__getattr__ = _submodules(__name__)
__version__ = "0.1.0"

# The linter recognises a copy of this package by the next line.
__codedag_ops__ = True
