"""Each reader gives a result or one message, however its file has been saved or damaged.

`DAMAGE_ROUNDS=5000 pytest tests/damage/test_readers.py` fuzzes for longer.
"""

import json
import os
import random
import re
from pathlib import Path

import pytest

from codedag_lint.catalog.errors import PlanError
from codedag_lint.catalog.plan import read_plan
from codedag_lint.catalog.user_specs import configured_specs

ROUNDS = int(os.environ.get("DAMAGE_ROUNDS", 40))
SOURCE = (
    "# coding: utf-8\nimport cv2\n\n\ndef f(img):\n    img = cv2.blur(img, (3, 3))  # noqa: E501\n"
    "    return cv2.flip(img, 1)\n"
)
_CELLS = ["%matplotlib inline\nfiles = !ls\n", "%%time\nlen?\n", SOURCE]
FILES = {
    "main.py": SOURCE,
    "book.ipynb": json.dumps({
        "cells": [{"cell_type": "code", "source": text.splitlines(True)} for text in _CELLS],
        "metadata": {"kernelspec": {"language": "python"}},
    }, indent=1),
    "pyproject.toml": """\
[tool.codedag-lint]
select = ["CDL1"]
src = ["lib"]
extend-exclude = ["größe/**/{a,b}[0-9]"]
per-file-ignores = { "!main.py" = ["CDL103"] }
distributed = { "lib.sync" = "collective" }
target-torch = "2.4"
op-specs = "specs.toml"
baseline = "baseline.json"
fail-on = "error"
""",
    "specs.toml": """\
version = 1
[[op]]  # größe
source = "cv2.flip"
strategy = "StandardOp"
target_lib = "torch"
target_func = "flip"
parameters = ["src", "code"]
args_trans = { 0 = "cv2_hwc_to_bchw" }
arg_renames = { code = "dims" }
injected_kwargs = { mode = ["a", 1] }
output_rule = ["bchw_to_hwc", "to_numpy"]
fallback_condition = "lib.when"
notes = "mine"
""",
    "baseline.json": json.dumps({
        "version": 1,
        "findings": [{"path": "other.py", "code": "CDL101", "source": "x", "count": 1}],
    }, indent=1),
    ".gitignore": "# built\n/build/\n**/*.p[!y]\n!keep\\ \n",
    "apis.txt": "torch.distributed.all_reduce  # größe\nbarrier\n",
    "plan.json": json.dumps({
        "version": 1,
        "context_device_map": {"main->cv2.flip": "cuda:0"},
        "partition_device_map": {"0": "cpu"},
        "costs": "measured",
        "sites": [{"key": "main->cv2.flip", "filename": "main.py", "row": 7, "hash": "0"}],
        "transforms": [],
    }, indent=1),
}  # fmt: skip
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|\w+|.', re.DOTALL)
_VALUES = (
    *("[]", "{}", "[[]]", "[{}]", "true", "null", "-1", "1.5", "nan", "NaN", "1e999", "1979-05-27"),
    *("9" * 5000, "[" * 2000, '""', '" "', '"\\u0000"', '"a\\u0000b"', '"\\ud800"', '"\\n"'),
    *(
        '"."',
        '".."',
        '"~nobody"',
        '"*"',
        '"[z-a]"',
        '"{"',
        '"!"',
        '"a.*"',
        '"²"',
        '"a.b"',
        '"\\\\"',
    ),
    f'"{"x" * 5000}"',
    f'"{"9" * 5000}"',
)
_NOISE = (*"\0\r\n\f\x1a\x85\u2028\ufeff\\\"'#%!?()[]{}:,= \t\udcff", '"""', "\\\n", "\\r")


def damaged(text, rng):
    tokens = _TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        anywhere = rng.randrange(len(tokens))
        values = [at for at, token in enumerate(tokens) if token[:1] == '"' or token.isdigit()]
        roll = rng.random()
        if roll < 0.5 and values:
            tokens[rng.choice(values)] = rng.choice(_VALUES)
        elif roll < 0.8:
            at = rng.randint(0, len(tokens[anywhere]))
            tokens[anywhere] = tokens[anywhere][:at] + rng.choice(_NOISE) + tokens[anywhere][at:]
        elif roll < 0.95:
            tokens[anywhere] = rng.choice(["", rng.choice(tokens)])
        else:
            del tokens[anywhere + 1 :]
    return "".join(tokens).encode(errors="surrogateescape")


@pytest.fixture
def read(tree, cli):
    """Uses a file with these bytes. Gives the exit code and what is printed."""

    def run(name, data):
        tree({**FILES, name: data})
        if name == "plan.json":
            try:
                return 0, read_plan(name)
            except PlanError as error:
                return 2, str(error)
        flags = ("--classify", "--apis-file", name) if name == "apis.txt" else ()
        result = cli(*flags or ("--no-cache", "--fix", "--unsafe-fixes"))
        return result.code, result.out or result.err

    return run


@pytest.mark.parametrize("name", FILES)
def test_damage_gives_a_result_or_a_message(read, name):
    for seed in range(ROUNDS):
        code, said = read(name, damaged(FILES[name], random.Random(seed)))
        assert code in (0, 1) or (code == 2 and said), seed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", [name for name in FILES if name != "main.py"])
def test_as_windows_saves_it(read, name, encoding):
    clean = read(name, FILES[name].encode())
    assert clean[0] == 0
    spaced = "\r\n" + FILES[name].replace("\n", "  \r\n\r\n")
    assert read(name, spaced.encode(encoding)) == clean


def test_the_migration_api_finds_specs_through_a_config_in_utf_16(tree):
    tree({name: FILES[name].encode("utf-16") for name in ("pyproject.toml", "specs.toml")})
    assert [spec.source for spec in configured_specs(Path.cwd())] == ["cv2.flip"]


def test_each_key_that_names_a_file_is_a_flag_too(tree, cli):
    tree({name: FILES[name] for name in ("main.py", "specs.toml", "baseline.json")})
    flags = ("--op-specs", "specs.toml", "--baseline", "baseline.json")
    assert "the project's OpSpec" in cli(*flags).out
