"""Proves the marks of a file again, since people edit rewritten code."""

import ast
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from codedag_lint.analysis import trees
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Keys
from codedag_lint.analysis.tails import lending, marks
from codedag_lint.analysis.tails.following import Follower, Obstacle, Run
from codedag_lint.analysis.tails.markable import is_generator
from codedag_lint.analysis.tails.obstacles import STORED, reason_for

_CALLS = ("defer", "step", "give", "store")


class Marked(NamedTuple):
    """The marks of one function."""

    scope: Scope
    #: Its calls of all marks but `accepts`.
    calls: list[ast.Call]
    declaration: ast.Call | None
    #: All that may become of the images that they defer.
    run: Run

    @property
    def obstacle(self) -> Obstacle | None:
        for step in self.run.steps:
            function = getattr(step.node, "func", None)
            if step.parts and not marks.mark(function, "step", step.scope):
                reason = f"goes to `{step.label}`, which is not called through `ops.tail.step`"
                return self.run.obstacle or Obstacle(step.node, step.scope, reason)
        stores = (Obstacle(each.node, each.scope, STORED) for each in self.run.wrappings)
        return self.run.obstacle or next(stores, None)


@per_scope
def marked_functions(module_scope: Scope) -> list[Marked]:
    module = module_scope.module
    scopes = module.scopes if ".tail." in module.source.text else []
    return [each for scope in scopes if scope.host.is_function for each in _marked(scope)]


def _marked(scope: Scope) -> Iterator[Marked]:
    calls = sorted(scope.nodes(ast.Call), key=trees.start)
    calls = [call for call in calls if any(marks.mark(call, n, scope) for n in _CALLS)]
    declaration = marks.declaration(scope) if scope.is_function else None
    if not calls and not declaration:
        return
    run = Run()

    follower = Follower(scope, run, partial(_passed, scope))
    for call in calls:
        parent = scope.parents[call]
        name = trees.last_name(call.func)
        if name == "defer":
            follower.value(call)
        elif name in ("give", "store"):
            if name == "give" and not _is_given_up(call, scope):
                run.absorb(Run(obstacle=Obstacle(call, scope, STORED)))
        elif isinstance(parent, ast.Call) and parent.func is call:
            follower.value(parent, marks.spared(call))
        else:
            run.absorb(
                Run(obstacle=Obstacle(call, scope, "comes from a `step` that is called later"))
            )
    for parameter, *keys in filter(None, marks.accepted(scope) if declaration else ()):
        follower.parameter(str(parameter), tuple(keys))
    if declaration and is_generator(scope):
        run.absorb(Run(obstacle=Obstacle(scope.node, scope, "is given to a generator")))
    inner = scope
    while inner.is_comprehension and inner.parent:
        exits, run.exits = run.exits, set()
        Follower(inner.parent, run, partial(_passed, inner.parent)).value(inner.node, exits)
        inner = inner.parent
    yield Marked(scope, calls, declaration, run)


def _is_given_up(gift: ast.Call, scope: Scope) -> bool:
    call = next(each for each in scope.ancestors(gift) if not isinstance(each, ast.keyword))
    return isinstance(call, ast.Call) and lending.may_give(gift.args[0], call, scope)


def _passed(scope: Scope, call: ast.Call, argument: ast.expr, keys: Keys) -> Run:
    if marks.mark(call.func, "step", scope):
        return Run()  # Its result is followed by itself.
    return Run(obstacle=Obstacle(argument, scope, reason_for(argument, scope, is_image=not keys)))
