"""What names and attributes mean to a run."""

import ast
from abc import abstractmethod
from dataclasses import replace

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import is_decorated, is_method
from codedag_lint.analysis.distributed.uses import api_name, full_name
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.ranks import context, implicit
from codedag_lint.analysis.ranks.builtins import length
from codedag_lint.analysis.ranks.expressions import Expressions
from codedag_lint.analysis.ranks.things import Function, Given, Library, Object, Shard
from codedag_lint.analysis.ranks.values import (
    AGREED,
    DATA,
    UNKNOWN,
    Group,
    Mark,
    Value,
    constant,
    joined,
)
from codedag_lint.analysis.ranks.worlds import ALL
from codedag_lint.analysis.scopes import Binding, Scope
from codedag_lint.catalog.distributed import is_distributed, lookup

_DTYPES = {
    "torch.float": "torch.float32", "torch.double": "torch.float64", "torch.half": "torch.float16",
    "torch.long": "torch.int64", "torch.int": "torch.int32",
}  # fmt: skip
_DTYPES |= {name: name for name in (*_DTYPES.values(), "torch.bfloat16", "torch.uint8")}
_CONTENT = ("data", "T", "grad", "values", "indices", "loss", "logits", "real")


class Lookup(Expressions):
    #: Evaluates an expression of any scope, with no variables bound.
    evaluate: context.Evaluate

    @abstractmethod
    def invoke(self, function: Function, given: Given, node: ast.expr) -> Value: ...

    def outside(self, node: ast.Name | ast.Attribute | ast.Lambda) -> Value | None:
        scope = self.scope
        if isinstance(node, ast.Lambda):
            return self._symbol(scope.children[node])
        root: ast.expr = node
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name) or root.id in self.variables:
            return None
        symbols = names.meanings(node, scope)
        if len(symbols) > 1 and node is root and scope.owner(root.id) is scope:
            reaching = definitions(root, scope)
            symbols = tuple(s for s in symbols if not isinstance(s, Binding) or s in reaching)
        if symbols and all(isinstance(each, names.External) for each in symbols):
            symbols = symbols[:1]  # an import that falls back on an older spelling
        match node, symbols:
            case ast.Attribute(cls), [Scope() as method] if is_decorated(method, "classmethod"):
                return self._method(method, None, self.value(cls))
        return joined(map(self._symbol, symbols[:12])) if symbols else None

    def _symbol(self, symbol: names.Symbol) -> Value:
        if isinstance(symbol, Binding):
            return context.bound(symbol, type(self).evaluate)
        if isinstance(symbol, names.Partial):
            return type(self).evaluate(symbol.call, symbol.scope)
        if isinstance(symbol, names.External):
            return self._external(symbol.name)
        if not isinstance(symbol, Scope):
            return UNKNOWN
        name = full_name(symbol)
        if api_name(symbol) or name in symbol.module.project.roles:
            return self._external(name)
        captured: tuple[tuple[str, Value], ...] = ()
        if symbol.parent is self.scope:
            free = _free_names(symbol)
            captured = tuple(pair for pair in self.variables.items() if pair[0] in free)
        return Value(thing=Function(symbol, captured=captured))

    def _external(self, name: str) -> Value:
        owner, _, last = name.rpartition(".")
        if owner.endswith(".ReduceOp"):
            return constant(last)
        if last == "WORLD" and owner.startswith("torch.distributed."):
            return Value(thing=Group(ALL))
        if name in _DTYPES:
            return constant(_DTYPES[name])
        row = implicit.behaviour(name, self.scope)
        if row is None and (function := _inside_torch(name, self.scope)):
            return Value(thing=Function(function))
        number = implicit.NUMBERS.get(row.role) if row else None
        return (number or UNKNOWN)._replace(thing=Library(name, row))

    def member(self, owner: Value, node: ast.Attribute) -> Value:
        name, owner = node.attr, implicit.as_object(owner)
        if known := owner.field(name):
            if _stays_off(owner, known, name, self.scope):
                return constant(False)
            is_open = known.firm in (UNKNOWN, AGREED)
            is_number = name.endswith("rank") and is_open and owner.thing is None
            usual = is_number and context.by_convention(node, self.scope, type(self).evaluate)
            return usual if usual and usual.by_rank else known
        thing = owner.thing
        if isinstance(thing, Library) and thing.receiver is None:
            return self._external(f"{thing.name}.{name}")
        if isinstance(thing, Object) and thing.cls and (own := self._own(owner, thing.cls, node)):
            return own
        if isinstance(thing, Function) and thing.scope.is_class:
            found = names.member(thing.scope, name, self.scope.module)
            return joined(self._method(each, None, owner) for each in found).soft
        if of_library := implicit.library_member(owner, name):
            return of_library
        if thing is None and (of_dtensor := implicit.dtensor_member(name, self.scope)):
            return of_dtensor
        if name == "shape" and owner.ragged:
            return Value(
                marks=Mark.VARIES, fields=((0, length(owner)), (1, UNKNOWN), (-1, UNKNOWN))
            )
        if name in _CONTENT and not isinstance(thing, Shard):
            return Value(None, owner.marks & DATA, owner.shape, graph=owner.graph)
        return context.by_convention(node, self.scope, type(self).evaluate)

    def _own(self, owner: Value, cls: Scope, node: ast.Attribute) -> Value | None:
        found = names.member(cls, node.attr, self.scope.module)
        for each in found:
            if isinstance(each, Scope) and is_decorated(each, "property", "cached_property"):
                return self.invoke(Function(each, owner, bare=True), Given(), node)
        if found and all(isinstance(each, Scope) for each in found):
            return self._method(found[-1], owner, Value(thing=Function(cls)))
        stored = context.stored(cls, node.attr, type(self).evaluate)
        return stored or (joined(map(self._symbol, found)).soft if found else None)

    def _method(self, symbol: names.Symbol, instance: Value | None, cls: Value) -> Value:
        value = self._symbol(symbol)
        if isinstance(symbol, Scope) and isinstance(value.thing, Function) and is_method(symbol):
            receiver = cls if is_decorated(symbol, "classmethod") else instance
            return Value(thing=replace(value.thing, receiver=receiver))
        return value

    def inherited(self, name: str) -> Value:
        """`super().name`."""
        method = self.scope.host
        if method.parent is None or not method.parent.is_class or not method.bindings:
            return UNKNOWN
        instance = self.variables.get(next(iter(method.bindings)))
        for base in names.lineage(method.parent)[1:]:
            if isinstance(base, Scope) and name in base.bindings:
                found = names.member(base, name, method.module)
                return joined(self._method(each, instance, UNKNOWN) for each in found)
        return UNKNOWN


def _stays_off(owner: Value, flag: Value, name: str, scope: Scope) -> bool:
    """As in `Meter(sync=False)`: the flag is false, and only the constructor assigns it."""
    is_off = flag.marks == Mark.SOFT and all(each is False for each in flag.lanes or (None,))
    cls = owner.thing.cls if is_off and isinstance(owner.thing, Object) else None
    return cls is not None and context.is_fixed(cls, name, scope)


@per_scope
def _free_names(function: Scope) -> frozenset[str]:
    read = {node.id for scope in function.walk() for node in scope.nodes(ast.Name)}
    return frozenset(name for name in read if function.owner(name) is not function)


def _inside_torch(name: str, scope: Scope) -> Scope | None:
    """Within torch.distributed itself, its private functions are the project's own."""
    module = scope.module
    is_inside = module.layout.package[:2] == ("torch", "distributed")
    if not is_inside or not is_distributed(name) or lookup(name):
        return None
    *folders, last = name.split(".")
    path = module.layout.base
    for part in folders:
        found = module.locate(path.parent if path.name == "__init__.py" else path, part)
        if found is None:
            return None
        path = found
    functions = names.member(names.Package(path), last, module)
    return next((e for e in functions if isinstance(e, Scope) and e.is_function), None)
