"""The commands that `--runtime` suggests running next."""

import os
from pathlib import Path

from codedag_lint.cli.runtime_files import OutFolder
from codedag_lint.devices.shell import shell_command
from codedag_lint.planning.planner import Decision, would_place_all_move

_PROGRAM = "codedag-lint"


def _torchrun(decision: Decision, ranks: int | None) -> list[str]:
    """Empty unless the trace is of a rank, real or under `--ranks`."""
    if decision.trace.rank is None and ranks is None:
        return []
    return ["torchrun", "--nproc-per-node", os.environ.get("LOCAL_WORLD_SIZE", "gpu")]


def _under_plan(decision: Decision, out: OutFolder, launcher: list[str], mode: str) -> list[str]:
    words = decision.trace.command
    named = 2 if words[:1] == ["-m"] else 1
    arguments = ["--", *words[named:]] if words[named:] else []
    start = [*launcher, "--no-python"] if launcher else []
    return [*start, _PROGRAM, mode, *words[:named], "--plan", out.name("plan"), *arguments]


def _apply(decision: Decision, out: OutFolder) -> list[str]:
    if decision.root == Path.cwd():
        return ["git", "apply", out.name("patch")]
    return ["patch", "-p1", "-d", str(decision.root), "-i", os.path.abspath(out.name("patch"))]


def next_commands(
    decision: Decision, out: OutFolder, ranks: int | None, *, is_fixed: bool
) -> dict[str, str]:
    """By what each is for."""
    commands: dict[str, list[str]] = {}
    launcher = _torchrun(decision, ranks)
    if is_fixed:
        commands["run the patched script"] = [*(launcher or ["python"]), *decision.trace.command]
    else:
        if decision.calls.moves or decision.plan.transforms:
            commands["check the plan"] = _under_plan(decision, out, launcher, "--verify")
            commands["run under the plan"] = _under_plan(decision, out, launcher, "--run")
        if decision.rewrites:
            commands["apply the patch"] = _apply(decision, out)
    if not commands and would_place_all_move(decision):
        flags = ["--place-all", "--device", decision.goal.device, *out.flags]
        again = [_PROGRAM, "--runtime", out.written["trace"], *flags]
        commands["move what can move, whatever it costs"] = again
    return {purpose: shell_command(words) for purpose, words in commands.items()}
