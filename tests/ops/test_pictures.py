"""Pillow images as inputs and as kept values."""

import io
import struct
import zlib
from itertools import product

import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps
from torchvision import transforms

from codedag_lint import ops
from tests.ops.harness import assert_same, outcome


def test_a_chain_has_one_upload_and_one_download(photo, pretend, kernels_only):
    image = Image.fromarray(photo)
    turned = ops.Image.transpose(image, Image.ROTATE_90, keep=True)
    assert_same(ops.ImageOps.mirror(turned), ImageOps.mirror(image.transpose(Image.ROTATE_90)))
    assert (pretend.uploads, pretend.downloads) == (1, 1)


def test_a_kept_image_is_not_an_array(photo, on_cpu):
    image = Image.fromarray(photo)
    handle = ops.ImageOps.mirror(image, keep=True)
    assert_same(outcome(ops.operator.add, handle, 1), outcome(lambda: image + 1))
    assert_same(ops.ndarray.copy(handle), ImageOps.mirror(image))


def test_a_truncated_file_raises_pillows_error(photo, on_cpu):
    file = io.BytesIO()
    Image.fromarray(photo).save(file, "PNG")
    with pytest.raises(OSError, match="truncated"):
        ops.ImageOps.mirror(Image.open(io.BytesIO(file.getvalue()[:2000])))


def _saved(photo, kind):
    first, file = Image.fromarray(photo), io.BytesIO()
    frames = {"save_all": True, "append_images": [ImageOps.invert(first)]}
    first.save(file, kind, **(frames if kind in ("GIF", "WEBP", "TIFF") else {}))
    data, text = file.getvalue(), b"tEXta\0b"
    if kind == "PNG":  # Text after the pixels reaches `info` only when they are decoded.
        chunk = struct.pack(">I", 3) + text + struct.pack(">I", zlib.crc32(text))
        return data[:-12] + chunk + data[-12:]
    return data


def _composed(transform):
    return transforms.Compose([transform]), ops.torchvision.transforms.Compose([transform])


#: Each is the original, and then ours.
ON_FILES = {
    "rotate": (lambda im: im.rotate(20), lambda im: ops.Image.rotate(im, 20)),
    "rotate a batch": (lambda im: [im.rotate(20)], lambda im: ops.Image.rotate.batched([im], 20)),
    "expand": (lambda im: ImageOps.expand(im, 2), lambda im: ops.ImageOps.expand(im, 2)),
    "convert": (lambda im: im.convert("L"), lambda im: ops.Image.convert(im, "L")),
    "enhance": (
        lambda im: ImageEnhance.Color(im).enhance(2),
        lambda im: ops.ImageEnhance.Color(im).enhance(2),
    ),
    "RandomRotation": _composed(transforms.RandomRotation(30)),
    "Pad": _composed(transforms.Pad(2)),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP"])
def test_an_image_straight_from_a_file(photo, on_cpu, unchecked, kind):
    data = _saved(photo, kind)

    def result(function, frame):
        image = Image.open(io.BytesIO(data))
        image.seek(frame)
        torch.manual_seed(0)
        return outcome(function, image)

    for frame in range(getattr(Image.open(io.BytesIO(data)), "n_frames", 1)):
        for original, ours in ON_FILES.values():
            assert_same(result(ours, frame), result(original, frame))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *product(["JPEG"], ON_FILES),
        *product(["PNG", "WEBP", "BMP"], ["expand", "convert", "enhance", "Pad"]),
        ("GIF", "convert"),
    ],
)
def test_a_common_file_reaches_the_kernel(photo, on_cpu, kernels_only, kind, name):
    data, results = _saved(photo, kind), []
    for call in reversed(ON_FILES[name]):
        torch.manual_seed(0)
        results.append(call(Image.open(io.BytesIO(data))))
    assert_same(*results)
