import numpy as np
import pytest
import torch

from codedag_lint import ops
from codedag_lint.ops import _attempt


@pytest.mark.usefixtures("kernels_only")
@pytest.mark.parametrize(("side", "threads"), [(64, 1), (2048, 2)])
def test_only_a_large_kernel_on_the_cpu_uses_torchs_threads(side, threads, monkeypatch):
    seen, run_kernel = [], _attempt.run_kernel

    def watched(call):
        seen.append(torch.get_num_threads())
        return run_kernel(call)

    monkeypatch.setattr(_attempt, "run_kernel", watched)
    # Later tests fork, which real threads would not survive, so nothing here may start any.
    monkeypatch.setattr(_attempt, "_delivered", lambda *_: None)
    monkeypatch.setattr(_attempt, "_kernel", lambda _: lambda *_: None)
    torch.set_num_threads(2)
    try:
        ops.cv2.flip(np.zeros((side, side), np.uint8), 1, device="cpu")
        assert (seen, torch.get_num_threads()) == ([threads], 2)
    finally:
        torch.set_num_threads(1)
