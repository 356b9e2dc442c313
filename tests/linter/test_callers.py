"""Another file is parsed for callers only if its text may hold a call."""

import pytest

from codedag_lint.analysis import project
from codedag_lint.analysis.calls import call_sites
from codedag_lint.analysis.memo import MAX_DEPTH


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


@pytest.mark.parametrize("depth", range(MAX_DEPTH - 3, MAX_DEPTH + 1))
def test_a_question_from_the_end_of_a_long_chain_is_answered(tree, depth):
    """Its answer is kept, and also serves those who ask from nearer."""
    files = {f"m{number}.py": f"from m{number + 1} import Data" for number in range(9)}
    files["m9.py"] = "class Data:\n    def load(self): ..."
    root = tree(files | {"user.py": "from m0 import Data\nData().load()"})
    module = project.Project().load(root / "m9.py")
    module.project.depth = depth
    *_, method = module.scope.walk()
    assert [scope.module.name for _, scope in call_sites(method)] == ["user"]
