"""Generated programs behave the same after `--fix`, and no device value escapes from them.

`DAMAGE_SEEDS=1000:9000 pytest tests/damage/test_pipelines.py` tries other programs.
"""

import os

import pytest

from codedag_lint.ops import _kept
from tests.damage.outcomes import disagreement
from tests.damage.pipelines import program

SEEDS = range(*map(int, os.environ.get("DAMAGE_SEEDS", "0:200").split(":")))
_AT_ONCE = 25


@pytest.fixture
def fixed(tree, cli, monkeypatch):
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")

    def run(text):
        path = tree({"pyproject.toml": "", "main.py": text.encode()}) / "main.py"
        result = cli("main.py", "--fix", "--no-cache", "--fail-on", "error")
        assert result.code == 0, result
        assert "[*]" not in result.out
        return path.read_text()

    return run


@pytest.mark.parametrize("start", range(0, len(SEEDS), _AT_ONCE))
def test_fixed_equals_original(fixed, monkeypatch, start):
    monkeypatch.setattr(_kept, "in_use", False)
    for seed in SEEDS[start : start + _AT_ONCE]:
        old = program(seed)
        new = fixed(old)
        assert disagreement(old, new) is None, f"seed {seed}:\n{new}"
    assert _kept.in_use


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("ops.cv2.flip(a, 1)", "ops.cv2.flip(a, 1, keep=True)"),
        (", exact=True", ""),
        ("x, (3, 3)", "x.copy(), (5, 5)"),
    ],
)
def test_a_wrong_fix_is_noticed(fixed, right, wrong):
    old = (
        "import cv2\n"
        "def run(a, b, g, x, p, flag):\n"
        "    see(cv2.blur(x, (3, 3)) > 99, cv2.blur(x, (3, 3)) < 99, cv2.flip(a, 1))\n"
        "run(*given)\n"
    )
    new = fixed(old)
    assert disagreement(old, new) is None
    assert disagreement(old, new.replace(right, wrong))
