"""`# noqa` and `--add-noqa`."""

import pytest

CALL = "cv2.resize(img, (8, 8))"


@pytest.mark.parametrize(
    ("comment", "silences"),
    [
        ("# noqa", True),
        ("#NOQA", True),
        ("# noqa: CDL101", True),
        ("# noqa:E501,CDL101", True),
        ("# noqa: E501 CDL101 because it is tiny", True),
        ("# noqa: migratable-call", True),
        ("# type: ignore  # noqa: CDL101", True),
        ("# noqa: E501", False),
        ("# noqa: CDL10", False),
        ("# noqa: CDL1011", False),
        ("# noqa:", False),
        ("# noqatar", False),
        ("; note = '# noqa'", False),
        ("# codedag-lint: noqa", False),
    ],
)
def test_on_a_line(tree, reported, resizing, comment, silences):
    tree({"a.py": resizing.replace(CALL, f"{CALL}  {comment}")})
    assert reported() == ([] if silences else ["a.py:5:CDL101"])


@pytest.mark.parametrize(
    ("line", "silences"),
    [
        ("# codedag-lint: noqa", True),
        ("# codedag-lint: noqa: CDL101", True),
        ("# flake8: noqa", True),
        ("# flake8: noqa: E501", False),
        ("# ruff: noqa", False),
        ("# noqa", False),
        ("'''\n# codedag-lint: noqa\n'''", False),
    ],
)
def test_for_a_file(tree, reported, resizing, line, silences):
    tree({"a.py": f"{resizing}{line}\n"})
    assert reported() == ([] if silences else ["a.py:5:CDL101"])


def test_a_silenced_call_is_not_fixed(tree, cli, resizing):
    source = resizing.replace(CALL, f"{CALL}  # noqa: CDL101")
    path = tree({"a.py": source}) / "a.py"
    assert cli("--fix").code == 0
    assert path.read_text() == source


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (CALL, f"{CALL}  # noqa: CDL101"),
        (f"{CALL}   ", f"{CALL}  # noqa: CDL101"),
        (f"{CALL}  # small", f"{CALL}  # small  # noqa: CDL101"),
        (f"{CALL}  # noqa: E501 (a URL)", f"{CALL}  # noqa: E501, CDL101 (a URL)"),
        ("cv2.resize(\n img, (8, 8))", "cv2.resize(  # noqa: CDL101\n img, (8, 8))"),
        (f"{CALL}, \\\n 1", f"{CALL}, \\\n 1  # noqa: CDL101"),
        (f"{CALL}, '''a\nb'''", f"{CALL}, '''a\nb'''  # noqa: CDL101"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_add_noqa(tree, cli, reported, resizing, before, after, newline):
    def saved(code):
        return resizing.replace(CALL, code).replace("\n", newline).encode()

    path = tree({"a.py": saved(before)}) / "a.py"
    assert cli("--add-noqa") == (0, "", "Added 1 noqa comment.\n")
    assert path.read_bytes() == saved(after)
    assert reported() == []
    assert cli("--add-noqa").err == "Added 0 noqa comments.\n"


def test_add_noqa_silences_a_whole_chain(tree, cli, reported, resizing):
    steps = "img = cv2.flip(img, 1)\n    img = cv2.blur(img, (3, 3))\n    return"
    tree({"a.py": resizing.replace("return", steps)})
    assert cli("--add-noqa").code == 0
    assert reported() == []


def test_add_noqa_names_the_files_that_it_cannot_read(tree, cli):
    path = tree({"a.py": "def"}) / "a.py"
    result = cli("--add-noqa")
    assert result.code == 1
    assert "CDL001" in result.err
    assert path.read_text() == "def"
