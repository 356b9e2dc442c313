"""Stand-ins for IPython's own syntax in a notebook's cell."""

import keyword
import re

from codedag_lint.analysis.lexing import blank, tokens
from codedag_lint.analysis.source import Span, spliced

#: The body of any other cell magic is not Python that runs in the notebook.
_RUNS_PYTHON = ("capture", "debug", "ipytest", "prun", "time", "timeit")
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?[\r\n])*[ \t]*(%%(\w*)[^\r\n]*)")
_MAGIC = re.compile(
    r"""
    [ \t]*
    (?: [\w.,()\[\] \t]+ = [ \t]* (?=[%!]) )?
    (?P<magic>
        (?: [%!?]
          | [\w.*\[\]]+ \?\?? (?=[ \t]*(?:[\r\n]|\Z))
          # Commands that IPython also takes without their `%`.
          | (?: cat|cd|conda|cp|env|load_ext|ls|mamba|matplotlib|mkdir|mv|pip|rm|run|timeit|time )
            [ \t]+ (?! (?:and|or|if|in|is|not)\b ) (?= [\w~$"'] | [-./][\w./-] | /[\r\n] )
        )
        (?: \\\r?\n | [^\r\n] )*
    )
    """,
    re.VERBOSE,
)
_KEPT = re.compile(r"(?<![\w.])[A-Za-z_][A-Za-z0-9_]*(?![\w\\])|\\(?=[\r\n])")


def is_python(cell: str) -> bool:
    magic = _CELL_MAGIC.match(cell)
    return not magic or magic[2] in _RUNS_PYTHON


def _stand_in(magic: str) -> str:
    """A tuple of the names that it may read: `%time cv2.blur(a)` gives `0,    cv2,     a,`."""
    kept = [(0, 2, "0,")]
    for match in _KEPT.finditer(magic, 2):
        start, end = match.span()
        if match.group() == "\\":
            kept.append((start, end, "\\"))
        elif not keyword.iskeyword(match.group()):
            kept.append((start, end + 1, match.group() + ","))
    return spliced(blank(magic), kept)[: len(magic)]


def mask_magics(cell: str) -> tuple[str, list[Span]]:
    """Python of the same length as the cell, and where it differs."""
    changes = []
    at = 0
    if header := _CELL_MAGIC.match(cell):
        # It must stay first in its cell, so it is no statement that an import could go before.
        changes.append((*header.span(1), blank(header[1])))
        at = header.end()
    while at < len(cell):
        if match := _MAGIC.match(cell, at):
            changes.append((*match.span("magic"), _stand_in(match["magic"])))
            at = match.end()
        at = next((token.end for token in tokens(cell, at) if token.kind == "newline"), len(cell))
    return spliced(cell, changes), [(start, end) for start, end, _ in changes]
