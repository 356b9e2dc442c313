"""Which code can have anything to do with ranks. The rest is never run."""

import ast
import re

from codedag_lint.analysis import names
from codedag_lint.analysis.calls import own_methods
from codedag_lint.analysis.memo import per_scope, remembered
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import How, Scope
from codedag_lint.catalog.finding import Position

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
_WORDS = re.compile(
    r"rank|dist(?:\b|_|ributed)|ddp|fsdp|all_?(?:reduce|gather|to_all)|barrier|broadcast_obj|world"
    r"|\.backward\(|_main|main_proc|master|primary|leader|global_zero|sync(?:_|hronize_)|accelerator"
)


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


@per_scope
def _has_words(definition: Scope) -> bool:
    node = definition.node
    if not isinstance(node, ast.stmt):
        return True
    span = Position(node.lineno, 1), Position((node.end_lineno or 0) + 1, 1)
    return _WORDS.search(definition.module.source.between(*span).lower()) is not None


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
def _is_near(key: tuple[Scope, int], _scope: Scope) -> bool:
    """Whether code that may act on ranks is no more than this many calls away."""
    definition, calls = key
    module = definition.module
    if _has_signs(module.scope) and (_is_short(module) or _has_words(definition)):
        return True
    return calls > 0 and any(_is_near((e, calls - 1), e) for e in _callees(definition))


def reaches_ranks(function: Scope) -> bool:
    return _is_near((function, _FOLLOWED), function)


def is_worth_running(function: Scope) -> bool:
    """For its own sake. In a short file, a method shares the relevance of its class."""
    owner = function.parent
    unit = owner if owner and owner.is_class and _is_short(function.module) else function
    return _has_words(unit) or _is_near((unit, _NEAR), unit)


def names_ranks(definition: Scope) -> bool:
    return _names_ranks(definition, definition)
