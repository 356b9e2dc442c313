"""migration.patch, and `--fix`."""

import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from codedag_lint.ops import _stats

PATCH = Path("codedag-out/migration.patch")
STEPS = Path("my steps/steps.py")
ALL = ("--device", "cpu", "--place-all")


@pytest.mark.parametrize("command", [["git", "apply"], ["patch", "-p1", "-i"], None])
def test_the_patch_applies_and_keeps_results_and_bytes(project, reported, command):
    summary = project.plan(*ALL, *[] if command else ["--fix"])
    if command:
        subprocess.run([*command, PATCH], check=True, capture_output=True)
    assert STEPS.read_bytes() == (
        b"# caf\xc3\xa9\r\nimport numpy as np\r\nfrom codedag_lint import ops\r\n\r\n\r\n"
        b"def mirror(image):\r\n"
        b'    return ops.cv2.flip(image,   1, device="cpu")  # left to right\r\n\r\n\r\n'
        b'def level(table):\r\n    return np.log(ops.operator.add(table, 1, device="cpu"))'
    )
    text = Path("main.py").read_text()
    assert 'image = ops.operator.isub(image, 0.5, keep=True, device="cpu")' in text
    names = {name for move in summary["patch"]["moves"] for name in move["names"]}
    assert project.run().keys() == names
    assert reported("--no-cache", "--select", "stale-keep") == []


def test_the_cpu_is_not_taken_for_numpys_own_keyword(project, cli):
    Path("like.py").write_text(
        "import numpy as np\n\nfor _ in range(3):\n    np.zeros_like(np.ones(9) + 1)\n"
    )
    assert cli("--runtime", "like.py", *ALL, "--fix").code == 0
    before = _stats.snapshot().get("numpy.zeros_like", {}).get("device", 0)
    runpy.run_path("like.py")
    assert _stats.snapshot()["numpy.zeros_like"]["device"] == before + 3


def test_a_patched_script_gets_an_empty_patch(project, cli):
    project.plan(*ALL, "--fix")
    stale = cli("--runtime", "codedag-out/trace.json")
    assert stale.code == 2 and "main.py has changed" in stale.err
    fixed = Path("main.py").read_bytes(), STEPS.read_bytes()
    assert cli("--runtime", "main.py", *ALL, "--fix", "--", "again.npz").code == 0
    assert (Path("main.py").read_bytes(), STEPS.read_bytes()) == fixed
    assert PATCH.read_bytes() == b""


def test_config_holds_for_the_patch_and_noqa_for_both(project):
    Path("pyproject.toml").write_text('[tool.codedag-lint]\nignore = ["migratable-array-math"]')
    STEPS.write_bytes(STEPS.read_bytes().replace(b"caf\xc3\xa9", b"codedag-lint: noqa"))
    summary = project.plan(*ALL)
    patch = PATCH.read_text()
    assert "ops.cv2.cvtColor" in patch
    assert "ops.operator" not in patch and "steps.py" not in patch
    assert ["cv2.flip"] not in [move["names"] for move in summary["plan"]["moves"]]


def test_the_patch_brings_the_copy_of_ops(project, cli):
    Path("pyproject.toml").write_text('[tool.codedag-lint]\nvendor-ops = "kernels"\nsrc = ["."]')
    project.plan(*ALL)
    subprocess.run(["git", "apply", PATCH], check=True, capture_output=True)
    assert "import kernels as ops" in Path("main.py").read_text()
    assert Path("kernels/_dispatch.py").is_file()
    assert "stale" not in cli("--no-cache", "--select", "stale-keep").err


def test_files_outside_the_working_directory(project, traced, monkeypatch, cli):
    shutil.copytree("codedag-out", "elsewhere/codedag-out")
    monkeypatch.chdir("elsewhere")
    command = project.plan(*ALL)["next"]["apply the patch"]
    assert command.startswith(f"patch -p1 -d {traced[0]} ")
    subprocess.run(f"{command} --dry-run", shell=True, check=True, capture_output=True)

    monkeypatch.chdir(traced[0] / "my steps")
    out = Path(command.split()[-1]).parent
    text = cli("--runtime", out / "trace.json", "--out", out, *ALL).out
    patch = (out / "migration.patch").read_text()
    assert "+++ b/steps.py" in patch and "main.py" not in patch
    assert "moves with the plan only" in text
