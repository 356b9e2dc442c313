"""Holds the table to itself and to the installed torch."""

import importlib
import inspect
import pkgutil
import re

import pytest
import torch
import torch.distributed as dist

from codedag_lint.analysis.distributed.signatures import SIGNATURES
from codedag_lint.catalog.book import rule_book
from codedag_lint.catalog.distributed import Kind, apis, lookup

RELEASE = tuple(map(int, torch.__version__.split(".")[:2]))
#: The release that the `status` column describes.
TABLE_RELEASE = (2, 14)
#: Only in some builds, or only once a group exists.
OPTIONAL = re.compile(r"NCCL|\.WORLD$")

for_the_table_release = pytest.mark.skipif(
    RELEASE != TABLE_RELEASE, reason="the table describes another release of torch"
)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def find(name):
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return None


def python_functions():
    found = {api: find(api.name) for api in apis().values() if api.form == "function"}
    return {api: function for api, function in found.items() if inspect.isfunction(function)}


def test_rows_are_whole_sorted_and_unique():
    text = (rule_book() / "distributed" / "api.tsv").read_text(encoding="utf-8")
    header, *rows = (line.split("\t") for line in text.splitlines())
    assert {len(row) for row in rows} == {len(header)}
    assert [row[0] for row in rows] == sorted(apis())


def test_columns_agree():
    for api in apis().values():
        versions = [each for each in (api.added, api.deprecated, api.removed) if each]
        assert versions == sorted(versions), api
        assert api.status != "current" or not (api.deprecated or api.removed or api.replacement)
        assert api.status == "removed" or not api.removed, api
        assert api.kind is Kind.CONTROL or api.communicates, api
        if api.replacement and api.form != "module":
            successor = apis()[api.replacement]
            assert (successor.status, successor.kind) == ("current", api.kind), api


def test_versions_say_what_the_installed_torch_has():
    for api in apis().values():
        if not OPTIONAL.search(api.name) and (api.form != "method" or RELEASE == TABLE_RELEASE):
            expected = api.status != "removed" and (api.added or ()) <= RELEASE
            assert (find(api.name) is not None) == expected, api


@for_the_table_release
def test_every_public_function_has_a_row():
    c10d = importlib.import_module("torch.distributed.distributed_c10d")
    functions = [name for name in c10d.__all__ if inspect.isfunction(getattr(dist, name, None))]
    assert len(functions) > 50
    assert [name for name in functions if not lookup(f"torch.distributed.{name}")] == []


@for_the_table_release
def test_async_op_and_reduce_op_follow_the_signatures():
    for api, function in python_functions().items():
        parameters = inspect.signature(function).parameters
        assert ("async_op" in parameters) == api.takes_async_op, api
        if api.communicates and {"op", "reduceOp"} & set(parameters):
            assert api.kind is Kind.REDUCTION, api


@for_the_table_release
def test_the_analysis_has_the_positions_of_the_signatures():
    for name, (ours, _, _) in SIGNATURES.items():
        theirs = tuple(inspect.signature(find(f"torch.distributed.{name}")).parameters)
        assert ours == theirs[: len(ours)]


@for_the_table_release
def test_deprecations_follow_the_source():
    warning = re.compile(r"@deprecated\(|_deprecated\(|` is deprecated\. ")
    for api, function in python_functions().items():
        source = inspect.getsource(function)
        assert bool(warning.search(source)) == (api.status == "deprecated"), api
        if api.replacement:
            assert api.replacement.rpartition(".")[2] in source, api
