"""Builds the tree of a text, or says why there is none."""

import ast
import sys
import warnings

from codedag_lint.analysis.source import SourceError, SourceFile, SourceText, Span, too_deep
from codedag_lint.catalog.finding import Position


def quiet_parse(code: str) -> ast.Module:
    """`ast.parse`, without its warnings about the code, which `-W error` would make failures."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(code)


def _syntax_error(source: SourceText, error: SyntaxError, note: str = "") -> SourceError:
    last = source.position_at(len(source.text.rstrip("\r\n"))).row
    row = min(max(error.lineno or 1, 1), last)
    column = min(max(error.offset or 1, 1), len(source.line(row).rstrip("\r\n")) + 1)
    message = error.msg[:1].upper() + error.msg[1:]
    return SourceError("syntax-error", message + note, Position(row, column))


def _parse_newer(
    source: SourceText, code: str, failure: SyntaxError
) -> tuple[ast.Module, str, list[Span]]:
    from codedag_lint.analysis.newer_syntax import StandIns, libcst_accepts

    stand_ins = StandIns(code)
    accepted = libcst_accepts(code)
    if stand_ins.spans:
        try:
            tree = stand_ins.parse()
        except SyntaxError as error:
            failure = error  # The first one may have been at valid, newer syntax.
        else:
            if accepted is not False:
                return tree, stand_ins.code, stand_ins.spans
    running = f"Python {sys.version_info.major}.{sys.version_info.minor}"
    note = f" (if this is syntax newer than {running}, run codedag-lint on a newer Python)"
    raise _syntax_error(source, failure, "" if accepted is False else note)


def parse(source: SourceText) -> SourceFile:
    """Raises SourceError."""
    code, spans = source.notebook.masked if source.notebook else (source.text, [])
    if "\0" in code:
        where = source.position_at(code.index("\0"))
        raise SourceError("syntax-error", "The file holds a null byte", where)
    try:
        try:
            tree = quiet_parse(code)
        except SyntaxError as failure:
            tree, code, newer = _parse_newer(source, code, failure)
            spans = [*spans, *newer]
    except (RecursionError, MemoryError):
        raise too_deep() from None
    except ValueError as error:
        raise SourceError("syntax-error", f"The text is not valid: {error}") from error
    parsed = SourceFile(source.path, source.text, tree, source.codec, source.notebook)
    if spans:
        parsed.mask(code, spans)
    return parsed
