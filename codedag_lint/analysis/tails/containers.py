"""The containers in which the batch runtime finds deferred images."""

import ast

from codedag_lint.analysis import names
from codedag_lint.analysis.scopes import Binding, How, Scope

_DICTS = ("builtins.dict", "collections.OrderedDict")
_HOOKS = ("__init__", "__new__", "__post_init__", "__setattr__", "__getattribute__", "__copy__")


def is_fresh(binding: Binding, scope: Scope) -> bool:
    """Whether a variable holds a plain list or dict that nothing else does."""
    if binding.scope is not scope or binding.how is not How.ASSIGNMENT or binding.indices:
        return False
    if isinstance(binding.value, ast.Call):
        return names.dotted(binding.value.func, scope) in _DICTS
    return isinstance(binding.value, ast.Dict | ast.List)


def field_key(call: ast.Call, argument: ast.expr, scope: Scope) -> object:
    """The key under which a call does nothing but store its argument. None for any other call."""
    keyword = next((each.arg for each in call.keywords if each.value is argument), None)
    maker = names.resolve(call.func, scope)
    if isinstance(maker, names.External):
        return keyword if maker.name in _DICTS else None
    if isinstance(maker, Binding) and isinstance(maker.value, ast.Call):
        is_named_tuple = names.dotted(maker.value.func, maker.scope) == "collections.namedtuple"
        return ... if is_named_tuple else None
    return ... if isinstance(maker, Scope) and maker.is_class and _is_record(maker) else None


def _is_record(cls: Scope) -> bool:
    lineage = names.lineage(cls)
    libraries = {each.name for each in lineage if isinstance(each, names.External)}
    own = [each for each in lineage if isinstance(each, Scope)]
    if any(hook in each.bindings for each in own for hook in _HOOKS):
        return False
    if len(cls.decorators) > 1:
        return False
    if libraries == {"typing.NamedTuple"}:
        return True
    decorators = [getattr(each, "func", each) for each in cls.decorators]
    assert cls.parent
    is_dataclass = any(names.dotted(e, cls.parent) == "dataclasses.dataclass" for e in decorators)
    return is_dataclass and not libraries
