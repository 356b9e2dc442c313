"""The table of torch.distributed APIs, and the spellings under which each is known."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from codedag_lint.catalog.book import rule_book
from codedag_lint.catalog.finding import Place

ROOT = "torch.distributed"
#: The part of it that is written in C++.
NATIVE = "torch._C._distributed_c10d"
#: Modules whose names torch also offers in another, under which the table lists them.
_LISTED_UNDER = {
    f"{ROOT}.distributed_c10d": ROOT,
    f"{ROOT}.device_mesh": ROOT,
    f"{ROOT}.rendezvous": ROOT,
    f"{ROOT}.tensor.device_mesh": ROOT,
    f"{ROOT}._tensor.device_mesh": ROOT,
    f"{ROOT}._tensor": f"{ROOT}.tensor",
    f"{ROOT}.checkpoint.state_dict_loader": f"{ROOT}.checkpoint",
    f"{ROOT}.checkpoint.state_dict_saver": f"{ROOT}.checkpoint",
    f"{ROOT}.fsdp.fully_sharded_data_parallel": f"{ROOT}.fsdp",
    f"{ROOT}.nn": f"{ROOT}.nn.functional",
    f"{ROOT}._composable.fsdp": f"{ROOT}.fsdp",
    f"{ROOT}.fsdp._fully_shard._fully_shard": f"{ROOT}.fsdp",
    f"{ROOT}.rpc.api": f"{ROOT}.rpc",
    NATIVE: ROOT,
    "torch.nn.modules.batchnorm": "torch.nn",
    "torch.nn.parallel.distributed": "torch.nn.parallel",
}
_A_GROUP = re.compile(r"\b(ProcessGroup\w+|(group|GroupMember)\.WORLD)(?=\.\w+$)")


class Kind(StrEnum):
    """What an API does with the data of several ranks."""

    REDUCTION = "reduction"
    DATA_MOVEMENT = "data-movement"
    CONTROL = "control"

    @property
    def weight(self) -> int:
        """Code that does several things takes the class of the heaviest."""
        return (Kind.CONTROL, Kind.DATA_MOVEMENT, Kind.REDUCTION).index(self)


class Basis(StrEnum):
    """What an answer rests on, the firmest first."""

    TABLE = "table"
    SOURCE = "source"
    NAME = "name"
    DEFAULT = "default"


@dataclass(frozen=True, slots=True)
class Api:
    """A row of the table. `rules/distributed/README.md` explains the columns."""

    name: str
    form: str
    kind: Kind
    participation: str
    takes_async_op: bool
    status: str
    replacement: str
    added: tuple[int, ...] | None
    deprecated: tuple[int, ...] | None
    removed: tuple[int, ...] | None

    @property
    def communicates(self) -> bool:
        """Whether a call needs a matching one on another rank, group set-up aside."""
        return self.participation in ("collective", "p2p", "implicit")


@dataclass(frozen=True, slots=True)
class Answer:
    """The class of an API."""

    #: The full name, as the table spells it if it is there.
    api: str
    kind: Kind
    basis: Basis
    #: The calls that lead to the deciding API, or the words of the name that decided.
    evidence: tuple[str, ...] = ()
    #: Whether it is known, or taken, to need a matching call on another rank.
    communicates: bool = False


@dataclass(frozen=True, slots=True)
class Use:
    """A place where a program calls an API or passes it on, directly or through its own code."""

    place: Place
    #: In a notebook, the number of the cell and the row within it.
    cell: tuple[int, int] | None
    answer: Answer
    #: False where a function is only named, as in `P2POp(dist.isend, ...)`.
    called: bool
    #: The project's functions on the way to the API, outermost first.
    wrappers: tuple[str, ...] = ()


def _version(text: str) -> tuple[int, ...] | None:
    return tuple(map(int, text.split("."))) if text else None


@cache
def apis() -> dict[str, Api]:
    """Every row, by its dotted name."""
    lines = (rule_book() / "distributed" / "api.tsv").read_text(encoding="utf-8").splitlines()
    table = {}
    for line in lines[1:]:
        cells = ["" if cell == "-" else cell for cell in line.split("\t")]
        name, form, kind, participation, takes_async_op, status, replacement = cells[:7]
        versions = map(_version, cells[7:])
        table[name] = Api(
            name, form, Kind(kind), participation, takes_async_op == "yes", status, replacement,
            *versions,
        )  # fmt: skip
    return table


def is_distributed(name: str) -> bool:
    """Whether a dotted name lies under torch.distributed. It does not load the table."""
    return name.startswith((f"{ROOT}.", f"{NATIVE}."))


def lookup(name: str) -> Api | None:
    """The row for a full dotted name, under any spelling that torch offers."""
    table = apis()
    name = _A_GROUP.sub("ProcessGroup", name)
    if name in table:
        return table[name]
    for module, listed in _LISTED_UNDER.items():
        if name.startswith(f"{module}.") and (api := table.get(listed + name[len(module) :])):
            return api
    return None


def ending_with(tail: str) -> list[str]:
    """The rows, methods aside, whose names end with these whole parts."""
    rows = (api for api in apis().values() if api.form != "method")
    return [api.name for api in rows if api.name.endswith(f".{tail}")]


def by_table(name: str) -> Answer | None:
    api = lookup(name)
    return Answer(api.name, api.kind, Basis.TABLE, (), api.communicates) if api else None


_WORD = re.compile(r"[pP]2[pP]|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_WORDS = {
    Kind.REDUCTION: {"allreduce", "exscan", "reduce", "reducescatter", "scan"},
    Kind.DATA_MOVEMENT: {
        "all to all", "allgather", "alltoall", "bcast", "broadcast", "gather", "irecv", "isend",
        "p2p", "recv", "scatter", "send", "sendrecv",
    },
    Kind.CONTROL: {"barrier", "process group"},
}  # fmt: skip
# `get_reduce_op` and `AllreduceOptions` speak of a collective without being one.
_ASKING = frozenset({"can", "check", "get", "has", "is", "register", "set", "should", "validate"})
_DESCRIBING = frozenset({
    "config", "dtype", "error", "factor", "group", "info", "meta", "options", "opts", "state",
    "stream", "type",
})  # fmt: skip


def by_name(name: str) -> Answer:
    """A guess from the words of the last part of a name, and otherwise the default."""
    last = name.rpartition(".")[2]
    words = [] if last.startswith("__") else [word.lower() for word in _WORD.findall(last)]
    phrase = f" {' '.join(words)} "
    for kind, signs in _WORDS.items():
        if found := sorted(sign for sign in signs if f" {sign} " in phrase):
            if words[0] in _ASKING or words[-1] in _DESCRIBING or words[-2:] == ["reduce", "op"]:
                return Answer(name, Kind.CONTROL, Basis.NAME, (" ".join(words),))
            return Answer(name, kind, Basis.NAME, (found[0],), found != ["process group"])
    return Answer(name, Kind.CONTROL, Basis.DEFAULT)
