"""The tables of `--devices`."""

from collections.abc import Iterable

from codedag_lint.devices.detection import DeviceInfo
from codedag_lint.devices.profile import Profile
from codedag_lint.reporting.terminal import aligned
from codedag_lint.reporting.units import amount, duration


def device_table(devices: Iterable[DeviceInfo]) -> list[str]:
    rows = [("Device", "Name", "Memory", "Units", "Capability")]
    for info in devices:
        # Memory is sold in binary units.
        memory = f"{info.total_memory / 2**30:.1f} GiB" if info.total_memory else "-"
        capability = ".".join(map(str, info.compute_capability or "-"))
        rows.append((info.device, info.name, memory, str(info.compute_units or "-"), capability))
    return aligned(rows)


def profile_table(profiles: Iterable[Profile]) -> list[str]:
    rows = [("Measured", "Launch", "Copy latency", "Upload", "Download", "Memory", "float32")]
    rows += [
        (
            profile.device,
            duration(profile.launch_seconds),
            duration(profile.copy_latency_seconds),
            amount(profile.upload_bytes_per_second, "B/s"),
            amount(profile.download_bytes_per_second, "B/s"),
            amount(profile.memory_bytes_per_second, "B/s"),
            amount(profile.flops, "FLOP/s"),
        )
        for profile in profiles
    ]
    return aligned(rows)
