"""The package's own declarations say what the rule book says."""

import inspect
import pickle
import pkgutil
import re
import runpy
from pathlib import Path

import pytest

from codedag_lint.catalog.operations import operations
from codedag_lint.ops import _namespaces, _tolerance
from codedag_lint.ops._attempt import _kernel
from codedag_lint.ops._dispatch import SPECS, find
from codedag_lint.ops._originals import is_own
from tests.ops.harness import SOURCES, functions
from tests.ops.samples import GENERATORS

_BUILT_IN_TYPES = ("numpy.ndarray.", "cv2.CLAHE.")


def test_every_kernel_has_a_row():
    _namespaces.load_all()
    assert sorted(SPECS) == sorted(SOURCES) == sorted(GENERATORS)


@pytest.mark.parametrize("source", [source for source, row in operations().items() if row.kernel])
def test_the_row_names_a_function_that_stands_for_its_source(source):
    function, original = functions(source)[0], pkgutil.resolve_name(source)
    declared = [name for name in SOURCES if find(name) is function]
    assert callable(function)
    assert all(pkgutil.resolve_name(name) is original for name in declared)
    assert not declared or source.startswith(_BUILT_IN_TYPES) or is_own(original, source)


@pytest.mark.parametrize("source", ["cv2.imread", "os.path.join", "cv2", "", "..x", "_stats.count"])
def test_only_operations_are_found(source):
    assert find(source) is None


def test_the_page_of_operations_is_current():
    root = Path(__file__).parents[2]
    page = runpy.run_path(str(root / "scripts" / "operations_page.py"))["page"]()
    written = (root / "docs" / "operations.md").read_text(encoding="utf-8")
    assert written == page, "run `python scripts/operations_page.py`"


@pytest.mark.parametrize("source", SOURCES)
def test_declaration_equals_the_row(source):
    ours, row = SPECS[source], operations()[source]
    for field in ("parameters", "inputs", "writes", "aliases", "mode", "default_mode"):
        assert getattr(ours, field) == getattr(row, field), field
    assert [
        (tuple(v.modes.split()), v.integer, v.floating, v.tolerance) for v in ours.variants
    ] == [(v.modes, v.integer, v.floating, v.tolerance) for v in row.variants]
    for variant in ours.variants:
        if ours.checked and "approximate" in variant[:2]:
            _tolerance.parse(variant.tolerance)


@pytest.mark.parametrize(
    "source", [source for source in SOURCES if source.rpartition(".")[0] == "cv2"]
)
def test_parameters_are_those_of_the_installed_opencv(source):
    _, original = functions(source)
    documented = re.findall(r"\w+", original.__doc__.partition(")")[0])[1:]
    parameters = list(SPECS[source].parameters)
    assert documented in (parameters, [name for name in parameters if name != "hint"])
    assert list(inspect.signature(_kernel(SPECS[source].implementation)).parameters) == parameters


def test_functions_can_be_sent_to_a_spawned_worker():
    for source in SOURCES:
        function, _ = functions(source)
        for each in (function, function.batched):
            assert pickle.loads(pickle.dumps(each)) is each
