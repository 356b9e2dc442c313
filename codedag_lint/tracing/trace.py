"""What a traced run leaves. Repeats are folded, so its size follows the source, not the run."""

from dataclasses import dataclass, field
from typing import Any, Literal

#: `call` and `operator` are library work on arrays. `function` is a user's function that encloses
#: some or is slow, and `loader` the wait for a DataLoader's next batch.
StageKind = Literal["call", "operator", "function", "loader"]
#: The process that ran the script, or a worker that it started.
Process = Literal["main", "forked", "spawned"]


@dataclass
class Value:
    """An array, as last seen."""

    kind: Literal["ndarray", "tensor", "image"]
    shape: tuple[int, ...]
    dtype: str
    bytes: int
    device: str = "cpu"


@dataclass
class Stage:
    """One place in the source, as one call path reaches it in one kind of process."""

    id: int
    kind: StageKind
    #: As the operation tables spell it, such as `cv2.resize`, `numpy.ndarray.astype` or
    #: `operator.truediv`. For a user's function, its qualified name.
    name: str
    #: The user's functions around it, outermost first, as a plan's keys spell them.
    path: tuple[str, ...]
    #: Absolute. The span is that of the `ast` node: rows from 1, and UTF-8 offsets from 0.
    filename: str
    row: int
    column: int
    end_row: int
    end_column: int
    #: Its first line, and the `source_hash` of its lines when they were run.
    text: str = ""
    hash: str = ""
    process: Process = "main"
    #: Whether it ran to fetch a DataLoader's sample or to collate a batch.
    in_loader: bool = False
    #: The `function` or `loader` stage that it ran in.
    parent: int | None = None
    calls: int = 0
    #: Summed over the calls, with and without the stages that ran inside it.
    total_seconds: float = 0.0
    own_seconds: float = 0.0
    median_seconds: float = 0.0
    #: The first call often pays for imports and compilation. It has what those of later
    #: processes paid for them too.
    first_seconds: float = 0.0
    #: The most that one call added to the process's memory.
    memory_bytes: int = 0
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    #: Summed over the calls.
    input_bytes: int = 0
    output_bytes: int = 0
    #: Whether it wrote into an input, and whether its result shares an input's memory.
    writes: bool = False
    is_view: bool = False
    #: The variable that its result is assigned to, if any.
    target: str = ""


@dataclass
class Flow:
    """One result of a stage, which another stage read."""

    producer: int
    consumer: int
    #: Which of the producer's `outputs`.
    output: int = 0
    #: How often it was read there, and the bytes of all those reads.
    count: int = 0
    bytes: int = 0


@dataclass
class Loader:
    """The batches that one `loader` stage waited for. That stage has the time."""

    stage: int
    workers: int = 0
    start_method: str = ""
    batch_size: int | None = None
    batches: int = 0
    samples: int = 0
    #: From the request for the first batch to the end of the loop, summed over the epochs.
    loop_seconds: float = 0.0
    #: For the first batches, the dataset's indices that went into each.
    first_batches: list[list[int]] = field(default_factory=list)
    #: The name of its dataset's class, or of those that a `Subset` or `ConcatDataset` holds.
    dataset: str = ""
    #: The wait for each epoch's first batch, in which the workers start.
    start_seconds: float = 0.0


@dataclass
class Trace:
    #: What followed `python`, and the folder in which it ran.
    command: list[str]
    folder: str
    seconds: float = 0.0
    exit_code: int = 0
    #: Why the script did not run to its end, as a clause. Empty if it did.
    partial: str = ""
    #: Whether it was `max_batches` that ended it, which is no failure.
    stopped: bool = False
    rank: int | None = None
    stages: list[Stage] = field(default_factory=list)
    flows: list[Flow] = field(default_factory=list)
    loaders: list[Loader] = field(default_factory=list)
    #: What could not be traced, as sentences.
    notes: list[str] = field(default_factory=list)
    #: By device, what `planning` measured by replaying calls. It lets a plan be made again.
    replays: dict[str, Any] = field(default_factory=dict)
