"""Rewrites one call or operator, given as a skeleton with a placeholder for each operand.

The commonest layouts are matched as text, since importing libcst takes longer than linting most
files. It rewrites all others, and the tests hold that the two agree.
"""

import re
from functools import lru_cache
from typing import NamedTuple

_OPERAND = r"__operand_\d+__"
_BARE = rf"({_OPERAND}|\({_OPERAND}\))"
_ARGUMENT = rf"(?:\w+=|\*\*?)?{_OPERAND}"
_OPERATOR = r"(?:[-+*/%@]|//|\*\*)"
_BINARY = re.compile(rf"{_BARE} *{_OPERATOR} *{_BARE}")
_AUGMENTED = re.compile(rf"(\w+) *{_OPERATOR}= *{_BARE}", re.ASCII)
_ON_ONE_LINE = rf"\(({_ARGUMENT}(?:, *{_ARGUMENT})*)?\)"
_METHOD = re.compile(rf"{_BARE}\.\w+{_ON_ONE_LINE}", re.ASCII)
_CALL = re.compile(rf"([\w.]+){_ON_ONE_LINE}", re.ASCII)
_TALL_CALL = re.compile(rf"([\w.]+)\(((?:(\n +){_ARGUMENT},(?: *#[ -~]*)?)+)(\n *)\)", re.ASCII)


class CannotRewrite(Exception):
    """The message says why, as a clause."""


class Recipe(NamedTuple):
    #: The function to call. Empty leaves a call's function as it is.
    function: str = ""
    #: The receiver becomes the first argument.
    method: bool = False
    #: Keywords to pass: a bare name as True, or else as in `device="cpu"`.
    flags: tuple[str, ...] = ()
    #: A keyword to take out.
    without: str = ""


@lru_cache(maxsize=1024)
def rewritten(skeleton: str, recipe: Recipe) -> str:
    """The text of a call, an operator or an augmented assignment, as a call of `ops`."""
    if text := rewritten_as_text(skeleton, recipe):
        return text
    from codedag_lint.codemod.layouts import rewritten_by_libcst

    return rewritten_by_libcst(skeleton, recipe)


def rewritten_as_text(skeleton: str, recipe: Recipe) -> str | None:
    """None for any layout but one line, or one argument on each line."""
    if recipe.without:
        return None
    flags = [flag if "=" in flag else f"{flag}=True" for flag in recipe.flags]

    def call(*arguments: str | None, old: str = "") -> str:
        return f"{recipe.function or old}({', '.join(filter(None, [*arguments, *flags]))})"

    if recipe.method:
        found = _METHOD.fullmatch(skeleton)
        return call(found[1].strip("()"), found[2]) if found else None
    if found := _CALL.fullmatch(skeleton):
        return call(found[2], old=found[1])
    if found := _TALL_CALL.fullmatch(skeleton):
        old, arguments, line_start, closing = found.groups()
        added = "".join(f"{line_start}{flag}," for flag in flags)
        return f"{recipe.function or old}({arguments}{added}{closing})"
    if found := _BINARY.fullmatch(skeleton):
        return call(found[1].strip("()"), found[2].strip("()"))
    if found := _AUGMENTED.fullmatch(skeleton):
        return f"{found[1]} = {call(found[1], found[2].strip('()'))}"
    return None
