import itertools
import math

import pytest

from codedag_lint import KWayPartitioner
from tests.optimizer.graphs import chain, divided, graph, irregular, members


def cut(partitions, dag):
    return KWayPartitioner().compute_edge_cut(partitions, dag)["cut_edges"]


def balance(partitions):
    return KWayPartitioner().get_stats(partitions)["load_balance"]


def test_cliques_are_parted_at_their_bridges():
    cliques = [set(range(first, 32, 4)) for first in range(4)]
    edges = [edge for clique in cliques for edge in itertools.combinations(clique, 2)]
    partitions = KWayPartitioner().partition(graph([1] * 32, [*edges, (0, 1), (1, 2), (2, 3)]))
    assert sorted(members(partitions), key=min) == cliques


@pytest.mark.parametrize("window", [5, 100, 2000])
def test_loads_are_even_and_the_cut_beats_the_order_that_made_the_graph(window):
    dag = irregular(2000, window=window)
    partitions = KWayPartitioner().partition(dag)
    in_order = divided(*(range(start, start + 500) for start in range(0, 2000, 500)))
    assert balance(partitions) >= 1 / 1.05
    assert cut(partitions, dag) <= 1.3 * cut(in_order, dag)


def test_a_grid_is_cut_into_blocks():
    edges = [(node - 1, node) for node in range(1600) if node % 40]
    dag = graph([1] * 1600, edges + [(node - 40, node) for node in range(40, 1600)])
    assert cut(KWayPartitioner().partition(dag), dag) <= 1.4 * 80


def test_the_rest_is_spread_evenly_beside_a_node_that_dominates():
    partitions = KWayPartitioner().partition(chain([1000] + [1] * 90))
    assert sorted(each.total_compute for each in partitions) == pytest.approx(
        [30, 30, 30, 1000], abs=1
    )


def test_nodes_count_as_one_where_there_are_no_times():
    partitions = KWayPartitioner(3).partition(chain([0] * 12))
    assert [len(each.nodes) for each in partitions] == [4, 4, 4]


def test_statistics_are_those_of_the_partitions():
    dag, partitioner = (
        graph([1, 2, 3, 6], [(0, 1), (0, 1), (1, 2), (2, 3), (3, 3)]),
        KWayPartitioner(2),
    )
    partitions = sorted(partitioner.partition(dag), key=lambda each: min(each.nodes))
    assert [(each.nodes, each.total_memory) for each in partitions] == [({0, 1, 2}, 30), ({3}, 10)]
    assert partitioner.compute_edge_cut(partitions, dag) == {
        "total_edges": 5,
        "cut_edges": 1,
        "internal_edges": 4,
        "cut_ratio": 0.2,
    }
    partitions[1].total_compute = 2
    assert partitioner.get_stats(partitions) == {
        "partition_count": 2,
        "partition_sizes": [3, 1],
        "partition_loads": [6, 2],
        "avg_load": 4,
        "max_load": 6,
        "min_load": 2,
        "load_balance": 1 / 3,
        "total_nodes": 4,
    }


def test_lambda_chooses_between_heavy_centers_and_distant_ones():
    dag = chain([2 if node in (5, 14) else 1 for node in range(20)])
    heavy, distant = (KWayPartitioner(2, weight).partition(dag) for weight in (0, 1))
    assert {each.center for each in heavy} == {5, 14}
    assert {each.center for each in distant} == {0, 19}


def test_gamma_trades_the_cut_for_even_loads():
    dag = irregular(400)
    loose, strict = (KWayPartitioner(gamma=gamma).partition(dag) for gamma in (0, 1))
    assert cut(loose, dag) < cut(strict, dag)
    assert balance(loose) < 0.99 < balance(strict)


def test_partitions_of_another_graph_are_refused():
    dag = chain([1] * 3)
    for groups, cause in [
        ([{0, 1}], "Node 2 is in no partition"),
        ([{0, 1}, {1, 2}], "Node 1 is in two partitions"),
        ([{0, 1, 2, 9}], "the node 9, which the graph lacks"),
    ]:
        with pytest.raises(ValueError, match=cause):
            cut(divided(*groups), dag)


@pytest.mark.parametrize(
    ("dag", "cause"),
    [
        (graph([1], [(0, 5)]), "names the node 5"),
        (graph([1, math.nan]), "Node 1 has nan as its `execution_time`"),
        (graph([-1]), "Node 0 has -1"),
        (graph(["fast"]), "Node 0 has 'fast'"),
        ({"nodes": []}, "must be an ExecutionDAG"),
    ],
)
def test_bad_graphs_are_refused(dag, cause):
    with pytest.raises(ValueError, match=cause):
        KWayPartitioner().partition(dag)
