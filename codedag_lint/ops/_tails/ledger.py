"""Keeps account of the dicts into which a tail has stored images while one sample is read.

The linter cannot see who else has such a dict. One that outlives the sample gets real images.
"""

from __future__ import annotations

import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

from . import permits, samples

DICTS = (dict, OrderedDict)
#: The ledger's reference to a dict, and that of the argument of `getrefcount`.
_OWN_REFERENCES = 2


class Ledger:
    __slots__ = ("given", "held", "stored")

    def __init__(self) -> None:
        #: The dicts that the next call through `step` may keep for itself.
        self.given: list[Any] = []
        #: The identities of the dicts that a caller may look at again.
        self.held: list[int] = []
        #: By their identities.
        self.stored: dict[int, Any] = {}

    def hold(self, arguments: Iterable[Any]) -> None:
        given, self.given = set(map(id, self.given)), []
        self.held += [id(e) for e in arguments if type(e) in DICTS and id(e) not in given]

    def admits(self, target: Any) -> bool:
        """Whether a deferred image may be stored in it."""
        if type(target) not in DICTS or id(target) in self.held:
            return False
        self.stored[id(target)] = target
        return True

    def finish(self) -> None:
        for target in self.stored.values():
            samples.finished_except(target, ())

    def finish_shared(self, box: list[Any]) -> None:
        """Spares the dicts that nothing has but the sample, which nothing has but the box."""
        inside = list(map(id, box[0] if type(box[0]) is tuple else box))
        for key in self.stored:
            if sys.getrefcount(self.stored[key]) > _OWN_REFERENCES + inside.count(key):
                samples.finished_except(self.stored[key], ())


def one_sample(read: Callable[..., Any], *args: Any) -> Any:
    fetch, ledger = permits.fetch, Ledger()
    before, fetch.ledger = fetch.ledger, ledger
    try:
        box = [read(*args)]
        if ledger.stored:
            ledger.finish_shared(box)
        return box[0]
    except BaseException:
        ledger.finish()
        raise
    finally:
        fetch.ledger = before
