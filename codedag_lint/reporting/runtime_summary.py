"""What `--runtime` found, and the sentences that the terminal and the page share.

The field names are those of the JSON output.
"""

import json
from dataclasses import asdict, dataclass, field

from codedag_lint.devices.shell import shell_command
from codedag_lint.reporting.terminal import counted
from codedag_lint.reporting.units import duration, figure, percent, size

VERSION = 1
#: The share of the run from which the time outside its stages is mentioned.
_NOTICEABLE = 0.1


@dataclass
class Wait:
    """One loop over a DataLoader."""

    filename: str
    row: int
    workers: int
    batches: int
    wait_seconds: float
    loop_seconds: float
    dataset: str
    #: The part of the wait that was for each epoch's first batch.
    start_seconds: float

    @property
    def name(self) -> str:
        over = f" over `{self.dataset}`" if self.dataset else ""
        return f"The loop{over} at {self.filename}:{self.row}"

    def sentence(self) -> str:
        share = percent(self.wait_seconds / (self.loop_seconds or 1))
        is_mostly_start = self.batches > 2 and self.start_seconds > self.wait_seconds / 2
        start = f" Of that, {duration(self.start_seconds)} was for each epoch's first batch."
        return (
            f"{self.name} spent {share} of its "
            f"{duration(self.loop_seconds)} waiting for data, in "
            f"{counted(self.batches, 'batch')} with {counted(self.workers, 'worker')}."
        ) + start * is_mostly_start


@dataclass
class Work:
    """One call, operator or function in the source. Its times are traced, so always measured."""

    name: str
    filename: str
    row: int
    text: str
    #: `main`, `workers` or `both`.
    process: str
    calls: int
    #: Of all its calls once warm, and what the first took in addition.
    seconds: float
    first_call_seconds: float
    plan_device: str | None
    plan_reason: str | None
    patch_device: str | None
    patch_reason: str | None
    #: Whether it is a step of a tail that is left to the batch.
    batched: bool
    #: Whether it is a function's own time, and so no array work.
    is_function: bool

    @property
    def place(self) -> str:
        return f"{self.filename}:{self.row}"

    @property
    def fate(self) -> str:
        if self.batched:
            return f"moves: {self.patch_reason}"
        routes = [n for n, d in (("plan", self.plan_device), ("patch", self.patch_device)) if d]
        if len(routes) == 2:
            return "moves"
        if routes:
            return f"moves with the {routes[0]} only"
        return f"stays: {self.patch_reason or self.plan_reason}"


@dataclass
class Moved:
    """A call of the plan, or a chain of the patch. Its times are sums over the traced calls."""

    names: list[str]
    filename: str
    row: int
    device: str
    calls: int
    before_seconds: float
    after_seconds: float
    approximate: bool
    #: If not, its parity is unchecked and no gain is counted.
    replayed: bool

    @property
    def place(self) -> str:
        return f"{self.filename}:{self.row}"

    @property
    def times_per_call(self) -> tuple[str, str]:
        """Now, and once moved."""
        calls = max(self.calls, 1)
        return duration(self.before_seconds / calls), duration(self.after_seconds / calls)

    @property
    def remarks(self) -> str:
        marks = ["approximate"] * self.approximate + ["not replayed"] * (not self.replayed)
        return ", ".join(marks)


@dataclass
class Gain:
    #: `measured` or `estimated`.
    costs: str
    before_seconds: float
    after_seconds: float
    #: Once in a process: for torch and the device, and for first calls and self-checks.
    start_seconds: float
    warm_up_seconds: float
    #: How many times the traced work repays those. None if it never does.
    payback_runs: float | None
    uploaded_bytes: int
    downloaded_bytes: int

    def sentences(self) -> list[str]:
        saved = self.before_seconds - self.after_seconds
        change = f"{duration(abs(saved))} {'less' if saved >= 0 else 'MORE'}"
        once = duration(self.start_seconds + self.warm_up_seconds)
        starts = "starting torch and the device, " if self.start_seconds else ""
        if self.payback_runs is None:
            repaid = "It is never repaid."
        elif self.payback_runs <= 1:
            repaid = f"The first {percent(self.payback_runs)} of the traced run repays that."
        else:
            repaid = (
                f"A run must be {figure(float(self.payback_runs))} times as long as the traced "
                "one to repay that, and a shorter one gets slower."
            )
        return [
            f"Once warm, the traced calls take {duration(self.after_seconds)} in place of "
            f"{duration(self.before_seconds)}: {change} ({self.costs}).",
            f"Paid once, for {starts}first calls and self-checks: {once} ({self.costs}). {repaid}",
            f"Copied: {size(self.uploaded_bytes)} to the device and "
            f"{size(self.downloaded_bytes)} back ({self.costs}).",
        ]


@dataclass
class Route:
    """The plan, or the patch."""

    moves: list[Moved]
    gain: Gain


