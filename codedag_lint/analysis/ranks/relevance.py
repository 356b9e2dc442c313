"""Which code can have anything to do with ranks. The rest is never run."""

import ast
import re
from collections.abc import Callable

from codedag_lint.analysis import names
from codedag_lint.analysis.calls import own_methods
from codedag_lint.analysis.memo import per_scope, remembered
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import How, Scope
from codedag_lint.catalog.distributed import is_distributed, lookup
from codedag_lint.catalog.finding import Position
from codedag_lint.catalog.libraries import behaviour_of

_SIGNS = (
    "torch.distributed", "import distributed", "distributed import", "RANK", "get_rank", "_PROCID",
    "DistributedDataParallel", "SyncBatchNorm", "import accelerate", "from accelerate",
    "import lightning", "from lightning", "_lightning", "deepspeed", "torchmetrics",
)  # fmt: skip
_RANK = re.compile(r"rank\b ?(?:[=!<>]=|[>%]|in |not in )")
#: In a longer file, only the definitions that have one of `_WORDS` may act on ranks.
_LONG_FILE = 30_000
#: How many calls from such code a function may be, to be run by itself, and to be followed. In a
#: large project nearly everything reaches a rank in the end, if only to log it.
_NEAR, _FOLLOWED = 2, 3
#: The words of a test that may part the ranks, and those of a collective that cannot be resolved.
_WHO = r"rank|_main|main_proc|master|primary|leader|global_zero"
_ACTS = (
    r"all_?(?:reduce|gather|to_all)|reduce_scatter|barrier|broadcast_obj|sync_dist|full_tensor"
    r"|(?:\.|manual_)backward\(|(?<!torch\.)accelerator\."
)
_WORDS = rf"{_WHO}|{_ACTS}|dist(?:\b|_|ributed)|ddp|fsdp|world|sync(?:_|hronize_)|accelerator"


@per_scope
def _has_signs(module_scope: Scope) -> bool:
    module = module_scope.module
    text = module.source.text
    own = (name.rpartition(".")[2] for name in module.project.roles)
    return any(sign in text for sign in (*_SIGNS, *own)) or _RANK.search(text) is not None


@per_scope
def may_concern_ranks(module_scope: Scope) -> bool:
    """By its own text, or by that of the files that it imports from."""
    module = module_scope.module
    if _has_signs(module.scope):
        return True
    for binding in module.scope.binding_at.values():
        for symbol in names.binding_meanings(binding) if binding.how is How.IMPORT else ():
            if isinstance(symbol, names.Package) and symbol.path.suffix == ".py":
                opened = module.open(symbol.path)
                if opened and _has_signs(opened.scope):
                    return True
            elif isinstance(symbol, Scope) and _names_ranks(symbol, symbol):
                return True
    return False


@remembered(False)
def _names_ranks(definition: Scope, _scope: Scope) -> bool:
    """Whether a function or class uses torch.distributed, a rank, or something else that does."""
    if not _has_signs(definition.module.scope):
        return False
    for scope in definition.walk():
        for symbol in names.called_symbols(scope).values():
            if isinstance(symbol, Scope) and _names_ranks(symbol, symbol):
                return True
            if isinstance(symbol, names.External) and ".distributed." in symbol.name:
                return True
    node = definition.node
    rows = range(getattr(node, "lineno", 1), getattr(node, "end_lineno", 1) + 1)
    return any("rank" in definition.module.source.line(row).lower() for row in rows)


def _is_short(module: Module) -> bool:
    return len(module.source.text) < _LONG_FILE or bool(module.project.roles)


def _has_words(definition: Scope, words: str) -> bool:
    node = definition.node
    if not isinstance(node, ast.stmt):
        return True
    span = Position(node.lineno, 1), Position((node.end_lineno or 0) + 1, 1)
    return re.search(words, definition.module.source.between(*span).lower()) is not None


@per_scope
def _is_about_ranks(definition: Scope) -> bool:
    return (
        _is_short(definition.module) or _has_words(definition, _WORDS) or _communicates(definition)
    )


@per_scope
def _communicates(definition: Scope) -> bool:
    """By its own text, or by a call of torch or of a library in the tables."""
    called = (each for scope in definition.walk() for each in names.called_symbols(scope).values())
    for name in {each.name for each in called if isinstance(each, names.External)}:
        api = lookup(name) if is_distributed(name) else None
        row = behaviour_of(name)
        if (api and api.participation not in ("", "local")) or (row and row.gives != "same"):
            return True
    return _has_words(definition, _ACTS)


@per_scope
def _callees(definition: Scope) -> list[Scope]:
    found: list[Scope] = []
    for scope in definition.walk():
        for call, symbol in names.called_symbols(scope).items():
            if not isinstance(symbol, Scope):
                found += own_methods(call, scope)
            elif symbol.is_class and not _is_short(symbol.module):
                found += (each for each in symbol.children.values() if each.name == "__init__")
            else:
                found.append(symbol)
    return list(dict.fromkeys(found))


@remembered(False)
def _is_near(key: tuple[Scope, int, Callable[[Scope], bool]], _scope: Scope) -> bool:
    """Whether such code is no more than this many calls away."""
    definition, calls, is_wanted = key
    if _has_signs(definition.module.scope) and is_wanted(definition):
        return True
    return calls > 0 and any(_is_near((e, calls - 1, is_wanted), e) for e in _callees(definition))


def reaches_ranks(function: Scope) -> bool:
    return _is_near((function, _FOLLOWED, _is_about_ranks), function)


def is_worth_running(function: Scope) -> bool:
    """For its own sake. In a short file, a method shares the relevance of its class."""
    if not _is_short(function.module):
        is_telling = _has_words(function, f"{_WHO}|{_ACTS}")
        return is_telling or _is_near((function, _NEAR, _communicates), function)
    unit = function.parent if function.parent and function.parent.is_class else function
    return _is_near((unit, _NEAR, _is_about_ranks), unit) or _has_words(unit, _WORDS)


def names_ranks(definition: Scope) -> bool:
    return _names_ranks(definition, definition)
