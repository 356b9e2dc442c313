"""Flags, exit codes, stdin, and the reference modes."""

import json
import os
import subprocess
import sys

import pytest

from codedag_lint import __version__
from codedag_lint.catalog.rules import all_rules


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ("clean.py", 0),
        ("advice.py", 1),
        ("advice.py --fail-on warning", 0),
        ("advice.py --fail-on error", 0),
        ("error.py --fail-on error", 1),
        ("error.py --fail-on warning", 1),
        ("error.py --exit-zero", 0),
        ("gone.py --fail-on error", 1),
        ("error.py --exit-zero --select nope", 2),
    ],
)
def test_exit_codes(tree, cli, resizing, forking, args, code):
    tree({"clean.py": "", "advice.py": resizing, "error.py": forking})
    assert cli(*args.split()).code == code


def test_findings_below_fail_on_are_still_shown(tree, cli, resizing):
    tree({"a.py": resizing, "pyproject.toml": '[tool.codedag-lint]\nfail-on = "error"'})
    result = cli()
    assert result.code == 0
    assert "CDL101" in result.out


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--fixx", "Did you mean `--fix`?"),
        ("--select CDL10l", "Did you mean `CDL10"),
        ("--output-format xml", "--output-format: Invalid choice"),
        ("--select", "Write `--select RULES`."),
        ("--compare a", "Write `--compare GOLDEN_DIR ACTUAL_DIR`."),
        ("--out x", "needs --runtime, --verify, --compare, --simulate or --devices."),
        ("--runtime python3 a.py", "the script itself, without `python3`"),
        ("--simulate a.py --nproc_per_node=2", "Did you mean `--ranks`?"),
        ("--output-format csv", "needs --classify"),
        ("--fail-on warn", "Did you mean `warning`?"),
        ("--target-torch new", 'such as "2.4"'),
        ("--per-file-ignores CDL101", "PATTERN:RULE"),
        ("--fix --diff", "cannot be used together"),
        ("--statistics --output-format sarif", "no sarif format"),
        ("--config gone.toml", "Cannot read gone.toml"),
        ("- a.py", "not both"),
        ("- --add-noqa", "not on stdin"),
        ("--explain cuda-in-workers", "Did you mean `cuda-in-worker`?"),
        ("--list-rules a.py", "takes no paths"),
        ("check . --fix", "Give only the paths"),
        ("simulate a.py --ranks 2", "Write `--simulate`."),
        ("--simulate a.ipynb --ranks 2", "`jupyter nbconvert --to script a.ipynb`"),
    ],
)
def test_bad_usage_exits_2(tree, cli, args, message):
    tree({"a.ipynb": "{}"})
    code, out, err = cli(*args.split())
    assert (code, out) == (2, "")
    assert message in err


def test_a_folder_may_have_the_name_of_a_mode(tree, reported):
    tree({"verify/a.py": "def"})
    assert reported("verify") == ["verify/a.py:1:CDL001"]


def test_paths_and_flags_in_any_order(tree, reported):
    tree(dict.fromkeys(["a.py", "b.py", "-c.py"], "def"))
    assert len(reported("a.py", "--no-cache", "b.py", "--", "-c.py")) == 3


def test_stdin(tree, reported, resizing):
    assert reported("-", stdin=resizing) == ["-:5:CDL101"]
    assert reported("-", stdin=b"\xff") == ["-:1:CDL002"]
    assert reported("-", stdin="def") == ["-:1:CDL001"]
    assert os.listdir() == []


def test_stdin_stands_in_for_the_named_file(tree, reported, resizing):
    config = '[tool.codedag-lint]\nper-file-ignores = { "quiet.py" = ["CDL1"] }'
    tree({"pkg/a.py": "def", "pkg/helper.py": "import cv2", "pyproject.toml": config})
    source = resizing.replace("import cv2", "from helper import cv2")
    assert reported("--stdin-filename", "pkg/a.py", stdin=source) == ["pkg/a.py:5:CDL101"]
    assert reported("--stdin-filename", "pkg/quiet.py", "-", stdin=source) == []


def test_fix_on_stdin_prints_the_source_alone(tree, cli, resizing):
    path = tree({"a.py": "on_disk = 1"}) / "a.py"
    source = resizing.replace("\n", "\r\n")
    code, out, err = cli("--fix", "--stdin-filename", "a.py", stdin=source)
    fixed = source.replace("cv2.", "ops.cv2.").replace("import cv2", "from codedag_lint import ops")
    assert (code, out) == (0, fixed)
    assert "Fixed 1 finding" in err
    assert path.read_text() == "on_disk = 1"


@pytest.mark.parametrize("source", ["x = 1", "def", "#" * 3_000_000], ids=["clean", "bad", "big"])
@pytest.mark.parametrize("flags", [[], ["--force-exclude", "--exclude", "a.py"]])
def test_stdin_that_is_not_fixed_comes_back_whole(tree, cli, source, flags):
    assert cli("--fix", "--stdin-filename", "a.py", *flags, stdin=source).out == source


def test_version(cli):
    assert cli("--version") == (0, f"codedag-lint {__version__}\n", "")


@pytest.mark.parametrize("word", ["CDL001", "cdl001", "syntax-error"])
def test_explain_prints_the_page(cli, word):
    assert cli("--explain", word) == (0, all_rules()[0].page, "")


def test_list_rules(cli):
    codes = [rule.code for rule in all_rules()]
    assert [line.split()[0] for line in cli("--list-rules").out.splitlines()] == codes
    rows = json.loads(cli("--list-rules", "--output-format", "json").out)
    assert [row["code"] for row in rows] == codes


def test_list_ops(cli):
    assert "--fix calls ops.cv2.resize" in cli("--list-ops").out
    rows = {row["source"]: row for row in json.loads(cli("--list-ops", "--output-format=json").out)}
    assert rows["cv2.flip"]["variants"][0]["integer"] == "exact"


def modules_after_linting(*args):
    script = (
        "import sys; from codedag_lint.cli.main import main\n"
        "main(sys.argv[1:]); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_linting_imports_nothing_heavy(tree, resizing, forking):
    own = "import cv2, numpy, torch\nraise SystemExit(1)"
    tree({"plain.py": own, "fixable.py": resizing, "error.py": forking})
    numeric = {"torch", "numpy", "cv2", "PIL", "plain"}
    assert modules_after_linting("plain.py", "error.py").isdisjoint({*numeric, "libcst"})
    assert modules_after_linting("--fix").isdisjoint(numeric)


def test_a_terminal_that_cannot_spell_the_source(tree):
    tree({"图.py": "图 = = 1"})
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-m", "codedag_lint"]
    done = subprocess.run(command, capture_output=True, env=environment)
    assert (done.returncode, done.stderr) == (1, b"")
    assert done.stdout.startswith(b"\\u56fe.py:1:5: CDL001")
    done = subprocess.run(
        [*command, "--output-format=github"], capture_output=True, env=environment
    )
    assert "file=图.py,".encode() in done.stdout


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_closed_pipe_ends_the_run_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "codedag_lint", "--list-rules"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_quiet_prints_only_the_findings(tree, cli, resizing):
    tree({"a.py": resizing})
    (line,) = cli("-q", "--output-format", "concise").out.splitlines()
    assert "CDL101" in line
