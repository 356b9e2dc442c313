"""`--verify` on real kernels and real DataLoaders."""

import json
import shutil
from pathlib import Path

from codedag_lint import ops
from codedag_lint.catalog.plan import source_hash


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
        image = cv2.bilateralFilter(cv2.flip(image, 0), 9, 75, 75)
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
    site = {"key": "cv2.bilateralFilter", "filename": "main.py", "row": 8, "hash": digest}
    keys = dict.fromkeys(("cv2.bilateralFilter", "cv2.flip", "torch.fft.*"), "cpu")
    plan = {"context_device_map": keys, "sites": [site | {"approximate": True}]}
    root = tree({"main.py": script, "plan.json": json.dumps(plan)})
    report = verify()
    [found] = report["divergences"]
    assert (found["name"], found["row"], found["approximate"]) == (site["key"], 8, True)
    assert (found["worker"], found["sample"], found["call"]) == (0, 16, 9)
    assert report["compared"]["batches"] == 6 and report["calls"]["torch.fft.rfft"]["device"]
    [pin] = json.loads((root / report["repaired_plan"]).read_text())["sites"]
    assert (pin["row"], pin["device"]) == (8, "off")
