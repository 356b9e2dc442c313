"""Which calls are redirected, and what a patched name still is."""

import asyncio
import copy
import functools
import importlib.util
import inspect
import pickle
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import cv2
import numpy as np
import pytest
import torch
from cv2 import flip as mirror
from PIL import Image, ImageEnhance

from codedag_lint import create_custom_migrator
from codedag_lint.tracing.user_code import is_user_file

ORIGINALS = {"flip": cv2.flip, "clip": np.clip, "add": np.add}


def calls(migrator, source="cv2.flip"):
    row = migrator.get_call_counts().get(source, {"device": 0, "original": 0})
    return row["device"], row["original"]


def process(image):
    return cv2.flip(image, 1)


def main(image):
    return process(image)


def other(image):
    return process(image)


class Data:
    def __getitem__(self, image):
        return [cv2.flip(each, 1) for each in [image]] + list(map(lambda x: mirror(x, 0), [image]))  # noqa: C417


def test_the_longest_call_path_wins(photo):
    plan = {"cv2.flip": "off", "process->cv2.flip": "off", "main->process->cv2.flip": "cpu"}
    with create_custom_migrator(plan) as migrator:
        main(photo), other(photo), cv2.flip(photo, 1)
    assert calls(migrator) == (1, 2)


def test_a_path_skips_no_function(photo):
    with create_custom_migrator({"main->cv2.flip": "cpu", "cess->cv2.flip": "cpu"}) as migrator:
        main(photo)
    assert calls(migrator) == (0, 0)


@pytest.mark.parametrize(
    ("key", "count"),
    [
        ("__getitem__", 2),
        ("Data.__getitem__", 2),
        ("__getitem__-><lambda>", 1),
        ("Ta.__getitem__", 0),
    ],
)
def test_methods_comprehensions_and_lambdas(photo, key, count):
    with create_custom_migrator({f"{key}->cv2.flip": "cpu"}) as migrator:
        Data()[photo]
    assert calls(migrator) == (count, 0)


def test_each_thread_has_its_own_path(photo):
    both_inside = threading.Barrier(2, timeout=300)

    def process(image):
        both_inside.wait()
        cv2.flip(image, 1)
        both_inside.wait()

    def main():
        process(photo)

    with create_custom_migrator({"main->process->cv2.flip": "cpu"}) as migrator:
        with ThreadPoolExecutor(2) as pool:
            for future in [pool.submit(main), pool.submit(process, photo)]:
                future.result()
        assert calls(migrator) == (1, 0)


def test_a_generator_is_on_the_path_of_what_resumes_it(photo):
    def frames():
        while True:
            yield cv2.flip(photo, 1)

    def main(stream):
        next(stream)

    with create_custom_migrator({"main->frames->cv2.flip": "cpu"}) as migrator:
        stream = frames()
        main(stream), next(stream), cv2.flip(photo, 1), main(stream)
    assert calls(migrator) == (2, 0)


def test_tasks_that_interleave(photo):
    async def process():
        await asyncio.sleep(0)
        cv2.flip(photo, 1)

    async def main():
        await process()

    async def both():
        await asyncio.gather(main(), process(), main())

    with create_custom_migrator({"main->process->cv2.flip": "cpu"}) as migrator:
        asyncio.run(both())
    assert calls(migrator) == (2, 0)


def test_names_bound_before_and_during(tree, photo):
    tree({"steps.py": "from cv2 import flip\ndef run(x): return flip(x, 1)\nfinder = lambda: flip"})
    spec = importlib.util.spec_from_file_location("steps", "steps.py")
    unlisted = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(unlisted)
    with create_custom_migrator({"cv2.flip": "cpu"}) as migrator:
        during = runpy.run_path("steps.py")
        stored = functools.partial(cv2.flip, flipCode=1)
        mirror(photo, 1), unlisted.run(photo), during["run"](photo), stored(photo)
    assert calls(migrator) == (4, 0)
    assert mirror is unlisted.flip is during["finder"]() is ORIGINALS["flip"]
    assert np.array_equal(stored(photo), photo[:, ::-1])


def test_libraries_get_the_original_itself(tree, photo):
    source = "import numpy as np\nfrom numpy import clip\ndef look(): return np.clip, clip\n"
    tree({"site-packages/library.py": source + "def call(f, x): return f(x, 1, 2)"})
    with create_custom_migrator({"numpy.clip": "cpu"}) as migrator:
        library = runpy.run_path("site-packages/library.py")
        assert all(each is ORIGINALS["clip"] for each in library["look"]())
        library["call"](np.clip, photo)
        assert calls(migrator, "numpy.clip") == (0, 0)
        np.clip(photo, 1, 2)
        assert np.add is ORIGINALS["add"]
    assert calls(migrator, "numpy.clip") == (1, 0)


