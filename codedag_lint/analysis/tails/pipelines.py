"""torchvision's transforms and lists of them, as values that a dataset calls."""

import ast
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.objects import Callee, Instance, Items, Supplied, Value, Values
from codedag_lint.analysis.tails.steps import Step, transform_step

_HOMES = ("torchvision.transforms.", f"{names.OPS}.torchvision.transforms.")


class Member(NamedTuple):
    where: Supplied
    values: Values
    #: It is added to the list under some condition.
    is_optional: bool


def _library_name(value: Value) -> str:
    maker = value.maker if isinstance(value, Instance) else getattr(value, "target", None)
    return maker.name if isinstance(maker, names.External) else ""


def members(value: Value, evaluator: Evaluator) -> list[Member]:
    """What a `Compose` or a `Lambda` calls, in order. Empty for any other value."""
    name = _library_name(value)
    if not (isinstance(value, Instance) and value.arguments and name.startswith(_HOMES)):
        return []
    given = value.arguments.everything[:1]
    if name.endswith(".Lambda") and ".v2." not in name:
        return [Member(each, evaluator.values(*each), False) for each in given]
    lists = evaluator.all_values(given) if name.endswith(".Compose") else ()
    entries = (entry for each in lists if isinstance(each, Items) for entry in each.entries)
    return [
        Member(where, evaluator.values(*where), key is None and _is_conditional(where))
        for key, where in dict.fromkeys(entries)
    ]


def _is_conditional(where: Supplied) -> bool:
    return any(guards(where.node, where.frame.scope))


def step_of(value: Value, where: Supplied) -> Step | None:
    """The step that a call of the value is. It is shown where the transform is made, if known."""
    name = _library_name(value)
    if name.rpartition(".")[2][:1].islower() != isinstance(value, Callee):
        return None
    arguments = value.arguments if isinstance(value, Instance) else None
    node, scope = where.node, where.frame.scope
    for argument, frame in arguments.everything[:1] if arguments else ():
        scope = frame.scope
        node = next(each for each in scope.ancestors(argument) if isinstance(each, ast.expr))
    return transform_step(name, node, scope)
