"""Taking values apart, measuring differences, and pairing the events of two runs."""

from collections import deque
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pytest
import torch
from PIL import Image

from codedag_lint.verify import difference
from codedag_lint.verify.alignment import align
from codedag_lint.verify.difference import Tolerance
from codedag_lint.verify.errors import VerifyError
from codedag_lint.verify.events import Event, Kind, Lane, Site
from codedag_lint.verify.stand_ins import stand_ins
from codedag_lint.verify.store import Store
from codedag_lint.verify.trial import NotRepeatable, duplicate
from codedag_lint.verify.values import parts

NAN, INF = float("nan"), float("inf")


def compare(golden, actual, **tolerance):
    return difference.of_parts(parts(golden)[""], parts(actual)[""], Tolerance(**tolerance))


@pytest.mark.parametrize(
    ("golden", "actual", "tolerance", "is_mismatch"),
    [
        ([1.0], [1.0019], {}, False),
        ([1.0], [1.0021], {}, True),
        ([1000.0], [1000.9], {}, False),
        ([1.0], [1.0005], {"rtol": 0, "atol": 0}, True),
        ([100_000], [100_001], {}, True),
        ([2**62], [2**62 + 1], {}, True),
        ([-(2**63)], [2**63 - 1], {"atol": 5}, True),
        ([-1], [1], {"atol": 2}, False),
        (np.uint8([0]), np.uint8([255]), {"atol": 1}, True),
        (np.uint8([5]), np.uint8([4]), {"atol": 1}, False),
        ([100], [101], {"rtol": 0.02}, False),
        ([True], [False], {"atol": 1}, True),
        ([NAN, INF, 1.0], [NAN, INF, 1.0001], {}, False),
        ([NAN, 1.0], [1.0, NAN], {"atol": 1e9}, True),
        ([INF], [-INF], {}, True),
        ([INF], [1e308], {}, True),
        ([1j], [-1j], {}, True),
        ("cat", "tiger", {}, True),
        (np.zeros(4), np.zeros(3), {}, True),
        (np.zeros((1, 4)), np.zeros(4), {}, True),
        (np.zeros(4, "f4"), np.zeros(4, "f8"), {}, True),
        (torch.ones(2, dtype=torch.bfloat16), torch.ones(2), {}, True),
    ],
)
def test_tolerance(golden, actual, tolerance, is_mismatch):
    assert compare(golden, actual, **tolerance).is_mismatch == is_mismatch


def test_a_difference_is_located_across_chunks(monkeypatch):
    monkeypatch.setattr(difference, "_CHUNK", 7)
    golden = np.full((5, 8), 2.0)
    actual = golden.copy()
    actual[1, 6], actual[3, 2], actual[4, 3] = 5, 3, NAN
    found = compare(golden, actual)
    assert (found.max_abs_error, found.max_rel_error) == (3, 1.5)
    assert (found.count, found.non_finite, found.share) == (3, 1, 3 / 40)
    assert (found.first_index, found.region) == ([1, 6], [[1, 4], [2, 6]])
    assert compare(actual, actual.copy()) is None


class Slotted:
    __slots__ = ("level",)

    def __init__(self, level):
        self.level = level


class Foreign(Slotted):
    def __array__(self):
        return np.array([self.level])


@pytest.mark.parametrize(
    "holding",
    [
        *(Slotted, Foreign, Decimal, range, bytearray),
        lambda x: {x, "a"},
        lambda x: deque([x]),
        lambda x: {"a": x}.values(),
        lambda x: np.ma.array([1, 1], mask=[0, x - 1], fill_value=1),
        lambda x: np.array([(NAN, x)], "f4,i4"),
    ],
)
def test_no_container_hides_a_difference(holding):
    def differs(*levels):
        golden, actual = (parts(holding(level), objects=True) for level in levels)
        return any(difference.of_parts(golden[key], actual[key], Tolerance()) for key in golden)

    assert differs(1, 2) and not differs(1, 1)


def test_values_are_taken_apart():
    @dataclass
    class Sample:
        image: object
        tags: object

    class Batch:
        def __init__(self):
            self.weights, self.itself = torch.ones(2, requires_grad=True), None

    value = {"a": Sample(Image.new("RGB", (3, 2)), ["x", None]), "b": (Batch(), [1, 2])}
    found = {key: (p.dtype, p.array.shape) for key, p in parts(value, objects=True).items()}
    assert found == {
        "['a'].image": ("uint8", (2, 3, 3)),
        "['a'].tags[0]": ("text", ()),
        "['b'][0].weights": ("float32", (2,)),
        "['b'][1]": ("int64", (2,)),
    }


def test_a_duplicate_keeps_layout_and_aliasing():
    image, generator = np.arange(24).reshape(4, 6)[::-1, ::2], np.random.default_rng(0)
    (first, drawn), keywords = duplicate(((image, generator), {"dst": image}), {})
    assert first is keywords["dst"] and not np.shares_memory(first, image)
    assert first.strides == image.strides and np.array_equal(first, image)
    assert drawn.random() == generator.random()
    with pytest.raises(NotRepeatable):
        duplicate([iter([1])], {})


def test_a_store_keeps_to_its_limit(tmp_path):
    store = Store(str(tmp_path), 100_000)
    stored = [store.put(parts(np.full(1000, index))[""]) for index in range(50)]
    assert 50_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 100_000
    assert np.array_equal(store.get(stored[3]).array, np.full(1000, 3))
    assert store.get(stored[-1]) is None
    (tmp_path / stored[0].digest).write_bytes(b"cut")
    with pytest.raises(VerifyError, match="truncated"):
        store.get(stored[0])


def events(lane, *values, process="", kind=Kind.PLANNED):
    site, store = Site(kind, "f", "main.py", 1), Store("", 0)
    return [
        Event(site, lane, process, values={"": store.put(parts(value)[""])}, sketch=[value])
        for value in values
    ]


def paired(golden, actual):
    return [tuple(event and event.sketch[0] for event in pair) for pair in align(golden, actual)]


def test_threads_pair_by_content():
    golden, actual = events(Lane.SHARED, 1.0, 2.0, 3.0), events(Lane.SHARED, 3.01, 7.0, 2.0, 0.99)
    assert set(paired(golden, actual)) == {(1, 0.99), (2, 2), (3, 3.01), (None, 7)}


def test_workers_may_run_ahead_of_the_loop():
    golden = events(Lane.LOADER, 1, 2, process="1") + events(Lane.LOADER, 5, process="2")
    actual = events(Lane.LOADER, 5, 6, process="2") + events(Lane.LOADER, 1, process="1")
    assert paired(golden, actual) == [(1, 1), (5, 5)]
    assert paired(events(Lane.LOADER, 1, 2, process="1", kind=Kind.CHECKPOINT), []) == [(1, None)]


def test_only_absent_devices_get_a_stand_in():
    table = stand_ins(["cuda:0", "cuda:3"], ["cuda:0"])
    assert table == {"xpu": "cpu", "mps": "cpu", "cuda:3": "cpu"}
    assert stand_ins(["cuda:0"], []).keys() == {"cuda", "xpu", "mps", "auto"}
