"""Pillow images as inputs and as kept values."""

import io

import pytest
from PIL import Image, ImageOps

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
