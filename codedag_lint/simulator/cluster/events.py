"""What a rank reports of its devices and its training. It is small, and needs no torch."""

from typing import NamedTuple

from codedag_lint.simulator.messages import Site

# The ways to choose a device.
SET_DEVICE = "set_device"
DATA = "data"
#: A DDP model is on it, and so are its collectives.
MODEL = "model"
#: It is the `device_id` of a group.
BOUND = "bound"
#: A tensor on it is passed to a collective.
COLLECTIVE = "collective"
#: It is the current device, to which NCCL's object collectives copy their pickles.
OBJECTS = "objects"
#: CUDA_VISIBLE_DEVICES has too few entries for this index.
HIDDEN = "hidden"
#: It is in CUDA_VISIBLE_DEVICES, so the script knows its node to have it.
LISTED = "listed"

# The moments at which parameters are digested.
BACKWARD = "backward"
BEFORE_STEP = "before step"
AFTER_STEP = "after step"
END = "end"
#: A checkpoint is about to be loaded.
LOAD = "load"
#: The gradients are digested, at the end of a script that has never called the wrapper.
BYPASSED = "bypassed"

# How far a pass over a sampler has come.
BEGUN = "begun"
TRAINED = "trained"
COMPLETED = "completed"

#: Shards are compared on the indices below this.
WINDOW = 4096


class Choice(NamedTuple):
    device: int
    how: str
    site: Site


class Replica(NamedTuple):
    """Names the same DDP model on each of its ranks."""

    ranks: tuple[int, ...]
    #: How many were made before it on these ranks.
    number: int


class Wrapped(NamedTuple):
    replica: Replica
    #: The parameters that each digest covers.
    names: tuple[str, ...]
    site: Site


class Digest(NamedTuple):
    replica: Replica
    moment: str
    #: Counts the moments of this kind, from 1.
    number: int
    checksums: tuple[int, ...]
    #: Whether DDP averaged the gradients of the latest backward pass.
    is_averaged: bool
    site: Site
    #: How many checkpoints had been loaded into the model.
    loads: int = 0


class Excused(NamedTuple):
    """The script lets these replicas differ, or brings them together by itself."""

    replica: Replica


class Shard(NamedTuple):
    """One rank's part of an epoch, from a `DistributedSampler`."""

    rank: int
    replicas: int
    seed: int
    epoch: int
    #: Bit `i` is set if it holds index `i`, below `WINDOW`.
    indices: int


class Pass(NamedTuple):
    """One iteration over a sampler."""

    #: Where the sampler was made.
    site: Site
    #: The length of its dataset.
    size: int
    progress: str
    shuffles: bool
    #: Its first indices.
    head: tuple[int, ...]
    shard: Shard | None
    #: How many models and optimizers had been made, which tells one training run from the next.
    stage: int
    loop: Site
    #: A checksum of its first batch.
    batch: int = 0
    #: The DDP model that it fed, and a checksum of the first inputs.
    replica: Replica | None = None
    inputs: int = 0


class Trains(NamedTuple):
    """The rank has made a backward pass."""


class Paced(NamedTuple):
    """At `--max-steps`: the batches drawn from a loader, or the forward passes dropped."""

    site: Site
    total: int
    #: The loader's length. None for forward passes.
    length: int | None


class Counted(NamedTuple):
    """At `--max-steps`: a counter that will end the training loop before its data does."""

    place: tuple[str, int, int]
    value: int


Event = Choice | Wrapped | Digest | Excused | Pass | Trains | Paced | Counted
