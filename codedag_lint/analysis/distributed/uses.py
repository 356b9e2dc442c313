"""Recognises the torch.distributed APIs that a file names."""

import ast
from collections import Counter

from codedag_lint.analysis import names
from codedag_lint.analysis.distributed.sites import unwrapped
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.distributed import by_name, is_distributed, lookup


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


def count_uses(module: Module) -> Counter[str]:
    """The file's own calls of torch.distributed, by class. It never reads torch's source."""
    indirect = "partial" in module.source.text or module.layout.package[:1] == ("torch",)
    counts: Counter[str] = Counter()
    for scope in module.scopes:
        direct = names.library_calls(scope)
        called = list(filter(is_distributed, direct.values()))
        for call in scope.nodes(ast.Call) if indirect else ():
            if call not in direct and (symbol := names.resolve(call.func, scope)):
                called.append(api_name(symbol))
        counts.update((lookup(name) or by_name(name)).kind.value for name in called if name)
    return counts
