"""What a name means, by scope and through imports, never by its spelling."""

import ast
import builtins
import sys

from codedag_lint.analysis import trees
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.importing import absolute, imported_module, submodule
from codedag_lint.analysis.memo import per_scope, remembered
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Binding, How, Scope
from codedag_lint.analysis.symbols import OPS, External, Package, Partial, Symbol, Symbols, external
from codedag_lint.catalog.operations import operations

__all__ = [
    "OPS", "External", "Package", "Partial", "Symbol", "Symbols", "absolute", "binding_meanings",
    "called_symbols", "dotted", "imported_module", "library_calls", "lineage", "listed_exports",
    "meanings", "member", "resolve", "star_exports", "submodule",
]  # fmt: skip

# Exports of libraries that the operation tables do not cover, for telling star imports apart.
_STAR_NAMES = {"torch.utils.data": ("DataLoader", "Dataset", "IterableDataset"), "PIL": ("Image",)}
_NAMING = frozenset({ast.Name, ast.Attribute, ast.Lambda, ast.IfExp})
#: Of depth: enough for a name that a dozen modules pass on.
_RESERVE = 32
_UNKNOWN: Symbols = ()
_NO_CLASSES: tuple[Scope | External, ...] = ()


def resolve(node: ast.expr, scope: Scope) -> Symbol | None:
    """The one thing that an expression names, or None if it may be several or is not a name."""
    symbols = meanings(node, scope)
    return symbols[0] if len(symbols) == 1 else None


def dotted(node: ast.expr, scope: Scope) -> str:
    """The name of the library object that an expression certainly is, or an empty string."""
    symbol = resolve(node, scope)
    return symbol.name if isinstance(symbol, External) else ""


@per_scope
def called_symbols(scope: Scope) -> dict[ast.Call, Symbol | None]:
    """What each call in a scope calls."""
    called: dict[ast.Call, Symbol | None] = {}
    for call in scope.nodes(ast.Call):
        symbols = meanings(call.func, scope)
        called[call] = symbols[0] if len(symbols) == 1 else None
    return called


@per_scope
def library_calls(scope: Scope) -> dict[ast.Call, str]:
    """The calls in a scope that certainly go to a library, with the dotted name of each."""
    called = called_symbols(scope).items()
    return {call: symbol.name for call, symbol in called if isinstance(symbol, External)}


def meanings(node: ast.expr, scope: Scope) -> Symbols:
    """Everything that an expression may name. Empty if any of it is unknown."""
    attributes = []
    while type(node) is ast.Attribute:
        attributes.append(node.attr)
        node = node.value
    symbols = _name(node, scope) if type(node) is ast.Name else _compound(node, scope)
    if symbols and attributes:  # Most names are a library's or a variable's.
        first = symbols[0]
        if type(first) is Binding:
            return ()
        if type(first) is External and len(symbols) == 1:
            return external(first.name, *reversed(attributes))
    while symbols and attributes:
        attribute = attributes.pop()
        symbols = _union([member(symbol, attribute, scope.module) for symbol in symbols])
    return symbols


def _union(groups: list[Symbols]) -> Symbols:
    if len(groups) == 1:
        return groups[0]
    return tuple(dict.fromkeys(each for group in groups for each in group)) if all(groups) else ()


@remembered(_UNKNOWN, reserve=_RESERVE)
def _compound(node: ast.expr, scope: Scope) -> Symbols:
    if isinstance(node, ast.Lambda):
        return (scope.children[node],)
    if isinstance(node, ast.IfExp):
        return _union([meanings(node.body, scope), meanings(node.orelse, scope)])
    if isinstance(node, ast.Call) and node.args:
        function, first = dotted(node.func, scope), node.args[0]
        if function == "functools.partial":
            return tuple(Partial(target, node, scope) for target in meanings(first, scope))
        if function == "importlib.import_module" and isinstance(first, ast.Constant):
            is_absolute = isinstance(first.value, str) and first.value[:1].isalpha()
            return absolute(str(first.value), scope.module) if is_absolute else ()
    return ()


