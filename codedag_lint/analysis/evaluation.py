"""Works out which objects an expression may be, following arguments, attributes and returns."""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import default_of, is_decorated, is_method, positional_names
from codedag_lint.analysis.containers import Containers
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.members import (
    constructor_calls,
    declared_fields,
    self_name,
    stored_attributes,
)
from codedag_lint.analysis.names import External, Package
from codedag_lint.analysis.objects import (
    UNKNOWN,
    Arguments,
    Callee,
    Constant,
    Frame,
    Instance,
    Items,
    Supplied,
    Value,
    Values,
    is_of_project,
    union,
)
from codedag_lint.analysis.scopes import Binding, How, Scope, value_scope

Callers = Callable[[Scope], Sequence[tuple[ast.Call, Scope]]]

_MAX_OPEN = 40
_MAX_CALL_DEPTH = 12
_PASS_THROUGH = frozenset({
    "builtins.list", "builtins.tuple", "builtins.sorted", "builtins.reversed", "builtins.int",
    "copy.copy", "copy.deepcopy", "random.sample", "torch.nn.ModuleList",
    *(f"{names.OPS}.tail.{mark}" for mark in ("defer", "step", "give", "store")),
})  # fmt: skip


class Evaluator(Containers):
    """Answers one line of questions within a budget of steps. Past it, everything is unknown.

    `callers` lists the calls of a function. Without it, a parameter is known only in a frame that
    has arguments, or by its annotation.
    """

    max_steps = 20_000

    def __init__(self, callers: Callers | None = None) -> None:
        self._callers = callers
        self._memo: dict[tuple[ast.AST, Frame], Values] = {}
        self._frames: dict[tuple[object, ...], Frame] = {}
        self._open = 0

    def frame(
        self,
        scope: Scope,
        arguments: Arguments | None = None,
        receiver: Instance | Callee | None = None,
        outer: Frame | None = None,
    ) -> Frame:
        given = arguments.everything if arguments else []
        depth = max((each.frame.depth + 1 for each in given), default=outer.depth if outer else 0)
        if depth > _MAX_CALL_DEPTH:
            arguments, depth = Arguments(complete=False), _MAX_CALL_DEPTH
        key = (scope, arguments, receiver, outer)
        if key not in self._frames:
            self._frames[key] = Frame(scope, arguments, receiver, outer, depth)
        return self._frames[key]

    def enter(self, callee: Callee, arguments: Arguments | None) -> Frame:
        """The frame in which a project function runs."""
        assert isinstance(callee.target, Scope)
        receiver = callee.receiver
        if arguments is not None:
            arguments = callee.preset + arguments
            if receiver is None and is_method(callee.target) and arguments.positional:
                first, *rest = arguments.positional  # `Base.method(self, ...)`
                instances = [each for each in self.values(*first) if isinstance(each, Instance)]
                receiver = instances[0] if instances else None
                arguments = replace(arguments, positional=tuple(rest))
        return self.frame(callee.target, arguments, receiver, callee.outer)

    def values(self, node: ast.expr, frame: Frame) -> Values:
        key = (node, frame)
        if key not in self._memo:
            if len(self._memo) > self.max_steps or self._open > _MAX_OPEN:
                return UNKNOWN
            self._memo[key] = UNKNOWN
            self._open += 1
            try:
                self._memo[key] = self.evaluate(node, frame) or UNKNOWN
            finally:
                self._open -= 1
        return self._memo[key]

    def evaluate(self, node: ast.expr, frame: Frame) -> Values:
        """One step, for a subclass to extend. Ask `values`, which remembers and keeps count."""
        match node:
            case ast.Constant(value):
                return (Constant(value),)
            case ast.Name():
                return self._name(node, frame)
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                return self._inherited(name, frame)
            case ast.Attribute(owner, name):
                owners = self.values(owner, frame)
                return union([self.attribute(each, name, frame) for each in owners])
            case ast.Call(ast.Attribute(ast.Constant(str() as text), "format")):
                return (Constant(text),)
            case ast.Call(ast.Attribute(owner, "values")) if not node.args:
                return self.values(owner, frame)
            case ast.Call(ast.Call(ast.Attribute(ast.Attribute(_, "tail"), "accepts")), [function]):
                return self.values(function, frame)
            case ast.Call(function):
                return union([self._result(c, node, frame) for c in self.values(function, frame)])
            case ast.JoinedStr([ast.Constant(text), *_]) | ast.BinOp(ast.Constant(str() as text)):
                return (Constant(f"{text!s}{{}}"),)
            case ast.IfExp(test, body, orelse):
                truth = self.truth(test, frame)
                taken = [body, orelse] if truth is None else [body if truth else orelse]
                return union([self.values(each, frame) for each in taken])
            case ast.BoolOp(_, operands):
                return union([self.values(each, frame) for each in operands])
            case ast.BinOp(left, ast.Add(), right):
                parts = self.values(left, frame) + self.values(right, frame)
                return tuple(each for each in parts if isinstance(each, Items | Instance))
            case ast.NamedExpr(_, value) | ast.Subscript(value, ast.Slice()):
                return self.values(value, frame)
            case ast.Subscript(value, index):
                key = index.value if isinstance(index, ast.Constant) else None
                return self.elements(self.values(value, frame), key)
            case ast.Lambda():
                return (Callee(frame.scope.children[node], outer=frame),)
        return self._display(node, frame)

    def _name(self, node: ast.Name, frame: Frame) -> Values:
        symbols = names.meanings(node, frame.scope)
        if len(symbols) > 1 and frame.scope.owner(node.id) is frame.scope:
            reaching = set(definitions(node, frame.scope))
            symbols = tuple(s for s in symbols if not isinstance(s, Binding) or s in reaching)
        return union([self._symbol(symbol, frame) for symbol in symbols])

    def _frame_of(self, scope: Scope, frame: Frame | None) -> Frame:
        while frame is not None and frame.scope is not scope:
            frame = frame.outer
        return frame or self.frame(scope)

    def _symbol(self, symbol: names.Symbol, frame: Frame) -> Values:
        if isinstance(symbol, Binding):
            return self._variable(symbol, self._frame_of(symbol.scope, frame))
        if isinstance(symbol, names.Partial):
            return self.values(symbol.call, self._frame_of(symbol.scope, frame))
        if isinstance(symbol, Scope) and symbol.parent and symbol.parent.is_function:
            return (Callee(symbol, outer=self._frame_of(symbol.parent, frame)),)
        return (symbol if isinstance(symbol, Package) else Callee(symbol),)

    def _variable(self, binding: Binding, frame: Frame) -> Values:
        if binding.how is How.PARAMETER:
            return self._parameter(binding, frame)
        if isinstance(binding.value, ast.AugAssign):
            return self.values(binding.value.target, frame)
        if not isinstance(binding.value, ast.expr):
            return UNKNOWN
        if not self.may_run(binding.node, frame):
            return ()
        found = self.values(binding.value, self._frame_of(value_scope(binding), frame))
        for key in (None, *binding.indices) if binding.how is How.LOOP else binding.indices:
            found = self.elements(found, key)
        if any(isinstance(each, Items) for each in found):
            added = self._added(binding, frame)
            found = tuple(Items(e.entries + added) if isinstance(e, Items) else e for e in found)
        return found

    def _parameter(self, binding: Binding, frame: Frame) -> Values:
        function, name = binding.scope, binding.name
        assert isinstance(function.node, trees.Function) and function.parent
        if name == self_name(function):
            of_class = is_decorated(function, "classmethod")
            return (frame.receiver or (Callee if of_class else Instance)(function.parent),)
        if frame.arguments is None:
            passed = [self._parameter(binding, each) for each in self.entered_from(function)]
            return union(passed or [self._assumed(binding)])
        positional = positional_names(function)[is_method(function) :]
        if binding.node in (function.node.args.vararg, function.node.args.kwarg):
            extra: Iterable[tuple[object, Supplied]]
            if binding.node is function.node.args.vararg:
                extra = enumerate(frame.arguments.positional[len(positional) :])
            else:
                named = {arg.arg for arg in trees.parameters(function.node)}
                extra = [pair for pair in frame.arguments.keywords if pair[0] not in named]
            return (Items(tuple(extra)), *(() if frame.arguments.complete else UNKNOWN))
        given = frame.arguments.get(positional.index(name) if name in positional else None, name)
        if given:
            return self.all_values(given)
        default = default_of(function, name)
        if default is None or not frame.arguments.complete:
            return UNKNOWN
        return self.values(default, self.frame(function.parent))

    def _assumed(self, parameter: Binding) -> Values:
        """A parameter of a function that nobody is seen to call: its default or annotated class."""
        function = parameter.scope
        assert isinstance(parameter.node, ast.arg) and function.parent
        annotation, default = parameter.node.annotation, default_of(function, parameter.name)
        cls = annotation and names.resolve(annotation, function.parent)
        annotated = (Instance(cls),) if isinstance(cls, Scope) and cls.is_class else ()
        usual = self.values(default, self.frame(function.parent)) if default else ()
        return (*annotated, *usual, *UNKNOWN)

    def entered_from(self, function: Scope) -> list[Frame]:
        """A frame for each known call of a function."""
        frames = []
        for call, scope in self._callers(function) if self._callers else ():
            caller = self.frame(scope)
            frames += [each for each in self.entered(call, caller) if each.scope is function]
        return frames

    def arguments(self, call: ast.Call, frame: Frame) -> Arguments:
        positional: list[Supplied] = []
        keywords: list[tuple[str, Supplied]] = []
        complete = True
        for arg in call.args:
            if not isinstance(arg, ast.Starred):
                positional.append(Supplied(arg, frame))
                continue
            positional += [each for _, each in self._entries(arg.value, frame)]
            if [type(each) for each in self.values(arg.value, frame)] != [Items]:
                complete = False
                break
        for keyword in call.keywords:
            if keyword.arg:
                keywords.append((keyword.arg, Supplied(keyword.value, frame)))
                continue
            entries = self._entries(keyword.value, frame)
            keywords += [(key, each) for key, each in entries if isinstance(key, str)]
            complete &= all(isinstance(each, Items) for each in self.values(keyword.value, frame))
            complete &= all(isinstance(key, str) for key, _ in entries)
        return Arguments(tuple(positional), tuple(keywords), complete)

    def entered(self, call: ast.Call, frame: Frame) -> list[Frame]:
        """The frames of the project's functions that a call may enter."""
        callees = [each for each in self.values(call.func, frame) if is_of_project(each)]
        arguments = self.arguments(call, frame) if callees else None
        return [inner for each in callees for inner in self.called(each, arguments, frame)]

    def called(self, value: Value, arguments: Arguments | None, frame: Frame) -> list[Frame]:
        """The frames that calling `value` enters."""
        if isinstance(value, Instance):
            methods = self.method(value, "__call__", frame) or self.method(value, "forward", frame)
            return [self.enter(method, arguments) for method in methods]
        if not isinstance(value, Callee) or not isinstance(value.target, Scope):
            return []
        if not value.target.is_class:
            return [self.enter(value, arguments)]
        given = arguments and value.preset + arguments
        return self.constructors(Instance(value.target, given))[:1]

    def method(self, instance: Instance, name: str, frame: Frame) -> list[Callee]:
        """The project's functions that are the method `name` of an instance."""
        return [
            each
            for each in self._class_attribute(instance, instance.classes, name, frame)
            if isinstance(each, Callee) and isinstance(each.target, Scope)
        ]

    def constructors(self, instance: Instance) -> list[Frame]:
        """The frames of an instance's `__init__` and of those that it hands on to."""
        if not isinstance(instance.maker, Scope):
            return []
        found = self.method(instance, "__init__", self.frame(instance.maker))
        frames = [self.enter(each, instance.arguments) for each in found]
        for frame in frames:
            for call in constructor_calls(frame.scope):
                seen = {each.scope for each in frames}
                frames += [e for e in self.entered(call, frame) if e.scope not in seen]
        return frames

    def _result(self, callee: Value, call: ast.Call, frame: Frame) -> Values:
        if isinstance(callee, Callee) and isinstance(callee.target, External):
            return self._library_result(callee.target, callee.preset + self.arguments(call, frame))
        if not is_of_project(callee):
            return UNKNOWN
        arguments = self.arguments(call, frame)
        if isinstance(callee, Callee) and getattr(callee.target, "is_class", False):
            return (Instance(callee.target, callee.preset + arguments),)
        return union([self._returned(each) for each in self.called(callee, arguments, frame)])

    def _library_result(self, function: External, arguments: Arguments) -> Values:
        first = self.all_values(arguments.positional[:1])
        if function.name == "functools.partial":
            preset = replace(arguments, positional=arguments.positional[1:])
            return tuple(
                replace(each, preset=each.preset + preset) if isinstance(each, Callee) else each
                for each in first
            )
        if function.name == "builtins.dict" and not first:
            return (Items(arguments.keywords), *(() if arguments.complete else UNKNOWN))
        if function.name == "random.choice":
            return self.elements(first)
        return first if function.name in _PASS_THROUGH else (Instance(function, arguments),)

    def _returned(self, frame: Frame) -> Values:
        live = [each for each in frame.scope.results if self.may_run(each, frame)]
        return union([self.values(each, frame) for each in live]) or UNKNOWN

    def attribute(self, owner: Value, name: str, frame: Frame) -> Values:
        if isinstance(owner, Instance) and isinstance(owner.maker, Scope):
            stored = self._stored(owner, name)
            return stored or self._class_attribute(owner, owner.classes, name, frame) or UNKNOWN
        if isinstance(owner, Callee) and isinstance(owner.target, Scope) and owner.target.is_class:
            classes = names.lineage(owner.target)
            return self._class_attribute(owner, classes, name, frame) or UNKNOWN
        symbol = owner.target if isinstance(owner, Callee) else owner
        if not isinstance(symbol, External | Package):
            return UNKNOWN
        members = names.member(symbol, name, frame.scope.module)
        return union([self._symbol(each, frame) for each in members]) or UNKNOWN

    def _stored(self, instance: Instance, name: str) -> Values:
        """What an instance's methods, or its dataclass fields, put in an attribute."""
        classes = [each for each in instance.classes if isinstance(each, Scope)]
        found = []
        for cls in classes:
            for value, method in stored_attributes(cls).get(name, ()):
                frames = [self.frame(method, None, instance)]
                if method.name == "__init__":
                    frames = [each for each in self.constructors(instance) if each.scope is method]
                found += [self.values(value, f) for f in frames if self.may_run(value, f)]
        if instance.arguments and is_decorated(classes[0], "dataclass"):
            fields = [field for cls in reversed(classes) for field in declared_fields(cls)]
            if name in fields:
                found.append(self.all_values(instance.arguments.get(fields.index(name), name)))
        return union(found)

    def _class_attribute(
        self, owner: Instance | Callee, classes: Sequence[Scope | External], name: str, frame: Frame
    ) -> Values:
        cls = next((c for c in classes if isinstance(c, Scope) and name in c.bindings), None)
        found: list[Values] = []
        for symbol in names.member(cls, name, frame.scope.module) if cls else ():
            if not isinstance(symbol, Scope) or not is_method(symbol):
                found.append(self._symbol(symbol, frame))
            elif is_decorated(symbol, "classmethod"):
                of_class = Callee(owner.maker) if isinstance(owner, Instance) else owner
                found.append((Callee(symbol, of_class),))
            elif isinstance(owner, Callee):
                found.append((Callee(symbol),))
            elif is_decorated(symbol, "property", "cached_property"):
                found.append(self._returned(self.frame(symbol, Arguments(), owner)))
            else:
                found.append((Callee(symbol, owner),))
        return union(found)

    def _inherited(self, name: str, frame: Frame) -> Values:
        """`super().name`."""
        cls = frame.scope.parent
        if cls is None or not cls.is_class:
            return UNKNOWN
        owner = frame.receiver or Instance(cls)
        classes = owner.classes if isinstance(owner, Instance) else names.lineage(cls)
        later = classes[classes.index(cls) + 1 :] if cls in classes else ()
        return self._class_attribute(owner, later, name, frame)
