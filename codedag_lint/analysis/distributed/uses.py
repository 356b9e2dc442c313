"""Recognises the torch.distributed APIs that a file names."""

import ast
import re
from collections import Counter

from codedag_lint.analysis import names
from codedag_lint.analysis.distributed.sites import unwrapped
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.distributed import by_name, is_distributed, lookup

# The word in code. In a licence header, another word follows it.
_MODULE = re.compile(r'distributed(?:(?<=\.distributed)|(?! +(?!as )[\w"]))')
#: What gives away a file that has the module, or a function of it, from another file.
_SIGNS = (
    "dist.", "c10d", "all_gather", "all_reduce", "all_to_all", "reduce_scatter", "barrier(",
    "broadcast(", "get_rank(", "get_world_size(", "_process_group(",
)  # fmt: skip


def full_name(definition: Scope) -> str:
    return ".".join(filter(None, (definition.module.name, definition.qualified_name)))


def api_name(symbol: names.Symbol) -> str:
    """The torch.distributed API that calling a symbol runs, or an empty string."""
    symbol = unwrapped(symbol)
    if isinstance(symbol, names.External):
        return symbol.name if is_distributed(symbol.name) else ""
    if isinstance(symbol, Scope) and is_distributed(name := full_name(symbol)):
        # Inside torch itself, an import leads to the definition.
        return name if lookup(name) else ""
    return ""


@per_scope
def mentions_distributed(module_scope: Scope) -> bool:
    """A look at the text alone. False means that the file calls none of torch.distributed."""
    text = module_scope.module.source.text
    return bool(_MODULE.search(text)) or any(sign in text for sign in _SIGNS)


def count_uses(module: Module) -> Counter[str]:
    """The file's own calls of torch.distributed, by class. It never reads torch's source."""
    counts: Counter[str] = Counter()
    if not mentions_distributed(module.scope):
        return counts
    for scope in module.scopes:
        for call in scope.nodes(ast.Call):
            # A name has several meanings where an import falls back on an older spelling.
            called = filter(None, map(api_name, names.meanings(call.func, scope)))
            if kinds := [(lookup(name) or by_name(name)).kind for name in called]:
                counts[max(kinds, key=lambda kind: kind.weight).value] += 1
    return counts
