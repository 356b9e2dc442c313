"""Linting a repository runs none of its code."""

import subprocess
import sys
from pathlib import Path

import codedag_lint

_TELLS = "open(__file__ + '.ran', 'w')\n"
#: What Python itself has loaded before any code of ours runs.
_EARLIER = "import runpy, sys; print(*sys.modules)"


def test_neither_config_nor_a_module_with_a_known_name(tree, resizing, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(codedag_lint.__file__).parents[1]))
    earlier = subprocess.check_output([sys.executable, "-c", _EARLIER], text=True).split()
    names = {*sys.stdlib_module_names, "libcst", "torch", "numpy", "setup", "conftest"}
    folder = tree({
        **{f"{name}.py": _TELLS for name in names - {*earlier, "__main__", "__init__"}},
        "trap/__init__.py": _TELLS,
        "trap/inner.py": _TELLS + "def f(x): ...\ndef when(x): ...\ndef sync(): ...\n",
        "pyproject.toml": """
            [tool.codedag-lint]
            src = ["trap"]
            op-specs = "specs.toml"
            distributed = { "trap.inner.sync" = "collective" }
        """,
        "specs.toml": """
            [[op]]
            source = "trap.inner.f"
            target_lib = "trap.inner"
            target_func = "f"
            fallback_condition = "trap.inner.when"
        """,
        "main.py": "import trap.inner\nimport torch.distributed\ntrap.inner.f(1)\n",
        "coded.py": "# coding: trap\n",
        "image.py": resizing,
    })  # fmt: skip
    for flags in (["--fix", "--unsafe-fixes", "--exit-zero"], ["--classify"]):
        command = [sys.executable, "-m", "codedag_lint", *flags, "main.py", "coded.py", "image.py"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert [path.name for path in folder.rglob("*.ran")] == []
        assert "Traceback" not in done.stderr
    assert "ops.cv2.resize" in (folder / "image.py").read_text()
