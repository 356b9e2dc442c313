"""Draws a sketch, and the legend that explains it."""

from collections import Counter
from itertools import pairwise
from typing import Any

from codedag_lint.devices.extras import remedy
from codedag_lint.graph.dag import CALLS, CREATES, FUNCTION, OPERATOR, PRODUCES, USES, VARIABLE
from codedag_lint.reporting import labels
from codedag_lint.reporting.folding import Box, Sketch
from codedag_lint.reporting.labels import HEAT, INK, MUTED, cell, table, words
from codedag_lint.reporting.layout import PictureError, render
from codedag_lint.reporting.pruning import BRIDGE
from codedag_lint.reporting.units import duration

_FUNCTION = {"shape": "box", "style": "rounded,filled", "fillcolor": "lightgreen"}
_NODES = {
    FUNCTION: _FUNCTION,
    "function": _FUNCTION,
    VARIABLE: {"shape": "ellipse", "fillcolor": "lightblue", "margin": "0"},
    OPERATOR: {"shape": "diamond", "fillcolor": "orange", "margin": "0"},
}
_EDGES = {
    CREATES: {"color": "green"},
    USES: {"color": "blue"},
    PRODUCES: {"color": "red"},
    CALLS: {"color": "purple", "style": "dashed", "weight": "1"},
    BRIDGE: {"style": "dotted", "penwidth": "1.6", "weight": "2"},
}
_CLUSTERS = ("#f1f5fb", "#fdf6ec", "#f5f1fb", "#eef8f6", "#fbf1f4", "#f6f7ea")
_CLUSTER = {"style": "rounded,filled", "color": "#aab3c2", "margin": "14"}
#: More boxes than this side by side are too wide for a screen.
_COLUMNS = 5


def _graph(heading: list[str], **attributes: str) -> Any:
    try:
        from graphviz import Digraph
    except ImportError as error:
        raise PictureError(f"Drawing needs the package `graphviz`.{remedy(error)}") from error
    font = {"fontname": "Helvetica"}
    whole = {"id": "whole", "label": f"<{table(*heading, spacing=2)}>", "labelloc": "t"}
    spacing = {"labeljust": "l", "pad": "0.25", "nodesep": "0.3", "ranksep": "0.28"}
    node = {"shape": "box", "style": "filled", "fillcolor": "#e4e7ec", "color": MUTED}
    return Digraph(
        graph_attr=font | whole | spacing | attributes,
        node_attr=font | node | {"penwidth": "0.8", "margin": "0.12,0.05", "height": "0.36"},
        edge_attr=font | {"color": "#5b6576", "arrowsize": "0.7", "weight": "4"},
    )


def _heading(sketch: Sketch, title: str) -> list[str]:
    rows = labels.paragraph(title, 17, INK, bold=True)
    notes = sketch.notes if sketch.boxes else ["The graph is empty."]
    if sketch.seconds:
        notes = [f"Own time in all: {duration(sketch.seconds)}.", *notes]
    rows += labels.paragraph(" ".join(notes), 10, MUTED)
    kinds = {kind for _, _, kind in sketch.links}
    key = [
        cell(words(f"→ {kind}", 10, look["color"]), align="left", width=70)
        for kind, look in _EDGES.items()
        if kind in kinds and "color" in look
    ]
    # An empty cell takes up the spare width.
    return [*rows, cell(table("".join([*key, cell("", width=500 - 70 * len(key))])), height=24)]


def _look(box: Box, total: float) -> dict[str, str]:
    look = dict(_NODES.get(box.kind, {}))
    if box.seconds:
        least, colour, _, width = labels.heat(box.seconds / total)
        look |= {"penwidth": str(width), "color": colour if least >= 0.1 else MUTED}
    return look


