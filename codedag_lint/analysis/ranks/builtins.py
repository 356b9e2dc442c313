"""What the functions of Python, torch and NumPy make of values that differ by rank."""

import math
from collections.abc import Callable

from codedag_lint.analysis.ranks import worlds
from codedag_lint.analysis.ranks.operators import (
    BOOLEAN,
    elementwise,
    even_where_meant,
    is_rank,
    item,
)
from codedag_lint.analysis.ranks.things import Given, Object, Record, Shard
from codedag_lint.analysis.ranks.values import (
    DATA,
    DEVICE_COUNT,
    GLOBAL_RANK,
    ITEM,
    LOCAL_RANK,
    PROVENANCE,
    UNKNOWN,
    VARYING,
    WORLD_SIZE,
    Mark,
    Value,
    computed,
    constant,
    sequence,
    tidy,
)
from codedag_lint.analysis.ranks.worlds import COUNT, UNSURE

_VARIABLES = {
    **dict.fromkeys(("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK"), GLOBAL_RANK),
    "ROLE_RANK": GLOBAL_RANK,
    **dict.fromkeys(("ROLE_WORLD_SIZE", "SLURM_NPROCS"), WORLD_SIZE),
    **dict.fromkeys(("LOCAL_RANK", "SLURM_LOCALID", "OMPI_COMM_WORLD_LOCAL_RANK"), LOCAL_RANK),
    **dict.fromkeys(("WORLD_SIZE", "SLURM_NTASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"), WORLD_SIZE),
    **dict.fromkeys(("GROUP_RANK", "NODE_RANK", "SLURM_NODEID"), Value(worlds.NODE)),
    "LOCAL_WORLD_SIZE": Value(worlds.NODE_SIZE, Mark.WORLD),
}
_PURE: dict[str, Callable[..., object]] = {
    "builtins.int": int, "builtins.float": float, "builtins.bool": bool, "builtins.str": str,
    "builtins.abs": abs, "builtins.min": min, "builtins.max": max, "builtins.round": round,
    "builtins.sum": sum, "builtins.any": any, "builtins.all": all, "builtins.divmod": divmod,
    "math.ceil": math.ceil, "math.floor": math.floor,
}  # fmt: skip
_CLOCKS = ("time.time", "time.monotonic", "time.perf_counter", "datetime.datetime.now")
_RANDOM = (
    "random.random", "random.randint", "random.uniform", "random.choice", "random.randrange",
    "numpy.random.rand", "numpy.random.uniform", "numpy.random.choice", "torch.rand",
)  # fmt: skip
_SAME_ITEMS = (
    "builtins.list", "builtins.tuple", "builtins.iter", "builtins.reversed", "copy.copy",
    "copy.deepcopy", "tqdm.tqdm", "tqdm.auto.tqdm", "builtins.frozenset", "builtins.set",
    "builtins.sorted",
)  # fmt: skip
_CREATORS = ("zeros", "ones", "empty", "rand", "randn", "full", "randint")
_SELECTING = ("nonzero", "unique", "masked_select", "argwhere", "nms", "batched_nms")
_SPLITTING = ("chunk", "tensor_split", "array_split")
_SAME_SHAPE = frozenset({
    "to", "cuda", "cpu", "float", "double", "half", "long", "int", "bool", "clone", "detach",
    "contiguous", "numpy", "tolist", "copy", "abs", "sigmoid", "softmax", "relu", "exp", "log",
    "clamp", "type", "type_as", "tensor", "as_tensor", "from_numpy", "array", "asarray", "stack",
    "zeros_like", "ones_like", "empty_like", "full_like", "isnan", "isinf", "isfinite",
})  # fmt: skip
_SAME_COUNT = frozenset({"cat", "concat", "concatenate", "flatten", "view", "reshape", "unsqueeze"})
_DESCRIBING = frozenset({
    "dim", "ndimension", "is_tensor", "is_floating_point", "is_contiguous", "element_size",
    "keys", "get_device", "is_complex", "new_zeros", "new_ones", "new_empty", "new_full", "device",
})  # fmt: skip


