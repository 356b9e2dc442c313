"""Pictures, laid out by the real Graphviz."""

import re
import shutil
import sys
from types import SimpleNamespace

import pytest

from codedag_lint import DAGBuilder, DAGNode, GraphvizDataflowVisualizer
from codedag_lint import create_dataflow_visualization as visualize
from codedag_lint.reporting.dataflow import PictureError, svg_of

ODD_NAMES = [
    *("<b>bold</b>", "<script>alert(1)</script>", "\"double\" 'single'", "ends\\", r"\N \G \n \\"),
    *("&amp; &#60; &nbsp; &", "]]> -->", "图像变换", "a:b{c|d}", '"]; x -> y; //', "<<>"),
]


@pytest.fixture(autouse=True)
def _built_in_engine(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)


def test_shapes_colours_and_heat(samples, picture, tree):
    # The engine's process must not take the user's files for the standard library.
    folder = tree({"re.py": "raise SystemExit(3)", "pygraphviz.py": "raise SystemExit(3)"})
    dag = samples(1)
    assert GraphvizDataflowVisualizer().generate_dataflow_svg(dag.nodes.values(), dag.edges) is True
    drawn = picture((folder / "dataflow.svg").read_bytes())
    assert drawn.text.startswith("数据流图可视化")
    function, operator = drawn.outline("cv2.imread"), drawn.outline("truediv")
    assert (function.get("fill"), operator.get("fill")) == ("lightgreen", "orange")
    assert "C" in function.get("d"), "rounded corners are curves"
    assert len(set(operator.get("points").split())) == 4
    assert [shape.get("fill") for shape in drawn.root.findall(".//{*}ellipse")] == ["lightblue"] * 3
    colours = {
        (edge.findtext("{*}title"), edge.find("{*}path").get("stroke"))
        for edge in drawn.parts("edge")
    }
    assert colours == {
        *(("creates", "green"), ("uses", "blue"), ("produces", "red"), ("calls", "purple"))
    }
    assert len(drawn.parts("edge")) == len(dag.edges)
    assert drawn.lines(drawn.named("cv2.imread")) == ["cv2.imread", "data.py:10", "7 ms · 70%"]
    widths = [float(drawn.outline(n).get("stroke-width")) for n in ("load", "cv2.resize")]
    assert widths[0] < widths[1] < float(function.get("stroke-width"))
    assert "load->cv2.imread" in drawn.named("cv2.imread").findtext("{*}title")


def test_two_hundred_samples_in_partitions(samples, picture):
    dag = samples(200)
    homes = {"cv2.imread": 0, "cv2.resize": "cuda:0", "operator.truediv": "cuda:0"}
    partitions = {i: homes[node.name] for i, node in dag.nodes.items() if node.name in homes}
    drawn = picture(svg_of(iter(dag.nodes.values()), iter(dag.edges), "Loader", partitions))
    assert len(drawn.parts("node")) == 7
    assert "1,400 nodes become 7" in drawn.text
    times = "\N{MULTIPLICATION SIGN}200"
    assert drawn.lines(drawn.named("cv2.resize"))[1:] == [f"data.py:11 · {times}", "400 ms · 20%"]
    assert f"uint8[*, 64] · {times}" in drawn.text
    assert drawn.lines(drawn.named("cuda:0", "cluster")) == ["cuda:0", "600 ms · 30%"]

    def holds(cluster, node):
        points = re.findall(r"(-?[\d.]+),(-?[\d.]+)", drawn.outline(cluster, "cluster").get("d"))
        text = drawn.named(node).find("{*}text")
        return all(
            min(map(float, values)) < float(text.get(axis)) < max(map(float, values))
            for axis, values in zip("xy", zip(*points, strict=True), strict=True)
        )

    assert holds("Partition 0", "cv2.imread") and holds("cuda:0", "truediv")
    assert not holds("cuda:0", "cv2.imread")


