"""The plugin, through the real flake8."""

import subprocess
import sys

import pytest
from flake8.api.legacy import get_style_guide
from flake8.main.cli import main

FORMAT = "--format=%(path)s:%(row)d:%(col)d:%(code)s"


def found(code, out, err):
    assert (code, err) == (int(bool(out)), "")
    return [line.replace("\\", "/").removeprefix("./") for line in out.splitlines()]


def flake8_process(*args, stdin=None):
    command = [sys.executable, "-m", "flake8", FORMAT, *args]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    return found(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def flake8(capsys):
    return lambda *args: found(main([FORMAT, "--jobs=1", *args]), *capsys.readouterr())


def test_findings_appear_beside_those_of_flake8(flake8, tree, resizing, forking):
    tree({"a.py": "import os\n" + resizing, "b.py": forking, "broken.py": "def"})
    *findings, broken = flake8_process("--jobs=2")
    assert findings == ["a.py:1:1:F401", "a.py:6:12:CDL101", "b.py:6:16:CDL103"]
    assert broken.endswith("E999")
    assert flake8("--select=CDL", "--extend-ignore=CDL101") == ["b.py:6:16:CDL103"]


def test_noqa(flake8, tree, resizing):
    tree({"a.py": resizing.replace("8))", "8))  # noqa: CDL101")})
    assert flake8() == []
    assert flake8("--disable-noqa") == ["a.py:5:12:CDL101"]


def test_per_file_ignores(flake8, tree, resizing):
    tree({".flake8": "[flake8]\nper-file-ignores = b.py:CDL1", "a.py": resizing, "b.py": resizing})
    assert flake8() == ["a.py:5:12:CDL101"]


def test_stdin_stands_in_for_the_file(tree, resizing):
    tree({"a.py": ""})
    assert flake8_process("--stdin-display-name=a.py", "-", stdin=resizing) == ["a.py:5:12:CDL101"]


def test_each_run_through_the_api_sees_the_present_text(tree, resizing):
    guide, counts = get_style_guide(select=["CDL"]), []
    for text in ("", resizing):
        tree({"a.py": text})
        counts.append(len(guide.check_files(["a.py"]).get_statistics("CDL")))
    assert counts == [0, 1]


def test_the_config_and_its_baseline_hold(flake8, tree, cli, resizing):
    config = """
        [tool.codedag-lint]
        baseline = "known.json"
        extend-exclude = ["excluded.py"]
        per-file-ignores = { "ignored.py" = ["CDL1"] }
    """
    tree({"pyproject.toml": config, "known.py": resizing})
    cli("--write-baseline")
    tree(dict.fromkeys(["excluded.py", "ignored.py", "new.py"], resizing))
    assert flake8() == ["new.py:5:12:CDL101"]


def test_a_bad_config_does_not_hide_other_findings(flake8, tree):
    tree({"pyproject.toml": "[tool.codedag-lint]\nselct = []", "a.py": "import os\n"})
    assert sorted(flake8()) == ["a.py:1:1:CDL002", "a.py:1:1:F401"]


def test_an_opt_in_rule_needs_its_whole_code(flake8, tree):
    tree({"a.py": "import cv2\n\n\ndef f(a, b):\n    cv2.resize(a, (8, 8), dst=b)\n"})
    assert "a.py:5:5:CDL106" not in flake8("--select=CDL")
    assert "a.py:5:5:CDL106" in flake8("--select=CDL106")
