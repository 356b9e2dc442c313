"""Code that is written for GPUs runs unedited, and sees what it would see on them."""

import ast
import json
import shutil
from pathlib import Path

import pytest

SCRIPT = Path(__file__).with_name("cluster_idioms.py")
IDIOMS = [
    node.name
    for node in ast.parse(SCRIPT.read_text()).body
    if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
]


@pytest.fixture(scope="module")
def ran(warm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("idioms")
    shutil.copy(SCRIPT, folder / "main.py")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return folder, warm("--simulate", "main.py", "--ranks", 2, "--output-format", "json")


@pytest.mark.parametrize("idiom", IDIOMS)
def test_idiom(ran, idiom):
    folder, run = ran
    for rank in (0, 1):
        path = folder / f"{rank}.json"
        assert path.exists(), run.out + run.err
        failure = json.loads(path.read_text())[idiom]
        assert failure is None, failure


def test_none_of_them_is_reported(ran):
    assert ran[1].findings == []
