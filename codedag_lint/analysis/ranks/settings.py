"""Paths that no run takes, because they need one setting to be both on and off.

A run does not know the settings, and goes both ways at each test of one. Only an event that is
about to be reported is checked here.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from codedag_lint.analysis import trees
from codedag_lint.analysis.arguments import is_method, passed
from codedag_lint.analysis.distributed.statements import hosted, path_of
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.ranks import context
from codedag_lint.analysis.ranks.events import Event, Site
from codedag_lint.analysis.scopes import How, Scope

_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.IsNot: ast.Is, ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.LtE: ast.Gt, ast.GtE: ast.Lt,
}  # fmt: skip


class _Fact(NamedTuple):
    """What has to hold for a step of the trail to be reached."""

    subject: ast.expr
    #: What it is compared with, and how. Empty for a test of its truth.
    question: str
    answer: bool
    step: int


def is_ruled_out(event: Event, evaluate: context.Evaluate) -> bool:
    """Whether the tests on the way to an event exclude each other, or the exit that is blamed."""
    trail = list(map(_hosted, event.trail))
    facts = [fact for step, site in enumerate(trail) for fact in _facts(site, step)]
    rivals = list(facts)
    leaving = event.guard.exit if event.guard else None
    for step, site in enumerate(trail):
        if leaving and leaving.scope is site.scope:
            # The exit is taken by other ranks, so only what all ranks share can exclude it.
            rivals += [e for e in _facts(leaving, step) if _is_shared(e, site.scope, evaluate)]
    return any(
        one.question == other.question
        and one.answer != other.answer
        and one.subject is not other.subject
        and (setting := _setting(one, trail)) is not None
        and setting == _setting(other, trail)
        and _stays(min(one, other, key=lambda e: (e.step, trees.start(e.subject))), trail)
        for one in facts
        for other in rivals
    )


def _hosted(site: Site) -> Site:
    node, scope = hosted(*site)
    assert isinstance(node, ast.expr | ast.stmt)
    return Site(node, scope)


def _is_shared(fact: _Fact, scope: Scope, evaluate: context.Evaluate) -> bool:
    is_attribute = isinstance(fact.subject, ast.Attribute)
    return is_attribute and not evaluate(fact.subject, scope).is_apart


def _facts(site: Site, step: int) -> Iterator[_Fact]:
    tests = list(guards(site.node, site.scope))
    for test, answer in tests:
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                tests.append((operand, not answer))
            case ast.BoolOp(op, values) if isinstance(op, ast.And) == answer:
                tests += [(each, answer) for each in values]
            case ast.Compare(left, [how], [ast.Constant(value)]):
                plain = _OPPOSITES.get(type(how), type(how))
                question = f"{plain.__name__} {value!r}"
                yield _Fact(left, question, answer == isinstance(how, plain), step)
            case ast.Name() | ast.Attribute():
                yield _Fact(test, "", answer, step)


def _setting(fact: _Fact, trail: list[Site]) -> object:
    """Equal for two spellings of one setting. A parameter is taken for what its caller passes."""
    step, parts = fact.step, path_of(fact.subject).split(".")
    while parts[0].isidentifier():
        scope = trail[step].scope
        owner = scope.owner(parts[0])
        bindings = owner.all_bindings(parts[0]) if owner else ()
        if len(bindings) != 1:
            break
        is_given = step and owner is scope and bindings[0].how is How.PARAMETER
        given = path_of(_argument(parts[0], scope, trail[step - 1])) if is_given else ""
        if given:
            step, parts = step - 1, given.split(".") + parts[1:]
        elif len(parts) == 1 or parts[-2] == "self":
            return bindings[0], *parts[1:]
        else:
            break
    # Options are handed about in many ways, and keep their name: `args.sync`, `self.args.sync`.
    return tuple(parts[-2:]) if len(parts) > 1 and parts[-2] != "self" else None


def _argument(parameter: str, function: Scope, caller: Site) -> ast.expr | None:
    call = caller.node
    if not isinstance(call, ast.Call) or trees.last_name(call.func) != function.name:
        return None
    if parameter == "self" and is_method(function) and isinstance(call.func, ast.Attribute):
        return call.func.value
    return passed(call, function).get(parameter)


def _stays(first: _Fact, trail: list[Site]) -> bool:
    """Whether nothing is seen to assign the setting after its first test."""
    subject, scope = first.subject, trail[first.step].scope
    if not isinstance(subject, ast.Attribute):
        return True
    if path_of(subject.value) == "self" and scope.parent and scope.parent.is_class:
        return context.is_fixed(scope.parent, subject.attr, scope)
    return not any(
        node.attr == subject.attr
        and isinstance(node.ctx, ast.Store)
        and (site.scope is not scope or trees.start(node) > trees.start(subject))
        for site in trail[first.step :]
        for node in site.scope.nodes(ast.Attribute)
    )
