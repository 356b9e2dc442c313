"""Random runs of steps give what they give undeferred, errors included, with no self-check."""

import random
import warnings

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils import data
from torchvision.transforms import functional
from torchvision.transforms.v2 import functional as v2

from codedag_lint import ops
from tests.tails.harness import assert_same, counted

ANY = [
    "x / 255", "x * 0.7", "x - 3", "2 - x", "x + 200", "x // 3", "x.__imul__(2)", "x[None]",
    "x[..., 0]", "x[0]", "x[..., :2]", "x[..., [2, 0, 1]]", "x.clip(3, 99)", "x.swapaxes(0, 1)",
]  # fmt: skip
OF_ARRAYS = [
    "x.astype(np.float32)", "x.astype(np.uint8)", "x.astype(np.float16)", "x.astype(int)",
    "x.astype(bool)", "x.astype('f8', order='F')", "x.copy()", "x[::-1]", "x[:, ::-1]",
    "x[..., ::-1]", "x.transpose(2, 0, 1)", "x.transpose()", "x - MEAN", "x * MEAN[:, None, None]",
    "step(np.ascontiguousarray)(x)", "step(np.rot90)(x)", "step(np.moveaxis)(x, -1, 0)",
    "step(np.float32)(x)", "step(np.array)(x)", "step(np.expand_dims)(x, -1)", "step(np.rint)(x)",
    "step(cv2.flip)(x, -1)", "step(cv2.rotate)(x, 0)", "step(cv2.cvtColor)(x, cv2.COLOR_BGR2RGB)",
    "step(cv2.cvtColor)(x, cv2.COLOR_GRAY2BGR)", "step(cv2.LUT)(x, TABLE)",
]  # fmt: skip
TO_TENSORS = [
    "step(torch.from_numpy)(x)", "step(torch.tensor)(x)", "step(torch.FloatTensor)(x)",
    "step(functional.to_tensor)(x)", "step(v2.to_image)(x)",
]  # fmt: skip
OF_TENSORS = [
    "x.float()", "x.half()", "x.long()", "x.double().div_(7)", "x.contiguous()", "x.clone()",
    "x.permute(2, 0, 1)", "x.flip(-1)", "x.unsqueeze(0)", "x.sub_(1)", "x.byte()", "x.round()",
    "step(functional.hflip)(x)", "step(functional.normalize)(x, MEAN, MEAN)",
    "step(v2.to_dtype)(x, torch.float32, True)", "step(torch.rot90)(x, 1, (-2, -1))",
]  # fmt: skip
SOURCES = [
    "x", "x[1:, 2:]", "x[::-1]", "x[::2]", "x[..., 0]", "x[..., 0].copy()", "x[..., :1].copy()",
    "np.asfortranarray(x)", "x.transpose(2, 0, 1)", "np.dstack([x, x[..., 0]])", "x[:13, :13]",
]  # fmt: skip
NAMES = {
    "np": np, "cv2": cv2, "torch": torch, "functional": functional, "v2": v2, "Image": Image,
    "defer": ops.tail.defer, "step": ops.tail.step, "MEAN": np.array([0.4, 0.5, 0.6], "f4"),
    "TABLE": np.arange(256, dtype=np.uint8) * 7,
}  # fmt: skip


def dataset(seed):
    draw = random.Random(seed)
    steps = draw.choices(ANY + OF_ARRAYS, k=draw.randint(0, 3))
    if draw.random() < 0.6:
        steps += [draw.choice(TO_TENSORS), *draw.choices(ANY + OF_TENSORS, k=draw.randint(0, 3))]
    first = draw.choice([*SOURCES, "step(np.array)(Image.fromarray(x))"])
    lines = [f"{'if index % 2: ' * (draw.random() < 0.15)}x = {each}" for each in steps]
    text = "\n        ".join([
        "class Data(list):\n    def __getitem__(self, index):",
        "x = np.random.default_rng(index).integers(0, 256, (23, 18, 3), np.uint8)",
        f"x = defer({first})", *lines, "return x",
    ])  # fmt: skip
    names = dict(NAMES)
    exec(text, names)
    return names["Data"](range(3)), text


def outcome(kind, samples, **options):
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(kind(samples, batch_size=3, **options))
    except Exception as error:
        return type(error).__name__


@pytest.mark.parametrize("collate", [None, list])
def test_random_tails(collate, on_cpu, unchecked):
    for seed in range(400):
        samples, text = dataset(seed)
        expected = outcome(data.DataLoader, samples, collate_fn=collate)
        try:
            assert_same(outcome(ops.tail.DataLoader, samples, collate_fn=collate), expected)
        except AssertionError as error:
            error.add_note(text)
            raise
    assert "device error" not in counted()
    assert counted()["finished on the host" if collate else "device"] > 80
