"""NumPy's functions that make an array from no other's values."""

from .._dispatch import Operation as _Operation
from .._dispatch import operation as _operation


def _creator(name: str, parameters: str) -> _Operation:
    return _operation(
        f"numpy.{name}",
        f"arrays.creation.{name}",
        parameters,
        creates=not name.endswith("_like"),
        checked=not name.startswith("empty"),
        numpy_device=True,
    )


zeros = _creator("zeros", "shape dtype order")
ones = _creator("ones", "shape dtype order")
empty = _creator("empty", "shape dtype order")
full = _creator("full", "shape fill_value dtype order")
eye = _creator("eye", "N M k dtype order")
arange = _creator("arange", "start stop step dtype")
linspace = _creator("linspace", "start stop num endpoint retstep dtype axis")

zeros_like = _creator("zeros_like", "a dtype order subok shape")
ones_like = _creator("ones_like", "a dtype order subok shape")
empty_like = _creator("empty_like", "prototype dtype order subok shape")
full_like = _creator("full_like", "a fill_value dtype order subok shape")