def _stacked(sketch: Sketch) -> list[tuple[Box, Box]]:
    """Unseen links that put unconnected parts in columns. `dot` would put them all in one row."""
    part_of = {box: [box] for box in sketch.boxes}
    for source, target, _ in sketch.links:
        if part_of[source] is not part_of[target]:
            merged = part_of[source] + part_of[target]
            part_of.update(dict.fromkeys(merged, merged))
    parts: dict[int, list[Box]] = {}
    for box in sketch.boxes:
        parts.setdefault(id(part_of[box]), []).append(box)
    ties = []
    groups = dict.fromkeys(part[0].group for part in parts.values())
    for group in groups:
        columns: list[list[list[Box]]] = [[] for _ in range(max(1, _COLUMNS // len(groups)))]
        for part in parts.values():
            if part[0].group == group:
                min(columns, key=lambda column: sum(map(len, column))).append(part)
        ties += [(one[-1], other[0]) for column in columns for one, other in pairwise(column)]
    return ties


def _add_links(graph: Any, sketch: Sketch, names: dict[Box, str], tips: dict[str, str]) -> None:
    degrees = Counter(box for link in sketch.links for box in link[:2])
    seen: Counter[Box] = Counter()
    for number, ((source, target, kind), count) in enumerate(sketch.links.items()):
        # A wide fan is spread over several rows.
        hub = max(source, target, key=degrees.__getitem__)
        length = 1 + seen[hub] % -(-degrees[hub] // _COLUMNS) if degrees[hub] > _COLUMNS + 2 else 1
        seen[hub] += 1
        look = _EDGES.get(kind, {})
        graph.edge(names[source], names[target], id=f"e{number}", minlen=str(length), **look)
        tip = "through nodes that are left out" if kind == BRIDGE else str(kind)
        tips[f"e{number}"] = tip if count == 1 else f"{tip}, {count:,} times"
    for upper, lower in _stacked(sketch):
        graph.edge(names[upper], names[lower], style="invis", weight="1")


def draw(sketch: Sketch, title: str) -> str:
    """Raises PictureError."""
    # `newrank` ranks across clusters. The limit cuts short the search for the straightest lines.
    graph = _graph(_heading(sketch, title), newrank="true", nslimit="20", outputorder="edgesfirst")
    names = {box: f"n{number}" for number, box in enumerate(sketch.boxes)}
    tips = {names[box]: labels.box_tip(box, sketch.seconds) for box in sketch.boxes}

    def add_boxes(parent: Any, group: str | None) -> None:
        for box, name in names.items():
            if box.group == group:
                label = labels.box_label(box, sketch.seconds)
                parent.node(name, label, id=name, **_look(box, sketch.seconds))

    add_boxes(graph, None)
    shown = sorted({box.group for box in sketch.boxes if box.group is not None})
    for number, group in enumerate(shown):
        rows = labels.paragraph(labels.shortened(group, 40), 13, INK, bold=True)
        rows += labels.paragraph(labels.cost(sketch.groups[group], sketch.seconds), 9, MUTED)
        with graph.subgraph(name=f"cluster_{number}") as cluster:
            look = {"fillcolor": _CLUSTERS[number % len(_CLUSTERS)], **_CLUSTER}
            cluster.attr(id=f"c{number}", label=f"<{table(*rows or [cell('')])}>", **look)
            add_boxes(cluster, group)
    _add_links(graph, sketch, names, tips)
    return render(graph.source, tips | {"whole": title}, centred=names.values())


def draw_legend() -> str:
    """Raises PictureError."""
    graph = _graph(labels.paragraph("Legend", 17, INK, bold=True), rankdir="LR", nodesep="0.12")
    meanings = {
        FUNCTION: "A call of a function or a method",
        VARIABLE: "A value, with its dtype and shape",
        OPERATOR: "An operator, such as img / 255",
        CREATES: "An operation makes a value from no array",
        USES: "An operation reads a value",
        PRODUCES: "An operation computes a value from arrays",
        CALLS: "A function runs an operation",
        BRIDGE: "Data passes through nodes that are left out",
    }
    plain = {"shape": "none", "style": "", "height": "0.25", "margin": "0.05,0"}
    # Rows are laid out from the bottom up.
    badges = "".join(labels.badge(f"≥{level[0]:.0%}", level[0]) for level in reversed(HEAT[:-1]))
    graph.node("heat", f"<{table(badges, spacing=2)}>", **plain)
    rows = [("heat", "Own time, as a share of the whole", {"style": "invis"})]
    for kind, meaning in reversed(meanings.items()):
        name = {FUNCTION: "function", BRIDGE: "left out"}.get(kind, kind)
        label = f"<{words(name, 11, bold=True)}>"
        graph.node(kind, label, id=kind, width="1.4", **_NODES.get(kind, plain))
        rows.append((kind, meaning, _EDGES.get(kind, {"style": "invis"})))
    for name, meaning, look in rows:
        text = cell(words(meaning, 11), align="left", width=280)
        graph.node(f"{name}_meaning", f"<{table(text)}>", **plain)
        graph.edge(name, f"{name}_meaning", minlen="2", **look)
    return render(graph.source, {"whole": "Legend"}, centred=_NODES)
