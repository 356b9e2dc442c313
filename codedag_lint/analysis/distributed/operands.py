"""The calls of torch.distributed's in-place operations in a file, and the roles of arguments."""

import ast
from typing import NamedTuple

from codedag_lint.analysis import names, trees
from codedag_lint.analysis.arguments import by_name, has_unpacking
from codedag_lint.analysis.calls import CallSite
from codedag_lint.analysis.distributed.signatures import SIGNATURES
from codedag_lint.analysis.distributed.statements import is_within
from codedag_lint.analysis.distributed.uses import api_name
from codedag_lint.analysis.evaluation import Evaluator
from codedag_lint.analysis.memo import per_scope
from codedag_lint.analysis.scopes import Scope
from codedag_lint.catalog.distributed import ROOT, lookup

POINT_TO_POINT_HANDLES = ("isend", "irecv", "batch_isend_irecv")


class Operation(NamedTuple):
    #: Without `torch.distributed`.
    name: str
    call: ast.Call
    scope: Scope
    arguments: dict[str, ast.expr]
    #: The argument that receives the result.
    output: ast.expr | None

    def is_async(self, site: CallSite | None = None) -> bool | None:
        """Whether it returns a handle when `site` calls the code around it. None if unknown."""
        flag = self.arguments.get("async_op")
        if flag is None:
            if self.name in POINT_TO_POINT_HANDLES:
                return True
            return None if has_unpacking(self.call) else False
        if isinstance(flag, ast.Constant):
            return bool(flag.value)
        evaluator = Evaluator()
        if site is None:
            # A parameter's default says nothing about its callers: the evaluator adds "unknown".
            return evaluator.truth(flag, evaluator.frame(self.scope))
        frames = evaluator.entered(site[0], evaluator.frame(site[1]))
        outcomes = {evaluator.truth(flag, each) for each in frames if each.scope is self.scope}
        return outcomes.pop() if len(outcomes) == 1 else None


@per_scope
def operations(module_scope: Scope) -> list[Operation]:
    found = []
    for scope in module_scope.module.scopes:
        for call, symbol in names.called_symbols(scope).items():
            if symbol is None or isinstance(symbol, names.Partial):
                continue
            api = lookup(name) if (name := api_name(symbol)) else None
            short = api.name.removeprefix(f"{ROOT}.") if api else ""
            # A test that expects an exception makes the call wrongly on purpose.
            if (signature := SIGNATURES.get(short)) and not is_within(call, scope, "raises"):
                arguments = by_name(call, signature.parameters)
                output = arguments.get(signature.output)
                found.append(Operation(short, call, scope, arguments, output))
    return sorted(found, key=lambda operation: trees.start(operation.call))