def variable(name: object) -> Value:
    """An environment variable that a launcher sets."""
    known = _VARIABLES.get(name) if isinstance(name, str) else None
    return computed(str, known) if known else UNKNOWN


def library_result(name: str, given: Given, *, seeded: bool, fitted: bool) -> Value:
    arguments = given.positional
    first = arguments[0] if arguments else UNKNOWN
    if name in ("os.getenv", "os.environ.get"):
        return variable(first.constant)
    if name in ("torch.cuda.device_count", "torch.accelerator.device_count"):
        return DEVICE_COUNT
    if name in _CLOCKS or (name.startswith(_RANDOM) and not seeded and "torch" not in name):
        return VARYING
    if name in _PURE and arguments and not given.keywords:
        result = computed(_PURE[name], *arguments)
        if result.lanes is None:
            return _reduced([*arguments, *map(item, arguments)]).marked(result.marks)
        return result
    if name.startswith("builtins.") or name in _SAME_ITEMS:
        return _builtin(name.rpartition(".")[2], name in _SAME_ITEMS, given, fitted)
    if name in ("types.SimpleNamespace", "argparse.Namespace"):
        return Value(fields=tuple((key, value.soft) for key, value in given.keywords))
    if name == "collections.namedtuple" and len(arguments) > 1:
        listed = arguments[1].constant
        words = listed.replace(",", " ").split() if isinstance(listed, str) else listed
        return Value(thing=Record(tuple(words))) if isinstance(words, list | tuple) else UNKNOWN
    if name.startswith("torch.utils.data."):
        return _data(name.rpartition(".")[2], given)
    if name.startswith(("torch.nn.", "torchvision.models.")) and ".functional." not in name:
        return _layer(name, given)
    if name.startswith(("torch.", "numpy.", "math.", "torchvision.ops.")):
        result = _tensor_function(name.rpartition(".")[2], given, fitted)
        return result.marked(Mark.VARIES if name.startswith(_RANDOM) and not seeded else Mark.NONE)
    return UNKNOWN


def _reduced(operands: list[Value]) -> Value:
    result = elementwise(*operands)
    varies = any(each.ragged for each in operands) or result.varies
    marks = result.marks & Mark.WORLD | (Mark.VARIES if varies else Mark.NONE)
    return Value(marks=marks, graph=result.graph)


def length(value: Value) -> Value:
    if Mark.RAGGED in value.marks:
        return VARYING
    known = Value(value.lengths, value.marks & Mark.WORLD)
    return known if known.by_rank or not value.fields or value.lanes else known.soft


def _like(value: Value, items: Value) -> Value:
    """A container as long as `value`."""
    marks = value.marks & (Mark.RAGGED | Mark.WORLD | Mark.UNORDERED)
    return Value(None, marks, value.shape, fields=((ITEM, items),))


def _builtin(name: str, same_items: bool, given: Given, fitted: bool) -> Value:
    arguments = given.positional
    if name == "dict" and not arguments:
        return Value(fields=tuple((key, value.soft) for key, value in given.keywords))
    if not arguments:
        return Value(marks=Mark.UNORDERED) if name == "set" else UNKNOWN
    first = arguments[0]
    if name in ("set", "frozenset"):
        numbers = (
            isinstance((item(first).lanes or ("",))[0], int) or Mark.COUNTER in item(first).marks
        )
        return first._replace(shape=None).marked(Mark.NONE if numbers else Mark.UNORDERED)
    if name == "sorted":
        return first._replace(marks=first.marks & ~Mark.UNORDERED)
    if same_items:
        return first if name != "reversed" else _like(first, item(first))
    if name == "len":
        return length(first)
    if name == "next":
        return item(first)
    if name == "enumerate":
        return _like(first, sequence([Value(marks=Mark.COUNTER), item(first)]))
    if name == "zip":
        ragged = all(each.ragged for each in arguments)
        unordered = Value(marks=first.marks & Mark.UNORDERED)
        return _like(first if ragged else unordered, sequence(list(map(item, arguments))))
    return _range(list(arguments), fitted) if name == "range" else UNKNOWN


