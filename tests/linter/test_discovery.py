"""Which files a run takes."""

import json
import os
import shutil
import subprocess
import sys

import pytest

FILES = ("a.py", "gen/b.py", "src/a.py", "src/gen/c_pb2.py", "src/n.ipynb")


@pytest.fixture
def listed(tree, cli):
    def run(*args, **options):
        result = cli("--show-files", *args, **options)
        assert result.code == 0, result.err
        return result.out.splitlines()

    tree(dict.fromkeys([*FILES, "notes.txt", ".venv/x.py", "src/.ipynb_checkpoints/n.ipynb"], ""))
    return run


def test_sources_and_notebooks_are_found_once_each(listed):
    assert listed() == listed(".", "src", "./a.py", "src/../a.py") == list(FILES)


def test_a_suffix_may_be_in_capitals(tree, reported, resizing):
    cells = [{"cell_type": "code", "source": resizing}]
    tree({"A.PY": resizing, "B.IPYNB": json.dumps({"cells": cells})})
    assert reported() == ["A.PY:5:CDL101", "B.IPYNB:5:CDL101"]


def test_paths_in_files_mean_the_same_in_the_c_locale(tree, cli, resizing):
    config = '[tool.codedag-lint]\nexclude = ["été"]\nbaseline = "données.json"'
    tree({"pyproject.toml": config, ".gitignore": "généré/", "à.py": resizing})
    tree({"été/a.py": "(", "généré/a.py": "("})
    cli("--write-baseline")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "codedag_lint", "--no-cache"]
    done = subprocess.run(command, env=os.environ | ascii_only, capture_output=True, check=False)
    assert done.stdout.startswith(b"No findings. The baseline accepts 1 more."), done


def test_a_named_file_is_linted_whatever_its_name(listed):
    assert listed("notes.txt", ".venv/x.py") == [".venv/x.py", "notes.txt"]


@pytest.mark.parametrize(
    ("pattern", "left_out"),
    [
        ("gen", {"gen/b.py", "src/gen/c_pb2.py"}),
        ("./gen", {"gen/b.py"}),
        ("src/gen/", {"src/gen/c_pb2.py"}),
        ("src\\gen", {"src/gen/c_pb2.py"}),
        ("*_pb2.py", {"src/gen/c_pb2.py"}),
        ("src/**/*.py", {"src/a.py", "src/gen/c_pb2.py"}),
        ("{a,b}.py", {"a.py", "src/a.py", "gen/b.py"}),
    ],
)
def test_exclude_patterns(listed, pattern, left_out):
    assert set(FILES) - set(listed("--extend-exclude", pattern)) == left_out
    named = listed("--extend-exclude", pattern, "--force-exclude", *FILES)
    assert set(FILES) - set(named) == left_out
    assert listed("--extend-exclude", pattern, *FILES) == list(FILES)


def test_exclude_replaces_the_defaults(tree, listed):
    tree({"pyproject.toml": '[tool.codedag-lint]\nexclude = ["src", "gen"]'})
    assert listed() == [".venv/x.py", "a.py"]


def test_dist_is_left_out_only_where_it_is_not_source(tree, listed):
    tree({"dist/app/x.py": "", "src/dist/comm.py": ""})
    assert set(listed()) - set(FILES) == {"src/dist/comm.py"}
    assert listed("--extend-exclude", "dist") == list(FILES)


def test_a_project_inside_an_excluded_name_is_still_linted(tree, listed):
    root = tree({"dist/[p]/a.py": "", "dist/[p]/gen/b.py": ""}) / "dist/[p]"
    flags = ["--force-exclude", "--extend-exclude", "gen/*"]
    assert listed(*flags, "a.py", "gen/b.py", cwd=root) == ["a.py"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    "ignores",
    [
        {".gitignore": "gen/"},
        {".gitignore": "/gen\n/a.py"},
        {".gitignore": "*.py\n!src/a.py"},
        {".gitignore": "gen/\n!gen/b.py"},
        {".gitignore": "*\n!*/\n!a.py"},
        {".gitignore": "/*\n!/src"},
        {".gitignore": "*.py\n!src/"},
        {".gitignore": "src/**\n!src/a.py"},
        {".gitignore": "src/**\n!src/gen/\n!*_pb2.py"},
        {".gitignore": "src/*\n!src/gen"},
        {".gitignore": "*.py", "src/.gitignore": "!a.py"},
        {".gitignore": "*.py", "src/.gitignore": "!gen"},
        {".gitignore": "gen", "src/.gitignore": "!gen"},
        {".gitignore": b"\xef\xbb\xbfa.py\r\n# \xe9\r\n[\r\n!\r\n\\\r\nb.py  \r\n"},
        {".gitignore": "**/gen/*.py\n/**/n.*"},
        {".gitignore": "[^a].py\n\\a.p?\n\\*.ipynb"},
        {".git/info/exclude": "a.py"},
    ],
    ids=str,
)
def test_gitignore_agrees_with_git(tree, listed, ignores):
    subprocess.run(["git", "init", "-q"], check=True)
    tree(ignores)
    command = [
        "git",
        "-c",
        f"core.excludesFile={os.devnull}",
        "ls-files",
        "-o",
        "--exclude-standard",
    ]
    by_git = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    expected = [name for name in FILES if name in by_git]
    assert listed() == expected
    assert listed("src") == [name for name in expected if name.startswith("src/")]
    assert listed("--no-respect-gitignore") == list(FILES)


def test_what_git_ignores_is_linted_when_named(tree, listed):
    tree({".git/HEAD": "", ".gitignore": "gen/\na.py"})
    assert listed("gen", "a.py") == ["a.py", "gen/b.py"]


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_links_neither_loop_nor_double_a_file(listed):
    os.symlink(".", "loop")
    os.symlink("src/a.py", "alias.py")
    assert listed() == list(FILES)


def test_no_files_is_a_clean_run(tree, cli):
    result = cli()
    assert result.code == 0
    assert "No Python files" in result.err
    assert cli("--output-format", "json").out == "[]\n"
