"""What rewritten code calls: cv2 and NumPy operations that may run as torch kernels.

Each function takes the original's arguments and returns the original's result. Four more
keywords say how it may run:

- `keep`: the result may stay on the device, as an opaque value that only `ops` accepts.
- `device`: `"auto"`, `"off"` or a torch device. `CODEDAG_DEVICE` overrides it.
- `exact`: use a kernel only where it is bit-exact.
- `approximate`: also use kernels that are only within a stated tolerance.

The package stands alone and can be copied under any name. It imports torch, NumPy and cv2 only
when a call needs them.
"""

from . import cv2, ndarray, numpy, operator
from ._kept import KeptValueError

__all__ = ["KeptValueError", "cv2", "ndarray", "numpy", "operator"]
__version__ = "0.1.0"

# The linter recognises a copy of this package by the next line.
__codedag_ops__ = True
