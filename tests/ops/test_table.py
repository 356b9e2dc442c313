"""The package's own declarations say what the rule book says."""

import inspect
import pickle
import re

import pytest

from codedag_lint.catalog.operations import operations
from codedag_lint.ops._attempt import _kernel
from codedag_lint.ops._dispatch import SPECS
from tests.ops.harness import SOURCES, functions


def test_every_kernel_has_a_row():
    assert sorted(SPECS) == sorted(SOURCES)


@pytest.mark.parametrize("source", SOURCES)
def test_declaration_equals_the_row(source):
    ours, row = SPECS[source], operations()[source]
    for field in ("parameters", "inputs", "writes", "aliases", "mode", "default_mode"):
        assert getattr(ours, field) == getattr(row, field), field
    assert [
        (tuple(v.modes.split()), v.integer, v.floating, v.tolerance) for v in ours.variants
    ] == [
        (v.modes, v.integer, v.floating, float(v.tolerance.partition(" ")[0] or 0))
        for v in row.variants
    ]


@pytest.mark.parametrize("source", [source for source in SOURCES if source.startswith("cv2.")])
def test_parameters_are_those_of_the_installed_opencv(source):
    _, original = functions(source)
    documented = re.findall(r"\w+", original.__doc__.partition(")")[0])[1:]
    parameters = list(SPECS[source].parameters)
    assert documented in (parameters, [name for name in parameters if name != "hint"])
    assert list(inspect.signature(_kernel(SPECS[source].implementation)).parameters) == parameters


def test_functions_can_be_sent_to_a_spawned_worker():
    for source in SOURCES:
        function, _ = functions(source)
        assert pickle.loads(pickle.dumps(function)) is function
