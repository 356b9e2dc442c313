"""Which rules `select`, `extend-select` and `ignore` leave on."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from codedag_lint.catalog.rules import Rule, all_rules
from codedag_lint.linter.errors import UsageError, suggestion

#: Valid whether or not a rule has the prefix, so that a config can be shared between versions.
_FAMILIES = ("CDL0", "CDL1", "CDL2", "CDL3")
#: These rules say that a file was not linted, so only an `ignore` aimed at them turns them off.
_FILE_FAMILY = "CDL0"


class Selection(NamedTuple):
    """What one source says: a config file, or the command line."""

    select: Sequence[str] | None = None
    extend_select: Sequence[str] = ()
    ignore: Sequence[str] = ()


def selector(word: str) -> str:
    """`ALL`, a code or a prefix, for any of those or a rule's name. Raises UsageError."""
    rules = all_rules()
    word = word.strip()
    for rule in rules:
        if word == rule.name:
            return rule.code
    is_prefix = word.startswith("CDL") and any(rule.code.startswith(word) for rule in rules)
    if is_prefix or word == "ALL" or word in _FAMILIES:
        return word
    known = ["ALL", *_FAMILIES, *(rule.code for rule in rules), *(rule.name for rule in rules)]
    hint = suggestion(word, known) or " `--list-rules` shows the rules."
    raise UsageError(f"Unknown rule `{word}`.{hint}")


def ignored_codes(prefix: str) -> set[str]:
    if prefix in ("ALL", "CDL"):
        return {rule.code for rule in all_rules() if not is_about_file(rule.code)}
    return {rule.code for rule in all_rules() if rule.code.startswith(prefix)}


def is_about_file(code: str) -> bool:
    return code.startswith(_FILE_FAMILY)


def _selects(prefix: str, rule: Rule) -> bool:
    return prefix in ("ALL", rule.code) or (not rule.opt_in and rule.code.startswith(prefix))


def enabled_codes(selections: Iterable[Selection]) -> frozenset[str]:
    """Later selections win. Within one, the longer selector wins, and `ignore` wins a tie."""
    rules = all_rules()
    codes = {rule.code for rule in rules if not rule.opt_in}
    for select, extend_select, ignore in selections:
        if select is not None:
            codes = set(filter(is_about_file, codes))
        steps = [(prefix, False) for prefix in (*(select or ()), *extend_select)]
        steps += [(prefix, True) for prefix in ignore]
        steps.sort(key=lambda step: (0 if step[0] == "ALL" else len(step[0]), step[1]))
        for prefix, ignores in steps:
            if ignores:
                codes -= ignored_codes(prefix)
            else:
                codes |= {rule.code for rule in rules if _selects(prefix, rule)}
    return frozenset(codes)
