"""The pipelines of `torchvision`."""

from .._namespaces import submodules as _submodules

__getattr__ = _submodules(__name__)
