"""`--verify` with a plan, end to end. The operations are NumPy-only specs of the user's own."""

import json
import os
import random

import numpy as np
import pytest

from codedag_lint.catalog.plan import source_hash
from codedag_lint.reporting import verification
from codedag_lint.reporting.terminal import Style

SAME = ("x + 1", "x + 1")
WRONG = ("x + 1", "x + 2")
ONE_CALL = "import numpy as np, steps\ny = steps.f(np.zeros(9))\n"


def places(entries):
    return [(each["name"], each["row"]) for each in entries]


def text(report):
    return "\n".join(verification.lines(report, Style()))


def test_a_match_stops_at_once(ported, verify, cold):
    ported(
        """
        import random, sys
        assert "numpy" not in sys.modules
        import numpy as np, steps
        from codedag_lint import checkpoint
        print("the script's own output")
        checkpoint(steps.f(np.random.rand(50) + random.random()), "noise")
        checkpoint(list(set("abcdefgh")), "order")
        assert "torch" not in sys.modules and sys.argv[1:] == ["--flag"]
        """,
        "mps" if os.uname().sysname != "Darwin" else "xpu",
        f=("x * 3", "x * 3 + 1e-6"),
    )
    report = verify("--", "--flag")
    assert (report["match"], report["rounds"], report["runs"]) == (True, 0, 3)
    assert (report["divergences"], report["amplifiers"], report["problems"]) == ([], [], [])
    assert report["compared"] == {"calls": 1, "batches": 0, "checkpoints": 2, "saves": 0}
    assert report["device_calls"] == 1 and "the same kernels ran on cpu" in report["log"]
    assert min(report["seconds"].values()) > 0
    assert "will run several times" in report["log"].splitlines()[0]


def test_two_wrong_among_64_are_pinned(ported, verify, cli, monkeypatch):
    calls = "".join(f"x = steps.{'g' if n in (9, 40) else 'f'}(x)\n" for n in range(64))
    root = ported(
        f"import numpy as np, steps\nx = np.zeros((8, 8))\n{calls}"
        "steps.g(-x)\nopen('result', 'w').write(str(x.max()))\n",
        f=SAME,
        g=("x + 1", "x + 1 + (x > 0) * np.eye(8)"),
    )
    before = (root / "plan.json").read_bytes()
    (root / "plan.repaired.json").write_text("mine")
    report = verify()
    assert places(report["divergences"]) == [("steps.g", 12), ("steps.g", 43)]
    first = report["divergences"][0]
    assert (first["filename"], first["max_abs_error"], first["share"]) == ("main.py", 1, 1 / 8)
    assert first["confirmed"] and os.path.isfile(first["picture"])
    assert report["rounds"] == 1 and "Round 1" in report["log"]
    assert "main.py:12: steps.g diverges in call 1" in text(report)
    assert (root / "result").read_text() == "64.0"

    assert (root / "plan.json").read_bytes() == before
    assert (root / "plan.repaired.json").read_text() == "mine"
    repaired = report["repaired_plan"]
    sites = json.loads((root / repaired).read_text())["sites"]
    assert sorted((site["row"], site["device"]) for site in sites) == [(12, "off"), (43, "off")]
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    again = verify(plan=repaired)
    assert again["match"] and again["device_calls"] == 63
    assert cli("--run", "main.py", "--plan", repaired).code == 0
    assert (root / "result").read_text() == "64.0"


def test_a_fault_in_only_the_17th_call_under_one_call_path(ported, verify):
    root = ported(
        """
        import numpy as np, steps
        def step(index):
            return steps.f(np.full(4, index, np.uint8))
        def train():
            return [step(index) for index in range(20)]
        train()
        """,
        f=("x + 1", "calls.append(1)\nreturn x + 1 + (len(calls) == 17)"),
    )
    (root / "plan.json").write_text('{"context_device_map": {"train->step->steps.f": "cpu"}}')
    report = verify()
    [found] = report["divergences"]
    assert (found["row"], found["call"], found["wrong_calls"], found["calls"]) == (3, 17, 1, 20)
    [site] = json.loads((root / report["repaired_plan"]).read_text())["sites"]
    assert site["key"] == "train->step->steps.f"
    assert verify("--atol", "1")["match"]


