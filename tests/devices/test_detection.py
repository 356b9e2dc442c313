"""Which devices are found."""

import sys

import psutil
import pytest

from codedag_lint import DeviceInfo, UnifiedDeviceDetector
from codedag_lint.devices.detection import DeviceError, is_present

GIB = 2**30


def test_this_machine():
    import torch

    detector = UnifiedDeviceDetector()
    cpu, *others = detector.detect_all()
    assert (cpu.device, cpu.total_memory) == ("cpu", psutil.virtual_memory().total)
    assert cpu.name and 1 <= cpu.compute_units <= psutil.cpu_count()
    assert detector.is_cuda_available() is is_present("cuda:0") is torch.cuda.is_available()
    assert detector.get_best_device() in (others or [cpu])
    assert detector.get_device(torch.device("cpu")) == cpu


def test_every_kind(machine):
    machine(cuda=[8, 24], xpu=[48], mps=True)
    detector = UnifiedDeviceDetector()
    assert detector.detect_all()[1:] == [
        DeviceInfo("cuda:0", "cuda", 0, "Card 0", 8 * GIB, 80, (8, 6)),
        DeviceInfo("cuda:1", "cuda", 1, "Card 1", 24 * GIB, 80, (8, 6)),
        DeviceInfo("xpu:0", "xpu", 0, "Card 0", 48 * GIB, 512),
        DeviceInfo("mps", "mps", 0, "Apple GPU", 12 * GIB, 0),
    ]
    assert [info.device for info in detector.get_cuda_devices()] == ["cuda:0", "cuda:1"]
    assert all(map(is_present, ["cpu", "cuda", "CUDA:1", "xpu", "mps", "mps:0"]))
    assert not any(map(is_present, ["cuda:2", "mps:1", "cuda:-1", "cuda:", "gpu", "meta", ""]))


@pytest.mark.parametrize(
    ("devices", "best"),
    [
        ({}, "cpu"),
        ({"mps": True}, "mps"),
        ({"cuda": [8, 24], "xpu": [48]}, "cuda:1"),
        ({"cuda": [23.98, 23.99]}, "cuda:0"),
    ],
)
def test_the_best_device(machine, devices, best):
    machine(**devices)
    assert UnifiedDeviceDetector().get_best_device().device == best


def test_a_bad_driver_hides_no_other_device(machine):
    def fail(index):
        raise RuntimeError("The driver is too old.\nDetails")

    machine(cuda=[8], xpu=[16]).cuda.get_device_properties = fail
    detector = UnifiedDeviceDetector()
    assert [info.device for info in detector.detect_all()] == ["cpu", "xpu:0"]
    with pytest.raises(DeviceError) as raised:
        detector.get_device("cuda")
    assert str(raised.value) == (
        "There is no `cuda` here, only cpu, xpu:0. CUDA does not start (The driver is too old)."
    )


def test_the_base_install(monkeypatch):
    for name in ("torch", "psutil"):
        monkeypatch.setitem(sys.modules, name, None)
    detector = UnifiedDeviceDetector()
    (cpu,) = detector.detect_all()
    assert detector.get_best_device() == cpu and cpu.total_memory > GIB / 4
    assert not detector.is_cuda_available()
    assert "torch cannot be imported" in detector.problems[0]
