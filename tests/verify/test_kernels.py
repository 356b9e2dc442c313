"""`--verify` on real kernels and real DataLoaders."""

import json
import shutil
from pathlib import Path

import pytest

from codedag_lint import ops
from codedag_lint.catalog.plan import Plan, read_plan, source_hash
from codedag_lint.catalog.transforms import Splice, Transform, text_hash

PROGRAMS = Path(__file__).parents[1] / "pipelines/programs"
_FLIPS = """
from codedag_lint.ops._kernels.opencv import geometry

flip = geometry.flip
geometry.flip = lambda src, code, dst=None: flip(src, 1 - code)
"""
_LOOKUPS = """
from codedag_lint.ops._tails import columns

stacked = columns.stacked
columns.stacked = lambda *args: stacked(*args) + 0.5
"""
_TAILS = """
from codedag_lint.ops._tails.columns import Packed

finished = Packed.finished
Packed.finished = lambda *args: finished(*args) + 0.5
"""


def places(entries):
    return [(each["name"], each["row"]) for each in entries]


def test_a_vendored_copy_with_an_edited_kernel(tree, verify):
    root = tree(
        {
            "main.py": """
                import cv2, numpy as np
                from PIL import Image
                from vendor import ops
                image = np.random.randint(0, 200, (16, 16, 3), np.uint8)
                kept = ops.cv2.resize(image, (8, 8), keep=True)
                kept = ops.cv2.flip(kept, 1, keep=True)
                ops.cv2.cvtColor(kept, cv2.COLOR_BGR2GRAY)
                ops.cv2.flip(image, 1, device="off")
                ops.cv2.flip(image, 0, image)
                ops.cv2.flip.batched([image, image], 0)
                ops.ImageEnhance.Color(Image.fromarray(image)).enhance(1.5)
                import gc, weakref
                gc.disable()
                assert weakref.ref(ops.ImageEnhance.Color(Image.fromarray(image)))() is None
            """
        }
    )
    copy = shutil.copytree(Path(ops.__file__).parent, root / "vendor/ops")
    with open(copy / "_kernels/opencv/geometry.py", "a") as kernels:
        kernels.write("\n_flip = flip\nflip = lambda src, code, dst=None: _flip(src, 1 - code)\n")
    with open(copy / "_kernels/pillow/blending.py", "a") as kernels:
        kernels.write("\n_enhance = enhance\nenhance = lambda *args: _enhance(*args[:2], 0.5)\n")
    report = verify(plan=None)
    assert [(each["name"], each["row"]) for each in report["divergences"]] == [
        *[("cv2.flip", row) for row in (6, 9, 10)],
        ("PIL.ImageEnhance.Color", 11),
    ]
    assert report["device_calls"] == 6 and len(report["to_pin_in_source"]) == 4


def test_workers_batches_and_an_approximate_site(tree, verify):
    script = """\
import cv2, numpy as np, torch
from torch.utils.data import DataLoader, Dataset
class Photos(Dataset):
    def __len__(self):
        return 40
    def __getitem__(self, index):
        image = np.random.randint(0, 256, (256, 256), np.uint8) * np.uint8(index == 16)
        image = cv2.warpAffine(image, cv2.getRotationMatrix2D((9, 9), 7, 1), (256, 256))
        return torch.fft.rfft(torch.rand(8)), cv2.flip(image, 1)
class Finishing(DataLoader):
    def __iter__(self):
        for spectra, images in super().__iter__():
            yield images
for step, images in enumerate(Finishing(Photos(), batch_size=4, num_workers=2)):
    if step == 5:
        break
"""
    digest = source_hash(script.splitlines()[7:8])
    site = {"key": "cv2.warpAffine", "filename": "main.py", "row": 8, "hash": digest}
    keys = dict.fromkeys(("cv2.warpAffine", "cv2.flip", "torch.fft.*"), "cpu")
    plan = {"context_device_map": keys, "sites": [site | {"approximate": True}]}
    root = tree({"main.py": script, "plan.json": json.dumps(plan)})
    report = verify()
    [found] = report["divergences"]
    assert (found["name"], found["row"], found["approximate"]) == (site["key"], 8, True)
    assert (found["worker"], found["sample"], found["call"]) == (0, 16, 9)
    assert report["compared"]["batches"] == 6 and report["calls"]["torch.fft.rfft"]["device"]
    [pin] = json.loads((root / report["repaired_plan"]).read_text())["sites"]
    assert (pin["row"], pin["device"]) == (8, "off")


