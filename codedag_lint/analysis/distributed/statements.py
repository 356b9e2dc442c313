"""Where a node stands among the statements of its scope, and what is written in it."""

import ast
from collections.abc import Iterator
from itertools import pairwise

from codedag_lint.analysis import trees
from codedag_lint.analysis.scopes import Scope

Loop = ast.For | ast.AsyncFor | ast.While
_JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)


def hosted(node: ast.AST, scope: Scope) -> tuple[ast.AST, Scope]:
    """The node or, if it is in a comprehension, the outermost comprehension around it."""
    while scope.is_comprehension and scope.parent:
        node, scope = scope.node, scope.parent
    return node, scope


def around(node: ast.AST, scope: Scope) -> list[ast.AST]:
    """The nodes around `node` up to its function, class or module, innermost first."""
    return list(scope.host.ancestors(hosted(node, scope)[0]))


def is_within(node: ast.AST, scope: Scope, word: str) -> bool:
    """Whether a `with` around the node has `word` in its header, in any case."""
    blocks = (each for each in around(node, scope) if isinstance(each, ast.With))
    return any(word in words_in(*block.items) for block in blocks)


def loops_around(node: ast.AST, scope: Scope) -> list[Loop]:
    """The loops that repeat a node, innermost first."""
    chain = [hosted(node, scope)[0], *around(node, scope)]
    return [
        outer for inner, outer in pairwise(chain) if isinstance(outer, Loop) and inner in outer.body
    ]


def following(node: ast.AST, scope: Scope) -> Iterator[ast.stmt]:
    """The statements that control comes to after a node, up to a jump, and never going round."""
    inner = hosted(node, scope)[0]
    for outer in around(node, scope):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(outer, field, None)
            if isinstance(block, list) and inner in block:
                for statement in block[block.index(inner) + 1 :]:
                    yield statement
                    if isinstance(statement, _JUMPS):
                        return
        inner = outer


def path_of(node: ast.AST | None) -> str:
    """The text of a name, or of attributes and plain items of one. Empty for anything else."""
    parts = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            parts.append(f".{node.attr}")
        elif isinstance(node.slice, ast.Name | ast.Constant):
            parts.append(f"[{ast.unparse(node.slice)}]")
        else:
            return ""
        node = node.value
    return node.id + "".join(reversed(parts)) if isinstance(node, ast.Name) else ""


def words_in(*nodes: ast.AST) -> str:
    """The names, attributes and strings under some nodes, in lower case, for matching."""
    found = []
    for each in (each for node in nodes for each in ast.walk(node)):
        if isinstance(each, ast.Name | ast.Attribute):
            found.append(trees.last_name(each))
        elif isinstance(each, ast.Constant) and isinstance(each.value, str):
            found.append(each.value)
    return " ".join(found).lower()


def receiving_call(node: ast.AST, scope: Scope) -> ast.Call | None:
    """The call of which a node is an argument."""
    parent = scope.parents.get(node)
    if isinstance(parent, ast.keyword | ast.Starred):
        parent = scope.parents[parent]
    return parent if isinstance(parent, ast.Call) and parent.func is not node else None


def method_call(node: ast.AST, scope: Scope) -> tuple[str, ast.Call | None]:
    """The attribute that is taken of a node, if any, and the call of that attribute."""
    parent = scope.parents.get(node)
    if not isinstance(parent, ast.Attribute):
        return "", None
    call = scope.parents.get(parent)
    return parent.attr, call if isinstance(call, ast.Call) and call.func is parent else None
