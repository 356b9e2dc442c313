"""Notices parameters that never learn, because their only way to the loss is through a gather."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from codedag_lint.simulator.cluster import following
from codedag_lint.simulator.cluster.patching import Function, wrap
from codedag_lint.simulator.internals import disguise
from codedag_lint.simulator.messages import Remark, Site

#: What these return has no value of their operands, or has been cut off on purpose.
_CUTS = ("detach", "new_empty", "new_full", "new_ones", "new_zeros")


@dataclass
class _Gather:
    """The first one at a line."""

    #: By `id`: the parameters that its input comes from, and that have had no gradient since.
    starved: dict[int, torch.Tensor]
    #: By `id`: its outputs, and the constants that have been computed from them.
    constants: weakref.WeakValueDictionary[int, torch.Tensor]
    #: A backward pass has gone through a value that was computed from them.
    is_in_loss: bool = False
    #: The ids of the starved parameters that an optimizer has stepped.
    stepped: set[int] = field(default_factory=set)

    def feed(self) -> None:
        with disguise.without_overrides():
            self.starved = {key: each for key, each in self.starved.items() if each.grad is None}


def _parameters(tensors: Iterable[torch.Tensor]) -> dict[int, torch.Tensor]:
    nodes: list[Any] = [each.grad_fn for each in tensors if each.grad_fn]
    seen = set(nodes)
    for node in nodes:
        later = {each for each, _ in node.next_functions if each} - seen
        seen |= later
        nodes += later
    leaves = (getattr(node, "variable", None) for node in nodes)
    return {id(each): each for each in leaves if isinstance(each, torch.nn.Parameter)}


class Gathers:
    def __init__(self) -> None:
        self._gathers: dict[Site, _Gather] = {}
        self._in_backward = 0
        self._has_stepped = False

    def watch(
        self, site: Site, given: Sequence[torch.Tensor], taken: Sequence[torch.Tensor]
    ) -> None:
        """Call it with overrides off."""
        if site in self._gathers or not torch.is_grad_enabled():
            return
        if parameters := _parameters(given):
            if not self._gathers:
                self._install()
            constants = weakref.WeakValueDictionary({id(each): each for each in taken})
            self._gathers[site] = _Gather(parameters, constants)

    def remarks(self) -> Iterator[Remark]:
        """In a script that steps, a parameter that no optimizer has is not meant to learn."""
        for site, gather in self._gathers.items():
            gather.feed()
            starved = gather.starved.keys()
            if gather.is_in_loss and (starved & gather.stepped if self._has_stepped else starved):
                message = (
                    f"computes a loss from the output of `{site.api or 'all_gather'}`, "
                    "and parameters that made its input never get a gradient"
                )
                yield Remark("gradient-lost", message, site)

    def _install(self) -> None:
        following.observe(self._follow)
        register_optimizer_step_pre_hook(self._before_step)

        @wrap(torch.autograd, "backward")
        def backward(original: Function, *values: Any, **options: Any) -> Any:
            self._in_backward += 1
            try:
                return original(*values, **options)
            finally:
                self._in_backward -= 1
                for gather in self._gathers.values():
                    gather.feed()

    def _before_step(self, optimizer: Any, *_arguments: object) -> None:
        self._has_stepped = True
        for gather in self._gathers.values():
            gather.feed()
            if gather.starved:
                held = (id(each) for group in optimizer.param_groups for each in group["params"])
                gather.stepped.update(held)

    def _follow(self, name: str, values: Sequence[Any], options: dict[str, Any], made: Any) -> None:
        if name in _CUTS or name.endswith("_like") or not torch.is_grad_enabled():
            return
        for gather in self._gathers.values():
            operands = following.tensors_in([*values, *options.values()])
            if gather.starved and any(id(each) in gather.constants for each in operands):
                with disguise.without_overrides():
                    for result in following.tensors_in([made]):
                        self._mark(gather, result)

    def _mark(self, gather: _Gather, result: torch.Tensor) -> None:
        def reached(_gradients: object) -> None:
            gather.is_in_loss |= self._in_backward > 0

        if result.grad_fn:
            result.grad_fn.register_prehook(reached)
        elif result.is_floating_point():
            gather.constants[id(result)] = result
