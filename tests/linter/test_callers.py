"""Another file is parsed for callers only if its text may hold a call."""

import pytest

from codedag_lint.analysis import project
from codedag_lint.analysis.calls import call_sites


def callers(tree, text, path="user.py"):
    root = tree({"lib.py": "def load(path): ...\n", path: text})
    (function,) = project.Project().load(root / "lib.py").scope.children.values()
    return [scope.module.path.name for _, scope in call_sites(function)]


@pytest.mark.parametrize(
    "text",
    [
        "from lib import load\nload (1)",
        "import lib\n(lib.load)(1)",
        "import lib\nlib.load \\\n(1)",
        "import lib\n(lib.load  # why\n)(1)",
        "from lib import (load\n    as read)\nread(1)",
        "import lib\n\n\ndef load(path):\n    return lib.load(path)",
    ],
)
def test_a_call_in_any_layout_is_found(tree, text):
    assert callers(tree, text) == ["user.py"]


@pytest.mark.parametrize(("folder", "found"), [("dist", ["user.py"]), ("build/lib", [])])
def test_build_output_is_not_searched(tree, folder, found):
    assert callers(tree, "import lib\nlib.load(1)", f"{folder}/user.py") == found


@pytest.mark.parametrize(
    "text", ["from lib import load\n__all__ = ['load']", "def load(): ...", "reload(load, 1)"]
)
def test_a_mere_mention_is_not_parsed(tree, monkeypatch, text):
    parsed, read = [], project.read_source
    monkeypatch.setattr(project, "read_source", lambda path: parsed.append(path.name) or read(path))
    assert callers(tree, text) == []
    assert parsed == ["lib.py"]
