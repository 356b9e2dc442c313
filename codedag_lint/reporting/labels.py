"""The text of a picture, as Graphviz's HTML-like labels."""

from html import escape
from textwrap import wrap

from codedag_lint.graph.dag import OPERATOR, VARIABLE
from codedag_lint.reporting.folding import Box
from codedag_lint.reporting.terminal import printable
from codedag_lint.reporting.units import duration, percent, size

INK, MUTED = "#1c2330", "#3f4a5a"
#: From this share of the whole time: the badge's colour, its text's, and the outline's width.
HEAT = (
    (0.25, "#b10026", "white", 3.5),
    (0.10, "#e8431f", "white", 2.5),
    (0.03, "#fed976", INK, 1.5),
    (0.0, "", INK, 0.8),
)
_MAX_NAME = 44
_MAX_TIP = 400


def heat(share: float) -> tuple[float, str, str, float]:
    return next((level for level in HEAT if share >= level[0]), HEAT[-1])


def shortened(text: str, limit: int) -> str:
    """Both ends stay, since dotted names and paths differ at either."""
    text = printable(text)
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit - 1) // 2 :]}"


def words(text: str, points: float, colour: str = INK, *, bold: bool = False) -> str:
    """Graphviz reads `\\N` and its like even here, and refuses an element that is empty."""
    safe = escape(printable(text).strip() or "\N{NO-BREAK SPACE}", quote=False)
    safe = safe.replace("\\", "\\\\").replace("]", "&#93;")
    return (
        f'<FONT POINT-SIZE="{points}" COLOR="{colour}">{f"<B>{safe}</B>" if bold else safe}</FONT>'
    )


def cell(content: str, **attributes: object) -> str:
    spelled = "".join(f' {name.upper()}="{value}"' for name, value in attributes.items() if value)
    return f"<TD{spelled}>{content}</TD>"


def table(*rows: str, spacing: int = 0) -> str:
    lines = "".join(f"<TR>{row}</TR>" for row in rows)
    return f'<TABLE BORDER="0" CELLPADDING="1" CELLSPACING="{spacing}">{lines}</TABLE>'


def paragraph(text: str, points: float, colour: str, *, bold: bool = False) -> list[str]:
    """Rows of a table."""
    lines = wrap(shortened(text, _MAX_TIP), int(900 / points))
    return [cell(words(line, points, colour, bold=bold), align="left") for line in lines]


def badge(text: str, share: float) -> str:
    _, ground, ink, _ = heat(share)
    return cell(words(text, 10, ink), bgcolor=ground, cellpadding=2 if ground else 1)


def cost(seconds: float, total: float) -> str:
    return f"{duration(seconds)} · {percent(seconds / total)}" if seconds else ""


def _joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def _array(box: Box) -> str:
    shape, dtype = box.array()
    return f"{dtype}[{', '.join(shape)}]" if shape else dtype


def box_label(box: Box, total: float) -> str:
    count = f"\N{MULTIPLICATION SIGN}{box.calls:,}" if box.calls > 1 else ""
    name = box.name.removeprefix("operator.") if box.kind == OPERATOR else box.name
    details = _joined(_array(box) if box.kind == VARIABLE else box.position(short=True), count)
    rows = [cell(words(shortened(name, _MAX_NAME), 11, bold=box.kind != VARIABLE))]
    if details:
        rows.append(cell(words(shortened(details, _MAX_NAME), 9, MUTED)))
    if box.seconds:
        rows.append(badge(cost(box.seconds, total), box.seconds / total))
    return f"<{table(*rows)}>"


def box_tip(box: Box, total: float) -> str:
    facts = {
        "Call path": box.shared("context"),
        "Source": box.position(short=False),
        "Process": box.shared("process"),
        "Version": box.shared("version"),
        "Array": _joined(_array(box), size(box.bytes) if box.bytes else ""),
        "Own time": cost(box.seconds, total),
        "Count": f"{box.calls:,}" if box.calls > 1 else "",
        "Mean time": duration(box.seconds / box.calls) if box.seconds and box.calls > 1 else "",
    }
    lines = [box.name, *(f"{label}: {fact}" for label, fact in facts.items() if fact)]
    return "\n".join(shortened(line, _MAX_TIP) for line in lines)
