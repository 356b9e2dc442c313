"""Users' OpSpecs and dispatchers, under a plan."""

import dataclasses
import sys
import types

import cv2
import kornia
import numpy as np
import pytest
import torch
import torchaudio
from PIL import Image
from torchvision import transforms

from codedag_lint import (
    DefaultStrategyRegistry,
    DispatcherRegistry,
    OpSpec,
    PipelineMigrator,
    PlanError,
    ProcessorRegistry,
    StrategyType,
    create_custom_migrator,
    processors,
)
from codedag_lint.catalog import adapting

KORNIA = OpSpec(
    source="cv2.resize",
    strategy=StrategyType.STANDARD_OP,
    priority=1,
    target_lib="kornia.geometry.transform",
    target_func="resize",
    args_trans={0: "cv2_hwc_to_bchw"},
    kwargs_trans={},
    arg_renames={"dsize": "size"},
    arg_value_maps={"dsize": "swap_hw"},
    injected_kwargs={},
    structural_ops=[],
    output_rule="keep_on_device",
)


def migrating(spec, device="cpu", **changes):
    return create_custom_migrator({spec.source: device}, [dataclasses.replace(spec, **changes)])


def reasons(migrator):
    (row,) = migrator.get_call_counts().values()
    return row["reasons"]


@pytest.fixture
def mine(monkeypatch):
    module = types.ModuleType("mine")
    monkeypatch.setitem(sys.modules, "mine", module)
    return module


def test_resize_with_kornia(photo):
    expected = kornia.geometry.transform.resize(
        torch.tensor(photo).permute(2, 0, 1)[None].float(), (10, 20)
    )
    with migrating(KORNIA):
        assert torch.equal(cv2.resize(photo, (20, 10)), expected)
        assert torch.equal(cv2.resize(dsize=(20, 10), src=photo), expected)
    with migrating(KORNIA, output_rule=["bchw_to_hwc", "to_uint8", "to_numpy"]):
        result = cv2.resize(photo, (20, 10))
    assert (result.dtype, result.flags.c_contiguous) == (np.uint8, True)
    assert np.abs(result - cv2.resize(photo, (20, 10)).astype(int)).max() <= 1


def test_failures_and_destinations_run_the_original(photo):
    destination = np.zeros((10, 20, 3), np.uint8)
    with migrating(KORNIA) as migrator, pytest.warns(RuntimeWarning, match="cv2.resize") as caught:
        results = [cv2.resize(photo, None, fx=0.5, fy=0.5) for _ in range(2)]
        cv2.resize(photo, (20, 10), destination)
    assert (len(caught), results[1].shape) == (1, (24, 32, 3))
    assert np.array_equal(destination, cv2.resize(photo, (20, 10)))
    assert reasons(migrator) == {"error in the OpSpec": 2, "unsupported arguments": 1}


@pytest.mark.parametrize(
    "condition", [lambda image, size: size[0] < 5, lambda args, kwargs: args[1][0] < 5]
)
@pytest.mark.parametrize("spec", [KORNIA, DefaultStrategyRegistry().get("cv2.resize")])
def test_fallback_condition(photo, spec, condition):
    with migrating(spec, fallback_condition=condition) as migrator:
        small, large = cv2.resize(photo, (4, 4)), cv2.resize(photo, (8, 8))
    assert (type(small), type(large)) == (
        np.ndarray,
        torch.Tensor if spec is KORNIA else np.ndarray,
    )
    assert reasons(migrator) == {"fallback condition": 1}


def test_every_way_to_rearrange_arguments(mine):
    mine.source = lambda a, b, c=0, d=0, e=0, f=0: "original"
    mine.target = lambda *args, **kwargs: (args, kwargs)
    spec = OpSpec(
        "mine.source",
        target_lib="mine",
        target_func="target",
        kwargs_trans={"d": "to_tensor_long"},
        arg_renames={"c": "third", "e": ""},
        arg_value_maps={"a": lambda value: -value},
        injected_kwargs={"on": "$device", "third": "default"},
        structural_ops=["swap_first_two", "pack_args", "drop_none"],
    )
    with migrating(spec):
        args, kwargs = mine.source(1, 2, 3, 4.5, 5, f=None)
    assert args == ((2, -1),)
    assert kwargs == {"third": 3, "d": torch.tensor(4), "on": torch.device("cpu")}


