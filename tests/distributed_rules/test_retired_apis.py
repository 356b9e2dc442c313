import pytest

from codedag_lint.analysis.distributed import retired
from codedag_lint.catalog.distributed import apis, lookup

BOTH = "removed-api,deprecated-api"
TARGETS = [(1, 13), *((2, minor) for minor in range(15))]


@pytest.mark.parametrize(
    ("target", "code", "expected"),
    [
        ("2.1", "dist.all_gather_multigpu(a, b)", ["CDL222"]),
        ("2.2", "dist.all_gather_multigpu(a, b)", ["CDL221"]),
        ("2.2", "from torch.distributed import reduce_multigpu", ["CDL221"]),
        ("2.2", "import torch.distributed.deprecated as old\nold.barrier()", ["CDL221"]),
        ("2.12", "dist.all_gather_into_tensor(a, b)", []),
        ("2.13", "torch.distributed.all_gather_into_tensor(a, b)", ["CDL222"]),
    ],
)
def test_the_target_decides(lint, target, code, expected):
    program = f"import torch\nimport torch.distributed as dist\n{code}\n"
    findings = lint(program, "--select", BOTH, "--target-torch", target)
    assert [finding["code"] for finding in findings] == expected


def test_the_cache_holds_the_target(tree, reported):
    tree({"main.py": "import torch.distributed as dist\ndist.reduce_scatter_tensor(a, b)\n"})
    assert reported("--target-torch", "2.12") == []
    assert reported("--target-torch", "2.13") == ["main.py:2:CDL222"]


def test_without_torch_the_newest_counts(lint, monkeypatch):
    monkeypatch.setattr("codedag_lint.linter.settings.installed_torch", lambda: None)
    assert lint("import torch.distributed as dist\ndist.gather_into_tensor(a, b)\n")


def test_without_torch_a_name_that_older_ones_lack_is_an_unsafe_fix(fixed, monkeypatch):
    monkeypatch.setattr("codedag_lint.linter.settings.installed_torch", lambda: None)
    body = "dist.all_gather_into_tensor(a, b)\ndist.all_reduce(a, dist.reduce_op.MAX)\n"
    text, (left,) = fixed(BOTH, body)
    assert text == body.replace("reduce_op", "ReduceOp")
    assert "needs torch 2.13" in left["fix"]["message"]
    assert "all_gather_single" in fixed(BOTH, body, "--unsafe-fixes")[0]


@pytest.mark.parametrize("target", TARGETS)
def test_a_replacement_exists_in_the_target(target):
    for api in apis().values():
        if new := lookup(retired.replacement(api, target)):
            assert (new.added or ()) <= target
            assert not retired.is_deprecated(new, target)


IMPORTED = "from torch.distributed import {0}\n{0}(a, b)\n{0}(c, d)"


@pytest.mark.parametrize(
    ("target", "before", "after"),
    [
        ("2.4", "dist._all_gather_base(a, b)", "dist.all_gather_into_tensor(a, b)"),
        ("2.14", "dist._all_gather_base(a,  # out\n b)", "dist.all_gather_single(a,  # out\n b)"),
        ("2.4", IMPORTED.format("_reduce_scatter_base"), IMPORTED.format("reduce_scatter_tensor")),
        (
            "2.4",
            "from torch.distributed import reduce_op as op\nop.SUM",
            "from torch.distributed import ReduceOp as op\nop.SUM",
        ),
        ("2.4", "dist.broadcast_multigpu([t], 0)", "dist.broadcast(t, 0)"),
        ("2.4", "dist.broadcast_multigpu([a, b], 0)", None),
        ("2.4", "dist.all_reduce_coalesced(tensors)", None),
        ("2.14", "dist.checkpoint.save_state_dict(state, writer)", None),
        ("2.14", "dist.nn.functional.all_reduce(t)", None),
    ],
)
def test_fix(fixed, target, before, after):
    text, left = fixed(BOTH, f"{before}\n", "--target-torch", target)
    assert (text, len(left)) == (f"{after or before}\n", after is None)


def test_fallbacks(cases):
    cases(
        BOTH,
        """
        NEW = torch.__version__ >= "2.0"
        def f(a, b):
            if hasattr(dist, "all_gather_into_tensor"):
                return
            dist._all_gather_base(a, b)
        def g(a, b):
            if not NEW:
                dist.all_reduce_multigpu(a)
        try:
            from torch.distributed import reduce_scatter_single as scatter
        except ImportError:
            from torch.distributed import _reduce_scatter_base as scatter
        scatter(a, b)
        gather = getattr(dist, "all_gather_single", None) or dist._all_gather_base
        TRACED = {dist._all_gather_base: "gather"}
        if rank == 0:
            dist._all_gather_base(a, b)  # !
    """,
    )