def test_an_amplifier_is_not_blamed(ported, verify):
    ported(
        """
        import numpy as np, steps
        steps.blur(np.ones(9))
        x = steps.blur(np.full((8, 8), 0.5))
        steps.threshold(x)
        steps.wrong(x)
        """,
        blur=("x * 1", "x + 1e-7"),
        threshold=("x > 0.5", "x > 0.5"),
        wrong=WRONG,
    )
    report = verify()
    assert places(report["divergences"]) == [("steps.wrong", 5)]
    assert places(report["amplifiers"]) == [("steps.blur", 3), ("steps.threshold", 4)]
    assert [each["role"] for each in report["amplifiers"]] == ["rounding", "amplifier"]
    assert "steps.threshold amplifies that difference" in text(report)


@pytest.mark.parametrize(("error", "key"), [(1e-4, "divergences"), (1e-7, "amplifiers")])
def test_an_approximation_is_not_rounding(ported, verify, error, key):
    line = "steps.louder(steps.f(np.ones(9)) - 1)"
    root = ported(
        f"import numpy as np, steps\n{line}\n", f=("x", f"x + {error}"), louder=("x * 1e6",) * 2
    )
    site = {"key": "steps.f", "filename": "main.py", "row": 2, "hash": source_hash([line])}
    plan = json.loads((root / "plan.json").read_text()) | {"sites": [site | {"approximate": True}]}
    (root / "plan.json").write_text(json.dumps(plan))
    report = verify()
    assert report[key][0]["name"] == "steps.f" and len(report["divergences"]) == (error > 1e-5)
    assert ("does more than round" in text(report)) == (error > 1e-5)


def test_rounding_in_large_values_is_told_from_a_fault(ported, verify):
    ported(
        "import numpy as np, steps\nsteps.f(np.array([0, 1e5]))\nsteps.g(np.array([0, 1e5]))\n",
        f=("x", "x + 0.01"),
        g=("x", "x * [np.nan, 1]"),
    )
    report = verify()
    assert [each["within_parity"] for each in report["divergences"]] == [True, False]
    assert text(report).count("rounding at the scale") == 1


def test_rounding_that_the_script_amplifies_before_it_saves(ported, verify):
    ported(
        """
        import time, numpy as np, steps
        np.savez("out", mask=steps.f(np.ones(9)).astype(int), when=time.time_ns())
        """,
        f=("x * 1", "x - 1e-9"),
    )
    report = verify()
    [rounding] = report["amplifiers"]
    assert report["divergences"] == [] and rounding["seen_at"]["part"] == "['mask']"
    assert "main.py:2 saves as ['when'] is not deterministic" in report["log"]
    assert np.load("out.npz")["mask"].all()


def test_writes_and_side_effects(ported, verify):
    ported(
        """
        import numpy as np, steps
        from codedag_lint import checkpoint
        steps.fill(np.ones(9), np.zeros(9))
        steps.draws(np.ones(9))
        checkpoint(np.random.rand(9), "noise")
        """,
        fill=("np.add(x, 1, out)", "x + 1"),
        draws=("x", "x + 0 * np.random.rand()"),
    )
    write, effect = verify()["divergences"]
    assert (write["name"], write["part"], write["confirmed"]) == ("steps.fill", "argument 2", True)
    assert (effect["name"], effect["confirmed"]) == ("steps.draws", False)
    assert effect["seen_at"]["name"] == "noise"


@pytest.mark.parametrize(
    ("ending", "kind", "words"),
    [
        ("assert y[0] == 1, 'bad y'", "crash", "AssertionError: bad y"),
        ("if y[0] == 1: checkpoint(y, 'late')", "missing-checkpoint", "`late` at main.py:4"),
        ("while y[0] % 2 == 0: checkpoint(0, 'loop')", "control-flow", "was stopped"),
        ("y[0] == 1 and steps.g(y)", "control-flow", "golden run reaches steps.g at main.py:4"),
    ],
)
def test_a_run_that_goes_another_way(ported, verify, ending, kind, words):
    ported(f"{ONE_CALL}from codedag_lint import checkpoint\n{ending}\n", f=WRONG, g=SAME)
    report = verify()
    assert [each["kind"] for each in report["problems"]] == [kind]
    assert words in text(report)
    assert places(report["divergences"]) == [("steps.f", 2)]


