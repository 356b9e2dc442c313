import textwrap

import pytest

CASES = {
    "one expression": "return torch.from_numpy(cv2.flip(t.cpu().numpy(), 1)).cuda()  # !",
    "with layout changes": """
        a = t.detach().cpu().permute(1, 2, 0).numpy()  # !
        h, w = a.shape[:2]
        a = cv2.resize(a, (w // 2, h // 2)).transpose(2, 0, 1)
        return torch.tensor(a, device=t.device)
    """,
    "sample by sample": """
        out = []
        for a in t.cpu().numpy():  # !
            out.append(cv2.blur(a, (3, 3)))
        return torch.from_numpy(np.stack(out)).float().to(device)
    """,
    "numpy": "return torch.as_tensor(np.clip(t.to('cpu').numpy(), 0, 1)).to(t.device)  # !",
    "stays on the host": "return torch.from_numpy(cv2.flip(t.cpu().numpy(), 1))",
    "only changes type": "return torch.from_numpy(cv2.flip(t.cpu().numpy(), 1)).to(torch.float32)",
    "never left it": "return torch.from_numpy(cv2.flip(t.numpy(), 1)).cuda()",
    "also saved": """
        a = cv2.flip(t.cpu().numpy(), 1)
        cv2.imwrite("a.png", a)
        return torch.from_numpy(a).cuda()
    """,
    "needs the host": "return torch.from_numpy(cv2.flip(solve(t.cpu().numpy()), 1)).cuda()",
}


@pytest.mark.parametrize("body", CASES.values(), ids=CASES)
def test_round_trip(marked, body):
    head = "import cv2, torch, numpy as np\ndef f(t, device):\n"
    marked("device-round-trip", head + textwrap.indent(textwrap.dedent(body), "    "))
