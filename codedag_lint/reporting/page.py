"""One self-contained HTML report. It loads nothing and runs no script."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from codedag_lint.reporting.markup import Markup, tag
from codedag_lint.reporting.timeline import Span, timeline
from codedag_lint.reporting.units import figure

__all__ = ["Bar", "Cell", "Code", "Page", "Span"]

_HEAD = Markup(
    '<meta charset="utf-8">\n'
    '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
    "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
    '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    '<meta name="generator" content="codedag-lint">\n'
)
_ZOOM = Markup('<label class="zoom"><input type="checkbox"> Full size</label>')
#: Text such as `1.5 ms`, `<1%` or `~3x`, which lines up like a number.
_QUANTITY = re.compile(r"[-+<>~≈]? ?\d[\d,.]*(e[-+]?\d+)? ?[\w%/\N{MULTIPLICATION SIGN}]{0,7}|-?")


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Bar:
    #: From 0 to 1.
    share: float
    label: str = ""


Cell = str | int | float | Code | Bar | None


def _prose(text: str) -> list[str]:
    parts = re.split(r"`([^`]+)`", text)
    return [tag("code", part) if index % 2 else part for index, part in enumerate(parts)]


def _content(cell: Cell) -> list[str]:
    match cell:
        case Code():
            return [tag("code", cell.text)]
        case Bar():
            filled = tag("i", style=f"width:{min(cell.share, 1) if cell.share > 0 else 0:.1%}")
            return [tag("span", tag("span", filled), tag("span", cell.label), class_="bar")]
        case bool():
            return ["yes" if cell else "no"]
        case int() | float():
            return [figure(cell)]
        case None:
            return []
    return _prose(str(cell))


def _is_quantity(cell: Cell) -> bool:
    if isinstance(cell, str):
        return bool(_QUANTITY.fullmatch(cell))
    return not isinstance(cell, Code | Bar | bool)


def _kind(column: Sequence[Cell]) -> str | None:
    """The class that sets a column's alignment and width."""
    if column and all(map(_is_quantity, column)):
        return "number"
    return "prose" if any(isinstance(cell, str) and len(cell) > 40 for cell in column) else None


class Page:
    """Parts appear in the order in which they are added. In prose, backticks mark code."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._parts = [tag("header", tag("p", "codedag-lint"), tag("h1", *_prose(title)))]

    def heading(self, text: str) -> None:
        self._parts.append(tag("h2", *_prose(text)))

    def paragraph(self, text: str) -> None:
        self._parts.append(tag("p", *_prose(text)))

    def notice(self, text: str) -> None:
        """A paragraph that must not be missed."""
        self._parts.append(tag("p", *_prose(text), class_="notice", role="note"))

    def figures(self, figures: Mapping[str, Cell]) -> None:
        """The few numbers that sum the report up, by their labels."""
        cards = (
            tag("div", tag("dt", *_prose(label)), tag("dd", *_content(value)))
            for label, value in figures.items()
        )
        self._parts.append(tag("dl", *cards, class_="figures"))

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        """Raises ValueError for a row that has not one cell for each header."""
        body = list(rows)
        for row in body:
            if len(row) != len(headers):
                raise ValueError(f"The row {row!r} does not fit the headers {headers!r}.")
        kinds = [_kind([row[index] for row in body]) for index in range(len(headers))]

        def line(element: str, cells: Sequence[Cell]) -> Markup:
            pairs = zip(cells, kinds, strict=True)
            return tag("tr", *(tag(element, *_content(cell), class_=kind) for cell, kind in pairs))

        lines = tag("tbody", *(line("td", row) for row in body))
        table = tag("table", tag("thead", line("th", headers)), lines)
        self._parts.append(tag("div", table, class_="table", tabindex=0))

    def code(self, text: str) -> None:
        self._parts.append(tag("pre", tag("code", text), tabindex=0))

    def svg(self, markup: str) -> None:
        """A picture of our own making, taken as it is. Raises ValueError for other text."""
        start = markup.find("<svg")
        if start < 0:
            raise ValueError("The markup has no <svg> element.")
        # However narrow the screen, the picture's text stays large enough to read.
        width = re.match(r'<svg[^>]*?\swidth="([\d.]+)(\w*)"', markup[start:])
        least = f"--least:{float(width[1]) * 0.55:.0f}{width[2] or 'px'}" if width else None
        frame = tag("div", Markup(markup[start:]), tabindex=0, style=least)
        self._parts.append(tag("figure", _ZOOM, frame, class_="picture"))

    def timeline(
        self, rows: Mapping[str, Sequence[Span]], *, unit: str = "s", alarms: Collection[str] = ()
    ) -> None:
        """Each category has a colour. Those in `alarms` are red, and show however short."""
        self._parts.append(timeline(rows, unit, alarms))

    def render(self) -> str:
        """The document, to be saved as UTF-8."""
        style = files("codedag_lint.reporting").joinpath("page.css").read_text("utf-8")
        head = tag("head", _HEAD, tag("title", self._title), tag("style", Markup(style)))
        body = tag("body", tag("main", Markup("\n".join(self._parts))))
        return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"
