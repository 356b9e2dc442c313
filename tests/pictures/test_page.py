"""The HTML toolkit."""

import math
import re
from html.parser import HTMLParser

import pytest

from codedag_lint.reporting import units
from codedag_lint.reporting.page import Bar, Code, Page, Span


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(page.render().encode().decode())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]


def filled_with(text):
    page = Page(text)
    for add in (page.heading, page.paragraph, page.notice, page.code):
        add(text)
    page.paragraph(f"`{text}`")
    page.figures({text: text})
    page.table([text] * 3, [[text, Code(text), Bar(0.5, text)]])
    page.timeline({text: [Span(0, 1, text, text)]}, unit=text)
    return Parsed(page)


def test_text_never_becomes_markup():
    text = "\"></title></style><script>alert(1)</script><img src=x onerror='y'>&lt;图"
    plain, odd = filled_with("x" * len(text)), filled_with(text)
    assert [(t, [*a]) for t, a in odd.elements] == [(t, [*a]) for t, a in plain.elements]
    assert odd.texts.count(text) == plain.texts.count("x" * len(text)) > 10
    assert r"\x1b\ud800\u202e" in filled_with("\x1b\ud800\u202e").texts


def test_the_page_loads_nothing():
    parsed = filled_with("plain")
    (policy,) = [meta["content"] for meta in parsed.all("meta") if "http-equiv" in meta]
    assert policy.startswith("default-src 'none';") and "script" not in policy
    assert not [a for _, a in parsed.elements if "src" in a or "href" in a]
    (style,) = [text for text in parsed.texts if "prefers-color-scheme" in text]
    assert not re.search(r"url\(|@import", style)


def test_prose_and_tables():
    page = Page("Report")
    page.paragraph("Run `a < b` or ` alone.")
    rows = [["a", 12000, "1.5 ms", Bar(7)], ["b", 0.12345, "<1%", Bar(math.nan)]]
    page.table(["Name", "Calls", "Time", "Share"], iter(rows))
    assert "<p>Run <code>a &lt; b</code> or ` alone.</p>" in page.render()
    parsed = Parsed(page)
    assert [cell.get("class") for cell in parsed.all("th")] == [None, "number", "number", None]
    assert {"12,000", "0.123"} <= set(parsed.texts)
    assert [bar["style"] for bar in parsed.all("i")] == ["width:100.0%", "width:0.0%"]
    with pytest.raises(ValueError, match="does not fit the headers"):
        page.table(["One"], [[1, 2]])


def test_a_picture_goes_inline():
    page = Page("Report")
    page.svg('<?xml version="1.0"?>\n<svg width="2000pt" height="9pt"><g/></svg>')
    assert "<?xml" not in page.render()
    assert [div["style"] for div in Parsed(page).all("div")] == ["--least:1100pt"]
    with pytest.raises(ValueError, match="no <svg>"):
        page.svg("text")


def test_spans_lie_on_one_axis():
    page = Page("Ranks")
    rows = {"rank 0": [Span(10, 12, "step", "work")], "rank 1": [Span(11, 11, "barrier", "wait")]}
    page.timeline(rows | {"rank 2": []})
    parsed = Parsed(page)
    boxes = [(float(r["x"]), round(float(r["width"]), -1)) for r in parsed.all("rect")]
    assert boxes == [(0, 1000), (500, 0)]
    assert float(parsed.all("rect")[1]["width"]) > 0
    assert len({rect["class"] for rect in parsed.all("rect")}) == 2
    assert {"step (2 s)", "rank 2", "10.5 s"} <= set(parsed.texts)


def test_a_dense_timeline_is_small_and_keeps_its_alarm():
    spans = [Span(n, n + 1, "call", "ab"[n % 2]) for n in range(750)]
    rows = {f"rank {rank}": spans for rank in range(64)}
    rows["rank 9"] = [*spans, Span(750, 750, "barrier", "stuck")]
    page = Page("Ranks")
    page.timeline(rows, alarms=["stuck"])
    assert len(page.render()) < 300_000
    parsed = Parsed(page)
    assert len(parsed.all("svg")) == 64
    assert [path["d"] for path in parsed.all("path") if path["class"] == "alarm"] == ["M374 .5h1"]


def test_odd_timelines():
    page = Page("Ranks")
    page.timeline({})
    page.timeline({"instant": [Span(5, 5, "a", "b")]})
    page.timeline({"clock": [Span(1.7e9, 1.7e9 + 1, "a", "b")]})
    assert {"Nothing was recorded.", "a (0 s)", "+200 ms"} <= set(Parsed(page).texts)
    for span in (Span(2, 1), Span(0, math.inf), Span(math.nan, 1)):
        with pytest.raises(ValueError, match="finite times"):
            page.timeline({"bad": [span]})


def test_units():
    times = [0, 2e-8, 0.0009996, 0.25, 1234.5]
    assert list(map(units.duration, times)) == ["0 s", "20 ns", "1 ms", "250 ms", "1,234 s"]
    assert list(map(units.size, [0, 999, 999_999, 1.5e9])) == ["0 B", "999 B", "1 MB", "1.5 GB"]
    assert list(map(units.percent, [0, 0.001, 0.5])) == ["0%", "<1%", "50%"]
