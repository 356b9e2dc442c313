import copy
import random
import statistics

import pytest

from codedag_lint import IterativeOptimizer, KWayPartitioner
from tests.optimizer.graphs import chain, divided, graph, irregular, members


def refined(partitions, dag, **settings):
    optimizer = IterativeOptimizer(**settings)
    return optimizer.optimize(partitions, dag), optimizer.get_stats()


def cut(partitions, dag):
    return KWayPartitioner().compute_edge_cut(partitions, dag)["cut_edges"]


def test_the_objective_is_the_documented_one():
    dag = graph([1, 2, 4, 1], [(0, 1), (0, 2), (1, 3), (2, 3), (3, 0)])
    _, stats = refined(divided({0, 2}, {1, 3}), dag, communication_overhead=0.5, max_iterations=0)
    variation = statistics.pstdev([5, 3]) / 4
    assert stats["initial_objective"] == pytest.approx(0.4 * variation + 0.6 * 6.5 / 7)
    assert (stats["iterations"], stats["improvement"]) == (0, 0)


@pytest.mark.parametrize("interval", [1, 7, 50])
def test_the_objective_never_rises_and_the_statistics_are_true(interval):
    for seed in range(15):
        draw = random.Random(seed)
        dag = irregular(30, seed)
        dag.edges += [(draw.randrange(30), draw.randrange(30), "uses") for _ in range(5)]
        order = draw.sample(range(30), 30)
        start = divided(order[:2], order[2:9], order[9:])
        before = copy.deepcopy(start)
        delay = {"communication_overhead": draw.choice([0, 1e-4, 1e-2])}
        result, stats = refined(start, dag, recompute_cp_interval=interval, **delay)
        assert start == before
        assert all(members(result))
        final = refined(result, dag, max_iterations=0, **delay)[1]["initial_objective"]
        assert final == stats["final_objective"] <= stats["initial_objective"]
        assert stats["improvement"] == stats["initial_objective"] - final
        assert stats["improvement_ratio"] == pytest.approx(
            100 - 100 * final / stats["initial_objective"]
        )
        moved = sum(len(new.nodes - old.nodes) for new, old in zip(result, start, strict=True))
        assert stats["moves_executed"] == moved <= stats["iterations"]


def test_a_border_shifts_before_anything_is_torn_out():
    draw = random.Random(0)
    dag = chain([draw.uniform(0.001, 0.02) for _ in range(100)])
    result, _ = refined(divided(range(90), range(90, 100)), dag)
    assert KWayPartitioner().get_stats(result)["load_balance"] > 0.95
    assert cut(result, dag) == 1


def test_an_empty_partition_gets_its_share():
    result, _ = refined(divided(range(20), ()), chain([1] * 20))
    assert [each.total_compute for each in result] == [10, 10]
    assert all(each.center in each.nodes for each in result)


def test_even_loads_are_not_polished_at_the_cost_of_the_cut():
    dag = irregular(500)
    start = KWayPartitioner().partition(dag)
    assert cut(refined(start, dag)[0], dag) <= cut(start, dag)


def test_the_weights_choose_between_even_loads_and_a_short_path():
    dag, start = graph([1, 1, 1, 1], [(0, 1), (1, 2)]), divided({0, 1}, {2, 3})
    assert members(refined(start, dag, communication_overhead=0.01)[0]) == members(start)
    for settings in ({"alpha": 0}, {"beta": 1e5}, {"communication_overhead": 100}):
        assert members(refined(start, dag, **settings)[0]) == [{0, 1, 2}, {3}]


def test_patience_gets_past_a_move_uphill():
    dag, start = graph([5, 5, 4, 4]), divided({0, 1}, {2, 3})
    assert refined(start, dag, no_improvement_threshold=1)[1]["moves_executed"] == 0
    assert [each.total_compute for each in refined(start, dag)[0]] == [9, 9]


def test_the_iterations_are_limited():
    stats = refined(divided(range(49), {49}), chain([1] * 50), max_iterations=3)[1]
    assert stats["iterations"] == stats["moves_executed"] == 3


def test_a_fresh_critical_path_finds_more_than_a_stale_one():
    dag, start = irregular(60, window=8), divided(*(range(first, 60, 3) for first in range(3)))
    fresh, stale = (
        refined(start, dag, recompute_cp_interval=interval, communication_overhead=0.01)[1]
        for interval in (1, 1000)
    )
    assert fresh["final_objective"] < stale["final_objective"]