def test_a_copy_of_ops_is_not_user_code(tree):
    root = tree({"ops/__init__.py": b"\n__codedag_ops__ = True", "ops/_kernels/a/b.py": ""})
    assert not is_user_file(str(root / "ops/_kernels/a/b.py"))
    assert is_user_file(str(root / "train.py"))


def test_a_patched_ufunc_is_still_one():
    with create_custom_migrator({"numpy.add": "cpu", "numpy.clip": "cpu"}):
        assert np.add is not ORIGINALS["add"]
        assert isinstance(np.add, np.ufunc)
        assert (np.add.reduce([1, 2, 3]), np.add.nin, np.add.__name__) == (6, 2, "add")
        assert {ORIGINALS["add"]: 1}[np.add] == 1
        assert inspect.signature(np.clip) == inspect.signature(ORIGINALS["clip"])
        assert copy.deepcopy(np.add) is np.add
        saved = pickle.dumps(np.add)
    assert b"codedag" not in saved
    assert pickle.loads(saved) is np.add


def test_numba_compiles_patched_names(python, tree):
    program = """
        import numba, numpy as np
        from numpy import add
        from codedag_lint import create_custom_migrator

        with create_custom_migrator({"numpy.add": "cpu"}):
            print(numba.njit(lambda x: add(x, 1) + np.add(x, 2))(1))
    """
    tree({"main.py": program})
    done = python("main.py")
    assert done.stdout == "5\n", done.stderr


def test_torch_compile_sees_the_original():
    graphs = []

    def model(x):
        x = torch.nn.functional.relu(x)
        torch._dynamo.graph_break()
        return torch.nn.functional.relu(x - 1)

    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
    with create_custom_migrator({"torch.nn.functional.relu": "cpu"}):
        assert [compiled(torch.tensor(3.0)).item() for _ in range(4)] == [2] * 4
    assert len(graphs) == 2


def test_a_name_that_is_chosen_at_run_time(photo):
    with create_custom_migrator({"cv2.flip": "cpu"}) as migrator:
        for name in ("flip", "rotate"):
            getattr(cv2, name)(photo, 1), eval(f"cv2.{name}(photo, 1)")
    assert calls(migrator) == (2, 0)


def test_without_a_device_each_call_is_counted_once_and_a_mere_read_never():
    with create_custom_migrator({"numpy.add": "off"}) as migrator:
        stored = np.add
        np.add(np.add(1, 2), *[3]), stored(1, 2)
        np.add.reduce([1]), repr(np.add), (np.add if stored else None)(1, 2)
    assert calls(migrator, "numpy.add") == (0, 4)


def test_keywords_of_ops_are_not_accepted(photo):
    with create_custom_migrator({"cv2.flip": "cpu"}), pytest.raises(cv2.error):
        cv2.flip(photo, 1, keep=True)


def test_the_program_can_patch_too(photo, monkeypatch):
    with create_custom_migrator({"cv2.flip": "cpu"}) as migrator:
        with mock.patch("cv2.flip", return_value="mock"):
            assert cv2.flip(photo, 1) == "mock"
        inner = cv2.flip
        cv2.flip = lambda image, code: inner(image, code)[0]
        assert cv2.flip(photo, 1).shape == (64, 3)
        cv2.flip = inner
        cv2.flip(photo, 1)
    assert calls(migrator) == (1, 1)
    assert cv2.flip is ORIGINALS["flip"]


def test_a_method_and_an_override_of_it(photo):
    class Logged(Image.Image):
        def transpose(self, method):
            return super().transpose(method)

    image, logged, before = Image.fromarray(photo), Image.fromarray(photo), Image.Image.transpose
    logged.__class__ = Logged
    with create_custom_migrator({"PIL.Image.Image.transpose": "cpu"}) as migrator:
        results = image.transpose(0), logged.transpose(0)
    assert Image.Image.transpose is before
    assert results[0] == results[1] == image.transpose(0)
    assert calls(migrator, "PIL.Image.Image.transpose") == (1, 1)


def test_a_class_whose_objects_do_the_work(photo):
    image = Image.fromarray(photo)
    with create_custom_migrator({"PIL.ImageEnhance.Contrast": "cpu"}) as migrator:
        enhancer = ImageEnhance.Contrast(image)
        assert isinstance(enhancer, ImageEnhance.Contrast)
        result = enhancer.enhance(1.3)
    assert result == ImageEnhance.Contrast(image).enhance(1.3)
    assert calls(migrator, "PIL.ImageEnhance.Contrast") == (1, 0)
