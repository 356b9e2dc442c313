"""The manual's commands, run by a shell in the order of their page."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.pages import MANUAL, ROOT, blocks, commands

# What installs, tests or measures this project cannot run inside its tests. pre-commit and the
# written gloo tests are slow, and run in `cli/test_pre_commit.py` and `classify/test_emit.py`.
NOT_RUN = re.compile(r"pip install|\b(scripts|benchmarks)[/.]|^(pytest|pre-commit) ")

EXIT_CODES = {
    "README.md": [1, 0, 0, 0, 0, 0, 0, 1],
    "classify.md": [0, 0, 0, 0],
    "configuration.md": [0, 0, 0],
    "devices.md": [0, 0, 0],
    "integrations.md": [1, 1, 1, 0],
    "migration.md": [0, 0],
    "runtime.md": [0, 0, 0],
    "simulate.md": [1],
    "verify.md": [0, 0, 0, 0, 0],
}


def runnable(page):
    return [(line, shown) for line, shown in commands(page) if not NOT_RUN.search(line)]


def shell(line):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("CODEDAG_")}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
    environment["PYTHONPATH"] = str(ROOT)
    command = ["bash", "-c", line]
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", input="")


@pytest.mark.parametrize("page", [*filter(runnable, MANUAL)], ids=lambda page: page.name)
def test_they_end_as_expected_and_print_what_is_shown(page, project):
    if page.name == "simulate.md":
        shutil.copy(Path(__file__).with_name("cluster") / "train.py", project)
    printed = ""
    for (line, shown), code in zip(runnable(page), EXIT_CODES[page.name], strict=True):
        done = shell(line)
        assert done.returncode == code, line + done.stdout + done.stderr
        assert "Traceback" not in done.stderr, line + done.stderr
        lines = iter(done.stdout.splitlines())
        assert all(each in lines for each in shown), done.stdout  # In order, with others between.
        printed += done.stdout
    if page.name == "README.md":
        assert blocks(page, "text")[1].strip() in printed


def test_the_other_commands_name_files_that_exist():
    lines = [line for page in MANUAL for line, _ in commands(page)]
    named = set(re.findall(r"\b(?:scripts|benchmarks)/[\w./-]+", "\n".join(lines)))
    assert len(named) > 10
    assert [name for name in named if not (ROOT / name).exists()] == []
