"""Compares what two loaders give, to the bit."""

import dataclasses
import random

import numpy as np
import torch

from codedag_lint.ops import _stats

PRELUDE = """\
import random
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torchvision.transforms as T
import torchvision.transforms.functional as F
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader, Dataset, IterableDataset, Subset
from torchvision import datasets
from torchvision.transforms import v2

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)


def photo(index, shape=(112, 104, 3)):
    pixels = np.random.default_rng(index).integers(0, 256, shape, dtype=np.uint8)
    return cv2.imdecode(cv2.imencode(".bmp", pixels)[1], cv2.IMREAD_UNCHANGED)


class Base(Dataset):
    def __init__(self, transform=None):
        self.transform = transform

    def __len__(self):
        return 10

"""


def batches(loader):
    """All of them from a seeded run, and then a draw from each random stream."""
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    return [*loader, (random.random(), np.random.rand(), torch.rand(1).item())]


def assert_same(actual, expected):
    assert type(actual).__name__ == type(expected).__name__
    if isinstance(actual, torch.Tensor):
        assert actual.device == expected.device
        assert_same(actual.numpy(), expected.numpy())
    elif isinstance(actual, np.ndarray):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert actual.squeeze().strides == expected.squeeze().strides
        assert actual.flags.writeable == expected.flags.writeable
        assert actual.tobytes() == expected.tobytes()
    elif isinstance(actual, dict):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(actual, list | tuple):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_same(ours, theirs)
    elif dataclasses.is_dataclass(actual):
        assert_same(vars(actual), vars(expected))
    else:
        assert actual == expected


def counted():
    """This process's batches, by where their tails ran."""
    row = _stats.snapshot().get("tail.DataLoader", {"device": 0, "reasons": {}})
    return {**row["reasons"], **({"device": row["device"]} if row["device"] else {})}
