"""torchvision's transforms and lists of them, as values that a dataset calls."""

import ast
import re
from collections.abc import Iterable
from typing import NamedTuple

from codedag_lint.analysis import names
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.objects import Callee, Frame, Instance, Items, Supplied, Value, Values
from codedag_lint.analysis.tails import marks
from codedag_lint.analysis.tails.steps import PRESET, Role, Step, transform_step
from codedag_lint.analysis.workers import library_arguments

#: The classes of `torchvision.datasets` whose samples are `(transform(image), target)`.
TRANSFORM_LAST = frozenset({
    "CIFAR10", "CIFAR100", "CLEVRClassification", "Caltech101", "Caltech256", "CelebA",
    "Country211", "DTD", "DatasetFolder", "EuroSAT", "FGVCAircraft", "FakeData", "Flickr30k",
    "Flickr8k", "Flowers102", "Food101", "GTSRB", "INaturalist", "ImageFolder", "ImageNet",
    "Imagenette", "LFWPeople", "PCAM", "RenderedSST2", "SBU", "STL10", "SUN397", "SVHN",
    "StanfordCars", "WIDERFace",
})  # fmt: skip
_HOMES = ("torchvision.transforms.", f"{names.OPS}.torchvision.transforms.")
#: The weights of other tasks, which have modules of their own, have other presets.
_PRESET = re.compile(
    r"torchvision\.models\.(?!detection|segmentation|video|optical_flow).*_Weights\.\w+\.transforms"
)


class Member(NamedTuple):
    where: Supplied
    values: Values
    #: It is added to the list under some condition.
    is_optional: bool


def _library_name(value: Value) -> str:
    maker = value.maker if isinstance(value, Instance) else getattr(value, "target", None)
    return maker.name if isinstance(maker, names.External) else ""


def members(value: Value, evaluator: Evaluator) -> list[Member]:
    """What a `Compose`, a `Sequential` or a `Lambda` calls, in order. Empty for any other value."""
    name = _library_name(value)
    if not (isinstance(value, Instance) and value.arguments):
        return []
    if name == "torch.nn.Sequential":
        return [Member(e, evaluator.values(*e), False) for e in value.arguments.positional]
    if not name.startswith(_HOMES):
        return []
    given = value.arguments.everything[:1]
    if name.endswith(".Lambda") and ".v2." not in name:
        return [Member(each, evaluator.values(*each), False) for each in given]
    lists = evaluator.all_values(given) if name.endswith(".Compose") else ()
    entries = (entry for each in lists if isinstance(each, Items) for entry in each.entries)
    return _listed(entries, evaluator)


def looped_lists(call: ast.Call, frame: Frame, evaluator: Evaluator) -> list[list[Member]]:
    """For the call in `for t in transforms: image = t(image)`, each list that the loop may take."""
    scope = frame.scope
    statement = scope.parents[call]
    match marks.callee(call, scope), statement, scope.parents.get(statement):
        case ast.Name(name), ast.Assign(), ast.For(ast.Name(target), items) if name == target:
            lists = evaluator.values(items, frame)
            if all(isinstance(each, Items) for each in lists):
                return [_listed(each.entries, evaluator) for each in lists if type(each) is Items]
    return []


def _listed(entries: Iterable[tuple[object, Supplied]], evaluator: Evaluator) -> list[Member]:
    return [
        Member(where, evaluator.values(*where), key is None and _is_conditional(where))
        for key, where in dict.fromkeys(entries)
    ]


def takes_several(value: Value) -> bool:
    """Whether it is v2's `Compose`, which gives a tuple for several inputs."""
    name = _library_name(value)
    return name.startswith(_HOMES) and name.endswith(".v2.Compose")


def given_transforms(dataset: Instance, evaluator: Evaluator) -> list[Supplied]:
    """What may be the `transform` of one of torchvision's datasets, whose position differs."""
    if not any(name.startswith("torchvision.datasets.") for name in dataset.library_names):
        return []
    given = library_arguments(dataset, evaluator)
    return given.get(None, "transform") or list(given.positional[1:])


def transforming_class(dataset: Instance) -> str:
    """The name of its base in `TRANSFORM_LAST`, if it has one."""
    own = (e for e in dataset.library_names if e.startswith("torchvision.datasets."))
    return next((n for e in own if (n := e.rpartition(".")[2]) in TRANSFORM_LAST), "")


def _is_conditional(where: Supplied) -> bool:
    return any(guards(where.node, where.frame.scope))


def preset_step(value: Value, where: Supplied) -> Step | None:
    """The end of a classifier's `weights.transforms()`. It crops first, so it only begins a run."""
    is_preset = isinstance(value, Instance) and _PRESET.fullmatch(_library_name(value))
    return Step(where.node, where.frame.scope, PRESET, Role.CAST, width=4) if is_preset else None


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
