"""What is folded and what is left out."""

import random
from itertools import pairwise

import pytest

from codedag_lint import DAGBuilder
from codedag_lint.reporting.folding import fold
from codedag_lint.reporting.pruning import BRIDGE, MAX_BOXES, MAX_LINKS, prune


def sketch_of(dag, partitions=None):
    sketch = fold(dag.nodes.values(), dag.edges, partitions or {})
    prune(sketch)
    return sketch


def links(sketch, kind):
    return {(source.name, target.name) for source, target, other in sketch.links if other == kind}


def chain(seconds):
    """`main` runs the stages one after another."""
    builder = DAGBuilder()
    main, value = builder.add_function_node("main", "main"), None
    for number, time in enumerate(seconds):
        stage = builder.add_function_node(f"s{number}", "main", {"execution_time": time})
        builder.add_edge(main, stage, "calls")
        if value is not None:
            builder.add_edge(value, stage, "uses")
        value = builder.add_variable_node("x", number)
        builder.add_edge(stage, value, "produces")
    return builder.dag


def test_a_small_graph_is_shown_as_it_is(samples):
    dag = samples(3)
    sketch = sketch_of(dag)
    assert (len(sketch.boxes), len(sketch.links)) == (len(dag.nodes), len(dag.edges))
    assert sketch.notes == []


@pytest.mark.parametrize("key", ["context", "filename", "row", "column", "process"])
def test_another_place_is_no_repeat(samples, key):
    dag = samples(20)
    odd = next(node for node in dag.nodes.values() if node.name == "cv2.resize")
    odd.attributes[key] = "elsewhere"
    odd.performance["call_count"] = 5
    sketch = sketch_of(dag)
    assert [box.calls for box in sketch.boxes if box.name == "cv2.resize"] == [5, 19]
    assert sketch.links.total() == len(dag.edges)
    assert sketch.seconds == pytest.approx(0.2)


def test_repeats_in_two_partitions_stay_apart(samples):
    dag = samples(20)
    sketch = sketch_of(dag, {number: number // 70 for number in dag.nodes})
    assert sketch.groups == pytest.approx({"Partition 0": 0.1, "Partition 1": 0.1})
    assert [box.calls for box in sketch.boxes] == [10] * 14


def test_the_costly_stages_stay_and_stay_in_order():
    dag = chain([1.0 if number % 10 == 0 else 0.01 for number in range(400)])
    sketch = sketch_of(dag)
    costly = [f"s{number}" for number in range(0, 400, 10)]
    assert [box.name for box in sketch.boxes] == costly
    assert links(sketch, BRIDGE) == set(pairwise(costly))
    assert "Left out: 361 operations and 400 variables, with 8% of the time." in sketch.notes[0]


def test_a_cheap_partition_still_shows():
    dag = chain(range(200))
    cheap = {number: "cuda:0" for number, node in dag.nodes.items() if node.name in ("s1", "s2")}
    sketch = sketch_of(dag, cheap)
    assert [box.name for box in sketch.boxes if box.group == "cuda:0"] == ["s2"]
    assert sketch.groups == {"cuda:0": 3}


def test_a_long_function_points_to_its_first_stage():
    sketch = sketch_of(chain([1] * 10))
    assert links(sketch, "calls") == {("main", "s0")}
    assert len(sketch.notes) == 1


@pytest.mark.parametrize("count", [50, 110, 2000])
def test_any_graph_is_bounded_and_says_so(count):
    chance, builder = random.Random(count), DAGBuilder()
    for number in range(count):
        kind = chance.choice(["function_call", "operator", "variable"])
        builder.add_node(f"n{number}", kind, {"execution_time": chance.random()})
    for _ in range(8 * count):
        builder.add_edge(chance.randrange(count), chance.randrange(count), "uses")
    sketch = sketch_of(builder.dag)
    assert len(sketch.boxes) <= MAX_BOXES and len(sketch.links) <= MAX_LINKS
    assert {box for link in sketch.links for box in link[:2]} <= set(sketch.boxes)
    assert "left out" in " ".join(sketch.notes).lower()
