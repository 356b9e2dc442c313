"""What each output format prints."""

import json
import os
import re
import subprocess

import pytest

from codedag_lint.reporting.terminal import Style

NO_USES = "torch.distributed uses: 0 reduction, 0 data movement, 0 control."


@pytest.fixture
def project(tree, resizing, forking):
    return tree({"a.py": resizing, "b.py": resizing, "pkg/c.py": forking})


def test_concise(project, cli):
    *findings, count, fixable, uses = cli("--output-format", "concise").out.splitlines()
    assert [line.split()[:2] for line in findings] == [
        ["a.py:5:12:", "CDL101"],
        ["b.py:5:12:", "CDL101"],
        ["pkg/c.py:6:16:", "CDL103"],
    ]
    assert ["[*]" in line for line in findings] == [True, True, False]
    assert count == "3 findings (1 error, 2 advice)."
    assert fixable == "[*] 2 fixable with --fix."
    assert uses == NO_USES


def test_full_shows_the_source_and_the_rewrite(project, cli):
    lines = cli("a.py").out.splitlines()
    assert lines[0].endswith("[advice: migratable-call]")
    assert lines[1:3] == [
        "   5 |     return cv2.resize(img, (8, 8))",
        "     |            ^^^^^^^^^^^^^^^^^^^^^^^",
    ]
    assert "     +     return ops.cv2.resize(img, (8, 8))" in lines


def test_carets_line_up_under_tabs_and_wide_characters(tree, cli):
    tree({"a.py": "if a:\n\t图像 = = 1\n"})
    assert cli().out.splitlines()[1:3] == ["   2 |     图像 = = 1", "     |            ^"]


def test_a_very_long_line_is_cut_around_the_place(tree, cli):
    tree({"a.py": "a = 1; " * 2000 + "here = = 1" + "; b" * 2000})
    _, line, carets, *_ = cli().out.splitlines()
    assert len(line) < 200
    assert line[: carets.index("^")].endswith("here = ")


def test_the_closing_line_counts_distributed_uses(tree, cli):
    source = "import torch.distributed as d\nd.all_reduce(x)\nd.broadcast(x, 0)\nd.get_rank()\n"
    tree({"a.py": source, "b.py": source + "d.reduce(x, 0)"})
    uses = "torch.distributed uses: 3 reduction, 2 data movement, 2 control."
    assert cli() == (0, f"No findings.\n{uses}\n", "")


def test_statistics(project, cli):
    result = cli("--statistics")
    assert result.code == 1
    assert result.out.splitlines()[:2] == [
        "2  CDL101  [*] migratable-call",
        "1  CDL103  [ ] cuda-in-worker",
    ]
    rows = json.loads(cli("--statistics", "--output-format", "json").out)
    assert rows[0] == {"code": "CDL101", "name": "migratable-call", "count": 2, "fixable_count": 2}


def test_json(project, cli):
    advice, _, error = json.loads(cli("--output-format", "json").out)
    assert list(advice) == [
        *("code", "name", "severity", "message", "filename"),
        *("location", "end_location", "related", "fix"),
    ]
    assert advice["end_location"] == {"row": 5, "column": 35}
    assert advice["fix"]["applicability"] == "safe"
    assert (error["severity"], error["filename"], error["fix"]) == ("error", "pkg/c.py", None)
    assert {tuple(each) for each in error["related"]} == {("message", "filename", "location")}


def test_the_edits_in_json_make_the_fix(project, cli, resizing):
    (finding,) = json.loads(cli("a.py", "--output-format", "json").out)
    lines = resizing.splitlines(keepends=True)

    def offset(position):
        return len("".join(lines[: position["row"] - 1])) + position["column"] - 1

    text = resizing
    for edit in reversed(finding["fix"]["edits"]):
        start, end = offset(edit["location"]), offset(edit["end_location"])
        text = text[:start] + edit["content"] + text[end:]
    assert "from codedag_lint import ops\n" in text
    assert text.endswith("    return ops.cv2.resize(img, (8, 8))\n")


def test_stdout_is_json_alone_when_fixing(project, cli):
    left = json.loads(cli("--fix", "--output-format", "json").out)
    assert [finding["code"] for finding in left] == ["CDL103"]


def test_github(project, cli):
    advice, _, error = cli("--output-format", "github").out.splitlines()
    assert advice.startswith(
        "::notice title=codedag-lint (CDL101 migratable-call),file=a.py,"
        "line=5,endLine=5,col=12,endColumn=35::a.py:5:12: CDL101 "
    )
    assert error.startswith("::error ")


