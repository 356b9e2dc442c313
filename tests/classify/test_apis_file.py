"""`--apis-file`, in the forms in which people save one."""

import codecs

import pytest

LIST = "# 规约 ops\ntorch.distributed.all_reduce\n\n  dist.broadcast\t# comm only\nbarrier"
ANSWERS = "torch.distributed.all_reduce:涉及\ndist.broadcast:不涉及\nbarrier:不涉及\n"
CRLF = LIST.replace("\n", "\r\n")

FILES = {
    "plain": LIST.encode(),
    "bom": CRLF.encode("utf-8-sig"),
    "bom before a name": LIST.partition("\n")[2].encode("utf-8-sig"),
    "cr": LIST.replace("\n", "\r").encode(),
    "utf-16": CRLF.encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + CRLF.encode("utf-16-be"),
    "utf-16 without a mark": CRLF.encode("utf-16-le"),
    "gbk": CRLF.encode("gbk"),
    "full-width comments": LIST.replace("#", "\uff03").replace("\t", "\u3000").encode(),
    "pasted from a list": b"\"torch.distributed.all_reduce\",\n'dist.broadcast',\n`barrier`\n,\n",
}


@pytest.mark.parametrize("form", FILES)
def test_every_form_gives_the_same_lines(cli, tree, form):
    tree({"apis.txt": FILES[form]})
    assert cli("--classify", "--apis-file", "apis.txt") == (0, ANSWERS, "")


def test_stdin_follows_the_arguments(cli, tree):
    assert cli("--apis-file", "-", "reduce", stdin=LIST).out == f"reduce:涉及\n{ANSWERS}"


def test_an_empty_list_does_not_scan_the_folder(cli, tree):
    tree({"apis.txt": "# none\n", "a.py": "import torch\ntorch.distributed.barrier()"})
    assert cli("--apis-file", "apis.txt") == (0, "", "warning: apis.txt lists no API.\n")


@pytest.mark.parametrize("line", [b"send recv", b"all_\xffreduce", b"a\x1b[2Jb", b"x" * 5000])
def test_a_line_that_is_no_name_is_refused_by_number(cli, tree, line):
    tree({"apis.txt": b"barrier\r\n" + line})
    result = cli("--apis-file", "apis.txt")
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("error: apis.txt:2: ")
    assert "\x1b" not in result.err and len(result.err) < 300


@pytest.mark.parametrize("path", ["missing.txt", "."])
def test_a_list_that_cannot_be_read(cli, tree, path):
    result = cli("--apis-file", path)
    assert result.code == 2
    assert result.err.startswith(f"error: Cannot read {path}: ")
