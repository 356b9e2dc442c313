"""Rewrites around collectives. Each gives a fix, or the reason why there is none."""

import ast

from codedag_lint.analysis.distributed.gather_lists import Aliased
from codedag_lint.analysis.distributed.operands import Operation
from codedag_lint.analysis.distributed.results import assigned_to
from codedag_lint.analysis.distributed.statements import path_of
from codedag_lint.analysis.distributed.tensors import is_allocation
from codedag_lint.catalog.finding import Edit, Fix, Position


def separate_slots(aliased: Aliased) -> Fix | str:
    _, node, scope, element, count = aliased
    source = scope.module.source
    _, start, end = source.place(node)
    text = source.segment(element)
    if path_of(element):
        text += ".clone()"
    elif not is_allocation(element, scope):
        return "it is not known whether the element makes a new tensor each time"
    if isinstance(node, ast.List):
        edits = [Edit(*source.place(each)[1:], text) for each in node.elts]
    elif count is None:
        edits = [Edit(*source.place(element)[1:], text)]
    elif source.segment(node).count("#") > (text + source.segment(count)).count("#"):
        return "the rewrite would lose a comment"
    elif scope.is_class or any(isinstance(each, ast.NamedExpr) for each in ast.walk(node)):
        return "a comprehension would not see the same variables"
    else:
        used = {each.id for each in ast.walk(element) if isinstance(each, ast.Name)}
        if scope.owner("range").all_bindings("range"):
            return "`range` means something else here"
        index = "_" * (1 + max((len(name) for name in used if not name.strip("_")), default=0))
        edits = [Edit(start, end, f"[{text} for {index} in range({source.segment(count)})]")]
    return Fix("Give each slot its own tensor", tuple(edits), safe=False)


def use_output(operation: Operation) -> Fix | str:
    """Leaves the call as a statement, and takes the result from its argument."""
    call, scope = operation.call, operation.scope
    source, statement = scope.module.source, scope.parents[call]
    target = assigned_to(statement)
    if not isinstance(statement, ast.stmt) or not (target or isinstance(statement, ast.Return)):
        return "the call is part of a larger expression"
    if operation.output is None or not (output := path_of(operation.output)):
        return "the tensor that gets the result has no name"
    if operation.is_async() is not False:
        return "the handle has to be waited for first"
    _, start, end = source.place(statement)
    _, call_start, call_end = source.place(call)
    if call_end != end or call_start.row != start.row:
        return "the call is in parentheses or on a line of its own"
    edits = [Edit(start, call_start, "")]
    if path_of(target) != output:
        indent, line = source.line(start.row)[: start.column - 1], source.line(end.row)
        rest = line[end.column - 1 :].strip()
        if indent.strip() or (rest and not rest.startswith("#")):
            return "the statement shares its line with another"
        after = Position(end.row, len(line.rstrip("\r\n")) + 1)
        head = source.between(start, call_start)
        edits.append(Edit(after, after, f"{source.newline}{indent}{head}{output}"))
    return Fix(f"Take the result from `{output}`", tuple(edits), safe=False)
