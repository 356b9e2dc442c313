"""Hands the recorder each batch as the program's loop receives it."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Self

from codedag_lint.verify.events import Kind
from codedag_lint.verify.places import Line
from codedag_lint.verify.recorder import Recorder
from codedag_lint.verify.tails import deferring_loop


class _Batches:
    def __init__(self, batches: Any, recorder: Recorder, deferring: Line | None) -> None:
        self._batches = batches
        self._recorder = recorder
        self._deferring = deferring

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        with self._recorder.state(loading=True, deferring=self._deferring):
            batch = next(self._batches)
        self._recorder.note(Kind.BATCH, "batch", batch)
        return batch

    def __len__(self) -> int:
        return len(self._batches)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_batches"), name)


def observe_loaders(loader: Any, recorder: Recorder) -> None:
    """A subclass may go on working on a batch, so the outermost iterator is the one observed."""

    def observed(iterate: Callable[[Any], Any]) -> Callable[[Any], Any]:
        @wraps(iterate)
        def __iter__(self: Any) -> Any:
            if recorder.thread.loading:
                return iterate(self)
            deferring = deferring_loop(recorder, self)
            with recorder.state(loading=True, deferring=deferring):
                return _Batches(iterate(self), recorder, deferring)

        return __iter__

    def observe(kind: Any) -> None:
        kind.__iter__ = observed(kind.__iter__)
        for subclass in kind.__subclasses__():
            observe(subclass)

    def __init_subclass__(kind: Any, /, **options: Any) -> None:
        super(loader, kind).__init_subclass__(**options)
        observe(kind)

    observe(loader)
    loader.__init_subclass__ = classmethod(__init_subclass__)
