"""Fixtures that run `--simulate` without paying for `import torch` each time."""

import json
import os
import subprocess
import sys
import textwrap
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
PRELUDE = """\
import os, sys, time
import torch
import torch.distributed as dist
dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
"""


class Run(NamedTuple):
    code: int
    out: str
    #: With JSON output, this has what the script prints.
    err: str

    @property
    def findings(self):
        assert self.code in (0, 1), self.err
        return json.loads(self.out)

    @property
    def names(self):
        return [finding["name"] for finding in self.findings]


@pytest.fixture(scope="session")
def warm(tmp_path_factory):
    """Runs the command with these words, in the current folder."""
    folder = tmp_path_factory.mktemp("warm")
    numbers = count()
    variables = {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    with subprocess.Popen(
        # As a file, it would be taken for the user's code.
        [sys.executable, "-c", Path(__file__).with_name("warm.py").read_text()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | variables,
        text=True,
    ) as server:

        def run(*words, **variables):
            # New files for each run, which nothing that is left of another can write to.
            number = next(numbers)
            paths = {name: str(folder / f"{number}.{name}") for name in ("out", "err")}
            request = {"words": list(map(str, words)), "cwd": os.getcwd(), "variables": variables}
            print(json.dumps(request | paths), file=server.stdin, flush=True)
            code = int(server.stdout.readline())
            return Run(code, *(Path(path).read_text(errors="replace") for path in paths.values()))

        yield run
        # Its stdin does not end while a fork of this process lives, such as a loader's worker.
        server.kill()


@pytest.fixture
def simulate(warm, tree):
    """Simulates `main.py`, with JSON output. A string is its text."""

    def run(files, *flags, ranks=2, **variables):
        tree({"pyproject.toml": "", **({"main.py": files} if isinstance(files, str) else files)})
        words = "--simulate", "main.py", "--ranks", ranks, "--output-format", "json", *flags
        return warm(*words, **variables)

    return run


@pytest.fixture
def on_ranks(simulate):
    """The same, for code that follows `PRELUDE`."""

    def run(body, *flags, **options):
        return simulate(PRELUDE + textwrap.dedent(body), *flags, **options)

    return run