def _name(node: ast.Name, scope: Scope) -> Symbols:
    owner = scope.owner(node.id)
    if owner.parent is None and owner is not scope:
        return _global(node.id, owner)
    bindings = owner.all_bindings(node.id)
    if len(bindings) == 1 and owner.is_function:
        return binding_meanings(bindings[0])
    # Flow is worked out only if it can matter, which for a plain variable it cannot.
    variable = _variable(node.id, owner) if len(bindings) > 1 and not owner.is_class else ()
    if variable and "*" not in owner.bindings:
        return variable
    if owner.is_class or (len(bindings) > 1 and not variable):
        bindings = definitions(node, scope)
    if owner.parent is None or (owner.is_class and not bindings):
        return _with_stars(node.id, bindings, scope.module) or _builtin(node.id, bindings)
    return _bound(bindings)


def _variable(name: str, owner: Scope) -> Symbols:
    """The bindings of a name, if none can be an alias. A long script may have hundreds."""
    known: dict[tuple[str, Scope], Symbols] = owner.module.memo[_variable]
    if (name, owner) not in known:
        bindings = owner.all_bindings(name)
        known[name, owner] = () if any(map(_may_be_alias, bindings)) else tuple(bindings)
    return known[name, owner]


@remembered(_UNKNOWN, reserve=_RESERVE)
def _global(name: str, scope: Scope) -> Symbols:
    bindings = scope.all_bindings(name)
    return _with_stars(name, bindings, scope.module) or _builtin(name, bindings)


def _builtin(name: str, bindings: list[Binding]) -> Symbols:
    return external("builtins", name) if not bindings and hasattr(builtins, name) else ()


def _may_be_alias(binding: Binding) -> bool:
    if binding.how is not How.ASSIGNMENT:
        return binding.how in (How.IMPORT, How.DEFINITION)
    if isinstance(binding.value, ast.Call):
        return _is_factory(binding.value, binding.scope)
    return type(binding.value) in _NAMING


def _is_factory(call: ast.Call, scope: Scope) -> bool:
    """A quick look at whether the call may be `partial` or `import_module`, under any name."""
    return trees.last_name(call.func) in _factory_names(scope.module.scope)


@per_scope
def _factory_names(module_scope: Scope) -> frozenset[str]:
    names = {"partial", "import_module"}
    if any(f"{name} as " in module_scope.module.source.text for name in names):
        aliases = [
            alias for scope in module_scope.walk_with(*names) for alias in scope.nodes(ast.alias)
        ]
        names |= {alias.asname for alias in aliases if alias.name in names and alias.asname}
    return frozenset(names)


def _bound(bindings: list[Binding]) -> Symbols:
    if len(bindings) > 1 and any(each.how in (How.IMPORT, How.DEFINITION) for each in bindings):
        bindings = [each for each in bindings if not _is_placeholder(each)] or bindings
    return _union([binding_meanings(binding) for binding in bindings]) if bindings else ()


def _is_placeholder(binding: Binding) -> bool:
    """`cv2 = None` beside an import, or an `@overload`: never the thing that gets called."""
    decorators = getattr(binding.node, "decorator_list", ())
    return trees.is_none(binding.value) or any(trees.last_name(d) == "overload" for d in decorators)


def binding_meanings(binding: Binding) -> Symbols:
    """What a binding makes its name mean: the binding itself, if that is a run-time value."""
    return _aliased(binding, binding.scope) or (binding,) if _may_be_alias(binding) else (binding,)


@remembered(_UNKNOWN, reserve=_RESERVE)
def _aliased(binding: Binding, scope: Scope) -> Symbols:
    if binding.how is How.DEFINITION:
        return (scope.children[binding.node],)
    if isinstance(binding.node, ast.alias):
        alias = binding.node
        if isinstance(binding.value, ast.ImportFrom):
            sources = imported_module(binding.value, scope.module)
            return _union([_import_from(each, alias.name, binding) for each in sources] or [()])
        return absolute(alias.name if alias.asname else binding.name, scope.module)
    value = binding.value
    for index in binding.indices:
        if index is None or not isinstance(value, ast.Tuple) or index >= len(value.elts):
            return ()
        value = value.elts[index]
    symbols = meanings(value, scope) if isinstance(value, ast.expr) else ()
    return () if any(isinstance(each, Binding) for each in symbols) else symbols


