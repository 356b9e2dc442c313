"""The search, on pipelines that are only sets of numbers."""

from itertools import combinations

import pytest

from codedag_lint.verify.search import Alone, Search

SITES = range(64)


def search(fails, alone=None):
    """`fails` is given the sites on the device. The trial of each call alone is round 1."""
    log = []

    def run(pinned):
        return "differs" if fails(set(SITES) - pinned) else None

    found = Search(SITES, run, log.append, str, rounds=1)
    unexplained = found.repair("differs", alone or {})
    assert sum(line.startswith("Round") for line in log) == found.rounds - 1
    return [each.site for each in found.found], found.rounds, unexplained


@pytest.mark.parametrize("bad", SITES)
def test_bisection_alone_finds_any_of_64_in_8_rounds(bad):
    found, rounds, unexplained = search(lambda moved: bad in moved)
    assert (found, unexplained) == ([bad], None)
    assert rounds <= 8


def test_two_at_once_are_both_found():
    for pair in combinations(range(0, 64, 7), 2):
        assert search(set(pair).intersection)[0] == list(pair)


def test_sites_that_are_wrong_alone_need_no_bisection():
    alone = dict.fromkeys(SITES, Alone.EQUAL) | {3: Alone.WRONG, 40: Alone.WRONG}
    assert search({3, 40}.intersection, alone) == ([3, 40], 1, None)


def test_only_the_rounding_that_matters_is_pinned():
    alone = dict.fromkeys(SITES, Alone.EQUAL) | dict.fromkeys((5, 20, 50), Alone.ROUNDS)
    found, rounds, _ = search(lambda moved: 20 in moved, alone)
    assert (found, rounds) == ([20], 3)


def test_sites_that_fail_only_together():
    alone = dict.fromkeys(SITES, Alone.EQUAL)
    assert search({9, 30}.issubset, alone)[0] == [30]


def test_nothing_is_blamed_for_what_no_site_causes():
    found, _, unexplained = search(lambda moved: True)
    assert (found, unexplained) == ([], "differs")
