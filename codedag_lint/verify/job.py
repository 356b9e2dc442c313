"""What one run of the user's program is to do, and how it says that it could not."""

from collections.abc import Mapping
from typing import NamedTuple

from codedag_lint.verify.difference import Tolerance
from codedag_lint.verify.events import Site
from codedag_lint.verify.store import Store

#: A file that exists before the run, so that even a full disk can be reported in it.
FAILURE = "failure"
FAILURE_BYTES = 16
#: What that file may say in place of an error's number.
LONG_LOG, OLD_OPS = "long log", "old ops"
#: Files beside that one: the id of the main process, and what that has read from a pipe.
PID, INPUT = "pid", "input"
#: The exit code of a run that has made far more calls than the golden one.
RUNAWAY = 97


class Devices(NamedTuple):
    """Where a migrated run's kernels run."""

    #: Its `CODEDAG_DEVICE`, and whether the user has named that.
    setting: str = ""
    is_named: bool = False
    #: What stands in for a device that this machine lacks, by that device's name.
    stand_ins: Mapping[str, str] = {}
    #: `device="off"` in the source holds against the setting.
    keeps_off: bool = False


class Job(NamedTuple):
    store: Store
    tolerance: Tolerance
    devices: Devices
    #: Stands for the plan's source transforms, which are applied all together or not at all.
    transform: Site | None = None
    #: For its logs. Without one, nothing is recorded.
    folder: str = ""
    log_limit: int = 0
    is_golden: bool = False
    #: Every call is tried alone, and the program goes on with the original's result.
    is_trial: bool = False
    #: Results that stay on the device are downloaded and compared too.
    reads_kept: bool = False
    #: These run the original.
    pinned: frozenset[Site] = frozenset()
    #: If given, only these may defer. The next step of a pinned tail would begin a new one.
    tails: frozenset[Site] | None = None
    #: The main thread is stopped after so many events.
    most_events: float = float("inf")
    #: The run is stopped after so many seconds without an event. 0 is no limit.
    patience: float = 0
    #: Its standard input is a pipe, which only this run can read.
    copies_input: bool = False

    @property
    def applies_transforms(self) -> bool:
        are_pinned = self.tails is not None and self.tails <= self.pinned
        return not (self.is_golden or self.is_trial or are_pinned)