def test_a_factory_is_built_once_for_each_setting(mine):
    made = []
    mine.resample = lambda y, *, orig_sr, target_sr: None
    mine.Resample = lambda **rates: made.append(rates) or torchaudio.transforms.Resample(**rates)
    spec = OpSpec("mine.resample", StrategyType.FACTORY_OP, 1, "mine", "Resample")
    renames = {"orig_sr": "orig_freq", "target_sr": "new_freq"}
    wave = np.ones(800, np.float32)
    with migrating(spec, arg_renames=renames, output_rule="to_numpy"):
        results = [mine.resample(y=wave, orig_sr=8, target_sr=rate) for rate in (4, 4, 2)]
    assert [each.shape for each in results] == [(400,), (400,), (200,)]
    assert len(made) == 2


def test_move_only_and_a_pipeline(mine, pretend):
    mine.total = lambda parts, scale: (parts[0] + parts[1]) * scale
    ones = torch.ones(1, 2, 2)
    with migrating(OpSpec("mine.total", StrategyType.MOVE_ONLY), pretend.name):
        assert mine.total([ones, ones], scale=2).device == pretend.device
    compose = transforms.Compose([torch.neg, torch.exp])
    with migrating(
        OpSpec("torchvision.transforms.Compose", StrategyType.PIPELINE_OP), pretend.name
    ):
        assert isinstance(compose, transforms.Compose)
        result = compose(ones)
    assert result.device == pretend.device
    assert torch.equal(result.cpu(), compose(ones))


def test_non_migratable_takes_a_function_out():
    migrator = migrating(OpSpec("cv2.resize", StrategyType.NON_MIGRATABLE))
    with migrator:
        assert migrator.apply() == {"patched": 0, "failed": 0, "skipped": 1}


def test_a_replaced_class_keeps_isinstance(mine):
    mine.Slow = type("Slow", (), {})
    mine.Fast = type("Fast", (mine.Slow,), {})
    with migrating(OpSpec("mine.Slow", target_lib="mine", target_func="Fast")):
        made = mine.Slow()

        class Child(mine.Slow):
            pass

        assert type(made) is mine.Fast
        assert isinstance(made, mine.Slow | None) and issubclass(Child, mine.Slow)
        assert not isinstance(3, mine.Slow)


def test_a_registry_of_processors_can_add_names(photo):
    class Mine(ProcessorRegistry):
        @classmethod
        def get_output_processor(cls, name):
            return len if name == "length" else super().get_output_processor(name)

    registry = DefaultStrategyRegistry()
    registry.register(dataclasses.replace(KORNIA, output_rule="length"))
    with PipelineMigrator({"cv2.resize": "cpu"}, registry, Mine()):
        assert cv2.resize(photo, (4, 4)) == 1


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"args_trans": {0: "cv2_hwc_to_bhcw"}}, "Did you mean `cv2_hwc_to_bchw`"),
        ({"args_trans": {"0": "pass"}}, "`args_trans`"),
        ({"output_rule": "pass"}, "`output_rule`"),
        ({"target_func": "nothing"}, "transform.nothing` cannot be imported"),
        ({"target_func": ""}, "needs `target_lib` and `target_func`"),
        ({"source": "cv2.INTER_AREA"}, "not a function"),
        ({"strategy": StrategyType.PIPELINE_OP}, "must be a class"),
    ],
)
def test_bad_specs(changes, named):
    spec = dataclasses.replace(KORNIA, **changes)
    with pytest.raises(PlanError, match=named) as caught:
        migrating(spec).apply()
    assert spec.source in str(caught.value)


