"""The proof that every loop over a loader sends a part of each batch straight to a device."""

import ast
import re

from codedag_lint.analysis import names
from codedag_lint.analysis.arguments import has_unpacking, passed
from codedag_lint.analysis.arrays.keeping import peek_at_locals
from codedag_lint.analysis.calls import MAX_CALLING_FILES, call_sites
from codedag_lint.analysis.exports import is_exported
from codedag_lint.analysis.flow import reads
from codedag_lint.analysis.members import is_own_attribute
from codedag_lint.analysis.scopes import Binding, How, Scope
from codedag_lint.analysis.spots import Keys, key_of
from codedag_lint.analysis.transforms import passed_around
from codedag_lint.analysis.trees import is_none, last_name

#: Stands among the keys for the items of an iteration.
_EACH = object()
_DEVICE = re.compile(r"(^|_)(device|dev|gpu|rank)(_id)?$", re.IGNORECASE)
_LOADER_ATTRIBUTES = ("dataset", "sampler", "batch_sampler", "batch_size", "num_workers")
_BAR_METHODS = ("set_description", "set_postfix", "set_postfix_str", "update", "close", "write")
_MAX_SPOTS = 300


def is_sent_to_device(loader: ast.Call, scope: Scope, part: Keys) -> bool:
    proof = _Proof()
    return ... not in part and proof.holds(loader, scope, (_EACH, *part)) and proof.has_sent


