"""Finds ranks that `--max-steps` has stopped at different places in their data."""

from collections.abc import Iterator, Sequence

from codedag_lint.reporting.terminal import counted
from codedag_lint.simulator.cluster.events import Counted, Excused, Paced
from codedag_lint.simulator.members import Member
from codedag_lint.simulator.outcome import Problem
from codedag_lint.simulator.wording import grouped, last_matches, named, notes_at, problem


def problems(world: Sequence[Member]) -> Iterator[Problem]:
    """One skip shows in several counts, so only the first that differs is told."""
    told = [(member, event) for member in world for event in member.events]
    is_excused = any(isinstance(event, Excused) for _, event in told)
    if is_excused or not all(member.has_stopped for member in world):
        return
    counted_on = [{each for each in member.events if isinstance(each, Counted)} for member in world]
    if set.intersection(*counted_on):
        return  # They agree on the count that ends the loop, whatever data that has taken.
    paces = [(member, event) for member, event in told if isinstance(event, Paced)]
    for some in grouped(paces, lambda each: (each[1].site, each[1].length)):
        counts = {member: event.total for member, event in reversed(some)}
        most, (site, _, length) = max(counts.values()), some[0][1]
        if lead := most - min(counts.values()):
            ahead = [member for member, count in counts.items() if count == most]
            behind = [member for member, count in counts.items() if count == most - lead]
            deed = f"has drawn {lead} more of this loader's batches"
            if length is None:
                deed = f"has dropped {counted(lead, 'more result')} of this forward pass"
            message = (
                f"{named(ahead, deed)} than {named(behind)} in as many steps, "
                "so they will not leave the loop together"
            )
            notes = notes_at(site, named(ahead, "is ahead here"))
            yield problem("ranks-out-of-step", message, site, notes, last_matches(ahead))
            return
