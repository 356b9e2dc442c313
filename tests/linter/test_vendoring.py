"""`--vendor-ops`."""

import os
import subprocess
import sys

import pytest

from codedag_lint.linter.vendoring import ORIGINAL

CONFIG = '[tool.codedag-lint]\nvendor-ops = "{}"'


def sources(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.py")}


@pytest.fixture
def root(tree, cli, resizing):
    files = {"pkg/__init__.py": "", "pkg/a.py": resizing}
    root = tree({**files, "pyproject.toml": CONFIG.format("pkg/_ops")})
    result = cli("--fix")
    assert result.code == 0
    assert "Wrote the copy" in result.err
    assert "must be installed" not in result.err
    return root


def test_fixed_code_runs_without_the_linter(root):
    assert sources(root / "pkg/_ops") == sources(ORIGINAL)
    script = (
        "import sys; sys.modules['codedag_lint'] = None\n"
        "import numpy, pkg.a\n"
        "assert pkg.a.f(numpy.ones((4, 4), 'uint8')).shape == (8, 8)\n"
        "assert 'pkg._ops' in sys.modules"
    )
    environment = {**os.environ, "CODEDAG_DEVICE": "off"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


@pytest.mark.parametrize("path", [".", "pkg/_ops", "pkg/_ops/cv2.py", "pkg/_ops/_kernels"])
def test_the_copy_is_never_linted(root, cli, path):
    assert "_ops" not in cli("--show-files", "--isolated", path).out


def test_a_stale_copy_is_named_and_then_refreshed(root, tree, cli):
    tree({"pkg/_ops/cv2.py": "old = True", "pkg/_ops/mine.py": "mine = True"})
    (root / "pkg/_ops/_stats.py").unlink()
    assert "is stale" in cli().err
    assert cli("--diff").code == 1
    assert (root / "pkg/_ops/cv2.py").read_text() == "old = True"
    assert "Refreshed the copy" in cli("--fix").err
    assert (root / "pkg/_ops/mine.py").read_text() == "mine = True"
    assert sources(ORIGINAL).items() <= sources(root / "pkg/_ops").items()
    assert cli("--fix").err == ""


def test_line_ends_that_git_changed_are_not_stale(root, cli):
    for path in (root / "pkg/_ops").rglob("*.py"):
        path.write_bytes(b"\r\n".join([*path.read_bytes().splitlines(), b""]))
    assert cli().err == ""


def test_code_fixed_earlier_moves_to_the_copy(tree, cli, resizing):
    path = tree({"a.py": resizing}) / "a.py"
    cli("--fix")
    assert cli("--fix", "--vendor-ops", "local_ops").code == 0
    assert "codedag_lint" not in path.read_text()
    assert "local_ops" in path.read_text()
    assert os.path.isfile("local_ops/__init__.py")


@pytest.mark.parametrize(("mode", "fixable"), [("--fix", False), ("--diff", True)])
def test_no_copy_is_made_until_code_needs_it(tree, cli, resizing, mode, fixable):
    tree({"a.py": resizing if fixable else ""})
    cli(mode, "--no-cache", "--vendor-ops", "local_ops")
    assert os.listdir() == ["a.py"]


def test_what_a_killed_run_left_is_not_taken_for_the_users(tree, cli, resizing):
    root = tree({"a.py": resizing, "lib/.codedag-0a1b.tmp": ""})
    cli("--fix", "--vendor-ops", "lib")
    assert sources(root / "lib") == sources(ORIGINAL)


def test_a_folder_of_the_users_gets_a_subfolder(tree, cli, resizing):
    root = tree({"a.py": resizing, "lib/__init__.py": "mine = 1", "lib/cv2.py": "mine = 2"})
    before = sources(root / "lib")
    assert cli("--fix", "--vendor-ops", "lib").code == 0
    assert before.items() <= sources(root / "lib").items()
    assert sources(root / "lib/codedag_ops") == sources(ORIGINAL)
    assert "codedag_ops" in (root / "a.py").read_text()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"lib.py": ""}, "would hide"),
        ({"lib": ""}, "Cannot keep a copy"),
        ({"lib/codedag_ops/mine.py": ""}, "holds other files"),
    ],
)
def test_a_place_that_is_taken_is_refused(tree, cli, resizing, files, message):
    root = tree({"a.py": resizing, **files})
    before = sources(root)
    result = cli("--fix", "--vendor-ops", "lib")
    assert result.code == 2
    assert message in result.err
    assert sources(root) == before


@pytest.mark.parametrize("name", ["my-ops", "class", "cv2", "numpy", "json"])
def test_a_name_that_would_break_imports_is_refused(tree, cli, resizing, name):
    tree({"a.py": resizing})
    assert cli("--fix", "--vendor-ops", name).code == 2
    assert os.listdir() == ["a.py"]


def test_a_config_cannot_put_the_copy_outside_its_project(tree, cli, resizing):
    root = tree({"repo/a.py": resizing, "repo/pyproject.toml": CONFIG.format("../elsewhere")})
    assert "outside" in cli("--fix", cwd=root / "repo").err
    assert os.listdir() == ["repo"]


def test_a_script_in_a_package_is_told_the_cure_that_works(tree, cli, resizing):
    script = f"{resizing}\nif __name__ == '__main__':\n    pass\n"
    config = CONFIG.format("pkg/_ops")
    tree({"pkg/__init__.py": "", "pkg/a.py": script, "pyproject.toml": config})
    assert "Name the folder on Python's path in the config key `src`" in cli("--fix").out
    tree({"pyproject.toml": f'{config}\nsrc = ["."]'})
    assert cli("--fix").code == 0