class _Proof:
    def __init__(self) -> None:
        self.has_sent = False
        self._seen: set[tuple[ast.AST, Keys]] = set()

    def holds(self, node: ast.AST, scope: Scope, keys: Keys) -> bool:
        if (node, keys) in self._seen:
            return True
        self._seen.add((node, keys))
        if len(self._seen) > _MAX_SPOTS or node not in scope.parents:
            return False
        parent = scope.parents[node]
        match parent:
            case ast.Assign([target]) | ast.AnnAssign(target):
                return self._bound(target, scope, keys)
            case ast.For(target) if keys[:1] == (_EACH,):
                return self._bound(target, scope, keys[1:])
            case ast.Tuple(items, ast.Load()) if not any(isinstance(e, ast.Starred) for e in items):
                return self.holds(parent, scope, ([e is node for e in items].index(True), *keys))
            case ast.Return():
                return self._returned(scope, keys)
            case ast.Compare(_, [ast.Is() | ast.IsNot()], [other]):
                return is_none(other)
            case ast.Subscript(value, index, ast.Load()) if value is node and keys:
                key = key_of(index)
                return key is not None and (key != keys[0] or self.holds(parent, scope, keys[1:]))
            case ast.Attribute(_, name) if keys:
                return keys[0] is _EACH and name in (*_LOADER_ATTRIBUTES, *_BAR_METHODS)
            case ast.Attribute(_, name):
                return name in ("shape", "size", "ndim", "dtype") or self._sends(parent, scope)
        call = scope.parents[parent] if isinstance(parent, ast.keyword) else parent
        return isinstance(call, ast.Call) and self._given(call, node, scope, keys)

    def _sends(self, method: ast.Attribute, scope: Scope) -> bool:
        call = scope.parents[method]
        if not isinstance(call, ast.Call) or call.func is not method:
            return False
        has_device = any(map(_is_device, call.args[:1]))
        has_device |= any(
            each.arg == "device" and not is_none(each.value) for each in call.keywords
        )
        sends = method.attr == "cuda" or (method.attr == "to" and has_device)
        self.has_sent |= sends
        return sends

    def _given(self, call: ast.Call, node: ast.AST, scope: Scope, keys: Keys) -> bool:
        callee = names.resolve(call.func, scope)
        if isinstance(callee, names.External):
            is_loader = keys[:1] == (_EACH,) and call.args[:1] == [node]
            if is_loader and callee.name == "builtins.enumerate":
                return self.holds(call, scope, (_EACH, 1, *keys[1:]))
            if is_loader and callee.name.startswith("tqdm."):
                return self.holds(call, scope, keys)
            return callee.name == "builtins.len"
        if isinstance(callee, Scope) and _is_plain_class(callee):
            constructors = names.member(callee, "__init__", scope.module)
            callee = constructors[0] if len(constructors) == 1 else None
            if not (isinstance(callee, Scope) and callee.is_function and not callee.decorators):
                return False
        elif not _is_plain_function(callee):
            return False
        if has_unpacking(call):
            return False
        assert isinstance(callee, Scope)
        name = next((name for name, given in passed(call, callee).items() if given is node), "")
        parameters = [each for each in callee.bindings.get(name, ()) if each.how is How.PARAMETER]
        return bool(parameters) and self._variable(parameters[0], keys)

    def _returned(self, function: Scope, keys: Keys) -> bool:
        """Every caller has to be in sight."""
        module, name = function.module, function.name
        paths = module.mentioning(name) | {module.path}
        if not _is_plain_function(function) or len(paths) > MAX_CALLING_FILES // 2:
            return False
        users = [each for path in sorted(paths) if (each := module.open(path))]
        if any(name in passed_around(each.scope) for each in users):
            return False
        return all(self.holds(call, scope, keys) for call, scope in call_sites(function))

    def _bound(self, target: ast.expr, scope: Scope, keys: Keys) -> bool:
        if isinstance(target, ast.Name):
            return self._variable(scope.binding_at[target], keys)
        if isinstance(target, ast.Attribute) and is_own_attribute(target, scope):
            return keys[:1] == (_EACH,) and self._attribute(target.attr, scope, keys)
        if not isinstance(target, ast.Tuple | ast.List) or not keys:
            return False
        position, items = keys[0], target.elts
        if not isinstance(position, int) or position >= len(items):
            return False
        is_plain = not any(isinstance(each, ast.Starred) for each in items[: position + 1])
        return is_plain and self._bound(items[position], scope, keys[1:])

    def _attribute(self, name: str, method: Scope, keys: Keys) -> bool:
        """Any attribute of that name, in any file, is taken to be this one."""
        assert method.parent
        module = method.module
        paths = module.mentioning(name) | {module.path}
        if not _is_plain_class(method.parent) or len(paths) > MAX_CALLING_FILES:
            return False
        users = [module.open(path) for path in sorted(paths)]
        if any(each is None or _reflects(each.source.text, name) for each in users):
            return False
        return all(
            self.holds(node, scope, keys)
            for user in filter(None, users)
            for scope in user.scopes
            for node in scope.nodes(ast.Attribute)
            if node.attr == name and isinstance(node.ctx, ast.Load)
        )

    def _variable(self, binding: Binding, keys: Keys) -> bool:
        owner = binding.scope.owner(binding.name)
        if owner.is_class or (owner.is_function and peek_at_locals(owner)):
            return False
        if owner.parent is None and is_exported(binding.name, owner.module):
            return False
        return all(self.holds(name, scope, keys) for name, scope in reads(binding))


def _reflects(text: str, name: str) -> bool:
    """Whether a file may get at an attribute without writing `.name`."""
    return any(sign in text for sign in (f"{name}'", f'{name}"', "vars(self", "self.__dict__"))


def _is_plain_class(cls: Scope) -> bool:
    """One that no library has a part in, which might look at its attributes."""
    for each in names.lineage(cls) if cls.is_class else [None]:
        if not (isinstance(each, Scope) and each.parent) or each.decorators:
            return False
        if not all(names.resolve(base, each.parent) for base in getattr(each.node, "bases", ())):
            return False
    return True


def _is_plain_function(symbol: object) -> bool:
    """One that no subclass overrides, and whose decorators are torch's."""
    if not (isinstance(symbol, Scope) and symbol.is_function and symbol.parent):
        return False
    decorators = (getattr(each, "func", each) for each in symbol.decorators)
    is_bare = all(names.dotted(each, symbol.parent).startswith("torch.") for each in decorators)
    return is_bare and not symbol.parent.is_class


def _is_device(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return str(node.value).startswith(("cuda", "mps", "xpu"))
    return bool(_DEVICE.search(last_name(node.func if isinstance(node, ast.Call) else node)))
