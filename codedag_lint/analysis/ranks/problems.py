"""The problems of a module: each function is run, and then its callers have their say."""

import ast
from typing import NamedTuple

from codedag_lint.analysis.arguments import is_decorated, positional_names
from codedag_lint.analysis.calls import call_sites
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.ranks import context, diagnosis, worlds
from codedag_lint.analysis.ranks.events import COLLECTIVES, POINT_TO_POINT, Event, Kind, Problem
from codedag_lint.analysis.ranks.invoking import Summary, telling_decorators
from codedag_lint.analysis.ranks.matching import is_partial, settle
from codedag_lint.analysis.ranks.messages import deadlocks
from codedag_lint.analysis.ranks.relevance import is_worth_running
from codedag_lint.analysis.ranks.running import Run, summary
from codedag_lint.analysis.ranks.settings import is_ruled_out
from codedag_lint.analysis.ranks.things import Function, Given
from codedag_lint.analysis.ranks.values import UNKNOWN
from codedag_lint.analysis.scopes import How, Scope

_MAX_LEVELS = 4
_MAX_CALLERS = 8


class _Outcome(NamedTuple):
    problems: dict[tuple[str, ast.AST], Problem]
    #: The events that only some ranks have.
    open: list[Event]
    ran: frozenset[Scope]


def _alone(scope: Scope) -> Summary:
    """With the parameters that its callers suggest, and through its decorators."""
    is_manager = is_decorated(scope, "contextmanager", "asynccontextmanager")
    if scope.parent is None or is_manager or not telling_decorators(scope):
        # The others are looked up when they are read, and many never are.
        rebound = [each[0] for each in scope.bindings.values() if len(each) > 1]
        known = {e.name: context.bound(e, Run.evaluate) for e in rebound if e.how is How.PARAMETER}
        return summary(scope, known, frozenset()) or Summary()
    run = Run(scope.parent, {})
    own = [scope.bindings[name][0] for name in positional_names(scope)]
    given = Given(tuple(context.bound(each, Run.evaluate) for each in own), complete=False)
    run.invoke(Function(scope), given, scope.decorators[0], in_place=False)
    return Summary(UNKNOWN, tuple(run.events), tuple(run.problems), ran=frozenset(run.ran))


@per_scope
def _outcome(scope: Scope) -> _Outcome:
    run = _alone(scope)
    events, found, _ = settle([each for each in run.events if each.kind is not Kind.YIELD])
    found += run.problems
    unmatched = [event for event in events if is_partial(event)]
    found += diagnosis.of_unmatched([e for e in unmatched if not is_ruled_out(e, Run.evaluate)])
    for event in events:
        if event.kind in COLLECTIVES and event.arguments and not is_partial(event):
            found += [e._replace(entrance=event.trail[0]) for e in diagnosis.of_arguments([event])]
    found += deadlocks(events, is_program=scope.parent is None)
    unmatched += [each for each in events if each.kind in POINT_TO_POINT]
    return _Outcome({(e.rule, e.site.node): e for e in reversed(found)}, unmatched, run.ran)


def _stands(key: tuple[str, ast.AST], scope: Scope, level: int = 0) -> bool:
    """Whether a problem is still there for some caller. Another call may complete the pattern."""
    sites = call_sites(scope) if scope.is_function and level < _MAX_LEVELS else ()
    callers = list(dict.fromkeys(at.host for _, at in sites if at.host is not scope))[:_MAX_CALLERS]
    informed = [each for each in callers if not each.is_class and scope in _outcome(each).ran]
    if not informed:
        return not _has_other_half(key, scope)
    return any(key in _outcome(e).problems and _stands(key, e, level + 1) for e in informed)


def _has_other_half(key: tuple[str, ast.AST], scope: Scope) -> bool:
    """`__enter__` and `__exit__`, or two hooks: a framework calls one and then the other."""
    problem = _outcome(scope).problems[key]
    own = [
        event
        for event in _outcome(scope).open
        if problem.site in event.trail or (event.guard and event.guard.exit == problem.site)
    ]
    if scope.parent is None or not own:
        return False
    siblings = [each for each in scope.parent.children.values() if each.is_function]
    for sibling in siblings:
        for other in _outcome(sibling).open if sibling is not scope else ():
            completes = not other.mask & own[0].mask and other.mask | own[0].mask == worlds.ALL
            if (
                completes
                and other.operation == own[0].operation
                and scope not in _outcome(sibling).ran
            ):
                return True
    return False


@per_scope
def problems(module_scope: Scope) -> list[Problem]:
    module = module_scope.module
    found: dict[tuple[str, ast.AST], Problem] = {}
    for scope in module.scopes:
        is_named = scope.is_function and not isinstance(scope.node, ast.Lambda)
        is_named = is_named and is_worth_running(scope)
        for key, problem in (
            _outcome(scope).problems.items() if is_named or not scope.parent else ()
        ):
            if key not in found and _stands(key, scope):
                found[key] = problem
    return list(found.values())
