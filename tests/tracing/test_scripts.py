"""A traced script does what it does untraced, and its trace says what it did."""

import json
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest

from codedag_lint.tracing.graphs import graph_of
from codedag_lint.tracing.samples import read_samples
from codedag_lint.tracing.storage import read_trace, write_trace

LETTERBOX = Path(__file__).parents[1] / "pipelines/programs/detect_letterbox.py"


def test_the_language_is_unchanged(programs, python, traced):
    arguments = programs / "language.py", "-x", "two words"
    expected, found = python(*arguments), traced(*arguments)
    assert expected.code == 0
    assert found.run == expected
    assert (found.trace.notes, found.trace.partial) == ([], "")
    assert found.stage("operator.iadd").calls == 1200


def test_a_package_that_pip_has_put_beside_the_script_is_a_library(tree, traced):
    double = "def double(array):\n    return array * 2\n"
    tree({
        "theirs/__init__.py": double,
        "theirs-1.0.dist-info/RECORD": "theirs/__init__.py,sha256=x,40\n",
        "mine.py": double,
        "main.py": "import mine, numpy, theirs\nmine.double(theirs.double(numpy.ones(2)))",
    })  # fmt: skip
    found = traced("main.py")
    assert found.stage("theirs.double").kind == "call"
    assert Path(found.stage("operator.mul").filename).name == "mine.py"


def test_a_module_and_its_imports(tree, python, traced):
    tree(
        {
            "pack/__init__.py": "",
            "pack/steps.py": "def double(array):\n    return array * 2\n",
            "pack/__main__.py": """
                import sys, numpy
                from .steps import double
                print(sys.argv, sys.path[0], __name__, __package__, double(numpy.ones(2)))
            """,
        }
    )
    found = traced("pack", "-v", is_module=True)
    assert found.run == python("-m", "pack", "-v")
    assert found.stage("operator.mul").path == ("<module>", "double")


def test_a_pipeline(tmp_path, python, traced):
    python(LETTERBOX, tmp_path / "plain.npz")
    options = {"samples": tmp_path / "samples", "sampled": frozenset(["cv2.copyMakeBorder"])}
    found = traced(LETTERBOX, tmp_path / "traced.npz", **options)
    with np.load(tmp_path / "plain.npz") as plain, np.load(tmp_path / "traced.npz") as other:
        np.testing.assert_equal(dict(other), dict(plain))

    names = {(start.split(":")[0], end.split(":")[0]) for start, end in found.edges()}
    assert {edge for edge in names if "cv2." in edge[0]} == {
        ("cv2.resize", "cv2.rectangle"),
        ("cv2.rectangle", "cv2.rectangle"),
        ("cv2.rectangle", "operator.add"),
        ("cv2.cvtColor", "cv2.split"),
        ("cv2.split", "cv2.LUT"),
        ("cv2.LUT", "cv2.merge"),
        ("cv2.merge", "cv2.cvtColor"),
        ("cv2.cvtColor", "cv2.resize"),  # Through `dst=`, into the caller's array.
        ("cv2.resize", "cv2.copyMakeBorder"),
        ("cv2.copyMakeBorder", "cv2.flip"),
        ("cv2.copyMakeBorder", "operator.getitem"),
        ("cv2.flip", "operator.getitem"),
    }
    border = found.stage("cv2.copyMakeBorder")
    assert (border.path, border.calls) == (("<module>", "main", "prepare", "fit_square"), 12)
    assert (border.outputs[0].shape, border.outputs[0].dtype) == ((416, 416, 3), "uint8")
    assert border.output_bytes == 12 * 416 * 416 * 3
    assert 0 < border.median_seconds <= border.own_seconds <= found.stage("main").total_seconds
    assert found.stage("cv2.flip").writes
    assert found.stage("numpy.ndarray.transpose").is_view

    (samples,) = read_samples(tmp_path / "samples", found.trace).values()
    assert [each.args[0].shape[:2] for each in samples] == [(312, 416), (234, 416), (312, 416)]
    assert samples[0].kwargs == {"value": (114, 114, 114)}
    write_trace(found.trace, tmp_path / "trace.json")
    assert read_trace(tmp_path / "trace.json") == found.trace
    dag = graph_of(found.trace)
    stages = [node.attributes["stage"] for node in dag.nodes.values() if "stage" in node.attributes]
    assert stages == [stage.id for stage in found.trace.stages]
    assert {kind for _, _, kind in dag.edges} == {"creates", "uses", "produces", "calls"}


