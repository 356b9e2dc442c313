"""The rules, read from their pages: `rules/CODE-name.md`."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from codedag_lint.catalog.book import rule_book
from codedag_lint.catalog.finding import Finding, Fix, Place, Related, Severity


@dataclass(frozen=True)
class Rule:
    code: str
    name: str
    severity: Severity
    #: Off unless selected by its whole code, by its name or by `ALL`.
    opt_in: bool
    fixable: bool
    #: Only `--simulate` finds it.
    simulated: bool
    summary: str
    page: str

    def finding(
        self,
        message: str,
        place: Place,
        *,
        related: tuple[Related, ...] = (),
        fix: Fix | None = None,
        refusal: str | None = None,
        anchor: Place | None = None,
        subject: Place | None = None,
    ) -> Finding:
        rule = self.code, self.name, self.severity
        return Finding(*rule, message, place, related, fix, refusal, anchor, subject)


def _read_page(path: Path) -> Rule:
    """A page opens with a title, a one-sentence summary and a line of traits."""
    page = path.read_text(encoding="utf-8")
    _title, summary, traits, _rest = page.split("\n\n", 3)
    code, name = path.stem.split("-", 1)
    severity, *flags = traits.removeprefix("Severity: ").rstrip(".").lower().split(". ")
    return Rule(
        code=code,
        name=name,
        severity=Severity(severity),
        opt_in="opt-in" in flags,
        fixable="fixable" in flags,
        simulated="found by --simulate" in flags,
        summary=" ".join(summary.split()),
        page=page,
    )


@cache
def all_rules() -> tuple[Rule, ...]:
    """Every rule, in the order of the codes."""
    return tuple(_read_page(path) for path in sorted(rule_book().glob("CDL*.md")))


@cache
def rule(code_or_name: str) -> Rule:
    """The rule with this code or name. Raises KeyError if there is none."""
    for known in all_rules():
        if code_or_name in (known.code, known.name):
            return known
    raise KeyError(code_or_name)
