"""The layouts that are rewritten as text come out as libcst would write them."""

import subprocess
import sys
from itertools import product

from codedag_lint.codemod.expressions import Recipe, rewritten_as_text
from codedag_lint.codemod.layouts import rewritten_by_libcst

A, B, C = (f"__operand_{number}__" for number in range(3))
ARGUMENTS = [[B], [B, C], [f"*{B}", f"key={C}"], [B, f"**{C}"], [f"key=\n  {B}"], [f"({B})"]]
FLAGS = [(), ("keep",), ("exact", 'device="cuda:0"')]


def disagreements(skeletons, **recipe):
    pairs = product(skeletons, [Recipe(flags=flags, **recipe) for flags in FLAGS])
    texts = {pair: text for pair in pairs if (text := rewritten_as_text(*pair))}
    assert texts
    return [pair for pair, text in texts.items() if text != rewritten_by_libcst(*pair)]


def brackets():
    openings = ["", " ", "\n    ", "\n  ", "  # why\n    ", "\r\n    ", "\n\n    "]
    commas = [", ", ",", ",\n    ", ",  # (why), so\n    ", " \\\n, "]
    closings = ["", ",", "\n", ",\n", ",\n  ", ",# why\n", ",  \n", ",\n  # why\n"]
    for opening, comma, closing, arguments in product(openings, commas, closings, ARGUMENTS):
        yield f"({opening}{comma.join(arguments)}{closing})"


def test_calls():
    calls = [name + rest for name in ("f", "np.clip") for rest in brackets()]
    assert disagreements(calls, function="ops.numpy.clip") == []
    assert disagreements(calls) == []


def test_methods():
    owners = [A, f"({A})", f"(({A}))", f"({A}\n)", f"{A} "]
    calls = [f"{owner}.mean{rest}" for owner in owners for rest in ("()", *brackets())]
    assert disagreements(calls, function="ops.ndarray.mean", method=True) == []


def test_operators():
    signs = ["+", "-", "*", "/", "//", "%", "**", "@"]
    spaces = ["", " ", "  ", " \\\n"]
    skeletons = [
        f"{left}{space}{sign}{equals}{space}{right}"
        for left, equals in [(A, ""), (f"({A})", ""), ("image", "="), ("(image)", "=")]
        for sign, space, right in product(signs, spaces, [B, f"({B})", f"( {B})"])
    ]
    assert disagreements(skeletons, function="ops.operator.add") == []


def test_linting_plain_code_does_not_import_libcst(tree, resizing):
    tree({"a.py": resizing})
    command = [sys.executable, "-X", "importtime", "-m", "codedag_lint", "--no-cache"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "ops.cv2.resize" in result.stdout
    assert "libcst" not in result.stderr
