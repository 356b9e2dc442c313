"""The report of `--verify` and `--compare`, for people. It is made from the JSON one."""

from collections.abc import Iterator, Mapping
from typing import Any

from codedag_lint.reporting.terminal import Style, counted, printable

Entry = Mapping[str, Any]

#: After the first, so many differing checkpoints are named.
_MAX_LISTED = 10
_MAX_FILES = 3
_PRINTED = "<stdout>"
_ERRORS = {
    "max_abs_error": ", largest error {:.3g} absolute",
    "max_rel_error": " and {:.3g} relative",
}
_SUBJECTS = {
    "batch": "a batch",
    "checkpoint": "the checkpoint `{}`",
    "saved": "what {} saves",
    "tail": "the batched tail that begins here",
}


def _place(entry: Entry) -> str:
    return ":".join(str(entry[key]) for key in ("filename", "row") if entry[key])


def _subject(entry: Entry) -> str:
    return _SUBJECTS.get(entry.get("what", "checkpoint"), "{}").format(entry["name"])


def _occasion(entry: Entry) -> str:
    """Which call of a loop."""
    unit = {"tail": "batch", "batch": "step"}.get(entry.get("what", ""), "call")
    text = f" in {unit} {entry['call']}" if entry.get("call") else ""
    if entry.get("worker") is not None:
        text += f" of DataLoader worker {entry['worker']}"
    return text + (f" (Dataset index {entry['sample']})" if entry.get("sample") is not None else "")


def _measures(entry: Entry) -> Iterator[str]:
    part = f"{entry['part']}: " if entry["part"] else ""
    if entry["message"]:
        yield f"{part}{entry['message']}"
    if entry["kind"] != "values":
        return
    errors = "".join(
        words.format(entry[key])
        for key, words in _ERRORS.items()
        # An error of 0 would be that of the other elements.
        if entry[key] and entry["max_abs_error"]
    )
    if entry["non_finite"] and not errors:
        errors = ", with NaN or infinity at other positions"
    yield f"{part}{entry['dtype']} of shape {tuple(entry['shape'])}{errors}"
    if entry["count"]:
        share = f"{100 * entry['share']:.3g}%"
        spread = f"{counted(entry['count'], 'element')} ({share}) beyond the tolerance"
        if entry["non_finite"]:
            spread += f", {entry['non_finite']} of them for NaN or infinity"
        if entry["region"]:
            region = ", ".join(f"{low}:{high + 1}" for low, high in entry["region"])
            spread += f", within [{region}], first at {entry['first_index']}"
        yield spread


def _consequence(entry: Entry) -> Iterator[str]:
    if seen := entry.get("seen_at"):
        yield f"the result first differs in {_subject(seen)} at {_place(seen)}{_occasion(seen)}:"
        yield from (f"  {line}" for line in _measures(seen))
    if entry.get("approximate"):
        yield "this site is marked `approximate`, and a larger --atol or --rtol may accept it"
    if entry.get("picture"):
        yield f"picture (golden, actual, difference): {entry['picture']}"


def _divergence(entry: Entry) -> Iterator[str]:
    yield f"{_place(entry)}: {_subject(entry)} diverges{_occasion(entry)}"
    yield from _measures(entry)
    if entry.get("confirmed"):
        calls = f" in {entry['wrong_calls']} of {counted(entry['calls'], 'call')}"
        yield f"confirmed: run alone on the golden input, it is wrong{calls * bool(entry['calls'])}"
        if entry["within_parity"]:
            yield "that is rounding at the scale of the array's peak: a larger --atol may suit it"
    elif entry["kind"] == "values" and not entry["count"]:
        yield "alone it is within the tolerance, but it does more than round, and that grows"
    elif entry.get("calls"):
        yield "found by bisection, and not wrong when run alone: it may have a side effect"
    elif "confirmed" in entry:
        yield "found by bisection; it could not be run alone"
    yield from _consequence(entry)


def _amplifier(entry: Entry) -> Iterator[str]:
    if entry["role"] == "rounding":
        yield f"{_place(entry)}: {entry['name']} only rounds differently, and that is amplified"
        yield from _measures(entry)
        yield from _consequence(entry)
    else:
        yield f"{_place(entry)}: {entry['name']} amplifies that difference, and is not wrong itself"


def _problem(entry: Entry, first: Entry | None) -> Iterator[str]:
    yield entry["message"]
    yield from entry.get("stderr", ())
    if first and first["kind"] != "flow" and entry["kind"] == "not-deterministic":
        yield from _measures(first)


def _blocks(report: Entry) -> Iterator[list[str]]:
    for entry in report["problems"]:
        yield list(_problem(entry, report["first_difference"]))
    found = report["divergences"]
    is_comparison = "checkpoints" in report
    for entry in found[:1] if is_comparison else found:
        yield list(_divergence(entry))
    if is_comparison and (later := found[1:]):
        listed = [f"{each['name']}: {next(_measures(each))}" for each in later[:_MAX_LISTED]]
        yield ["After it:", *listed, *["..."] * (len(later) > _MAX_LISTED)]
    for entry in report["amplifiers"]:
        yield list(_amplifier(entry))


