"""What `--verify` does about a script's surroundings: its input, time, signals and chance."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from codedag_lint.verify import stopping, verifying
from codedag_lint.verify.job import PID
from tests.verify.test_plans import ONE_CALL, SAME, WRONG, places, text

VERIFY = ("--verify", "main.py", "--plan", "plan.json")


@pytest.fixture
def piped():
    """Makes standard input a pipe that stays open, and returns the end to write to."""
    before, (source, sink) = os.dup(0), os.pipe()
    os.dup2(source, 0)
    yield sink
    os.dup2(before, 0)
    for each in (before, source, sink):
        os.close(each)


def test_every_run_reads_what_was_piped(ported, verify, cold, piped):
    root = ported(
        "import steps\nopen('result', 'w').write(str(steps.f(int(input()))))\n",
        f=SAME,
    )
    os.write(piped, b"7\n")
    assert verify()["match"]
    assert (root / "result").read_text() == "8"


def test_a_pipe_that_the_script_does_not_read_is_left(ported, verify, cold, piped):
    ported("raise SystemExit(1)", f=SAME)
    os.write(piped, b"the next command")
    verify()
    os.write(piped, b".")
    assert os.read(0, 99) == b"the next command."


def test_a_kernel_that_hangs(ported, verify, monkeypatch):
    def logged(folder):
        """Only the kernel below is ever quiet, however slow this machine is."""
        return 0 if Path(f"hung-{(folder / PID).read_text()}").exists() else object()

    monkeypatch.setattr(stopping, "_logged", logged)
    hang = """
        import os, signal
        if not (child := os.fork()):
            signal.pause()
        with open("children", "a") as file:
            print(child, file=file)
        open(f"hung-{os.getpid()}", "w").close()
        signal.pause()
    """
    root = ported(f"{ONE_CALL}steps.g(y)\n", f=SAME, g=("x", hang))
    report = verify("--timeout", "0.02")
    assert [each["kind"] for each in report["problems"]] == ["timeout"]
    assert "after call 1 of steps.f at main.py:2" in text(report)
    assert "their times do not compare" in text(report)
    assert places(report["divergences"]) == [("steps.g", 3)]
    children = set(map(int, (root / "children").read_text().split()))
    for each in psutil.process_iter(["pid", "status"]):
        assert each.pid not in children or each.info["status"] != psutil.STATUS_SLEEPING


def test_a_golden_run_that_outlasts_the_given_timeout(ported, verify):
    ported("import signal\nsignal.pause()\n", f=SAME)
    report = verify("--timeout", "0.02")
    assert (report["problems"][0]["kind"], report["divergences"]) == ("timeout", [])
    assert "The golden run was stopped" in text(report)


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


def test_sigterm_between_runs_leaves_nothing(ported, cli, scratch, monkeypatch):
    def terminate(*_):
        assert signal.getsignal(signal.SIGTERM) is not before
        signal.raise_signal(signal.SIGTERM)

    ported(ONE_CALL, f=SAME)
    before = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(verifying, "Matcher", terminate)
    assert cli(*VERIFY).code == 130
    assert os.listdir(scratch) == [] and signal.getsignal(signal.SIGTERM) is before


def test_a_script_that_ends_gracefully_on_sigterm(ported, cli, cold, scratch):
    ported(
        """
        import os, signal, time
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        os.kill(os.getppid(), signal.SIGTERM)
        time.sleep(60)
        """,
        f=SAME,
    )
    result = cli(*VERIFY)
    assert (result.code, result.out, os.listdir(scratch)) == (130, "", [])


def test_two_golden_runs_that_agree_by_chance(ported, verify):
    coin = """
import os, codedag_lint
with open("runs", "a") as runs:
    codedag_lint.checkpoint(runs.tell() in (1, 3, 6), "coin")
    runs.write(".")
"""
    ported(ONE_CALL + coin, f=SAME)
    report = verify()
    assert [each["kind"] for each in report["problems"]] == ["not-deterministic"]
    assert (report["divergences"], report["repaired_plan"]) == ([], None)


def test_a_match_says_what_it_does_not_prove(ported, verify):
    ending = "import codedag_lint\ncodedag_lint.checkpoint(iter(y), 'lazy')\n"
    ported(ONE_CALL + ending, f=("x", "x + 1e-6"))
    report = verify()
    assert report["match"] and report["tolerated"]["max_abs_error"] == 1e-6
    assert "Not the same bits: steps.f at main.py:2" in text(report)
    assert "Nothing is compared of the checkpoint `lazy`" in report["log"]
    for side, seconds in report["seconds"].items():
        assert 0 < report["recording_seconds"][side] < seconds


def test_labels_that_are_saved_as_text(ported, verify):
    ported(f"{ONE_CALL}np.savetxt(fname='labels', X=y > 0)\n", f=("x", "x + 1e-9"))
    assert verify()["amplifiers"][0]["seen_at"]["name"] == "numpy.savetxt"


def test_a_file_that_an_earlier_run_has_left(ported, verify):
    ported(f"{ONE_CALL}open('result', 'x')\n", f=WRONG)
    report = verify()
    assert report["divergences"] == [] and "a file that it has left" in text(report)


def test_a_script_that_resumes(ported, verify):
    ported(f"import os\nif os.path.exists('y.npy'): exit()\n{ONE_CALL}np.save('y', y)\n", f=WRONG)
    report = verify()
    assert report["divergences"] == [] and "give it a new folder in each run" in text(report)
