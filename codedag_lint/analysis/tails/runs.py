"""Follows images through a function and through the functions and transforms that it calls."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import is_method, positional_names
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.objects import (
    UNKNOWN,
    Arguments,
    Constant,
    Frame,
    Instance,
    Supplied,
    Value,
    Values,
)
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.spots import Keys
from codedag_lint.analysis.tails import evidence, marks, pipelines
from codedag_lint.analysis.tails.assigned import assigned_transforms
from codedag_lint.analysis.tails.following import Follower, Obstacle, Run
from codedag_lint.analysis.tails.lending import Slot
from codedag_lint.analysis.tails.markable import is_generator, why_unmarkable
from codedag_lint.analysis.tails.obstacles import label, reason_for_call
from codedag_lint.analysis.tails.steps import Role, Step, step_at

_MAX_DEPTH = 5
_UNSEEN = Arguments(complete=False)


class Runs:
    def __init__(self, evaluator: Evaluator, loading: Frame) -> None:
        self._evaluator, self._loading = evaluator, loading
        self._begun: dict[Frame, list[Run]] = {}
        self._open: list[object] = []

    def begun_in(self, frame: Frame) -> list[Run]:
        """The runs that start in a function or below it and reach its result, or would."""
        if frame.scope in self._open or len(self._open) > _MAX_DEPTH:
            return []
        if frame not in self._begun:
            self._open.append(frame.scope)
            self._begun[frame] = self._sifted(frame)
            self._open.pop()
        return self._begun[frame]

    def _sifted(self, frame: Frame) -> list[Run]:
        """Leaves out the runs that start on values that are wide already."""
        scope, runs = frame.scope, []
        covered: set[ast.AST] = set()
        after: dict[ast.AST, Run] = {}
        for local, run in self._candidates(frame):
            conversion = run.conversion
            if blocked := after.get(local.node):
                if evidence.makes_tensor(run):
                    blocked.ending = blocked.ending or local
                continue
            if conversion and conversion.node in covered:
                continue
            if run.obstacle is None and run.exits and (reason := why_unmarkable(scope)):
                run.obstacle = Obstacle(scope.node, scope, reason)
            if run.obstacle is None and (
                noisy := next(filter(evidence.adds_noise, run.steps), None)
            ):
                run.obstacle = Obstacle(noisy.node, noisy.scope, "gets noise for each pixel")
            if run.obstacle is None and run.exits:
                runs.append(run)
                covered |= evidence.wide_after(run) if evidence.starts_wide(run) else set()
            elif run.obstacle and evidence.starts_wide(run) and evidence.is_of_image(run):
                reached = evidence.downstream(local.node, scope)
                if any(
                    isinstance(each, ast.Return | ast.Yield) or each is scope.node
                    for each in reached
                ):
                    runs.append(run)
                    after = dict.fromkeys(reached, run) | after
                    run.ending = (
                        None if run.ending and run.ending.scope is not scope else run.ending
                    )
        return runs

    def _candidates(self, frame: Frame) -> Iterator[tuple[Step, Run]]:
        """Each run with its first step in this function, in the order in which they happen."""
        scope, evaluator = frame.scope, self._evaluator
        nodes: list[ast.expr] = [
            *scope.nodes(ast.Call),
            *scope.nodes(ast.BinOp),
            *scope.nodes(ast.Subscript),
        ]
        nodes += [*scope.nodes(ast.ListComp), *scope.nodes(ast.DictComp)]
        for node in sorted(nodes, key=lambda each: (trees.end(each), -each.col_offset)):
            step = step_at(node, scope)
            if step and (
                step.widens or step.role is Role.AUGMENTING or evidence.is_tensor_maker(step)
            ):
                if evaluator.may_run(node, frame):
                    yield step, self._follower(frame, Run([step])).value(node)
            elif node in scope.children and evaluator.may_run(node, frame):
                for inner in self.begun_in(evaluator.frame(scope.children[node], outer=frame)):
                    yield self._continued(inner, Step(node, scope, "", Role.CALL), frame)
            elif not step and isinstance(node, ast.Call) and self._may_matter(node, frame):
                for inner in self._begun_by_call(node, frame):
                    yield self._continued(inner, _call_step(node, scope, inner.exits), frame)

    def _begun_by_call(self, call: ast.Call, frame: Frame) -> Iterator[Run]:
        evaluator, callee = self._evaluator, marks.callee(call, frame.scope)
        given, values = evaluator.arguments(call, frame), self._callees(call, frame)
        if isinstance(dataset := frame.receiver, Instance) and values == UNKNOWN:
            match callee:
                case ast.Attribute(ast.Call(ast.Name("super")), "__getitem__"):
                    transformed = self.begun_by_library(dataset)
                    yield from transformed[1] if transformed else ()
        for value in values:
            found = self.begun_by(value, given, Supplied(call, frame))
            yield from (
                map(_first, found) if call.args[1:] and pipelines.takes_several(value) else found
            )

    def _callees(self, call: ast.Call, frame: Frame) -> Values:
        """The evaluator misses what a library's class stores, and what is assigned outside."""
        evaluator, callee = self._evaluator, marks.callee(call, frame.scope)
        values = evaluator.values(callee, frame)
        match callee, frame.receiver:
            case ast.Attribute(ast.Name("self"), name), Instance() as dataset if (
                "transform" in name
            ):
                given = assigned_transforms(dataset, name, self._loading, evaluator)
                if not given and values == UNKNOWN and name == "transform":
                    given = pipelines.given_transforms(dataset, evaluator)
                return evaluator.all_values(given) if given else values
        return values

    def begun_by_library(self, dataset: Instance) -> tuple[Supplied, list[Run]] | None:
        """The transform with which torchvision's own `__getitem__` ends, and its runs."""
        if not pipelines.transforming_class(dataset):
            return None
        assigned = assigned_transforms(dataset, "transform", self._loading, self._evaluator)
        for where in assigned or pipelines.given_transforms(dataset, self._evaluator):
            values = self._evaluator.values(*where)
            if found := [run for value in values for run in self.begun_by(value, _UNSEEN, where)]:
                return where, [replace(_first(run), ending=None, borrowed=set()) for run in found]
        return None

    def _continued(self, inner: Run, local: Step, frame: Frame) -> tuple[Step, Run]:
        """A run of a callee or a comprehension, followed on from the step that gives its result."""
        run = Run([*inner.steps, local], set(inner.accepted), set(), inner.obstacle)
        run.wrappings += inner.wrappings
        follower = self._follower(frame, run)
        if isinstance(local.node, ast.Call):
            follower.lend(local.node, inner.borrowed)
        return local, follower.value(local.node, inner.exits)

    def _may_matter(self, call: ast.Call, frame: Frame) -> bool:
        scope = frame.scope
        is_dropped = isinstance(scope.parents[call], ast.Expr)
        if is_dropped or names.dotted(marks.callee(call, scope), scope):
            return False
        return self._evaluator.may_run(call, frame)

    def begun_by(self, value: Value, given: Arguments, where: Supplied) -> list[Run]:
        """The runs that a call of the value starts."""
        if step := pipelines.step_of(value, where) or pipelines.preset_step(value, where):
            return [Run([step], exits={()})] if step.widens else []
        if members := pipelines.members(value, self._evaluator):
            return self._begun_among(members, value)
        frames = self._evaluator.called(value, given, where.frame)
        plain = [each for each in frames if _is_plain_call(value, each.scope)]
        return [run for frame in plain for run in self.begun_in(frame)]

    def _begun_among(self, members: list[pipelines.Member], pipeline: Value) -> list[Run]:
        if pipeline in self._open:
            return []
        self._open.append(pipeline)
        runs: list[Run] = []
        for index, member in enumerate(members):
            for value in member.values:
                if runs and pipelines.preset_step(value, member.where):
                    continue  # It gets floats.
                for first in self.begun_by(value, _UNSEEN, member.where):
                    run = Run(exits=set(first.exits), borrowed=first.borrowed & {0})
                    run.absorb(first)
                    conversion = run.conversion
                    if not conversion or not any(conversion in each.steps for each in runs):
                        runs.append(self._through_all(run, members[index + 1 :]))
        self._open.pop()
        # Lists that are alternatives are seen as one, in which only the last is unobstructed.
        clear = [run for run in runs if run.obstacle is None]
        return clear if any(run.conversion for run in clear) else runs

    def _through_all(self, run: Run, members: list[pipelines.Member]) -> Run:
        for member in members:
            exits: set[Keys] = set()
            for keys in sorted(run.exits, key=repr) if run.obstacle is None else ():
                onward = self._taken_by(member.values, _UNSEEN, 0, keys, member.where)
                if onward.obstacle and member.is_optional:
                    onward = Run(exits={keys})
                run.absorb(onward)
                exits |= onward.exits
                run.borrowed |= onward.borrowed & {0}
            run.exits = exits
        return run

    def _follower(self, frame: Frame, run: Run) -> Follower:
        return Follower(frame.scope, run, partial(self._passed, frame, run, set()))

    def _passed(
        self,
        frame: Frame,
        run: Run,
        met: set[ast.Call],
        call: ast.Call,
        argument: ast.expr,
        keys: Keys,
    ) -> Run:
        """`step` finishes whatever the callee does not accept, so this only judges the gain."""
        scope, evaluator = frame.scope, self._evaluator
        values = self._callees(call, frame)
        slots: dict[ast.AST, Slot | None] = {each.value: each.arg for each in call.keywords}
        for position, each in enumerate(call.args):
            if isinstance(each, ast.Starred):
                break
            slots[each] = position
        given = evaluator.arguments(call, frame)
        inner = self._taken_by(values, given, slots.get(argument), keys, Supplied(call, frame))
        is_repeated = any(step.node is call for step in run.steps)
        is_absent = all(isinstance(each, Constant) for each in values) and any(guards(call, scope))
        if inner.obstacle and (is_repeated or is_absent or not evaluator.may_run(call, frame)):
            inner = Run(exits={keys})
        if call not in met and (slot := slots.get(argument)) is not None:
            first = run.steps[0] if is_repeated else None
            lists = pipelines.looped_lists(call, frame, evaluator)
            ahead = [self._after(first, each, given, Supplied(call, frame)) for each in lists]
            found = [
                self._in_the_way(each, given, slot, keys) for each in ahead if each is not None
            ]
            if found and all(found):
                inner = Run(obstacle=found[0])
        met.add(call)
        inner.steps.insert(0, _call_step(call, scope, inner.exits))
        return inner

    def _after(
        self, first: Step | None, members: list[pipelines.Member], given: Arguments, where: Supplied
    ) -> list[pipelines.Member] | None:
        """The members after the last that begins a run with this step. None if none does."""
        if first is None:
            return members
        for index, member in reversed(list(enumerate(members))):
            begun = (run for value in member.values for run in self.begun_by(value, given, where))
            if any(run.steps[0] == first for run in begun):
                return members[index + 1 :]
        return None

    def _in_the_way(
        self, members: list[pipelines.Member], given: Arguments, slot: Slot, keys: Keys
    ) -> Obstacle | None:
        """What stops an image in a loop over transforms, as long as it keeps its place."""
        for member in members:
            onward = self._taken_by(member.values, given, slot, keys, member.where)
            if onward.obstacle and not member.is_optional:
                return onward.obstacle
            if not onward.exits <= {keys, (slot, *keys)}:
                break
        return None

    def _taken_by(
        self,
        values: tuple[Value, ...],
        given: Arguments,
        slot: Slot | None,
        keys: Keys,
        where: Supplied,
    ) -> Run:
        """What those of the values that can take the image do with it."""
        runs = [self._taken(value, given, slot, keys, where) for value in values]
        whole = Run()
        for run in (each for each in runs if each and not each.obstacle and each.exits):
            whole.absorb(run)
            whole.exits |= run.exits
            whole.borrowed |= run.borrowed
        if not whole.exits:
            obstacles = (each.obstacle for each in runs if each and each.obstacle)
            node, scope = where.node, where.frame.scope
            function = marks.callee(node, scope) if isinstance(node, ast.Call) else node
            whole.obstacle = next(
                obstacles, Obstacle(node, scope, reason_for_call(function, scope))
            )
        return whole

    def _taken(
        self, value: Value, given: Arguments, slot: Slot | None, keys: Keys, where: Supplied
    ) -> Run | None:
        if step := pipelines.step_of(value, where):
            return Run([step], exits={()}) if slot == 0 and not keys else None
        members = pipelines.members(value, self._evaluator)
        frames = [] if members else self._evaluator.called(value, given, where.frame)
        key = frames[0] if frames else value
        if slot is None or key in self._open or len(self._open) > 2 * _MAX_DEPTH:
            return None
        self._open.append(key)
        try:
            if members:
                return self._through_all(Run(exits={keys}), members) if slot == 0 else None
            is_plain = len(frames) == 1 and _is_plain_call(value, frames[0].scope)
            return self._accepted(frames[0], slot, keys) if is_plain else None
        finally:
            self._open.pop()

    def _accepted(self, frame: Frame, slot: Slot, keys: Keys) -> Run | None:
        function = frame.scope
        positional = positional_names(function)[is_method(function) :]
        name = dict[Slot, str](enumerate(positional)).get(slot, slot)
        if name not in positional:
            return None
        if reason := why_unmarkable(function):
            return Run(obstacle=Obstacle(function.node, function, reason))
        run = Run(accepted={(function, (name, *keys))})
        return self._follower(frame, run).parameter(str(name), keys)


def _first(run: Run) -> Run:
    """With its result as the first item of a tuple."""
    return replace(run, exits={(0, *keys) for keys in run.exits})


def _is_plain_call(value: Value, function: Scope) -> bool:
    """Whether the call runs the function at once, with the arguments as they are written."""
    preset = getattr(value, "preset", None)
    is_partial = preset is not None and bool(preset.everything)
    return not (is_partial or function.name == "__init__" or is_generator(function))


def _call_step(call: ast.Call, scope: Scope, exits: set[Keys]) -> Step:
    name = label(marks.callee(call, scope), scope).strip("`")
    return Step(call, scope, name, Role.CALL, None, frozenset(exits) or marks.WHOLE)
