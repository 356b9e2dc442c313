"""The findings of the two rules about APIs that torch has given up."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from codedag_lint.analysis.distributed import retired
from codedag_lint.catalog.distributed import Api, lookup
from codedag_lint.catalog.finding import Finding, Fix
from codedag_lint.checks._context import Context
from codedag_lint.checks._usage import place, report
from codedag_lint.codemod.renames import replace_api


def findings(context: Context, *, removed: bool) -> Iterator[Finding]:
    found = retired.mentions(context.module.scope)
    if not found:
        return
    target = context.options.target_torch or retired.newest_torch()
    applies = retired.is_removed if removed else retired.is_deprecated
    for mention in found:
        api, node, scope, _ = mention
        # A deprecated function warns when it is called. A removed one already fails to import.
        if not applies(api, target) or (isinstance(node, ast.alias) and not removed):
            continue
        new = retired.replacement(api, target)
        fix = replace_api(mention, new) if new else f"torch {_text(target)} has no replacement"
        if isinstance(fix, Fix) and not context.options.target_torch:
            fix = _for_any_torch(fix, lookup(new))
        yield report(
            context,
            f"`{api.name}` {_state(api, removed)}" + (f": use `{new}`" if new else ""),
            place(node, scope),
            fix=fix,
        )


def _for_any_torch(fix: Fix, new: Api | None) -> Fix:
    """The torch that runs the code is not known, as under pre-commit, and may lack a new name."""
    if new is None or new.added is None:
        return fix
    message = f"{fix.message}, which needs torch {_text(new.added)}: see --target-torch"
    return replace(fix, message=message, safe=False)


def _text(version: retired.Version) -> str:
    return ".".join(map(str, version))


def _state(api: Api, removed: bool) -> str:
    if removed:
        return f"was removed in torch {_text(api.removed)}" if api.removed else "was removed"
    if api.removed:
        return f"is deprecated, and gone in torch {_text(api.removed)}"
    return (
        f"is deprecated since torch {_text(api.deprecated)}" if api.deprecated else "is deprecated"
    )
