"""The table, JSON and CSV."""

import csv
import io

import pytest

from codedag_lint.reporting.terminal import width

USE = "import torch.distributed as dist\nprint('é', dist.reduce(1))"

pytestmark = pytest.mark.usefixtures("tree")


def test_the_table_has_the_three_classes_in_line(cli):
    out = cli("--classify", "reduce", "send", "barrier", "scan", "--output-format", "table").out
    assert out.splitlines() == [
        "API      Answer  Class          Basis  Evidence",
        "reduce   涉及    reduction      table",
        "send     不涉及  data-movement  table",
        "barrier  不涉及  control        table",
        "scan     涉及    reduction      name   scan",
    ]
    assert len({width(line.partition("table")[0]) for line in out.splitlines()[1:4]}) == 1


def test_json_of_a_use(tree, records):
    tree({"a.py": USE})
    assert records("a.py", "--lang", "en") == [
        {
            "api": "torch.distributed.reduce",
            "resolved": "torch.distributed.reduce",
            "answer": "numeric",
            "numeric": True,
            "class": "reduction",
            "basis": "table",
            "evidence": [],
            "filename": "a.py",
            "cell": None,
            "location": {"row": 2, "column": 12},
            "use": "call",
            "wrappers": [],
        }
    ]


def test_csv_has_a_bom_and_crlf(cli):
    assert cli("--classify", "reduce", "--output-format", "csv").out == (
        "\ufeffapi,resolved,answer,class,basis,evidence\r\n"
        "reduce,torch.distributed.reduce,涉及,reduction,table,\r\n"
    )


@pytest.mark.parametrize("name", ["=1+1.py", "+a.py", "-a.py", "@a.py", " =a.py", '=a,"b".py'])
def test_no_csv_cell_is_a_formula(cli, tree, name):
    tree({name: USE})
    out = cli("--classify", "barrier", ".", "--output-format", "csv").out
    api, use = csv.DictReader(io.StringIO(out.removeprefix("\ufeff")))
    assert (api["filename"], use["filename"], use["row"]) == ("", f"'{name}", "2")


@pytest.mark.parametrize(("output_format", "lines"), [("table", 2), ("csv", 2), (None, 1)])
def test_control_characters_in_a_file_name_are_spelled_out(cli, tree, output_format, lines):
    tree({"a\n\x1b[2J.py": USE})
    out = cli("--classify", *(["--output-format", output_format] if output_format else [])).out
    assert "a\\n\\x1b[2J.py" in out
    assert out.count("\n") == lines


def test_nothing_found_is_still_a_document(cli, records):
    assert records(".") == []
    assert cli("--classify", "--output-format", "csv").out.startswith("\ufeffapi,")
    assert cli("--classify", "--output-format", "table")[:2] == (0, "")
