"""A `torchvision.transforms.Compose` whose known transforms run on the device."""

from typing import Any

from torchvision import transforms as v1  # type: ignore[import-untyped]

from ._pipeline import run


class Compose(v1.Compose):  # type: ignore[misc]
    """Every kernel is bit-exact, so `exact` and `approximate` change nothing."""

    def __init__(
        self,
        transforms: Any,
        *,
        device: object = None,
        exact: bool = False,
        approximate: bool = False,
    ) -> None:
        super().__init__(transforms)
        self._ops_device = device

    def __call__(self, img: Any) -> Any:
        return run("torchvision.transforms.Compose", self.transforms, img, self._ops_device)
