"""A long expression becomes a statement for each step, where that changes nothing else."""

import re
import textwrap

import pytest

HEAD = "import cv2, numpy as np\ndef f(p, m, s, out):\n    a = cv2.imread(p)\n"
#: With `ops.operator.` and `keep=True` left out. Empty where the expression stays whole.
SPLITS = {
    "into its target": (
        "b = (a / 255 - m) / s",
        "b = truediv(a, 255)\nb = sub(b, m)\nb = truediv(b, s)",
    ),
    "a result": (
        "return (a / 255 - m) / s, m",
        "a = truediv(a, 255)\na = sub(a, m)\nreturn truediv(a, s), m",
    ),
    "under the image's name, not its gain's": (
        "return (s * a - m) / 2",
        "a = mul(s, a)\na = sub(a, m)\nreturn truediv(a, 2)",
    ),
    "the target is read later": (
        "s = (a / 255 - m) / s",
        "values = truediv(a, 255)\nvalues = sub(values, m)\ns = truediv(values, s)",
    ),
    "a handler may see the target": (
        "with out:\n    a = -(a / 2 - m)",
        "with out:\n    values = truediv(a, 2)\n    values = sub(values, m)\n    a = neg(values)",
    ),
    "the new name is taken": (
        "out.append(-(a / 2 - values))",
        "values2 = truediv(a, 2)\nvalues2 = sub(values2, values)\nout.append(neg(values2))",
    ),
    "over several lines": (
        "out[0] = 2 * (\n    a / 255\n    - m\n)  # why",
        "values = truediv(a, 255)\nvalues = sub(values, m)\nout[0] = mul(2, values)  # why",
    ),
    "with a long operand": (
        "a = (a * 2) / (a - m + 1) * s",
        "values = mul(a, 2)\nvalues = truediv(values, add(sub(a, m), 1))\na = mul(values, s)",
    ),
    "two steps": ("return a / 255 - m", ""),
    "after a call": ("return out(), (a / 255 - m) / s", ""),
    "after an attribute": ("return out.gain * (a / 255 - m)", ""),
    "under a condition": ("return m and (a / 255 - m) / s", ""),
    "after a colon": ("if m: return (a / 255 - m) / s", ""),
    "with a noqa": ("return (a / 255 - m) / s  # noqa: E501", ""),
    "with a word for another tool": ("return (a / 255 - m) / s  # type: ignore", ""),
    "after a backslash": ("if m: \\\nreturn (a / 255 - m) / s", ""),
    "after a global that a call may set": (
        "def bump():\n    global n\n    n = out()\nreturn n, (a / bump() - m) / s",
        "",
    ),
    "in a lambda": ("return lambda: (a / 255 - m) / s", ""),
    "in a comprehension": ("return [(a / 255 - m) / s for m in out]", ""),
    "in one branch": ("return (a / 255 - m) / s if m else a", ""),
    "in a class": ("class Box:\n    b = (a / 255 - m) / s", ""),
    "in a target": ("out[(a / 255 - m) / s] = out()", ""),
    "in a loop's test": ("while ((a / 255 - m) / s).shape: m = out()", ""),
    "in a handler": ("try: out()\nexcept OSError:\n    return (a / 255 - m) / s", ""),
}


@pytest.mark.parametrize(("code", "expected"), SPLITS.values(), ids=SPLITS)
def test_steps_get_statements(lint, tmp_path, code, expected):
    assert lint(HEAD + textwrap.indent(code, "    "), "--fix") == []
    body = textwrap.dedent((tmp_path / "main.py").read_text().partition("imread(p)\n")[2])
    plain = re.sub(r"ops\.operator\.|, keep=True", "", body)
    if expected:
        assert plain == expected
    else:
        assert plain.count("\n") == code.count("\n")
        assert "truediv(a" in plain
    assert body.count("keep=True") == body.count("ops.") - 1


def test_pillow_methods_in_a_row(lint, tmp_path):
    code = "return im.rotate(9).crop(box).convert('L')"
    lint(f"from PIL import Image\ndef f(im: Image.Image, box):\n\t{code}\n", "--fix")
    assert (tmp_path / "main.py").read_text().splitlines()[-3:] == [
        "\tim = ops.Image.rotate(im, 9, keep=True)",
        "\tim = ops.Image.crop(im, box, keep=True)",
        "\treturn ops.Image.convert(im, 'L')",
    ]


def test_what_cannot_be_split_is_not_nested_deeply(lint, cli):
    (finding,) = lint("import cv2\nx = ((cv2.imread('a') / 255 - 0.5) / 0.2 + 1) * 2\n")
    assert finding["fix"] is None
    assert (
        "around `cv2.imread('a') / 255`. Split the expression" in cli("main.py", "--no-cache").out
    )


def test_a_deep_expression_does_not_hold_up_the_rest_of_its_chain(lint, tmp_path):
    deep = "b = ((a / 255 - m) / s + 1) * 2 if out else a"
    code = f"{HEAD}    a = (a - 1) * 2\n    {deep}\n    return (b - m) * 3\n"
    assert [each["fix"] is None for each in lint(code)] == [False, True]
    (left,) = lint(code, "--fix")
    assert "Split the expression" in left["refusal"]
    text = (tmp_path / "main.py").read_text()
    assert deep in text
    assert "a = ops.operator.mul(ops.operator.sub(a, 1, keep=True), 2)\n" in text
    assert "return ops.operator.mul(ops.operator.sub(b, m, keep=True), 3)\n" in text
