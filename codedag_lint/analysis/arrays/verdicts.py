"""Whether one operation can move, how faithfully, and what `--fix` may do about it."""

import ast
from dataclasses import dataclass, replace
from enum import Enum, auto

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import has_unpacking
from codedag_lint.analysis.arrays.elements import FLOAT, INTEGER, input_element
from codedag_lint.analysis.arrays.keeping import uses
from codedag_lint.analysis.arrays.kinds import input_kind, kind
from codedag_lint.analysis.arrays.matching import PILLOW_METHOD, Operation
from codedag_lint.analysis.arrays.pipelines import has_image_steps
from codedag_lint.analysis.arrays.precision import Amplifier, Within, amplifier
from codedag_lint.analysis.arrays.sizes import is_tiny
from codedag_lint.analysis.members import is_own_attribute
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Spot, key_of
from codedag_lint.catalog.opspec import OpSpec, Parity, Variant

_COMPILERS = (
    "numba.", "torch.jit.script", "torch.compile", "jax.jit", "tensorflow.function", "cython.",
)  # fmt: skip
_COMPILING_WORDS = ("numba", "jit", "compile", "tensorflow", "cython")
#: Past this many levels, nested calls would near the parser's limit of 200 brackets.
_MAX_NESTING = 60


class Outcome(Enum):
    SAFE = auto()
    UNSAFE = auto()
    #: Worth reporting, but there is no fix.
    BY_HAND = auto()
    STAYS = auto()


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    #: Why it stays, has no fix, or is unsafe, as a clause.
    reason: str = ""
    #: The worst parity that the rewritten call can have.
    parity: Parity = Parity.NONE
    tolerance: str = ""
    #: The keyword that the rewritten call needs: `exact`, `approximate` or none.
    flag: str = ""
    amplifier: Amplifier | None = None
    #: It gets `exact`, and has no exact kernel for its input.
    is_idle: bool = False


def own_spec(source: str, scope: Scope) -> OpSpec | None:
    """The user's spec of a function, or of its module."""
    specs = scope.module.project.own_specs
    return specs.get(source) or specs.get(f"{source.rpartition('.')[0]}.*") if specs else None


def is_bulk(operation: Operation) -> bool:
    """Whether the operation works on an image, a waveform or a spectrogram."""
    if operation.is_pipeline:
        return has_image_steps(operation)
    if operation.migrated or operation.spec.takes:
        return not any(is_tiny(node, operation.scope) for node, _ in operation.inputs[:1])
    if operation.creates:
        takers = [] if is_tiny(operation.node, operation.scope) else uses(operation).takers
        return any(map(is_bulk, takers))
    found = input_kind(operation)
    return found not in ("", "pillow") or bool(kind(Spot(operation.node, operation.scope)))


def verdict(operation: Operation, within: Within = None) -> Verdict:
    """With `within`, it holds only for the program that is made of those files."""
    spec = operation.spec
    if own := own_spec(operation.name, operation.scope):
        return Verdict(Outcome.STAYS, own.notes or "the project has its own OpSpec for it")
    if not spec.migratable:
        return Verdict(Outcome.STAYS, spec.notes)
    if not is_bulk(operation):
        return Verdict(Outcome.STAYS, "nothing shows that its input is an image or audio")
    if compiler := _compiler(operation.scope):
        outcome = Outcome.BY_HAND if operation.is_media else Outcome.STAYS
        return Verdict(outcome, f"the function is compiled by `{compiler}`")
    if not spec.kernel:
        return Verdict(Outcome.BY_HAND, f"no kernel reproduces `{spec.source}`")
    modes = _modes(operation)
    listed = {mode for variant in spec.variants for mode in variant.modes}
    if modes and (missing := [mode for mode in modes if mode not in listed]) == modes:
        return Verdict(Outcome.STAYS, f"no kernel reproduces `{missing[0]}`")
    variants = [v for v in spec.variants if not modes or set(modes) & set(v.modes)]
    found = _by_parity(operation, variants, modes, within)
    if found.outcome is not Outcome.STAYS and (obstacle := _obstacle(operation)):
        return replace(found, outcome=Outcome.BY_HAND, reason=obstacle, flag="")
    return found


def _by_parity(
    operation: Operation, variants: list[Variant], modes: list[str], within: Within
) -> Verdict:
    if all(each.integer is each.floating is Parity.EXACT for each in variants):
        return Verdict(Outcome.SAFE, parity=Parity.EXACT)
    element = input_element(operation)
    parities = {each.integer for each in variants if element != FLOAT}
    parities |= {each.floating for each in variants if element != INTEGER}
    if parities == {Parity.NONE}:
        return Verdict(Outcome.STAYS, f"no kernel reproduces it for {element} input")
    # Where the mode is chosen at run time, an approximate one just runs the original.
    # So does a float image, where the type is not known and the integer kernel is exact.
    may_be_exact = element != FLOAT and variants[0].integer is Parity.EXACT
    is_settled = parities == {Parity.APPROXIMATE} or (len(variants) == 1 and not may_be_exact)
    if Parity.APPROXIMATE in parities and is_settled:
        what = f"`{modes[0]}`" if modes else "its kernel"
        tolerance = ", or ".join(dict.fromkeys(each.tolerance for each in variants))
        reason = f"{what} is only within {tolerance}"
        return Verdict(Outcome.UNSAFE, reason, Parity.APPROXIMATE, tolerance, "approximate")
    if Parity.CLOSE not in parities:
        return Verdict(Outcome.SAFE, parity=Parity.EXACT)
    found = amplifier(operation, thorough=element == FLOAT, within=within)
    if found is None:
        return Verdict(Outcome.SAFE, parity=Parity.CLOSE)
    if element == FLOAT and found.seen and operation.spec.returns != "value":
        reason = "its float result is then rounded or compared"
        return Verdict(Outcome.UNSAFE, reason, Parity.APPROXIMATE, amplifier=found)
    is_idle = Parity.EXACT not in parities
    return Verdict(Outcome.SAFE, "", Parity.EXACT, flag="exact", amplifier=found, is_idle=is_idle)