def photos(tree, bad_sample, workers, start):
    tree(
        {
            "pyproject.toml": '[tool.codedag-lint]\nop-specs = "specs.toml"\n',
            "specs.toml": """
                [[op]]
                source = "cv2.flip"
                target_lib = "mine"
                target_func = "flip"
            """,
            "mine.py": f"""
                import cv2
                def flip(image, code):
                    return cv2.flip(image, code) + (image[0, 0] == {bad_sample})
            """,
            "plan.json": '{"context_device_map": {"cv2.flip": "cpu", "cv2.blur": "cpu"}}',
            "main.py": f"""
                import cv2, numpy as np
                from torch.utils.data import DataLoader, Dataset
                NOISE = np.random.randint(0, 200, (8, 8), np.uint8)
                class Photos(Dataset):
                    def __getitem__(self, index):
                        image = cv2.blur(NOISE, (3, 3))
                        image[0, 0] = index
                        return cv2.flip(image, 1)
                if __name__ == "__main__":
                    options = dict(num_workers={workers}, multiprocessing_context="{start}")
                    list(DataLoader(Photos(), 4, sampler=range(24), **options))
            """,
        }
    )


def test_spawned_workers_are_followed(tree, verify):
    photos(tree, -1, 1, "spawn")
    report = verify()
    assert report["match"] and report["device_calls"] == report["compared"]["calls"] == 48


def test_a_users_kernel_that_fails_on_the_17th_sample_in_a_worker(tree, verify):
    photos(tree, 16, 2, "fork")
    report = verify()
    [found] = report["divergences"]
    assert (found["name"], found["filename"], found["row"]) == ("cv2.flip", "main.py", 8)
    assert (found["sample"], found["wrong_calls"], found["calls"]) == (16, 1, 24)
    assert (report["device_calls"], report["problems"]) == (48, [])


def test_a_compose_is_not_blamed_for_a_call_inside_it(tree, verify):
    tree(
        {
            "fault.py": _FLIPS,
            "main.py": """
                import fault, numpy as np
                from torchvision import transforms
                from codedag_lint import checkpoint, ops
                def mirror(image):
                    return checkpoint(ops.cv2.flip(image, 1), "mirrored")
                steps = [mirror, transforms.ToTensor(), transforms.RandomCrop(4)]
                pipeline = ops.torchvision.transforms.Compose(steps)
                pipeline(np.random.randint(0, 256, (8, 8, 3), np.uint8))
            """,
        }
    )
    report = verify(plan=None)
    assert places(report["divergences"]) == [("cv2.flip", 5)]
    assert report["compared"]["checkpoints"] == 1


def test_the_step_of_a_kept_chain_that_amplifies_is_named(tree, verify):
    tree(
        {
            "main.py": """
                import cv2, numpy as np
                from codedag_lint import ops
                image = np.random.rand(32, 32).astype(np.float32) * 1e-7 + np.float32(0.7)
                kept = ops.cv2.GaussianBlur(image, (7, 7), 2, keep=True)
                _, kept = ops.cv2.threshold(kept, 0.7, 1, cv2.THRESH_BINARY, keep=True)
                ops.cv2.flip(kept, 1)
            """
        }
    )
    report = verify(plan=None)
    assert report["divergences"] == []
    assert places(report["amplifiers"]) == [("cv2.GaussianBlur", 4), ("cv2.threshold", 5)]


def fixed_loader(tree, cli):
    """main.py becomes the sample with fewer and smaller images. Returns its lines."""
    source = (PROGRAMS / "classify_loader.py").read_text()
    source = source.replace("Shapes(32, CropAndMirror(160))", "Shapes(16, CropAndMirror(24))")
    root = tree({"pyproject.toml": "", "main.py": source.encode()})
    cli("--fix", "--no-cache", "main.py")
    return (root / "main.py").read_text().splitlines()


