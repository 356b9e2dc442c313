"""Whole programs: imports, child processes, the counts file, and a copy of the package."""

import json
import shutil
from pathlib import Path

from codedag_lint import ops

FLIP = """
import sys
import cv2
import numpy as np
from codedag_lint import ops

def flip(side=300):
    image = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    assert np.array_equal(ops.cv2.flip(image, 1), cv2.flip(image, 1))
    return side
"""


def row(device=0, **reasons):
    named = {reason.replace("_", " "): calls for reason, calls in reasons.items()}
    return {"device": device, "original": sum(reasons.values()), "reasons": named}


def flips(folder):
    return json.loads((folder / "stats.json").read_text())["cv2.flip"]


def test_importing_loads_no_numeric_library(run_script):
    run_script("""
        import sys
        from codedag_lint import ops
        assert ops.operator.add(1, 2) == 3
        assert "codedag_lint.ops.cv2" not in sys.modules
        assert not hasattr(ops, "absent") and not hasattr(ops.numpy, "absent")
        ops._namespaces.load_all()
        assert not {"torch", "numpy", "cv2", "PIL", "librosa", "scipy"} & sys.modules.keys()
    """)


def test_torch_is_not_imported_where_it_cannot_be_used(run_script, tmp_path):
    (tmp_path / "stats.json").write_text(json.dumps({"cv2.flip": row(99)}))
    program = """
import os
os.environ["CODEDAG_DEVICE"] = "off"
flip()
os.environ["CODEDAG_DEVICE"] = "auto"
ops._devices._may_have_driver = lambda: False
flip()
ops._devices._may_have_driver = lambda: True
flip(8)
assert "torch" not in sys.modules
os.chdir("..")
"""
    run_script(FLIP + program, CODEDAG_STATS="stats.json")
    assert flips(tmp_path) == row(off=1, no_accelerator=1, too_small=1)


def test_threads_wait_for_the_one_that_imports_torch(run_script, tmp_path):
    program = """
import threading
first = threading.Thread(target=flip)
first.start()
while first.is_alive() and "torch" not in sys.modules:
    first.join(0.001)
flip()
first.join()
"""
    run_script(FLIP + program, CODEDAG_DEVICE="cpu", CODEDAG_STATS="stats.json")
    assert flips(tmp_path) == row(2)


def test_without_torch(run_script, tmp_path):
    program = FLIP + "sys.modules['torch'] = None\nflip()\nflip()"
    done = run_script(program, CODEDAG_DEVICE="cpu", CODEDAG_STATS="stats.json")
    assert done.stderr.count("RuntimeWarning: codedag") == 1
    assert "torch cannot be imported" in done.stderr
    assert flips(tmp_path) == row(no_torch=2)


def test_workers_run_kernels_and_are_counted(run_script, tmp_path):
    program = """
import multiprocessing
import torch

class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return flip()

if __name__ == "__main__":
    torch.set_num_threads(2)
    flip(900)  # Starts the thread pool that a forked child must not wait for.
    for method, workers in (("fork", 2), ("spawn", 1)):
        list(torch.utils.data.DataLoader(
            Images(), num_workers=workers, multiprocessing_context=method, timeout=100
        ))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply_async(flip, [900]).get(timeout=30)
"""
    run_script(FLIP + program, CODEDAG_DEVICE="cpu", CODEDAG_STATS="stats.json")
    assert flips(tmp_path) == row(13, forked_process=1)


def test_a_child_is_counted_when_the_program_names_the_file(run_script, tmp_path):
    program = """
import os
os.environ["CODEDAG_STATS"] = "stats.json"
if not os.fork():
    flip()
    os._exit(0)
os.wait()
os.environ["CODEDAG_DEVICE"] = "off"
flip()
"""
    run_script(FLIP + program)
    assert flips(tmp_path) == row(forked_process=1, off=1)


def test_an_unwritable_counts_file_is_one_warning(run_script):
    done = run_script(FLIP + "flip()", CODEDAG_DEVICE="off", CODEDAG_STATS="absent/stats.json")
    assert done.stderr.count("RuntimeWarning: codedag: cannot write CODEDAG_STATS") == 1


def test_a_copy_under_another_name_stands_alone(run_script, tmp_path):
    shutil.copytree(Path(ops.__file__).parent, tmp_path / "project" / "fast")
    program = """
        import importlib, pkgutil, sys
        sys.modules["codedag_lint"] = None
        import cv2
        import numpy as np
        from project import fast

        for module in pkgutil.walk_packages(fast.__path__, "project.fast."):
            importlib.import_module(module.name)
        image = np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8)
        result = fast.cv2.flip(fast.cv2.resize(image, (5, 4), keep=True), 1)
        assert np.array_equal(result, cv2.flip(cv2.resize(image, (5, 4)), 1))
        print(fast.__codedag_ops__, fast.__version__)
    """
    done = run_script(program, CODEDAG_DEVICE="cpu", CODEDAG_STATS="stats.json")
    assert done.stdout == f"True {ops.__version__}\n"
    assert flips(tmp_path) == row(1)
