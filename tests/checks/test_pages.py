"""A rule's page is its manual, so its examples must be true."""

import re

import pytest

from codedag_lint.catalog.rules import all_rules

RULES = pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.name)


def examples(rule, heading):
    section = rule.page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```python\n(.*?)```", section, re.DOTALL)


@RULES
def test_page_has_every_part(rule):
    assert rule.page.startswith(f"# {rule.name} ({rule.code})\n")
    assert re.findall(r"^## (.*)", rule.page, re.MULTILINE) == ["Why", "Flagged", "Accepted", "Fix"]
    assert rule.code.startswith("CDL0") or (
        examples(rule, "Flagged") and examples(rule, "Accepted")
    )


@pytest.mark.parametrize(
    "rule", [rule for rule in all_rules() if not rule.simulated], ids=lambda rule: rule.name
)
def test_examples(rule, lint):
    """Those of the simulator's rules are run with its tests."""
    for example in examples(rule, "Accepted"):
        assert lint(example, "--select", rule.code) == []
    for example in examples(rule, "Flagged"):
        findings = lint(example, "--select", rule.code)
        assert {finding["name"] for finding in findings} == {rule.name}
        assert any(finding["fix"] for finding in findings) == rule.fixable
        if rule.fixable:
            assert lint(example, "--select", rule.code, "--fix", "--unsafe-fixes") == []
