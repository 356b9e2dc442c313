"""The checks: one module for each rule, named after it, with a function `check(context)`."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from codedag_lint.analysis.project import Module
from codedag_lint.catalog.finding import Finding
from codedag_lint.catalog.rules import Rule, all_rules
from codedag_lint.checks._context import Check, Context, Options

__all__ = ["Options", "check_module"]


@cache
def _checks(codes: frozenset[str]) -> list[tuple[Rule, Check]]:
    """Rules about the file itself have no module here, nor have those of the simulator."""
    named = [(rule, f"{__name__}.{rule.name.replace('-', '_')}") for rule in all_rules()]
    return [
        (rule, import_module(name).check)
        for rule, name in named
        if rule.code in codes and find_spec(name)
    ]


def check_module(
    module: Module, options: Options, silenced: Callable[[str, int], bool]
) -> list[Finding]:
    """Runs the selected rules. `silenced(code, row)` tells whether a `noqa` covers a row."""
    module.project.expect_ops(options.vendored_ops)
    module.project.use_roles(dict(options.roles))
    module.project.use_specs({spec.source: spec for spec in options.own_specs})
    return [
        finding
        for rule, check in _checks(options.codes)
        for finding in check(Context(rule, module, options, silenced))
    ]
