"""Whether a torchvision `Compose` has steps that are worth moving."""

import ast

from codedag_lint.analysis import names
from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.analysis.trees import last_name

#: The transforms with a kernel, but for conversions, which pay only after one of these.
_IMAGE_STEPS = frozenset({
    "Resize", "CenterCrop", "RandomCrop", "RandomResizedCrop", "RandomRotation", "Pad",
    "RandomHorizontalFlip", "RandomVerticalFlip", "ColorJitter", "Grayscale", "RandomGrayscale",
})  # fmt: skip


def has_image_steps(pipeline: Operation) -> bool:
    """Where the list is built up elsewhere, any transform made in the same scope counts."""
    steps, scope = pipeline.arguments.get("transforms"), pipeline.scope
    calls = [call for call in scope.nodes(ast.Call) if _is_image_step(call, pipeline)]
    if isinstance(steps, ast.List | ast.Tuple) and all(isinstance(e, ast.Call) for e in steps.elts):
        return any(steps in scope.ancestors(call) for call in calls)
    return bool(steps and calls)


def _is_image_step(call: ast.Call, pipeline: Operation) -> bool:
    is_named = last_name(call.func) in _IMAGE_STEPS
    return is_named and names.dotted(call.func, pipeline.scope).startswith("torchvision.")
