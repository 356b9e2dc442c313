"""`--devices`: lists this machine's devices, and with `--out` measures them."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from codedag_lint.cli.out_folder import DEFAULT_OUT
from codedag_lint.cli.output import tell
from codedag_lint.cli.running import require_runtime, wants_json
from codedag_lint.devices.detection import DeviceError, DeviceInfo, UnifiedDeviceDetector
from codedag_lint.devices.profile import Profile, ProfileError, write_profile
from codedag_lint.devices.profiler import DeviceProfiler
from codedag_lint.devices.shell import shell_command
from codedag_lint.linter.errors import UsageError
from codedag_lint.reporting.devices import device_table, profile_table
from codedag_lint.reporting.terminal import printable


def _path(folder: str, device: str) -> str:
    # Windows refuses a colon in a file's name, and scp takes it for a host's.
    return str(Path(folder, f"{device.replace(':', '-')}.profile.json"))


def _measure(devices: list[DeviceInfo], args: argparse.Namespace) -> dict[str, Profile]:
    """A device that fails is left out, so that it costs the others nothing."""
    profiles = {}
    for info in devices:
        if not args.quiet:
            tell(f"Measuring {info.device}...")
        try:
            profiles[info.device] = DeviceProfiler().profile(info.device)
            write_profile(profiles[info.device], _path(args.out, info.device))
        except DeviceError as error:
            tell(f"error: {error}")
        except ProfileError as error:
            raise UsageError(str(error)) from error
    return profiles


def _advice(best: str, profiles: dict[str, Profile], folder: str | None) -> list[str]:
    if folder is None:
        return [f"To measure and save their profiles: codedag-lint --devices --out {DEFAULT_OUT}"]
    lines = [f"Saved {_path(folder, device)}" for device in profiles]
    if best in profiles and best != "cpu":
        flags = shell_command(["--device", best, "--device-profile", _path(folder, best)])
        lines.append(f"To plan for it on another machine: codedag-lint --runtime SCRIPT {flags}")
    return lines


def run(args: argparse.Namespace) -> int:
    as_json, measuring = wants_json(args), args.out is not None
    if measuring:
        require_runtime("devices --out", "torch")
    detector = UnifiedDeviceDetector()
    best = detector.get_best_device().device
    devices = detector.detect_all()
    for problem in detector.problems:
        tell(f"warning: Accelerators may be missing from the list: {problem}")
    profiles = _measure(devices, args) if measuring else {}
    if as_json:
        rows = [asdict(info) | {"best": info.device == best} for info in devices]
        for info, row in zip(devices, rows, strict=True):
            if profile := profiles.get(info.device):
                row |= {"profile": asdict(profile), "profile_file": _path(args.out, profile.device)}
        print(json.dumps(rows, indent=2))
    else:
        lines = list(device_table(devices))
        if profiles:
            lines += ["", *profile_table(profiles.values())]
        if not args.quiet:
            lines += ["", *map(printable, _advice(best, profiles, args.out))]
        print(*lines, sep="\n")
    return int(measuring and len(profiles) < len(devices))
