"""The public names, and the life of a migrator."""

import json

import cv2
import numpy as np
import pytest
import torch
import torchaudio

import codedag_lint
from codedag_lint import (
    DefaultStrategyRegistry,
    OpSpec,
    PipelineMigrator,
    PlanError,
    StrategyType,
    create_custom_migrator,
    list_supported_functions,
    migrate_from_json,
)
from codedag_lint.migration import patching

RESIZE = cv2.resize
PLAN = {"context_device_map": {"cv2.resize": "cpu", "cv2.imread": "cpu"}, "gpu_count": 2}


def test_names_load_on_demand_and_without_numeric_libraries(python):
    program = """if True:
        import sys, codedag_lint
        assert [name for name in sys.modules if name.startswith("codedag_lint.")] == []
        from codedag_lint import *
        assert "cv2.resize" in list_supported_functions()["cv2"]
        assert not {"torch", "numpy", "cv2"} & set(sys.modules)
    """
    done = python("-c", program)
    assert done.returncode == 0, done.stderr
    assert not hasattr(codedag_lint, "nothing")


def test_apply_and_restore(tmp_path, photo):
    (tmp_path / "plan.json").write_text(json.dumps(PLAN))
    migrator = migrate_from_json(tmp_path / "plan.json", default_device="cuda:1")
    assert migrator.apply() == {"patched": 1, "failed": 0, "skipped": 1}
    result = cv2.resize(photo, (9, 7))
    assert migrator.get_stats() == {
        "is_applied": True,
        "context_mappings": 2,
        "registry_stats": DefaultStrategyRegistry().stats(),
        "gpu_count": 2,
        "default_device": "cuda:1",
    }
    assert (migrator.restore(), migrator.restore(), migrator.is_applied()) == (1, 0, False)
    assert cv2.resize is RESIZE
    assert type(result) is np.ndarray
    assert np.array_equal(result, cv2.resize(photo, (9, 7)))
    assert migrator.get_call_counts() == {"cv2.resize": {"device": 1, "original": 0, "reasons": {}}}


def test_from_optimizer_and_the_default_device(photo, pretend):
    class Optimizer:
        def get_migration_plan(self, partitions, dag, gpu_count):
            assert (partitions, dag, gpu_count) == ("parts", "dag", 3)
            return {
                "context_device_map": {"cv2.flip": "default"},
                "partition_device_map": {0: "cpu"},
            }

    with PipelineMigrator.from_optimizer(Optimizer(), "parts", "dag", 3, pretend.name) as migrator:
        cv2.flip(photo, 1)
    assert (migrator.gpu_count, pretend.uploads) == (3, 1)


def test_restore_after_an_exception_and_when_nested(photo, pretend):
    outer = create_custom_migrator({"cv2.flip": pretend.name, "cv2.resize": "cpu"})
    inner = create_custom_migrator({"cv2.flip": "off"})
    before = dict(vars(cv2))
    with pytest.raises(KeyError), outer:
        with inner, outer:
            cv2.flip(photo, 1)
            assert pretend.uploads == 0
        cv2.flip(photo, 1)
        assert pretend.uploads == 1
        raise KeyError
    assert type(cv2) is type(json)
    assert all(getattr(cv2, name) is value for name, value in before.items())


def test_restore_out_of_order(photo):
    first, second = (create_custom_migrator({"cv2.resize": name}) for name in ("off", "cpu"))
    first.apply(), second.apply(), first.restore()
    cv2.resize(photo, (4, 4))
    second.restore()
    assert second.get_call_counts()["cv2.resize"]["device"] == 1
    assert cv2.resize is RESIZE


def test_a_failure_part_way_leaves_nothing_patched(monkeypatch):
    def refuse(*_):
        raise TypeError("read-only")

    monkeypatch.setattr(patching, "_patch_class", refuse)
    migrator = create_custom_migrator({"cv2.resize": "cpu", "PIL.Image.Image.crop": "cpu"})
    with pytest.raises(PlanError, match=r"PIL\.Image\.Image\.crop"):
        migrator.apply()
    assert cv2.resize is RESIZE
    assert not migrator.is_applied()


