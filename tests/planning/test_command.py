"""`--runtime` as a user meets it: its output, scripts that go wrong, and ranks."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from codedag_lint.planning.conditions import noted, watch
from codedag_lint.planning.replays import DIFFERS
from codedag_lint.tracing.storage import read_trace, write_trace

OUT = Path("codedag-out")
TRACE = OUT / "trace.json"
FILES = {"plan.json", "migration.patch", "trace.json", "graph.svg", "report.html"}
# No kernel reproduces `cumprod`, so nothing is replayed and torch is never imported.
COUNTING = """\
import sys
import numpy as np

for step in range(10**9):
    np.cumprod(np.random.default_rng(step).random(100))
    if step == 3:
        exec(sys.argv[1])
"""


def written():
    return {path.name for path in OUT.iterdir()}


def test_json_alone_is_on_stdout_and_every_file_is_written(traced):
    folder, done = traced
    summary = json.loads(done.stdout)
    assert "done" in done.stderr
    assert {path.name for path in (folder / OUT).iterdir()} == FILES
    assert {"cv2.GaussianBlur", "operator.isub"} <= {each["name"] for each in summary["stages"]}
    assert ElementTree.parse(folder / OUT / "graph.svg").getroot().tag.endswith("svg")


def test_the_terminal_has_the_answers(project, cli):
    project.price({"cv2.GaussianBlur": {"kernel": 1e-4}, "cv2.resize": {"kernel": 1e-4}})
    text = cli("--runtime", TRACE, "--device", "cpu").out
    for part in ("No DataLoader ran", "main.py:12", "stays: it would not gain", "Copied: "):
        assert part in text
    assert "codedag-lint --run main.py --plan codedag-out/plan.json -- traced.npz" in text


@pytest.mark.parametrize("columns", [80, 120])
def test_lines_fit_a_terminal(project, cli, monkeypatch, columns):
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setattr("codedag_lint.cli.runtime_command._columns", lambda: columns)
    lines = cli("--runtime", TRACE).out.splitlines()
    assert max(len(line) for line in lines if not line.startswith("To ")) <= columns


def test_a_kernel_that_differs_never_moves_and_is_named(project):
    project.price({"cv2.flip": {"problem": DIFFERS}})
    summary = project.plan("--device", "cpu", "--place-all")
    assert "flip" not in (OUT / "plan.json").read_text()
    assert "ops.cv2.flip" not in (OUT / "migration.patch").read_text()
    assert any(note.startswith("`cv2.flip` at my steps/steps.py:7") for note in summary["notes"])


def test_a_plan_whose_site_has_changed_is_refused_by_name(project, cli):
    project.plan("--device", "cpu", "--place-all")
    Path("main.py").write_text(Path("main.py").read_text().replace("(64, 48)", "(48, 64)"))
    result = cli("--run", "main.py", "--plan", OUT / "plan.json")
    assert result.code == 2 and "cv2.resize` at main.py:12 has changed" in result.err


def test_a_script_that_joins_ranks_gets_no_device_index(project):
    with open("main.py", "a") as script:
        script.write("\ndef later(dist):\n    dist.init_process_group()\n")
    assert project.plan("--place-all")["device"] == "cuda"
    assert project.plan("--place-all", "--device", "cuda:1")["device"] == "cuda:1"


def test_the_commands_for_a_rank_name_torchrun(project):
    trace = read_trace(TRACE)
    trace.rank = 0
    write_trace(trace, TRACE)
    command = project.plan("--place-all")["next"]["run under the plan"]
    assert command.startswith("torchrun --nproc-per-node gpu --no-python codedag-lint --run")


@pytest.mark.parametrize(
    ("ending", "code", "partial"),
    [("1 / 0", 1, "ZeroDivisionError"), ("sys.exit(3)", 1, "code 3"), ("sys.exit()", 0, "")],
)
def test_a_script_that_ends_early(tree, ending, code, partial):
    tree({"count.py": COUNTING})
    command = [sys.executable, "-m", "codedag_lint", "--runtime", "count.py", "--fix", "--", ending]
    done = subprocess.run(command, capture_output=True, text=True)
    trace = read_trace(TRACE)
    assert (done.returncode, written()) == (code, FILES)
    assert partial in trace.partial and bool(partial) == ("is partial" in done.stdout)
    assert [stage.calls for stage in trace.stages if stage.name == "numpy.cumprod"] == [4]
    assert "codedag_lint" not in done.stderr
    assert ('count.py", line 7' in done.stderr) == (ending == "1 / 0")


def test_an_interrupted_script(tree):
    tree({"count.py": COUNTING})
    waiting = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    with subprocess.Popen(
        [sys.executable, "-m", "codedag_lint", "--runtime", "count.py", "--", waiting],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        script = psutil.Process(int(process.stdout.readline()))
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, written(), script.is_running()) == (130, FILES, False)
    assert "it was interrupted" in out and "KeyboardInterrupt" in err


@pytest.mark.parametrize(
    ("source", "code", "advice"),
    [
        ("print(1)", 0, "did no array work"),
        ("def f(:", 1, "ended before any array work"),
        ("raise AssertionError('Torch not compiled with CUDA enabled')", 1, "--ranks 1"),
    ],
)
def test_no_array_work(tree, cli, source, code, advice):
    tree({"a.py": source})
    result = cli("--runtime", "a.py")
    assert result.code == code and advice in result.out and "--place-all" not in result.out
    assert json.loads((OUT / "plan.json").read_text())["context_device_map"] == {}


def test_each_rank_writes_its_trace_and_the_first_the_rest(tree, cli, monkeypatch):
    tree({"count.py": COUNTING})
    for rank, others in (("1", set()), ("0", FILES - {"trace.json"} | {"trace.rank0.json"})):
        monkeypatch.setenv("RANK", rank)
        assert cli("--runtime", "count.py", "--", "sys.exit()").code == 0
        assert written() == {"trace.rank1.json", *others}
    assert read_trace(OUT / "trace.rank1.json").rank == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "cannot read `missing.py`"),
        (["a.py", "--epochs", "3"], "own arguments go after `--`"),
        (["a.py", "--device", "gpu"], "not `gpu`"),
        (["a.py", "--out", "a.py"], "it is a file"),
        (["a.py", "--out", "mine"], "plan.json is not from"),
        (["a.py", "--device-profile", "a.py"], "as a device profile"),
        (["mine/plan.json"], "is not a trace"),
        (["new.json"], "Upgrade"),
        (["new.json", "--max-batches", "2"], "is for a script"),
    ],
)
def test_bad_usage_runs_nothing(tree, cli, arguments, message):
    new = '{"version": 99, "command": []}'
    tree({"a.py": "open('ran', 'w')", "mine/plan.json": "{}", "new.json": new})
    result = cli("--runtime", *arguments)
    assert result.code == 2 and message in result.err
    assert not Path("ran").exists() and Path("mine/plan.json").read_text() == "{}"


def test_ranks_with_a_torch_that_the_simulator_cannot_serve(tree, cli, monkeypatch):
    monkeypatch.delattr("torch._C._current_autograd_node")
    tree({"a.py": ""})
    result = cli("--runtime", "a.py", "--ranks", 2)
    assert (result.code, "cannot serve torch" in result.err, OUT.exists()) == (2, True, False)


def test_the_replay_learns_the_threads_that_a_script_sets(tmp_path, monkeypatch):
    import torch

    handlers = []
    monkeypatch.setattr("atexit.register", lambda *call: handlers.append(call))
    watch(tmp_path, None)
    assert noted(tmp_path).threads is None
    monkeypatch.setenv("MKL_NUM_THREADS", "3")
    handlers[0][0](*handlers[0][1:])
    variables, threads = noted(tmp_path)
    assert (variables["MKL_NUM_THREADS"], threads) == ("3", torch.get_num_threads())
