"""Writes a user's OpSpec out in place of a call: the target, with its processors around it."""

import ast
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from codedag_lint.analysis.arguments import has_unpacking
from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.analysis.arrays.own import own_calls
from codedag_lint.analysis.arrays.verdicts import cannot_expand
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Binding
from codedag_lint.analysis.trees import is_none
from codedag_lint.catalog import adapting
from codedag_lint.catalog.finding import Edit
from codedag_lint.catalog.operations import operations
from codedag_lint.catalog.opspec import Step, StrategyType
from codedag_lint.codemod.expressions import CannotRewrite
from codedag_lint.codemod.ops_import import insertion
from codedag_lint.codemod.splicing import needs_parentheses


class _Constant(str):
    """Code that holds no tensor."""


def _code(value: Any) -> str:
    """An argument is its code, or None, or a tuple that a structural step has made."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_code, value))}{',' * (len(value) == 1)})"
    return str(value)


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!a}: {_literal(item)}' for key, item in value.items())}}}"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    text = ascii(value)
    return text.replace("'", '"') if '"' not in text else text


def _call(function: str, args: Any, kwargs: dict[str, Any]) -> str:
    keywords = (f"{name}={_code(value)}" for name, value in kwargs.items())
    return f"{function}({', '.join([*map(_code, args), *keywords])})"


class _Writer:
    """The steps of a spec as code, and the imports which that code needs."""

    def __init__(self, operation: Operation, vendored: Path | None) -> None:
        self._module = operation.scope.module
        self._row = operation.node.lineno
        self._vendored = vendored
        self.imports: list[str] = []

    def _name(self, package: str, module: str) -> str:
        """How this file can write `import module`, or `from package import module`."""
        statement = f"from {package} import {module}" if package else f"import {module}"
        top, alias = module.partition(".")[0], f"codedag_{module.replace('.', '_')}"
        for name, spelling, line in (
            (top, module, statement),
            (alias, alias, f"{statement} as {alias}"),
        ):
            bindings = [b for scope in self._module.scopes for b in scope.bindings.get(name, ())]
            lines = [_import_line(each) for each in bindings]
            # `import a.b` and `import a.c` bind the same `a`.
            if all(f"{each}.".startswith((f"{line}.", f"import {name}.")) for each in lines):
                body = self._module.source.tree.body
                is_there = any(
                    text == line and each.value in body and each.value.lineno <= self._row
                    for each, text in zip(bindings, lines, strict=True)
                    if each.value
                )
                if not is_there and line not in self.imports:
                    self.imports.append(line)
                return spelling
        raise CannotRewrite(f"the names `{top}` and `{alias}` are both taken")

    def function(self, library: str, name: str) -> str:
        return name if library == self._module.name else f"{self._name('', library)}.{name}"

    def processor(self, name: Step, *values: Any) -> Any:
        if name in adapting.IDENTITIES:
            return values[0]
        if self._vendored:
            raise CannotRewrite("its processors would need codedag-lint, and `vendor-ops` is set")
        return _call(f"{self._name('codedag_lint', 'processors')}.{name}", values, {})

    def convert(self, processor: Step, value: Any) -> Any:
        is_idle = processor == "to_device" and (value is None or type(value) is _Constant)
        return value if is_idle else self.processor(processor, value)

    def map(self, mapper: Step, value: Any) -> Any:
        return self.processor(mapper, value)

    def inject(self, value: Any) -> Any:
        return self.processor("current_device") if value == adapting.DEVICE else _literal(value)

    def structural(self, step: Step) -> Callable[..., adapting.Arguments]:
        return adapting.STRUCTURAL_OPS[str(step)]


def _import_line(binding: Binding) -> str:
    """The import that a binding comes from, as a statement of its own."""
    if not isinstance(binding.node, ast.alias):
        return ""
    imported = f"import {ast.unparse(binding.node)}"
    if isinstance(binding.value, ast.ImportFrom):
        return f"from {'.' * binding.value.level}{binding.value.module} {imported}"
    return imported


def _argument(module: Module, node: ast.expr) -> str | None:
    if is_none(node):
        return None
    text = module.source.segment(node)
    if isinstance(node, ast.Constant):
        return _Constant(text)
    return f"({text})" if needs_parentheses(node, text) else text


def _obstacles(operation: Operation, call: ast.Call) -> Iterator[str]:
    spec = operation.spec
    yield cannot_expand(operation)
    if spec.fallback_condition:
        yield "its OpSpec has a `fallback_condition`, which only a plan can test"
    is_class = spec.source.rpartition(".")[2][0].isupper() and spec.source not in operations()
    if spec.strategy is StrategyType.PIPELINE_OP or (
        spec.strategy is StrategyType.MOVE_ONLY and is_class
    ):
        yield "what moves is each call of the object, which only a plan can reach"
    if has_unpacking(call):
        yield "`*` or `**` hides its arguments"
    if operation.receiver and not spec.target_func:
        yield "its OpSpec names no function to take the method's place"
    written = operation.arguments.get(operations().get(spec.source, spec).writes)
    if written is not None and not is_none(written):
        yield "it writes to an array of the caller's"


def expansion_edits(operation: Operation, vendored: Path | None) -> tuple[Edit, ...]:
    """Raises CannotRewrite."""
    call, spec, module = operation.node, operation.spec, operation.scope.module
    assert isinstance(call, ast.Call)
    if obstacle := next(filter(None, _obstacles(operation, call)), ""):
        raise CannotRewrite(obstacle)
    writer = _Writer(operation, vendored)
    given = [_argument(module, each) for each in filter(None, [operation.receiver, *call.args])]
    keywords = {str(each.arg): _argument(module, each.value) for each in call.keywords}
    if spec.target_func:
        function = writer.function(spec.target_lib, spec.target_func)
    else:
        function = module.source.segment(call.func)
    if module.source.segment(call).count("#") > str([given, keywords]).count("#"):
        raise CannotRewrite("the rewrite would lose a comment")
    try:
        args, kwargs, data = adapting.adapt(spec, spec.parameters, given, keywords, writer)
    except adapting.Unadaptable as error:
        raise CannotRewrite(str(error)) from None
    text = _call(function, args, kwargs)
    if spec.strategy is StrategyType.FACTORY_OP:
        text = _call(writer.processor("to_device", text), data, {})
    for step in spec.output_steps:
        text = writer.processor(step, text)
    _, start, end = module.source.place(call)
    glued = module.source.line(start.row)[: start.column - 1][-1:].isalnum()
    edit = Edit(start, end, f" {text}" if glued else text)
    if not writer.imports:
        return (edit,)
    first_use = min(each.node.lineno for each in own_calls(module.scope))
    return insertion(module, module.source.newline.join(writer.imports), first_use), edit
