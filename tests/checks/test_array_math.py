"""Which keywords `--fix` gives NumPy's reductions, views, creators and draws."""

import pytest

HEAD = """\
import cv2, numpy as np
def f(p, size, w):
    raw = cv2.imread(p)
    x = raw / 255
"""

FIXES = {
    "a mean that is compared": ("return x.mean() > 0.5", "ops.ndarray.mean(x, exact=True) >"),
    "a spread that is cast": ("return int(np.std(raw))", "ops.numpy.std(raw, exact=True)"),
    "a sum that is tested": ("if x.sum(): return", "ops.ndarray.sum(x, exact=True)"),
    "a mean of integers": ("return raw.mean() > 9", "ops.ndarray.mean(raw) >"),
    "a mean that is subtracted": ("return x - x.mean()", "sub(x, ops.ndarray.mean(x))"),
    "unpacked means": ("_, g, _ = x.mean((0, 1))\n    return x * g", "mean(x, (0, 1))\n"),
    "one of the means": ("return x * x.mean((0, 1))[1]", "mean(x, (0, 1))[1]"),
    "weights that may be floats": ("return raw @ w > 9", "matmul(raw, w, exact=True)"),
    "a float exponent": ("return 2 ** x > 1.5", "return 2 ** x >"),
    "a power of integers": ("return raw ** 2.2 > 9", "ops.operator.pow(raw, 2.2) >"),
    "a condition": ("return np.where(np.sin(x), 1, x)", "np.sin(x)"),
    "indices": ("return np.where(x)[0] - 1", "return np.where(x)[0] - 1"),
    "a view on the way": ("return np.flip(x) * 2", "ops.numpy.flip(x, keep=True)"),
    "a view at the end": ("return x.reshape(-1)", "return x.reshape(-1)"),
    "a creator with its taker": ("return x + np.ones(size)", "ops.numpy.ones(size, keep=True)"),
    "a creator that is also returned": ("y = np.ones(size)\n    return x + y, y", "= np.ones("),
    "a small creator": ("return x + np.ones(3)", ", np.ones(3))"),
    "a blank image": ("return cv2.imwrite(p, np.ones(size) * 255)", "np.ones(size) * 255"),
    "one that a call takes": ("return cv2.flip(np.ones(size) * 9, 1)", "keep=True), 9, keep=True)"),
    "what a tensor gave": (
        "y = w.cpu().numpy()[0].transpose(1, 2, 0)\n    cv2.imwrite(p, y * 255)",
        "y * 255",
    ),
    "a mean that a tensor gave": ("return x - w.cpu().numpy()", "ops.operator.sub(x, w"),
    "a tensor's values, for a call": ("return cv2.flip(w.cpu().numpy() * 2, 1)", "operator.mul("),
    "only cheap steps": (
        "y = np.zeros(size)\n    y += raw\n    return y",
        "np.zeros(size)\n    y +=",
    ),
    "a draw": ("return x + np.random.normal(0, 1, size)", ", np.random.normal(0, 1, size))"),
}


@pytest.mark.parametrize(("code", "expected"), FIXES.values(), ids=FIXES)
def test_safe_fixes(lint, tmp_path, code, expected):
    lint(f"{HEAD}    {code}\n", "--fix")
    assert expected in (tmp_path / "main.py").read_text()


def test_only_bulk_draws_move_on_request(lint, tmp_path):
    code = "return x * np.random.uniform(0.9, 1.1) + np.random.normal(0, 1, size)"
    lint(f"{HEAD}    {code}\n", "--fix", "--unsafe-fixes")
    text = (tmp_path / "main.py").read_text()
    assert "ops.numpy.random.normal(0, 1, size, keep=True, approximate=True)" in text
    assert " np.random.uniform(0.9, 1.1)" in text


@pytest.mark.parametrize(
    ("code", "steps"),
    [
        ("return raw.astype('float32')", 0),
        ("return raw.astype('float32').transpose(2, 0, 1)", 0),
        ("return raw.astype('float32') * 2", 2),
        ("return cv2.flip(raw.astype('float32'), 1)", 2),
        ("return cv2.flip(raw, 1).astype('float32')", 2),
    ],
)
def test_a_cast_moves_only_beside_other_work(lint, tmp_path, code, steps):
    assert lint(HEAD.replace("x = raw / 255", code), "--fix") == []
    assert (tmp_path / "main.py").read_text().count("ops.") == steps


DATASET = """\
import cv2, torch
def scale(x): return x[..., 0] / 255
class Shift:
    def __call__(self, x): return x.astype("float32") - 1
class Data(torch.utils.data.Dataset):
    def __init__(self, transform): self.transform = transform
    def __getitem__(self, i):
        return scale(cv2.imread(i)), self.transform(cv2.imread(i)), cv2.flip(self.mask, 1) * 2
    def __iter__(self):
        x = cv2.flip(self.mask, 1)
        yield x[..., 0] + 1
torch.utils.data.DataLoader(Data(Shift()))
"""


@pytest.mark.parametrize(("flags", "calls"), [((), 0), (("--unsafe-fixes",), 2)])
def test_in_a_worker_numpy_waits_for_the_call_beside_it(lint, tmp_path, flags, calls):
    code = (
        "import cv2\nclass Dataset:\n    def __getitem__(self, i):\n"
        "        return cv2.warpAffine(cv2.imread(i), self.m, (64, 64)) / 255\n"
    )
    lint(code, "--select", "CDL101,CDL102", "--fix", *flags)
    assert (tmp_path / "main.py").read_text().count("ops.") == calls


@pytest.mark.parametrize(("more", "fixed"), [("", [8, 10]), ("scale(cv2.imread('a'))", [2, 8, 10])])
def test_numpy_alone_is_not_rewritten_where_only_workers_run_it(lint, more, fixed):
    findings = lint(DATASET + more, "--select", "CDL101,CDL102")
    assert {each["location"]["row"] for each in findings} == {2, 4, 8, 10, 11}
    assert sorted({each["location"]["row"] for each in findings if each["fix"]}) == fixed


@pytest.mark.parametrize(
    "made",
    [
        "x, _ = librosa.magphase(a)",
        "x = librosa.cqt(a)",
        "x = librosa.util.normalize(librosa.util.fix_length(librosa.load(a)[0], size=9))",
        "x = cv2.applyColorMap(a, 2)",
        "x = cv2.hconcat([cv2.imread(a), a])",
    ],
)
def test_numpy_is_found_after_a_call_without_a_kernel(marked, made):
    head = "import cv2, librosa, numpy as np\ndef f(a, boxes):\n"
    small = "librosa.util.normalize(boxes) * 2"
    marked("CDL102", f"{head}    {made}\n    y = np.abs(x) * 2  # !\n    return y, {small}")


@pytest.mark.parametrize("loader", ["", "torch.utils.data.DataLoader(Data())"])
@pytest.mark.parametrize(
    ("comment", "options", "code"),
    [("", (), "CDL107"), ("", ("--ignore", "CDL107"), "CDL102"), ("# noqa: CDL107", (), "CDL102")],
)
def test_a_tail_is_reported_once(lint, loader, comment, options, code):
    text = (
        "import cv2, torch\nclass Data(torch.utils.data.Dataset):\n    def __getitem__(self, i):\n"
        f"        return cv2.imread(i).astype('float32') / 255  {comment}\n{loader}"
    )
    assert [each["code"] for each in lint(text, *options)] == [code]
