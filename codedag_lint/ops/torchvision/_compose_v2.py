"""A `torchvision.transforms.v2.Compose` whose known transforms run on the device."""

from typing import Any

from torchvision.transforms import v2  # type: ignore[import-untyped]

from .. import _reasons, _stats
from ._pipeline import Placed, run

_SOURCE = "torchvision.transforms.v2.Compose"


class Compose(Placed, v2.Compose):  # type: ignore[misc]
    def forward(self, *inputs: Any) -> Any:
        if len(inputs) == 1 and self.transforms:
            return run(_SOURCE, self.transforms, inputs[0], self._ops_device)
        _stats.count(_SOURCE, _reasons.ARGUMENTS)
        return super().forward(*inputs)
