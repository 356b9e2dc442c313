"""What replaying sampled calls has shown, in the form that a trace stores."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple

from codedag_lint.tracing.trace import Trace

VERSION = 1
#: The steps of the shortest tail that is timed.
BASE_STEPS = 4
DIFFERS = "its kernel's result differs from the original's on the sampled arguments"
INEXACT = "its float kernel is not bit-exact, and later steps may magnify the error"


class ReplaysError(Exception):
    """The trace's replays cannot be read. The message says why."""


@dataclass
class Replay:
    """One stage. Times are seconds for one call, and all figures are means over its samples."""

    #: The keyword of `ops` that it was replayed with.
    flag: str = ""
    #: Why it must not move, as a clause.
    problem: str = ""
    #: Why it could not be replayed, as a clause. It then has no figures.
    missing: str = ""
    #: Whether the kernel runs on a host input, which that of a view or of `+=` does not.
    takes_host: bool = True
    #: The share of the samples for which the kernel ran, and not the original.
    ran: float = 1.0
    #: The original, and the call through `ops` from host to host.
    host: float = 0.0
    alone: float = 0.0
    #: The parts of a call, as a link of a chain pays them.
    upload: float = 0.0
    kernel: float = 0.0
    download: float = 0.0
    #: What the first call, and each call that checks itself, takes in addition.
    first: float = 0.0
    check: float = 0.0
    input_bytes: float = 0.0
    output_bytes: float = 0.0
    #: For estimates: the kernel's work in torch, and the time that it spends outside torch.
    launches: float = 0.0
    waits: float = 0.0
    traffic: float = 0.0
    flops: float = 0.0
    python: float = 0.0
    #: For a `Compose`, the classes of its steps.
    steps: list[str] = field(default_factory=list)


class Column(NamedTuple):
    """The images that one tail puts into each batch."""

    channels: int
    rows: int
    columns: int
    dtype: str
    #: Whether a finished image has its channels last.
    interleaved: bool
    batch_size: int
    in_workers: bool

    @property
    def size(self) -> int:
        return self.channels * self.rows * self.columns

    @property
    def width(self) -> int:
        """The bytes of a finished value."""
        return int(self.dtype.removeprefix("float")) // 8

    @property
    def key(self) -> str:
        return " ".join(map(str, self))


@dataclass
class ColumnReplay:
    """Seconds for one image, on the host."""

    #: To stack finished images, as now. To stack them as uint8, for a device to finish.
    collate: float = 0.0
    pack: float = 0.0
    #: To defer `BASE_STEPS` steps and finish the batch.
    finish: float = 0.0
    #: What one more step adds, or a flip, or a table of each sample's own.
    step: float = 0.0
    turn: float = 0.0
    table: float = 0.0
    #: torchvision's `ToTensor` and `Normalize`.
    convert: float = 0.0
    normalise: float = 0.0


@dataclass
class Replays:
    device: str
    #: To import torch, and then to start the device.
    import_seconds: float = 0.0
    start_seconds: float = 0.0
    #: How many devices of that kind the machine had.
    device_count: int = 1
    stages: dict[int, Replay] = field(default_factory=dict)
    #: By `Column.key`.
    columns: dict[str, ColumnReplay] = field(default_factory=dict)


def store(replays: Replays, trace: Trace) -> None:
    document = asdict(replays)
    document["stages"] = {str(key): value for key, value in document["stages"].items()}
    trace.replays[replays.device] = {"version": VERSION, **document}


def stored(trace: Trace, device: str) -> Replays | None:
    """Those on this kind of device, or else any others. Raises ReplaysError."""
    kind = device.partition(":")[0]
    names = sorted(trace.replays, key=lambda name: (name != device, not name.startswith(kind)))
    if not names:
        return None
    try:
        document = dict(trace.replays[names[0]])
        if (version := document.pop("version")) > VERSION:
            raise ReplaysError(
                f"Its replays have version {version}, and this codedag-lint reads up to "
                f"{VERSION}. Upgrade it."
            )
        stages = {int(key): _typed(Replay(**row)) for key, row in document.pop("stages").items()}
        rows = document.pop("columns", {})
        columns = {key: _typed(ColumnReplay(**row)) for key, row in rows.items()}
        found: Replays = _typed(Replays(**document, stages=stages, columns=columns))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ReplaysError(f"Its replays on `{names[0]}` are damaged ({error}).") from None
    return found


def _typed(record: Any) -> Any:
    for each in fields(record):
        value = getattr(record, each.name)
        if each.type in (float, int):
            fits = type(value) in (float, int) and 0 <= value < 1e30
        else:
            fits = isinstance(value, getattr(each.type, "__origin__", each.type))  # type: ignore[arg-type]
        if not fits:
            raise ValueError(f"`{each.name}` is {value!r}")
    return record
