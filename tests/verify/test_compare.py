"""`checkpoint` and `--compare`."""

import io
import json
import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from codedag_lint import checkpoint
from codedag_lint.reporting.verification_picture import difference_picture

ONES = np.ones(6, np.float32)


@pytest.fixture
def folders(tree):
    """Writes `{path: array or bytes}` under `golden` and `actual`."""

    def write(golden, actual):
        for side, files in (("golden", golden), ("actual", actual)):
            (tree({}) / side).mkdir(exist_ok=True)
            for name, value in files.items():
                path = tree({f"{side}/{name}": b""}) / side / name
                if name.endswith(".npy") and not isinstance(value, bytes):
                    np.save(path, value)
                else:
                    path.write_bytes(bytes(value))

    return write


@pytest.fixture
def compare(cli):
    def run(*options, sides=("golden", "actual")):
        result = cli("--compare", *sides, "--output-format", "json", *options)
        report = json.loads(result.out)
        assert result.code == (0 if report["match"] else 1)
        assert report["amplifiers"] == []
        return report["divergences"]

    return run


def test_natural_order(folders, compare, cli):
    golden = {f"step{number}.npy": ONES for number in (1, 2, 10)}
    folders(golden, golden | {"step2.npy": ONES + 0.5, "step10.npy": ONES + 2})
    assert [(d["name"], d["max_abs_error"]) for d in compare()] == [("step2", 0.5), ("step10", 2)]
    assert compare("--atol", "2") == []
    text = cli("--compare", "golden", "actual").out
    assert "actual/step2.npy: the checkpoint `step2` diverges" in text
    assert "6 elements (100%) beyond the tolerance, within [0:6]" in text
    assert text.endswith("Mismatch: 2 of 3 checkpoints.\n")


def test_raw_files(folders, compare):
    halves = np.ones(4, np.float16)
    folders(
        {"golden_a.bin": halves, "golden_b.bin": halves},
        {"tensor/kernel/a.data": halves, "tensor/kernel/b.data": halves * 4, "b.csv": b"x"},
    )
    [found] = compare("--dtype", "float16")
    assert (found["name"], found["max_abs_error"], found["shape"]) == ("b", 3, [4])


def test_both_sides_in_one_folder(folders, compare):
    folders({"golden_a.bin": ONES, "a.data": ONES * 2}, {})
    assert compare(sides=("golden", "golden"))[0]["max_abs_error"] == 1


def test_a_raw_file_takes_the_shape_of_its_twin(folders, compare):
    folders({"a.npy": ONES.reshape(2, 3)}, {"a.data": ONES})
    assert compare() == []


@pytest.mark.parametrize(
    ("golden", "actual", "kind", "words"),
    [
        ({"a.npy": ONES}, {}, "missing", "missing from the actual folder"),
        ({"a.npy": ONES}, {"a.npy": ONES, "b.npy": ONES}, "missing", "from the golden folder"),
        ({"a.npy": ONES}, {"a.npy": ONES[:5]}, "shape", "(5,)"),
        ({"a.npy": ONES}, {"a.npy": ONES.astype("f8")}, "dtype", "float64"),
        ({"a.npy": ONES}, {"a.npy": b"\x93NUMPY"}, "unreadable", "truncated"),
        ({"golden_a.bin": ONES}, {"a.data": ONES[:5]}, "length", "5 values"),
        ({"golden_a.bin": ONES}, {"a.data": b""}, "length", "0 values"),
        ({"golden_a.bin": ONES}, {"a.data": bytes(23)}, "unreadable", "truncated"),
    ],
)
def test_bad_checkpoints(folders, compare, golden, actual, kind, words):
    folders(golden, actual)
    [found] = compare()
    assert found["kind"] == kind and words in found["message"]


def saved(save, *arrays):
    file = io.BytesIO()
    for each in arrays:
        save(file, each)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "save", "golden", "actual", "kind", "part"),
    [
        ("a.npy", np.save, [ONES, ONES], [ONES, ONES + 1], "values", "array 2"),
        ("a.npy", np.save, [ONES, ONES], [ONES], "length", "array 2"),
        ("a.npz", np.savez_compressed, [ONES], [ONES + 1], "values", "['arr_0']"),
        ("a.npz", np.savez, [ONES], [np.array([{}])], "unreadable", ""),
        ("a.npz", np.savez, [ONES], [], "unreadable", ""),
    ],
)
def test_files_with_several_arrays(folders, compare, name, save, golden, actual, kind, part):
    folders({name: saved(save, *golden)}, {name: saved(save, *actual)})
    assert [(d["name"], d["kind"], d["part"]) for d in compare()] == [("a", kind, part)]


def test_what_is_not_read_is_named(folders, cli):
    columns = np.asfortranarray(np.arange(6).reshape(2, 3))
    folders({"golden_a.npy": columns, "b.pt": b"1"}, {"a.npy": columns.copy(), "b.pt": b"2"})
    result = cli("--compare", "golden", "actual")
    assert result.code == 0 and "Not compared: actual/b.pt and 1 more" in result.err


def test_a_nan_is_no_error_of_zero(folders, cli):
    folders({"a.npy": ONES}, {"a.npy": ONES * np.nan})
    assert "(6,), with NaN or infinity" in cli("--compare", "golden", "actual").out


