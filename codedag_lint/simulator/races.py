"""Notices a tensor that the script uses while an asynchronous call still has it."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch

from codedag_lint.simulator import tensors
from codedag_lint.simulator.cluster import following
from codedag_lint.simulator.cluster.node import storage_of
from codedag_lint.simulator.internals import disguise
from codedag_lint.simulator.messages import Call, Remark
from codedag_lint.simulator.sites import here
from codedag_lint.simulator.tensors import Extent

#: These look at no value, though they make a tensor or their name says that they write.
_BLIND = re.compile(
    r".*_like|new(_(?!tensor).*)?|__[gs]et__|grad"
    r"|(as_strided|detach|requires_grad|resize|set|share_memory|(un)?squeeze|t|transpose)_"
)
_WRITES = re.compile(r".*[^_]_|__i(add|sub|mul|div|truediv|floordiv|mod|pow|and|or|xor)__")
#: These read values, though they make no tensor.
_READS = re.compile(r"item|tolist|equal|allclose|__(bool|float|int|index|repr|format|contains)__")
#: These may leave alone the part of a buffer that is in flight.
_PICKS = re.compile(r"index|scatter|gather|take|embedding|masked|put|etitem")


class _Loan(NamedTuple):
    call: Call
    #: It is held so that no other storage gets its `id`.
    storage: object
    gives: list[Extent]
    takes: list[Extent]


def _meets(span: Extent, others: Iterable[Extent], *, wholly: bool) -> bool:
    if wholly:
        return any(start <= span[0] and span[1] <= end for start, end in others)
    return any(start < span[1] and span[0] < end for start, end in others)


def _clash(loan: _Loan, span: Extent, *, writes: bool, picks: bool) -> bool:
    if writes:
        return _meets(span, loan.gives + loan.takes, wholly=picks)
    if loan.call.operation == "all_gather" and _meets(span, loan.gives, wholly=True):
        return False  # In a gather in place, a rank's own part does not change.
    return _meets(span, loan.takes, wholly=picks)


class Races:
    def __init__(self, remark: Callable[[Remark], None]) -> None:
        self._remark = remark
        #: By the `id` of a storage, and then by the number of a call.
        self._loans: dict[int, dict[int, _Loan]] = {}
        self._storages: dict[int, list[int]] = {}
        self._sends: list[int] = []

    def lend(
        self, number: int, call: Call, given: Sequence[torch.Tensor], taken: Sequence[torch.Tensor]
    ) -> None:
        """Call it with overrides off."""
        loans: dict[int, _Loan] = {}
        for is_taken, some in enumerate((given, taken if call.takes else ())):
            for tensor in some:
                storage = storage_of(tensor)
                loan = loans.setdefault(id(storage), _Loan(call, storage, [], []))
                (loan.takes if is_taken else loan.gives).append(tensors.extent(tensor))
        for key, loan in loans.items():
            self._loans.setdefault(key, {})[number] = loan
        self._storages[number] = list(loans)
        if call.operation == "send":
            self._sends.append(number)
        following.observe(self._check)

    def release(self, number: int) -> None:
        for key in self._storages.pop(number, ()):
            loans = self._loans.get(key, {})
            loans.pop(number, None)
            if not loans:
                self._loans.pop(key, None)

    def complete(self, number: int, call: Call) -> None:
        """What comes from another rank may be its word that earlier sends have arrived."""
        self.release(number)
        while call.operation != "send" and self._sends and self._sends[0] < number:
            self.release(self._sends.pop(0))

    def _check(self, name: str, values: Sequence[Any], options: dict[str, Any], made: Any) -> None:
        if not self._loans or _BLIND.fullmatch(name):
            return
        in_place = name == "__setitem__" or _WRITES.fullmatch(name) or options.get("inplace")
        written = list(following.tensors_in(values[:1] if in_place else [options.get("out")]))
        # The others lend only their shape or type.
        operands = values[:1] if name.endswith("_as") or name == "to" else values
        with disguise.without_overrides():
            results = [storage_of(each) for each in following.tensors_in([made])]
            for tensor in following.tensors_in([*operands, *options.values()]):
                storage = storage_of(tensor)
                if not (loans := self._loans.get(id(storage))):
                    continue
                is_copied = results and not any(storage is other for other in results)
                if written or is_copied or _READS.fullmatch(name):
                    writes = any(tensor is each for each in written)
                    self._judge(loans, tensor, writes=writes, picks=bool(_PICKS.search(name)))

    def _judge(
        self, loans: dict[int, _Loan], tensor: torch.Tensor, *, writes: bool, picks: bool
    ) -> None:
        if not tensor.numel() or (picks and not tensor.is_contiguous()):
            return
        for number, loan in list(loans.items()):
            if _clash(loan, tensors.extent(tensor), writes=writes, picks=picks):
                self.release(number)
                verb, api = "changes" if writes else "reads", loan.call.site.api
                message = f"{verb} a tensor of `{api or loan.call.operation}` before its `wait`"
                self._remark(Remark("used-before-wait", message, here(), origin=loan.call.site))
