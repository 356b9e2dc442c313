"""Rows of spans on one time axis, as HTML whose size does not follow their number."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from codedag_lint.reporting.markup import Markup, tag
from codedag_lint.reporting.units import duration, figure

#: Up to this many spans are drawn one by one, each with its label.
_MAX_SPANS = 1500
#: More are drawn as cells: at most this many in all, and `_WIDTH` in a row.
_MAX_CELLS = 24_000
_WIDTH = 1000
_COLOURS = 8
_MAX_ROOMY_ROWS = 16


class Span(NamedTuple):
    start: float
    end: float
    label: str = ""
    category: str = ""


@dataclass(frozen=True)
class _Axis:
    start: float
    end: float
    unit: str

    def share(self, time: float) -> float:
        return (time - self.start) / (self.end - self.start)

    def text(self, time: float) -> str:
        return duration(time) if self.unit == "s" else f"{figure(time)} {self.unit}".strip()

    def ticks(self) -> Iterator[Markup]:
        rough = (self.end - self.start) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        # Far from zero, neighbouring ticks would read alike.
        origin = self.start if abs(self.start) > 50 * step else 0
        first, last = (self.start - origin) / step, (self.end - origin) / step
        for index in range(math.ceil(first), math.floor(last) + 1):
            share = self.share(origin + index * step)
            if share < 0.93:
                text = "+" * bool(origin) + self.text(index * step)
                yield tag("span", text, style=f"left:{share:.2%}")


def _drawn(spans: Sequence[Span], axis: _Axis, classes: Mapping[str, str]) -> Iterator[Markup]:
    """Short spans and alarms come last, so that nothing hides them."""
    for span in sorted(spans, key=lambda s: (classes[s.category] == "alarm", s.start - s.end)):
        left, right = axis.share(span.start) * _WIDTH, axis.share(span.end) * _WIDTH
        title = f"{span.label or span.category} ({axis.text(span.end - span.start)})"
        yield tag(
            "rect",
            tag("title", title),
            class_=classes[span.category],
            x=f"{min(left, _WIDTH - 2):.1f}",
            width=f"{max(right - left - 0.7, 2):.1f}",
            height=1,
        )


def _cells(
    spans: Sequence[Span], axis: _Axis, classes: Mapping[str, str], count: int
) -> Iterator[Markup]:
    """Each cell takes the colour that covers most of it, or that of an alarm."""
    cover: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for span in spans:
        colour = classes[span.category]
        left, right = axis.share(span.start) * count, axis.share(span.end) * count
        first = min(int(left), count - 1)
        for cell in range(first, max(first + 1, min(math.ceil(right), count))):
            part = math.inf if colour == "alarm" else min(right, cell + 1) - max(left, cell)
            cover[cell][colour] = cover[cell].get(colour, 0) + part
    winners = (max(cover[cell], key=cover[cell].__getitem__, default="") for cell in range(count))
    strokes: defaultdict[str, list[str]] = defaultdict(list)
    position = 0
    for colour, run in groupby(winners):
        length = len(list(run))
        if colour:
            strokes[colour].append(f"M{position} .5h{length}")
        position += length
    for colour, parts in strokes.items():
        yield tag("path", class_=colour, d="".join(parts))


def timeline(rows: Mapping[str, Sequence[Span]], unit: str, alarms: Collection[str]) -> Markup:
    """Raises ValueError for a span that is endless or ends before it starts."""
    spans = [span for row in rows.values() for span in row]
    for span in spans:
        if not -math.inf < span.start <= span.end < math.inf:
            raise ValueError(f"{span} needs finite times, with the start first.")
    if not spans:
        return tag("p", "Nothing was recorded.", class_="aside")
    start, end = min(span.start for span in spans), max(span.end for span in spans)
    axis = _Axis(start, end if end > start else start + 1, unit)
    counts = Counter(span.category for span in spans)
    plain = [category for category in counts if category not in alarms]
    classes = dict.fromkeys(counts, "alarm")
    classes |= {category: f"c{min(index, _COLOURS - 1)}" for index, category in enumerate(plain)}
    dense = len(spans) > _MAX_SPANS
    width = max(50, min(_WIDTH, _MAX_CELLS // len(rows))) if dense else _WIDTH
    lanes = []
    for name, row in rows.items():
        shapes = _cells(row, axis, classes, width) if dense else _drawn(row, axis, classes)
        lane = tag("svg", *shapes, viewBox=f"0 0 {width} 1", preserveAspectRatio="none")
        lanes += [tag("span", name, title=name), lane]
    key = [
        tag("li", tag("i", class_=classes[category]), category, tag("small", figure(count)))
        for category, count in counts.items()
        if category
    ]
    caption = "Point at a span for its label."
    if dense:
        cell = axis.text((axis.end - axis.start) / width)
        caption = f"{figure(len(spans))} spans. Each {cell} shows the kind that fills most of it."
    return tag(
        "figure",
        tag("ul", *key, class_="key"),
        tag(
            "div",
            tag("span"),
            tag("div", *axis.ticks(), class_="axis"),
            *lanes,
            class_="lanes" if len(rows) <= _MAX_ROOMY_ROWS else "lanes many",
        ),
        tag("figcaption", caption),
        class_="timeline",
    )
