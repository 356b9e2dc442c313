"""Gives the user's functions and modules their probed code, and takes it away again."""

import ast
import gc
import linecache
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import decode_source
from itertools import chain, islice
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from codedag_lint.tracing import probes, syntax
from codedag_lint.tracing import recorder as recording
from codedag_lint.tracing.guards import Function
from codedag_lint.tracing.members import members_of
from codedag_lint.tracing.naming import python_function, unwrap
from codedag_lint.tracing.user_code import GENERATED
from codedag_lint.tracing.weaving import Weaver

_FUTURES = 0x1000000 | 0x400000  # `annotations` and `barry_as_FLUFL`
_TOP_LEVEL_AWAIT = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
#: pytest leaves this in each module whose assertions it has rewritten.
PYTEST_MARK = "@pytest_ar"

#: Each probed code with its original, by the probed one's id. Both are kept, so ids stay theirs.
_originals: dict[int, tuple[CodeType, CodeType]] = {}
#: The references to each probed code while no function has it.
_idle_holders: dict[int, int] = {}
#: For each file and way of compiling it: its lines, and the probed code of each original.
_files: dict[tuple[str, object], tuple[list[str], dict[CodeType, CodeType]]] = {}
#: The very code object that each function had. It must not keep a closure's arrays alive.
_swapped: WeakKeyDictionary[FunctionType, CodeType] = WeakKeyDictionary()
#: The ids of the original code that a compiler has been given.
_compiled: set[int] = set()


