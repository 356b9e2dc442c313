"""The result of `--runtime`, for a terminal."""

from collections.abc import Iterator, Sequence
from textwrap import shorten, wrap
from typing import NamedTuple

from codedag_lint.reporting.runtime_summary import Route, Summary, chain_name
from codedag_lint.reporting.terminal import Style, counted, padded, printable, width
from codedag_lint.reporting.units import duration, percent

_MAX_ROWS = 10
_MAX_NAME = 56
#: Text is not broken into lines shorter than this.
_LEAST_ROOM = 30
_HOW = {"plan": "call", "patch": "chain"}


class _Screen(NamedTuple):
    style: Style
    #: None for a file or a pipe, whose lines are never broken.
    columns: int | None

    def text(self, text: str, *looks: str, indent: int = 0) -> list[str]:
        parts = [printable(text)]
        if self.columns and (room := self.columns - indent) >= _LEAST_ROOM:
            parts = wrap(parts[0], room, break_long_words=False, break_on_hyphens=False)
        return [" " * indent + self.style.paint(part, *looks) for part in parts]

    def table(self, rows: Sequence[Sequence[str]], numbers: int) -> Iterator[str]:
        """The first `numbers` columns align right. The last is broken, or put under the others."""
        heads = padded((row[:-1] for row in rows), range(numbers))
        widths = list(map(width, heads[0]))
        start = sum(widths) + 2 * len(widths) + 2
        is_narrow = self.columns is not None and self.columns - start < _LEAST_ROOM
        for number, (head, row) in enumerate(zip(heads, rows, strict=True)):
            line = "  " + "  ".join(head)
            if is_narrow:
                indent = sum(widths[:numbers]) + 2 * numbers + 4
                rest = self.text(row[-1], "dim", indent=indent) if number else []
            else:
                first, *rest = self.text(row[-1], indent=start)
                line += "  " + first.lstrip()
            yield line.rstrip() if number else self.style.paint(line.rstrip(), "dim")
            yield from rest


def _more(count: int, noun: str) -> list[str]:
    return [f"  ... and {counted(count - _MAX_ROWS, noun)}"] if count > _MAX_ROWS else []


def _stages(summary: Summary, screen: _Screen) -> Iterator[str]:
    yield from screen.text("Costliest stages", "bold")
    rows = [("Share", "Time", "Calls", "Stage", "Where", "Verdict")]
    for each in summary.stages[:_MAX_ROWS]:
        share = percent(summary.share(each))
        name = each.name if len(each.name) <= _MAX_NAME else f"...{each.name[3 - _MAX_NAME :]}"
        rows.append((share, duration(each.seconds), f"{each.calls:,}", name, each.place, each.fate))
    yield from screen.table(rows, 3)
    yield from _more(len(summary.stages), "cheaper stage")


def _route(name: str, route: Route, screen: _Screen) -> Iterator[str]:
    if not route.moves:
        yield from screen.text(f"The {name} moves no single {_HOW[name]}.", "bold")
        return
    yield from screen.text(f"The {name} moves {counted(len(route.moves), _HOW[name])}", "bold")
    rows = [("Each now", f"Each moved ({route.gain.costs})", "Device", "Where", "What")]
    for each in route.moves[:_MAX_ROWS]:
        what = shorten(chain_name(each.names), _MAX_NAME, placeholder=" ...")
        what += f" ({each.remarks})" if each.remarks else ""
        rows.append((*each.times_per_call, each.device, each.place, what))
    yield from screen.table(rows, 2)
    yield from _more(len(route.moves), f"other {_HOW[name]}")
    for sentence in route.gain.sentences():
        yield from screen.text(sentence, indent=2)


def lines(summary: Summary, style: Style, columns: int | None) -> Iterator[str]:
    screen = _Screen(style, columns)
    yield from screen.text(f"Traced {summary.title}: {duration(summary.seconds)}", "bold")
    if summary.partial:
        yield from screen.text(f"The trace is partial: {summary.partial}.", "yellow")
    for sentence in summary.time_sentences():
        yield from screen.text(sentence)
    if summary.stages:
        yield from ("", *_stages(summary, screen), "", *screen.text(summary.basis))
    if summary.advice:
        yield from screen.text(summary.advice, "bold")
    for name, route in summary.shown_routes.items():
        yield from ("", *_route(name, route, screen))
    for tail in summary.tails:
        heading, *rest = tail.sentences()
        yield from ("", *screen.text(heading, *["bold"] * tail.is_made))
        yield from (line for sentence in rest for line in screen.text(sentence, indent=2))
    yield ""
    for note in summary.notes:
        yield from screen.text(f"note: {note}")
    yield from screen.text(f"Wrote {', '.join(summary.files.values())}.")
    if summary.fixed:
        yield from screen.text(f"Applied the patch to {', '.join(summary.fixed)}.")
    for purpose, command in summary.next.items():
        yield f"To {purpose}: {style.paint(printable(command), 'cyan')}"
