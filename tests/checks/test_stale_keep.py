import textwrap

import pytest

KEPT = "x = ops.cv2.flip(a, 1, keep=True)"

EXPOSED = {
    "returned": "return x",
    "attribute": "print(x.shape)\nreturn ops.cv2.flip(x, 0)",
    "original call": "return cv2.flip(x, 0)",
    "operator": "return x / 2",
    "sliced": "return ops.cv2.flip(x[1:], 0)",
    "second name": "y = x\nreturn ops.cv2.flip(y, 0)",
    "not an input": "return ops.cv2.dilate(a, x)",
    "destination": "ops.cv2.flip(a, 0, x)",
    "overwritten": "ops.numpy.median(x, overwrite_input=True)\nreturn ops.cv2.flip(x, 0)",
    "closure": "return lambda: ops.cv2.flip(x, 0)",
    "comprehension": "return [ops.cv2.flip(x, n) for n in (0, 1)]",
    "locals": "log(**locals())\nreturn ops.cv2.flip(x, 0)",
    "one branch": "if a:\n    x = ops.cv2.flip(x, 0)\nreturn x",
    "handler": "try:\n    g()\nexcept OSError:\n    return ops.cv2.flip(x, 0)",
    "after a failure": "try:\n    x = ops.cv2.flip(x, g())\nexcept OSError:\n    pass\nreturn x",
    "loop that may not run": "for _ in a:\n    x = ops.cv2.flip(x, 0)\nreturn x",
    "shared with a view": "y = ops.numpy.transpose(x)\ny[0] = 0\nreturn ops.cv2.flip(x, 0)",
    "viewed in a loop": "for _ in a:\n    yield ops.numpy.transpose(x)",
}
HIDDEN = {
    "input": "return ops.cv2.flip(x, 0)",
    "by keyword": "return ops.cv2.flip(src=x, flipCode=0)",
    "twice": "return ops.operator.add(x, x)",
    "in a list of inputs": "return ops.cv2.merge([x, x, a])",
    "rebound before other uses": "x = ops.cv2.flip(x, 0)\nreturn x.shape",
    "branches": "if a:\n    x = ops.cv2.flip(x, 0)\nelse:\n    x = ops.cv2.flip(x, 1)\nreturn x",
    "unused": "return a",
}


def program(body):
    return "import cv2\nfrom codedag_lint import ops\ndef f(a):\n" + textwrap.indent(body, "    ")


@pytest.mark.parametrize("rest", EXPOSED.values(), ids=EXPOSED)
def test_exposed(marked, lint, tmp_path, rest):
    marked("stale-keep", program(f"{KEPT}  # !\n{rest}"))
    assert lint(program(f"{KEPT}\n{rest}"), "--select", "stale-keep", "--fix") == []
    assert (tmp_path / "main.py").read_text() == program(f"x = ops.cv2.flip(a, 1)\n{rest}")


@pytest.mark.parametrize("rest", HIDDEN.values(), ids=HIDDEN)
def test_proved(marked, rest):
    marked("stale-keep", program(f"{KEPT}\n{rest}"))


@pytest.mark.parametrize(
    "body",
    [
        f"global x\n{KEPT}  # !",
        f"a.{KEPT}  # !",
        f"y = {KEPT}  # !",
        "b, g, r = ops.cv2.split(a, keep=True)  # !\nreturn ops.cv2.merge([b, g]), r",
        "level, x = ops.cv2.threshold(a, 1, 2, 0, keep=True)\nreturn level, ops.cv2.flip(x, 0)",
        "x = ops.cv2.flip(a, 1, keep=False)\nreturn x",
    ],
)
def test_targets(marked, body):
    marked("stale-keep", program(body))
