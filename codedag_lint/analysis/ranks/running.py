"""Runs one function for given arguments, within bounds, and remembers the outcome."""

import ast

from codedag_lint.analysis import trees
from codedag_lint.analysis.arguments import default_of, is_decorated, positional_names
from codedag_lint.analysis.memo import MAX_DEPTH
from codedag_lint.analysis.ranks.invoking import Summary
from codedag_lint.analysis.ranks.matching import settle
from codedag_lint.analysis.ranks.state import Variables
from codedag_lint.analysis.ranks.statements import Statements
from codedag_lint.analysis.ranks.things import Function, Given
from codedag_lint.analysis.ranks.values import ITEM, UNKNOWN, Mark, Value, joined, sequence
from codedag_lint.analysis.ranks.worlds import COUNT
from codedag_lint.analysis.scopes import Scope

#: A function is run for this many different arguments, and as many more for its flags alone.
MAX_CONTEXTS = 16
#: How much of `MAX_DEPTH` a run takes. Its stack is deeper than that of other questions.
_DEPTH = 6
_ANYWHERE = frozenset({"any"})


class Run(Statements):
    @staticmethod
    def evaluate(node: ast.expr, scope: Scope) -> Value:
        project = scope.module.project
        project.depth += _DEPTH // 2
        try:
            return Run(scope, {}).value(node) if project.depth < MAX_DEPTH else UNKNOWN
        finally:
            project.depth -= _DEPTH // 2

    def summarise(self, function: Function, given: Given, within: frozenset[str]) -> Summary | None:
        scope = function.scope
        variables = dict(function.captured) | _parameters(function, given)
        self.scope.module.touched.add(str(scope.module.path))
        return summary(scope, variables, within)

    def summary(self, given: Variables) -> Summary:
        node = self.scope.node
        if isinstance(node, ast.Lambda):
            self.finish(self.value(node.body))
        else:
            assert not isinstance(node, trees.Comprehension)
            self.block(node.body)
            if self.active:
                self.finish(Value((None,) * COUNT))
        events, problems = self.events, self.problems
        if not is_decorated(self.scope, "contextmanager", "asynccontextmanager"):
            events, more, _ = settle(events)
            problems += more
        result = self.result
        if len(self.scope.nodes(ast.Yield)) + len(self.scope.nodes(ast.YieldFrom)):
            result = Value(fields=((ITEM, joined(self.yielded).soft.pruned(2)),))
            result = result.marked(Mark.RAGGED if self.yields_unevenly else Mark.NONE)
        return Summary(
            result,
            tuple(events),
            tuple({(each.rule, each.site): each for each in reversed(problems)}.values()),
            tuple((n, v) for n, v in self.final.items() if self._is_changed(n, v, given)),
            tuple(
                each for each in self.exits if each.exit and isinstance(each.exit.node, ast.Call)
            ),
            frozenset(self.ran),
        )

    def _is_changed(self, name: str, value: Value, given: Variables) -> bool:
        bindings = self.scope.bindings.get(name, ())
        if name not in given or value == given[name] or not bindings:
            return False
        # After `x = x.to(device)` the name may still be the caller's object.
        return len(bindings) == 1 or (given[name].varies and not value.varies and self._keeps(name))

    def _keeps(self, name: str) -> bool:
        later = [each.value for each in self.scope.bindings[name][1:]]
        return all(
            isinstance(each, ast.AugAssign)
            or (
                isinstance(each, ast.Call)
                and trees.last_name(each.func) in ("to", "detach", "cuda")
            )
            for each in later
        )


def summary(scope: Scope, variables: Variables, within: frozenset[str]) -> Summary | None:
    """None if the function is running already, or too much else is."""
    memo = scope.module.memo[Run]
    known: dict[object, Summary | None] = memo.setdefault(scope, {})
    key = (tuple(variables.items()), within)
    if key not in known and len(known) >= MAX_CONTEXTS:
        flags = tuple((name, value) for name, value in variables.items() if _is_flag(value))
        if (flags, _ANYWHERE) not in known and len(known) >= 2 * MAX_CONTEXTS:
            flags = ()
        variables = {name: Value(thing=value.thing) for name, value in variables.items()}
        variables.update(flags)
        key = (flags, _ANYWHERE)
    if key in known:
        return known[key]
    project = scope.module.project
    if None in known.values() or project.depth + _DEPTH > MAX_DEPTH:
        return None
    known[key] = None
    project.depth += _DEPTH
    try:
        run = Run(scope, dict(variables))
        run.within = within
        known[key] = run.summary(variables)
    finally:
        project.depth -= _DEPTH
    return known[key]


def _is_flag(value: Value) -> bool:
    return isinstance(value.constant, bool)


def _parameters(function: Function, given: Given) -> Variables:
    scope = function.scope
    assert isinstance(scope.node, trees.Function) and scope.parent
    positional = (function.receiver, *given.positional) if function.receiver else given.positional
    own, arguments = positional_names(scope), scope.node.args
    variables = dict(zip(own, positional, strict=False))
    named = {*own, *(each.arg for each in arguments.kwonlyargs)}
    variables |= {name: value for name, value in reversed(given.keywords) if name in named}
    for name in sorted(named - set(variables)):
        default = default_of(scope, name) if given.complete else None
        variables[name] = Run.evaluate(default, scope.parent) if default else UNKNOWN
    # A known length is what says that `*args` and `**kwargs` hold nothing more.
    if arguments.vararg:
        rest = sequence(list(positional[len(own) :]))
        variables[arguments.vararg.arg] = rest if given.complete else Value(fields=rest.fields)
    if arguments.kwarg:
        others = tuple(pair for pair in given.keywords if pair[0] not in named)
        shape = ((len(others),),) * COUNT if given.complete else None
        variables[arguments.kwarg.arg] = Value(shape=shape, fields=others)
    return variables
