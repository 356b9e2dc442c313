"""NumPy functions."""

from .._namespaces import submodules as _submodules
from ._creation import *  # noqa: F403
from ._elementwise import *  # noqa: F403
from ._layout import *  # noqa: F403
from ._reductions import *  # noqa: F403

__getattr__ = _submodules(__name__)
