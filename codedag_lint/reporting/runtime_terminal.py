"""The result of `--runtime`, for a terminal."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from codedag_lint.reporting.runtime_summary import Route, Summary, chain_name
from codedag_lint.reporting.terminal import Style, counted, printable, width
from codedag_lint.reporting.units import duration, percent

_MAX_ROWS = 10
_MAX_NAME = 56
_HOW = {"plan": "call", "patch": "chain"}


def _table(rows: Sequence[Sequence[str]], numbers: range, style: Style) -> Iterator[str]:
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        gaps = (" " * (most - width(cell)) for cell, most in zip(row, widths, strict=True))
        padded = [
            g + c if i in numbers else c + g for i, (c, g) in enumerate(zip(row, gaps, strict=True))
        ]
        line = "  " + "  ".join(padded).rstrip()
        yield line if number else style.paint(line, "dim")


def _more(count: int, noun: str) -> list[str]:
    return [f"  ... and {counted(count - _MAX_ROWS, noun)}"] if count > _MAX_ROWS else []


def _stages(summary: Summary, style: Style) -> Iterator[str]:
    yield style.paint("Costliest stages", "bold")
    rows = [("Share", "Time", "Calls", "Stage", "Where", "Verdict")]
    for each in summary.stages[:_MAX_ROWS]:
        share = percent(each.seconds / (summary.work_seconds or 1))
        name = shorten(each.name, _MAX_NAME, placeholder="...")
        rows.append((share, duration(each.seconds), f"{each.calls:,}", name, each.place, each.fate))
    yield from _table(rows, range(3), style)
    yield from _more(len(summary.stages), "cheaper stage")


def _route(name: str, route: Route, style: Style) -> Iterator[str]:
    if not route.moves:
        yield style.paint(f"The {name} moves nothing.", "bold")
        return
    yield style.paint(f"The {name} moves {counted(len(route.moves), _HOW[name])}", "bold")
    rows = [("Now", f"Moved ({route.gain.costs})", "Device", "Where", "What")]
    for each in route.moves[:_MAX_ROWS]:
        what = shorten(chain_name(each.names), _MAX_NAME, placeholder=" ...")
        what += f" ({each.remarks})" if each.remarks else ""
        times = (
            duration(s / max(each.calls, 1)) for s in (each.before_seconds, each.after_seconds)
        )
        rows.append((*times, each.device, f"{each.filename}:{each.row}", what))  # type: ignore[arg-type]
    yield from _table(rows, range(2), style)
    yield from _more(len(route.moves), f"other {_HOW[name]}")
    yield from (f"  {sentence}" for sentence in route.gain.sentences())


def lines(summary: Summary, style: Style) -> Iterator[str]:
    yield style.paint(printable(f"Traced {summary.title}: {duration(summary.seconds)}"), "bold")
    if summary.partial:
        yield style.paint(printable(f"The trace is partial: {summary.partial}."), "yellow")
    yield from map(printable, summary.time_sentences())
    if summary.stages:
        yield from ("", *_stages(summary, style), "", printable(summary.basis))
    if summary.advice:
        yield style.paint(printable(summary.advice), "bold")
    else:
        for name, route in summary.routes.items():
            yield from ("", *_route(name, route, style))
    yield ""
    yield from (printable(f"note: {note}") for note in summary.notes)
    yield printable(f"Wrote {', '.join(summary.files.values())}.")
    if summary.fixed:
        yield printable(f"Applied the patch to {', '.join(summary.fixed)}.")
    for purpose, command in summary.next.items():
        yield f"To {purpose}: {style.paint(printable(command), 'cyan')}"
