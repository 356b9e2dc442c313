"""Matches the instructions of code that has no probes with the operations in its source."""

import ast
import dis
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from types import CodeType
from typing import Any, NamedTuple

from codedag_lint.tracing import syntax
from codedag_lint.tracing.guards import Guard
from codedag_lint.tracing.probes import Site
from codedag_lint.tracing.shapes import ATTRIBUTE, AUGMENTED, CALL, GET, OPERATOR, SET

#: The instructions that carry out each form.
_OPCODES = {
    CALL: ("CALL", "CALL_KW", "CALL_FUNCTION_EX"),
    OPERATOR: ("BINARY_OP", "COMPARE_OP", "UNARY_NEGATIVE", "UNARY_INVERT"),
    AUGMENTED: ("BINARY_OP",),
    GET: ("BINARY_SUBSCR", "BINARY_SLICE", "BINARY_OP"),
    SET: ("STORE_SUBSCR", "STORE_SLICE"),
    ATTRIBUTE: ("LOAD_ATTR",),
}
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(eq=False)
class Statement:
    """A simple statement, or the head of a compound one."""

    node: ast.stmt

    @cached_property
    def guards(self) -> dict[ast.AST, Guard]:
        """One for each operation, or for the definition that it is."""
        is_definition = isinstance(self.node, DEFINITIONS)
        nodes = (e for e in _own(self.node) if is_definition or syntax.form_of(e) is not None)
        return {node: Guard() for node in nodes}

    @cached_property
    def store(self) -> tuple[ast.expr, ast.expr] | None:
        """A value, and an expression that finds it after the statement."""
        match self.node:
            case (
                ast.Assign(value=value, targets=[target, *_])
                | ast.AnnAssign(value=ast.expr() as value, target=target)
            ):
                return value, target
            case ast.Expr(value=ast.Call(func=ast.Attribute(owner, "append"), args=[value])):
                return value, ast.Subscript(owner, ast.Constant(-1))
        return None


class Work(NamedTuple):
    node: Any
    operands: list[ast.AST]
    site: Site
    guard: Guard
    #: The offset of the next instruction.
    following: int
    #: The list comprehension whose element it computes, if any.
    element_of: ast.AST | None


class Step(NamedTuple):
    statement: Statement | None
    work: Work | None
    #: The instruction is of interest while one of these is on.
    guards: Sequence[Guard]


class Table(NamedTuple):
    #: It is held, so that its id stays its own.
    code: CodeType
    #: By offset.
    steps: dict[int, Step]
    rows: dict[int, list[Guard]]