def test_an_absent_gpu_warns_once(photo, no_gpu):
    migrator = create_custom_migrator({"cv2.resize": "cuda:0", "cv2.flip": "cuda:1"})
    with pytest.warns(RuntimeWarning, match="cuda:0, cuda:1") as caught, migrator:
        result = cv2.flip(cv2.resize(photo, (8, 8)), 1)
    assert len(caught) == 1
    assert np.array_equal(result, cv2.flip(cv2.resize(photo, (8, 8)), 1))
    assert migrator.get_call_counts()["cv2.flip"]["reasons"] == {"unusable device": 1}


def test_the_variable_overrides_the_plan(photo, monkeypatch):
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    with create_custom_migrator({"cv2.flip": "cuda:7"}) as migrator:
        cv2.flip(photo, 1)
    assert migrator.get_call_counts()["cv2.flip"]["device"] == 1


def test_out_of_memory_falls_back_and_fills_dst(photo, pretend, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(pretend, "_move", exhausted)
    destination = np.zeros_like(photo)
    with create_custom_migrator({"cv2.flip": pretend.name}) as migrator:
        assert cv2.flip(photo, 1, destination) is destination
    assert np.array_equal(destination, photo[:, ::-1])
    assert migrator.get_call_counts()["cv2.flip"]["reasons"] == {"out of memory": 1}


def test_what_python_cannot_patch_gives_one_warning():
    names = ("numpy.float32", "numpy.ndarray.astype", "operator.add")
    migrator = create_custom_migrator(dict.fromkeys(names, "cpu"))
    with pytest.warns(RuntimeWarning, match=r"C types.*astype, operator\.add") as caught:
        assert migrator.apply() == {"patched": 0, "failed": 0, "skipped": 3}
    migrator.restore()
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore:codedag")
def test_every_listed_function_can_be_patched_and_restored():
    registry = DefaultStrategyRegistry()
    names = [name for names in list_supported_functions().values() for name in names]
    migrator = PipelineMigrator(dict.fromkeys(names, "cpu"))
    counts = migrator.apply()
    assert migrator.restore() == counts["patched"] > 500
    assert counts["skipped"] >= len(registry.get_by_strategy(StrategyType.NON_MIGRATABLE))
    assert "__call__" not in vars(torchaudio.transforms.Spectrogram)


def test_registry():
    registry = DefaultStrategyRegistry()
    registry.get("cv2.resize").args_trans[0] = "pass"
    assert DefaultStrategyRegistry().get("cv2.resize").args_trans == {}
    assert registry.get("torch.fft.rfft").strategy is StrategyType.MOVE_ONLY
    assert registry.get("torch.fft.deeper.rfft") is registry.get("cv2.nothing") is None

    total, late = registry.stats()["total"], OpSpec("mine.late", StrategyType.PIPELINE_OP, 3)
    with pytest.raises(PlanError, match="priority"):
        registry.register_batch([late, OpSpec("mine.bad", priority=4)])
    assert "mine.late" not in registry.all_sources()
    registry.register(late)
    assert registry.stats()["total"] == total + 1 == len(registry.get_by_priority())
    assert late not in registry.get_by_priority(2)
    assert late in registry.get_by_strategy(StrategyType.PIPELINE_OP)


def test_a_float_result_that_is_cast_gets_only_an_exact_kernel():
    mask = np.zeros((60, 60), np.float32)
    mask[10:50, 10:50] = 1
    soft = cv2.GaussianBlur(mask, (9, 9), 1)
    with PipelineMigrator({"cv2.GaussianBlur": "cpu"}) as migrator:
        labels = (cv2.GaussianBlur(mask, (9, 9), 1) * 255).astype(np.uint8)
        error = np.abs(cv2.GaussianBlur(mask, (9, 9), 1) - soft).max()
    assert np.array_equal(labels, (soft * 255).astype(np.uint8))
    assert error < 1e-5
    counts = migrator.get_call_counts()["cv2.GaussianBlur"]
    assert (counts["device"], counts["reasons"]) == (1, {"not exact": 1})
