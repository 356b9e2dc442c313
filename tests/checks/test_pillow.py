"""`--fix` on Pillow, `ImageEnhance` and torchvision's `Compose`."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import codedag_lint

IMPORTS = """\
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from torchvision import transforms as T
from torchvision.transforms import v2
"""

FIXES = {
    "a method": (
        "return im.resize((8, 8), Image.BICUBIC)",
        "return ops.Image.resize(im, (8, 8), Image.BICUBIC)",
    ),
    "methods in a row": (
        "return im.rotate(9).crop((0, 0, 4, 4)).convert('L')",
        "return ops.Image.convert(im, 'L')",
    ),
    "through a variable": (
        "x = ImageOps.mirror(im); return x.transpose(Image.ROTATE_90)",
        "x = ops.ImageOps.mirror(im, keep=True); return ops.Image.transpose(x, Image.ROTATE_90)",
    ),
    "an attribute is read": (
        "x = im.rotate(9); return x.resize((x.width, 8))",
        "x = ops.Image.rotate(im, 9); return ops.Image.resize(x, (x.width, 8))",
    ),
    "a method without a kernel": (
        "return im.rotate(9).copy()",
        "return ops.Image.rotate(im, 9).copy()",
    ),
    "a mode without a kernel": (
        "return im.rotate(9).convert('1')",
        "return ops.Image.rotate(im, 9).convert('1')",
    ),
    "an enhancer": (
        "return ImageEnhance.Color(im.rotate(9)).enhance(2).convert('L')",
        "return ops.Image.convert(ops.ImageEnhance.Color(ops.Image.rotate(im, 9, keep=True), "
        "keep=True).enhance(2), 'L')",
    ),
    "a stored enhancer": (
        "e = ImageEnhance.Contrast(im); return e.enhance(2).rotate(9)",
        "e = ops.ImageEnhance.Contrast(im); return ops.Image.rotate(e.enhance(2), 9)",
    ),
    "a pipeline": (
        "return T.Compose([T.Resize(8), T.ToTensor()])",
        "return ops.torchvision.transforms.Compose([T.Resize(8), T.ToTensor()])",
    ),
    "a pipeline that is built up": (
        "s = [v2.ToImage()]; s.insert(0, v2.RandomCrop(8)); return v2.Compose(s)",
        "s = [v2.ToImage()]; s.insert(0, v2.RandomCrop(8)); "
        "return ops.torchvision.transforms.v2.Compose(s)",
    ),
}
UNCHANGED = {
    "a follower alone": "return im.convert('RGB')",
    "a filter that rotate refuses": "return im.rotate(9, Image.Resampling.LANCZOS)",
    "a keyword that Pillow lacks": "return im.resize((8, 8), Image.BICUBIC, device=0)",
    "the base class's method": "return Image.Image.rotate(im, 9)",
    "a pipeline without image steps": "return T.Compose([T.ToTensor(), abs])",
}


@pytest.fixture
def fixed(lint, tmp_path):
    """The text of a program after `--fix`, which must leave nothing more to fix."""

    def run(program):
        assert not [each for each in lint(program, "--fix") if each["fix"]]
        return (tmp_path / "main.py").read_text()

    return run


def function(body):
    return f"{IMPORTS}def f(im: Image.Image):\n    {body}\n"


@pytest.mark.parametrize(("before", "after"), FIXES.values(), ids=FIXES)
def test_fix(fixed, before, after):
    assert fixed(function(before)).splitlines()[-1].strip() == after


@pytest.mark.parametrize("body", UNCHANGED.values(), ids=UNCHANGED)
def test_no_fix(fixed, body):
    assert fixed(function(body)) == function(body)


def test_a_file_that_imports_only_torchvision(lint):
    (finding,) = lint("from torchvision import transforms as T\nt = T.Compose([T.Resize(8)])\n")
    assert finding["name"] == "migratable-call"
    assert finding["message"].startswith("`torchvision.transforms.Compose` can move")


@pytest.mark.parametrize(
    "body",
    [
        "return ops.Image.rotate(im, 9, keep=True).size",
        "return ops.ImageEnhance.Color(im, keep=True).enhance(2)",
        "return ops.ImageOps.mirror(im, keep=True).transpose(Image.ROTATE_90)",
    ],
)
def test_stale_keep(marked, body):
    marked("stale-keep", "from codedag_lint import ops\n" + function(f"{body}  # !"))


def test_workers_are_followed_through_a_rewritten_pipeline(marked):
    program = """
        from torch.utils.data import DataLoader
        from torchvision.datasets import ImageFolder
        from codedag_lint import ops
        def up(x):
            return x.cuda()  # !
        steps = ops.torchvision.transforms.Compose([up])
        DataLoader(ImageFolder("data", transform=steps), num_workers=2)
    """
    marked("cuda-in-worker", textwrap.dedent(program))


PROGRAM = """
import hashlib
import torch

def prepare(image: Image.Image):
    image = image.resize((50, 40), Image.Resampling.LANCZOS).rotate(12, Image.BILINEAR)
    image = ImageEnhance.Contrast(image).enhance(1.4)
    image = ImageOps.autocontrast(image.filter(ImageFilter.GaussianBlur(1.5)), cutoff=2)
    return image.crop((2, 2, 44, 36))

pipeline = T.Compose([T.RandomResizedCrop(16), T.ColorJitter(0.4, hue=0.1), T.ToTensor()])
torch.manual_seed(0)
photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8))
print(hashlib.sha256(pipeline(prepare(photo)).numpy()).hexdigest(), torch.rand(1))
"""


def test_a_fixed_program_prints_the_same(fixed, tmp_path):
    assert fixed(IMPORTS + PROGRAM).count("keep=True") == 5
    (tmp_path / "before.py").write_text(IMPORTS + PROGRAM)
    variables = {
        "PYTHONPATH": str(Path(codedag_lint.__file__).parents[1]),
        "CODEDAG_DEVICE": "cpu",
        "CODEDAG_STATS": "stats.json",
    }
    command = [sys.executable, "-c", "import before, main"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables, text=True)
    before, after = printed.splitlines()
    assert before == after
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert [(row["device"], row["original"]) for row in stats.values()] == [(1, 0)] * 7
