import copy
import math

import pytest

from codedag_lint import DAGBuilder, GraphCoarsening
from tests.optimizer.graphs import chain, graph, irregular, traced


def chains(*bodies):
    names = [name for body in bodies for name in body]
    edges, start = [], 0
    for body in bodies:
        edges += [(node, node + 1) for node in range(start, start + len(body) - 1)]
        start += len(body)
    return graph([1.0] * len(names), edges, names)


def names(dag):
    return "".join(sorted(node.name for node in dag.nodes.values()))


@pytest.mark.parametrize(("branches", "located"), [(False, False), (False, True), (True, True)])
def test_a_loop_folds_to_one_turn_and_loses_nothing(branches, located):
    dag = traced(200, branches=branches, located=located)
    before, coarsener = copy.deepcopy(dag), GraphCoarsening()
    coarse = coarsener.coarsen(dag)
    assert dag == before
    assert len(coarse.nodes) == len(traced(1).nodes) + 2  # A batch's call and its result.

    folded_to = {}
    for node_id, node in coarse.nodes.items():
        info = node.attributes["cluster_info"]
        originals = [dag.nodes[each] for each in info["original_ids"]]
        folded_to |= dict.fromkeys(info["original_ids"], node_id)
        assert info["representative_id"] == node_id == originals[0].node_id
        assert info["instance_count"] == len(originals) == node.performance.get("call_count", 1)
        assert info["is_clustered"] == (len(originals) > 1)
        assert {(each.name, each.attributes.get("context")) for each in originals} == {
            (node.name, node.attributes.get("context"))
        }
        for key in ("execution_time", "memory_usage"):
            total = math.fsum(each.performance.get(key, 0) for each in originals)
            assert node.performance.get(key, 0) == total
    counts = [node.attributes["cluster_info"]["instance_count"] for node in coarse.nodes.values()]
    assert sum(counts) == len(folded_to) == len(dag.nodes)
    assert sorted(coarse.edges) == sorted(
        {(folded_to[a], folded_to[b], c) for a, b, c in dag.edges}
    )
    assert coarsener.get_stats()["nodes_saved"] == len(dag.nodes) - len(coarse.nodes)


def test_statistics_describe_each_pattern():
    coarsener = GraphCoarsening()
    assert names(coarsener.coarsen(chains(*["abc"] * 4, *["xy"] * 3, "z"))) == "abcxyz"
    stats = coarsener.get_stats()
    details = stats.pop("pattern_details")
    assert stats == {"pattern_count": 2, "total_instances": 7, "nodes_saved": 13}
    assert len({each.pop("hash") for each in details}) == 2
    assert details == [
        {"instance_count": 4, "nodes_per_instance": 3, "nodes_saved": 9},
        {"instance_count": 3, "nodes_per_instance": 2, "nodes_saved": 4},
    ]


def test_a_graph_without_repeats_keeps_its_nodes_and_edges():
    dag, coarsener = irregular(50), GraphCoarsening()
    coarsener.coarsen(traced(3))
    coarse = coarsener.coarsen(dag)
    assert (list(coarse.nodes), coarse.edges) == (list(dag.nodes), dag.edges)
    assert coarsener.get_stats()["pattern_count"] == 0
    coarse.nodes[0].performance.clear()
    assert dag == irregular(50)


def test_depth_is_how_far_instances_must_agree():
    dag = chains(*["abcd"] * 2, *["abce"] * 2)
    assert names(GraphCoarsening(max_depth=2).coarsen(dag)) == "abcde"
    assert names(GraphCoarsening(max_depth=3).coarsen(dag)) == "aabbccde"


def test_only_what_is_near_an_anchor_folds():
    dag = chains(*["abcd"] * 2, *["xy"] * 2)
    assert names(GraphCoarsening(1, ["a"]).coarsen(dag)) == "abccddxxyy"
    assert names(GraphCoarsening(5, ["[ax]"]).coarsen(dag)) == "abcdxy"
    assert names(GraphCoarsening(5, ["nothing"]).coarsen(dag)) == names(dag)


def test_call_paths_and_processes_stay_apart():
    builder = DAGBuilder()
    places = [("train", "main"), ("train", "forked"), ("test", "main")]
    for context, process in places * 3:
        builder.add_node("cv2.resize", attributes={"context": context, "process": process})
    coarse = GraphCoarsening().coarsen(builder.dag)
    assert [
        (n.attributes["context"], n.attributes["process"]) for n in coarse.nodes.values()
    ] == places


def test_inputs_fold_and_constants_do_not():
    builder, coarsener = DAGBuilder(), GraphCoarsening()
    constants = [builder.add_variable_node(name) for name in ("w1", "w2")]
    for index in range(5):
        inputs = [*constants, builder.add_variable_node(f"x{index}")]
        call = builder.add_function_node("f", "main")
        for variable in inputs:
            builder.add_edge(variable, call, "uses")
    assert names(coarsener.coarsen(builder.dag)) == "fw1w2x0"
    assert coarsener.get_stats()["pattern_count"] == 1


def test_folding_a_loop_makes_a_cycle_and_can_be_repeated():
    coarse = GraphCoarsening().coarsen(chain([1.0] * 40, "ab" * 20))
    assert coarse.edges == [(0, 1, "uses"), (1, 0, "uses")]
    assert GraphCoarsening().coarsen(coarse) == coarse


def test_figures_add_up_in_either_unit():
    dag = graph([0, 0, 0], names="aaa")
    dag.nodes[0].performance = {"execution_time": 1.0, "call_count": 5, "peak_memory_mb": 3}
    dag.nodes[1].performance = {"execution_time_ms": 500, "peak_memory_mb": 4}
    dag.nodes[2].performance = None
    assert GraphCoarsening().coarsen(dag).nodes[0].performance == {
        "call_count": 7,
        "execution_time": 1.5,
        "execution_time_ms": 1500,
        "peak_memory_mb": 4,
    }
