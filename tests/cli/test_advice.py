"""The commands that messages tell a user to run."""

import os
import sys
from pathlib import Path

import pytest

from codedag_lint.devices import extras
from codedag_lint.devices.shell import shell_command

PROJECT = Path(__file__).resolve().parents[2]


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Leaves in the environment only the given packages, each from its installer."""

    def install(installers):
        for name, installer in installers.items():
            folder = tmp_path / f"{name.replace('-', '_')}-1.dist-info"
            folder.mkdir()
            (folder / "INSTALLER").write_text(f"{installer}\n")
        monkeypatch.setattr(sys, "path", [str(tmp_path), os.path.dirname(os.__file__)])
        monkeypatch.delitem(sys.modules, "pip", raising=False)

    return install


def test_a_bare_checkout_is_named_by_its_path(installed):
    installed({})
    requirement = shell_command(["--editable", f"{PROJECT}[runtime]"])
    assert extras.how_to_install("torch").endswith(f" install {requirement}`.")


def test_an_environment_from_uv_has_no_pip(installed):
    installed({"codedag-lint": "uv"})
    start = shell_command(["uv", "pip", "install", "--python", sys.executable])
    assert extras.how_to_install("librosa") == f' Run `{start} "codedag-lint[audio]"`.'


def test_the_users_opencv_is_not_overwritten(installed):
    installed({"codedag-lint": "pip", "opencv-python": "pip"})
    assert extras.how_to_install("kornia").endswith(" install kornia`.")


def test_no_command_is_guessed():
    assert extras.remedy(ModuleNotFoundError(name="their_module")) == ""
    assert extras.remedy(ImportError("DLL load failed", name="torch")) == ""


def test_quoting_for_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    words = ["out\\plan.json", "my data\\", "a&b", "", 'say "hi"']
    assert shell_command(words) == r'out\plan.json "my data\\" "a&b" "" "say ""hi"""'


def test_a_script_that_was_traced_as_a_rank_is_run_through_torchrun(tree, cli):
    tree({"a.py": "import numpy as np\nnp.clip(np.ones((64, 64), np.float32), 0, 1)"})
    out = cli("--runtime", "a.py", "--ranks", "2", "--place-all").out
    assert "plan: torchrun --nproc-per-node gpu --no-python codedag-lint --run a.py" in out


@pytest.mark.parametrize("mode", ["--simulate", "--runtime"])
def test_ranks_without_fork(tree, cli, monkeypatch, mode):
    tree({"a.py": ""})
    monkeypatch.delattr(os, "fork", raising=False)
    code, _, err = cli(mode, "a.py", "--ranks", "2")
    assert code == 2
    assert err.endswith("On Windows, use WSL.\n")
