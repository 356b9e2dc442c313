"""Stand-ins for syntax that is newer than the running Python.

Each has the length of what it replaces, so every position in the tree stays true, and it reads the
same names, so no import looks unused.
"""

import ast
from collections.abc import Iterator
from itertools import groupby, takewhile

from codedag_lint.analysis.lexing import Token, blank, tokens
from codedag_lint.analysis.parsing import quiet_parse
from codedag_lint.analysis.source import LINE_END, Span, spliced

# libcst's parser recurses in native code: past some thousands of links it crashes the process.
_MAX_CHAIN = 1000
_MAX_BRACKETS = 40
# It needs about 1 GB for each MB of dense code.
_MAX_LENGTH = 300_000

_Change = tuple[int, int, str]


def _significant(code: str) -> list[Token]:
    return [t for t in tokens(code) if t.kind not in ("comment", "continuation", "break")]


def _is_shallow(code: str) -> bool:
    """Bounds the depth of the tree by the tokens since the last comma at each bracket level."""
    runs = [0]
    branches = 0
    for token in _significant(code):
        runs = [*runs, 0][: token.depth + 1]
        runs[-1] = 0 if token.text == "," or token.kind == "newline" else runs[-1] + 1
        branches += token.text in ("elif", "lambda")
        if sum(runs) + branches > _MAX_CHAIN or token.depth > _MAX_BRACKETS:
            return False
        if not all(_is_shallow(f"({code[start:end]})") for start, end in token.fields):
            return False
    return True


def libcst_accepts(code: str) -> bool | None:
    """Whether the grammar of the newest Python does. None if it is not safe to ask."""
    if len(code) > _MAX_LENGTH or not _is_shallow(code):
        return None
    import libcst

    try:
        libcst.parse_module(code)
    except (libcst.ParserSyntaxError, libcst.CSTValidationError, libcst.CSTLogicError, SyntaxError):
        return False
    return True


def _parses(code: str) -> bool:
    try:
        quiet_parse(code)
    except SyntaxError:
        return False
    return True


def _strings(code: str) -> Iterator[_Change]:
    """`f"{a["k"]:{b}}" "c"` becomes `(  a["k"], b,     )`."""
    for is_string, group in groupby(_significant(code), lambda token: token.kind == "string"):
        run = list(group)
        if not is_string or not any(t.fields or t.text.lower().lstrip("r")[0] == "t" for t in run):
            continue
        start, end = run[0].start, run[-1].end
        fields = [field for token in run for field in token.fields]
        if _parses(f"({code[start:end]})") or (fields and fields[-1][1] >= end - 1):
            continue
        kept = []
        for first, last in fields:
            comma = " " if code[first:last].rstrip().endswith(",") else ","
            kept.append((first - start, last - start + 1, code[first:last] + comma))
        yield start, end, f"({spliced(blank(code[start:end]), kept)[1:-1]})"


class StandIns:
    """Covers PEP 695 and 696 (types), 701 and 750 (strings), and 758 (`except A, B:`)."""

    def __init__(self, code: str) -> None:
        self.code = code
        self.spans: list[Span] = []
        #: The bounds and defaults of type parameters, by the row of their statement.
        self._bounds: dict[int, list[str]] = {}
        # A string's stand-in lays bare the strings within it.
        while changes := list(_strings(self.code)):
            self._apply(changes)
        self._tokens = _significant(self.code)
        self._apply(sorted(self._statements()))

    def _apply(self, changes: list[_Change]) -> None:
        done = 0
        apart = []
        for start, end, content in changes:
            if start >= done:  # They overlap only in code that is broken anyway.
                apart.append((start, end, content))
                done = end
        self.code = spliced(self.code, apart)
        self.spans += [(start, end) for start, end, _ in apart]

    def _from(self, index: int) -> Iterator[Token]:
        return (self._tokens[at] for at in range(index, len(self._tokens)))

    def _statements(self) -> Iterator[_Change]:
        found = self._tokens
        for index, token in enumerate(found[:-2]):
            if token.depth:
                continue
            name, after = found[index + 1 : index + 3]
            if token.text == "except":
                yield from self._exception_list(index + 1)
            elif token.text not in ("def", "class", "type") or name.kind != "word":
                continue
            elif after.text == "[" and name.text not in ("in", "is", "if", "or", "and", "else"):
                yield from self._type_parameters(index)
            elif token.text == "type" and after.text == "=":
                between = self.code[token.end : name.start]
                yield token.start, name.end, f"_   {between}{blank(name.text)}"

    def _exception_list(self, index: int) -> Iterator[_Change]:
        """`except A, B:` becomes `except A| B:`."""
        clause = list(takewhile(lambda t: t.depth or t.text not in ":\r\n", self._from(index)))
        for token in clause:
            if token.text == "," and not token.depth:
                yield token.start, token.end, " " if token is clause[-1] else "|"

    def _type_parameters(self, index: int) -> Iterator[_Change]:
        """`def f[T](a)` becomes `def f(   a)`, and `type X[T] =` becomes `(    X  ) =`."""
        keyword, _name, opening = self._tokens[index : index + 3]
        inside = list(takewhile(lambda token: token.depth, self._from(index + 3)))
        ending = self._tokens[index + 3 + len(inside) :][:2]
        if len(ending) < 2:
            return
        closing, following = ending
        bounds = self._bounds.setdefault(len(LINE_END.findall(self.code, 0, keyword.start)) + 1, [])
        marks = [t for t in inside if t.depth == 1 and t.text in (",", ":", "=")]
        for mark, end in zip(marks, [*marks[1:], closing], strict=False):
            if mark.text != ",":
                bounds.append(self.code[mark.end : end.start])
        if keyword.text == "type":
            yield keyword.start, keyword.end, "(   "
            yield opening.start, closing.end, blank(self.code[opening.start : closing.start]) + ")"
        elif following.text == "(":
            yield opening.start, following.end, "(" + blank(self.code[opening.end : following.end])
        else:
            yield opening.start, closing.end, f"({blank(self.code[opening.end : closing.start])})"

    def parse(self) -> ast.Module:
        """A signature has no room for bounds, so they follow it as a statement of no width."""
        tree = quiet_parse(self.code)
        for parent in list(ast.walk(tree)):
            for field in ("body", "orelse", "finalbody"):
                block = getattr(parent, field, None)
                if isinstance(block, list):
                    block[:] = [new for old in block for new in (old, *self._bounds_after(old))]
        return tree

    def _bounds_after(self, statement: ast.stmt) -> list[ast.stmt]:
        bounds = self._bounds.pop(statement.lineno, None)
        if not bounds:
            return []
        try:
            reads = quiet_parse(f"[{','.join(bounds)}]")
        except SyntaxError as error:
            error.lineno, error.offset = statement.lineno, 1
            raise
        for node in ast.walk(reads):
            if hasattr(node, "lineno"):
                row, column = statement.end_lineno, statement.end_col_offset
                vars(node).update(
                    lineno=row, end_lineno=row, col_offset=column, end_col_offset=column
                )
        return reads.body
