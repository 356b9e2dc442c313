"""The operation tables name parameters as the installed libraries do, so keywords find them."""

import inspect
import pkgutil
import re

import pytest

from codedag_lint.catalog.operations import operations

LIBRARIES = ("cv2", "numpy", "PIL", "librosa", "scipy")
#: NumPy names its first parameter by what it means when it stands alone.
IRREGULAR = ("numpy.arange",)


def signatures(function):
    """The names of each overload's parameters, with None for those that take no keyword."""
    if documented := re.findall(rf"^{function.__name__}\((.*)\) ->", function.__doc__ or "", re.M):
        return [re.findall(r"\w+", each) for each in documented]
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return [[]]
    others = [p for p in parameters if p.name != "self"]
    return [[p.name if p.kind == p.POSITIONAL_OR_KEYWORD else None for p in others]]


@pytest.mark.parametrize("library", LIBRARIES)
def test_positional_parameters_have_the_names_of_the_library(library):
    for source, row in operations().items():
        if source.startswith(f"{library}.") and row.parameters and source not in IRREGULAR:
            ours = [name for name in row.parameters if name != "self"]
            assert any(
                all(theirs in (name, None) for name, theirs in zip(ours, names, strict=False))
                for names in signatures(pkgutil.resolve_name(source))
            ), source
