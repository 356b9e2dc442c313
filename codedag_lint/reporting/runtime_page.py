"""The result of `--runtime`, as report.html."""

from codedag_lint.reporting.page import Bar, Cell, Code, Page
from codedag_lint.reporting.runtime_summary import Route, Summary, Work, chain_name
from codedag_lint.reporting.terminal import counted
from codedag_lint.reporting.units import duration, percent

_MAX_STAGES = 40
_ROUTES = {
    "plan": "It changes no source. Each call uploads its input and downloads its result.",
    "patch": "It rewrites the source. A chain uploads once and downloads once.",
}


def _figures(summary: Summary) -> dict[str, Cell]:
    figures: dict[str, Cell] = {"Traced run": duration(summary.seconds)}
    if summary.data_wait_share is not None:
        figures["Waiting for data"] = percent(summary.data_wait_share)
    figures["Array work, once warm"] = duration(summary.work_seconds)
    for name, route in summary.routes.items():
        if route.moves:
            saved = route.gain.before_seconds - route.gain.after_seconds
            verb = "saves" if saved >= 0 else "loses"
            figures[f"The {name} {verb}, once warm ({summary.costs})"] = duration(abs(saved))
    if made := [each for each in summary.tails if each.is_made]:
        saved = sum(each.loop_saved_seconds for each in made)
        verb = "saves" if saved >= 0 else "costs"
        figures[f"Batching {verb} the loop (estimated)"] = duration(abs(saved))
    return figures


def _verdict(work: Work) -> str:
    if bool(work.plan_device) == bool(work.patch_device):
        return work.fate
    return f"{work.fate}: {work.plan_reason or work.patch_reason}"


def _add_stages(page: Page, summary: Summary) -> None:
    rows: list[list[Cell]] = []
    for each in summary.stages[:_MAX_STAGES]:
        share = summary.share(each)
        figures: list[Cell] = [Bar(share, percent(share)), duration(each.seconds), each.calls]
        rows.append([Code(each.name), Code(each.place), *figures, _verdict(each)])
    page.table(["Stage", "Where", "Share", "Time", "Calls", "Verdict"], rows)
    if rest := summary.stages[_MAX_STAGES:]:
        seconds = duration(sum(each.seconds for each in rest))
        page.paragraph(f"{counted(len(rest), 'cheaper stage')} took {seconds} in all.")


def _add_route(page: Page, name: str, route: Route) -> None:
    page.heading(f"The {name}")
    if not route.moves:
        page.paragraph("It moves no single call.")
        return
    page.paragraph(" ".join([_ROUTES[name], *route.gain.sentences()]))
    headers = ["What", "Where", "Device", "Calls", "Each, now", f"Each, moved ({route.gain.costs})"]
    rows: list[list[Cell]] = [
        [
            f"`{chain_name(each.names)}`" + (f" ({each.remarks})" if each.remarks else ""),
            Code(each.place),
            each.device,
            each.calls,
            *each.times_per_call,
        ]
        for each in route.moves
    ]
    page.table(headers, rows)


def render(summary: Summary, picture: str | None, patch: str) -> str:
    page = Page(f"Where the time goes in `{summary.title}`")
    if summary.partial:
        page.notice(f"The trace is partial: {summary.partial}.")
    page.figures(_figures(summary))
    page.paragraph(" ".join(summary.time_sentences()))
    if summary.advice:
        page.notice(summary.advice)
    if summary.stages:
        (page.paragraph if summary.costs == "measured" else page.notice)(summary.basis)
    for note in summary.notes:
        page.paragraph(note)
    for name, route in summary.shown_routes.items():
        _add_route(page, name, route)
    if summary.tails:
        page.heading("Work after collation")
    for tail in summary.tails:
        heading, *rest = tail.sentences()
        page.paragraph(" ".join([heading + "." * tail.is_made, *rest]))
    if summary.next:
        page.heading("Next")
        page.code("\n".join(f"# To {why}\n{command}" for why, command in summary.next.items()))
    if summary.stages:
        page.heading("Costliest stages")
        _add_stages(page, summary)
    if summary.stages and picture:
        page.heading("Dataflow")
        page.svg(picture)
    if patch:
        page.heading("What the patch changes")
        page.code(patch)
    return page.render()
