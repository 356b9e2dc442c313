"""After a mismatch: tries each operation alone, bisects for what is left, and reports them."""

from collections.abc import Callable

from codedag_lint.reporting.terminal import counted
from codedag_lint.verify import findings
from codedag_lint.verify.events import Kind, Site
from codedag_lint.verify.findings import site_name
from codedag_lint.verify.matching import Failure, Matcher
from codedag_lint.verify.report import Report
from codedag_lint.verify.runs import Run, Runner
from codedag_lint.verify.search import Alone, Search
from codedag_lint.verify.verdicts import Trials, trials_of


class Blamer:
    def __init__(
        self,
        runner: Runner,
        matcher: Matcher,
        report: Report,
        log: Callable[[str], None],
        failure: Failure,
    ) -> None:
        self._runner, self._matcher, self._report, self._log = runner, matcher, report, log
        self._failure = failure
        job, sites = failure.run.job, (event.site for event in failure.run.events)
        tails = [site for site in sites if site.kind == Kind.TAIL]
        # A plan's edits may change the result even where they defer nothing.
        self._tails = list(dict.fromkeys(tails or filter(None, [job.transform])))
        self._job = job._replace(tails=frozenset(self._tails))

    def blame(self, golden: Run) -> list[Site]:
        """The sites to pin for a match, or none if no pinning gives one."""
        report, events = self._report, [*golden.events, *self._failure.run.events]
        calls = (event.site for event in events if event.site.is_operation)
        sites = list(dict.fromkeys([*calls, *self._tails]))
        search = Search(sites, self._attempt, self._log, site_name, rounds=int(bool(sites)))
        subject = "Round 1: each call alone, on its golden input"
        trials = self._try_alone(frozenset(), subject) if sites else {}
        for site in self._tails:
            search.rounds += 1
            trials[site] = self._try_tail(site, frozenset(sites) - {site}, search.rounds)
        alone = {site: each.verdict for site, each in trials.items() if each.verdict}
        unexplained = search.repair(self._failure, alone)
        report.rounds = search.rounds
        marked = {event.site for event in events if event.approximate}
        for found in sorted(search.found, key=lambda each: sites.index(each.site)):
            site = found.site
            if site not in trials:
                subject = f"To confirm: {site_name(site)} alone, on its golden input"
                trials |= self._try_alone(frozenset(sites) - {site}, subject, only=site)
            if found.evidence and site in trials and trials[site].verdict is Alone.ROUNDS:
                found = found._replace(evidence=self._inside_chain(found.evidence, golden))
            findings.add(report, found, trials.get(site), site in marked)
        if unexplained:
            findings.add_unexplained(report, unexplained)
        return [] if unexplained else [each.site for each in search.found]

    def _attempt(self, pinned: frozenset[Site]) -> Failure | None:
        failure = self._matcher.failure(self._runner.run(self._job._replace(pinned=pinned)))
        return failure and failure._replace(run=failure.run._replace(events=[]))

    def _inside_chain(self, failure: Failure, golden: Run) -> Failure:
        """Where a difference shows at the end of a kept chain, an earlier step may have made it."""
        theirs, ours = failure.mismatch.pair if failure.mismatch else (None, None)
        if not (
            theirs
            and ours
            and theirs.site.is_operation
            and theirs.values.keys() - ours.values.keys()
        ):
            return failure
        self._log("Running both again with the kept values, to see which step amplifies.")
        golden = self._runner.run(golden.job._replace(reads_kept=True))
        run = self._runner.run(failure.run.job._replace(reads_kept=True))
        matcher = Matcher(self._runner, golden, self._log, self._matcher.left_out)
        return matcher.failure(run) or failure

    def _try_alone(
        self, pinned: frozenset[Site], subject: str, only: Site | None = None
    ) -> dict[Site, Trials]:
        run = self._runner.run(self._job._replace(is_trial=True, pinned=pinned))
        trials = trials_of(event for event in run.events if only in (None, event.site))
        for each in trials.values():
            each.read_arrays(run.job.store)
        if self._matcher.failure(run):
            self._log(f"{subject}. That disturbed the script, so it does not count.")
            return {}
        verdicts = [each.verdict for each in trials.values()]
        self._log(
            f"{subject}. Of {counted(len(trials), 'call site')}, {verdicts.count(Alone.WRONG)} "
            f"diverged and {verdicts.count(Alone.ROUNDS)} differed within the tolerance."
        )
        return trials

    def _try_tail(self, tail: Site, others: frozenset[Site], number: int) -> Trials:
        """With every other operation pinned, a tail has its golden input."""
        failure = self._attempt(others)
        verdict = "differs" if failure else "matches"
        self._log(f"Round {number}: with only {site_name(tail)} batched, the result {verdict}.")
        return Trials.of_tail(tail, failure)
