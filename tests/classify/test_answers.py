"""`--classify API...`: the lines that it prints, and the names that it takes."""

import os
import subprocess
import sys

import pytest

APIS = ["torch.distributed.all_reduce", "torch.distributed.broadcast", "torch.distributed.barrier"]
LINES = f"{APIS[0]}:涉及\n{APIS[1]}:不涉及\n{APIS[2]}:不涉及\n"

pytestmark = pytest.mark.usefixtures("tree")


def test_prints_one_exact_line_for_each_api(cli):
    assert cli("--classify", *APIS) == (0, LINES, "")


def test_english_answers_keep_spelling_order_and_repeats(cli):
    result = cli("--classify", "--lang", "en", "send", "dist.reduce", "send")
    assert result == (0, "send:non-numeric\ndist.reduce:numeric\nsend:non-numeric\n", "")


@pytest.mark.parametrize(
    ("typed", "resolved", "kind"),
    [
        ("all_reduce", "all_reduce", "reduction"),
        ("dist.all_gather()", "all_gather", "data-movement"),
        ("distributed.barrier", "barrier", "control"),
        ("torch.distributed.distributed_c10d.reduce_scatter", "reduce_scatter", "reduction"),
        ("dist.nn.all_reduce", "nn.functional.all_reduce", "reduction"),
        ("funcol.broadcast", "_functional_collectives.broadcast", "data-movement"),
        ("dist.group.WORLD.allreduce", "ProcessGroup.allreduce", "reduction"),
        ("dist._tensor.device_mesh.init_device_mesh", "init_device_mesh", "control"),
        ("dcp.save", "checkpoint.save", "data-movement"),
        ("fully_shard", "fsdp.fully_shard", "reduction"),
        ("FSDP", "fsdp.FullyShardedDataParallel", "reduction"),
        ("all_reduce_multigpu", "all_reduce_multigpu", "reduction"),
        ("ReduceOp.SUM", "ReduceOp.SUM", "control"),
    ],
)
def test_spellings_lead_to_the_table(records, typed, resolved, kind):
    [record] = records(typed)
    assert (record["api"], record["resolved"]) == (typed, f"torch.distributed.{resolved}")
    assert (record["class"], record["basis"]) == (kind, "table")


def test_model_wrappers_outside_the_package_are_known(cli):
    result = cli("--classify", "DDP", "DistributedDataParallel", "nn.SyncBatchNorm")
    assert result == (0, "DDP:涉及\nDistributedDataParallel:涉及\nnn.SyncBatchNorm:涉及\n", "")


def test_a_name_of_another_library_is_guessed_and_not_renamed(records):
    [record] = records("hvd.allreduce")
    assert (record["resolved"], record["basis"]) == ("hvd.allreduce", "name")
    assert record["numeric"]


def test_a_guess_is_owned_up_to_on_stderr(cli):
    result = cli("--classify", "dist.all_reduc")
    assert (result.code, result.out) == (0, "dist.all_reduc:不涉及\n")
    assert "the default. Did you mean `torch.distributed.all_reduce`?" in result.err


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["missing.py"], "is not a file, a folder or an API name"),
        (["no/such"], "is not a file, a folder or an API name"),
        (["apis.txt"], "use --apis-file"),
        (["trainig"], "Did you mean `training`?"),
        (["barrier", "--output-format", "sarif"], "table, json or csv"),
        (["barrier", "--torch-source", "training"], "no torch/distributed/__init__.py"),
    ],
)
def test_bad_usage(cli, tree, args, message):
    tree({"apis.txt": "barrier", "training/a.py": ""})
    result = cli("--classify", *args)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_an_api_wins_over_a_folder_of_its_name(cli, tree):
    tree({"reduce/a.py": "import torch\ntorch.distributed.barrier()"})
    assert cli("--classify", "reduce").out == "reduce:涉及\n"
    assert cli("--classify", "./reduce").out.startswith("reduce/a.py:2:1: ")


@pytest.mark.parametrize(
    ("console", "written"), [("ascii", "utf-8"), ("cp1252", "utf-8"), ("gbk", "gbk")]
)
def test_a_console_that_is_not_utf8(console, written):
    command = [sys.executable, "-m", "codedag_lint", "--classify", *APIS]
    environment = os.environ | {"PYTHONIOENCODING": console}
    result = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert result.stdout == LINES.encode(written)


def test_torch_is_read_and_never_imported():
    program = (
        "import sys; from codedag_lint.cli.main import main;"
        "main(['--classify', '--output-format', 'table', 'allreduce_hook']);"
        "sys.exit('torch' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert b"reduction  source" in result.stdout
