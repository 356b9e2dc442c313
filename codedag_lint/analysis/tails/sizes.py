"""How many bytes a cut saves."""

import ast

from codedag_lint.analysis import trees
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import key_of
from codedag_lint.analysis.tails.following import Run

_SIZING = ("resize", "Resize", "CenterCrop", "RandomCrop", "RandomResizedCrop", "warpAffine")


def width(run: Run) -> int:
    """The bytes of each finished value, or 0 if no cast says. Arithmetic can only add to them."""
    return next((step.width for step in reversed(run.steps) if step.width), 0)


def pixels(run: Run) -> tuple[int, int] | None:
    """The size that is written out in the last resize or crop before the run, if there is one."""
    node, scope = run.steps[0].node, run.steps[0].scope
    in_list = run.steps[0].image is None
    siblings = getattr(scope.parents.get(node), "elts", [])
    calls = [call for call in (siblings if in_list else scope.nodes(ast.Call)) if _sizes(call)]
    earlier = [call for call in calls if trees.end(call) <= trees.end(node)]
    last = max(earlier, key=trees.end, default=None)
    if last is None or not (in_list or _is_only_way(last, scope)):
        return None
    for argument in last.args:
        sides = [key_of(each) for each in getattr(argument, "elts", [argument])]
        if len(sides) == 1 and trees.last_name(last.func).endswith("Crop"):
            sides *= 2
        match sides:
            case [int(first), int(second)] if first and second:
                return first, second
    return None


def _sizes(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and trees.last_name(node.func) in _SIZING


def _is_only_way(call: ast.Call, scope: Scope) -> bool:
    return not any(isinstance(each, ast.If | ast.IfExp) for each in scope.ancestors(call))
