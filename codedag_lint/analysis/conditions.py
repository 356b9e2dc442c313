"""The part of the evaluator that decides tests, so that dead branches are not followed."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Iterable

from codedag_lint.analysis.guards import guards
from codedag_lint.analysis.objects import (
    Constant,
    Frame,
    Supplied,
    Value,
    Values,
    is_of_project,
    union,
)


class Conditions(ABC):
    @abstractmethod
    def values(self, node: ast.expr, frame: Frame) -> Values: ...

    def all_values(self, supplied: Iterable[Supplied]) -> Values:
        return union([self.values(*each) for each in supplied])

    def may_run(self, node: ast.AST, frame: Frame) -> bool:
        """False if a condition that is constant in this frame keeps control away from `node`."""
        tests = guards(node, frame.scope)
        return all(self.truth(test, frame) in (None, outcome) for test, outcome in tests)

    def truth(self, test: ast.expr, frame: Frame) -> bool | None:
        """The outcome of a test, if it is the same for every value that it can see."""
        outcomes: set[bool | None]
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                inner = self.truth(operand, frame)
                return None if inner is None else not inner
            case ast.BoolOp(op, operands):
                outcomes = {self.truth(each, frame) for each in operands}
                if isinstance(op, ast.Or) in outcomes:
                    return isinstance(op, ast.Or)
            case ast.Compare(left, [ast.Is() | ast.Eq() as op], [ast.Constant(right)]) | (
                ast.Compare(left, [ast.IsNot() | ast.NotEq() as op], [ast.Constant(right)])
            ):
                same = [self.equals(each, right) for each in self.values(left, frame)]
                outcomes = {e if e is None else e == isinstance(op, ast.Is | ast.Eq) for e in same}
            case ast.Name() | ast.Attribute() | ast.Constant() | ast.Call():
                outcomes = {self._is_true(each) for each in self.values(test, frame)}
            case _:
                return None
        return outcomes.pop() if len(outcomes) == 1 else None

    def _is_true(self, value: Value) -> bool | None:
        if isinstance(value, Constant):
            return bool(value.value)
        return True if self.equals(value, None) is False else None

    def equals(self, value: Value, constant: object) -> bool | None:
        if isinstance(value, Constant):
            return None if "{}" in str(value.value) else value.value == constant
        return False if constant is None and is_of_project(value) else None
