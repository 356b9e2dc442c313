"""The cache spares work and never changes an answer."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

import codedag_lint
from codedag_lint.analysis.words import WordIndex
from codedag_lint.catalog.book import rule_book
from codedag_lint.catalog.finding import Place, Position, Severity
from codedag_lint.catalog.rules import rule
from codedag_lint.linter.checking import Checker
from codedag_lint.linter.stamps import Stamps
from codedag_lint.linter.stored import dump_finding, load_finding

CACHE = Path(".codedag_lint_cache")
THROUGH_HELPER = "from helper import lib\n\n\ndef f(img):\n    return lib.resize(img, (8, 8))\n"


def settle():
    """A file is cached only once a further write would be sure to change its times."""
    while any(Stamps().of(str(path)) is None for path in Path().rglob("*.py")):
        time.sleep(0.02)


@pytest.fixture
def checked(monkeypatch):
    """The names of the files that were analysed."""
    names, check = [], Checker.check

    def spy(self, path, *args, **options):
        names.append(path.name)
        return check(self, path, *args, **options)

    monkeypatch.setattr(Checker, "check", spy)
    return names


@pytest.fixture
def warm(cli, checked):
    def run(*args):
        settle()
        first = cli(*args)
        checked.clear()
        assert cli(*args) == first
        assert checked == []
        return first

    return run


@pytest.mark.parametrize("output_format", ["full", "json", "sarif"])
def test_a_hit_prints_what_a_miss_does(tree, warm, resizing, forking, output_format):
    uses = "import torch.distributed as d\nd.barrier()"
    tree({"a.py": resizing, "b.py": forking, "c.py": "def", "d.py": uses})
    assert warm("--output-format", output_format).code == 1
    assert (CACHE / ".gitignore").read_text() == "*\n"


def test_an_edit_that_keeps_size_and_time_is_seen(tree, warm, reported, checked, resizing):
    tree({"a.py": resizing, "b.py": ""})
    warm()
    before = os.stat("a.py")
    tree({"a.py": resizing.replace("cv2", "own")})
    if os.name == "posix":
        os.utime("a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reported() == []
    assert checked == ["a.py"]


@pytest.mark.parametrize("helper", [{}, {"helper.py": "lib = None"}, {"helper.py": "def"}])
def test_a_change_in_an_imported_file_is_seen(tree, warm, reported, helper):
    tree({"a.py": THROUGH_HELPER, **helper})
    assert warm("a.py").code == 0
    tree({"helper.py": "import cv2 as lib"})
    assert reported("a.py") == ["a.py:5:CDL101"]


def test_a_rounding_is_seen_at_the_end_of_a_walk_that_two_files_share(tree, warm, cli):
    user = "import cv2, numpy, middle\ndef f(x): middle.on(cv2.blur(numpy.float32(x), (3, 3)))"
    middle = "import last\ndef on(x): last.end(x)"
    tree({"a.py": user, "b.py": user, "middle.py": middle, "last.py": "def end(x): x * 2"})
    before = warm("a.py", "b.py")
    tree({"last.py": "def end(x): x > 2"})
    assert before != cli("a.py", "b.py") == cli("a.py", "b.py", "--no-cache")


def test_a_new_caller_is_seen(tree, warm, reported, forking):
    dataset, _, loader = forking.partition("loader = ")
    tree({"data.py": dataset})
    assert warm("data.py").code == 0
    tree({"train.py": f"from torch.utils.data import DataLoader\nfrom data import Data\n{loader}"})
    assert reported("data.py") == reported("data.py", "--no-cache") == ["data.py:6:CDL103"]


def test_a_new_caller_is_seen_after_a_run_on_other_files(tree, warm, reported, forking):
    dataset, _, loader = forking.partition("loader = ")
    tree({"data.py": dataset, "other.py": dataset.replace("class Data", "class Other")})
    assert warm().code == 0
    tree({"train.py": f"from torch.utils.data import DataLoader\nfrom data import Data\n{loader}"})
    warm("other.py")
    assert reported("data.py") == ["data.py:6:CDL103"]


def test_a_hit_searches_no_file(tree, warm, cli, forking, monkeypatch):
    tree({"data.py": forking.partition("loader = ")[0]})
    warm()
    tree({"unrelated.py": ""})
    first = warm("data.py")
    monkeypatch.delattr(WordIndex, "names")
    assert cli("data.py") == first


def test_edits_do_not_make_the_cache_grow(tree, warm):
    sizes = []
    for number in range(4):
        tree({"a.py": THROUGH_HELPER, "helper.py": f"lib = {number}"})
        warm("a.py")
        (entries,) = CACHE.glob("*.json")
        sizes.append(len(json.loads(entries.read_text())["facts"]))
    assert len(set(sizes)) == 1


def test_a_new_project_root_is_seen(tree, warm, reported):
    tree({"sub/deep/a.py": THROUGH_HELPER, "helper.py": "import cv2 as lib"})
    assert warm().code == 1
    tree({"sub/setup.cfg": ""})
    assert reported() == reported("--no-cache") == []


@pytest.mark.parametrize(
    "line", ['ignore = ["CDL103"]', 'target-torch = "1.9"', 'vendor-ops = "v"', 'src = ["lib"]']
)
def test_a_change_of_config_is_seen(tree, warm, cli, checked, line):
    tree({"a.py": "", "pyproject.toml": "[tool.codedag-lint]"})
    warm()
    tree({"pyproject.toml": f"[tool.codedag-lint]\n{line}"})
    cli()
    assert checked == ["a.py"]


@pytest.mark.parametrize("name", ["__init__.py", "rules/ops/README.md"])
def test_a_change_of_the_linter_or_its_rule_book_is_seen(tree, tmp_path_factory, name):
    package = tmp_path_factory.mktemp("tool") / "codedag_lint"
    shutil.copytree(Path(codedag_lint.__file__).parent, package)
    shutil.copytree(rule_book(), package / "rules", dirs_exist_ok=True)
    tree({"a.py": "def"})

    def run():
        command = [sys.executable, "-m", "codedag_lint"]
        environment = {**os.environ, "PYTHONPATH": str(package.parent)}
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    settle()
    run()
    (entries,) = CACHE.glob("*.json")
    entries.write_text(entries.read_text().replace("Invalid syntax", "From the cache"))
    assert "From the cache" in run()
    with open(package / name, "a") as file:
        file.write("\n")
    assert "Invalid syntax" in run()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "[]",
        lambda text: json.dumps({**json.loads(text), "facts": []}),
        lambda text: json.dumps({**json.loads(text), "facts": [["a\0", "b"]] * 99}),
        lambda text: text.replace('"needs":"', '"needs":"-f'),
        lambda text: text.replace("CDL101", "CDL999"),
    ],
)
def test_a_damaged_cache_is_a_miss(tree, warm, cli, resizing, damage):
    tree({"a.py": resizing})
    first = warm()
    (entries,) = CACHE.glob("*.json")
    entries.write_text(damage(entries.read_text()))
    assert cli() == first


def test_fix_never_applies_a_cached_edit(tree, warm, cli, resizing):
    path = tree({"a.py": resizing}) / "a.py"
    warm()
    (entries,) = CACHE.glob("*.json")
    entries.write_text(entries.read_text().replace("ops", "damaged"))
    cli("--fix")
    assert "return ops.cv2.resize" in path.read_text()


def test_diff_leaves_no_trace_of_its_fixes(tree, cli, reported, resizing):
    tree({"a.py": resizing})
    settle()
    cli("--diff")
    assert reported() == ["a.py:5:CDL101"]


def test_no_cache_and_an_unusable_folder(tree, reported, resizing):
    tree({"a.py": resizing, "file": ""})
    settle()
    assert reported("--no-cache") == reported("--cache-dir", "file/sub") == ["a.py:5:CDL101"]
    assert sorted(os.listdir()) == ["a.py", "file"]


def test_runs_at_the_same_time(tree, cli, resizing):
    tree({f"m{number}.py": resizing for number in range(12)})
    settle()
    expected = cli("--no-cache").out
    command = [sys.executable, "-m", "codedag_lint"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [run.communicate()[0] for run in runs] == [expected] * 3
    (entries,) = CACHE.glob("*.json")
    assert len(json.loads(entries.read_text())["files"]) == 12
    assert not list(CACHE.glob("*.tmp"))
    assert cli().out == expected


def test_a_folder_that_could_not_be_hidden_from_git_is_made_again(tree, cli, resizing):
    def full_disk(path, _data):
        path.touch()
        raise OSError("No space left on device")

    tree({"a.py": resizing})
    settle()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", full_disk)
        first = cli()
    assert cli() == first
    assert (CACHE / ".gitignore").read_text() == "*\n"


def test_a_finding_comes_back_with_every_field():
    place = Place(Path("a.py").absolute(), Position(1, 2), Position(3, 4))
    found = rule("batchable-tail").finding("Stale", place, anchor=place, subject=place)
    found = replace(found, severity=Severity.ERROR)
    assert load_finding(json.loads(json.dumps(dump_finding(found)))) == found
