"""Watches a rank's training, and ends it after a number of steps."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from codedag_lint.simulator.cluster import events, sources
from codedag_lint.simulator.cluster.events import Event, Replica, Trains
from codedag_lint.simulator.cluster.pace import Pace
from codedag_lint.simulator.cluster.patching import Function, wrap
from codedag_lint.simulator.cluster.replicas import Replicas
from codedag_lint.simulator.cluster.samplers import Samplers
from codedag_lint.simulator.internals import disguise
from codedag_lint.simulator.messages import Call
from codedag_lint.simulator.sites import here

__all__ = ["Enough", "Event", "communicates", "finish", "watch"]

#: A script whose names have none of these words will not train.
_TRAINING = ("backward", "fit", "learn", "optim", "optimizer", "train", "trainer", "training")


class Enough(BaseException):
    """The rank has made its steps, and was about to train on."""


def _is_nested_step() -> bool:
    """For a hook of the optimizer: whether the step of another, such as ZeRO, has called it."""
    caller = sys._getframe(2)
    frame = caller.f_back
    while frame and frame.f_code is not caller.f_code:
        frame = frame.f_back
    return frame is not None


class _Training:
    """It stops only where ranks must agree anyway: at a forward pass of DDP, a backward or a step.

    So what the script does after its last step, such as logging, is still done.
    """

    def __init__(self, report: Callable[[Event], None], max_steps: int | None) -> None:
        self._report = report
        self._max_steps = max_steps
        self._optimizers = 0
        self._backwards = 0
        self._has_trained = False
        #: False if it is plain that no optimizer's `step` will ever be called.
        self._may_step = True
        #: By an optimizer's first parameter, since a script may make a new one at each step.
        self._steps = Counter[int]()
        self._is_scaling = False
        #: By place: the batches drawn, and the calls made, in a script that does not train.
        self._batches = Counter[object]()
        self._calls = Counter[object]()
        self._pace = Pace()
        self.replicas = Replicas(report)
        self._samplers = Samplers(report, lambda: self._optimizers + self.replicas.made.total())

    def install(self) -> None:
        self.replicas.install(self._forward)
        self._samplers.install()
        register_optimizer_step_pre_hook(self._before_step)
        register_optimizer_step_post_hook(self._after_step)
        wrap(torch.autograd, "backward")(self._backward)
        if self._max_steps is not None:
            self._watch_loops()

        @wrap(torch.optim.Optimizer, "__init__")
        def make(original: Function, *values: Any, **options: Any) -> None:
            self._optimizers += 1
            original(*values, **options)

        @wrap(torch.amp.GradScaler, "step")
        def step(original: Function, scaler: Any, optimizer: Any, *rest: Any, **more: Any) -> Any:
            """A step counts even if it is skipped, as it may be on some ranks only."""
            self._count(optimizer)
            with self._scaling():
                return original(scaler, optimizer, *rest, **more)

    def _watch_loops(self) -> None:
        @wrap(disguise.loader_iterator(), "__next__")
        def next_batch(original: Function, iterator: Any) -> Any:
            batch = original(iterator)
            self._pace.draw(iterator)
            if self._counts_turns():
                self._turn(self._batches, here().lines)
            return batch

        @wrap(torch.nn.parallel.DistributedDataParallel, "forward")
        def forward(original: Function, model: Any, *values: Any, **options: Any) -> Any:
            output = original(model, *values, **options)
            if model.require_backward_grad_sync:
                self._pace.forward(output)
            return output

    @contextmanager
    def _scaling(self) -> Iterator[None]:
        self._is_scaling = True
        try:
            yield
        finally:
            self._is_scaling = False

    def _stop_at(self, steps: int) -> None:
        if self._max_steps is not None and steps >= self._max_steps:
            self.replicas.finish()
            for event in self._pace.events(steps):
                self._report(event)
            raise Enough

    def _stop_if_done(self) -> None:
        if not disguise.is_in_backward():
            backwards = 0 if self._optimizers and self._may_step else self._backwards
            self._stop_at(min(self._steps.values(), default=backwards))

    def _counts_turns(self) -> bool:
        return self._max_steps is not None and not (self._has_trained or self._steps)

    def _turn(self, turns: Counter[object], place: object) -> None:
        """A loop that comes before training, as for statistics, must run to its end."""
        if turns[place] == self._max_steps and not sources.may_use(*_TRAINING):
            self._stop_at(turns[place])
        turns[place] += 1

    def communicates(self, call: Call) -> None:
        """A loop of broadcasts most often hands out a model, before the work begins."""
        is_work = call.site.direct and call.operation != "broadcast"
        if is_work and not self._batches and self._counts_turns():
            # An object collective makes two calls, of different dtypes.
            dtypes = tuple(spec.dtype for spec in (*call.gives, *call.takes))
            self._turn(self._calls, (call.site, call.operation, call.root, dtypes))

    def _count(self, optimizer: Any) -> None:
        held = (each for group in optimizer.param_groups for each in group["params"])
        key = id(next(held, optimizer))
        self._stop_at(self._steps[key])
        self._steps[key] += 1

    def _forward(self, replica: Replica, inputs: object) -> None:
        self._stop_if_done()
        self._samplers.feed(replica, inputs)

    def _backward(self, original: Function, *values: Any, **options: Any) -> Any:
        if not disguise.is_in_backward():
            self._stop_if_done()
            if not self._has_trained:
                self._has_trained = True
                self._report(Trains())
                if self._max_steps is not None and here().api == "backward":
                    self._may_step = sources.may_use("step")
            self._backwards += not self.replicas.is_accumulating
            self.replicas.backward()
            self._samplers.backward()
            if self._max_steps is not None:
                self._pace.backward()
        return original(*values, **options)

    def _before_step(self, optimizer: Any, *_arguments: object) -> None:
        if not _is_nested_step():
            if not self._is_scaling:
                self._count(optimizer)
            self.replicas.step(optimizer, events.BEFORE_STEP)

    def _after_step(self, optimizer: Any, *_arguments: object) -> None:
        if not _is_nested_step():
            self.replicas.step(optimizer, events.AFTER_STEP)


_watching: list[_Training] = []


def watch(report: Callable[[Event], None], max_steps: int | None) -> None:
    """Call it once. A script with no optimizer makes a step with each synchronised backward."""
    training = _Training(report, max_steps)
    training.install()
    _watching.append(training)


def communicates(call: Call) -> None:
    """Call it before each call is made. Raises Enough."""
    for training in _watching:
        training.communicates(call)


def finish() -> None:
    """Call it when the script has ended, which may have averaged its replicas last of all."""
    for training in _watching:
        training.replicas.finish()