def _modes(operation: Operation) -> list[str]:
    """The constants that the mode argument may be. Empty if they are not known."""
    spec, call = operation.spec, operation.node
    given = operation.arguments.get(spec.mode)
    if given is None:
        hidden = operation.through_partial or (isinstance(call, ast.Call) and has_unpacking(call))
        return [spec.default_mode] if spec.default_mode and not hidden else []
    is_pillow = spec.source.startswith("PIL.")
    if is_pillow and isinstance(given, ast.Constant) and isinstance(given.value, str):
        return [given.value]
    flags, found, home = [given], [], "PIL.Image." if is_pillow else "cv2."
    for node in flags:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr | ast.Add):
            flags += [node.left, node.right]
            continue
        symbols = names.meanings(node, operation.scope)
        known = [each.name for each in symbols if isinstance(each, names.External)]
        if not known or len(known) < len(symbols) or not all(n.startswith(home) for n in known):
            return []
        found += [name.rpartition(".")[2] for name in known]
    return found


def cannot_expand(operation: Operation) -> str:
    """What keeps `--fix` from writing any other call in its place."""
    compiler = _compiler(operation.scope)
    return f"the function is compiled by `{compiler}`" if compiler else _obstacle(operation)


def _obstacle(operation: Operation) -> str:
    """What keeps `--fix` from rewriting an operation that has a kernel."""
    if operation.through_partial:
        return "it is called through `functools.partial`"
    if operation.name in _patched(operation.scope.module.scope):
        return f"this file replaces `{operation.name}`, which `ops` would then call"
    if operation.spec.source.startswith(PILLOW_METHOD):
        if operation.receiver is None:
            return "it names the class, and `ops` would call a subclass's method"
        if unknown := operation.arguments.keys() - set(operation.spec.parameters):
            return f"Pillow's method has no parameter `{min(unknown)}`"
    scope: Scope | None = operation.scope
    node: ast.AST = operation.node
    around: list[ast.AST] = []
    while scope is not None:
        around += scope.ancestors(node)
        node, scope = scope.node, scope.parent
    if any(isinstance(each, ast.JoinedStr) for each in around):
        return "it is inside an f-string"
    if _overlaps_stand_in(operation):
        return "it would change syntax that this Python cannot read"
    if sum(isinstance(each, ast.expr) for each in around) > _MAX_NESTING:
        return "the expression is nested too deeply"
    return ""


def _overlaps_stand_in(operation: Operation) -> bool:
    """Whether it is in, or has in it, syntax such as an f-string of a newer Python."""
    source = operation.scope.module.source
    if not source.masked:
        return False
    _, start, end = source.place(operation.node)
    return any(first < end and start < last for first, last in source.masked)


@per_scope
def _patched(module_scope: Scope) -> set[str]:
    found = set()
    for scope in module_scope.module.scopes:
        stores = [
            node
            for node in scope.nodes(ast.Attribute)
            if isinstance(node.ctx, ast.Store) and not is_own_attribute(node, scope)
        ]
        found |= {names.dotted(node, scope) for node in stores}
        for call, name in names.library_calls(scope).items():
            if name == "builtins.setattr" and len(call.args) > 1:
                found.add(f"{names.dotted(call.args[0], scope)}.{key_of(call.args[1])}")
    return found


def _compiler(scope: Scope) -> str:
    """What compiles this function or one around it. Compiled code cannot call `ops`."""
    if scope.parent is None:
        return ""
    for decorator in scope.decorators:
        if name := _compiler_name(decorator, scope.parent):
            return name
    return _compiled_by_call(scope.module.scope).get(scope) or _compiler(scope.parent)


def _compiler_name(node: ast.expr, scope: Scope) -> str:
    symbol = names.resolve(node, scope)
    if symbol is None and isinstance(node, ast.Call):
        symbol = names.resolve(node.func, scope)
    while isinstance(symbol, names.Partial):
        symbol = symbol.target
    name = symbol.name if isinstance(symbol, names.External) else ""
    return name if name.startswith(_COMPILERS) else ""


@per_scope
def _compiled_by_call(module_scope: Scope) -> dict[Scope, str]:
    """The functions that are compiled as in `fast = numba.njit(slow)`."""
    found = {}
    text = module_scope.module.source.text
    for scope in module_scope.module.scopes if any(w in text for w in _COMPILING_WORDS) else ():
        for call in scope.nodes(ast.Call):
            if call.args and (name := _compiler_name(call.func, scope)):
                function = names.resolve(call.args[0], scope)
                if isinstance(function, Scope):
                    found[function] = name
    return found