class Source:
    def __init__(self, filename: str, lines: Sequence[str]) -> None:
        """Raises SyntaxError."""
        self._filename, self._lines = filename, lines
        self._tree = syntax.parse("".join(lines), filename)
        #: By the id of the code.
        self.tables: dict[int, Table] = {}

    def add_table(self, code: CodeType) -> None:
        instructions = list(dis.get_instructions(code))
        rows = {row for _, _, row in code.co_lines()}
        table = Table(code, {}, {})
        by_row: dict[int, list[Statement]] = {}
        operations: dict[object, tuple[Statement, Any]] = {}
        for statement in self._statements:
            node = statement.node
            if rows.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1)):
                continue
            found = {key: (statement, each) for key, each in _operations(node)}
            operations |= found
            for row in _rows(node) if found or isinstance(node, DEFINITIONS) else ():
                by_row.setdefault(row, []).append(statement)
        last = Step(None, None, ())
        for index, instruction in enumerate(instructions):
            at, before = instruction.positions or dis.Positions(), instructions[index - 1]
            around = by_row.get(at.lineno or 0, ())
            current, work = next((each for each in around if _has(each.node, at)), None), None
            # The call of `__exit__` may have the position of what made the context manager, and
            # the jump that ends a loop's body has that of its last statement.
            is_exit = before.opname == "LOAD_CONST" and before.positions == at
            if (instruction.opname, at) in operations and not is_exit:
                current, node = operations[instruction.opname, at]
                work = self._work(current, node, instructions[index + 1].offset)
            elif "JUMP" in instruction.opname and before.opname.startswith(("STORE", "POP_TOP")):
                current = None
            own = [work.guard] if work else []
            if current and isinstance(current.node, DEFINITIONS):
                own += current.guards.values()
            for row in _rows(current.node) if current and own else ():
                table.rows.setdefault(row, []).extend(own)
            guards = own + ([last.work.guard] if last.work else [])
            if last.statement and last.statement is not current:
                guards += last.statement.guards.values()
            last = Step(current, work, guards)
            if guards:
                table.steps[instruction.offset] = last
        self.tables[id(code)] = table

    def has_work_left(self, first_row: int, row: int) -> bool:
        """Whether the `with` block at `first_row` can still reach an operation that is awake."""
        nodes = [each.node for each in self._statements]
        around = [each for each in nodes if each.lineno <= row <= (each.end_lineno or 0)]
        blocks = [e for e in around if isinstance(e, ast.With) and first_row in _rows(e)]
        if not blocks:
            return True
        loops = (e for e in around if isinstance(e, ast.For | ast.AsyncFor | ast.While))
        start = min((each.lineno for each in loops if each.lineno > first_row), default=row)
        end = blocks[0].end_lineno or 0
        inside = (e for e in self._statements if first_row <= e.node.lineno <= end)
        statements = (each for each in inside if (each.node.end_lineno or 0) >= start)
        guards = (each.guards for each in statements if each.node is not blocks[0])
        return any(guard.on for each in guards for guard in each.values())

    @cached_property
    def _statements(self) -> list[Statement]:
        return [Statement(each) for each in ast.walk(self._tree) if isinstance(each, ast.stmt)]

    def _work(self, statement: Statement, node: Any, following: int) -> Work:
        store, form = statement.store, syntax.form_of(node)
        assert form is not None
        targets = syntax.target_names(store[1]) if store and store[0] is node else ()
        span, guard = syntax.span_of(node, self._filename, self._lines), statement.guards[node]
        operands = [slot.get() for slot, _ in syntax.operands_of(node)]
        site = Site(syntax.shape_of(node, form, span, targets), guard, is_root=False)
        lists = (each for each in _own(statement.node) if isinstance(each, ast.ListComp))
        element_of = next((each for each in lists if each.elt is node), None)
        return Work(node, operands, site, guard, following, element_of)


def _own(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run as part of this statement, in its frame or a comprehension's."""
    yield node
    if not isinstance(node, DEFINITIONS):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt | ast.Lambda | ast.GeneratorExp | ast.ExceptHandler):
                yield from _own(child)


def _operations(statement: ast.stmt) -> Iterator[tuple[object, Any]]:
    """Each operation, with the names and positions that its instruction may have."""
    for node in _own(statement):
        if (form := syntax.form_of(node)) is not None:
            at: Any = node.targets[0] if isinstance(node, ast.Assign) else node
            for name, (row, column) in product(_OPCODES[form], _starts(at)):
                yield (name, (row, at.end_lineno, column, at.end_col_offset)), node


def _starts(node: Any) -> Iterator[tuple[int, int]]:
    """In a chain of several lines, Python starts an attribute and its call at the name."""
    yield node.lineno, node.col_offset
    named = node.func if isinstance(node, ast.Call) else node
    if isinstance(named, ast.Attribute):
        yield named.end_lineno or 0, (named.end_col_offset or 0) - len(named.attr)


def _rows(node: ast.stmt) -> set[int]:
    if isinstance(node, DEFINITIONS):
        return {node.lineno}
    parts = [each for each in _own(node) if isinstance(each, ast.expr)]
    return set(range(node.lineno, max((e.end_lineno or 0 for e in parts), default=0) + 1))


def _has(node: ast.stmt, at: dis.Positions) -> bool:
    """Several statements may share a row."""
    body = getattr(node, "body", None)
    end = (body[0].lineno, body[0].col_offset) if body else (node.end_lineno, node.end_col_offset)
    return (node.lineno, node.col_offset) <= (at.lineno, at.col_offset or 0) < end