def test_sarif(project, tree, cli):
    tree({"z é.py": "x = [1}"})
    document = json.loads(cli("--output-format", "sarif").out)
    assert document["version"] == "2.1.0"
    (run,) = document["runs"]
    results, rules = run["results"], run["tool"]["driver"]["rules"]
    assert [result["level"] for result in results] == ["note", "note", "error", "error"]
    assert all(rules[result["ruleIndex"]]["id"] == result["ruleId"] for result in results)
    assert ["fixes" in result for result in results] == [True, True, False, False]
    assert results[-1]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "z%20%C3%A9.py", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 1, "startColumn": 7, "endLine": 1, "endColumn": 8},
    }
    assert "'}}' does not match opening parenthesis '['" in results[-1]["message"]["text"]
    assert not [rule["id"] for rule in rules if ".md)" in rule["help"]["markdown"]]


@pytest.mark.parametrize("name", ["a.ipynb", "A.IPYNB"])
def test_the_rows_of_a_cell_are_not_given_as_those_of_the_file(tree, cli, resizing, name):
    cells = [{"cell_type": "code", "source": text} for text in ("x = 1", resizing)]
    tree({name: json.dumps({"cells": cells, "metadata": {}, "nbformat": 4})})
    assert cli().out.startswith(f"{name}:cell 2:5:12: ")
    (result,) = json.loads(cli("--output-format", "sarif").out)["runs"][0]["results"]
    assert result["message"]["text"].startswith("Cell 2, line 5: ")
    assert "fixes" not in result


def test_code_in_a_sarif_message_is_not_a_link(tree, cli):
    tree({"a.py": "import torch.distributed as d\nif d.get_rank() == roots[0](1):\n  d.barrier()"})
    (result,) = json.loads(cli("--output-format", "sarif").out)["runs"][0]["results"]
    assert r"roots\[0\](1)" in result["message"]["text"]


def test_services_get_paths_from_the_top_of_the_repository(project, tree, cli, monkeypatch):
    tree({".git/HEAD": ""})
    monkeypatch.chdir(project / "pkg")
    assert ",file=pkg/c.py," in cli("--output-format", "github").out
    (run,) = json.loads(cli(".", "../a.py", "--output-format", "sarif").out)["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert [place["artifactLocation"]["uri"] for place in places] == ["a.py", "pkg/c.py"]
    assert run["originalUriBaseIds"]["%SRCROOT%"]["uri"] == f"{project.as_uri()}/"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names")
@pytest.mark.parametrize("output_format", ["full", "concise", "json", "github", "sarif"])
def test_names_and_source_stay_text(tree, cli, resizing, output_format):
    source = resizing.replace("8))", "8))  # \x1b[2J \u202e \x07")
    tree({"a\n::error::b,c=%0A\x1b[31m.py": source, "::warning::.py": source})
    out = cli("--output-format", output_format).out
    assert all(line.isprintable() for line in out.split("\n"))
    commands = [line for line in out.split("\n") if line.lstrip().startswith("::")]
    if output_format == "github":
        assert [line.split()[0] for line in commands] == ["::notice", "::notice"]
        assert r"file=a%0A%3A%3Aerror%3A%3Ab%2Cc=%250A\x1b[31m.py," in out
    else:
        assert commands == []


@pytest.mark.parametrize("output_format", ["full", "concise", "github"])
def test_no_text_is_a_command_to_a_runner(tree, cli, resizing, output_format):
    source = resizing.replace("8))", "8))  # ##[error]a ###vso[task.complete] ##teamcity[b]")
    tree({"##[group].py": source, "##vso[a].py": "a = '##vso' ##\f[b]\ndef"})
    out = cli("--output-format", output_format).out
    assert not re.search(r"##\w*\[", out)
    assert r"##\x5bgroup].py" in out


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names")
def test_a_diff_applies_whatever_the_files_are_called(tree, cli, resizing):
    names = ["a b.py", 'a "\\\n+++ b.py', "a\N{ZERO WIDTH NON-JOINER}图.py", "\x1b[2J.py"]
    root = tree(dict.fromkeys(names, resizing))
    patch = cli("--diff").out
    assert patch.replace("\n", "").replace("\t", "").isprintable()
    subprocess.run(["git", "apply"], input=patch.encode(), check=True)
    assert all("ops.cv2.resize" in (root / name).read_text() for name in names)


def test_colour_changes_nothing_else(project, cli, monkeypatch):
    plain = cli().out
    monkeypatch.setenv("FORCE_COLOR", "1")
    coloured = cli().out
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == plain != coloured
    assert "\x1b" not in cli("--output-format", "json").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert cli().out == plain


def test_forced_colour_does_not_spoil_a_patch(project, cli, monkeypatch):
    plain = cli("--diff").out
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert cli("--diff").out == plain


@pytest.mark.parametrize(
    ("variables", "coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_in_a_terminal(monkeypatch, variables, coloured):
    class Terminal:
        def isatty(self):
            return True

    for name, value in {"TERM": "xterm", **variables}.items():
        monkeypatch.setenv(name, value)
    assert Style.of(Terminal()).coloured == coloured
