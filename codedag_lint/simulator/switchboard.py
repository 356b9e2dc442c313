"""The host's loop: hears the processes, passes on their output, and answers those that wait."""

import os
import selectors
import signal
import time
from contextlib import suppress

from codedag_lint.simulator import matching, messages
from codedag_lint.simulator.ledger import Ledger
from codedag_lint.simulator.members import Member, Posted
from codedag_lint.simulator.messages import Ended, Reply, Wait
from codedag_lint.simulator.pipes import Channel, Door
from codedag_lint.simulator.processes import Relay

_STORE = "store"


class Switchboard:
    def __init__(self, folder: str, *, matches: bool) -> None:
        """On the fake backend nothing `matches`: calls are only counted."""
        self.members: dict[int, Member] = {}
        self.board = matching.Board()
        #: When a rank last did something other than wait.
        self.progress = time.monotonic()
        self.ledger = Ledger(self.progress)
        self._matches = matches
        self._door = Door(folder)
        self._channels: dict[Member, Channel] = {}
        self._relays: dict[int, Relay] = {}
        self._awaited: dict[tuple[Member, int], str] = {}
        # A selector with a descriptor of its own would be shared with the forks.
        self._selector = selectors.PollSelector()
        self._selector.register(self._door.descriptor, selectors.EVENT_READ)

    def is_connected(self, member: Member) -> bool:
        return member in self._channels

    def turn(self, seconds: float) -> None:
        events = [key for key, _ in self._selector.select(seconds)]
        # What a rank has printed comes before its next call, and a launcher comes after its ranks.
        ready = {key.fd for key in events}
        for relay in reversed([each for each in self._relays.values() if each.source in ready]):
            if not relay.pump():
                self._selector.unregister(relay.source)
                self._relays.pop(relay.source).close()
        for key in events:
            if key.data:
                self._hear(key.data)
        if self._door.descriptor in ready:
            self._admit()
        for member in self._channels:
            for wait, _ in list(member.waits):
                if wait.number not in member.open:
                    self.answer(member, wait)

    def _admit(self) -> None:
        caller = self._door.answer()
        if caller is None:
            return
        for source, target in ((caller.stdout, 1), (caller.stderr, 2)):
            self._relays[source] = Relay(source, target)
            self._selector.register(source, selectors.EVENT_READ)
        member = self.members.setdefault(caller.pid, Member(caller.pid, 0, None))
        self._channels[member] = caller.channel
        self._selector.register(caller.channel.reading, selectors.EVENT_READ, member)

    def hang_up(self, member: Member) -> None:
        if channel := self._channels.pop(member, None):
            self._selector.unregister(channel.reading)
            channel.close()
        member.gone_at = member.gone_at or time.monotonic()
        member.waits.clear()

    def _hear(self, member: Member) -> None:
        try:
            message = self._channels[member].receive()
        except EOFError:
            self.hang_up(member)
            return
        now = time.monotonic()
        match message:
            case messages.Hello(origin, rank):
                member.origin, member.rank = origin, rank
            case messages.Post(number, call, data):
                member.last_call = call
                self.ledger.count(member, call)
                if self._matches:
                    self.board.post(Posted(member, number, call, data))
            case messages.Wait():
                member.waits.append((message, now))
                awaited = member.open.get(message.number)
                if awaited is not None:
                    operation = _STORE if isinstance(awaited, str) else awaited.operation
                    self._awaited[member, message.number] = operation
                elif member.last_call and member.last_call.site == message.site:
                    self._awaited[member, message.number] = member.last_call.operation
                return
            case messages.Poll(number):
                self._reply(member, number)
                return
            case messages.Ask():
                self.board.ask(member, message)
                member.has_asked = True
                if message.method != "set":  # The others may be a loop that polls.
                    return
            case messages.Made():
                self.board.note_group(member, message)
            case messages.Launched(is_spawn):
                member.has_launched = True
                member.has_spawned |= is_spawn
            case messages.Started(program):
                member.program = program
            case messages.Reaped(pid, code) if pid in self.members:
                self.members[pid].exit_code = code
            case messages.Remark():
                member.remarks.append(message)
            case messages.Observed(event):
                member.events.append(event)
            case Ended():
                member.ended = member.ended or message
        self.progress = now

    def _reply(self, member: Member, number: int) -> None:
        with suppress(OSError):  # It has died, as the next turn will show.
            results = matching.take(member, number)
            self._channels[member].send(Reply(number, results, number not in member.open))

    def answer(self, member: Member, wait: Wait) -> None:
        """With the result, if there is one."""
        index = [each for each, _ in member.waits].index(wait)
        self._log(member, *member.waits.pop(index), stuck=False)
        self._reply(member, wait.number)

    def _log(self, member: Member, wait: Wait, since: float, *, stuck: bool) -> None:
        if operation := self._awaited.pop((member, wait.number), None):
            self.ledger.pause(member, operation, wait.site, (since, time.monotonic()), stuck=stuck)

    def forget(self) -> None:
        """In a fork of the host: lets go of the other ranks' pipes, and of the host's signals."""
        for channel in self._channels.values():
            channel.close()
        for descriptor in (*self._relays, self._door.descriptor):
            os.close(descriptor)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    def close(self) -> None:
        for member in self.members.values():
            for wait, since in member.waits:
                self._log(member, wait, since, stuck=True)
        while self._relays:
            self._relays.popitem()[1].close()
