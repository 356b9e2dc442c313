"""Each program under programs/ does on two real gloo ranks what truth.tsv says that it does."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PROGRAMS = HERE / "programs"
ROWS = list(csv.DictReader((PROGRAMS / "truth.tsv").read_text().splitlines(), delimiter="\t"))
RUNNABLE = [row for row in ROWS if row["outcome"] != "source-only"]
# Only a program that should hang gets a short wait, so a busy machine fails no other.
SHORT_WAIT, LONG_WAIT = 2, 90
STUCK = re.compile(r"timed out|timeout", re.IGNORECASE)


def _run(folder):
    jobs = [
        {
            "path": str(PROGRAMS / row["program"]),
            "launch": row["launch"],
            "patience": SHORT_WAIT if row["outcome"] == "hang" else LONG_WAIT,
        }
        for row in RUNNABLE
    ]
    (folder / "jobs.json").write_text(json.dumps(jobs))
    variables = {
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "OMP_NUM_THREADS": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    command = [sys.executable, HERE / "launch.py", folder]
    subprocess.run(command, env=os.environ | variables, check=True, timeout=540)


def _agrees(row, status, printed, errors):
    match row["outcome"]:
        case "fine":
            return status == "finished" and printed == row["intended"]
        case "warns":
            return status == "finished" and printed == row["intended"] and row["evidence"] in errors
        case "wrong":
            same_length = printed.count(";") == row["intended"].count(";")
            return status == "finished" and printed not in ("", row["intended"]) and same_length
        case "crash":
            return status == "failed" and row["evidence"] in errors
        case "hang":
            return status == "failed" and STUCK.search(errors)
    return False


def test_programs_do_what_the_table_says(tmp_path):
    """One test for all of them, so that parallel workers do not each run every program."""
    _run(tmp_path)
    surprises = []
    for number, row in enumerate(RUNNABLE):
        status, out, errors = (
            (tmp_path / str(number) / name).read_text() for name in ("status", "stdout", "stderr")
        )
        printed = ";".join(sorted(out.splitlines()))
        if not _agrees(row, status, printed, errors):
            surprises.append(f"{row['program']}: {status}, printed {printed!r}\n{errors[-600:]}")
    assert not surprises, "\n".join(surprises)


def test_the_table_lists_every_program():
    found = [*PROGRAMS.glob("*/*.py"), *PROGRAMS.glob("*/*/main.py")]
    assert sorted(found) == sorted(PROGRAMS / row["program"] for row in ROWS)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["program"])
def test_a_faulty_program_has_one_mark_and_a_correct_one_none(row):
    path = PROGRAMS / row["program"]
    marks = []
    for file in path.parent.glob("*.py") if path.name == "main.py" else [path]:
        source = file.read_text()
        compile(source, file, "exec")
        marks += re.findall(r"# expect: [a-z0-9-]+$", source, re.MULTILINE)
    faulty = row["program"].startswith("faulty/")
    assert len(marks) == faulty
    assert (row["outcome"] != "fine") == faulty
