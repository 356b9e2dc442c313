"""Runs the `__getitem__` of a library's dataset, which has no marks, on other attributes."""

from types import FunctionType
from typing import Any

#: The classes of `torchvision.datasets` whose `__getitem__` returns what `transform` gave.
TRANSFORM_LAST = frozenset({
    "CIFAR10", "CLEVRClassification", "Caltech101", "Caltech256", "CelebA", "DTD", "DatasetFolder",
    "FER2013", "FGVCAircraft", "FakeData", "Flickr30k", "Flickr8k", "Flowers102", "Food101",
    "GTSRB", "INaturalist", "Imagenette", "LFWPairs", "LFWPeople", "MNIST", "Omniglot", "PCAM",
    "QMNIST", "RenderedSST2", "SBU", "SEMEION", "STL10", "SUN397", "SVHN", "StanfordCars", "USPS",
    "WIDERFace",
})  # fmt: skip


class View:
    """A library's dataset as its own `__getitem__` sees it, with some attributes replaced."""

    def __init__(self, dataset: Any, /, **attributes: Any) -> None:
        vars(self).update(attributes, _View__dataset=dataset)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dataset, name)

    def __len__(self) -> int:
        return len(self.__dataset)


def transforms_last(method: FunctionType, dataset: Any) -> bool:
    owner, _, name = method.__qualname__.partition(".")
    if name != "__getitem__" or owner not in TRANSFORM_LAST:
        return False
    is_librarys = method.__globals__.get("__name__", "").startswith("torchvision.datasets.")
    return is_librarys and bool(getattr(dataset, "transform", None))
