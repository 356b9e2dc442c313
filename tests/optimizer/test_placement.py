import itertools
import math
import random

import pytest

from codedag_lint.optimizer.placement import Datum, Task, cost, place


def problem(seed, price):
    """Up to seven tasks, with pins, cycles, shared values and values that start on the host."""
    draw = random.Random(seed)
    count = draw.randint(1, 7)
    tasks = [
        Task(2 * price(draw), None if draw.random() < 0.2 else price(draw)) for _ in range(count)
    ]
    data = [
        Datum(
            draw.choice([None, *range(count)]),
            tuple(draw.choices(range(count), k=draw.randint(0, 3))),
            price(draw),
            price(draw),
            draw.random() < 0.3,
        )
        for _ in range(draw.randint(0, 8))
    ]
    return tasks, data


@pytest.mark.parametrize(
    "price",
    [lambda draw: draw.randint(0, 3), lambda draw: draw.lognormvariate(-9, 3)],
    ids=["ties", "seconds"],
)
def test_placement_equals_brute_force(price):
    for seed in range(100):
        tasks, data = problem(seed, price)
        choices = itertools.product((False, True), repeat=len(tasks))
        best = min(choices, key=lambda choice: (cost(tasks, data, choice), sum(choice)))
        assert place(tasks, data) == list(best), seed


def test_a_value_is_copied_once_for_all_its_consumers():
    tasks = [Task(5, 1)] * 3
    data = [Datum(None, (0, 1, 2), 10, 10)]
    assert place(tasks, data) == [True] * 3
    assert cost(tasks, data, [True] * 3) == 13


def test_a_result_that_the_host_needs_is_paid_for():
    tasks = [Task(5, 1)]
    assert place(tasks, [Datum(0, (), 0, 9)]) == [True]
    assert place(tasks, [Datum(0, (), 0, 9, needed_on_host=True)]) == [False]


def test_rounding_does_not_break_a_tie():
    assert place([Task(0.8, 0.7)], [Datum(None, (0,), 0.1, 0)]) == [False]


def test_pins_and_impossible_copies_hold():
    assert place([Task(1e30, None)], []) == [False]
    assert cost([Task(1, None)], [], [True]) == math.inf
    assert place([Task(9, 1)], [Datum(None, (0,), math.inf, 0)]) == [False]
    assert place([], []) == []


def test_a_long_chain_moves_as_one():
    tasks = [Task(2, 1)] * 1500
    data = [Datum(index - 1 if index else None, (index,), 50, 50) for index in range(1500)]
    assert all(place(tasks, data))


@pytest.mark.parametrize(
    ("tasks", "data", "cause"),
    [
        ([Task(-1, 1)], [], "task 0 must cost"),
        ([Task(1, math.nan)], [], "task 0 must cost"),
        ([Task(1, 1)], [Datum(0, (), -1, 0)], "datum 0 must cost"),
        ([Task(1, 1)], [Datum(0, (-1,), 1, 1)], "names task -1"),
    ],
)
def test_bad_problems_are_refused(tasks, data, cause):
    with pytest.raises(ValueError, match=cause):
        place(tasks, data)
