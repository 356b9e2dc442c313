"""Whether a run is worth a finding: it starts on an image, whose values are still narrow."""

import ast
import re

from codedag_lint.analysis import trees
from codedag_lint.analysis.arrays.elements import FLOAT, element
from codedag_lint.analysis.arrays.kinds import kind
from codedag_lint.analysis.flow import flow
from codedag_lint.analysis.scopes import How, Scope
from codedag_lint.analysis.spots import Spot
from codedag_lint.analysis.tails import marks
from codedag_lint.analysis.tails.following import Run
from codedag_lint.analysis.tails.steps import PRESET, Role, Step, step_at

_SCALES = frozenset({255, 127.5})
_OF_IMAGES = (
    "to_tensor", "ToTensor", "convert_image_dtype", "ConvertImageDtype", "ToDtype", PRESET,
)  # fmt: skip
_NOISES = ("rand", "randn", "random", "normal", "standard_normal", "uniform", "randint", "binomial")
_NARROWS = re.compile(r"uint8|fromarray|[tT]o_?(pil|PIL)|imencode")


def is_tensor_maker(step: Step) -> bool:
    return step.label == "torch.from_numpy"


def makes_tensor(run: Run) -> bool:
    return any(map(is_tensor_maker, run.steps))


def starts_wide(run: Run) -> bool:
    """Whether its first step widens values that are not known to be floats already."""
    first = run.steps[0]
    if not first.widens or first.image is None:
        return first.widens
    return element(Spot(marks.undeferred(first.image, first.scope), first.scope)) != FLOAT


def is_of_image(run: Run) -> bool:
    """Depth and flow are stored as images too. They are left out where there is a sign of them."""
    divisors = {number for step in run.steps for number in _divisors(step)}
    if divisors & _SCALES or any(step.label in _OF_IMAGES for step in run.steps):
        return True
    return run.obstacle is None and max(divisors, default=0) < 256 and _takes_image(run.steps[0])


def _divisors(step: Step) -> list[float]:
    """The numbers that a step divides by, as `/ 255` and `* (1 / 255)` do."""
    operation = step.label.strip("._=").rpartition(".")[2]
    skipped = step.image, getattr(step.node, "func", None)
    others = [each for each in trees.children(step.node) if each not in skipped]
    if operation in ("*", "mul", "multiply"):
        others = [each.right for each in others if isinstance(each, ast.BinOp)]
    elif operation not in ("/", "div", "divide", "true_divide"):
        return []
    constants = (n.value for each in others for n in ast.walk(each) if isinstance(n, ast.Constant))
    return [each for each in constants if isinstance(each, int | float)]


def adds_noise(step: Step) -> bool:
    """Whether its other operand is visibly drawn for each pixel."""
    if not isinstance(step.node, ast.BinOp | ast.AugAssign):
        return False
    others: list[ast.AST] = [each for each in trees.children(step.node) if each is not step.image]
    reads = [n for each in others for n in ast.walk(each) if isinstance(n, ast.Name)]
    bindings = (each for read in reads for each in flow(step.scope).definitions(read))
    others += [each.value for each in bindings if each.how is How.ASSIGNMENT and each.value]
    calls = (n for each in others for n in ast.walk(each) if isinstance(n, ast.Call))
    return any(
        trees.last_name(call.func) in _NOISES and _is_shape(argument)
        for call in calls
        for argument in (*call.args, *(each.value for each in call.keywords))
    )


def _is_shape(node: ast.expr) -> bool:
    node = node.value if isinstance(node, ast.Starred) else node
    is_size = isinstance(node, ast.Call) and trees.last_name(node.func) == "size" and not node.args
    return is_size or (isinstance(node, ast.Attribute) and node.attr == "shape")


def _takes_image(step: Step | None) -> bool:
    for _ in range(8):
        if step is None or step.image is None:
            break
        image = marks.undeferred(step.image, step.scope)
        if kind(Spot(image, step.scope)) in ("image", "pillow"):
            return True
        step = step_at(image, step.scope)
    return False


def wide_after(run: Run) -> set[ast.AST]:
    """The steps that get wide values from the run's first. A cast after arithmetic may get none."""
    found: set[ast.AST] = set()
    first = run.steps[0]
    around = set(first.scope.ancestors(first.node))
    for step in run.steps[1:]:
        if step.role is Role.NARROWING:
            break
        is_later_cast = step.role is Role.CAST and step.scope is first.scope
        if first.role is Role.CAST or not is_later_cast or step.node in around:
            found.add(step.node)
    return found


def downstream(start: ast.AST, scope: Scope) -> set[ast.AST]:
    """Roughly, the nodes whose values are made from that of `start` and are as wide."""
    reached: set[ast.AST] = set()
    pending = [start]
    for node in pending:
        for parent in scope.ancestors(node):
            if parent in reached or _loses_values(parent, scope):
                break
            reached.add(parent)
            if isinstance(parent, ast.stmt):
                pending += _readers(parent, scope)
                break
    return reached


def _loses_values(node: ast.AST, scope: Scope) -> bool:
    if isinstance(node, ast.Call):
        step = step_at(node, scope)
        is_narrowing = step is not None and step.role is Role.NARROWING
        return is_narrowing or bool(_NARROWS.search(f"{trees.last_name(node.func)}("))
    return isinstance(node, ast.Attribute) and node.attr in ("shape", "size", "dtype", "ndim")


def _readers(statement: ast.stmt, scope: Scope) -> list[ast.Name]:
    """The reads of the variables that a statement assigns to or puts something into."""
    match statement:
        case ast.Assign(targets):
            pass
        case ast.AnnAssign(target) | ast.AugAssign(target):
            targets = [target]
        case ast.Expr(
            ast.Call(ast.Attribute(ast.Name() as target, "append" | "extend" | "update"))
        ):
            targets = [target]
        case _:
            return []
    reads: list[ast.Name] = []
    for name in (n for each in targets for n in ast.walk(each) if isinstance(n, ast.Name)):
        is_bound = name in scope.binding_at
        bindings = [scope.binding_at[name]] if is_bound else flow(scope).definitions(name)
        later = (read for each in bindings for read in flow(scope).reads(each))
        if name.id != "self":
            reads += [read for read in later if is_bound or read.lineno > name.lineno]
    return reads
