"""Transforms that a dataset is given after it is made, as in `dataset.transform = ...`."""

import ast

from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.objects import Frame, Instance, Supplied, Values
from codedag_lint.analysis.workers import library_arguments

_PARTS = (".Subset", ".random_split")


def assigned_transforms(
    dataset: Instance, name: str, loading: Frame, evaluator: Evaluator
) -> list[Supplied]:
    """What the code that makes the dataset, or its loader, assigns to the attribute."""
    given = dataset.arguments.everything if dataset.arguments else []
    return [
        Supplied(statement.value, frame)
        for frame in dict.fromkeys([loading, *(each.frame for each in given)])
        for statement in frame.scope.nodes(ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Attribute)
        and target.attr == name
        and dataset in _owners(target.value, frame, evaluator)
        and evaluator.may_run(statement.value, frame)
    ]


def _owners(node: ast.expr, frame: Frame, evaluator: Evaluator) -> Values:
    values = evaluator.values(node, frame)
    if isinstance(node, ast.Attribute) and node.attr == "dataset":
        for part in _owners(node.value, frame, evaluator):
            if isinstance(part, Instance) and any(n.endswith(_PARTS) for n in part.library_names):
                values += evaluator.all_values(library_arguments(part, evaluator).everything[:1])
    return values