def _times(report: Entry) -> Iterator[str]:
    both = "golden {golden:.2f} s, migrated {migrated:.2f} s"
    yield f"Measured end to end: {both.format_map(report['seconds'])}."
    recording = both.format_map(report["recording_seconds"])
    yield f"  That includes the recording, over all processes: {recording}."
    if {"crash", "timeout", "control-flow"} & {each["kind"] for each in report["problems"]}:
        yield "  The runs did different work, so their times do not compare."
    elif report["stand_ins"]:
        yield "  The CPU stood in for the device, so this says nothing of the device's speed."


def _names(names: list[str]) -> str:
    listed = ["what is printed" if name == _PRINTED else name for name in names[:_MAX_FILES]]
    return ", ".join(listed) + f" and {len(names) - _MAX_FILES} more" * (len(names) > _MAX_FILES)


def _output(output: Entry) -> Iterator[str]:
    """What is printed, and the files that were not compared as values."""
    if output["same"]:
        yield f"The same output: {_names(output['same'])}."
    if output["varies"]:
        yield f"Not compared where two golden runs differ too: {_names(output['varies'])}."
    for entry in output["differs"][:_MAX_FILES]:
        if entry["golden"] is None:
            yield f"Other bytes in {entry['name']}."
        else:
            yield f"Other text in {_names([entry['name']])}:"
            yield f"  golden:   {entry['golden'] or '(no such line)'}"
            yield f"  migrated: {entry['actual'] or '(no such line)'}"
    if rest := output["differs"][_MAX_FILES:]:
        yield f"The same goes for {counted(len(rest), 'more file')}."
    if output["differs"]:
        yield "  That may be a time, so it is no mismatch. If it is a result, `checkpoint` it."
    yield "Not compared: stderr, and other files that a C library or a subprocess writes."


def _facts(report: Entry) -> Iterator[str]:
    if not report["seconds"]:
        return
    total = report["device_calls"] + sum(row["original"] for row in report["calls"].values())
    yield f"{report['device_calls']} of {counted(total, 'migrated call')} ran on a device."
    for name, row in report["calls"].items():
        reasons = ", ".join(row["reasons"])
        if not row["device"]:
            yield f"Only the original ran: {name} ({reasons})."
        elif row["original"]:
            yield f"The original ran in {counted(row['original'], 'call')} of {name} ({reasons})."
    yield from _times(report)
    if close := report["tolerated"]:
        yield (
            f"Not the same bits: {_subject(close)} at {_place(close)} differs most, by "
            f"{close['max_abs_error']:.3g}, which is within the tolerance."
        )
        yield "  If the script rounds or thresholds such a value, `checkpoint` what it makes of it."
    if report["match"]:
        yield from _output(report["output"])
    if report["repaired_plan"]:
        rest = ", once the calls below are pinned too" if report["to_pin_in_source"] else ""
        yield f"The repaired plan matches{rest}: {report['repaired_plan']}"
    for entry in report["to_pin_in_source"]:
        name = "the DataLoader of the tail" if entry["what"] == "tail" else entry["name"]
        yield f'For a match, give {name} at {_place(entry)} the device "off".'


def _verdict(report: Entry) -> str:
    if "checkpoints" in report:
        total = counted(report["checkpoints"], "checkpoint")
        return (
            f"Match: {total}."
            if report["match"]
            else f"Mismatch: {len(report['divergences'])} of {total}."
        )
    if report["match"] and not report["device_calls"]:
        return "Nothing was verified: the results match, but no call ran on a device."
    if report["match"]:
        compared = ", ".join(f"{kind} {count}" for kind, count in report["compared"].items())
        if differing := [entry["name"] for entry in report["output"]["differs"]]:
            return f"The values match ({compared}), but the output differs: {_names(differing)}."
        return f"Match. Compared: {compared}."
    if not report["rounds"]:
        return "Mismatch." if report["divergences"] else "Not verified."
    roundings = sum(entry["role"] == "rounding" for entry in report["amplifiers"])
    wrong = counted(sum("confirmed" in entry for entry in report["divergences"]), "wrong operation")
    amplified = f" and {counted(roundings, 'amplified rounding')}" * bool(roundings)
    return f"Mismatch: {wrong}{amplified}, found in {counted(report['rounds'], 'round')}."


def lines(report: Entry, style: Style) -> Iterator[str]:
    for head, *details in _blocks(report):
        yield style.paint(printable(head), "bold")
        yield from (f"  {printable(line)}" for line in details)
        yield ""
    if "checkpoints" not in report:
        yield from map(printable, _facts(report))
    is_proof = report["match"] and report.get("device_calls", True)
    is_in_doubt = is_proof and report.get("output") and report["output"]["differs"]
    colour = "yellow" if is_in_doubt else "green" if is_proof else "red"
    yield style.paint(printable(_verdict(report)), "bold", colour)