def test_a_script_that_is_not_deterministic(ported, verify):
    ported(f"{ONE_CALL}steps.f(np.random.default_rng().random(99))\n", f=WRONG)
    report = verify()
    assert (report["match"], report["divergences"], report["repaired_plan"]) == (False, [], None)
    assert "not deterministic" in report["problems"][0]["message"]
    assert report["first_difference"]["row"] == 3


def test_a_golden_run_that_crashes(ported, verify):
    ported("raise SystemExit(3)", f=SAME)
    report = verify()
    assert (report["problems"][0]["kind"], report["runs"]) == ("golden-crash", 1)


def test_a_difference_that_no_call_causes(ported, verify):
    ending = "import os, codedag_lint\ncodedag_lint.checkpoint(os.environ['CODEDAG_DEVICE'], 'e')"
    ported(ONE_CALL + ending, f=SAME)
    report = verify()
    assert report["problems"][0]["kind"] == "unexplained"
    assert [(d["name"], d["what"]) for d in report["divergences"]] == [("e", "checkpoint")]


def test_no_call_on_a_device_is_no_proof(ported, cli):
    ported(ONE_CALL, "off", f=WRONG)
    result = cli("--verify", "main.py", "--plan", "plan.json")
    assert "NO CALL RAN ON A DEVICE" in result.err and "Nothing was verified" in result.out


def test_arrays_that_do_not_fit_are_still_compared(ported, verify):
    ported(
        """
        import os, glob, numpy as np, steps
        for index in range(16):
            steps.f(index)
        used = sum(map(os.path.getsize, glob.glob("scratch/*/*/*")))
        print(used, file=open("used", "a"))
        """,
        f=("np.full(10_000, x * 1.0)", "np.full(10_000, x + (1.0 if x == 15 else 1e-6))"),
    )
    os.mkdir("scratch")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tempfile.tempdir", os.path.abspath("scratch"))
        report = verify("--max-disk", "1")
    assert report["divergences"][0]["call"] == 16 and "Not all arrays fit" in report["log"]
    assert 1 << 19 < np.loadtxt("used").max() <= 1 << 20
    assert os.listdir("scratch") == []


def test_a_full_disk(ported, cli):
    root = ported(
        """
        import resource, numpy as np, steps
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        y = steps.f(np.zeros(1))
        open("result", "w").write(str(y.size))
        """,
        f=("x", "np.ones(100_000)"),
    )
    result = cli("--verify", "main.py", "--plan", "plan.json")
    assert result.code == 2 and "The disk is full" in result.err
    assert (root / "result").read_text() == "1"


def check_pool(ported, verify, pool):
    """It shares out its work as it likes."""
    ported(
        f"""
        import os, numpy as np, steps
        from multiprocessing import get_context
        from multiprocessing.pool import ThreadPool
        def work(index):
            return steps.g(steps.f(np.arange(99.0) * index))
        if __name__ == "__main__":
            order = sorted(range(30), key=lambda _: os.urandom(2))
            with {pool} as pool:
                pool.map(work, order, 1)
        """,
        f=("x / 7", "x / 7 + 1e-6"),
        g=("x + 1", "x + 1 + (round(x[7]) == 16)"),
    )
    report = verify()
    assert (report["problems"], report["amplifiers"]) == ([], [])
    assert [(d["name"], d["wrong_calls"]) for d in report["divergences"]] == [("steps.g", 1)]


def test_a_pool_of_threads(ported, verify):
    check_pool(ported, verify, "ThreadPool(3)")


def test_a_pool_of_spawned_processes(ported, verify, cold):
    check_pool(ported, verify, "get_context('spawn').Pool(2)")


def test_a_migrator_in_the_script(ported, verify):
    ported(
        """
        import numpy as np, steps
        from codedag_lint import PipelineMigrator
        with PipelineMigrator.from_json("plan.json"):
            steps.f(np.zeros(9))
        """,
        f=WRONG,
    )
    report = verify(plan=None)
    assert places(report["divergences"]) == places(report["to_pin_in_source"]) == [("steps.f", 4)]


def test_a_kernel_that_kills_its_process_is_found_by_bisection(ported, verify):
    calls = "".join(f"x = steps.{'g' if n == 37 else 'f'}(x)\n" for n in range(64))
    ported(
        f"import numpy as np, steps\nx = np.zeros(9)\n{calls}",
        f=SAME,
        g=("x", "import os\nos._exit(9)"),
    )
    report = verify()
    assert places(report["divergences"]) == [("steps.g", 40)]
    assert 1 < report["rounds"] <= 8 and report["log"].count("\nRound ") == report["rounds"]
    assert "exit code 9" in report["problems"][0]["message"]
    assert "could not be run alone" in text(report)


