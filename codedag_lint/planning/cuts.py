"""Chooses where each tail is cut from the work on a sample, if anywhere."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from codedag_lint.analysis.tails.missing import Missing, missing_marks
from codedag_lint.analysis.tails.steps import Role, Step
from codedag_lint.planning.choices import LEAST_GAIN, MARGIN, Judge
from codedag_lint.planning.replays import BASE_STEPS, ColumnReplay
from codedag_lint.planning.sites import NOQA, Site
from codedag_lint.planning.sources import Workspace
from codedag_lint.planning.tails import RULE, Conversion, TracedTail, path_of
from codedag_lint.reporting.units import percent
from codedag_lint.tracing.trace import Stage

BATCHED = "it is left to the batch"
PARTLY_BATCHED = "its last steps are left to the batch"

#: On the host, `ops.tail` finishes an image of fewer elements at once.
_SMALLEST = 1 << 15
#: A cut must shorten the loop by this share.
_LEAST_OF_LOOP = 0.01
#: The kernels that finish a batch on a device, and the bytes that they touch for each value.
_LAUNCHES, _TRAFFIC = 4, 17


class Load(NamedTuple):
    """Seconds over the traced run: in whichever processes read the dataset, and in the loop's."""

    reading: float = 0.0
    loop: float = 0.0


@dataclass(eq=False)
class Cut:
    traced: TracedTail
    #: The first step that is left to the batch, and all of them.
    first: Step
    steps: list[Step]
    #: Whether the device finishes the batch, and not the process that read it.
    on_device: bool
    before: Load = field(default_factory=Load)
    after: Load = field(default_factory=Load)
    #: By how much the loop gets shorter. Workers share the reading, and only waiting can be saved.
    saved: float = 0.0
    #: Why it is not made, at all or by one of the two routes. Each is a clause.
    stays: str = ""
    no_plan: str = ""
    no_patch: str = ""

    @property
    def images(self) -> int:
        return sum(each.images for each in self.traced.conversions)

    def stages(self, *, around: bool = False) -> list[Stage]:
        """Those of its steps, or else those of the calls `around` steps, as of a `Compose`."""
        steps = (step for step in self.steps if (step.role is Role.CALL) == around)
        return [stage for step in steps for stage in self.traced.stages.get(step.node, ())]

    @property
    def marks(self) -> list[Missing]:
        """What each file lacks."""
        found = []
        for tail in self.traced.tails:
            first = self.first if self.first in tail.cuts else None
            found += [missing_marks(tail, module, first) for module in self.traced.modules]
        for missing in () if self.on_device else found:
            missing.loaders = dict.fromkeys(missing.loaders, frozenset())
        return [each for each in found if each.places]


def _cut_at(traced: TracedTail, first: Step, judge: Judge) -> Cut:
    steps = [step for run in traced.tails[0].runs_from(first) for step in run.steps]
    cut = Cut(traced, first, list({step.node: step for step in steps}.values()), True)
    is_sent = any(parts for missing in cut.marks for parts in missing.loaders.values())
    cut.on_device = is_sent and not judge.prices.is_cpu
    replays = [judge.prices.column(each.column) for each in traced.conversions]
    if not traced.conversions:
        cut.stays = "no traced image was still uint8 there"
    elif None in replays:
        cut.stays = "it was not replayed"
    else:
        _price(cut, list(filter(None, replays)), judge)
    return cut


def _waits(cut: Cut, judge: Judge) -> list[Stage]:
    wanted = {loader.stage for loader in cut.traced.loaders}
    return [stage for stage in judge.trace.stages if stage.id in wanted]


