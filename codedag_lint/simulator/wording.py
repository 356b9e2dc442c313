"""The phrases and notes that the problems of a simulation share."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from codedag_lint.reporting.simulation import rank_list
from codedag_lint.simulator.members import Member
from codedag_lint.simulator.messages import Call, Line, Site
from codedag_lint.simulator.outcome import Problem

Item = TypeVar("Item")
Note = tuple[str, Line]
#: Of the groups of ranks that differ, this many are described.
MAX_GROUPS = 8


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: defaultdict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def named(ranks: Iterable[int | Member], verb: str = "") -> str:
    """Like `rank 0 waits` and `ranks 1-3 wait`. The verb's phrase is given in the singular."""
    numbers = {rank.label if isinstance(rank, Member) else rank for rank in ranks}
    if len(numbers) == 1:
        return f"rank {rank_list(numbers)} {verb}".rstrip()
    words = verb.split(" ")
    index = int(words[0] in ("never", "still"))
    irregular = {"has": "have", "is": "are", "was": "were", "passes": "pass"}
    words[index] = irregular.get(words[index], words[index].removesuffix("s"))
    return f"ranks {rank_list(numbers)} {' '.join(words)}".rstrip()


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def joined(parts: Sequence[str], last: str = ", and ") -> str:
    shown = [*parts[:3], "others differ too"] if len(parts) > 4 else parts
    return last.join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def called(call: Call) -> str:
    """The call as its user knows it."""
    api = call.site.api
    if not api or call.site.direct or api == call.operation:
        return f"`{api or call.operation}`"
    return f"`{call.operation}` inside `{api}`"


def notes_at(site: Site | None, message: str) -> Iterator[Note]:
    if site and site.lines:
        yield capital(message), site.lines[0]
        for inner, outer in zip(site.lines, site.lines[1:], strict=False):
            yield f"`{inner.function}` is called from here", outer


def last_matches(members: Iterable[Member]) -> Iterator[Note]:
    """The latest operations of the first of these that has had any, the last one first."""
    recent = next((member.recent for member in members if member.recent), ())
    for age, row in enumerate(reversed(recent)):
        lead = "Matched before that" if age else "The last call that matched"
        for same in grouped(row, lambda each: each[1].site.lines[:1])[:MAX_GROUPS]:
            call = same[0][1]
            if call.site.lines:
                ranks = named(member for member, _ in same)
                yield f"{lead}: {called(call)} on {ranks}", call.site.lines[0]


def problem(rule: str, message: str, site: Site | None, *notes: Iterable[Note]) -> Problem:
    line = site.lines[0] if site and site.lines else None
    related = dict.fromkeys(note for some in notes for note in some)
    return Problem(rule, capital(message), line, list(related))


def precedence(call: Call, site: Site | None = None) -> tuple[bool, list[int]]:
    """Of calls that should be one, the first in the program is the one that others have skipped.

    A barrier is most often only where the others happen to be.
    """
    return "barrier" in call.operation, [line.row for line in reversed((site or call.site).lines)]