def test_a_call_that_cannot_be_repeated_does_not_hide_another(ported, verify):
    ported(
        """
        import numpy as np, steps
        class Counter:
            count = 0
        steps.counts(Counter)
        steps.wrong(np.full(9, Counter.count))
        """,
        counts=("x.count += 1\nreturn 0", "x.count += 1\nreturn 0"),
        wrong=WRONG,
    )
    report = verify()
    [found] = report["divergences"]
    assert (found["name"], found["confirmed"]) == ("steps.wrong", True)
    assert "disturbed the script" in report["log"]


def test_the_log_is_within_the_limit_too(ported, cli):
    ported("import steps\nfor index in range(3000): steps.f(index)\n", f=SAME)
    result = cli("--verify", "main.py", "--plan", "plan.json", "--max-disk", "1")
    assert result.code == 2 and "more calls than can be logged" in result.err


def test_a_spawned_process_keeps_the_seed_that_the_script_sets(ported, verify, cold):
    root = ported(
        """
        import multiprocessing, random
        random.seed(5)
        def work():
            open("result", "w").write(str(random.random()))
        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=work).start()
        """,
        f=SAME,
    )
    assert verify()["match"]
    assert (root / "result").read_text() == str(random.Random(5).random())


def test_a_function_that_was_pickled_by_value_keeps_its_file(ported, verify):
    """As joblib's workers get it, from cloudpickle."""
    ported(
        """
        import numpy as np, steps
        def work():
            return steps.f(np.zeros(9))
        work.__code__ = work.__code__.replace(co_filename="<dynamic-code>")
        np.save("y", work())
        """,
        f=WRONG,
    )
    report = verify()
    assert "main.py:3: steps.f diverges" in text(report) and report["repaired_plan"]
    assert verify(plan=report["repaired_plan"])["match"]


@pytest.mark.parametrize(
    "loop",
    [
        "for each in as_completed([ThreadPoolExecutor().submit(int, n) for n in order]):"
        " work(each.result())",
        "for index in ThreadPool(2).imap_unordered(int, order): work(index)",
        "async def main(): await asyncio.gather(*map(task, order))\nasyncio.run(main())",
        "done = []\n(helper := Thread(target=done.extend, args=[order])).start()\n"
        "helper.join()\nfor index in done: work(index)",
        "ready = Queue()\nThreadPoolExecutor().map(ready.put, order)\n"
        "for _ in order: work(ready.get())",
    ],
)
def test_the_main_thread_takes_work_as_it_comes(loop, ported, verify):
    start = """\
import asyncio, os, numpy as np, steps
from concurrent.futures import ThreadPoolExecutor, as_completed
from multiprocessing.pool import ThreadPool
from queue import Queue
from threading import Thread
def work(index): steps.g(steps.f(np.arange(9.0) * index))
async def task(index): work(index)
order = sorted(range(20), key=lambda _: os.urandom(2))
"""
    ported(start + loop, f=SAME, g=("x + 1", "x + 1 + (x[1] == 7)"))
    report = verify()
    assert report["problems"] == []
    assert [(d["name"], d["wrong_calls"]) for d in report["divergences"]] == [("steps.g", 1)]


def test_a_write_in_place_where_the_order_is_free(ported, verify):
    script = """
        import threading, numpy as np, steps
        threading.Thread().start()
        steps.f(np.zeros(9))
    """
    ported(script, f=("x.fill(1)", "x.fill(2)"))
    assert places(verify()["divergences"]) == [("steps.f", 3)]


def test_saves_with_a_time_where_the_order_is_free(ported, verify):
    script = """
        import os, pickle, threading, numpy as np, steps
        threading.Thread().start()
        steps.f(np.zeros(9))
        is_golden = os.environ["CODEDAG_DEVICE"] == "off"
        for epoch in (0, 1):
            state = {"weights": np.full(3, epoch), "seconds": 1e3 * (epoch == is_golden)}
            with open("state", "wb") as file:
                pickle.dump(state, file)
    """
    ported(script, f=SAME)
    assert verify()["match"]