@pytest.mark.parametrize(
    ("fault", "edit", "rows"),
    [("", "ops.tail.defer(x)", []), (_LOOKUPS, "ops.tail.defer(x)", [7]), ("", "(x + 1)", [7])],
    ids=["right", "wrong lookup", "wrong edit"],
)
def test_the_tail_of_a_plan(tree, verify, fault, edit, rows):
    script = """\
import cv2, fault, numpy as np
from torch.utils.data import DataLoader
from codedag_lint import ops
class Photos:
    def __getitem__(self, index):
        x = cv2.flip(np.random.randint(0, 256, (16, 16, 3), np.uint8), 1)
        return x.astype(np.float32) / 255
list(DataLoader(Photos(), 2, sampler=range(4)))
"""
    edits = Splice(7, 16, 7, 17, edit), Splice(8, 6, 8, 6, "ops.tail.")
    transform = Transform("batchable-tail", "main.py", text_hash(script), edits)
    plan = Plan({"cv2.flip": "cpu"}, transforms=(transform,)).as_dict()
    root = tree({"main.py": script, "fault.py": fault, "plan.json": json.dumps(plan)})
    report = verify()
    assert places(report["divergences"]) == [("ops.tail", row) for row in rows]
    assert report["problems"] == []
    if rows:
        repaired = read_plan(root / report["repaired_plan"])
        assert repaired == Plan({"cv2.flip": "cpu"})
    else:
        assert report["match"] and report["calls"]["tail.DataLoader"]["device"] == 2


def test_a_deferred_tail_is_no_change_of_control_flow(tree, cli, verify):
    fixed_loader(tree, cli)
    report = verify("--", "out.npz", "2", plan=None)
    assert (report["match"], report["compared"]["batches"]) == (True, 2)
    assert report["calls"]["tail.DataLoader"]["device"] == 2


def test_a_wrong_tail_is_named_and_its_own_check_is_off(tree, cli, verify):
    lines = fixed_loader(tree, cli)
    lines.insert(-2, "import fault")
    tree({"fault.py": _TAILS, "main.py": "\n".join(lines).encode()})
    report = verify("--", "out.npz", plan=None)
    assert (report["problems"], report["amplifiers"]) == ([], [])
    assert report["divergences"]
    for found in report["divergences"]:
        assert found["name"] == "ops.tail" and "ops.tail." in lines[found["row"] - 1]
    first = report["divergences"][0]
    assert first["confirmed"] and first["max_abs_error"] == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize("name", ["detect_letterbox", "superres_degrade"])
def test_samples_verify_clean_under_a_faithful_plan(tree, verify, name):
    source = (PROGRAMS / f"{name}.py").read_text().replace("range(6)", "range(1)")
    keys = ("cv2.resize", "cv2.cvtColor", "cv2.flip", "cv2.GaussianBlur", "numpy.clip")
    plan = {"context_device_map": dict.fromkeys(keys, "cpu")}
    tree({"main.py": source.replace("] * 2", "][3:5]").encode(), "plan.json": json.dumps(plan)})
    report = verify("--", "out.npz")
    assert report["match"] and report["device_calls"] > 4


def test_a_copy_of_ops_that_cannot_be_observed(tree, cli, warm):
    tree(
        {
            "old/__init__.py": "from . import _dispatch\n__codedag_ops__ = True\n",
            "old/_dispatch.py": "",
            "main.py": "import old\n",
        }
    )
    result = cli("--verify", "main.py")
    assert result.code == 2 and "copy of `ops` is too old" in result.err


@pytest.mark.parametrize(("position", "workers"), [(0, 0), (63, 2)])
def test_a_wrong_kernel_in_a_kept_chain_of_64(tree, verify, position, workers):
    names = ["flip(x, 1" if index == position else "bitwise_not(x" for index in range(64)]
    chain = "".join(f"    x = ops.cv2.{name}, keep=True)\n" for name in names)
    script = (
        "import fault, numpy as np, torch\nfrom codedag_lint import ops\ndef work(index):\n"
        f"    x = np.random.randint(0, 256, (8, 8), np.uint8)\n{chain}"
        "    return ops.cv2.bitwise_not(x)\n"
        f"list(torch.utils.data.DataLoader([0, 1], collate_fn=work, num_workers={workers}))\n"
    )
    tree({"fault.py": _FLIPS, "main.py": script})
    report = verify(plan=None)
    assert places(report["divergences"]) == [("cv2.flip", 5 + position)]
    assert report["rounds"] <= 8
