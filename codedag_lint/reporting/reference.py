"""The lists of rules and of operations."""

from collections.abc import Iterable, Iterator
from textwrap import fill
from typing import Any

from codedag_lint.catalog.opspec import OpSpec, Parity, Variant
from codedag_lint.catalog.rules import Rule
from codedag_lint.reporting.terminal import aligned


def rule_as_dict(rule: Rule) -> dict[str, Any]:
    return {
        "code": rule.code,
        "name": rule.name,
        "severity": rule.severity,
        "fixable": rule.fixable,
        "opt_in": rule.opt_in,
        "summary": rule.summary,
    }


def rule_table(rules: Iterable[Rule]) -> list[str]:
    rows = []
    for rule in rules:
        traits = [rule.severity, *["fixable"] * rule.fixable, *["opt-in"] * rule.opt_in]
        traits += ["--simulate"] * rule.simulated
        rows.append((rule.code, rule.name, ", ".join(traits), rule.summary))
    return aligned(rows)


def operation_as_dict(spec: OpSpec) -> dict[str, Any]:
    return {
        "source": spec.source,
        "migratable": spec.migratable,
        "target": spec.target or None,
        "kernel": f"ops.{spec.kernel}" if spec.kernel else None,
        "variants": [
            {
                "modes": variant.modes,
                "integer": variant.integer,
                "float": variant.floating,
                "tolerance": variant.tolerance or None,
            }
            for variant in spec.variants
        ],
        "notes": spec.notes or None,
    }


def parity_text(variant: Variant) -> str:
    def named(parity: Parity) -> str:
        return "no kernel" if parity is Parity.NONE else parity

    text = f"integer {named(variant.integer)}, float {named(variant.floating)}"
    if variant.tolerance:
        text += f" ({variant.tolerance})"
    return f"{text}: {', '.join(variant.modes)}" if variant.modes else text


def operation_list(specs: Iterable[OpSpec]) -> Iterator[str]:
    for spec in specs:
        if not spec.migratable:
            yield f"{spec.source}: not migratable"
        else:
            fix = f"--fix calls ops.{spec.kernel}" if spec.kernel else "no fix"
            yield f"{spec.source} -> {spec.target} ({fix})"
        for text in filter(None, [*map(parity_text, spec.variants), spec.notes]):
            yield fill(text, 100, initial_indent="    ", subsequent_indent="        ")
