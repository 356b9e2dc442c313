"""Jupyter notebooks."""

import json

import pytest

FUNCTION = "def f(img):\n    return cv2.resize(img, (8, 8))"


def notebook(*sources, language="python", **layout):
    """The first cell is Markdown, so code starts in cell 2."""
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["# 图 def ("]}]
    for source in sources:
        output = {"output_type": "stream", "name": "stdout", "text": ["cv2.resize(\n"]}
        lines = source.splitlines(keepends=True)
        cells.append({"cell_type": "code", "outputs": [output], "source": lines})
    metadata = {"kernelspec": {"language": language}}
    document = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, **{"indent": 1, **layout}).encode()


def cells(path):
    return ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"][1:]]


def test_a_finding_names_its_cell_and_the_row_in_it(tree, cli):
    tree({"n.ipynb": notebook("import cv2\n\n", "", FUNCTION)})
    assert cli().out.startswith("n.ipynb:cell 4:2:12: CDL101")
    (finding,) = json.loads(cli("--output-format", "json").out)
    assert (finding["cell"], finding["location"]) == (4, {"row": 2, "column": 12})


@pytest.mark.parametrize(
    "cell",
    [
        "%matplotlib inline",
        "!pip install 'a b' \\\n  c",
        "files = !ls (",
        "for i in range(3):\n    !echo don't",
        "cv2.resize?",
        "pip install torch",
        "%%bash\nfor f in *; do echo $f; done",
        "%%time\nx = 1",
        "x = (7\n% 2)",
        "await task",
    ],
)
def test_magics_are_passed_over_and_survive_a_fix(tree, cli, reported, cell):
    path = tree({"n.ipynb": notebook("import cv2", cell, FUNCTION)}) / "n.ipynb"
    assert reported() == ["n.ipynb:2:CDL101"]
    assert cli("--fix").code == 0
    assert cells(path)[1:] == [cell, FUNCTION.replace("cv2", "ops.cv2")]


def test_an_import_that_only_a_magic_uses_is_kept(tree, cli):
    path = tree({"n.ipynb": notebook("import cv2", FUNCTION, "%timeit cv2.foo()")}) / "n.ipynb"
    cli("--fix")
    assert cells(path)[0] == "import cv2\nfrom codedag_lint import ops"


@pytest.mark.parametrize("layout", [{}, {"indent": None}, {"indent": 4, "ensure_ascii": False}])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_fix_changes_only_the_lines_of_code(tree, cli, layout, newline):
    before = notebook("import cv2", FUNCTION, **layout).replace(b"\n", newline)
    path = tree({"n.ipynb": before}) / "n.ipynb"
    assert "+++ b/n.ipynb:cell 3" in cli("--diff").out
    assert cli("--fix").code == 0
    after = notebook("from codedag_lint import ops", FUNCTION.replace("cv2", "ops.cv2"), **layout)
    assert path.read_bytes() == after.replace(b"\n", newline)


def test_add_noqa(tree, cli, reported):
    path = tree({"n.ipynb": notebook("import cv2", FUNCTION)}) / "n.ipynb"
    cli("--add-noqa")
    assert cells(path)[1] == FUNCTION + "  # noqa: CDL101"
    assert reported() == []


def test_a_syntax_error_names_its_cell(tree, cli):
    tree({"n.ipynb": notebook("x = 1", "y = 2\nz = = 3")})
    assert cli().out.startswith("n.ipynb:cell 3:2:5: CDL001")


@pytest.mark.parametrize("data", [b"", notebook(), notebook("x <- c(1, 2) %>% f", language="R")])
def test_a_notebook_without_python_is_clean(tree, reported, data):
    tree({"n.ipynb": data})
    assert reported() == []


@pytest.mark.parametrize(
    "data",
    [
        "{",
        "[]",
        "[" * 100_000,
        '{"worksheets": []}',
        '{"cells": [1]}',
        '{"cells": [{"cell_type": "Code", "source": ""}]}',
        '{"cells": [{"cell_type": "code", "source": 1}]}',
    ],
    ids=lambda data: data[:20],
)
def test_a_broken_notebook_is_one_finding(tree, reported, data):
    tree({"n.ipynb": data})
    assert reported() == ["n.ipynb:1:CDL002"]