def test_names_stay_text(picture):
    names = [*ODD_NAMES, "\x00\x1b\n\ud800\u202e", "", "long" * 10_000]
    nodes = [DAGNode(i, name, "variable", {}, {"context": name}) for i, name in enumerate(names)]
    title = '<i>"\\N&lt;\\'
    drawn = picture(svg_of(nodes, [(0, 1, '"<odd>\\')], title, {0: r"<u>\G"}))
    lines = drawn.lines(drawn.root)
    assert {*ODD_NAMES, title, r"<u>\G", r"\x00\x1b\n\ud800\u202e"} <= set(lines)
    assert len(drawn.parts("node")) == len(names)
    assert drawn.named(ODD_NAMES[4]).findtext("{*}title").startswith(ODD_NAMES[4] + "\n")
    tags = {element.tag.rpartition("}")[2] for element in drawn.root.iter()}
    assert tags <= {"svg", "g", "title", "text", "polygon", "path", "ellipse"}
    assert drawn.width < 2000


def test_graphs_made_by_hand(picture):
    nodes = {
        1: DAGNode(1, "a", "function", {"execution_time": float("nan"), "call_count": None}),
        2: DAGNode(2, "b", "other", {"execution_time_ms": 5}, {"variable_snapshot": [1, 2]}),
        3: DAGNode(
            3, "c", "variable", {"execution_time": "x"}, {"variable_snapshot": {"shape": 3}}
        ),
    }
    edges = [(1, 2, "calls"), (2, 1, "calls"), (2, 2, "uses"), (2, 99, "uses")]
    drawn = picture(svg_of(nodes, edges, "", {1: "", 99: 4}))
    assert [len(drawn.parts(kind)) for kind in ("node", "edge", "cluster")] == [3, 3, 1]
    assert drawn.lines(drawn.named("b")) == ["b", "5 ms · 100%"]


@pytest.mark.parametrize("edges", [[], [(0, number, "uses") for number in range(1, 50)]])
def test_many_neighbours_do_not_share_one_row(picture, edges):
    nodes = [DAGNode(number, f"stage_{number}", "function_call") for number in range(50)]
    drawn = picture(svg_of(nodes, edges, "Wide"))
    assert len(drawn.parts("node")) == 50
    assert len({node.find("{*}text").get("y") for node in drawn.parts("node")}) >= 10


def test_an_empty_trace_and_the_legend(picture, tmp_path):
    path = tmp_path / "new folder" / "图.svg"
    assert visualize(SimpleNamespace(dag_builder=DAGBuilder()), path) is True
    assert "The graph is empty." in picture(path.read_bytes()).text
    assert GraphvizDataflowVisualizer().generate_legend_svg(str(path)) is True
    legend = picture(path.read_bytes())
    fills = [legend.outline(name).get("fill") for name in ("function", "variable", "operator")]
    assert fills == ["lightgreen", "lightblue", "orange"]
    strokes = {edge.find("{*}path").get("stroke") for edge in legend.parts("edge")}
    assert {"green", "blue", "red", "purple"} <= strokes
    assert list(path.parent.iterdir()) == [path]


def test_dot_comes_first_and_a_broken_one_is_passed_over(tmp_path, monkeypatch):
    dot = tmp_path / "dot"
    dot.write_text("#!/bin/sh\necho '<svg><text>from dot</text></svg>'\n")
    dot.chmod(0o755)
    monkeypatch.setattr(shutil, "which", lambda name: str(tmp_path / name))
    assert "from dot" in svg_of([], [], "Title")
    dot.write_text("#!/bin/sh\necho 'no plugins' >&2; exit 1\n")
    assert "Title" in svg_of([], [], "Title")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(PictureError, match="no plugins"):
        svg_of([], [], "Title")


@pytest.mark.parametrize("missing", ["graphviz", "pygraphviz"])
def test_without_graphviz_the_old_file_stays(missing, tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, missing, None)
    path = tmp_path / "old.svg"
    path.write_text("old")
    assert GraphvizDataflowVisualizer().generate_dataflow_svg([], [], path) is False
    assert path.read_text() == "old"
    assert missing in caplog.text and "pip install" in caplog.text


def test_a_path_that_cannot_be_written(tmp_path, caplog):
    assert GraphvizDataflowVisualizer().generate_legend_svg(tmp_path) is False
    assert "was not written" in caplog.text
