"""Both hooks, through the real `pre-commit try-repo`, which installs from the package index."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
SHIPPED = ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml")


def commit(folder):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    record = ["-c", "commit.gpgsign=false", "commit", "-q", "--no-verify", "-m", "Files"]
    for step in (["init", "-q"], ["add", "."], [*identity, *record]):
        subprocess.run(["git", *step], cwd=folder, check=True)


@pytest.fixture
def hooks(tmp_path_factory, monkeypatch):
    """A repository of the present files, whether or not they are committed."""
    folder = tmp_path_factory.mktemp("hooks")
    for name in ("codedag_lint", "rules"):
        shutil.copytree(PROJECT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in SHIPPED:
        shutil.copy(PROJECT / name, folder)
    # Under a git hook, these would point every git command at this project's repository.
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    # Only the modules that run are compiled, and each once.
    monkeypatch.setenv("PIP_COMPILE", "0")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("pre-commit")))
    commit(folder)
    return folder


def test_try_repo_shows_advice_and_fixes_it(hooks, tree, resizing):
    config = '[tool.codedag-lint]\nvendor-ops = "local_ops"\nextend-exclude = ["old"]'
    notebook = {"cells": [{"cell_type": "code", "source": resizing}], "nbformat": 4}
    files = {"a.py": resizing, "old/b.py": resizing, "n.ipynb": json.dumps(notebook)}
    root = tree({"pyproject.toml": config, **files})
    commit(root)
    command = [sys.executable, "-m", "pre_commit", "try-repo", hooks, "--all-files"]
    done = subprocess.run([*command, "--color=never"], capture_output=True, text=True)
    lint, _, fix = done.stdout.partition("\ncodedag-lint --fix.")
    assert "Passed" in lint, done
    assert "a.py:5:12: CDL101" in lint
    assert "n.ipynb:cell 1:5:12: CDL101" in lint
    assert "old/b.py" not in done.stdout
    assert done.returncode == 1
    assert "files were modified by this hook" in fix
    assert "ops.cv2.resize" in (root / "a.py").read_text()
    assert (root / "local_ops/__init__.py").is_file()
    status = subprocess.check_output(["git", "status", "--porcelain"], text=True)
    assert status.splitlines() == [" M a.py", " M n.ipynb", "?? local_ops/"]


@pytest.mark.parametrize(
    ("name", "finding"), [("data.py", "CDL103"), ("train.py", "CDL103"), ("n.ipynb", "CDL002")]
)
def test_an_error_fails_both_hooks_from_either_of_its_files(tree, cli, forking, name, finding):
    dataset, _, loader = forking.partition("loader = ")
    train = f"from torch.utils.data import DataLoader\nfrom data import Data\n{loader}"
    tree({"pyproject.toml": "", "data.py": dataset, "train.py": train, "n.ipynb": "{"})
    manifest = (PROJECT / ".pre-commit-hooks.yaml").read_text()
    results = [
        cli(*flags.split(), name) for flags in re.findall("entry: codedag-lint(.*)", manifest)
    ]
    assert [(code, finding in out) for code, out, _ in results] == [(1, True)] * 2


def test_a_file_that_looks_like_a_flag_is_a_file(tree, reported):
    names = ["--fix=a.py", "-d/a.py", "-h.py", "-x.py"]
    tree(dict.fromkeys([*names, "--no-cache"], "def"))
    assert reported("--force-exclude", "--no-cache", *names) == [f"{n}:1:CDL001" for n in names]
