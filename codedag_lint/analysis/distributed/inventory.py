"""Lists the uses of torch.distributed in a tree, with the calls of the project's own wrappers."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.calls import static_callees
from codedag_lint.analysis.distributed import sites
from codedag_lint.analysis.distributed.classifier import Classifier
from codedag_lint.analysis.distributed.uses import api_name, full_name
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.flow import definitions
from codedag_lint.analysis.objects import Callee, Instance
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.distributed import ROOT, Answer, Kind, Use, is_distributed, lookup
from codedag_lint.catalog.finding import Place
from codedag_lint.catalog.other_libraries import by_mirror, in_torch, unlisted

_GROUP_MAKERS = frozenset({"_get_default_group", "new_group", "split_group"})


class _Function(NamedTuple):
    """A function of the project, in a form that outlives its tree."""

    path: Path
    start: tuple[int, int]
    name: str

    @classmethod
    def of(cls, scope: Scope) -> "_Function":
        assert isinstance(scope.node, trees.Function)
        return cls(scope.module.path, trees.start(scope.node), full_name(scope))


class _Site(NamedTuple):
    node: ast.expr
    apis: list[str]
    functions: list[Scope]
    called: bool


class _Mention(NamedTuple):
    place: Place
    cell: tuple[int, int] | None
    functions: tuple[_Function, ...]
    called: bool


class _Route(NamedTuple):
    answer: Answer
    #: The function that is one call nearer to the API, or None if this one calls it.
    onward: _Function | None


class Inventory:
    """Takes files one at a time and keeps none of their trees."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._direct: list[Use] = []
        self._mentions: list[_Mention] = []
        self._collectives: dict[_Function, list[Answer]] = {}
        #: What a function calls that involves no other rank's data, such as `get_rank`.
        self._helpers: dict[_Function, Answer] = {}
        #: The libraries and classes that are called, and whose communication is not listed.
        self.unlisted: set[str] = set()
        self._callers: defaultdict[_Function, list[_Function]] = defaultdict(list)

    def add(self, module: Module) -> None:
        source = module.source
        reached: list[Scope] = []
        for scope in module.scopes:
            for symbol in names.called_symbols(scope).values():
                if isinstance(symbol, names.External) and (library := unlisted(symbol.name)):
                    self.unlisted.add(library)
            for node, apis, functions, called in self._sites(scope):
                place = source.place(node)
                cell = source.cell(place.start.row)
                answers = dict.fromkeys(map(self._classifier.classify, apis))
                self._direct += [Use(place, cell, answer, called) for answer in answers]
                if functions and (called or sites.is_handed_over(node, scope)):
                    keys = tuple(map(_Function.of, functions))
                    self._mentions.append(_Mention(place, cell, keys, called))
                    reached += functions
        for function in reached:
            if _Function.of(function) not in self._collectives:
                reached += self._summarise(function)

    def _summarise(self, function: Scope) -> list[Scope]:
        """Notes what a function runs, and returns the project's functions among that."""
        key = _Function.of(function)
        collectives = self._collectives[key] = []
        callees = []
        others: list[Answer] = []
        for scope in sites.in_line(function):
            for node, apis, functions, called in self._sites(scope):
                if called or sites.is_handed_over(node, scope):
                    for answer in map(self._classifier.classify, apis):
                        (collectives if answer.communicates else others).append(answer)
                    callees += functions
        if others:
            self._helpers[key] = max(others, key=_prominence)
        for callee in dict.fromkeys(callees):
            self._callers[_Function.of(callee)].append(key)
        return callees

    def _sites(self, scope: Scope) -> list[_Site]:
        memo: dict[Scope, list[_Site]] = scope.module.memo[self]
        if scope not in memo:
            found = [*_calls(scope), *self._references(scope)]
            wanted = (site for site in found if site.apis or site.functions)
            memo[scope] = sorted(wanted, key=lambda site: trees.start(site.node))
        return memo[scope]

    def _references(self, scope: Scope) -> Iterator[_Site]:
        for node, symbols in sites.references(scope):
            if not symbols and _is_method_argument(node, scope):
                symbols = _evaluated(node, scope)
            apis = [name for name in map(_api_name, symbols) if name]
            functions = [e for e in symbols if isinstance(e, Scope) and e.is_function]
            runnable = list(filter(self._classifier.is_function, apis))
            yield _Site(node, runnable, [] if apis else functions, called=False)
        for call in scope.nodes(ast.Call):
            if (name := _fetched_api(call, scope)) and self._classifier.is_function(name):
                yield _Site(call, [name], [], called=False)

    def _routes(self) -> dict[_Function, _Route]:
        """For each wrapper, the shortest way to the heaviest class that it reaches."""
        routes: dict[_Function, _Route] = {}
        for kind in Kind:
            queue = []
            for function, answers in self._collectives.items():
                answer = next((each for each in answers if each.kind is kind), None)
                if answer and function not in routes:
                    routes[function] = _Route(answer, None)
                    queue.append(function)
            for function in queue:
                for caller in self._callers.get(function, ()):
                    if caller not in routes:
                        routes[caller] = _Route(routes[function].answer, function)
                        queue.append(caller)
        # One call deep only: further up, whatever logs a line would be a wrapper of `get_rank`.
        return {each: _Route(answer, None) for each, answer in self._helpers.items()} | routes

    def uses(self) -> list[Use]:
        """Everything found so far, in the order of the files."""
        routes = self._routes()
        found = list(self._direct)
        for place, cell, functions, called in self._mentions:
            if wrappers := [each for each in functions if each in routes]:
                first = max(wrappers, key=lambda each: _prominence(routes[each].answer))
                path = [first]
                while onward := routes[path[-1]].onward:
                    path.append(onward)
                way = tuple(each.name for each in path)
                found.append(Use(place, cell, routes[first].answer, called, way))
        return sorted(found, key=lambda use: (use.place, use.answer.api))


