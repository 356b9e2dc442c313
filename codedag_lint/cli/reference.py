"""`--explain`, `--list-rules` and `--list-ops`."""

import argparse
import json
from collections.abc import Iterable

from codedag_lint.catalog.operations import all_operations
from codedag_lint.catalog.rules import Rule, all_rules
from codedag_lint.cli.running import wants_json
from codedag_lint.linter.errors import UsageError, suggestion
from codedag_lint.reporting import reference


def _find_rule(word: str) -> Rule:
    known = {label: rule for rule in all_rules() for label in (rule.code, rule.name)}
    for label, rule in known.items():
        if label.lower() == word.strip().lower():
            return rule
    hint = suggestion(word, known) or " `--list-rules` shows the rules."
    raise UsageError(f"Unknown rule `{word}`.{hint}")


def run(args: argparse.Namespace) -> int:
    as_json = wants_json(args)
    data: object
    lines: Iterable[str]
    if args.list_rules:
        data = list(map(reference.rule_as_dict, all_rules()))
        lines = reference.rule_table(all_rules())
    elif args.list_ops:
        specs = sorted(all_operations().values(), key=lambda spec: spec.source.lower())
        data = list(map(reference.operation_as_dict, specs))
        lines = reference.operation_list(specs)
    else:
        rule = _find_rule(args.explain)
        data = {**reference.rule_as_dict(rule), "explanation": rule.page}
        lines = [rule.page.rstrip()]
    print(json.dumps(data, indent=2) if as_json else "\n".join(lines))
    return 0
