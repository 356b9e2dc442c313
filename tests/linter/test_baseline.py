"""`--baseline` and `--write-baseline`."""

import json
import shutil

import pytest

CONFIG = {"pyproject.toml": '[tool.codedag-lint]\nbaseline = "known.json"'}
SECOND = "\n\ndef g(img):\n    return cv2.{}\n"


@pytest.fixture
def root(tree, cli, resizing):
    root = tree({**CONFIG, "src/a.py": resizing})
    assert cli("--write-baseline").code == 0
    return root


def test_the_file_is_versioned_and_portable(root):
    line = "return cv2.resize(img, (8, 8))"
    assert json.loads((root / "known.json").read_text()) == {
        "version": 1,
        "findings": [{"path": "src/a.py", "code": "CDL101", "source": line, "count": 1}],
    }


def test_accepted_findings_are_counted_but_do_not_fail(root, cli):
    result = cli()
    assert result.code == 0
    assert "No findings. The baseline accepts 1 more." in result.out


def test_it_survives_moved_lines_and_a_moved_project(root, tree, reported, resizing):
    moved = "# Moved.\n\n" + resizing.replace("    ", "\t")
    tree({"src/a.py": moved.replace("\n", "\r\n").encode()})
    assert reported() == []
    tree({f"clone/{name}": (root / name).read_bytes() for name in (*CONFIG, "known.json")})
    shutil.move("src", "clone/src")
    assert reported(cwd=root / "clone/src") == []


def test_it_survives_another_spelling_of_an_accent(root, tree, cli, reported, resizing):
    tree({"src/a.py": resizing.replace("8))", "8))  # \xe9")})
    cli("--write-baseline")
    tree({"src/a.py": resizing.replace("8))", "8))  # e\u0301")})
    assert reported() == []


@pytest.mark.parametrize("call", ["flip(img, 1)", "resize(img, (8, 8))"])
def test_a_new_finding_is_reported_even_if_it_is_a_twin(root, tree, reported, resizing, call):
    tree({"src/a.py": resizing + SECOND.format(call), "src/b.py": resizing})
    assert reported() == ["src/a.py:9:CDL101", "src/b.py:5:CDL101"]


def test_fix_leaves_accepted_findings_alone(root, tree, cli, resizing):
    tree({"src/a.py": resizing + SECOND.format("flip(img, 1)")})
    assert cli("--fix").code == 0
    fixed = (root / "src/a.py").read_text()
    assert "return cv2.resize" in fixed
    assert "return ops.cv2.flip" in fixed


def test_writing_for_some_files_keeps_the_others(root, tree, cli, resizing):
    def paths():
        return [row["path"] for row in json.loads((root / "known.json").read_text())["findings"]]

    tree({"b.py": resizing, "c.py": resizing})
    cli("--write-baseline", "b.py", "c.py")
    assert paths() == ["b.py", "c.py", "src/a.py"]
    tree({"b.py": ""})
    (root / "c.py").unlink()
    cli("--write-baseline", "b.py")
    assert paths() == ["src/a.py"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_as_windows_saves_it(root, reported, encoding):
    path = root / "known.json"
    path.write_bytes(path.read_text().replace("/", "\\\\").replace("\n", "\r\n").encode(encoding))
    assert reported() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<<<<<< HEAD", "its JSON is broken"),
        ("[]", "it has no `version`"),
        ('{"version": "1"}', "is not a number"),
        ('{"version": 2}', "reads version 1"),
        ('{"version": 1, "findings": [{"path": "a.py"}]}', "entry 1 needs"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--write-baseline"]])
def test_another_file_is_neither_used_nor_overwritten(root, tree, cli, text, message, flags):
    tree({"known.json": text})
    result = cli(*flags)
    assert result.code == 2
    assert message in result.err
    assert (root / "known.json").read_text() == text


def test_a_baseline_must_exist_and_be_named(tree, cli):
    tree({"a.py": ""})
    assert "--write-baseline creates it" in cli("--baseline", "gone.json").err
    assert "needs --baseline FILE" in cli("--write-baseline").err
