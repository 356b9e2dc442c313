"""A real `--fix` that is killed, runs out of space or has company loses nothing. POSIX only."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import codedag_lint

NAMES = ("a.py", "b.py", "c.py")
_KILL = """
real, calls = os.{function}, itertools.count(1)
def dying(*args):
    if next(calls) == {call}:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*args)
os.{function} = dying
"""


@pytest.fixture
def start(monkeypatch):
    """Starts the command in a process that first runs `accident`."""
    monkeypatch.setenv("PYTHONPATH", str(Path(codedag_lint.__file__).parents[1]))

    def run(accident, *args):
        script = (
            "import itertools, os, resource, signal, sys\n"
            f"from codedag_lint.cli.main import main\n{accident}\nsys.exit(main())"
        )
        command = [sys.executable, "-B", "-c", script, *args]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return run


@pytest.fixture
def texts(tree, cli, resizing):
    """Each file's text before the fix and after it."""
    tree({"pyproject.toml": "", **dict.fromkeys(NAMES, resizing)})
    return resizing, cli("-", "--fix", stdin=resizing).out


def on_disk():
    return [Path(name).read_text() for name in NAMES]


def test_a_kill_between_two_files(texts, start, cli):
    old, new = texts
    run = start(_KILL.format(function="replace", call=2), "--fix", "--no-cache")
    run.communicate()
    assert (run.returncode, on_disk()) == (-signal.SIGKILL, [new, old, old])
    assert cli("--show-files").out.split() == list(NAMES)
    assert (cli("--fix").code, on_disk()) == (0, [new] * 3)


def test_a_kill_while_ops_is_copied(texts, start, cli, monkeypatch):
    flags = ("--fix", "--no-cache", "--vendor-ops", "own_ops")
    run = start(_KILL.format(function="fsync", call=3), *flags)
    run.communicate()
    assert (run.returncode, on_disk()) == (-signal.SIGKILL, [texts[0]] * 3)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    assert cli(*flags).code == 0
    assert all("import own_ops" in text for text in on_disk())
    assert "stale" not in cli(*flags[1:]).err


def test_a_write_that_stops_half_way(texts, start, tree):
    old, new = texts
    large = old + "# more\n" * 1000
    tree({"b.py": large})
    run = start("resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))", "--fix")
    _, errors = run.communicate()
    assert (run.returncode, on_disk()) == (1, [new, large, new])
    assert "b.py" in errors
    assert "cannot be written" in errors
    assert not list(Path().rglob("*.tmp"))


def test_two_runs_fix_one_tree_with_one_cache(texts, start, cli):
    runs = [start("", "--fix") for _ in range(2)]
    assert not any("Traceback" in run.communicate()[1] for run in runs)
    assert on_disk() == [texts[1]] * 3
    assert cli().code == 0
