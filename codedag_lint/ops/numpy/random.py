"""NumPy's global random functions. NumPy draws, unless `approximate` and `keep` are both set."""

from .._dispatch import Operation as _Operation
from .._dispatch import operation as _operation
from .._spec import Variant as _Variant


def _draw(name: str, parameters: str) -> _Operation:
    return _operation(
        f"numpy.random.{name}",
        f"arrays.draws.{name}",
        parameters,
        creates=True,
        checked=False,
        variants=(_Variant("approximate", "approximate", tolerance="the same distribution"),),
    )


rand = _draw("rand", "d0")
randn = _draw("randn", "d0")
uniform = _draw("uniform", "low high size")
normal = _draw("normal", "loc scale size")
randint = _draw("randint", "low high size dtype")
choice = _draw("choice", "a size replace p")
