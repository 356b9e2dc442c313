"""A `torchvision.transforms.Compose` whose known transforms run on the device."""

from typing import Any

from torchvision import transforms as v1  # type: ignore[import-untyped]

from ._pipeline import Placed, run


class Compose(Placed, v1.Compose):  # type: ignore[misc]
    def __call__(self, img: Any) -> Any:
        return run("torchvision.transforms.Compose", self.transforms, img, self._ops_device)