ENDINGS = {
    "raise KeyError('lost')": "it raised KeyError ('lost')",
    "array + numpy.ones(3)": "it raised ValueError (operands could not be broadcast",
    "sys.exit(3)": "it exited with code 3",
    "sys.exit('Bad data')": "it exited with code 1",
    "os._exit(4)": "it exited with code 4",
    "signal.raise_signal(signal.SIGINT)": "it was interrupted",
    "signal.raise_signal(signal.SIGTERM)": "it was killed by SIGTERM",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_early_end_keeps_the_trace(ending, tree, python, traced):
    tree(
        {
            "main.py": f"""
                import os, signal, sys, numpy
                signal.signal(signal.SIGINT, signal.default_int_handler)
                def work():
                    array = numpy.zeros(2)
                    {ending}
                work()
            """
        }
    )
    expected, found = python("main.py"), traced("main.py")
    assert found.run == expected._replace(code=max(expected.code, 0) or 128 - expected.code)
    assert found.trace.partial.startswith(ENDINGS[ending])
    assert found.stage("numpy.zeros").calls == 1


def test_a_syntax_error(tree, python, traced):
    tree({"main.py": "x = (\n"})
    found = traced("main.py")
    assert found.run == python("main.py")
    assert found.trace.partial.startswith("it raised SyntaxError")


def test_no_array_work(tree, traced):
    tree({"main.py": "def f(n):\n    return n + 1\nprint(f(1))\n"})
    trace = traced("main.py", max_batches=1).trace
    assert (trace.stages, trace.partial) == ([], "")
    assert trace.notes == ["The script read no DataLoader, so the limit on batches did nothing."]


def test_a_slow_function_without_arrays_is_a_stage(tree, traced):
    source = """\
import time
import numpy as np

def download():
    time.sleep(0.1)

for _ in range(3):
    download()
    np.ones(3)
"""
    tree({"slow.py": source})
    stage = traced("slow.py").stage("download")
    assert (stage.calls, stage.row) == (3, 4) and stage.own_seconds > 0.25


def test_source_too_deep_for_probes(tree, traced):
    tree({"main.py": "def f():\n" + "".join(f"{' ' * n} for _ in [1]:\n" for n in range(20))})
    with open("main.py", "a") as file:
        file.write(f"{' ' * 21}print('ran')\nf()\n")
    found = traced("main.py")
    assert found.run == (0, "ran\n", "")
    assert all("could not be given probes" in note for note in found.trace.notes)


@pytest.mark.parametrize(("method", "process"), [("fork", "forked"), ("spawn", "spawned")])
def test_a_pool(method, process, tree, traced):
    tree(
        {
            "main.py": f"""
                import multiprocessing, numpy
                def work(n):
                    return int(numpy.arange(n).sum())
                def main():
                    pool = multiprocessing.get_context("{method}").Pool(2)
                    print(sum(pool.map(work, range(10))))
                    pool.close()
                    pool.join()
                if __name__ == "__main__":
                    main()
            """
        }
    )
    found = traced("main.py")
    assert found.run == (0, "120\n", "")
    stage = found.stage("numpy.arange")
    assert (stage.process, stage.calls, stage.path) == (process, 10, ("<module>", "main", "work"))


def test_a_killed_script_leaves_no_worker(tree, traced):
    tree(
        {
            "main.py": """
                import multiprocessing, os, signal, time, numpy
                def work(ready):
                    numpy.ones(2)
                    ready.send(None)
                    time.sleep(600)
                ours, theirs = multiprocessing.Pipe()
                worker = multiprocessing.get_context("fork").Process(target=work, args=[theirs])
                worker.start()
                ours.recv()
                print(worker.pid, flush=True)
                os.kill(os.getpid(), signal.SIGKILL)
            """
        }
    )
    found = traced("main.py")
    assert found.trace.exit_code == 128 + signal.SIGKILL
    assert found.stage("numpy.ones").process == "forked"
    try:
        worker = psutil.Process(int(found.run.out))
        for _ in range(600):
            if worker.status() == psutil.STATUS_ZOMBIE:
                break
            psutil.wait_procs([worker], timeout=0.1)
        assert worker.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        pass


def test_memory_does_not_grow_with_the_run(tree, traced):
    tree(
        {
            "main.py": """
                import gc, sys, numpy
                def step(n):
                    return (numpy.ones(n % 400 + 1)[1:] * 2).sum()
                counts = []
                for length in (1000, 10_000):
                    for n in range(length):
                        step(n)
                    gc.collect()
                    counts.append(sys.getallocatedblocks())
                print(counts)
            """
        }
    )
    found = traced("main.py")
    short, long = json.loads(found.run.out)
    assert long - short < 2000
    assert found.stage("operator.mul").calls == found.stage("step").calls == 11_000


def test_an_operand_that_raises_leaves_no_array_behind(tree, traced, tmp_path):
    program = """
        import contextlib, gc, weakref, numpy
        def call(array):
            numpy.roll(array, {}["shift"])
        def update(array):
            totals = {"sum": array}
            totals[{}["name"]] += 1
        gc.disable()
        for work in (call, update):
            left = weakref.ref(array := numpy.ones(2))
            with contextlib.suppress(KeyError):
                work(array)
            del array
            print(left())
    """
    tree({"main.py": program})
    found = traced("main.py", samples=tmp_path / "samples", sampled=frozenset(["numpy.roll"]))
    assert found.run == (0, "None\nNone\n", "")


def test_each_rank_says_which_it_is(tree, traced, monkeypatch):
    tree({"main.py": ""})
    monkeypatch.setenv("RANK", "3")
    assert traced("main.py").trace.rank == 3


def test_functions_that_joblib_sends_by_value(tree, python, traced):
    tree({
        "main.py": """
            import numpy
            from joblib import Parallel, delayed
            class Ramp:
                def __call__(self, n):
                    return numpy.arange(n)
            def scaled(factor):
                return lambda n: int(numpy.sum(Ramp()(n)) * factor)
            print(Parallel(2)(delayed(scaled(3))(n) for n in range(10)))
        """
    })  # fmt: skip
    found = traced("main.py")
    assert (found.run, found.trace.notes) == (python("main.py"), [])
    for name in ("numpy.arange", "numpy.sum"):
        stage = found.stage(name)
        assert (stage.process, stage.calls, Path(stage.filename).name) == ("spawned", 10, "main.py")


def test_another_python_is_said_to_be_untraced(tree, traced):
    lines = (
        "import subprocess, sys",
        "subprocess.run(['true'])",
        "subprocess.run([sys.executable, '-V'])",
    )
    tree({"main.py": "\n".join(lines)})
    (note,) = traced("main.py").trace.notes
    assert "main.py:3 starts `python" in note