def test_a_dispatcher_may_decline_or_call_the_original(photo):
    def dispatcher(image, code, *, device):
        return (device, cv2.flip(image, code).shape) if code else NotImplemented

    DispatcherRegistry.register("cv2.flip", dispatcher)
    with create_custom_migrator({"cv2.flip": "cpu"}) as migrator:
        assert cv2.flip(photo, 1) == (torch.device("cpu"), photo.shape)
        assert np.array_equal(cv2.flip(photo, 0), photo[::-1])
    assert reasons(migrator) == {"declined by the dispatcher": 1}


def test_built_in_dispatchers(photo, pretend):
    image = Image.fromarray(photo)
    calls = {
        "cv2.cvtColor": (cv2.cvtColor, photo, cv2.COLOR_BGR2HSV),
        "cv2.threshold": (cv2.threshold, photo, 99, 255, cv2.THRESH_TOZERO),
        "PIL.Image.Image.transpose": (Image.Image.transpose, image, Image.Transpose.ROTATE_90),
        "numpy.random.choice": (np.random.choice, 9, 4),
        "numpy.random.normal": (np.random.normal, 0, 1, 4),
        "numpy.random.uniform": (np.random.uniform, 0, 1, 4),
    }
    assert DispatcherRegistry.all_dispatchers() == sorted(calls)
    assert not DispatcherRegistry.has_dispatcher("cv2.flip")
    assert DispatcherRegistry.get("PIL.Image.transpose").source == "PIL.Image.Image.transpose"
    for source, (original, *args) in calls.items():
        np.random.seed(1)
        result = DispatcherRegistry.get(source)(*args, device=pretend.name)
        np.random.seed(1)
        np.testing.assert_equal(result, original(*args))
    assert pretend.uploads >= 3


def test_processors(photo):
    get, image = ProcessorRegistry.get_input_processor, Image.fromarray(photo)
    assert all(map(get, adapting.INPUT_PROCESSORS))
    assert get("swap_hw") is ProcessorRegistry.get_structural_op("pass") is None
    assert get("pass")(photo, "cpu") is get("to_device")(photo, "cpu") is photo
    assert not np.shares_memory(get("ensure_tensor")(photo, "cpu").numpy(), photo)
    assert get("to_tensor_float")([1], "cpu").dtype == torch.float32
    assert get("cv2_hwc_to_chw")(photo[::-1, :, 0], "cpu").shape == (1, 48, 64)
    assert get("audio_to_tensor")(np.int16([-32768, 16384]), "cpu").tolist() == [-1, 0.5]
    assert processors.to_pil(get("pil_to_tensor")(image, "cpu")) == image
    assert processors.to_pil(processors.cv2_hwc_to_bchw(photo) / 255) == image
    with pytest.raises(ValueError, match="1CHW"):
        processors.bchw_to_hwc(torch.ones(2, 3, 4, 4))


def test_value_mappers(photo):
    get, planes = ProcessorRegistry.get_value_mapper, processors.cv2_hwc_to_bchw(photo)
    for code in (0, 1, -1):
        flipped = processors.bchw_to_hwc(planes.flip(get("cv2_flip_code")(code)))
        assert np.array_equal(flipped, cv2.flip(photo, code))
    for code, name in processors._CV2_COLOURS.items():
        assert code == getattr(
            cv2, f"COLOR_{name.upper().replace('_TO_', '2').replace('SCALE', '')}"
        )
        assert callable(getattr(kornia.color, get("cv2_color_code")(code)))
    assert get("cv2_interp_mode")(cv2.INTER_AREA) == "area"
    assert get("pil_interp_mode")(Image.BICUBIC) is transforms.InterpolationMode.BICUBIC
    assert [get("ensure_tuple")(each) for each in (3, [1, 2], np.ones(1))] == [(3,), (1, 2), (1,)]
    with pytest.raises(ValueError, match="no counterpart"):
        get("cv2_interp_mode")(cv2.INTER_LANCZOS4)
