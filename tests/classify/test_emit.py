"""`--emit-tests`. The written tests are run for real, on two gloo ranks."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from codedag_lint.catalog.distributed import apis
from codedag_lint.reporting.classification_tests import gloo_tests

WRITTEN = Path("out/test_gloo_apis.py")

pytestmark = pytest.mark.usefixtures("tree")


def titles(text):
    return re.findall(r"^def test_(\w+)", text, re.M)


def test_every_template_passes_and_a_broken_collective_fails(cli, tree):
    tree({"apis.txt": "\n".join(apis())})
    assert cli("--apis-file", "apis.txt", "--emit-tests", "out").code == 0
    text = WRITTEN.read_text()
    count = len(set(titles(text)))
    assert count == len(titles(text)) > 90
    body = re.search(r"def test_all_reduce\(rank\):\n(.*?)\n\n", text, re.S)[1]
    broken = (
        "@on_two_ranks\ndef test_broken(rank):\n"
        f"    dist.all_reduce = lambda tensor, op: None\n{body}\n\n\nif __name__"
    )
    WRITTEN.write_text(text.replace("if __name__", broken))
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    command = [sys.executable, "-m", "pytest", "-q", "out"]
    out = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    assert f"1 failed, {count} passed" in out, out
    assert "::test_broken" in out and "expected [5, 3]" in out


def test_each_public_function_has_a_test_or_a_reason():
    functions = [
        api.name for api in apis().values() if api.form == "function" and api.name.count(".") == 2
    ]
    left_out = gloo_tests(functions, "").left_out
    assert [name for name, reason in left_out.items() if "no template" in reason] == []


def test_an_api_newer_than_the_installed_torch_gets_no_test():
    name = "torch.distributed.all_gather_single"
    assert gloo_tests([name], "2.9").left_out == {name: "torch 2.9 does not have it"}
    assert gloo_tests([name], "2.13").covered == [name]


def test_a_tree_gets_tests_for_what_it_uses_and_none_of_its_text(cli, tree):
    source = """
        import torch.distributed as dist
        def payload_wrapper(): dist.barrier()
        payload_wrapper(), dist.all_reduce(1), dist.payload_reduce(1), dist.reduce_multigpu(1)
        """
    tree({'payload"""\nimport payload #.py': source})
    result = cli("--classify", ".", "dist.payload", "--emit-tests", "out")
    text = WRITTEN.read_text()
    assert titles(text) == ["all_reduce", "barrier"]
    assert "payload" not in text
    assert "No test for `torch.distributed.reduce_multigpu`: torch removed it in 2.2." in result.err
    assert "No test for `torch.distributed.payload_reduce`" in result.err


def test_a_users_file_is_kept_and_a_second_run_adds_nothing(cli, tree):
    tree({str(WRITTEN): "mine"})
    for _ in range(2):
        result = cli("--classify", "barrier", "--emit-tests", "out")
        assert result.out == "barrier:不涉及\n"
        assert "is left as it is" in result.err
    assert WRITTEN.read_text() == "mine"
    assert sorted(os.listdir("out")) == ["test_gloo_apis.py", "test_gloo_apis_2.py"]


def test_a_link_is_not_written_through(cli):
    WRITTEN.parent.mkdir()
    WRITTEN.symlink_to("elsewhere.py")
    assert cli("--classify", "barrier", "--emit-tests", "out").code == 0
    assert not Path("out/elsewhere.py").exists()


def test_no_apis_no_folder(cli):
    assert "No tests to write." in cli("--emit-tests", "out").err
    assert not Path("out").exists()


def test_a_file_in_place_of_the_folder(cli, tree):
    tree({"out": ""})
    result = cli("--classify", "barrier", "--emit-tests", "out")
    assert result == (2, "", "error: --emit-tests: Cannot write to out: it is a file.\n")
