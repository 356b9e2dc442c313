"""Prints what Python does where probes could change it. Traced, it must print the same."""

import asyncio
import copy
import dataclasses
import enum
import functools
import inspect
import pickle
import sys
import threading
import traceback
import warnings
import weakref

import numpy as np

CASES = []


def case(function):
    CASES.append(function)
    return function


class Base:
    def scale(self, array):
        return array * 2


class Child(Base):
    __hidden = 3
    doubled = [each * 2 for each in (1, 2)]  # noqa: RUF012

    def scale(self, array):
        """Its docstring."""
        self.__hidden += 1
        return super().scale(array) + self.__hidden


class Loud:
    """Prints whenever it is looked at."""

    def __getattr__(self, name):
        print("getattr", name)
        return 1

    def __getitem__(self, key):
        print("get", key)
        return 1

    def __setitem__(self, key, value):
        print("set", key, value)

    def __call__(self, *args, **kwargs):
        print("call", args, kwargs)
        return self

    def __bool__(self):
        print("bool")
        return True

    def __eq__(self, other):
        print("eq")
        return self


class Watched(np.ndarray):
    def __array_finalize__(self, source):
        print("finalize")


@dataclasses.dataclass
class Box:
    corners: object
    colour: enum.Enum = enum.Enum("Colour", "RED").RED.name


def say(value):
    print("evaluated", value)
    return value


@case
def classes():
    return Child().scale(np.ones(2)), Child.doubled, Child.scale.__doc__, dir(Child)[:3]


@case
def namespaces():
    first = np.arange(3) + 1
    names = sorted(locals())
    found = eval("first * 2")
    return names, found, sorted(name for name in globals() if not name.startswith("__"))


@case
def order_of_evaluation():
    loud = Loud()
    loud[say(1)] = say(2)
    loud[say(3), say(4) : say(5)] += say(6)
    loud.count += say(7)
    loud(say(8), *say([9]), key=say(10), **say({"other": 11}))
    np.add(*(say(each) for each in (1, 2)))
    print(loud.T, 1 if loud == 1 else 0)
    return say(0) and say(12), say(1) < say(0) < say(13), (held := np.ones(1) * 2) + held


@case
def subclasses():
    return (np.zeros(2).view(Watched)[:1] + 1).tolist()


@case
def generators():
    def running(array):
        try:
            while True:
                array = array + (yield array.sum())
        except KeyError:
            yield from (array * step for step in range(2))
        finally:
            print("closed")

    generator = running(np.ones(2))
    seen = [next(generator), generator.send(2), generator.throw(KeyError()), next(generator)]
    generator.close()
    return seen


@case
def coroutines():
    async def numbers():
        for step in range(2):
            yield np.full(2, step) + await asyncio.sleep(0, 1)

    async def total(factor):
        return sum([each * factor async for each in numbers()])

    async def both():
        return await asyncio.gather(total(1), total(10))

    return asyncio.run(both())


@case
def threads():
    results = {}

    def work(number):
        array = np.zeros(4)
        for _ in range(300):
            array += np.ones(4) * number
        results[number] = array[0]

    running = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in running:
        thread.start()
    for thread in running:
        thread.join()
    return sorted(results.items()), threading.active_count()


@case
def tracebacks():
    def chain(array):
        return (
            array.astype("float32")
            .reshape(5, 5)  # A chain of several lines
            .sum()
        )

    failures = lambda: np.ones(2) + np.ones(3), lambda: chain(np.ones(2)), lambda: np.ones(2)[7]
    for failure in failures:
        try:
            failure()
        except (ValueError, IndexError):
            print(traceback.format_exc())


@case
def warning_positions():
    def deprecated():
        warnings.warn("old", UserWarning, stacklevel=2)

    for _ in range(2):
        np.ones(1) / 0
        deprecated()


@case
def pickling():
    box = pickle.loads(pickle.dumps(Box(np.ones(2) * 3)))
    return box, copy.deepcopy(box), pickle.loads(pickle.dumps(say)) is say


@case
def references():
    array = np.arange(4) + 1
    array.resize(6)
    alive = weakref.ref(array)
    total = array.sum()
    del array
    return total, alive()


@case
def introspection():
    @functools.wraps(say)
    def wrapped(value: int = 2 + 1) -> "list[int]":
        return say(value)

    caller = sys._getframe().f_code.co_name
    return inspect.getsource(say), inspect.signature(wrapped), say.__code__.co_varnames, caller


@case
def patterns():
    count = 0

    def step(value):
        nonlocal count
        count += 1
        match value:
            case [first, *rest] if first + 1 > 0:
                return np.array(rest) * first
            case {"size": -1 | 1 as size}:
                return f"{np.ones(1) * size!r:>14} {size + 1=}"

    return step([2, 3]), step({"size": -1}), step(None), count


@case
def resting_and_waking():
    def double(value):
        return value * 2

    def depth(n):
        return n and depth(n - 1) + 1

    return [double(each) for each in (*range(600), np.ones(1))][-2:], depth(800)


@case
def runaway_recursion():
    def deeper(array):
        return deeper(array + 1)

    try:
        deeper(np.ones(1))
    except RecursionError:
        return "stopped"


def main():
    for function in CASES:
        print(function.__name__, function())


if __name__ == "__main__":
    print(sys.argv, sys.path[0], __file__, __spec__ and __spec__.name, sorted(globals())[:14])
    main()
