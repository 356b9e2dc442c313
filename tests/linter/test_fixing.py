"""The fix loop, the write that ends it, and `--diff`."""

import ast
import os
import re
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from codedag_lint.catalog.finding import Edit, Fix
from codedag_lint.catalog.rules import rule
from codedag_lint.linter import run

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
FIXED = "from codedag_lint import ops\n\n\ndef f(img):\n    return ops.cv2.resize(img, (8, 8))\n"


@pytest.fixture
def renaming(monkeypatch):
    """Replaces the checks by one that rewrites names as a table says."""

    def install(table, **options):
        def check_module(module, *_):
            for node in ast.walk(module.source.tree):
                if isinstance(node, ast.Name) and node.id in table:
                    place = module.source.place(node)
                    fix = Fix("Rename", (Edit(place.start, place.end, table[node.id]),), **options)
                    yield rule("CDL101").finding(f"`{node.id}`", place, fix=fix)

        monkeypatch.setattr("codedag_lint.checks.check_module", check_module)

    return install


def test_a_fix_names_the_new_dependency_and_a_second_run_changes_nothing(tree, cli, resizing):
    path = tree({"a.py": resizing}) / "a.py"
    first = cli("--fix")
    assert (first.code, path.read_text()) == (0, FIXED)
    assert "Fixed 1 finding, 0 left." in first.out
    assert "imports `codedag_lint.ops`" in first.err
    assert "--vendor-ops" in first.err
    written = path.stat()
    assert cli("--fix").err == ""
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)


def test_findings_that_another_fix_settles_count_as_fixed(tree, cli):
    program = Path(__file__).parent.parent / "pipelines" / "programs" / "normalise_loader.py"
    tree({"a.py": program.read_bytes()})
    fixable = re.search(r"(\d+) fixable with --fix", cli().out)[1]
    assert f"Would fix {fixable} findings" in cli("--diff").err
    assert f"Fixed {fixable} findings" in cli("--fix").out


def test_nested_calls_settle_in_one_run(tree, cli, resizing):
    nested = resizing.replace("(img, (", "(cv2.flip(cv2.blur(img, (3, 3)), 1), (")
    path = tree({"a.py": nested + "\n\ndef g(img):\n    return cv2.flip(img, 0)\n"}) / "a.py"
    assert cli("--fix").code == 0
    assert path.read_text().count("ops.cv2.") == 4
    assert path.read_text().count("import") == 1
    assert cli("--diff").code == 0


def test_an_import_that_was_unused_before_stays(tree, cli, resizing):
    path = tree({"a.py": "import os\n" + resizing}) / "a.py"
    cli("--fix")
    assert path.read_text() == "import os\n" + FIXED


@pytest.mark.parametrize("group", [None, 1])
def test_a_fix_that_opens_the_way_to_another(tree, cli, renaming, group):
    renaming({"a": "b", "b": "c"}, group=group)
    path = tree({"m.py": "a + a\nb\n"}) / "m.py"
    assert "Fixed 3 findings, 0 left." in cli("--fix").out
    assert path.read_text() == "c + c\nc\n"


def test_fixes_that_never_settle_change_nothing(tree, cli, renaming):
    renaming({"a": "b", "b": "a"})
    path = tree({"m.py": "a\n"}) / "m.py"
    result = cli("--fix")
    assert (result.code, path.read_text()) == (1, "a\n")
    assert "did not settle" in result.err


@pytest.mark.parametrize("output_format", ["full", "concise", "json"])
def test_a_fix_that_breaks_the_syntax_is_refused_alone(tree, cli, renaming, output_format):
    renaming({"a": "b", "bad": "("})
    path = tree({"m.py": "a\nbad\na\n"}) / "m.py"
    result = cli("--fix", "--output-format", output_format)
    assert (result.code, path.read_text()) == (1, "b\nbad\nb\n")
    assert "the result would not parse" in result.out


def test_a_fix_that_the_encoding_cannot_spell(tree, cli, renaming):
    renaming({"a": "图"})
    path = tree({"m.py": "# coding: latin-1\na\n"}) / "m.py"
    assert "cannot be saved as iso8859-1" in cli("--fix").err
    assert path.read_text() == "# coding: latin-1\na\n"


def test_an_unsafe_fix_waits_to_be_asked_for(tree, cli, renaming):
    renaming({"a": "b"}, safe=False)
    path = tree({"m.py": "a\n"}) / "m.py"
    assert "1 fixable with --fix --unsafe-fixes" in cli("--fix").out
    assert path.read_text() == "a\n"
    assert cli("--fix", "--unsafe-fixes").code == 0
    assert path.read_text() == "b\n"


