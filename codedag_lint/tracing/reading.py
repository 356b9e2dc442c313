"""Records the operations of a frame that has no probes, by stepping through it.

Python does not show a frame's temporaries. So a result that is not stored at once is an `Unseen`,
which has its edges and its time, but no shape.
"""

import ast
from collections.abc import Iterable
from time import perf_counter
from types import CodeType, FrameType
from typing import Any, NamedTuple, Protocol

from codedag_lint.tracing.arrays import (
    IMAGE,
    KINDS,
    LIBRARIES,
    LIST,
    SCALAR,
    TENSOR,
    Unseen,
    find_arrays,
)
from codedag_lint.tracing.guards import PATIENCE, Guard
from codedag_lint.tracing.operations import Operation
from codedag_lint.tracing.peeking import Peek
from codedag_lint.tracing.recorder import Recorder
from codedag_lint.tracing.shapes import CALL, GET, SET
from codedag_lint.tracing.statements import DEFINITIONS, Source, Statement, Table, Work
from codedag_lint.tracing.stepping import local_variables
from codedag_lint.tracing.user_code import INLINED

#: These return no array.
_ENDS = frozenset(("item", "tolist", "size", "numel", "dim", "tobytes", "compile", "device"))
_READERS = ("cv2.imwrite", "cv2.imshow", "cv2.VideoWriter.write")
_MAX_ELEMENTS = 4096


class Owner(Protocol):
    def defined(self) -> None:
        """The frame has made a function or a class."""

    def rested(self, frame: FrameType) -> None:
        """An operation has shown no array for so long that it is no longer followed."""

    def stand_back(self) -> None:
        """The frame is about to make a call that counts an array's references."""


class _Ended(NamedTuple):
    work: Work
    operation: Operation
    frame: FrameType
    at: float


