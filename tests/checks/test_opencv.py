"""`--fix` on OpenCV's CLAHE objects, flags and masks."""

import pytest

PROGRAM = """\
import cv2
class Step:
    def __init__(self, other):
        self.clahe = cv2.createCLAHE(2.0)
        self.either = other if other else cv2.createCLAHE(2.0)
    def run(self, x, M):
        {}
"""
WARP = "cv2.warpAffine(x, M, (64, 64), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP"

SAFE = {
    "a held CLAHE": ("return self.clahe.apply(x)", "return ops.CLAHE.apply(self.clahe, x)"),
    "a new CLAHE": (
        "return cv2.createCLAHE().apply(cv2.equalizeHist(x))",
        "return ops.CLAHE.apply(cv2.createCLAHE(), ops.cv2.equalizeHist(x, keep=True))",
    ),
    "perhaps another object": ("return self.either.apply(x)",) * 2,
    "a mask": (
        "return cv2.bitwise_not(x, mask=cv2.inRange(x, 0, 9))",
        "return ops.cv2.bitwise_not(x, mask=ops.cv2.inRange(x, 0, 9, keep=True))",
    ),
    "exact for bytes only": (
        "return cv2.cvtColor(x, cv2.COLOR_BGR2Lab)",
        "return ops.cv2.cvtColor(x, cv2.COLOR_BGR2Lab)",
    ),
    "approximate with any flag": (f"return {WARP})",) * 2,
}


@pytest.fixture
def fixed_line(cli, tree, tmp_path):
    def run(line, *options):
        tree({"step.py": PROGRAM.format(line)})
        cli("--fix", *options, "step.py")
        return (tmp_path / "step.py").read_text().splitlines()[-1].strip()

    return run


@pytest.mark.parametrize(("before", "after"), SAFE.values(), ids=SAFE)
def test_safe_fix(fixed_line, before, after):
    assert fixed_line(before) == after


def test_joined_flags_are_an_unsafe_fix(fixed_line):
    after = fixed_line(f"return {WARP})", "--unsafe-fixes")
    assert after == f"return ops.{WARP}, approximate=True)"