def test_a_fix_for_another_file_is_not_applied_to_this_one(tree, cli, monkeypatch):
    def check_module(module, *_):
        here = module.source.place(module.source.tree.body[0])
        there = here._replace(path=module.path.with_name("other.py"))
        fix = Fix("Rename", (Edit(there.start, there.end, "z"),))
        found = rule("CDL101").finding("`a`", there, fix=fix, anchor=here)
        return [found] if module.source.text == "a\n" else []

    monkeypatch.setattr("codedag_lint.checks.check_module", check_module)
    path = tree({"m.py": "a\n", "other.py": "b\n"}) / "m.py"
    assert "[*]" not in cli("--fix", "m.py").out
    assert path.read_text() == "a\n"


@posix
def test_mode_and_links_are_kept(tree, cli, resizing):
    root = tree({"real/a.py": resizing})
    os.chmod("real/a.py", 0o751)
    os.symlink("real/a.py", "link.py")
    cli("--fix", "link.py")
    assert os.readlink("link.py") == "real/a.py"
    assert (root / "real/a.py").read_text() == FIXED
    assert stat.S_IMODE(os.stat("real/a.py").st_mode) == 0o751
    assert os.listdir("real") == ["a.py"]


def test_a_read_only_file_is_named_and_the_others_are_fixed(tree, cli, resizing, monkeypatch):
    root = tree({"a.py": resizing, "b.py": resizing})
    os.chmod("a.py", 0o444)
    if os.access("a.py", os.W_OK):  # Root may write any file, so answer as for another user.
        monkeypatch.setattr(os, "access", lambda path, _mode: bool(os.stat(path).st_mode & 0o200))
    result = cli("--fix", "--fail-on", "error")
    assert result.code == 1
    assert "a.py was not changed: the file is read-only" in result.err
    assert "Fixed 1 finding, 1 left" in result.out
    assert [(root / name).read_text() for name in ("a.py", "b.py")] == [resizing, FIXED]


@pytest.mark.parametrize(
    ("failure", "code"), [(OSError(28, "No space left"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_write_that_fails_leaves_the_old_file(tree, cli, resizing, monkeypatch, failure, code):
    def fsync(descriptor):
        raise failure

    path = tree({"a.py": resizing}) / "a.py"
    monkeypatch.setattr(os, "fsync", fsync)
    assert cli("--fix", "--no-cache").code == code
    assert (path.read_text(), os.listdir()) == (resizing, ["a.py"])


def test_a_file_saved_during_the_run_is_not_overwritten(tree, cli, resizing, monkeypatch):
    path = tree({"a.py": resizing}) / "a.py"
    replace_source = run.replace_source

    def after_a_save(old, new):
        path.write_text("saved = True\n")
        replace_source(old, new)

    monkeypatch.setattr(run, "replace_source", after_a_save)
    assert "changed after it was read" in cli("--fix").err
    assert path.read_text() == "saved = True\n"


@pytest.mark.parametrize(
    "tool", [["git", "-c", "core.autocrlf=false", "apply"], ["patch", "-p1", "--binary"]]
)
def test_a_diff_applies_and_gives_what_fix_does(tree, cli, resizing, tool):
    if not shutil.which(tool[0]):
        pytest.skip(f"needs {tool[0]}")
    files = {
        "top.py": resizing.encode(),
        "pkg/sub/crlf.py": resizing.replace("\n", "\r\n").encode(),
        "pkg/cr.py": resizing.replace("\n", "\r").encode(),
        "pkg/with space é.py": resizing.rstrip().encode("utf-8-sig"),
        "pkg/latin.py": f"# coding: latin-1\n# é\f\n{resizing}".encode("latin-1"),
    }
    root = tree({f"{side}/{name}": data for side in "ab" for name, data in files.items()})
    result = cli("--diff", cwd=root / "a")
    assert result.code == 1
    assert "Would fix 5 findings in 5 files." in result.err
    assert {name: (root / "a" / name).read_bytes() for name in files} == files
    patch = result.out.encode(errors="surrogateescape")
    subprocess.run(tool, input=patch, cwd=root / "a", check=True)
    cli("--fix", "b")
    for name, data in files.items():
        assert (root / "a" / name).read_bytes() == (root / "b" / name).read_bytes() != data


def test_diff_exits_0_when_nothing_is_fixable(tree, cli, forking):
    tree({"a.py": forking})
    assert cli("--diff")[:2] == (0, "")


def test_diff_names_a_file_that_it_cannot_read(tree, cli):
    tree({"a.py": "def"})
    code, out, err = cli("--diff")
    assert (code, out) == (1, "")
    assert "CDL001" in err