def _walk(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if type(value) is CodeType:
            yield from _walk(value)


def _signature(code: CodeType) -> object:
    """Equal for a piece of code with and without probes. Lambdas may share a line."""
    if not code.co_name.startswith("<") or code.co_name == "<module>":
        return code.co_qualname, code.co_firstlineno
    ends = ((row or 0, column or 0) for _, row, _, column in code.co_positions() if column)
    return code.co_qualname, code.co_firstlineno, max(ends, default=None)


@contextmanager
def _without_collections() -> Iterator[None]:
    """A tree's many nodes would start full collections, which are slow once torch is loaded."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _compile_pairs(
    filename: str, lines: list[str], parse: Callable[[], ast.Module], flags: int = 0
) -> dict[CodeType, CodeType]:
    weaver = Weaver(filename, lines)
    with syntax.quietly(), _without_collections():
        tree = parse()
        plain = compile(tree, filename, "exec", flags, dont_inherit=True)
        tree = weaver.visit(tree)
        probed = weaver.link(compile(tree, filename, "exec", flags, dont_inherit=True))
    originals = {_signature(code): code for code in _walk(plain)}
    pairs = {}
    for code in _walk(probed):
        original = originals.get(_signature(code))
        probes.SEEN.add(id(code))
        _originals[id(code)] = code, original or code
        if timed := [each for each in code.co_consts if type(each) is Function]:
            recording.TIMED[id(code)] = timed[0]
        if original is not None and original.co_freevars == code.co_freevars:
            pairs[original] = code
    return pairs


def _pairs(
    filename: str, lines: list[str], way: object, parse: Callable[[], ast.Module], flags: int = 0
) -> dict[CodeType, CodeType]:
    known = _files.get((filename, way))
    if known is None or known[0] != lines:
        try:
            pairs = _compile_pairs(filename, lines, parse, flags)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            pairs = {}  # Probes nest deeper than the source does, and may pass a limit of Python's.
        known = _files[filename, way] = lines, pairs
        added = list(islice(reversed(_originals), len(_originals) - len(_idle_holders)))
        _idle_holders.update((key, _holders(key)) for key in added)
    return known[1]


def _holders(key: int) -> int:
    return sys.getrefcount(_originals[key][0])


def _note(sentence: str) -> None:
    if recording.current:
        recording.current.note(sentence)


def probed_module(code: CodeType, source: bytes) -> CodeType:
    filename, text = code.co_filename, decode_source(source)
    found = _pairs(filename, _lines(text), None, lambda: ast.parse(text, filename)).get(code)
    if found is None:
        _note(f"{filename} could not be given probes, and its work is not in the trace.")
    return found or code


def _probed(
    code: CodeType, filename: str, namespace: Mapping[str, Any], lines: list[str]
) -> CodeType | None:
    """Only code that its source still compiles to is replaced."""

    def parse() -> ast.Module:
        return ast.parse("".join(lines), filename)

    def as_pytest() -> ast.Module:
        tree, config = parse(), getattr(namespace.get("__loader__"), "config", None)
        rewrite = sys.modules["_pytest.assertion.rewrite"].rewrite_asserts
        rewrite(tree, "".join(lines).encode(), filename, config)
        return tree

    def statement() -> ast.Module:
        around = [each for each in parse().body if (each.end_lineno or 0) >= code.co_firstlineno]
        return ast.Module(around[:1], [])

    if PYTEST_MARK in namespace:
        return _pairs(filename, lines, PYTEST_MARK, as_pytest).get(code)
    found = _pairs(filename, lines, None, parse).get(code)
    if found is None and not os.path.isfile(filename):
        # A notebook compiles each statement of a cell by itself.
        flags = code.co_flags & _FUTURES | _TOP_LEVEL_AWAIT
        found = _pairs(filename, lines, (code.co_firstlineno, flags), statement, flags).get(code)
    return found


def source_lines(code: CodeType, namespace: dict[str, Any]) -> list[str]:
    if code.co_filename != GENERATED:
        return linecache.getlines(code.co_filename, namespace)
    # The text of `python -c` has the name that all `exec` code has.
    lines, codes = _command()
    return lines if code in codes else []


@cache
def _command() -> tuple[list[str], set[CodeType]]:
    options = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
    if sys.argv[:1] == ["-c"] and options:
        with suppress(SyntaxError, ValueError), syntax.quietly():
            code = compile(options[-1], GENERATED, "exec", dont_inherit=True)
            return _lines(options[-1]), set(_walk(code))
    return [], set()


def _lines(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")]


def _functions() -> list[FunctionType]:
    return [each for each in gc.get_objects() if type(each) is FunctionType]


def swap_in(wanted: Callable[[str, dict[str, Any]], bool]) -> None:
    """Probes the functions that are loaded already. `wanted` is given a file and its globals."""
    by_file: defaultdict[str, list[FunctionType]] = defaultdict(list)
    for function in _functions():
        by_file[function.__code__.co_filename].append(function)
    compiling = members_of(sys.modules.get("torch._dynamo.eval_frame")).get("__file__", "")
    for function in by_file.get(compiling, ()):
        hand_to_compiler(vars(function).get("_torchdynamo_orig_callable"))
    sources: dict[str, list[str]] = {}
    chosen = (group for name, group in by_file.items() if wanted(name, group[0].__globals__))
    for function in chain.from_iterable(chosen):
        code, filename = function.__code__, function.__code__.co_filename
        if id(code) in _originals or id(code) in _compiled:
            continue
        if filename not in sources or filename == GENERATED:
            linecache.checkcache(filename)
            sources[filename] = source_lines(code, function.__globals__)
        swap(function, filename, sources[filename])


def swap(function: FunctionType, filename: str, lines: list[str]) -> None:
    """Probes a function that was written in this file."""
    if not lines:
        return
    code = function.__code__
    if probed := _probed(code, filename, function.__globals__, lines):
        _swapped[function] = code
        function.__code__ = probed
    elif not code.co_name.startswith("<") and not filename.startswith("<"):
        _note(f"Parts of {filename} no longer match its text, so their work is not itemised.")


def as_written(code: CodeType) -> CodeType:
    original = _originals.get(id(code), (code, code))[1]
    return original if original.co_freevars == code.co_freevars else code


def restore(function: FunctionType) -> None:
    if pair := _originals.get(id(function.__code__)):
        function.__code__ = _swapped.pop(function, pair[1])


def swap_out() -> None:
    """Also reaches the closures and modules that were made meanwhile."""
    for function in list(_swapped):
        restore(function)
    # To search the heap is slow, and is needed only if something still holds probed code.
    if any(_holders(key) != count for key, count in list(_idle_holders.items())):
        for function in _functions():
            restore(function)
    _swapped.clear()
    _compiled.clear()


def is_probed(code: CodeType) -> bool:
    return id(code) in _originals


def hand_to_compiler(target: Any) -> None:
    """Gives its original code back to a function, a method, or the `forward` of a module."""
    target = unwrap(target)
    if (torch := sys.modules.get("torch.nn")) and issubclass(type(target), torch.Module):
        for module in target.modules():
            hand_to_compiler(getattr(module, "forward", None))
    for function in (target, python_function(target)):
        if type(function) is FunctionType:
            restore(function)
            _compiled.add(id(function.__code__))
