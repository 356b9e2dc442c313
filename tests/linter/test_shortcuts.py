"""What spares the analysis time or memory changes no answer."""

import ast
import shutil
from pathlib import Path

import pytest

from codedag_lint.analysis import memo
from codedag_lint.analysis.calls import calls_named
from codedag_lint.analysis.holding import HELD_TEXT, Holding
from codedag_lint.analysis.project import Module, Project
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.transforms import passed_around

TESTS = Path(__file__).parent.parent
AWKWARD = '''\
# \ufb01 is one character, and two in a name. \x0c\u2028
from lib import load as read

@wrap(first)
def decorated(x=second(), *, y: third = lambda: fourth()):
    return read(x)

class Outer(base()):
    def one(self): return \ufb01nd(self)
    def two(self):
        from lib import (
            other
            as alias)
        def inner():
            global count
            count = alias()
        return f"""
            {[fifth(each) for each in self.items]}
            {(lambda: sixth)()}"""

    def three(self): seventh()'''


def module_of(tmp_path, text):
    (tmp_path / "a.py").write_bytes(text.encode())
    return Project().load(tmp_path / "a.py")


def answers(module, name):
    calls = [ast.dump(call, include_attributes=True) for call, _ in calls_named(name, module)]
    inner = module.scope.inner_bindings.get(name, ())
    return calls, name in passed_around(module.scope), len(inner)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_each_name_has_the_answers_of_a_whole_walk(tmp_path, monkeypatch, line_end):
    text = AWKWARD.replace("\n", line_end)
    words = {"", "load", "other", "absent", "items"}
    words |= {node.id for node in ast.walk(ast.parse(AWKWARD)) if isinstance(node, ast.Name)}
    quick = {word: answers(module_of(tmp_path, text), word) for word in words}
    monkeypatch.setattr(Scope, "walk_with", lambda scope, *_: scope.walk())
    whole = module_of(tmp_path, text)
    assert quick == {word: answers(whole, word) for word in words}
    assert all(quick[word][0] for word in ("find", "load", "other", "fifth", "seventh"))


def test_a_function_without_the_word_is_not_indexed(tmp_path):
    module = module_of(tmp_path, "def a():\n    load()\n\n\ndef b():\n    save()\n")
    assert len(calls_named("load", module)) == 1
    assert ["_groups" in vars(each) for each in module.scope.children.values()] == [True, False]


def test_the_findings_are_those_of_a_whole_walk(cli, tmp_path, monkeypatch):
    for folder in ("pipelines", "distributed"):
        shutil.copytree(TESTS / folder / "programs", tmp_path / folder)
    flags = ["--isolated", "--no-cache", "--select", "ALL", "--output-format", "json"]
    quick = cli(*flags, cwd=tmp_path)
    monkeypatch.setattr(Scope, "walk_with", lambda scope, *_: scope.walk())
    monkeypatch.setattr(memo, "_FEW_SEARCHES", 0)
    assert cli(*flags, cwd=tmp_path) == quick
    assert "CDL101" in quick.out and "CDL201" in quick.out


@pytest.mark.parametrize(("source", "is_freed"), [(".b", True), ("q.b", False)])
def test_trees_are_freed_before_a_new_package(tree, cli, monkeypatch, resizing, source, is_freed):
    tree({"p/__init__.py": "#" * 1000, "p/a.py": f"from {source} import f\n", "p/b.py": resizing})
    tree({"q/__init__.py": "", "q/b.py": ""})
    roomy = cli("--no-cache")
    freed, release = [], Module.release
    monkeypatch.setattr(Module, "release", lambda each: freed.append(each.name) or release(each))
    monkeypatch.setattr("codedag_lint.analysis.holding.HELD_TEXT", 2000)
    assert cli("--no-cache") == roomy
    assert set(freed) == ({"p", "p.a", "p.b"} if is_freed else set())


def test_files_that_are_needed_again_get_more_room():
    holding, path = Holding(), Path("a.py")
    for is_too_much in (True, False):
        holding.read(path, HELD_TEXT + 1)
        assert holding.is_too_much(between_packages=False) == is_too_much
        holding.freed([path])
