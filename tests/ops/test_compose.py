"""Both of `ops`' `Compose` classes against torchvision's."""

import copy
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2

from codedag_lint import ops
from codedag_lint.ops._kernels.pillow import tensors
from tests.ops.harness import assert_same, counts, outcome
from tests.ops.samples.draw import Draw
from tests.ops.samples.pillow import picture

each_version = pytest.mark.parametrize("library", [v1, v2], ids=["v1", "v2"])
MEAN, STD = [0.485, 0.456, 0.406], (0.229, 0.224, 0.225)


def compose(library):
    module = ops.torchvision.transforms
    return module.Compose if library is v1 else module.v2.Compose


def image_step(draw, library):
    size = draw.pick(draw.side(), (draw.side(), draw.side()))
    method = draw.pick(*v1.InterpolationMode, *[v1.InterpolationMode.BILINEAR] * 4, Image.BICUBIC)
    sides = [draw.integer(-1, 9) for _ in range(4)]
    padding = draw.pick(sides[0], sides[:1], sides[:2], tuple(sides))
    fill = draw.pick(0, 0, 128, 7.5, (1, 2, 3))
    border = draw.pick("constant", "constant", "edge", "reflect", "symmetric")
    return draw.pick(
        lambda: library.Resize(size, method, **draw.maybe(0.1, max_size=50, antialias=False)),
        lambda: library.CenterCrop(size),
        lambda: library.RandomCrop(size, draw.pick(None, padding), draw.chance(0.8), fill, border),
        lambda: library.RandomResizedCrop(size, interpolation=method),
        lambda: library.RandomRotation(40, method, draw.chance(0.3), draw.pick(None, (3, 4)), fill),
        lambda: library.Pad(padding, fill, border),
        lambda: library.ColorJitter(
            **draw.maybe(0.7, brightness=1, contrast=1, saturation=1, hue=0.5)
        ),
        lambda: library.Grayscale(draw.pick(1, 3)),
        lambda: library.RandomGrayscale(0.5),
        lambda: library.RandomApply([image_step(draw, library)]),
        library.RandomHorizontalFlip,
        library.RandomVerticalFlip,
        lambda: library.RandomInvert(),
    )()


def pipeline(draw, library):
    steps = [image_step(draw, library) for _ in range(draw.integer(1, 3))]
    normalize = library.Normalize(*draw.pick((MEAN, STD), ([0.5], [0.5])), draw.chance(0.3))
    to_float = v2.ToDtype(torch.float32, scale=draw.chance(0.8))
    return draw.pick(
        steps,
        [*steps, v1.ToTensor(), normalize],
        [*steps, v2.ToImage(), v2.RandomHorizontalFlip(), to_float, normalize],
        [*steps, library.PILToTensor(), to_float, v2.RandomVerticalFlip()],
        [v2.ToImage(), *steps, to_float, normalize],
        [v1.ToTensor(), normalize, *steps],
    )


def compare(library, steps, value, seed=0):
    results = []
    for kind in (compose(library), library.Compose):
        given = copy.deepcopy(value)
        torch.manual_seed(seed)
        result = outcome(kind(steps), given)
        results.append([result, result is given, given, torch.rand(2)])
    assert_same(*results)


def check_random_pipeline(library, seed):
    draw = Draw(seed, longest=40)
    image = picture(draw, draw.pick("RGB", None)).copy()
    value = draw.pick(*[image] * 8, np.array(image), v1.PILToTensor()(image) / 255)
    compare(library, pipeline(draw, library), value, seed)


@each_version
def test_random_pipelines(library, pretend, unchecked):
    for seed in range(150):
        try:
            check_random_pipeline(library, seed)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    on_device, reasons = counts(f"{library.__name__}.Compose")
    assert on_device > 100
    assert "device error" not in reasons


def training_steps(library):
    last = [v1.ToTensor()] if library is v1 else [v2.ToImage(), v2.ToDtype(torch.float32, True)]
    return [
        library.RandomResizedCrop(32),
        library.RandomHorizontalFlip(),
        library.ColorJitter(0.4, 0.4, 0.4, 0.1),
        *last,
        library.Normalize(MEAN, STD),
    ]


@each_version
def test_one_upload_and_one_download(library, photo, pretend, kernels_only):
    transform = compose(library)(training_steps(library))
    for _ in range(2):  # The first call also uploads the tables.
        pretend.uploads = pretend.downloads = 0
        torch.manual_seed(0)
        transform(Image.fromarray(photo))
    assert (pretend.uploads, pretend.downloads) == (1, 1)


@each_version
def test_it_is_a_real_compose(library, photo, on_cpu):
    steps = training_steps(library)
    transform = pickle.loads(pickle.dumps(compose(library)(steps)))
    assert isinstance(transform, library.Compose)
    assert repr(transform) == repr(library.Compose(steps))
    compare(library, transform.transforms, Image.fromarray(photo))
    assert counts(f"{library.__name__}.Compose") == (1, {})


@each_version
def test_the_program_s_own_steps_and_hooks_run_once(library, photo, on_cpu):
    seen, hooked = [], library.Resize(9)
    hooked.register_forward_hook(lambda *call: seen.append(call[-1].size))
    steps = [library.CenterCrop(20), lambda image: seen.append(image.size) or image, hooked]
    compose(library)(steps)(Image.fromarray(photo))
    assert seen == [(20, 20), (9, 9)]


def test_several_inputs_go_to_torchvision(photo, on_cpu):
    image, steps = Image.fromarray(photo), [v2.Resize(8)]
    assert_same(compose(v2)(steps)(image, 3), v2.Compose(steps)(image, 3))


def test_the_self_check_keeps_the_random_stream(photo, on_cpu, monkeypatch):
    monkeypatch.setattr(tensors, "pixels", lambda image: image.tensor // 2)
    image, steps = Image.fromarray(photo), training_steps(v1)
    torch.manual_seed(0)
    with pytest.warns(RuntimeWarning, match="disagrees"):
        actual = compose(v1)(steps)(image), torch.rand(2)
    torch.manual_seed(0)
    assert_same(actual, (v1.Compose(steps)(image), torch.rand(2)))


@each_version
def test_without_a_device(library, photo, monkeypatch):
    monkeypatch.setenv("CODEDAG_DEVICE", "off")
    compare(library, training_steps(library), Image.fromarray(photo))
    assert counts(f"{library.__name__}.Compose") == (0, {"off": 1})
