"""Compares a fixed file with its original, using nothing of the linter."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from difflib import SequenceMatcher

_OPS = ("ops", "codedag_ops")
#: A variable, a keyword or a number: what any rewrite of a line keeps.
_WORD = re.compile(rb"\b\w+\b(?![.(])")


def _comments(data: bytes) -> list[str]:
    tokens = tokenize.tokenize(io.BytesIO(data).readline)
    return [token.string for token in tokens if token.type == tokenize.COMMENT]


def _rows(node: ast.expr | ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _rewritten_rows(tree: ast.Module) -> set[int]:
    """Those of imports, and of calls of `ops`."""
    rows: set[int] = set()
    for node in ast.walk(tree):
        is_ops = isinstance(node, ast.Call) and ast.unparse(node.func).partition(".")[0] in _OPS
        if is_ops or isinstance(node, ast.Import | ast.ImportFrom):
            rows.update(_rows(node))
    return rows


def damage(old: bytes, new: bytes, announced: set[int]) -> Iterator[str]:
    """`announced` are the rows of `old` that the reported fixes edit."""
    try:
        compile(new, "fixed", "exec", dont_inherit=True)
    except SyntaxError as error:
        yield f"does not compile: {error}"
        return
    if _comments(old) != _comments(new):
        yield "its comments changed"
    may_go, may_come = announced | _rewritten_rows(ast.parse(old)), _rewritten_rows(ast.parse(new))
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for tag, i, j, k, m in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        gone = set(range(i + 1, j + 1))
        come = {row for row in range(k + 1, m + 1) if after[row - 1].strip()}
        # A later round can fix what the first report did not name.
        unnamed = b"".join(before[row - 1] for row in sorted(gone - may_go))
        is_kept = set(_WORD.findall(unnamed)) <= set(re.findall(rb"\w+", b"".join(after[k:m])))
        is_rewrite = come <= may_come and is_kept and len(gone - may_go) <= len(come)
        if tag != "equal" and not is_rewrite and not (gone and gone <= announced):
            yield f"line {i + 1} changed outside a fix"