def _prominence(answer: Answer) -> tuple[int, bool, bool, bool]:
    """Which of its APIs a wrapper is named after. `is_initialized` only guards the real work."""
    api = lookup(in_torch(answer.api))
    sets_up = api is not None and api.participation == "group-lifecycle"
    return answer.kind.weight, answer.communicates, sets_up, ".is_" not in answer.api


def _api_name(symbol: names.Symbol) -> str:
    """Also a mirror's function, whether its library is installed or is the tree itself."""
    if name := api_name(symbol):
        return name
    symbol = sites.unwrapped(symbol)
    name = full_name(symbol) if isinstance(symbol, Scope) else ""
    name = symbol.name if isinstance(symbol, names.External) else name
    return name if by_mirror(name) else ""


def _calls(scope: Scope) -> Iterator[_Site]:
    for call in scope.nodes(ast.Call):
        symbols = names.meanings(call.func, scope)
        apis = [name for name in map(_api_name, symbols) if name]
        functions = []
        if not apis:
            functions = list(sites.autograd_forward(call, scope) or static_callees(call, scope))
        named = any(isinstance(each, names.External) for each in symbols)
        if not (apis or functions or named) and "distributed" in scope.module.source.text:
            apis = _held_apis(call.func, scope)
        yield _Site(call, apis, functions, called=True)


def _fetched_api(call: ast.Call, scope: Scope) -> str:
    """The API in `getattr(dist, "all_reduce")`, or an empty string."""
    match call:
        case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(attribute)), *_]):
            name = f"{names.dotted(owner, scope)}.{attribute}"
            return name if is_distributed(name) else ""
    return ""


def _is_method_argument(node: ast.expr, scope: Scope) -> bool:
    """`self.hook`, as the argument of a call."""
    own = isinstance(node, ast.Attribute) and trees.last_name(node.value) == "self"
    return own and sites.is_handed_over(node, scope)


def _evaluated(node: ast.expr, scope: Scope) -> names.Symbols:
    evaluator = Evaluator()
    values = evaluator.values(node, evaluator.frame(scope))
    return tuple(each.target for each in values if isinstance(each, Callee))


def _held_apis(function: ast.expr, scope: Scope) -> list[str]:
    """An API that is kept in an attribute or a container, or a collective method of a group."""
    if isinstance(function, ast.Attribute):
        method = f"{ROOT}.ProcessGroup.{function.attr}"
        if lookup(method) and _is_group(function.value, scope):
            return [method]
    return [name for name in map(_api_name, _evaluated(function, scope)) if name]


def _is_group(node: ast.expr, scope: Scope) -> bool:
    for binding in definitions(node, scope) if isinstance(node, ast.Name) else ():
        annotation = getattr(binding.node, "annotation", None)
        for part in ast.walk(annotation) if annotation else ():
            name = names.dotted(part, scope) if isinstance(part, ast.Name | ast.Attribute) else ""
            if is_distributed(name) and name.endswith(".ProcessGroup"):
                return True
    evaluator = Evaluator()
    for value in evaluator.values(node, evaluator.frame(scope)):
        if isinstance(value, Instance):
            for name in filter(is_distributed, value.library_names):
                last = name.rpartition(".")[2]
                if last in _GROUP_MAKERS or last.startswith("ProcessGroup"):
                    return True
    return False
