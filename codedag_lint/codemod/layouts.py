"""Rewrites one call or operator with libcst, whatever its layout.

libcst sees only the operation's own punctuation, with a placeholder for each operand. The operands
keep their bytes, and no expression is ever deep enough to exhaust libcst's stack.
"""

from collections.abc import Sequence
from functools import cache

import libcst as cst

from codedag_lint.codemod.expressions import CannotRewrite, Recipe

_Space = cst.BaseParenthesizableWhitespace
_NO_SPACE = cst.SimpleWhitespace("")
_ONE_SPACE = cst.SimpleWhitespace(" ")


def rewritten_by_libcst(skeleton: str, recipe: Recipe) -> str:
    module, node = _parsed(skeleton)
    result: cst.CSTNode
    match node:
        case cst.Call():
            result = _call(node, recipe)
        case cst.BinaryOperation(left=left, operator=operator, right=right):
            spaces = [operator.whitespace_before, operator.whitespace_after]  # type: ignore[attr-defined]
            result = _operator([_argument(left, spaces), cst.Arg(_bare(right))], recipe)
        case cst.UnaryOperation(expression=operand):
            result = _operator([cst.Arg(_bare(operand))], recipe)
        case cst.AugAssign(target=target, value=value):
            call = _operator([_argument(_bare(target), []), cst.Arg(_bare(value))], recipe)
            result = cst.Assign([cst.AssignTarget(target)], call)
        case _:
            raise CannotRewrite("the call has a form that cannot be rewritten")
    text = module.code_for_node(result)
    if text.count("#") != skeleton.count("#"):
        raise CannotRewrite("the rewrite would lose a comment")
    return text


def _parsed(skeleton: str) -> tuple[cst.Module, cst.CSTNode]:
    # Brackets allow the line breaks that the operation's real surroundings allow.
    for text in (f"[{skeleton}]", skeleton):
        try:
            module = cst.parse_module(text)
        except cst.ParserSyntaxError:
            continue
        node: cst.CSTNode = cst.ensure_type(module.body[0], cst.SimpleStatementLine).body[0]
        if isinstance(node, cst.Expr) and isinstance(node.value, cst.List):
            node = node.value.elements[0].value
        if module.code_for_node(node) == skeleton:
            return module, node
    raise CannotRewrite("its layout cannot be kept")


def _breaks(spaces: Sequence[_Space]) -> list[_Space]:
    """The stretches of white space that hold a line break, and perhaps a comment."""
    return [s for s in spaces if not isinstance(s, cst.SimpleWhitespace) or "\\" in s.value]


def _bare(operand: cst.BaseExpression) -> cst.BaseExpression:
    """Without the parentheses that an argument does not need, unless they span lines."""
    spaces = [each.whitespace_after for each in operand.lpar]
    spaces += [each.whitespace_before for each in operand.rpar]
    return operand if _breaks(spaces) else operand.with_changes(lpar=(), rpar=())


def _argument(value: cst.BaseExpression, spaces: Sequence[_Space]) -> cst.Arg:
    """An argument and its comma, which takes over the line breaks that followed the value."""
    *earlier, last = _breaks(spaces) or [_ONE_SPACE]
    comma = cst.Comma(whitespace_before=earlier[0] if earlier else _NO_SPACE, whitespace_after=last)
    return cst.Arg(_bare(value), comma=comma)


@cache
def _dotted(name: str) -> cst.BaseExpression:
    owner, _, last = name.rpartition(".")
    return cst.Attribute(_dotted(owner), cst.Name(last)) if owner else cst.Name(last)


def _operator(operands: list[cst.Arg], recipe: Recipe) -> cst.Call:
    return cst.Call(_dotted(recipe.function), _with_flags(operands, recipe.flags))


def _call(call: cst.Call, recipe: Recipe) -> cst.Call:
    arguments = list(call.args)
    if recipe.method:
        method = cst.ensure_type(call.func, cst.Attribute)
        spaces = [method.dot.whitespace_before, method.dot.whitespace_after]
        if arguments:
            arguments.insert(0, _argument(method.value, spaces))
        else:
            after = next(iter(_breaks(spaces)), _NO_SPACE)
            arguments = [cst.Arg(_bare(method.value), whitespace_after_arg=after)]
    if recipe.without:
        arguments = _without(arguments, recipe.without)
    function = _dotted(recipe.function) if recipe.function else call.func
    return call.with_changes(func=function, args=_with_flags(arguments, recipe.flags, call))


def _with_flags(
    arguments: list[cst.Arg], flags: Sequence[str], call: cst.Call | None = None
) -> list[cst.Arg]:
    equal = cst.AssignEqual(_NO_SPACE, _NO_SPACE)
    for flag in flags:
        *others, last = arguments
        keyword, _, text = flag.partition("=")
        value = cst.SimpleString(text) if text else cst.Name("True")
        added = cst.Arg(value, cst.Name(keyword), equal)
        if isinstance(last.comma, cst.Comma):
            # A trailing comma: where arguments have lines of their own, the new one gets one too.
            closing = last.comma.whitespace_after
            opening = _line_start(others, call)
            if opening and isinstance(closing, cst.ParenthesizedWhitespace):
                between: _Space = closing.with_changes(last_line=opening.last_line)
                closing = closing.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=())
            else:
                between = _ONE_SPACE
            added = added.with_changes(comma=cst.Comma(whitespace_after=closing))
            last = last.with_changes(comma=last.comma.with_changes(whitespace_after=between))
        else:
            added = added.with_changes(whitespace_after_arg=last.whitespace_after_arg)
            comma = cst.Comma(whitespace_after=_ONE_SPACE)
            last = last.with_changes(comma=comma, whitespace_after_arg=_NO_SPACE)
        arguments = [*others, last, added]
    return arguments


def _line_start(before: list[cst.Arg], call: cst.Call | None) -> cst.ParenthesizedWhitespace | None:
    """The line break in front of the argument that follows `before`, if there is one."""
    if before and isinstance(before[-1].comma, cst.Comma):
        space = before[-1].comma.whitespace_after
    else:
        space = call.whitespace_before_args if call else _NO_SPACE
    return space if isinstance(space, cst.ParenthesizedWhitespace) else None


def _without(arguments: list[cst.Arg], keyword: str) -> list[cst.Arg]:
    index = [each.keyword and each.keyword.value for each in arguments].index(keyword)
    before, gone, after = arguments[:index], arguments[index], arguments[index + 1 :]
    if after or not before:
        return before + after
    previous = before[-1]
    comma = cst.ensure_type(previous.comma, cst.Comma)
    closing = gone.comma.whitespace_after if isinstance(gone.comma, cst.Comma) else None
    closing = closing or gone.whitespace_after_arg
    between = comma.whitespace_after
    if isinstance(between, cst.ParenthesizedWhitespace) and between.first_line.comment:
        last_line = getattr(closing, "last_line", between.last_line)
        closing = between.with_changes(last_line=last_line)
    elif not isinstance(gone.comma, cst.Comma):
        plain = previous.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=closing)
        return [*before[:-1], plain]
    return [*before[:-1], previous.with_changes(comma=comma.with_changes(whitespace_after=closing))]
