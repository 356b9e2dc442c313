"""Files that are broken, oddly saved, or too much."""

import codecs
import json
import os
import subprocess
import sys
import time

import pytest

from codedag_lint.analysis.reading import MAX_CODE_BYTES

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def findings(cli, *args):
    return json.loads(cli("--output-format", "json", *args).out)


@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        (b"def f(:\n", "CDL001", "Invalid syntax"),
        (b"print 'a'\n", "CDL001", "Missing parentheses"),
        (b"x = '''a\n", "CDL001", "Unterminated"),
        (b"if a:\n\tb\n        c\n", "CDL001", "tabs"),
        (b"x = 1\0\n", "CDL001", "null byte"),
        (b"x = " + b"(" * 500 + b")" * 500, "CDL001", "nested"),
        (b"x = 1\ny = '\xe9'\n", "CDL002", "Line 2 is not valid UTF-8"),
        (b"# coding: uft-8\n", "CDL002", "unknown encoding `uft-8`"),
        (b"# coding: hex\n", "CDL002", "cannot be decoded"),
        (codecs.BOM_UTF8 + b"# coding: latin-1\n", "CDL002", "BOM"),
        ("x = 1\n".encode("utf-16"), "CDL002", "UTF-16"),
        ("x = 1\n".encode("utf-16-be"), "CDL002", "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_one_finding_and_the_run_goes_on(tree, cli, resizing, data, code, cause):
    tree({"a.py": data, "b.py": resizing})
    bad, good = findings(cli)
    assert (bad["filename"], bad["code"], bad["severity"]) == ("a.py", code, "error")
    assert cause in bad["message"]
    assert good["code"] == "CDL101"
    assert cli("--fix").code == 1
    assert tree({}).joinpath("a.py").read_bytes() == data


def test_a_syntax_error_is_placed_in_characters(tree, cli):
    tree({"a.py": "x = 1\ny = '日本語'; z = )\n"})
    assert findings(cli)[0]["location"] == {"row": 2, "column": 16}


def test_a_missing_path_is_a_finding(tree, reported):
    assert reported("gone.py") == ["gone.py:1:CDL002"]


@posix
def test_pipes_and_broken_links_are_named_and_never_opened(tree, reported):
    os.mkfifo("pipe.py")
    os.symlink("nowhere.py", "link.py")
    os.symlink("loop.py", "loop.py")
    os.symlink("editor@host.1", ".#lock.py")
    assert reported() == ["link.py:1:CDL002", "loop.py:1:CDL002", "pipe.py:1:CDL002"]


CALL = "cv2.resize(img, (8, 8))"
PLAIN = f"import cv2\n\n\ndef f(img):\n    é = 'é'; return {CALL}  # é\n"
SAVED = {
    "utf-8": PLAIN.encode(),
    "bom": PLAIN.encode("utf-8-sig"),
    "crlf": PLAIN.replace("\n", "\r\n").encode(),
    "cr": PLAIN.replace("\n", "\r").encode(),
    "tabs": PLAIN.replace("    ", "\t").encode(),
    "form feeds": PLAIN.replace("\n\n\n", "\n\f\n\f").encode(),
    "separators in a string": PLAIN.replace("'é'", "'\u2028\x85\f\x1c'").encode(),
    "astral": PLAIN.replace("'é'", "'😀日本'").encode(),
    "no last line end": PLAIN.rstrip().encode(),
    "latin-1": f"# -*- coding: latin-1 -*-\n{PLAIN}".encode("latin-1"),
    "gbk": f"#!/usr/bin/env python\n# coding=gbk\n{PLAIN}".replace("é", "图").encode("gbk"),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_place_of_a_call_is_in_characters(tree, cli, name):
    tree({"a.py": SAVED[name]})
    (finding,) = findings(cli)
    encoding = name if name in ("latin-1", "gbk") else "utf-8"
    line = SAVED[name].splitlines()[finding["location"]["row"] - 1].decode(encoding)
    assert line[finding["location"]["column"] - 1 : finding["end_location"]["column"] - 1] == CALL


@pytest.mark.parametrize("name", SAVED)
def test_a_fix_changes_only_the_call_and_the_import(tree, cli, name):
    path = tree({"a.py": SAVED[name]}) / "a.py"
    assert cli("--fix").code == 0
    expected = SAVED[name].replace(b"cv2.resize", b"ops.cv2.resize")
    assert path.read_bytes() == expected.replace(b"import cv2", b"from codedag_lint import ops")


NEWER = [
    "type Pair[T: (int, str), *Ts, **P] = tuple[T, T]",
    "class Box[T = int]:\n    def get[U](self, é: U) -> T: ...",
    'name = f"{row["é"]:{width}} {"\\n".join(row)!r}"',
    'name = t"{row} é"',
    "try:\n    pass\nexcept OSError, ValueError:\n    pass",
]


@pytest.mark.parametrize("newer", NEWER)
def test_newer_syntax_is_linted_and_survives_a_fix(tree, cli, reported, resizing, newer):
    path = tree({"a.py": f"{resizing}\n\n{newer}\n"}) / "a.py"
    assert reported() == ["a.py:5:CDL101"]
    assert cli("--fix").code == 0
    assert path.read_text("utf-8").endswith(f"ops.cv2.resize(img, (8, 8))\n\n\n{newer}\n")


def test_an_error_after_newer_syntax_is_placed_at_the_error(tree, reported):
    tree({"a.py": "type A = int\n\nx = = 1\n"})
    assert reported() == ["a.py:3:CDL001"]


def test_only_what_may_be_newer_syntax_is_named_as_such(tree, cli, monkeypatch):
    tree({"a.py": "x = = 1\n"})
    assert "newer" not in cli("--no-cache").out
    monkeypatch.setattr("libcst.parse_module", lambda code: None)
    assert "newer than Python 3." in cli("--no-cache").out


def test_the_size_limit(tree, cli):
    tree({"at.py": b"#" * MAX_CODE_BYTES, "over.py": b"#" * (MAX_CODE_BYTES + 1)})
    (finding,) = findings(cli)
    assert finding["filename"] == "over.py"
    assert "limit of 2 MB" in finding["message"]


def test_deep_code_is_refused_quickly_and_never_kills_the_process(tree):
    long_sum = " + ".join(["1"] * 30_000)
    call = "import cv2\ndef f(img):\n    return cv2.resize(img, (8, {}))"
    tree(
        {
            "sum.py": call.format(long_sum),
            "sum_and_newer.py": f"type A = int\nx = {long_sum}",
            "sum_and_broken.py": f"x = {long_sum} +",
            "attributes.py": "a" + ".b" * 30_000,
            "branches.py": "if a: pass\n" + "elif a: pass\n" * 30_000,
            "strings.py": 'f"{' * 3000 + "1" + '}"' * 3000,
            "within_the_limit.py": call.format(" + ".join(["1"] * 2500)),
        }
    )
    started = time.monotonic()
    command = [sys.executable, "-m", "codedag_lint", "--fix", "--output-format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert time.monotonic() - started < 30
    found = {finding["filename"]: finding for finding in json.loads(done.stdout)}
    for name in ("sum.py", "sum_and_newer.py", "attributes.py", "branches.py"):
        assert "nesting limit" in found[name]["message"]
    assert found["sum_and_broken.py"]["code"] == "CDL001"
    assert found["strings.py"]["severity"] == "error"


def test_a_fault_of_the_linter_costs_one_file(tree, cli, monkeypatch):
    def check_module(module, options, silenced):
        return [] if module.path.name == "b.py" else 1 / 0

    tree({"a.py": "", "b.py": ""})
    monkeypatch.setattr("codedag_lint.checks.check_module", check_module)
    monkeypatch.delenv("CODEDAG_DEBUG")
    (finding,) = findings(cli)
    assert (finding["filename"], finding["code"]) == ("a.py", "CDL002")
    assert "ZeroDivisionError" in finding["message"]
