"""`ops.ImageEnhance` against Pillow."""

import pickle
from unittest import mock

import pytest
from PIL import Image, ImageEnhance

from codedag_lint import ops
from codedag_lint.ops._kept import to_host
from tests.ops.harness import assert_same, counts, kept, outcome
from tests.ops.samples.draw import Draw
from tests.ops.samples.pillow import picture

pytestmark = pytest.mark.parametrize("name", ["Brightness", "Color", "Contrast", "Sharpness"])


def enhanced(library, name, image, factor, **options):
    return to_host(getattr(library, name)(image, **options).enhance(factor))


def test_random_calls(name, pretend, unchecked):
    for seed in range(80):
        draw, keeps = Draw(seed), seed % 2 == 1
        image = picture(draw)
        factor = draw.pick(draw.real(0, 1), draw.real(-1, 3), draw.real(1, 2), 0, 1, "bright")
        given = kept(image, pretend.name) if keeps else image
        actual = outcome(enhanced, ops.ImageEnhance, name, given, factor, keep=keeps)
        assert_same(actual, outcome(enhanced, ImageEnhance, name, image, factor))
    on_device, reasons = counts(f"PIL.ImageEnhance.{name}")
    assert on_device > 20
    assert "device error" not in reasons


def test_a_chain_has_one_upload_and_one_download(name, photo, pretend, kernels_only):
    image = Image.fromarray(photo)
    handle = getattr(ops.ImageEnhance, name)(ops.ImageOps.mirror(image, keep=True), keep=True)
    ops.ImageOps.flip(handle.enhance(1.5))
    assert (pretend.uploads, pretend.downloads) == (1, 1)


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_an_image_that_changes_before_enhance(name, mode, photo, on_cpu):
    image = Image.fromarray(photo).convert(mode)
    ours, theirs = (getattr(each, name)(image) for each in (ops.ImageEnhance, ImageEnhance))
    image.paste(0, (0, 0, 20, 20))
    assert_same(ours.enhance(0.5), theirs.enhance(0.5))


def test_it_is_a_real_enhancer(name, photo, on_cpu):
    image = Image.fromarray(photo)
    make, theirs = getattr(ops.ImageEnhance, name), getattr(ImageEnhance, name)(image)
    assert isinstance(make(image), type(theirs))
    assert make(image).image is image
    assert_same(make(image).degenerate, theirs.degenerate)
    assert_same(pickle.loads(pickle.dumps(make(image))).enhance(2), theirs.enhance(2))


def test_a_replaced_class_is_called(name, photo, on_cpu):
    with mock.patch.object(ImageEnhance, name) as replacement:
        assert getattr(ops.ImageEnhance, name)(Image.fromarray(photo)) is replacement.return_value