class Reader:
    def __init__(self, recorder: Recorder, source: Source, owner: Owner) -> None:
        self._recorder, self._source, self._owner = recorder, source, owner
        self._tables = source.tables
        self._statement: Statement | None = None
        self._work_before = 0
        #: What is known of the values of the statement's expressions.
        self._results: dict[ast.AST, Any] = {}
        self._running: Work | None = None
        #: The running operation's temporaries, until a function of the user's shows them.
        self._passed: list[Unseen] = []
        #: The class of its first array.
        self._class_name = ""
        #: An operation whose result is about to be stored, where it can be seen.
        self._ended: _Ended | None = None

    def _table(self, code: CodeType) -> Table:
        if id(code) not in self._tables:
            start = perf_counter()
            self._source.add_table(code)
            self._recorder.local.clocks.lose(start)
        return self._tables[id(code)]

    def begin_row(self, frame: FrameType) -> bool:
        rows = self._table(frame.f_code).rows
        if _is_any_on(rows.get(frame.f_lineno, ())):
            return True
        if frame.f_code.co_name not in INLINED:
            return bool(self._statement)
        frame.f_trace_lines = any(map(_is_any_on, rows.values()))
        return bool(self._running)

    def step(self, frame: FrameType, offset: int) -> bool:
        step = (self._tables.get(id(frame.f_code)) or self._table(frame.f_code)).steps.get(offset)
        if step is None:
            return False
        now, (statement, work, guards) = perf_counter(), step
        try:
            if self._running:
                self._end(frame, self._running, offset, now)
            if statement is not self._statement and frame.f_code.co_name not in INLINED:
                self.settle(frame)
            if work and work.guard.left <= 0 and work.guard.on:
                work.guard.on = False
                self._owner.rested(frame)
            if work.guard.on if work else _is_any_on(guards):
                self._statement = statement
                if work:
                    self._begin(frame, work)
        except Exception as error:
            self._running = self._ended = None
            self._recorder.failed(error)
        return _is_any_on(guards)

    def _begin(self, frame: FrameType, work: Work) -> None:
        recorder, site, node = self._recorder, work.site, work.node
        peek, form = Peek(frame, self._results), site.shape.form
        work.guard.left -= 1
        self._work_before = recorder.local.clocks.work
        if self._ended:
            item = node.targets[0] if form == SET else getattr(node, "func", None)
            owner = peek(getattr(item, "value", None))
            if not 0 < KINDS[type(owner)] < SCALAR and (form == SET or type(owner) is list):
                return
            self._record(self._ended, self._guess(self._ended))
        values = list(map(peek, work.operands))
        for each in (node, *work.operands):
            self._results.pop(each, None)
        if form == GET and KINDS[type(values[0])] >= LIST:
            return
        receiver = None
        if form == CALL:
            function = peek(node.func)
            if type(owner := self._results.get(getattr(node.func, "value", node))) is Unseen:
                receiver = owner if isinstance(node.func, ast.Attribute) else None
            if function is None or type(function) is Unseen:
                site.on_unknown_callee(recorder, frame)
            elif (callee := site.on_callee(recorder, frame, function, receiver)) and callee.shy:
                self._owner.stand_back()
        self._running = work
        arrays = find_arrays(values)
        self._passed = [each for each in arrays if type(each) is Unseen]
        self._class_name = _class_name(arrays[0]) if arrays else ""
        for index, value in enumerate(values):
            site.operand(value, index, frame)

    def entered(self, frame: FrameType) -> None:
        """A probed function begins."""
        if self._passed:
            passed, self._passed = self._passed, []
            self._adopt(passed, list(local_variables(frame).values()))

    def received(self, value: Any) -> None:
        """A probed function returns to the frame."""
        if self._running:
            self._results[self._running.node] = value

    def _end(self, frame: FrameType, work: Work, offset: int, now: float) -> None:
        self._running, self._passed = None, []
        operation = work.site.take(frame)
        if offset != work.following:  # It has raised.
            self._statement = None
            self._results.clear()
            return
        if self._recorder.local.clocks.work != self._work_before:
            work.guard.left = PATIENCE
        if operation is None:
            self._collect(work, Peek(frame, self._results)(work.node) if work.element_of else None)
            return
        assert self._statement is not None
        ended, node, store = _Ended(work, operation, frame, now), work.node, self._statement.store
        if node in self._results:
            self._record(ended, self._results[node])
        elif store and store[0] is node:
            self._ended = ended
        elif isinstance(node, ast.stmt):
            self._record(ended, None)
        elif _is_discarded(node, self._statement):
            self._record(ended, _filled(ended, Peek(frame, {})))
        else:
            self._record(ended, self._guess(ended))

    def _guess(self, ended: _Ended) -> Unseen | None:
        """The result, if it is likely to be an array."""
        operation, name = ended.operation, ended.operation.callee.name
        library, last = name.partition(".")[0], name.rpartition(".")[2]
        if last in _ENDS:
            return None
        if not operation.reads_arrays:
            is_maker = library in LIBRARIES and last.islower() and _has_operands(ended.work)
            return Unseen(LIBRARIES[library]) if is_maker else None
        if operation.callee.passive:
            return None
        if library in LIBRARIES:
            return Unseen("numpy.ndarray" if last == "numpy" else LIBRARIES[library])
        return Unseen(self._class_name)

    def _record(self, ended: _Ended, result: Any) -> None:
        work, self._ended = ended.work, None
        self._results[work.node] = result
        work.site.on_done(self._recorder, ended.frame, ended.operation, result, ended.at)
        self._collect(work, result)

    def _collect(self, work: Work, result: Any) -> None:
        if work.element_of and KINDS[type(result)]:
            elements = self._results.setdefault(work.element_of, [])
            if len(elements) < _MAX_ELEMENTS:
                elements.append(result)

    def settle(self, frame: FrameType) -> None:
        """The statement has ended, so what it has stored can be seen."""
        statement, ended, clocks = self._statement, self._ended, self._recorder.local.clocks
        self._statement = self._running = self._ended = None
        if statement is None:
            return
        if statement.store and (ended or self._results):
            value, target = statement.store
            stored = Peek(frame, {})(target)
            if ended:
                self._record(ended, self._guess(ended) if stored is None else stored)
            else:
                made = find_arrays(Peek(frame, self._results)(value))
                self._adopt([each for each in made if type(each) is Unseen], stored)
        self._results.clear()
        if isinstance(statement.node, DEFINITIONS):
            start, statement.guards[statement.node].on = perf_counter(), False
            self._owner.defined()
            clocks.lose(start)

    def _adopt(self, temporaries: list[Unseen], value: Any) -> None:
        """Arrays that have come from nowhere are these temporaries, if their numbers agree."""
        ledger = self._recorder.ledger
        arrays = [e for e in find_arrays(value) if KINDS[type(e)] <= IMAGE and not ledger.find(e)]
        if len(arrays) == len(temporaries):
            for array, temporary in zip(arrays, temporaries, strict=True):
                ledger.identify(temporary, array)


def _is_any_on(guards: Iterable[Guard]) -> bool:
    for guard in guards:  # noqa: SIM110 - A generator costs more than the few turns.
        if guard.on:
            return True
    return False


def _class_name(array: Any) -> str:
    if type(array) is Unseen:
        return array.class_name
    return LIBRARIES[{TENSOR: "torch", IMAGE: "PIL"}.get(KINDS[type(array)], "numpy")]


def _filled(ended: _Ended, peek: Peek) -> Any:
    """What a call returns, if it is made only to write into one of its arrays."""
    callee, node = ended.operation.callee, ended.work.node
    if not callee.fills or callee.name in _READERS:
        return None
    values = [peek(each) for each in (getattr(node.func, "value", None), *node.args)]
    arrays = [each for each in values if 0 < KINDS[type(each)] <= IMAGE]
    return arrays[0 if callee.name.startswith("torch.") else -1] if arrays else None


def _has_operands(work: Work) -> bool:
    return bool(work.operands or work.site.shape.literals)


def _is_discarded(node: ast.AST, statement: Statement) -> bool:
    return isinstance(statement.node, ast.Expr) and statement.node.value is node
