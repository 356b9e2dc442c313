"""Decides when to start which ranks, and when the run is over.

Rank 0 runs first. If it calls `init_process_group`, the script is one for torchrun, and the other
ranks are started. If its children do, the script is its own launcher and runs just once.
"""

import os
import signal
import time
from collections.abc import Iterable
from enum import Enum, auto

from codedag_lint.simulator import preloading, processes
from codedag_lint.simulator.job import Job
from codedag_lint.simulator.members import Member
from codedag_lint.simulator.messages import INIT, Company, Ended
from codedag_lint.simulator.starting import Starter
from codedag_lint.simulator.switchboard import Switchboard

_TICK = 0.05
#: After a fault, how long the others get to reach a call, so that the report says where they are.
_GRACE = 5.0
#: How long every process must have slept for the run to count as idle.
_IDLE = 2.0
#: How long the other threads of waiting ranks may sleep before they make a call.
_PATIENCE = {Company.HELPERS: 4.0, Company.PEERS: 30.0}
#: How long helper threads may work, or poll, before they do.
_BUSY_HELPERS = 60.0
#: How long the first rank may keep busy, or wait for busy children, before the others start.
_HEAD_START = 15.0
#: The same for one that is idle, and may yet prove to be a launcher.
_LAUNCHER = 60.0
#: Beyond the timeout, for ranks that are still starting or importing a library.
_LOADING = 120.0


class Stop(Enum):
    FINISHED = auto()
    FAULT = auto()
    STUCK = auto()
    TIMEOUT = auto()


def _is_gathering(member: Member) -> bool:
    """It waits for something that a process which has made no call yet may do."""
    calls = (member.open.get(wait.number) for wait, _ in member.waits)
    return any(isinstance(call, str) or (call and call.operation == INIT) for call in calls)


def _have_stopped(members: list[Member]) -> bool:
    """Whether `--max-steps` has ended the ranks, and only a launcher is left."""
    ranks = [member for member in members if member.last_call]
    return any(rank.has_stopped for rank in ranks) and all(
        not rank.is_live or (rank.has_stopped and rank.has_launched) for rank in ranks
    )


def _death(code: int | None) -> str | None:
    if code is None:
        return "an end without an exit code"
    if code >= 0:
        return f"exit code {code}" if code else None
    name = signal.Signals(-code).name if -code in signal.Signals.__members__.values() else -code
    hint = ", which is how the system ends a process that is out of memory"
    return f"signal {name}{hint if -code == signal.SIGKILL else ''}"


