"""Replaces a retired API. Each function gives a fix, or the reason why there is none."""

import ast
import re

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import has_unpacking
from codedag_lint.analysis.distributed.retired import Mention, is_renamed, mentions
from codedag_lint.analysis.exports import is_exported
from codedag_lint.analysis.flow import reads
from codedag_lint.analysis.source import SourceFile
from codedag_lint.catalog.finding import Edit, Fix, Position

#: Functions that took a list with one tensor for each GPU, and are otherwise their replacements.
_PER_GPU = {"all_reduce_multigpu": 4, "broadcast_multigpu": 4, "reduce_multigpu": 5}


def replace_api(mention: Mention, replacement: str) -> Fix | str:
    api, node, scope, _ = mention
    old, new = (name.rpartition(".")[2] for name in (api.name, replacement))
    source, parent = scope.module.source, scope.parents[node]
    call = parent if isinstance(parent, ast.Call) and parent.func is node else None
    if isinstance(node, ast.Attribute) and not names.dotted(node.value, scope):
        return "the name comes through another module"
    if old in _PER_GPU and isinstance(node, ast.Attribute) and call:
        return _single_tensor(call, _attribute(source, node, new), _PER_GPU[old], source)
    if not is_renamed(api):
        return "the replacement takes other arguments"
    if old == "_get_global_rank" and (call is None or call.keywords or mention.imported):
        return "the replacement names its parameters differently"
    if isinstance(node, ast.Attribute):
        return Fix(f"Use `{new}`", (_attribute(source, node, new),))
    return _imported(mention, old, new)


def _attribute(source: SourceFile, node: ast.Attribute, new: str) -> Edit:
    end = source.place(node).end
    return Edit(Position(end.row, end.column - len(node.attr)), end, new)


def _single_tensor(call: ast.Call, rename: Edit, shared: int, source: SourceFile) -> Fix | str:
    """`shared` is the number of leading parameters that the two functions have in common."""
    indexed = any(each.arg in ("src_tensor", "dst_tensor") for each in call.keywords)
    match call.args:
        case [ast.List([ast.Name() | ast.Attribute() | ast.Subscript() as tensor]) as listed, *_]:
            plain = not (indexed or has_unpacking(call) or len(call.args) > shared)
            if plain and "#" not in source.segment(listed):
                unwrap = Edit(*source.place(listed)[1:], source.segment(tensor))
                return Fix(f"Use `{rename.content}`", (rename, unwrap))
    return "the replacement takes one tensor, not a list"


def _imported(mention: Mention, old: str, new: str) -> Fix | str:
    """Renames the import, and with it every use."""
    binding, module = mention.imported, mention.scope.module
    assert binding and isinstance(binding.node, ast.alias)
    source = module.source
    start = source.place(binding.node).start
    edits = [Edit(start, Position(start.row, start.column + len(old)), new)]
    if not binding.node.asname:
        uses = {name for name, _ in reads(binding)}
        plain = {each.node for each in mentions(module.scope) if each.imported is binding}
        if not uses <= plain or len(binding.scope.all_bindings(old)) > 1:
            return "some uses of the name are for other versions of torch"
        if re.search(rf"(?<![\w.]){new}\b", source.text):
            return f"the file already has a `{new}`"
        if binding.scope.parent is None and is_exported(old, module):
            return "other files import the name from this one"
        edits += [Edit(*source.place(name)[1:], new) for name in uses]
    return Fix(f"Use `{new}`", tuple(sorted(edits)))
