"""Functions that are torch's already: they move, and the program sees no difference."""

import pytest
import torch
import torch.nn.functional as F
import torchaudio
from PIL import Image
from torchvision.transforms import v2

from codedag_lint import create_custom_migrator
from codedag_lint.migration import moving
from codedag_lint.migration.resolving import members

GPU = pytest.param(
    "cuda:0",
    marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")],
)


@pytest.fixture
def values():
    return torch.rand(3, 8, 8, generator=torch.Generator().manual_seed(0)) - 0.5


@pytest.fixture(params=["pretend", GPU])
def device(request):
    return request.getfixturevalue("pretend").name if request.param == "pretend" else request.param


def test_wildcards_hold_the_module_s_own_functions():
    functional = {name.rpartition(".")[2] for name in members("torch.nn.functional.*")}
    assert {"conv2d", "gelu", "interpolate", "max_pool2d"} <= functional
    assert not {"Tensor", "handle_torch_function", "has_torch_function", "math"} & functional
    classes = {name.rpartition(".")[2] for name in members("torchvision.transforms.v2.*")}
    assert "Resize" in classes and "InterpolationMode" not in classes
    assert "torch.linalg.LinAlgError" not in members("torch.linalg.*")


def test_the_result_comes_back(values, device):
    with create_custom_migrator({"torch.fft.*": device, "torch.fft.fft": "off"}) as migrator:
        result, _ = torch.fft.rfft(values), torch.fft.fft(values)
    assert result.device.type == "cpu"
    torch.testing.assert_close(result, torch.fft.rfft(values))
    counts = migrator.get_call_counts()
    assert (counts["torch.fft.rfft"]["device"], counts["torch.fft.fft"]["device"]) == (1, 0)


def test_writes_views_and_gradients_are_kept(values, device):
    mean, weights = torch.zeros(8), values.clone().requires_grad_()
    with create_custom_migrator({"torch.nn.functional.*": device}) as migrator:
        F.batch_norm(values, mean, torch.ones(8), training=True)
        assert F.dropout(values, training=False) is values
        assert F.relu(values, inplace=True) is values
        F.gelu(weights).sum().backward()
    assert values.min() == 0 and mean.any() and weights.grad.any()
    assert not any(row["device"] for row in migrator.get_call_counts().values())


def test_random_streams_are_kept(values, device):
    def draw():
        torch.manual_seed(0)
        return [F.dropout(values) for _ in range(3)] + [torch.rand(4)]

    with create_custom_migrator({"torch.nn.functional.dropout": device, "torch.rand": device}) as m:
        results = draw()
    assert all(map(torch.equal, results, draw()))
    assert m.get_call_counts()["torch.rand"]["reasons"] == {"makes a new tensor": 1}


def test_an_object_moves_with_its_buffers(values, device):
    transform = torchaudio.transforms.Spectrogram(n_fft=8)
    with create_custom_migrator({"torchaudio.transforms.*": device}) as migrator:
        assert type(transform) is torchaudio.transforms.Spectrogram
        result = transform(values)
    assert transform.window.device.type == result.device.type == "cpu"
    torch.testing.assert_close(result, transform(values))
    assert migrator.get_call_counts()["torchaudio.transforms.Spectrogram"]["device"] == 1


@pytest.mark.parametrize("key", ["Compose", "Compose.__call__", "*"])
def test_a_compose_makes_one_trip_and_runs_the_program_s_step_once(photo, key):
    seen, image = [], Image.fromarray(photo)
    steps = [v2.RandomHorizontalFlip(), v2.RandomCrop(20), v2.PILToTensor()]
    compose = v2.Compose([*steps, v2.Lambda(lambda x: seen.append(x) or x)])
    with create_custom_migrator({f"torchvision.transforms.v2.{key}": "cpu"}) as migrator:
        torch.manual_seed(0)
        result = compose(image)
    assert len(seen) == 1
    torch.manual_seed(0)
    assert torch.equal(result, compose(image))
    assert migrator.get_call_counts() == {
        "torchvision.transforms.v2.Compose": {"device": 1, "original": 0, "reasons": {}}
    }


def test_a_device_that_disagrees_is_given_up(values, pretend, monkeypatch):
    move = pretend._move
    monkeypatch.setattr(pretend, "_move", lambda tensor, to_device: move(tensor, to_device).add_(1))
    with create_custom_migrator({"torch.fft.rfft": pretend.name}) as migrator:
        with pytest.warns(RuntimeWarning, match="another result") as caught:
            results = [torch.fft.rfft(values) for _ in range(3)]
        assert len(caught) == 1
    assert all(torch.equal(each, torch.fft.rfft(values)) for each in results)
    assert migrator.get_call_counts()["torch.fft.rfft"]["reasons"] == {"self-check mismatch": 3}


def test_a_call_under_autocast_keeps_its_types(values, device):
    migrator = create_custom_migrator({"torch.nn.functional.linear": device})
    with migrator, torch.autocast("cpu"):
        assert F.linear(values, values[0]).dtype == torch.bfloat16
    reasons = migrator.get_call_counts()["torch.nn.functional.linear"]["reasons"]
    assert reasons == {"under autocast": 1}


def test_what_a_device_could_change_unseen_stays(values, device):
    labels = (values > 0).byte()
    names = "nn.functional.one_hot", "linalg.svd", "nn.functional.pad"
    plan = {f"torch.{name}": device for name in names}
    with create_custom_migrator(plan | {"torchvision.transforms.v2.functional.*": device}) as m:
        with pytest.raises(RuntimeError, match="smaller than num_classes"):
            F.one_hot(labels.long(), 1)
        torch.linalg.svd(values)
        v2.functional.adjust_brightness(labels, 1.5)
        F.pad(labels, (1, 1))
    reasons = {
        name.rpartition(".")[2]: [*row["reasons"]] for name, row in m.get_call_counts().items()
    }
    assert reasons == {
        "one_hot": ["checks values on the device"],
        "svd": ["has several right results"],
        "adjust_brightness": ["rounds floats to integers"],
        "pad": [],
    }


def test_each_type_is_checked_and_infinity_agrees(values, pretend, monkeypatch):
    values[0, 0, 0], agrees = -torch.inf, moving._agrees
    with create_custom_migrator({"torch.nn.functional.log_softmax": pretend.name}):
        judged = []
        monkeypatch.setattr(moving, "_agrees", lambda *a: judged.append(agrees(*a)) or True)
        for each in (values, values, values.double()):
            F.log_softmax(each, 0)
    assert judged == [True] * 3


def test_they_cause_no_finding(lint):
    program = """
        import torch, torchaudio, torchvision

        def f(x):
            x = torch.nn.functional.relu(torch.zeros_like(x)) + torch.fft.fft(torch.ones(3))
            return torchaudio.functional.gain(torchvision.transforms.functional.hflip(x))
    """
    assert lint(program, "--select", "ALL") == []