def _price(cut: Cut, replays: list[ColumnReplay], judge: Judge) -> None:
    traced, own = cut.traced, [step for step in cut.steps if step.role is not Role.CALL]
    before = [sum(min(e.total_seconds, e.median_seconds * e.calls) for e in cut.stages()), 0.0]
    after = [0.0, 0.0]
    is_stacked = any(reader.parts for reader in traced.tails[0].readers)
    for conversion, found in zip(traced.conversions, replays, strict=True):
        steps, images = conversion.run.steps, conversion.images
        listed = [step for step in steps if step.image is None and step.role is not Role.CALL]
        unseen = sum(
            found.convert * e.widens + found.normalise * (e.label == "Normalize") for e in listed
        )
        before[0] += images * (unseen + found.collate)
        each = found.pack if cut.on_device else found.finish + found.collate * (not is_stacked)
        after[0] += images * (each + found.step * max(len(steps) - BASE_STEPS, 0))
        if cut.on_device:
            uploads = _on_device(conversion, judge)
            before[1], after[1] = before[1] + uploads[0], after[1] + uploads[1]
    later = {step.node for conversion in traced.conversions for step in conversion.run.steps}
    for step in (each for each in own if each.node not in later):
        calls, found = sum(stage.calls for stage in traced.stages.get(step.node, ())), replays[0]
        turn = found.turn if step.role is Role.AUGMENTING and not cut.on_device else 0.0
        after[0] += calls * (found.step + (found.table if step.label == "cv2.LUT" else turn))
    cut.before, cut.after = Load(*before), Load(*after)
    workers = max(1, *(loader.workers for loader in traced.loaders))
    waited = sum(stage.total_seconds for stage in _waits(cut, judge))
    cut.saved = min((before[0] - after[0]) / workers, waited) + before[1] - after[1]


def _on_device(conversion: Conversion, judge: Judge) -> tuple[float, float]:
    """The loop's upload of wide images, and that of uint8 with the lookup. Both are estimates."""
    column, profile = conversion.column, judge.prices.profile
    batches, values = (
        math.ceil(conversion.images / column.batch_size),
        conversion.images * column.size,
    )
    latency, narrow = (
        batches * profile.copy_latency_seconds,
        values / profile.upload_bytes_per_second,
    )
    lookup = batches * _LAUNCHES * profile.launch_seconds
    lookup += values * _TRAFFIC / profile.memory_bytes_per_second
    return latency + narrow * column.width, latency + narrow + lookup


def _verdict(cut: Cut, judge: Judge) -> str:
    before, after = sum(cut.before), sum(cut.after)
    if not cut.on_device and all(e.column.size < _SMALLEST for e in cut.traced.conversions):
        return "its images are too small to gain"
    if after * MARGIN + LEAST_GAIN * cut.images >= before:
        verdict = "it would not gain" if after >= before else "it would gain too little"
        return f"{verdict}: an estimated {percent(after / (before or 1))} of its time would remain"
    loop = sum(loader.loop_seconds for loader in cut.traced.loaders)
    # By the median, since some waits are for the workers to start or to end.
    loop -= sum(max(e.total_seconds - e.median_seconds * e.calls, 0) for e in _waits(cut, judge))
    if loop > 0 and cut.saved < loop * _LEAST_OF_LOOP:
        return f"the loop would gain too little: {percent(max(cut.saved, 0) / loop)}, by estimate"
    return ""


def _forbidden(cut: Cut, root: Path, workspace: Workspace) -> None:
    """The plan and the patch make the same edits, so the config holds for both."""
    places = [place for missing in cut.marks for place in missing.places]
    places += [(step.node, step.scope) for step in cut.steps]
    if any(workspace.is_silenced(path_of(scope), RULE, node.lineno) for node, scope in places):
        cut.stays = NOQA
    for module in (missing.module for missing in cut.marks):
        path = path_of(module.scope)
        copy = workspace.wishes(path).vendored_ops
        if not workspace.is_enabled(path, RULE):
            cut.stays = f"the config turns `{RULE}` off for {path.name}"
        if module.source.masked:
            cut.stays = f"{path.name} has syntax that this Python cannot read"
        if not path.is_relative_to(root) or not str(path).isprintable():
            cut.no_patch = f"a patch from here cannot reach {path.name}"
        if copy and copy.is_dir() and not (copy / "tail.py").is_file():
            cut.no_plan = "the project's copy of `ops` is too old for it"


def choose_cuts(
    tails: list[TracedTail], sites: list[Site], judge: Judge, root: Path, workspace: Workspace
) -> list[Cut]:
    """The best cut of each tail, also where it is not worth making."""
    chosen = []
    for traced in tails:
        cuts = [_cut_at(traced, first, judge) for first in traced.tails[0].cuts]
        if judge.place_all:  # What can move by itself does.
            cut = min(cuts, key=lambda each: len(each.steps))
            calls = cut.stages(around=True)
            if any(
                not site.stays and site.stages[0] in calls and judge.reached(calls)
                for site in sites
            ):
                cut.stays = "--place-all moves its whole `Compose`"
        else:
            cut = max(cuts, key=lambda e: (e.saved, sum(e.before) - sum(e.after), -len(e.steps)))
            cut.stays = cut.stays or _verdict(cut, judge)
        _forbidden(cut, root, workspace)
        chosen.append(cut)
    return chosen
