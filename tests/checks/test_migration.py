"""What the migration rules report, and what they leave alone."""

import textwrap

import pytest

IMPORTS = "import cv2, librosa, torch, numpy as np\nfrom PIL import Image, ImageOps\n"

BULK = {
    "from a decoder": "def f(p): return cv2.imread(p) / 255  # !",
    "feeds cv2": "def f(x, p):\n    y = x * 255  # !\n    cv2.imwrite(p, y)",
    "sibling use feeds cv2": "def f(x, p):\n    cv2.imwrite(p, x)\n    return x / 255  # !",
    "from Pillow": "def f(p): return np.asarray(Image.open(p)) / 255  # !",
    "waveform": "def f(p):\n    y, sr = librosa.load(p)\n    n = sr * 2\n    return y * 0.5  # !",
    "channel": "def f(p): return cv2.imread(p)[:, :, 0] * 2  # !",
    "through a return": "def load(p): return cv2.imread(p)\ndef f(p): return load(p) / 255  # !",
    "through an argument": "def g(x): return x / 255  # !\ndef f(p): return g(cv2.imread(p))",
    "in a list": """
        def f(paths):
            images = [cv2.imread(p) for p in paths]
            for i, image in enumerate(images):
                n = i + 1
                yield image / 255  # !
    """,
    "in a tuple beside boxes": """
        def load(p): return cv2.imread(p), np.loadtxt(p)
        def f(p):
            image, boxes = load(p)
            boxes = boxes / 2
            return image / 255  # !
    """,
    "in a dict beside boxes": """
        def f(sample):
            cv2.imwrite("a.png", sample["image"])
            boxes = sample["boxes"] * 2
            return sample["image"] / 255  # !
    """,
    "attribute": """
        class A:
            def __init__(self, p): self.image, self.scale = cv2.imread(p), 2
            def f(self): return self.image / 255  # !
            def g(self): return self.scale / 255
    """,
    "video frame": "v = cv2.VideoCapture(0)\nok, x = v.read()\ny = x / 9  # !",
    "after an unknown transform": """
        def f(p, transform):
            x = cv2.imread(p)
            x = transform(x)
            return x.astype("float32") / 255  # !
    """,
    "transform given to a dataset": """
        class Scale:
            def __call__(self, x): return x.astype("float32") / 255  # !
        class Data(torch.utils.data.Dataset):
            def __init__(self, transform): self.transform = transform
            def __getitem__(self, i): return self.transform(cv2.imread(i))
        data = Data(Scale())
    """,
    "unknown array": "def f(image): return np.clip(image / 255, 0, 1)",
    "shape": "def f(p): return cv2.imread(p).shape[0] * 2",
    "one pixel": "def f(p, y, x):\n    a = cv2.imread(p)\n    return a[y, x] * 2, a[y, x, :] * 2",
    "reduced": "def f(p): return cv2.imread(p).max() / 2",
    "matrix": "def f(x, a, b): return cv2.warpAffine(x, np.dot(a, b) * 2, (8, 8))",
    "lookup table": "def f(x, g): return cv2.LUT(x, (np.arange(256) * g).astype('uint8'))",
    "now a tensor": "x = cv2.imread(p)\nx = torch.from_numpy(x)\ny = x / 255",
    "a tensor in this branch": """
        def f(x):
            if isinstance(x, torch.Tensor):
                return x / 255
            return cv2.flip(x, 1)
    """,
    "helper that also serves boxes": """
        def limit(x): return np.clip(x, 0, 9)
        def f(p, boxes): return limit(cv2.imread(p)), limit(boxes)
    """,
    "tiny": "def f(): cv2.imwrite('a.png', np.array([[1, 2]]).astype('uint8'))",
    "a view alone": "def f(p): return cv2.imread(p).transpose(2, 0, 1)",
    "compiled": "import numba\n@numba.njit\ndef g(x): return x * 2\ndef f(p): g(cv2.imread(p))",
}

