"""A plan's source transforms, as a migrator and `--run` apply them."""

import importlib
import json
import sys
import traceback
from pathlib import Path

import pytest

from codedag_lint import PipelineMigrator
from codedag_lint.catalog.errors import PlanError
from codedag_lint.catalog.plan import parse_plan
from codedag_lint.catalog.transforms import text_hash

SOURCE = 'NAME = "é"; VALUE = 1\n\n\ndef fail():\n    return "é" and 1 / 0\n'


def edit(row, column, length, text):
    return {
        "row": row,
        "column": column,
        "end_row": row,
        "end_column": column + length,
        "text": text,
    }


EDITS = [edit(1, 21, 1, "2\nimport functools"), edit(4, 1, 0, "@functools.cache\n")]
EDITS += [edit(5, 12, 0, "str("), edit(5, 15, 0, ")")]


def plan_of(edits=EDITS, **changes):
    transform = {"name": "batchable-tail", "filename": "edited.py", "hash": text_hash(SOURCE)}
    return {"context_device_map": {}, "transforms": [transform | {"edits": edits} | changes]}


@pytest.fixture
def load(tree, monkeypatch):
    folder = tree({"edited.py": b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode()})
    monkeypatch.syspath_prepend(folder)

    def fresh():
        try:
            return importlib.import_module("edited")
        finally:
            del sys.modules["edited"]

    return fresh


def test_only_imports_under_the_plan_are_edited(load):
    assert load().VALUE == 1
    with PipelineMigrator.from_plan(plan_of()):
        assert load().VALUE == 2
    assert load().VALUE == 1


def test_positions_are_those_of_the_file(load):
    with PipelineMigrator.from_plan(plan_of()), pytest.raises(ZeroDivisionError) as raised:
        load().fail()
    frame = traceback.extract_tb(raised.tb)[-1]
    line = SOURCE.split("\n")[frame.lineno - 1].encode()
    assert line[frame.colno : frame.end_colno] == b"1 / 0"


def test_a_file_that_is_imported_already_gets_a_warning(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "edited", load())
    with pytest.warns(RuntimeWarning, match="too late"), PipelineMigrator.from_plan(plan_of()):
        assert sys.modules["edited"].VALUE == 1


def test_a_file_that_changes_later_runs_as_it_is(load):
    with PipelineMigrator.from_plan(plan_of()):
        Path("edited.py").write_text("VALUE = 3")
        with pytest.warns(RuntimeWarning, match="has changed"):
            assert load().VALUE == 3


@pytest.mark.parametrize("words", [["edited.py"], ["-m", "edited"]])
def test_the_script_itself_is_edited(load, cli, words):
    Path("plan.json").write_text(json.dumps(plan_of([edit(1, 21, 1, "exit(7)")])))
    assert cli("--run", *words, "--plan", "plan.json").code == 7


def test_a_spawned_process_edits_the_script_too(tree, cli):
    source = (
        "import multiprocessing\ndef work(): raise SystemExit(1)\nif __name__ == '__main__':\n"
        "    child = multiprocessing.get_context('spawn').Process(target=work)\n"
        "    child.start(); child.join(); raise SystemExit(child.exitcode)\n"
    )
    plan = plan_of([edit(2, 30, 1, "7")], hash=text_hash(source))
    tree({"edited.py": source, "plan.json": json.dumps(plan)})
    assert cli("--run", "edited.py", "--plan", "plan.json").code == 7


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (plan_of(hash="0"), "transform of edited.py has changed"),
        (plan_of(filename="gone.py"), "does not exist"),
        (plan_of([edit(1, 1, 0, "(")]), "Cannot apply"),
        (plan_of([edit(9, 1, 0, "")]), "no column 1 on line 9"),
        (plan_of(EDITS[::-1]), "must be in order"),
        (plan_of([edit(0, 1, 0, "")]), r"edits\[0\].row"),
        (plan_of([{"row": 1}]), "column` is missing"),
        (plan_of(None), "must be an array"),
        (plan_of() | {"transforms": plan_of()["transforms"] * 2}, "more than one"),
    ],
)
def test_a_bad_transform_is_refused(load, plan, message):
    with pytest.raises(PlanError, match=message):
        PipelineMigrator.from_plan(plan).apply()


def test_a_plan_has_the_key_only_if_it_needs_it():
    assert "transforms" not in parse_plan({"context_device_map": {}}).as_dict()
    assert parse_plan(plan_of()).as_dict()["transforms"] == plan_of()["transforms"]