def _import_from(source: Symbol, name: str, binding: Binding) -> Symbols:
    module = binding.scope.module
    if isinstance(source, Package) and source.path == module.path:
        # `from . import name` in the package's own file
        return submodule(source, name, module)
    return member(source, name, module)


def member(symbol: Symbol, name: str, module: Module) -> Symbols:
    """The attribute `name` of a module or class. `module` is the one that asks."""
    if isinstance(symbol, External):
        return external(symbol.name, name)
    if isinstance(symbol, Package):
        opened = module.open(symbol.path) if symbol.path.suffix == ".py" else None
        return (opened and _exported(name, opened.scope)) or submodule(symbol, name, module)
    if isinstance(symbol, Scope) and symbol.is_class:
        for base in lineage(symbol):
            if isinstance(base, Scope) and name in base.bindings:
                return _bound(base.bindings[name])
    return ()


@remembered(_UNKNOWN, reserve=_RESERVE)
def _exported(name: str, scope: Scope) -> Symbols:
    return _with_stars(name, scope.all_bindings(name), scope.module)


def _with_stars(name: str, bindings: list[Binding], module: Module) -> Symbols:
    """A global's meaning, allowing for the star imports that come after its bindings."""
    stars = module.scope.bindings.get("*")
    if not stars:
        return _bound(bindings)
    last_line = max((getattr(each.node, "lineno", 0) for each in bindings), default=0)
    statements = [star.value for star in stars if isinstance(star.value, ast.ImportFrom)]
    later = sorted((each for each in statements if each.lineno > last_line), key=trees.start)
    starred = _starred(name, later, module, guess=not bindings)
    return (
        _union([starred, _bound(bindings)]) if starred and bindings else starred or _bound(bindings)
    )


def _starred(name: str, statements: list[ast.ImportFrom], module: Module, guess: bool) -> Symbols:
    opaque: list[str] = []  # libraries whose exports we cannot list
    for statement in reversed(statements):
        for source in imported_module(statement, module):
            if isinstance(source, External):
                full = f"{source.name}.{name}"
                if full in operations() or name in _STAR_NAMES.get(source.name, ()):
                    # `resize`, `flip` and `split` are in many libraries. `GaussianBlur` is not.
                    return () if opaque and name.islower() else (External(full),)
                if source.name.partition(".")[0] not in sys.stdlib_module_names:
                    opaque.append(source.name)
            elif isinstance(source, Package) and source.path.suffix == ".py":
                opened = module.open(source.path)
                if opened and star_exports(name, opened):
                    found = _exported(name, opened.scope)
                    if found:
                        return found
    if guess and len(opaque) == 1 and not hasattr(builtins, name):
        return (External(f"{opaque[0]}.{name}"),)
    return ()


def star_exports(name: str, module: Module) -> bool:
    """Whether `from module import *` would take `name`, if the module has it."""
    listed = listed_exports(module.scope)
    return not name.startswith("_") if listed is None else name in listed


@per_scope
def listed_exports(scope: Scope) -> frozenset[str] | None:
    """The names in `__all__`, or None if there is none or it is computed."""
    names: set[str] = set()
    for binding in scope.bindings.get("__all__", ()):
        value = binding.value.value if isinstance(binding.value, ast.AugAssign) else binding.value
        if not isinstance(value, ast.List | ast.Tuple):
            return None
        for element in value.elts:
            if not isinstance(element, ast.Constant):
                return None
            names.add(str(element.value))
    return frozenset(names) if "__all__" in scope.bindings else None


def lineage(cls: Scope) -> tuple[Scope | External, ...]:
    """A class and its bases, each before its own bases, as attributes are looked up."""
    return _lineage(cls, cls) or (cls,)


@remembered(_NO_CLASSES, reserve=_RESERVE)
def _lineage(cls: Scope, _scope: Scope) -> tuple[Scope | External, ...]:
    assert isinstance(cls.node, ast.ClassDef) and cls.parent
    found: list[Scope | External] = []
    for node in cls.node.bases:
        for base in meanings(node.value if isinstance(node, ast.Subscript) else node, cls.parent):
            if isinstance(base, External):
                found.append(base)
            elif isinstance(base, Scope) and base.is_class:
                found += lineage(base)
    shared_bases_last = reversed(dict.fromkeys(reversed(found)))
    return (cls, *(base for base in shared_bases_last if base is not cls))
