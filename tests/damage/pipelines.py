"""Writes one small program for each seed."""

import ast
import random
import re
from textwrap import indent

from tests.damage import grammar

PARAMETERS = "a, b, g, x, p, flag"
_HEAD = """\
from contextlib import nullcontext, suppress
import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
def same(value):
    return value
def scribble(array):
    array[0] = 1
    return array
def quantise(values):
    return values.astype(np.uint8)
"""
_START = """\
c = cv2.flip(a, 0)
h = cv2.flip(g, 1)
y = cv2.flip(x, 1)
q = ImageOps.flip(p)
"""
#: Each leaves its value in `result`. The names that it does not define are the harness's.
_FRAMES = {
    "function": "def run({parameters}):\n{body}\nresult = run(*given)",
    "global": "def run({parameters}):\n    global c, y\n{body}\nresult = run(*given), c, y",
    "generator": "def run({parameters}):\n{body}\nresult = list(run(*given) or ())",
    "method": ("class Step:\n  def __call__(self, {parameters}):\n{body}\nresult = Step()(*given)"),
    "script": "{parameters} = given\nif True:\n{body}\nresult = a, b, c, g, h, x, y, p, q",
}
_HOLE = re.compile(r"<(\w)>")
_PRIMARY = (ast.Name, ast.Call, ast.Attribute, ast.Subscript)


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.frame = self.rng.choice([*_FRAMES, *["function"] * 8])
        # Few types and few forms in one program make them meet, and leave more results kept.
        self.types = self.rng.choice(["u", "u", "ug", "ug", "uf", "uf", "f", "p", "up", "ugfp"])
        self.statements = self.rng.sample(self._fitting(grammar.STATEMENTS), 4)
        self.expressions = {
            kind: self.rng.sample(forms, 8) for kind, forms in grammar.EXPRESSIONS.items()
        }

    def _fitting(self, templates):
        allowed = {*self.types, *"xvc", *("a" if self.types != "p" else "")}
        return [each for each in templates if set(_HOLE.findall(each.lower())) <= allowed]

    def fill(self, template, depth, kind=None):
        rng = self.rng
        arrays_only = "<a>" in template.lower()
        kind = kind or rng.choice(self.types.replace("p", "") or "u" if arrays_only else self.types)
        chosen = {}

        def hole(match):
            letter = match[1]
            own = kind if letter in "aAxXV" else letter.lower()
            if letter == "c":
                return self.fill(rng.choice(grammar.CONDITIONS), 0)
            if letter.isupper():
                return chosen.setdefault(letter, rng.choice(grammar.VARIABLES[own]))
            text = self.expression(own, depth)
            is_bare = isinstance(ast.parse(text, mode="eval").body, _PRIMARY)
            return text if is_bare else f"({text})"

        return _HOLE.sub(hole, template)

    def expression(self, kind, depth, *, bare=0.55):
        rng = self.rng
        if depth == 0 or rng.random() < bare:
            return rng.choice(grammar.VARIABLES[kind])
        forms = grammar.LEADS[kind] if rng.random() < 0.45 else self.expressions[kind]
        text = self.fill(rng.choice(forms), depth - 1, kind)
        if rng.random() < 0.05:
            text = "(" + text.replace(", ", ",  # why\n ", 1).replace(").", ")\n.", 1) + ")"
        return text

    def statement(self, depth, in_loop):
        rng = self.rng
        roll = rng.random()
        if roll < 0.55:
            kind = rng.choice(self.types)
            return f"{rng.choice(grammar.VARIABLES[kind])} = {self.expression(kind, 3, bare=0)}"
        if roll < 0.78 or not depth:
            text = self.fill(rng.choice(self.statements), 2).replace(";;", "\n")
            is_local = self.frame in ("function", "generator", "method")
            return text.replace("<outer>", "nonlocal" if is_local else "global")
        if roll < 0.83:
            jumps = ["raise KeyError(<X>)", *["break", "continue"] * 2 * in_loop]
            if self.frame != "script":
                jumps.append("yield <x>" if self.frame == "generator" else "return <x>")
            return self.fill(f"if <c>:\n    {rng.choice(jumps)}", 1)
        lines = self.fill(rng.choice(grammar.BLOCKS), 1).split(";;")
        return "\n".join(
            self.block(depth - 1, in_loop or line == "<loop>")
            if line in ("...", "<loop>")
            else line
            for line in lines
        )

    def block(self, depth, in_loop=False, most=3):
        count = self.rng.randint(most // 2, most)
        return indent("\n".join(self.statement(depth, in_loop) for _ in range(count)), "    ")

    def program(self):
        body = indent(_START, "    ") + self.block(2, most=7)
        if self.frame != "script":
            word = "yield" if self.frame == "generator" else "return"
            body += self.fill(f"\n    {word} <x>, <x>", 2)
        return _HEAD + _FRAMES[self.frame].format(parameters=PARAMETERS, body=body) + "\n"


def program(seed):
    """Python refuses some of what the grammar allows, such as `:=` in a comprehension's source."""
    writer = _Writer(seed)
    while True:
        text = writer.program()
        try:
            compile(text, "pipeline", "exec")
        except SyntaxError:
            continue
        return text
