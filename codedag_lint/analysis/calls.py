"""The call graph, in both directions."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import is_decorated
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.members import is_own_attribute
from codedag_lint.analysis.memo import per_scope, per_word, remembered
from codedag_lint.analysis.objects import Frame
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope

CallSite = tuple[ast.Call, Scope]

#: Of the files that mention a function's name, this many are opened to look for its callers.
MAX_CALLING_FILES = 12
_FEW_FILES = 6
#: What can follow a name that is called or renamed. A comment or a backslash may hide either.
_CALL_OR_ALIAS = re.compile(r"[\s)]*[(#\\]|\s+as\b")
#: Of depth. Less than that of `names`, which is asked in turn.
_RESERVE = 8
_NO_SCOPES: tuple[Scope, ...] = ()
_NO_SITES: tuple[CallSite, ...] = ()


class _EveryBranch(Evaluator):
    """Deciding tests is most of an evaluation's cost, and rarely changes what is called."""

    max_steps = 400

    def may_run(self, node: ast.AST, frame: Frame) -> bool:
        return True

    def truth(self, test: ast.expr, frame: Frame) -> bool | None:
        return None


@remembered(_NO_SCOPES, reserve=_RESERVE)
def static_callees(call: ast.Call, scope: Scope) -> tuple[Scope, ...]:
    """The project's functions that a call may run, whoever called the code around it."""
    symbol = names.called_symbols(scope)[call]
    if isinstance(symbol, names.External):
        return ()
    if isinstance(symbol, Scope) and symbol.is_function:
        return (symbol,)
    if methods := own_methods(call, scope):
        return methods
    evaluator = _EveryBranch()
    return tuple(dict.fromkeys(e.scope for e in evaluator.entered(call, evaluator.frame(scope))))


def own_methods(call: ast.Call, scope: Scope) -> tuple[Scope, ...]:
    """What `self.name(...)` runs, if that is a plain method of the class or of a base."""
    method = scope.host
    if not isinstance(call.func, ast.Attribute) or not is_own_attribute(call.func, method):
        return ()
    assert method.parent
    found = names.member(method.parent, call.func.attr, scope.module)
    return tuple(
        each
        for each in found
        if isinstance(each, Scope) and each.is_function and not is_decorated(each, "property")
    )


@per_word
def _calls_by_name(scopes: Sequence[Scope]) -> dict[str, list[CallSite]]:
    table: defaultdict[str, list[CallSite]] = defaultdict(list)
    for scope in scopes:
        for call in scope.nodes(ast.Call):
            table[trees.last_name(call.func)].append((call, scope))
    return table


@per_word
def _renamings(scopes: Sequence[Scope]) -> dict[str, list[str]]:
    table: defaultdict[str, list[str]] = defaultdict(list)
    for scope in scopes:
        for alias in scope.nodes(ast.alias):
            if alias.asname and alias.asname != alias.name:
                table[alias.name].append(alias.asname)
    return table


def calls_named(name: str, module: Module) -> list[CallSite]:
    """The calls in a module that look as if they were of something called or imported as `name`."""
    spellings = (name, *_renamings(module.scope, (name,)).get(name, ()))
    table = _calls_by_name(module.scope, spellings)
    return [site for each in spellings for site in table.get(each, ())]


def modules_mentioning(module: Module, *words: str, calling: Sequence[str] = ()) -> list[Module]:
    """The other modules that may import this one and have all the words, the nearest first.

    With `calling`, one that plainly calls none of those names is not parsed, and is left out.
    """
    paths = frozenset.intersection(*map(module.mentioning, words)) - {module.path}
    if len(paths) > _FEW_FILES:
        # A common name: a file that means ours also names our module or a package around it.
        homes = {module.path.stem, module.path.parent.name, *module.layout.package}
        paths = frozenset().union(*(paths & module.mentioning(home) for home in homes))
    own = module.path.parts

    def distance(path: Path) -> tuple[int, tuple[str, ...]]:
        return -sum(a == b for a, b in zip(own, path.parts, strict=False)), path.parts

    nearest = sorted(filter(module.may_be_imported_by, paths), key=distance)[:MAX_CALLING_FILES]
    if calling:
        nearest = [path for path in nearest if _may_call(module.text_of(path), calling)]
    return [found for path in nearest if (found := module.open(path))]


def _may_call(text: str, wanted: Sequence[str]) -> bool:
    """False only if `calls_named` would find nothing."""
    for name in wanted:
        start = text.find(name)
        while start >= 0:
            is_other = text.endswith("def ", 0, start) or text[start - 1 : start].isidentifier()
            if not is_other and _CALL_OR_ALIAS.match(text, start + len(name)):
                return True
            start = text.find(name, start + 1)
    return False


def call_sites(function: Scope) -> tuple[CallSite, ...]:
    """The calls of a function that can be found, in its own file and in the rest of the project."""
    return _call_sites(function, function)


@remembered(_NO_SITES, reserve=_RESERVE)
def _call_sites(function: Scope, _scope: Scope) -> tuple[CallSite, ...]:
    assert function.parent
    module, owner, name = function.module, function.parent, function.name
    if not owner.is_class:
        local = owner.parent is not None or isinstance(function.node, ast.Lambda)
        others = [] if local else modules_mentioning(module, name, calling=[name])
        candidates = [site for each in (module, *others) for site in calls_named(name, each)]
    elif name == "__init__":
        wanted = (owner.name, "__init__", "cls")
        modules = [module, *modules_mentioning(module, owner.name, calling=wanted)]
        candidates = [site for e in modules for each in wanted for site in calls_named(each, e)]
    elif name in ("__call__", "forward"):
        modules = [module, *modules_mentioning(module, owner.name, calling=[owner.name])]
        candidates = [site for each in modules for site in _calls_of_objects(owner, each)]
    else:
        modules = [module, *modules_mentioning(module, owner.name, name, calling=[name])]
        candidates = [site for each in modules for site in calls_named(name, each)]
    return tuple(site for site in candidates if _calls(site, function))


def _calls(site: CallSite, function: Scope) -> bool:
    call, scope = site
    if function.parent and function.parent.is_class:
        return function in static_callees(call, scope)
    return function in names.meanings(call.func, scope)


def _calls_of_objects(cls: Scope, module: Module) -> list[CallSite]:
    """The calls of whatever an instance of the class is assigned to."""
    found = []
    for making, scope in calls_named(cls.name, module):
        match scope.parents[making]:
            case ast.Assign([target]) | ast.AnnAssign(target):
                found += calls_named(trees.last_name(target), module)
            case ast.Call(function) as call if function is making:
                found.append((call, scope))
    return found


@remembered(_NO_SCOPES, reserve=_RESERVE)
def possible_callees(call: ast.Call, scope: Scope) -> tuple[Scope, ...]:
    """As `static_callees`, and also the functions that callers are seen to pass in."""
    if known := static_callees(call, scope):
        return known
    evaluator = _EveryBranch(call_sites)
    return tuple(dict.fromkeys(e.scope for e in evaluator.entered(call, evaluator.frame(scope))))


@per_scope
def near_call_sites(function: Scope) -> list[CallSite]:
    """The calls of a function by its name in its own file."""
    candidates = calls_named(function.name, function.module)
    return [site for site in candidates if _calls(site, function)]


def makings(cls: Scope) -> list[CallSite]:
    """The calls that make an instance of exactly this class."""
    modules = [cls.module, *modules_mentioning(cls.module, cls.name, calling=[cls.name])]
    candidates = [site for each in modules for site in calls_named(cls.name, each)]
    return [(call, scope) for call, scope in candidates if cls in names.meanings(call.func, scope)]
