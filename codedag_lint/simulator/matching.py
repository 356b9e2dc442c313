"""Matches the ranks' calls, and works out what each gets."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from codedag_lint.simulator import routing, tensors
from codedag_lint.simulator.members import Member, Posted
from codedag_lint.simulator.messages import INIT, Ask, Call, Group, Made, Result
from codedag_lint.simulator.routing import Clash
from codedag_lint.simulator.table import NotYet, Table


class Mismatch(NamedTuple):
    clash: Clash
    calls: Sequence[Posted]


class Board:
    """The collectives of a group match in order. A send matches by its two ranks and its tag."""

    def __init__(self) -> None:
        self.mismatches: list[Mismatch] = []
        #: Some ranks can never go on.
        self.is_jammed = False
        #: The calls of `new_group`, by the number of worlds before them and the group's name.
        self.made: defaultdict[tuple[int, str], list[tuple[Member, Made]]] = defaultdict(list)
        self._queues: dict[Group, list[deque[Posted]]] = {}
        self._letters: defaultdict[tuple[Group, int, int], list[Posted]] = defaultdict(list)
        self._owners: dict[tuple[int, Group, int], Posted] = {}
        self._worlds: defaultdict[Member, int] = defaultdict(int)
        self._reported: set[object] = set()
        self._tables: defaultdict[str, Table] = defaultdict(Table)
        self._asks: list[tuple[Member, Ask]] = []

    def post(self, posted: Posted) -> None:
        call = posted.member.open[posted.number] = posted.call
        if call.is_p2p:
            self._exchange(posted)
        elif call.operation != INIT or self._claim(posted):
            self._collect(posted)

    def note_group(self, member: Member, made: Made) -> None:
        self.made[self._worlds[member], made.group.name].append((member, made))

    def ask(self, member: Member, ask: Ask) -> None:
        asks, self._asks = [(member, ask), *self._asks], []
        for asker, (number, address, method, arguments) in asks:
            try:
                value = getattr(self._tables[address], method)(*arguments)
            except NotYet as missing:
                asker.open[number] = missing.args[0]
                self._asks.append((asker, Ask(number, address, method, arguments)))
                continue
            except ValueError as error:
                value = error
            asker.open.pop(number, None)
            asker.ready[number] = None, Result(number, value)

    def awaited(self, member: Member, number: int) -> list[int]:
        """The ranks that have yet to do their part. For a `recv` from anyone, one would do."""
        call = member.open[number]
        if isinstance(call, str):
            return []
        members = call.group.members
        if call.is_p2p:
            others = [rank for position, rank in enumerate(members) if position != call.position]
            return others if call.root is None else [members[call.root]]
        queues = self._queues.get(call.group, [])
        own = queues[call.position] if queues else ()
        depth = next((n for n, each in enumerate(own) if each[:2] == (member, number)), 0)
        return [members[position] for position, queue in enumerate(queues) if len(queue) <= depth]

    def _claim(self, posted: Posted) -> bool:
        member, call = posted.member, posted.call
        self._worlds[member] += 1
        # In its next world a process may take another rank.
        seat = self._worlds[member], call.group, call.position
        owner = self._owners.get(seat, posted)
        is_taken = owner.member is not member and owner.member.is_live and not owner.member.ended
        if is_taken and len(call.group.members) > 1:
            return self._agree([Clash("rank")], [owner, posted])
        self._owners[seat] = posted
        return True

    def _agree(self, clashes: Sequence[Clash], calls: Sequence[Posted]) -> bool:
        if not clashes:
            return True
        clash = next((each for each in clashes if each.what != "layout"), clashes[0])
        key = clash.what, frozenset(each.call.site for each in calls)
        if key not in self._reported:
            self._reported.add(key)
            self.mismatches.append(Mismatch(clash, [each._replace(data=()) for each in calls]))
        self.is_jammed |= clash.what != "layout"
        return clash.what == "layout"

    def _collect(self, posted: Posted) -> None:
        group = posted.call.group
        if group not in self._queues:
            self._queues[group] = [deque() for _ in group.members]
        queues = self._queues[group]
        queues[posted.call.position].append(posted)
        if not all(queues) or len(queues[posted.call.position]) > 1:
            return
        row = [queue[0] for queue in queues]
        if not self._agree(list(routing.clashes([each.call for each in row])), row):
            return
        for queue in queues:
            queue.popleft()
        folded: dict[tuple[routing.Source, ...], bytearray] = {}

        def piece(call: Call, index: int) -> bytearray:
            sources = routing.sources(call, index)
            if call.reduce_op is None:
                return row[sources[0][0]].data[sources[0][1]]
            if sources not in folded:
                parts = [row[rank].data[given] for rank, given in sources]
                folded[sources] = tensors.fold(parts, call.takes[index].dtype, call.reduce_op)
            return folded[sources]

        for member, number, call, _ in row:
            pieces = [piece(call, index) for index in range(len(call.takes))]
            member.ready[number] = group, Result(number, pieces)
            if call.operation == INIT and len(row) > 1:
                member.rank = call.position
        _close(row)

    def _exchange(self, posted: Posted) -> None:
        call = posted.call
        is_send = call.operation == "send"
        receiver = call.root if is_send and call.root is not None else call.position
        letters = self._letters[call.group, receiver, call.tag]
        for index, other in enumerate(letters):
            send, recv = (posted, other) if is_send else (other, posted)
            is_pair = other.call.operation != call.operation
            if is_pair and recv.call.root in (None, send.call.position):
                del letters[index]
                break
        else:
            letters.append(posted)
            return
        given, taken = send.call.gives[0], recv.call.takes[0]
        kind = routing.difference(given, taken)
        if self._agree([Clash(kind, (0, given, 1, taken))] if kind else [], [send, recv]):
            send.member.ready[send.number] = None, Result(send.number, None)
            result = Result(recv.number, send.data, send.call.position)
            recv.member.ready[recv.number] = None, result
            _close([send, recv])


def _close(row: Sequence[Posted]) -> None:
    met = [(each.member, each.call) for each in row]
    for member, number, _, _ in row:
        del member.open[number]
        member.recent.append(met)


def take(member: Member, number: int) -> list[Result]:
    """A result, if it is ready, after those of the group's earlier collectives."""
    if number not in member.ready:
        return []
    group = member.ready[number][0]
    earlier = [n for n, (other, _) in member.ready.items() if n < number and other == group]
    return [member.ready.pop(each)[1] for each in (*(earlier if group else ()), number)]
