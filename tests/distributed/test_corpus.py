"""The rules find each faulty program's marked line, and nothing else in any program."""

import re
import shutil
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("programs")
PROGRAMS = sorted(path for path in FOLDER.glob("*/*") if not path.name.startswith("_"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_findings(program, lint, tmp_path):
    if program.is_dir():
        shutil.copytree(program, tmp_path, dirs_exist_ok=True)
    else:
        shutil.copy(program, tmp_path)
    expected = [
        (path.name, row, mark[1])
        for path in tmp_path.glob("*.py")
        for row, line in enumerate(path.read_text().splitlines(), 1)
        if (mark := re.search(r"# expect: (\S+)", line))
    ]
    assert bool(expected) == (program.parent.name == "faulty")
    findings = lint({}, "--select", "CDL2", paths=["."])
    assert [(f["filename"], f["location"]["row"], f["name"]) for f in findings] == expected
