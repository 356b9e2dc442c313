"""What a class's body and methods say about the attributes of its instances."""

import ast

from codedag_lint.analysis.arguments import is_method, positional_names
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.trees import last_name


@per_scope
def self_name(function: Scope) -> str:
    """The name of a method's first parameter, and empty for any other scope."""
    return next(iter(positional_names(function)), "") if is_method(function) else ""


def is_own_attribute(node: ast.AST, method: Scope) -> bool:
    """Whether `node` is `self.something`."""
    return (
        isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.value.id == self_name(method)
    )


@per_scope
def stored_attributes(cls: Scope) -> dict[str, list[tuple[ast.expr, Scope]]]:
    """For each `self.name = value` in a class's own methods, the value and the method."""
    table: dict[str, list[tuple[ast.expr, Scope]]] = {}
    for method in cls.children.values():
        pairs: list[tuple[ast.expr, ast.expr]] = [
            (target, node.value) for node in method.nodes(ast.Assign) for target in node.targets
        ]
        pairs += [(node.target, node.value) for node in method.nodes(ast.AnnAssign) if node.value]
        for target, value in pairs:
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                pairs += zip(target.elts, value.elts, strict=False)
            elif isinstance(target, ast.Tuple) and _splits_dataset(value):
                pairs += [(each, value) for each in target.elts]
            elif isinstance(target, ast.Attribute) and is_own_attribute(target, method):
                table.setdefault(target.attr, []).append((value, method))
    return table


def _splits_dataset(value: ast.expr) -> bool:
    """Each part that `random_split` returns fetches as the whole does."""
    return isinstance(value, ast.Call) and last_name(value.func) == "random_split"


@per_scope
def constructor_calls(method: Scope) -> list[ast.Call]:
    """Its calls of some `__init__`."""
    return [call for call in method.nodes(ast.Call) if last_name(call.func) == "__init__"]


def declared_fields(cls: Scope) -> list[str]:
    """The annotated names of a class body, which are a dataclass's parameters."""
    targets = [node.target for node in cls.nodes(ast.AnnAssign)]
    return [target.id for target in targets if isinstance(target, ast.Name)]


@per_scope
def attribute_reads(cls: Scope) -> dict[str, list[tuple[ast.Attribute, Scope]]]:
    """Each read of `self.name` in a class's own methods."""
    table: dict[str, list[tuple[ast.Attribute, Scope]]] = {}
    for method in cls.children.values():
        for node in method.nodes(ast.Attribute):
            if isinstance(node.ctx, ast.Load) and is_own_attribute(node, method):
                table.setdefault(node.attr, []).append((node, method))
    return table
