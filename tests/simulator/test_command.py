"""The flags, the output and the files of `--simulate`."""

import ast
import json
from pathlib import Path

import pytest

from codedag_lint import simulator
from codedag_lint.analysis.source import SourceText
from codedag_lint.catalog.rules import all_rules
from codedag_lint.linter.noqa import Noqa
from codedag_lint.simulator import launching
from codedag_lint.simulator.job import SimulationError

HANG = "dist.recv(torch.ones(1), 1 - rank)"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "needs --ranks"),
        ("--ranks 0", "--ranks"),
        ("--ranks 3 --nodes 2", "cannot be spread evenly"),
        ("--ranks 2 --rank 1", "--rank needs --backend fake"),
        ("--ranks 2 --rank 2 --backend fake", "from 0 to 1"),
        ("--ranks 2 --timeout -1", "--timeout"),
        ("--ranks 513", "The limit is 512 ranks"),
        ("--ranks 2 --out main.py", "is a file"),
        ("--ranks 2 --out mine", "is not from `--simulate`"),
    ],
)
def test_bad_usage(flags, words, cli, tree):
    tree({"main.py": "", "mine/simulation.json": "{}"})
    code, out, err = cli("--simulate", "main.py", "--isolated", *flags.split())
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert words in err


def test_memory_is_checked_before_forking(cli, tree, monkeypatch):
    tree({"main.py": ""})
    monkeypatch.setattr(launching, "free_memory", lambda: 1 << 30)
    result = cli("--simulate", "main.py", "--isolated", "--ranks", 64)
    assert result.code == 2 and "the limit here is 9." in result.err


def test_a_script_that_is_not_distributed(simulate):
    result = simulate("x = 1")
    assert (result.code, result.findings) == (0, [])
    assert "never uses torch.distributed" in result.err
    assert not Path("codedag-out").exists()


def test_a_script_that_does_not_parse(simulate):
    (finding,) = simulate("x = 1\ndef f(:\n").findings
    assert "SyntaxError" in finding["message"] and finding["location"]["row"] == 2


@pytest.mark.parametrize(
    ("comment", "flags"),
    [("  # noqa: CDL301", ()), ("  # noqa: rank-deadlock", ()), ("", ("--ignore", "CDL3"))],
)
def test_a_silenced_hang_is_not_taken_for_a_clean_run(comment, flags, on_ranks):
    result = on_ranks(HANG + comment, *flags)
    assert (result.code, result.findings) == (0, [])
    assert "did not run to its end" in result.err


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.name)
def test_noqa_takes_every_name(rule):
    source = SourceText(Path("main.py"), f"x = 1  # noqa: {rule.name}\n")
    assert Noqa(source).silences(rule.code, 1)


def test_a_silenced_crash_still_fails(on_ranks):
    result = on_ranks("1 / 0  # noqa")
    assert (result.code, result.findings) == (1, [])


def test_the_formats_of_the_linter(on_ranks):
    assert on_ranks(HANG, "--output-format", "github").out.startswith("::error ")
    (run,) = json.loads(on_ranks(HANG, "--output-format", "sarif").out)["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["CDL301"]


def test_the_summary(on_ranks):
    body = """
        for _ in range(3):
            dist.all_reduce(torch.ones(10))
        dist.broadcast(torch.ones(2, dtype=torch.uint8), 0)
        rank and dist.barrier()  # <script>
    """
    result = on_ranks(body, "--output-format", "full", "--out", "reports")
    assert "main.py:8 all_reduce reduction 0, 1 3 240 B" in " ".join(result.out.split())
    sites = json.loads(Path("reports/simulation.json").read_text())["call_sites"]
    assert [(s["row"], s["class"], s["ranks"], s["count"], s["bytes"]) for s in sites[1:]] == [
        (8, "reduction", [0, 1], 3, 240),
        (9, "data-movement", [0, 1], 1, 4),
        (10, "control", [1], 1, 0),
    ]
    page = Path("reports/simulation.html").read_text()
    assert all(words in page for words in ("CDL305", "rank 1", "never returned", "&lt;script&gt;"))
    assert on_ranks("", "--out", "reports").code == 0


def test_a_call_in_a_library_is_named_after_what_the_script_calls(on_ranks, tree):
    library = """
        import dataclasses, torch.distributed as dist
        def timed(function):
            def wrapped_fn(): function()
            return wrapped_fn
        @timed
        def step(): dist.barrier()
        @dataclasses.dataclass
        class Arguments:
            def __post_init__(self): dist.barrier()
    """
    tree({"site-packages/engine.py": library})
    body = "sys.path.append('site-packages')\nimport engine\nengine.step()\nengine.Arguments()"
    out = on_ranks(body, "--output-format", "full").out
    assert "barrier in step" in out and "barrier in Arguments" in out


def test_a_torch_that_cannot_be_served(monkeypatch):
    from codedag_lint.simulator import internals

    internals.check()
    monkeypatch.delattr("torch._C._dispatch_get_all_op_names")
    with pytest.raises(SimulationError, match=r"cannot serve torch .* `torch._C._dispatch_get_all"):
        internals.check()


def dotted_names(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Attribute():
                yield ast.unparse(node)
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names):
                yield from (f"{module}.{alias.name}" for alias in names)
            case ast.Constant(str(text)) if " " not in text:
                yield text


def test_private_names_of_torch_are_used_in_one_place():
    found = [
        f"{path.name}: {name}"
        for path in Path(simulator.__file__).parent.rglob("*.py")
        if path.parent.name != "internals"
        for name in dotted_names(ast.parse(path.read_text(encoding="utf-8")))
        if name.startswith(("torch.", "dist."))
        and any(part[:1] == "_" and part[-2:] != "__" for part in name.split("."))
    ]
    assert found == []
