"""The value of an expression in a frame, where that can be known without running any code."""

import ast
import inspect
import sys
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
)
from typing import Any

from codedag_lint.tracing.arrays import Unseen
from codedag_lint.tracing.members import lazy_member, members_of, stored_item
from codedag_lint.tracing.stepping import local_variables

#: Binding these runs none of the program's code.
_METHODS = (
    *(FunctionType, MethodDescriptorType, ClassMethodDescriptorType, MemberDescriptorType),
    *(classmethod, staticmethod, BuiltinFunctionType),
)


class Peek:
    """None stands for whatever is not known. It holds the frame's variables while it lives."""

    def __init__(self, frame: FrameType, results: dict[ast.AST, Any]) -> None:
        self._frame, self._results = frame, results
        self._locals: Any = None

    def __call__(self, node: Any) -> Any:
        if node in self._results:
            return self._results[node]
        match node:
            case ast.Name():
                return self._variable(node.id)
            case ast.Attribute():
                return _attribute(self(node.value), node.attr)
            case ast.Constant(value=value):
                return value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(value))):
                return -value
            case ast.Subscript(value=owner, slice=key):
                return stored_item(self(owner), self(key))
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Dict(values=items):
                return tuple(map(self, items))
            case ast.Starred(value=value) | ast.NamedExpr(value=value):
                return self(value)
            case ast.IfExp(body=body, orelse=other):
                return self._results.get(body, self._results.get(other))
        return None

    def _variable(self, name: str) -> Any:
        if self._locals is None:
            self._locals = local_variables(self._frame)
        for scope in (self._locals, self._frame.f_globals, self._frame.f_builtins):
            if name in scope:
                return scope[name]
        return None


def _attribute(owner: Any, name: str) -> Any:
    kind = type(owner)
    if issubclass(kind, ModuleType):
        members = members_of(owner)
        return members[name] if name in members else lazy_member(owner, name)
    if kind is Unseen:
        library, _, class_name = owner.class_name.rpartition(".")
        return _attribute(_attribute(sys.modules.get(library), class_name), name)
    if kind is type and type(method := vars(owner).get(name)) is MethodDescriptorType:
        return method
    if not kind.__dictoffset__ and type(method := vars(kind).get(name)) is MethodDescriptorType:
        return method.__get__(owner, kind)
    found: Any = None if owner is None else inspect.getattr_static(owner, name, None)
    is_class = issubclass(kind, type)
    if not hasattr(type(found), "__get__"):
        # `torch.nn.Module` keeps its layers apart.
        layers = inspect.getattr_static(owner, "_modules", None) if found is None else None
        return stored_item(layers, name) if found is None else found
    is_method = type(found) in _METHODS or type(found).__name__ == "cython_function_or_method"
    if not is_method:
        return None
    if not is_class and inspect.getattr_static(kind, name, None) is not found:
        return found
    try:
        return found.__get__(None, owner) if is_class else found.__get__(owner, kind)
    except (AttributeError, TypeError):
        return None
