"""The part of the evaluator that knows what lists, tuples and dicts hold."""

import ast
from abc import abstractmethod

from codedag_lint.analysis import trees
from codedag_lint.analysis.conditions import Conditions
from codedag_lint.analysis.flow import reads
from codedag_lint.analysis.objects import UNKNOWN, Frame, Instance, Items, Supplied, Values, union
from codedag_lint.analysis.scopes import Binding, Scope


class Containers(Conditions):
    @abstractmethod
    def frame(self, scope: Scope, *, outer: Frame | None = None) -> Frame: ...

    def _display(self, node: ast.expr, frame: Frame) -> Values:
        entries: list[tuple[object, Supplied]] = []
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            for index, element in enumerate(node.elts):
                if isinstance(element, ast.Starred):
                    entries += [(None, each) for _, each in self._entries(element.value, frame)]
                else:
                    entries.append((index, Supplied(element, frame)))
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if key is None:
                    entries += self._entries(value, frame)
                else:
                    known = key.value if isinstance(key, ast.Constant) else None
                    entries.append((known, Supplied(value, frame)))
        elif isinstance(node, trees.Comprehension):
            inner = self.frame(frame.scope.children[node], outer=frame)
            result = node.value if isinstance(node, ast.DictComp) else node.elt
            entries.append((None, Supplied(result, inner)))
        else:
            return UNKNOWN
        return (Items(tuple(entries)),)

    def _entries(self, node: ast.expr, frame: Frame) -> list[tuple[object, Supplied]]:
        found = self.values(node, frame)
        return [entry for each in found if isinstance(each, Items) for entry in each.entries]

    def elements(self, containers: Values, key: object = None) -> Values:
        """What containers hold under a key, or under any. `random_split` gives its own parts."""
        found: list[Values] = []
        for each in containers:
            if isinstance(each, Items):
                wanted = [s for k, s in each.entries if key is None or k is None or k == key]
                found.append(self.all_values(wanted))
            elif isinstance(each, Instance) and any(
                name.endswith(".random_split") for name in each.library_names
            ):
                found.append((each,))
            else:
                found.append(UNKNOWN)
        return union(found)

    def _added(self, binding: Binding, frame: Frame) -> tuple[tuple[object, Supplied], ...]:
        """What the scope of a list or dict later puts into it."""
        added: list[tuple[object, Supplied]] = []
        parents = frame.scope.parents
        for name, scope in reads(binding):
            if scope is not frame.scope or not self.may_run(name, frame):
                continue
            match parents[name], parents.get(parents[name]):
                case ast.Attribute(_, "append" | "insert" | "add"), ast.Call(_, [*_, value]):
                    added.append((None, Supplied(value, frame)))
                case ast.Attribute(_, "extend" | "update"), ast.Call(_, args, keywords):
                    added += [entry for arg in args for entry in self._entries(arg, frame)]
                    added += [(each.arg, Supplied(each.value, frame)) for each in keywords]
                case ast.AugAssign(target, _, value), _ if target is name:
                    added += [(None, each) for _, each in self._entries(value, frame)]
                case ast.Subscript(_, key, ast.Store()), ast.Assign(_, value):
                    known = key.value if isinstance(key, ast.Constant) else None
                    added.append((known, Supplied(value, frame)))
        return tuple(added)