def test_truncated_data(folders, compare):
    folders({"a.npy": ONES}, {"a.npy": ONES})
    os.truncate("actual/a.npy", os.path.getsize("actual/a.npy") - 4)
    assert compare()[0]["message"] == "actual/a.npy is truncated: it has 20 of 24 bytes"


def test_pickles_are_not_loaded(folders, compare):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("loaded",)

    folders({"a.npy": np.array([Trap()])}, {"a.npy": np.array([Trap()])})
    assert "pickled" in compare()[0]["message"]
    assert not os.path.exists("loaded")


@pytest.mark.parametrize(
    ("files", "arguments", "words"),
    [
        ({}, ("golden", "actual"), "has no checkpoint"),
        ({"a.npy": ONES}, ("golden", "nowhere"), "`nowhere` is not one"),
        ({"a.npy": ONES}, ("golden", "actual", "--dtype", "object"), "numeric type"),
        ({"x/a.data": ONES, "y/a.data": ONES}, ("golden", "actual"), "are both the checkpoint"),
        ({"checkpoints.jsonl": b'{"version": 2}\n'}, ("golden", "actual"), "Upgrade"),
        (
            {"checkpoints.jsonl": b'{}\n{"file": "../a.npy", "name": "a"}\n'},
            ("golden", "actual"),
            "not a list of checkpoints",
        ),
    ],
)
def test_bad_usage(folders, cli, files, arguments, words):
    folders(files, {})
    result = cli("--compare", *arguments)
    assert (result.code, result.out) == (2, "") and words in result.err


def test_the_picture_shows_where(folders, compare):
    golden = np.zeros((2, 3, 128, 160), np.uint8)
    actual = golden.copy()
    actual[1, 2, 30, 40] = 1
    folders({"a.npy": golden}, {"a.npy": actual})
    with Image.open(compare("--out", "pictures")[0]["picture"]) as picture:
        error = np.asarray(picture)[:, -160:]
    assert np.argwhere(error.any(axis=2)).tolist() == [[30, 40]]


@pytest.mark.parametrize(
    ("dtype", "shape"), [("c8", (9, 3000)), ("?", (5, 5, 2)), ("f2", (7, 8, 9))]
)
def test_pictures_of_other_arrays(dtype, shape):
    assert difference_picture(np.zeros(shape, dtype), np.full(shape, np.nan).astype(dtype))
    assert difference_picture(np.zeros(9, dtype), np.ones(9, dtype)) is None


def test_an_idle_checkpoint_touches_nothing():
    class Untouchable:
        def __bool__(self):
            raise AssertionError

    value = Untouchable()
    assert checkpoint(value, "name", cond=value) is value
    code = "from codedag_lint import checkpoint; import sys; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_recorded_checkpoints(tree, compare):
    root = tree(
        {
            "main.py": """
                import sys
                from codedag_lint import checkpoint
                error, count = map(int, sys.argv[1:])
                for index in range(count):
                    checkpoint([1.0, index + error * (index == 2)], "z", cond=index > 0)
                checkpoint({"x": error}, "../../a")
                checkpoint(0, "/" * 300)
            """,
            "deep/actual/notes.txt": "mine",
        }
    )

    def run(side, *arguments):
        variables = os.environ | {"CODEDAG_CHECKPOINTS": f"deep/{side}"}
        subprocess.run([sys.executable, "main.py", *arguments], env=variables, check=True)

    run("golden", "0", "3")
    run("actual", "0", "9")
    run("actual", "1", "3")
    found = compare(sides=("deep/golden", "deep/actual"))
    assert [(d["name"], d["call"], d["filename"], d["row"]) for d in found] == [
        ("z", 2, "main.py", 5),
        ("../../a", 1, "main.py", 6),
    ]
    assert {path.parent.name for path in root.rglob("*.npy")} == {"golden", "actual"}
    assert (root / "deep/actual/notes.txt").read_text() == "mine"


def test_a_name_used_once_is_paired_whichever_worker_had_it(tree, compare, monkeypatch):
    from codedag_lint.verify.collecting import Collector

    for side, worker, last in (("golden", 1, 0), ("actual", 2, 1)):
        collector = Collector(str(tree({}) / side))
        for process, name, value in (
            (worker, "a", 0),
            (worker, "b", last),
            (1, "c", 1),
            (2, "c", 2),
        ):
            with monkeypatch.context() as patch:
                patch.setattr(multiprocessing.current_process(), "_identity", (process,))
                collector.save(value, name)
    assert [(each["name"], each["kind"]) for each in compare()] == [("b", "values")]


def test_a_checkpoint_with_nothing_in_it(tree):
    from codedag_lint.verify.collecting import Collector

    with pytest.warns(RuntimeWarning, match="holds no array"):
        Collector(str(tree({}))).save(iter([1]), "a")


def test_a_file_of_the_users_is_not_overwritten(tree):
    from codedag_lint.verify.collecting import Collector

    root = tree({"a.npy": b"mine"})
    with pytest.warns(RuntimeWarning, match="cannot save the checkpoint 'a'"):
        Collector(".").save(ONES, "a")
    assert (root / "a.npy").read_bytes() == b"mine"
