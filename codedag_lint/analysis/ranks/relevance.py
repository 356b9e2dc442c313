"""Which code can have anything to do with ranks. The rest is never run."""

import ast
import re

from codedag_lint.analysis import names
from codedag_lint.analysis.calls import own_methods
from codedag_lint.analysis.memo import per_scope, remembered
from codedag_lint.analysis.scopes import How, Scope
from codedag_lint.catalog.finding import Position

_SIGNS = (
    "torch.distributed", "import distributed", "distributed import", "RANK", "get_rank", "_PROCID",
    "DistributedDataParallel", "SyncBatchNorm", "import accelerate", "from accelerate",
    "import lightning", "from lightning", "_lightning", "deepspeed", "torchmetrics",
)  # fmt: skip
_RANK = re.compile(r"rank\b ?(?:[=!<>]=|[>%]|in |not in )")
#: In a file longer than this, a function is run only if it or a callee has one of these words.
_LONG_FILE = 30_000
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


def _has_words(function: Scope) -> bool:
    source, node = function.module.source, function.node
    if len(source.text) < _LONG_FILE or not isinstance(
        node, ast.FunctionDef | ast.AsyncFunctionDef
    ):
        return True
    text = source.between(Position(node.lineno, 1), Position((node.end_lineno or 0) + 1, 1))
    return _WORDS.search(text.lower()) is not None or bool(function.module.project.roles)


def is_worth_running(function: Scope) -> bool:
    return _has_words(function) or reaches_ranks(function)


@remembered(False)
def _reaches_ranks(function: Scope, _scope: Scope) -> bool:
    if _has_signs(function.module.scope) and _has_words(function):
        return True
    for scope in function.walk():
        for call, symbol in names.called_symbols(scope).items():
            callees = (symbol,) if isinstance(symbol, Scope) else own_methods(call, scope)
            if any(_reaches_ranks(each, each) for each in callees):
                return True
    return False


def reaches_ranks(function: Scope) -> bool:
    return _reaches_ranks(function, function)


def names_ranks(definition: Scope) -> bool:
    return _names_ranks(definition, definition)