PILLOW = {
    "opened": "def f(p): return Image.open(p).convert('RGB').resize((8, 8))  # !",
    "with": "def f(p):\n    with Image.open(p) as im:\n        return im.rotate(9)  # !",
    "annotated": "def f(im: Image.Image): return im.resize((8, 8))  # !",
    "by its constant": "def f(im): return im.transpose(Image.FLIP_LEFT_RIGHT)  # !",
    "from a caller": "def g(im): return im.rotate(9)  # !\ndef f(p): return g(Image.open(p))",
    "unknown receiver": "def f(window): return window.resize((8, 8))",
    "array": "def f(p): return np.array(Image.open(p)).resize((8, 8))",
}


@pytest.mark.parametrize("code", BULK.values(), ids=BULK)
def test_array_math_only_on_bulk_values(marked, code):
    marked("migratable-array-math", IMPORTS + textwrap.dedent(code))


@pytest.mark.parametrize("code", PILLOW.values(), ids=PILLOW)
def test_pillow_receivers(marked, code):
    marked("migratable-call", IMPORTS + textwrap.dedent(code))


def test_array_flow_crosses_files(marked):
    files = {
        "io_.py": "import cv2\ndef load(p): return cv2.imread(p)",
        "norm.py": "import numpy as np\nM = np.ones(3)\ndef centre(x): return x - M  # !",
        "main.py": "import io_, norm\ndef f(p): return norm.centre(io_.load(p) / 255)  # !",
    }
    marked("migratable-array-math", files)


CHAIN = """
    import cv2
    def f(a, b):
        a = cv2.flip(a, 1){first}
        b = cv2.flip(b, 1)
        a = cv2.medianBlur(a, 3){later}
        return cv2.flip(a, 0), b
"""


def test_a_chain_is_one_finding_with_target_and_parity(lint):
    chain, single = lint(CHAIN.format(first="", later=""))
    assert chain["message"] == (
        "`cv2.flip` and `cv2.medianBlur` can move to `torch` "
        "as one chain of 3 steps (parity: exact)"
    )
    assert [each["location"]["row"] for each in chain["related"]] == [5, 6]
    assert single["location"]["row"] == 4


def test_noqa_on_the_first_line_silences_the_chain(lint):
    (finding,) = lint(CHAIN.format(first="  # noqa: CDL101", later=""))
    assert finding["location"]["row"] == 4


def test_noqa_on_a_later_line_leaves_that_call_out(lint, tmp_path):
    assert lint(CHAIN.format(first="", later="  # noqa: CDL101"), "--fix") == []
    text = (tmp_path / "main.py").read_text()
    assert "a = cv2.medianBlur" in text
    assert "keep" not in text


def test_near_misses_say_why(lint):
    code = """
        def f(p, boxes):
            x = cv2.cvtColor(cv2.imread(p), cv2.COLOR_BayerBG2BGR)
            return np.clip(boxes, 0, 1), cv2.flip(x, 1), x.transpose(2, 0, 1), boxes * 2
    """
    findings = lint(IMPORTS + textwrap.dedent(code), "--select", "CDL106")
    assert [finding["message"] for finding in findings] == [
        "`cv2.cvtColor` cannot move: no kernel reproduces `COLOR_BayerBG2BGR`",
        "`cv2.imread` cannot move: it decodes a file",
        "`numpy.clip` cannot move: nothing shows that its input is an image or audio",
        "`cv2.flip` can move to `torch` with `--fix`",
        "`.transpose` is not worth moving alone: it costs less than the copy to a device",
    ]


def test_a_helper_that_torchscript_compiles_through_its_caller_stays(marked):
    files = {
        "util.py": "import cv2\ndef centre(x): return x - 0.5\ndef f(p): centre(cv2.imread(p))",
        "main.py": "import torch, util\n@torch.jit.script\ndef g(x): return util.centre(x)",
    }
    marked("migratable-array-math", files)


def test_a_call_that_a_dataset_runs_says_that_workers_stay_on_the_cpu(lint):
    code = """
        def mirror(x): return cv2.flip(x, 1)
        class Data(torch.utils.data.Dataset):
            def __getitem__(self, i): return self.load(i)
            def load(self, i): return mirror(i)
    """
    (finding,) = lint(IMPORTS + textwrap.dedent(code))
    assert "In a DataLoader worker it stays on the CPU" in finding["related"][0]["message"]