@dataclass
class Batched:
    """A dataset's tail, at its best cut. Its times are sums over the traced images."""

    dataset: str
    filename: str
    row: int
    first_step: str
    images: int
    workers: int
    #: Whether the device finishes the batch, and not the process that read it.
    on_device: bool
    #: `measured` or `estimated`, for the next two. The loop's saving is always an estimate.
    costs: str
    before_seconds: float
    after_seconds: float
    loop_saved_seconds: float
    #: Of the images, finished and as uint8.
    wide_bytes: int
    narrow_bytes: int
    #: Why the plan, or the patch, does not make the cut. None if it does.
    plan_reason: str | None
    patch_reason: str | None

    @property
    def is_made(self) -> bool:
        return not (self.plan_reason and self.patch_reason)

    def sentences(self) -> list[str]:
        """The first is a heading."""
        what = (
            f"the tail of `{self.dataset}`, from `{self.first_step}` at {self.filename}:{self.row},"
        )
        if not self.is_made:
            return [f"T{what[1:]} stays with each sample: {self.patch_reason}."]
        reasons = {"plan": self.plan_reason, "patch": self.patch_reason}
        routes = " and the ".join(name for name, reason in reasons.items() if not reason)
        before, after = (
            duration(s / self.images) for s in (self.before_seconds, self.after_seconds)
        )
        reader = "Its worker" if self.workers else "The main process"
        copied = f"{size(self.narrow_bytes)} go to the device in place of {size(self.wide_bytes)}"
        change = "shorter" if self.loop_saved_seconds >= 0 else "LONGER"
        return [
            f"The {routes} leave{'s' * any(reasons.values())} {what} to the batch",
            f"With its collation, an image takes {after} in place of {before} ({self.costs}).",
            f"With {counted(self.workers, 'worker')}, the traced loop gets "
            f"{duration(abs(self.loop_saved_seconds))} {change} (estimated).",
            f"The device finishes each batch: {copied}."
            if self.on_device
            else f"{reader} finishes each batch on the host, so no more bytes are copied than now.",
            *(f"Not the {name}: {reason}." for name, reason in reasons.items() if reason),
        ]


@dataclass
class Summary:
    command: list[str]
    exit_code: int
    partial: str
    rank: int | None
    seconds: float
    #: The main process's time outside `stages` and `loaders`.
    other_seconds: float
    device: str
    #: `measured` or `estimated`: it holds for every time on the device.
    costs: str
    basis: str
    #: Empty if something moves.
    advice: str
    loaders: list[Wait]
    #: The costliest come first.
    stages: list[Work]
    plan: Route
    patch: Route
    tails: list[Batched]
    notes: list[str]
    #: The files that were written, by kind.
    files: dict[str, str] = field(default_factory=dict)
    #: The files that `--fix` changed.
    fixed: list[str] = field(default_factory=list)
    #: Shell commands, by what each is for.
    next: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return shell_command(self.command) + ("" if self.rank is None else f" (rank {self.rank})")

    @property
    def work_seconds(self) -> float:
        return sum(each.seconds for each in self.stages if not each.is_function)

    def share(self, work: Work) -> float:
        return work.seconds / (sum(each.seconds for each in self.stages) or 1)

    @property
    def data_wait_share(self) -> float | None:
        """Of the time in loops over DataLoaders. None if there was no such loop."""
        loops = sum(each.loop_seconds for each in self.loaders)
        return sum(each.wait_seconds for each in self.loaders) / loops if loops else None

    @property
    def routes(self) -> dict[str, Route]:
        return {"plan": self.plan, "patch": self.patch}

    @property
    def shown_routes(self) -> dict[str, Route]:
        """Neither, if the advice or the tails say all there is to say."""
        return self.routes if self.plan.moves or self.patch.moves else {}

    def time_sentences(self) -> list[str]:
        waits = sorted(self.loaders, key=lambda each: -each.wait_seconds)
        lines = [each.sentence() for each in waits]
        if not self.stages:
            return lines
        where = ", workers included" if any(e.process != "main" for e in self.stages) else ""
        first = sum(each.first_call_seconds for each in self.stages)
        python = sum(each.seconds for each in self.stages if each.is_function)
        work = f"Array work took {duration(self.work_seconds)} once warm{where}"
        work += f", other work in your functions {duration(python)}" if python else ""
        work += f", and first calls {duration(first)} more." if first else "."
        lines = lines or ["No DataLoader ran, so no time was spent waiting for data from one."]
        # Only a DataLoader's waits are timed, and not those for a pool.
        waiting = "waiting for workers, " if where and not self.loaders else ""
        other = duration(self.other_seconds)
        rest = f"Imports, set-up, {waiting}other Python code and tracing took {other}."
        return [*lines, work, *[rest] * (self.other_seconds > self.seconds * _NOTICEABLE)]

    def as_json(self) -> str:
        document = {"version": VERSION, **asdict(self), "data_wait_share": self.data_wait_share}
        return json.dumps(document, indent=2)


def chain_name(names: list[str]) -> str:
    return ", ".join(
        name.removeprefix("operator.").replace("numpy.ndarray.", ".") for name in names
    )
