"""Arguments that stand under a call's first one stay there when the function gets another name."""

import ast
import re
from collections.abc import Iterator

from codedag_lint.analysis.source import SourceFile


def new_indents(
    source: SourceFile, call: ast.Call, function: str
) -> Iterator[tuple[int, int, str]]:
    """The offsets of each indent that changes, and its new text. None is inside an argument."""
    _, start, end = source.place(call)
    name_end = source.place(call.func).end
    opening = source.line(start.row)[name_end.column - 1 :].partition("#")[0].rstrip()
    if name_end.row != start.row or not opening.startswith("(") or opening == "(":
        return
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    spans = [tuple(map(source.offset, source.place(each)[1:])) for each in given]
    aligned = re.compile(rf"(?<=\n)[ \t]{{{name_end.column}}}(?=\S)")
    width = start.column + len(function)
    for indent in aligned.finditer(source.text, source.offset(start), source.offset(end)):
        if not any(first < indent.start() < last for first, last in spans):
            yield indent.start(), indent.end(), indent[0][:width].ljust(width)
