"""Hands the recorder each tail that `ops.tail` leaves to a batch, and lets it pin one."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from codedag_lint.ops import _devices, _reasons
from codedag_lint.verify import places
from codedag_lint.verify.events import Kind, Site
from codedag_lint.verify.recorder import Recorder

#: `ops` counts a loader's finished batches under this name.
FINISHED = "tail.DataLoader"
#: The attribute in which a `Compose` has the line that made it.
MADE_AT = "_codedag_made_at"
NAME = "ops.tail"


def deferring_loop(recorder: Recorder, loader: object) -> places.Line | None:
    """The current line, if the loader finishes tails, or may do so once a plan has edited it."""
    is_ours = any(kind.__module__.endswith("._tails.loader") for kind in type(loader).__mro__)
    return places.user_line() if is_ours or recorder.job.transform else None


def note_batch(recorder: Recorder, reason: str | None) -> None:
    """A batch that the host has finished by lookup has not run the user's own steps either."""
    is_moved = reason in (None, _reasons.ON_HOST)
    recorder.mark(Site(Kind.FINISHED, FINISHED, "", 0), "" if is_moved else str(reason))


class TailObserver:
    """What `_tails.permits.observer` expects."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._seen: set[tuple[str, Site]] = set()

    def route(self, route_for: Callable[[str, Any], Any], setting: str, staying: Any) -> Any:
        """Under `auto` the host finishes what is not sent to a device, so that is verified."""
        is_on_host = not (staying or self._recorder.job.devices.is_named)
        return route_for(_devices.AUTO if is_on_host else setting, staying)._replace(smallest=1)

    def stepping(self, function: Any) -> AbstractContextManager[None]:
        # A library's transform has no line of its own.
        is_library = type(function).__module__.startswith("torchvision.")
        outer = self._recorder.thread.pipeline if is_library else None
        return self._recorder.state(pipeline=getattr(function, "__dict__", {}).get(MADE_AT, outer))

    def may_defer(self) -> bool:
        recorder, job = self._recorder, self._recorder.job
        if job.is_trial:
            return False
        thread, here = recorder.thread, places.user_line()
        lines = thread.pipeline, here, thread.deferring
        site = Site(Kind.TAIL, NAME, *next((line for line in lines if line and line[0]), here))
        if recorder.stays(site) or not (job.tails is None or site in job.tails):
            return False
        if (recorder.process, site) not in self._seen:
            self._seen.add((recorder.process, site))
            recorder.mark(site)
        return True
