"""Programs whose outcome on two real gloo ranks is known."""

import csv
from pathlib import Path

import pytest

CASES = Path(__file__).with_name("cases")
PROGRAMS = CASES.parents[1] / "distributed" / "programs"


def rows(folder, key, *outcomes):
    table = csv.DictReader((folder / "truth.tsv").read_text().splitlines(), delimiter="\t")
    chosen = [row for row in table if row["outcome"] in outcomes]
    return pytest.mark.parametrize("row", chosen, ids=lambda row: row[key])


@pytest.fixture
def run(warm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def simulate(path, launch):
        nodes = 2 if launch in ("two-nodes", "LOCAL_RANK=0-on-both") else 1
        flags = "--isolated", "--ranks", 2, "--nodes", nodes, "--output-format", "json"
        return warm("--simulate", path, *flags)

    return simulate
