"""Both hooks, through the real `pre-commit try-repo`, which installs from the package index."""

import os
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


def pre_commit(*args):
    command = [sys.executable, "-m", "pre_commit", *map(str, args), "--color=never"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode, done.stdout


@pytest.fixture(scope="module")
def hooks(tmp_path_factory):
    """A repository of the present files, whether or not they are committed."""
    folder = tmp_path_factory.mktemp("hooks")
    for name in ("codedag_lint", "rules"):
        shutil.copytree(PROJECT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in SHIPPED:
        shutil.copy(PROJECT / name, folder)
    with pytest.MonkeyPatch.context() as patch:
        # Under a git hook, these would point every git command at this project's repository.
        for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "PYTHONPATH"):
            patch.delenv(name, raising=False)
        patch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("pre-commit")))
        commit(folder)
        yield folder


def test_try_repo_shows_advice_and_fixes_it(hooks, tree, resizing):
    config = '[tool.codedag-lint]\nvendor-ops = "local_ops"\nextend-exclude = ["old"]'
    root = tree({"pyproject.toml": config, "a.py": resizing, "old/b.py": resizing})
    commit(root)
    code, output = pre_commit("try-repo", hooks, "--all-files")
    lint, _, fix = output.partition("\ncodedag-lint --fix.")
    assert "Passed" in lint, output
    assert "a.py:5:12: CDL101" in lint
    assert "old/b.py" not in output
    assert code == 1
    assert "files were modified by this hook" in fix
    assert "ops.cv2.resize" in (root / "a.py").read_text()
    assert (root / "local_ops/__init__.py").is_file()
    assert (root / "old/b.py").read_text() == resizing


def test_only_errors_fail_and_torch_is_not_installed(hooks, tree, resizing, forking):
    revision = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=hooks, text=True).strip()
    config = f"""
        repos:
          - repo: {hooks.as_posix()}
            rev: {revision}
            hooks: [{{id: codedag-lint}}]
    """
    dataset, _, loader = forking.partition("loader = ")
    train = f"from torch.utils.data import DataLoader\nfrom data import Data\n{loader}"
    files = {"a.py": resizing, "data.py": dataset, "train.py": train, "n.ipynb": "{"}
    commit(tree({".pre-commit-config.yaml": config, **files}))
    for name, expected, shown in [
        ("a.py", 0, "CDL101"),
        ("data.py", 1, "CDL103"),
        ("train.py", 1, "CDL103"),
        ("n.ipynb", 1, "CDL002"),
    ]:
        code, output = pre_commit("run", "--files", name)
        assert (code, shown in output) == (expected, True), output
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""
    installed = Path(os.environ["PRE_COMMIT_HOME"]).rglob("*.dist-info")
    packages = {path.name.partition("-")[0] for path in installed}
    assert "codedag_lint" in packages
    assert packages.isdisjoint({"torch", "numpy"})
