"""What the rules about the use of torch.distributed share.

Each of them imports its analysis only once a file is seen to need it, which keeps start-up short.
"""

import ast

from codedag_lint.analysis.distributed.uses import mentions_distributed
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.source import Located
from codedag_lint.catalog.finding import Finding, Fix, Place, Related
from codedag_lint.checks._context import Context

_MAX_QUOTED = 40


def mentions(context: Context, *words: str) -> bool:
    """Whether the file may use torch.distributed and, if there are words, has one of them."""
    module = context.module
    if not mentions_distributed(module.scope):
        return False
    return not words or any(word in module.source.text for word in words)


def place(node: ast.AST, scope: Scope) -> Place:
    assert isinstance(node, Located)
    return scope.module.source.place(node)


def related(message: str, node: ast.AST, scope: Scope) -> Related:
    return Related(message, place(node, scope))


def quoted(node: ast.expr, scope: Scope, otherwise: str) -> str:
    text = scope.module.source.segment(node)
    return otherwise if len(text) > _MAX_QUOTED or "\n" in text else f"`{text}`"


def report(
    context: Context,
    message: str,
    where: Place,
    *notes: Related,
    fix: Fix | str | None = None,
    anchor: Place | None = None,
) -> Finding:
    """`fix` may be the reason why there is none. `anchor` serves if `where` is in another file."""
    return context.rule.finding(
        message,
        where,
        related=notes,
        fix=fix if isinstance(fix, Fix) else None,
        refusal=fix if isinstance(fix, str) else None,
        anchor=None if where.path == context.module.path else anchor,
    )
