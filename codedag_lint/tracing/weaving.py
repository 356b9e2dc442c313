"""Puts probes into a module's syntax tree.

`y = f(x)` becomes `y = site.done(site.callee(f)(site.operand(x, 0))) if guard.on else f(x)`. The
probes are constants of the code, so no name is added to any namespace.
"""

import ast
from collections.abc import Sequence
from types import CodeType
from typing import Any, TypeVar

from codedag_lint.tracing import syntax
from codedag_lint.tracing.guards import Function, Guard
from codedag_lint.tracing.probes import Site
from codedag_lint.tracing.shapes import CALL

_Node = TypeVar("_Node", bound=ast.expr | ast.stmt)

_MARK = "\0codedag probe "
#: These run in a frame of their own, or at another time, so they get guards of their own.
_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_PAUSES = (ast.Yield, ast.YieldFrom, ast.Await)
#: Fields that are stored as text, matched as patterns, or read by compilers.
_UNTOUCHED = frozenset(("annotation", "returns", "pattern", "type_params", "decorator_list"))
#: A function under one of these decorators is compiled from its bytecode.
_COMPILERS = frozenset(("jit", "njit", "vectorize", "guvectorize", "cfunc", "stencil"))


class Weaver:
    def __init__(self, filename: str, lines: Sequence[str]) -> None:
        self._filename, self._lines = filename, lines
        self.probes: list[object] = []
        self._function: Function | None = None
        self._targets: dict[int, tuple[str, ...]] = {}

    def link(self, code: CodeType) -> CodeType:
        """Puts the probes in place of their marks, since `compile` takes only literals."""

        def linked(value: object) -> object:
            if type(value) is str and value.startswith(_MARK):
                return self.probes[int(value.removeprefix(_MARK))]
            return self.link(value) if type(value) is CodeType else value

        return code.replace(co_consts=tuple(map(linked, code.co_consts)))

    def _field(self, probe: object, name: str, at: ast.AST, store: bool = False) -> ast.Attribute:
        if not self.probes or self.probes[-1] is not probe:
            self.probes.append(probe)
        mark = _at(ast.Constant(f"{_MARK}{len(self.probes) - 1}"), at)
        return _at(ast.Attribute(mark, name, ast.Store() if store else ast.Load()), at)

    def _call(self, probe: object, name: str, at: ast.AST, *args: ast.expr) -> ast.Call:
        return _at(ast.Call(self._field(probe, name, at), list(args), []), at)

    def visit(self, node: Any) -> Any:
        """The node with its probes. It may be changed in place."""
        form = syntax.form_of(node)
        if form is not None:
            return self._guarded(node)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return self._definition(node)
        if type(node).__name__ == "TypeAlias":
            return node
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            self._name_results(node.value, syntax.target_names(target))
        function = self._function
        if isinstance(node, ast.Lambda | ast.GeneratorExp | ast.ClassDef):
            self._function = None
        self._visit_fields(node)
        self._function = function
        return self._with_function(node, function) if function else node

    def _name_results(self, value: ast.expr, names: tuple[str, ...]) -> None:
        if isinstance(value, ast.IfExp):
            self._name_results(value.body, names)
            self._name_results(value.orelse, names)
        elif isinstance(value, ast.Tuple) and len(value.elts) == len(names):
            for each, name in zip(value.elts, names, strict=True):
                self._name_results(each, (name,))
        else:
            self._targets[id(value)] = names

    def _visit_fields(self, node: ast.AST) -> None:
        for name, value in ast.iter_fields(node):
            if name in _UNTOUCHED:
                continue
            if name == "test" and isinstance(value, ast.Compare):
                self._visit_fields(value)  # It has one truth value, so it is no bulk work.
            elif isinstance(value, list):
                value[:] = [self.visit(v) if isinstance(v, ast.AST) else v for v in value]
            elif isinstance(value, ast.AST) and value._fields:
                setattr(node, name, self.visit(value))

    def _with_function(self, node: Any, function: Function) -> Any:
        if isinstance(node, ast.Return) and node.value and type(node.value) is not ast.Constant:
            told = self._call(function, "returned", node, node.value)
            node.value = _at(ast.IfExp(self._field(function, "open", node), told, node.value), node)
        elif isinstance(node, _PAUSES):
            value = node.value or _at(ast.Constant(None), node)
            node.value = self._either(function, "open", "paused", value)
            return self._either(function, "on", "resumed", node)
        return node

    def _either(self, function: Function, flag: str, probe: str, value: ast.expr) -> ast.expr:
        told = self._call(function, probe, value, value)
        return _at(ast.IfExp(self._field(function, flag, value), told, value), value)

    def _definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        decorators = (
            each.func if isinstance(each, ast.Call) else each for each in node.decorator_list
        )
        if any(syntax.label(each).rpartition(".")[2] in _COMPILERS for each in decorators):
            return node
        around = self._function
        function = self._function = Function(syntax.span_of(node, self._filename, self._lines))
        start = int(ast.get_docstring(node, clean=False) is not None)
        plain = _copied(node.body[start:]) if syntax.is_small_leaf(node) else None
        body = [self.visit(each) for each in node.body[start:]]
        self._function = around
        if body:
            at = _at(ast.Pass(), body[0])
            at.end_lineno, at.end_col_offset = at.lineno, at.col_offset
            enter, leave = (
                _at(ast.Expr(self._call(function, name, at)), at) for name in ("enter", "leave")
            )
            skipped = self._field(function, "skipped", at, store=True)
            count = _at(ast.AugAssign(skipped, ast.Add(), _at(ast.Constant(1), at)), at)
            first = ast.If(self._field(function, "on", at), [enter], [count])
            last = ast.If(self._field(function, "open", at), [leave], [])
            # An interrupt just after `enter` must still reach `leave`.
            whole: ast.stmt = _at(ast.Try([_at(first, at), *body], [], [], [_at(last, at)]), at)
            if plain:
                # Even reading each switch would double its time.
                is_awake = self._field(function, "is_awake", at)
                whole = _at(ast.If(is_awake, [whole], [count, *plain]), at)
            node.body[start:] = [whole]
        return node

    def _guarded(self, node: Any) -> Any:
        guard = Guard(self._function)
        probed = self._woven(node, guard, is_root=True)
        test = self._field(guard, "on", node)
        if isinstance(node, ast.stmt):
            return _at(ast.If(test, probed, [node]), node)
        return _at(ast.IfExp(test, probed, node), node)

    def _woven(self, node: Any, guard: Guard, is_root: bool = False) -> Any:
        """A probed copy. The original keeps only what has guards of its own."""
        twin = _twin(node)
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                pairs = [self._pair(each, guard) for each in value]
                value[:] = [plain for plain, _ in pairs]
                setattr(twin, name, [woven for _, woven in pairs])
            else:
                plain, woven = self._pair(value, guard)
                setattr(node, name, plain)
                setattr(twin, name, woven)
        form = syntax.form_of(node)
        if form is None:
            return twin
        span = syntax.span_of(node, self._filename, self._lines)
        shape = syntax.shape_of(node, form, span, self._targets.get(id(node), ()))
        return self._around(twin, Site(shape, guard, is_root))

    def _pair(self, node: Any, guard: Guard) -> tuple[Any, Any]:
        if not isinstance(node, ast.AST) or not node._fields:
            return node, node
        if isinstance(node, _SCOPES + _PAUSES):
            shared = self.visit(node)
            return shared, shared
        return node, self._woven(node, guard)

    def _around(self, node: Any, site: Site) -> Any:
        before: list[ast.stmt] = []
        result: ast.expr = _at(ast.Constant(None), node)
        for index, (slot, _) in enumerate(syntax.operands_of(node)):
            value = slot.get()
            number = _at(ast.Constant(index), value)
            if slot.field == "target":
                result = _at(ast.Name(value.id, ast.Load()), value)
                probe = self._call(site, "operand", value, result, number)
                before.append(_at(ast.Expr(probe), value))
            else:
                slot.set(self._call(site, "operand", value, value, number))
        if isinstance(node, ast.stmt):
            return [*before, node, _at(ast.Expr(self._call(site, "done", node, result)), node)]
        call = self._call(site, "done", node, node)
        if site.shape.form == CALL:
            _place_as_method(node)
            node.func = self._call(site, "callee", node.func, node.func)
        return call


def _copied(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(_copied, node))
    if not isinstance(node, ast.AST) or not node._fields:
        return node
    twin = _twin(node)
    vars(twin).update((name, _copied(value)) for name, value in ast.iter_fields(node))
    return twin


def _twin(node: Any) -> Any:
    twin = ast.AST.__new__(type(node))
    vars(twin).update(vars(node))
    return twin


def _at(node: _Node, model: Any) -> _Node:
    node.lineno, node.col_offset = model.lineno, model.col_offset
    node.end_lineno, node.end_col_offset = model.end_lineno, model.end_col_offset
    return node


def _place_as_method(call: ast.Call) -> None:
    """Python reports a method in a chain of several lines at the line of its name."""
    method = call.func
    is_spread = any(isinstance(each, ast.Starred) for each in call.args)
    is_spread |= any(each.arg is None for each in call.keywords)
    if isinstance(method, ast.Attribute) and method.end_lineno != call.lineno and not is_spread:
        call.lineno = method.end_lineno or call.lineno
        call.col_offset = max((method.end_col_offset or 0) - len(method.attr), 0)