class Supervisor:
    def __init__(self, job: Job, folder: str) -> None:
        self._job = job
        self._folder = folder
        self._starter = Starter(job, folder)
        self.switchboard = Switchboard(folder, matches=job.solo is None)
        self._unstarted = list(range(job.cluster.ranks)) if job.solo is None else [job.solo]
        self._roots: list[Member] = []
        #: The script starts its own ranks.
        self.is_launcher = False
        self._may_launch = preloading.may_launch(job.script)
        self._fault_at: float | None = None
        self._idle: tuple[float | None, float, float] = (None, 0.0, 0.0)
        self._excused_until = 0.0

    @property
    def members(self) -> list[Member]:
        return list(self.switchboard.members.values())

    def run(self) -> Stop:
        self._start(self._unstarted[:1])
        while True:
            self.switchboard.turn(_TICK)
            self._bury()
            self._recruit()
            if stop := self._stop():
                return stop

    def close(self) -> None:
        processes.end(root.pid for root in self._roots)
        self.switchboard.close()

    def _start(self, ranks: Iterable[int]) -> None:
        for rank in list(ranks):
            self._unstarted.remove(rank)
            pid = self._starter.start(rank, self.switchboard.forget)
            self._roots.append(Member(pid, rank, rank, is_root=True))
            self.switchboard.members[pid] = self._roots[-1]
            self.switchboard.progress = time.monotonic()

    def _bury(self) -> None:
        """Finds out how the processes that have gone without a word have ended."""
        now = time.monotonic()
        for member in self.members:
            connected = self.switchboard.is_connected(member)
            if member.is_root and member.exit_code is None and not connected:
                pid, status = os.waitpid(member.pid, os.WNOHANG)
                if pid:
                    member.exit_code = os.waitstatus_to_exitcode(status)
                    self.switchboard.hang_up(member)
            if member.ended or member.gone_at is None:
                continue
            is_helper = not member.is_root and member.last_call is None
            if member.exit_code is not None or (
                now - member.gone_at > _IDLE and not member.is_root
            ):
                # A launcher ends its other ranks once one has failed, and its helpers at will.
                dismissed = member.exit_code in (-signal.SIGTERM, None) and not member.is_root
                is_fault = not (dismissed and (is_helper or self._fault_at or not member.open))
                member.ended = Ended(_death(member.exit_code) if is_fault else None)
                member.stack = processes.stack_of(self._folder, member.pid)[0]

    def _is_idle(self) -> bool:
        now, (busy, checked, since) = time.monotonic(), self._idle
        if now - max(checked, self.switchboard.progress) > _IDLE / 8:
            latest = processes.busy_seconds()
            slept = latest is not None and busy is not None and abs(latest - busy) < 0.03
            self._idle = latest, now, since if slept and now - checked < _IDLE else now
        return self._idle[1] - max(self._idle[2], self.switchboard.progress) > _IDLE

    def _starts_its_own(self) -> bool:
        first = self._roots[0]
        if not first.has_spoken and any(root.has_spawned for root in self._roots):
            return True
        children = (each for each in self.members if not each.is_root and each.origin == 0)
        is_alone = bool(self._unstarted) or first.is_launcher
        return first.has_launched and is_alone and any(child.last_call for child in children)

    def _dismiss(self, roots: list[Member]) -> None:
        """They were started while the first rank was idle, and it has proved to be a launcher."""
        origins = [root.origin for root in roots]
        processes.end(root.pid for root in roots)
        for member in self.members:
            if member.origin in origins:
                self.switchboard.hang_up(member)
                del self.switchboard.members[member.pid]
        self._roots = [root for root in self._roots if root not in roots]
        self._unstarted += origins

    def _recruit(self) -> None:
        first = self._roots[0]
        if not self.is_launcher and self._starts_its_own():
            self.is_launcher = True
            self._dismiss(self._roots[1:])
        if self.is_launcher or not self._unstarted or first.has_failed or self._fault_at:
            return
        if first.program and not first.has_spoken:
            return  # It may be starting the ranks that way, and must not do so once for each.
        waited = max((time.monotonic() - since for _, since in first.waits), default=0)
        has_begun = first.has_spoken and (not first.has_launched or waited > _HEAD_START)
        has_finished = first.ended and not any(member.is_live for member in self.members)
        # It may be waiting for the others in a way of its own. A launcher may be downloading.
        quiet = time.monotonic() - self.switchboard.progress
        if self._may_launch and not first.has_spoken:
            is_waiting = self._is_idle() and quiet > _LAUNCHER
        else:
            is_waiting = self._is_idle() or (quiet > _HEAD_START and not first.has_launched)
        if has_begun or has_finished or is_waiting:
            self._start(self._unstarted)

    def _stop(self) -> Stop | None:
        now, members = time.monotonic(), self.members
        if any(member.gone_at and not member.ended for member in members):
            return None  # Its exit code is on the way.
        if self._fault_at is None and (
            self.switchboard.board.is_jammed
            or any(member.has_failed for member in members)
            or any(remark.fatal for member in members for remark in member.remarks)
        ):
            self._fault_at = now
        live = [member for member in members if member.is_live]
        if not live or _have_stopped(members):
            return Stop.FINISHED if self._fault_at is None else Stop.FAULT
        if self._fault_at and now - self._fault_at > _GRACE:
            return Stop.FAULT
        quiet = now - self.switchboard.progress
        is_late = 0 < self._job.timeout < quiet
        if self._is_stuck(live, quiet, is_late):
            if self._fault_at:
                return Stop.FAULT
            if is_late or not self._unstick(live):
                return Stop.STUCK
        return Stop.TIMEOUT if is_late and self._has_stalled(live, quiet) else None

    def _is_stuck(self, live: list[Member], quiet: float, is_late: bool) -> bool:
        """Whether some wait, and nobody is left who could make the calls that they wait for."""
        waiting = [member for member in live if member.waits]
        if not waiting or (self._unstarted and not self.is_launcher and not self._fault_at):
            return False
        gathering = any(map(_is_gathering, waiting))
        free = [member for member in live if not member.waits]
        if any(each.last_call or (gathering and not each.is_launcher) for each in free):
            return False
        if gathering and free and not self._is_idle():  # A launcher may have more to start.
            return False
        company = max(wait.company for member in waiting for wait, _ in member.waits)
        if company is Company.NONE or is_late or self._fault_at or self._is_abandoned(waiting):
            return True
        if company is Company.HELPERS and quiet > _BUSY_HELPERS:
            return True
        return self._is_idle() and quiet > _PATIENCE[company]

    def _is_abandoned(self, waiting: list[Member]) -> bool:
        """Whether one waits for none but ranks that have ended, which no thread can mend."""
        present = {member.label for member in self.members if member.is_live}
        awaited = (
            self.switchboard.board.awaited(member, wait.number)
            for member in waiting
            for wait, _ in member.waits
            if wait.number in member.open and not _is_gathering(member)
        )
        return any(ranks and present.isdisjoint(ranks) for ranks in awaited)

    def _unstick(self, live: list[Member]) -> bool:
        for member in sorted(live, key=lambda member: member.label):
            for wait, _ in member.waits:
                if wait.soft:
                    self.switchboard.answer(member, wait)
                    return True
        per_node = self._job.cluster.per_node
        launchers = [rank for rank in self._unstarted if rank % per_node == 0]
        if not (self.is_launcher and launchers and any(map(_is_gathering, live))):
            return False
        self._start(launchers)  # The first node's launcher has made only its share of the world.
        return True

    def _has_stalled(self, live: list[Member], quiet: float) -> bool:
        if time.monotonic() < self._excused_until:
            return False
        if self._unstarted and not self.is_launcher and self._roots[0].waits:
            self._start(self._unstarted)
            return False
        running = [member for member in live if not member.waits]
        connected = [member for member in running if self.switchboard.is_connected(member)]
        is_loading = len(connected) < len(running)
        is_loading |= any(processes.is_starved(member.pid) for member in connected)
        processes.ask_for_stacks(self._folder, [member.pid for member in connected])
        for member in connected:
            member.stack, inner = processes.stack_of(self._folder, member.pid)
            is_loading |= any("importlib" in line.filename for line in inner)
            if inner:
                member.innermost = f"`{inner[0].function}` of {os.path.basename(inner[0].filename)}"
        # A launcher's children say nothing until they have imported the script.
        has_ranks = any(not member.is_root for member in self.members)
        is_loading |= self._roots[0].is_launcher and not has_ranks and not self._is_idle()
        if is_loading and quiet < self._job.timeout + _LOADING:
            self._excused_until = time.monotonic() + max(self._job.timeout, 1.0)
            return False
        return True
