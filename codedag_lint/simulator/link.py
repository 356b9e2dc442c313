"""A rank's side of the conversation with the host."""

import faulthandler
import os
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from codedag_lint.simulator import pipes, routing
from codedag_lint.simulator.messages import (
    Ask,
    Call,
    Company,
    Hello,
    Poll,
    Post,
    Reply,
    Result,
    Site,
    Wait,
)
from codedag_lint.simulator.sites import is_users
from codedag_lint.simulator.table import NotYet, Table


def _company() -> Company:
    """A library's daemon, such as a progress bar's, makes no collective calls."""
    company = Company.NONE
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and thread.ident:
            frame = sys._current_frames().get(thread.ident)
            stack = traceback.walk_stack(frame) if frame else ()
            is_in_script = any(is_users(each.f_code.co_filename) for each, _ in stack)
            if is_in_script and not thread.daemon:
                return Company.PEERS
            if is_in_script or not thread.daemon:
                company = Company.HELPERS
    return company


class Link:
    """Any thread may use it. A forked child gets a connection of its own, if it needs one."""

    def __init__(self, folder: str | None, origin: int) -> None:
        """Without a folder there is no host, and nothing is told."""
        self._folder = folder
        self.origin = origin
        self._numbers = count()
        self._channel: pipes.Channel | None = None
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        """Hangs up."""
        if self._channel:
            self._channel.close()
            faulthandler.unregister(pipes.STACK_SIGNAL)
            faulthandler.disable()
        self._channel = None
        self._sending = threading.RLock()
        self._arrival = threading.Condition()
        self._reading = False
        self._replies: defaultdict[int, list[Reply]] = defaultdict(list)
        #: Whether this process has made a call, and so is a rank and no launcher.
        self.has_called = False

    @property
    def is_connected(self) -> bool:
        return self._channel is not None

    def connect(self, rank: int | None) -> None:
        if self._folder is None:
            return
        self._channel = pipes.knock(self._folder)
        path = pipes.path_of(self._folder, os.getpid(), "stack")
        stacks = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        faulthandler.enable(stacks, all_threads=False)
        faulthandler.register(pipes.STACK_SIGNAL, stacks, all_threads=False)
        self._channel.send(Hello(self.origin, rank))

    def tell(self, message: object) -> None:
        with self._sending:
            if self._channel is None:
                self.connect(None)
            if self._channel:
                self._channel.send(message)

    def post(self, call: Call, data: Sequence[bytearray]) -> int:
        self.has_called = True
        number = next(self._numbers)
        self.tell(Post(number, call, data))
        return number

    def ask(self, address: str, method: str, *arguments: object) -> int:
        number = next(self._numbers)
        self.tell(Ask(number, address, method, arguments))
        return number

    def wait(self, number: int, site: Site, *, soft: bool = False) -> Reply:
        self.tell(Wait(number, site, _company(), soft))
        return self._reply(number)

    def poll(self, number: int) -> Reply:
        self.tell(Poll(number))
        return self._reply(number)

    def _reply(self, number: int) -> Reply:
        """One thread at a time reads, and hands the others their replies."""
        assert self._channel
        while True:
            with self._arrival:
                self._arrival.wait_for(lambda: number in self._replies or not self._reading)
                if number in self._replies:
                    reply: Reply = self._replies[number].pop(0)
                    if not self._replies[number]:
                        del self._replies[number]
                    return reply
                self._reading = True
            try:
                reply = self._channel.receive()
                with self._arrival:
                    self._replies[reply.number].append(reply)
            except EOFError:
                os._exit(1)  # The host has gone.
            finally:
                with self._arrival:
                    self._reading = False
                    self._arrival.notify_all()


class Echo(Link):
    """The fake backend: every call completes at once, from the caller's own data."""

    def __init__(self, folder: str | None, origin: int) -> None:
        super().__init__(folder, origin)
        self._results: dict[int, Result] = {}
        self._tables: defaultdict[str, Table] = defaultdict(Table)

    def post(self, call: Call, data: Sequence[bytearray]) -> int:
        number = super().post(call, ())
        anyone = (call.position + 1) % len(call.group.members)
        source = anyone if call.root is None else call.root
        self._results[number] = Result(number, routing.echo(call, data), source)
        return number

    def ask(self, address: str, method: str, *arguments: object) -> int:
        number = next(self._numbers)
        try:
            value = getattr(self._tables[address], method)(*arguments)
        except NotYet:
            value = b""  # Nobody else is there to set it.
        except ValueError as error:
            value = error
        self._results[number] = Result(number, value)
        return number

    def wait(self, number: int, site: Site, *, soft: bool = False) -> Reply:
        return self.poll(number)

    def poll(self, number: int) -> Reply:
        return Reply(number, [self._results.pop(number)])
