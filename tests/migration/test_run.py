"""`--run`, in real processes."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from codedag_lint.catalog.operations import operations
from tests.pipelines.test_pipelines import assert_same

PROGRAMS = Path(__file__).parents[1] / "pipelines" / "programs"
FLIP = {"cv2.flip": "cpu"}
WORKERS = """
    import multiprocessing, sys
    import cv2, numpy as np
    from cv2 import flip

    def work(stored):
        image = np.arange(12, dtype="u1").reshape(3, 4)
        for _ in range(100):
            assert flip(image, 1)[0, 0] == stored(image, 1)[0, 0] == 3

    def main():
        worker = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=[cv2.flip])
        worker.start()
        worker.join()
        sys.exit(worker.exitcode)

    if __name__ == "__main__":
        main()
"""


def test_the_script_sees_what_it_would_see_alone(tree, python, run_under):
    program = """
        import gc, os, sys
        print(sys.argv, sys.path, __name__, __file__, __spec__, sorted(globals()), gc.isenabled())
        print(input(), "cv2" in sys.modules, "numpy" in sys.modules)
        import cv2
        print(type(cv2.__loader__), type(cv2.__spec__.loader))
        def fail():
            raise KeyError("mine")
        fail()
    """
    tree({"main.py": program})
    alone = python("main.py", "-q", "--", "x", stdin="typed")
    done = run_under(FLIP, "--", "-q", "--", "x", stdin="typed")
    assert (done.returncode, done.stdout) == (1, alone.stdout)
    assert done.stderr.startswith(alone.stderr)
    assert done.stderr.endswith("No call from your code matched: cv2.flip.\n")


@pytest.mark.parametrize(
    ("ending", "code"),
    [("sys.exit(7)", 7), ("os._exit(3)", 3), ("def (", 1), ("raise KeyboardInterrupt", 130)],
)
def test_exit_codes(tree, run_under, ending, code):
    tree({"main.py": f"import os, sys\n{ending}"})
    done = run_under(FLIP)
    assert done.returncode == code
    assert "0 of 0 planned calls" in done.stderr and "launching.py" not in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="no signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_reaches_the_script_once(tree, run_under, name):
    """Signals are passed on in order, so a copy of the first would come before the second."""
    program = f"""
        import os, signal
        first, second = signal.{name}, signal.SIGUSR1
        signal.pthread_sigmask(signal.SIG_BLOCK, [first, second])
        for target in (0, os.getppid(), 0):
            os.kill(target, first)
            signal.sigwait([first])
            os.kill(os.getppid(), second)
            signal.sigwait([second])
            print(signal.sigpending())
        os.kill(os.getppid(), signal.SIGUSR2)
        signal.pause()
    """
    tree({"main.py": program})
    done = run_under(FLIP)
    assert (done.returncode, done.stdout) == (128 + signal.SIGUSR2, "set()\n" * 3)


@pytest.mark.parametrize("device", ["off", "cpu"])
def test_tracebacks_have_none_of_our_frames(tree, python, run_under, device):
    program = """
        import sys, traceback, warnings, numpy as np
        sys.modules["torch"] = None
        warnings.simplefilter("ignore")
        try:
            np.sqrt("text")
        except TypeError:
            traceback.print_exc()
        np.stack([np.ones(1), np.ones(2)])
    """
    tree({"main.py": program})
    done = run_under({"numpy.sqrt": device, "numpy.stack": device}, "--quiet")
    assert done.stderr == python("main.py").stderr


def test_the_report_without_the_gpu(tree, run_under, no_gpu):
    program = """
        import sys, cv2, numpy as np
        for _ in range(3):
            cv2.flip(np.ones((2, 2)), 1)
        print("torch" in sys.modules)
    """
    root = tree({"main.py": program})
    done = run_under({"cv2.flip": "cuda:0", "cv2.imread": "cuda:0"}, CODEDAG_STATS="s.json")
    assert done.stdout == "False\n"
    assert done.stderr.splitlines() == [
        "warning: This machine has no cuda:0, so the original functions run there.",
        "codedag-lint: 0 of 3 planned calls ran on their device.",
        "Function  Device  Ran there  Original  Why the original ran",
        "cv2.flip  cuda:0          0         3  unusable device (3)",
        f"Skipped cv2.imread: not migratable: {operations()['cv2.imread'].notes}.",
    ]
    assert json.loads((root / "s.json").read_text())["cv2.flip"]["original"] == 3


@pytest.mark.parametrize(
    "method", ["spawn", "fork", "forkserver"][: 3 if hasattr(os, "fork") else 1]
)
def test_workers_keep_the_plan_and_the_call_path(tree, run_under, method):
    tree({"main.py": WORKERS})
    done = run_under({"main->work->cv2.flip": "off"}, "--output-format", "json", "--", method)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["calls"]["cv2.flip"]["reasons"] == {"off": 200}


def test_a_migrator_reaches_spawned_workers(tree, python):
    applied = (
        "from codedag_lint import create_custom_migrator\n"
        "        with create_custom_migrator({'work->cv2.flip': 'off'}): main()\n"
    )
    root = tree({"main.py": WORKERS.removesuffix("main()\n") + applied})
    done = python("main.py", "spawn", CODEDAG_STATS="s.json")
    assert done.returncode == 0, done.stderr
    assert json.loads((root / "s.json").read_text())["cv2.flip"]["reasons"] == {"off": 200}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--run", "main.py"], "--run needs --plan"),
        (["--plan", "plan.json"], "--plan needs --run"),
        (["--run", "main.py", "--plan", "plan.json", "x"], "after `--`"),
        (["--run", "main.py", "--plan", "plan.json", "--fix"], "cannot be used together"),
        (["--run", "gone.py", "--plan", "plan.json"], "`gone.py`"),
    ],
)
def test_bad_usage(tree, cli, arguments, named):
    tree({"main.py": ""})
    code, _, err = cli(*arguments)
    assert (code, named in err) == (2, True)


def test_a_float_result_that_is_rounded_gets_only_an_exact_kernel(tree, run_under):
    program = """
        import cv2, numpy as np
        image = np.random.default_rng(0).random((20, 20), np.float32)
        soft = cv2.GaussianBlur(image, (5, 5), 0)
        mask = (cv2.GaussianBlur(image, (5, 5), 0) * 255).astype(np.uint8)
        eval("cv2.GaussianBlur(image, (5, 5), 0)")
    """
    tree({"main.py": program})
    done = run_under({"cv2.GaussianBlur": "cpu"}, "--output-format", "json")
    counts = json.loads(done.stdout)["calls"]["cv2.GaussianBlur"]
    assert (counts["device"], counts["reasons"]) == (1, {"not exact": 2})


def test_the_report_says_how_to_install_torch(tree, run_under):
    program = "import sys, numpy as np\nsys.modules['torch'] = None\nnp.sqrt(np.ones(3))"
    tree({"main.py": program})
    done = run_under({"numpy.sqrt": "cpu"})
    assert done.returncode == 0
    assert "need `torch`. Run `" in done.stderr
    assert done.stderr.endswith(' install "codedag-lint[runtime]"`.\n')


def test_the_report_says_why_nothing_was_deferred(tree, cli, monkeypatch):
    counts = {"tail.DataLoader": {"device": 0, "original": 4, "reasons": {"nothing deferred": 4}}}
    monkeypatch.setattr("codedag_lint.cli.run.launch", lambda *_: (0, counts))
    tree({"main.py": "", "plan.json": '{"context_device_map": {}}'})
    assert "too small to gain" in cli("--run", "main.py", "--plan", "plan.json").err


def everything_on(device):
    libraries = ("cv2.", "numpy.", "librosa.", "scipy.")
    return {name: device for name in operations() if name.startswith(libraries)}


@pytest.mark.parametrize(
    ("name", "method"),
    [
        *((path.stem, "") for path in sorted(PROGRAMS.glob("*.py")) if "loader" not in path.stem),
        ("classify_loader", "spawn"),
        ("normalise_loader", "fork" if hasattr(os, "fork") else "spawn"),
    ],
)
def test_pipelines_give_the_same_results(tree, python, run_under, name, method):
    program = (PROGRAMS / f"{name}.py").read_text().replace("Photos(512)", "Photos(32)")
    start = f"__import__('multiprocessing').set_start_method({method!r})\n    " * bool(method)
    root = tree({"main.py": program.replace('"__main__":\n    ', f'"__main__":\n    {start}')})
    assert python("main.py", "alone.npz").returncode == 0

    workers = ["1"] * bool(method)
    done = run_under(everything_on("cpu"), "--output-format", "json", "--", "out.npz", *workers)
    assert done.returncode == 0, done.stderr
    assert "codedag:" not in done.stderr
    with np.load(root / "out.npz") as results, np.load(root / "alone.npz") as expected:
        assert_same(dict(results), dict(expected), 1e-5)
    calls = json.loads(done.stdout)["calls"]
    assert (
        calls["cv2.cvtColor"]["device"] >= 32
        if method
        else any(c["device"] for c in calls.values())
    )