def _range(bounds: list[Value], fitted: bool) -> Value:
    counter = ((ITEM, Value(marks=Mark.COUNTER)),)
    members = computed(lambda *b: tuple(range(*b)[:64]), *bounds)
    shape = computed(lambda *each: (len(range(*each)),), *bounds).lanes
    strided = len(bounds) == 3 and is_rank(bounds[0])
    if strided:
        counter = ((ITEM, VARYING),)
        shape = shape and even_where_meant(shape)
        uneven = members.lanes is None and not fitted and Mark.WORLD not in bounds[1].marks
        uneven = uneven and bounds[1].firm.lanes is None
    else:
        uneven = (len(bounds) == 1 and bounds[0].varies) or any(map(_is_set_on_some, bounds[:2]))
    marks = members.marks | (Mark.RAGGED if uneven else Mark.NONE)
    return Value(members.lanes, marks, shape, fields=counter)


def _is_set_on_some(bound: Value) -> bool:
    """Some ranks have read a new value, as from a checkpoint, and the rest keep a constant."""
    lanes = bound.lanes or ()
    is_plain = not bound.marks & PROVENANCE and len(set(lanes)) == 2
    return is_plain and UNSURE in lanes and bound.by_rank


def _data(name: str, given: Given) -> Value:
    if name == "DistributedSampler":
        return Value(thing=Shard())
    parts = given.everything
    if name not in ("DataLoader", "Subset", "TensorDataset", "BatchSampler") or not parts:
        return UNKNOWN
    sources = [given.get(1, "indices") or UNKNOWN] if name == "Subset" else parts[:1]
    sources += [value for key, value in given.keywords if key in ("sampler", "batch_sampler")]
    own = any(isinstance(e.thing, Shard) or e.varies or e.ragged or e.by_rank for e in sources)
    is_plain = (
        given.complete and not {"sampler", "batch_sampler", "shuffle"} & dict(given.keywords).keys()
    )
    common = Mark.COMMON if name == "DataLoader" and is_plain and not own else Mark.NONE
    result = Value(None, common, thing=Shard() if own else None)
    ragged = next((each for each in sources[-1:] if each.ragged), None)
    if ragged is None or ragged.lengths is None:
        return result.marked(Mark.RAGGED if ragged else Mark.NONE)
    size = (given.get(1, "batch_size") if name == "DataLoader" else None) or constant(1)
    whole = (given.get(None, "drop_last") or constant(False)).constant is True
    count = computed(lambda n, k: (n // k if whole else -(-n // k),), Value(ragged.lengths), size)
    return result._replace(shape=count.lanes and even_where_meant(count.lanes))


def _layer(name: str, given: Given) -> Value:
    last = name.rpartition(".")[2]
    inside = [*given.positional, *(item(each) for each in given.positional)]
    has_buffers = any(getattr(each.thing, "has_buffers", False) for each in inside) or (
        is_layer_with_buffers(name) and not given.get(None, "track_running_stats")
    )
    if has_buffers:
        kinds = [each.thing.type_name for each in inside if isinstance(each.thing, Object)]
        return Value(thing=Object(None, next(filter(None, kinds), ""), has_buffers=True))
    return _reduced(given.everything) if last.islower() else UNKNOWN


def is_layer_with_buffers(name: str) -> bool:
    models = ("resnet", "resnext", "densenet", "mobilenet", "efficientnet", "regnet")
    if name.startswith("torchvision.models."):
        return name.rpartition(".")[2].startswith(models)
    return name.startswith("torch.nn.") and "BatchNorm" in name


def _tensor_function(name: str, given: Given, fitted: bool) -> Value:
    dtype = (given.get(None, "dtype") or UNKNOWN).firm.lanes
    if name in _CREATORS or name == "arange":
        return _created(name, given)._replace(dtype=dtype)
    if not given.positional:
        return UNKNOWN
    first, *others = given.positional
    if name in ("tensor", "as_tensor", "array", "asarray", "stack", "cat", "concat", "concatenate"):
        parts = [first, *(each for _, each in first.fields)]
        own = any(each.varies or each.by_rank for each in parts)
        # Parts that are written out may be data and its padding.
        collected = first.field(ITEM) or UNKNOWN
        ragged = first.ragged or (name.startswith(("cat", "concat")) and collected.ragged)
        marks = (Mark.VARIES if own else Mark.NONE) | first.marks & Mark.WORLD
        shape = first.shape if name in _SAME_SHAPE else None
        if shape and (name == "stack" or any(each.shape for each in parts[1:])):
            # The items have axes of their own.
            shape = tuple((*each, None) if isinstance(each, tuple) else each for each in shape)
        marks |= Mark.RAGGED if ragged and shape is None else Mark.NONE
        return Value(None, marks, shape, dtype, graph=elementwise(*parts).graph)
    if name.endswith("_like"):
        return Value(None, first.marks & Mark.RAGGED, first.shape, dtype or first.dtype)
    return method_result(name, first, Given(tuple(others), given.keywords), fitted)


def _created(name: str, given: Given) -> Value:
    sizes = list(given.positional[: 1 if name in ("full", "arange") else None])
    if name == "randint":
        sizes = sizes[-1:] if len(sizes) > 1 else []
    if name == "arange" and len(given.positional) > 1:
        bounds = _range(list(given.positional), fitted=True)
        own = any(each.by_rank for each in given.positional)
        return Value(None, Mark.VARIES if own else Mark.NONE, bounds.shape)
    sizes = sizes or [given.get(None, "size") or UNKNOWN]
    if len(sizes) == 1 and sizes[0].field(0):
        sizes = [each for key, each in sizes[0].fields if isinstance(key, int)]
    columns = [each.firm.lanes or (UNSURE,) * COUNT for each in sizes]
    rows = zip(*columns, strict=True)
    shape = tidy(
        tuple(
            tuple(int(n) if isinstance(n, int | float) and abs(n) < 2**62 else None for n in row)
            for row in rows
        )
    )
    if any(each.lanes and UNSURE in each.lanes for each in sizes):
        shape = None
    marks = Mark.RAGGED if any(each.varies for each in sizes) else Mark.NONE
    for each in sizes:
        marks |= each.marks & Mark.WORLD
    fill = given.get(1, "fill_value") if name == "full" else None
    own = fill is not None and (fill.by_rank or fill.varies)
    marks |= Mark.COMMON if name in ("zeros", "ones") else Mark.NONE
    return Value(None, marks | (Mark.VARIES if own else Mark.NONE), shape)


def method_result(name: str, receiver: Value, given: Given, fitted: bool) -> Value:
    """A method of a tensor, an array or a container."""
    if name in _DESCRIBING:
        return Value(marks=receiver.marks & Mark.UNORDERED)
    if name in ("numel", "nelement", "size"):
        axis = given.positional[0].constant if given.positional else 0
        return length(receiver) if receiver.ragged and axis == 0 else UNKNOWN
    if name == "get" and given.positional:
        return receiver.field(given.positional[0].constant) or UNKNOWN
    if name in ("items", "values"):
        values = item(receiver._replace(fields=tuple((ITEM, v) for _, v in receiver.fields)))
        return _like(receiver, sequence([UNKNOWN, values]) if name == "items" else values)
    if name in ("union", "intersection", "difference"):
        return Value(marks=receiver.marks & Mark.UNORDERED)
    if name in _SPLITTING and given.positional and Mark.WORLD in given.positional[0].marks:
        known = Value(receiver.lengths).constant
        even = fitted or Mark.WORLD in receiver.marks or (isinstance(known, int) and known % 2 == 0)
        part = UNKNOWN if even else Value(marks=Mark.RAGGED)
        return Value(marks=Mark.WORLD, fields=((ITEM, part),))
    if name in _SELECTING and any(each.varies for each in (receiver, *given.positional)):
        return Value(marks=DATA)
    if name in _SAME_SHAPE:
        marks = receiver.marks & (DATA | Mark.WORLD | Mark.COMMON)
        dtype = BOOLEAN if name.startswith("is") or name == "bool" else None
        graph = "" if name in ("detach", "numpy", "tolist") else receiver.graph
        return Value(None, marks, receiver.shape, dtype, graph=graph)
    result = _reduced([receiver, *given.positional])
    return result.marked(Mark.RAGGED) if name in _SAME_COUNT and receiver.ragged else result
