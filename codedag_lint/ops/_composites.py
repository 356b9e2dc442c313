"""What the operations that are classes share with those that are declared."""

from ._spec import EXACT, Spec


def exact_spec(source: str, implementation: str, parameters: str, accepts: str) -> Spec:
    """The spec of a bit-exact call whose first parameter is its only input."""
    names = tuple(parameters.split())
    return Spec(
        source=source,
        implementation=implementation,
        parameters=names,
        inputs=names[:1],
        accepts=tuple(accepts.split()),
        variants=EXACT,
        writes="",
        in_place=False,
        aliases=False,
        mode="",
        default_mode="",
        mode_flags=0,
        vectorised=False,
        checked=True,
    )
