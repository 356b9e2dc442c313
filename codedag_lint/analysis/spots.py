"""The points of a program between which values are followed."""

import ast
from typing import NamedTuple

from codedag_lint.analysis.scopes import Binding, How, Scope

#: Keys into nested containers, outermost first. None stands for any index.
Keys = tuple[object, ...]
MAX_KEYS = 4


class Spot(NamedTuple):
    """An expression or a binding, and the keys under which it holds the value being followed."""

    node: ast.AST
    scope: Scope
    keys: Keys = ()

    @property
    def binding(self) -> Binding | None:
        # The target of `+=` is also a read, so the statement stands for the binding.
        node, scope = self.node, self.scope
        if type(node) is ast.AugAssign:
            return scope.binding_at.get(node.target)
        if type(node) is ast.Name and type(node.ctx) is ast.Load:
            return None
        binding = scope.binding_at.get(node)
        return None if binding is None or binding.how is How.AUGMENTED else binding


def spot_of(binding: Binding, keys: Keys = ()) -> Spot:
    node = binding.value if isinstance(binding.value, ast.AugAssign) else binding.node
    return Spot(node, binding.scope, keys)


def key_of(index: ast.expr | None) -> object:
    """A subscript that is a name or a position from the front, and None for any other."""
    known = isinstance(index, ast.Constant) and isinstance(index.value, int | str)
    return index.value if known and isinstance(index, ast.Constant) else None


def same_key(first: object, second: object) -> bool:
    """An index that is not known may be any position, but is not taken for a particular name."""
    if first is None or second is None:
        return not isinstance(first, str) and not isinstance(second, str)
    return first == second


def is_slicing(index: ast.expr) -> bool:
    """Whether a subscript takes a part of an array, and not an item of a container."""
    whole_axes = isinstance(index, ast.Constant) and index.value in (None, ...)
    return whole_axes or isinstance(index, ast.Slice | ast.Tuple)
