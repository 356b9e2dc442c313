"""Chooses where the migrated run's kernels run, so that a match always says something."""

from collections.abc import Iterable

from codedag_lint.devices.detection import ACCELERATORS, UnifiedDeviceDetector
from codedag_lint.ops import _devices


def accelerators() -> list[str]:
    """Those of this machine, the best first. torch is imported only if there may be one."""
    if not _devices._may_have_driver():
        return []
    found = UnifiedDeviceDetector().detect_all()
    return [each.device for each in found if each.device_type != "cpu"]


def stand_ins(asked: Iterable[str], present: list[str]) -> dict[str, str]:
    """`cpu` for each device, and each kind of device, that is not `present`."""
    kinds = {name.partition(":")[0] for name in present}
    absent = [kind for kind in ACCELERATORS if kind not in kinds]
    named = (name for name in asked if name.partition(":")[0] in kinds)
    absent += [name for name in named if name not in (*present, *kinds, "mps:0")]
    return dict.fromkeys(absent if present else [*absent, _devices.AUTO], "cpu")
