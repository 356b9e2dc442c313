"""Programs whose outcome on two real gloo ranks is known, and the examples of the rules' pages."""

import csv
import json
import re
from pathlib import Path

import pytest

from codedag_lint.catalog.rules import all_rules

CASES = Path(__file__).with_name("cases")
ROWS = list(csv.DictReader((CASES / "truth.tsv").read_text().splitlines(), delimiter="\t"))
#: Programs that finish on gloo, though their fault can be seen in a run.
SILENT = {
    "bad/async_handle_dropped.py": "handle-never-waited",
    "bad/device_from_global_rank.py": "missing-device",
    "bad/gather_list_multiplied.py": "aliased-outputs",
    "bad/sampler_given_local_rank.py": "sampler-overlap",
    "bad/sampler_never_reseeded.py": "sampler-repeats",
    "bad/train_through_module.py": "replica-drift",
}


def cases(wanted):
    return pytest.mark.parametrize("row", list(filter(wanted, ROWS)), ids=lambda row: row["case"])


@pytest.fixture
def run(warm, tree):
    def simulate(row, *flags):
        nodes = 2 if row["launch"] == "LOCAL_RANK=0-on-both" else 1
        flags = "--isolated", "--ranks", 2, "--nodes", nodes, *flags
        return warm("--simulate", CASES / row["case"], *flags)

    return simulate


@cases(lambda row: row["case"].startswith("good/"))
def test_a_correct_program_prints_what_it_does_on_gloo(row, run):
    result = run(row, "--quiet")
    assert result.code == 0, result
    printed = filter(None, json.loads(row["observed_stdout"]))
    assert sorted(result.out.splitlines()) == sorted(printed)


@cases(lambda row: row["outcome"] in ("hang", "error"))
def test_a_hang_or_an_error_is_one_finding_near_its_cause(row, run):
    result = run(row, "--output-format", "json")
    (finding,) = result.findings
    assert result.code == 1
    assert finding["name"] != "rank-stalled"
    path, _, cause = row["expect_at"].partition(":")
    places = [each for each in (finding, *finding["related"]) if each["filename"].endswith(path)]
    assert min(abs(each["location"]["row"] - int(cause)) for each in places) <= 2


@cases(lambda row: row["case"] in SILENT)
def test_a_silent_fault(row, run):
    assert run(row, "--output-format", "json").names == [SILENT[row["case"]]]


@pytest.mark.parametrize(
    "rule", [rule for rule in all_rules() if rule.simulated], ids=lambda rule: rule.name
)
def test_the_examples_of_a_page(rule, warm, tree):
    """Each opens with the command that runs it."""
    assert rule.code.startswith("CDL3")
    for heading, expected in (("Flagged", {rule.name}), ("Accepted", set())):
        section = rule.page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
        for example in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
            tree({"train.py": example})
            words = example.splitlines()[0].removeprefix("# codedag-lint").split()
            assert set(warm(*words, "--isolated", "--output-format", "json").names) == expected
