"""`[tool.codedag-lint]`, the flags that override it, and the choice of rules."""

import pytest

from codedag_lint.cli.arguments import parse_arguments
from codedag_lint.cli.files import resolver_for
from codedag_lint.linter import settings

HEADER = "[tool.codedag-lint]\n"


@pytest.fixture
def configured(tree, resizing, forking):
    def write(table=""):
        files = {"advice.py": resizing, "pkg/error.py": forking, "broken.py": "def"}
        return tree({**files, "pyproject.toml": HEADER + table})

    return write


def codes(findings):
    return " ".join(sorted(finding[-3:] for finding in findings))


@pytest.mark.parametrize(
    ("table", "flags", "expected"),
    [
        ("", "", "001 101 103"),
        ('select = ["CDL103"]', "", "001 103"),
        ('select = ["cuda-in-worker"]', "", "001 103"),
        ("select = []", "", "001"),
        ('ignore = ["CDL1"]', "", "001"),
        ('ignore = ["ALL"]', "", "001"),
        ('ignore = ["syntax-error"]', "", "101 103"),
        ('select = ["CDL103"]\nextend-select = ["CDL101"]', "", "001 101 103"),
        ('select = ["CDL101"]\nignore = ["CDL1"]', "", "001 101"),
        ('select = ["CDL101"]\nignore = ["CDL101"]', "", "001"),
        ('select = ["CDL103"]', "--select CDL101", "001 101"),
        ('ignore = ["CDL101"]', "--select CDL101", "001 101"),
        ('ignore = ["CDL101"]', "--extend-select CDL101", "001 101 103"),
        ('ignore = ["CDL101"]', "--ignore CDL103", "001"),
        ('ignore = ["CDL101"]', "--isolated", "001 101 103"),
        ("", "--ignore CDL101,CDL001 --ignore CDL103", ""),
        ('per-file-ignores = { "pkg/*" = ["CDL1"] }', "", "001 101"),
        ('per-file-ignores = { "error.py" = ["CDL103"] }', "", "001 101"),
        ('per-file-ignores = { "**/{advice,error}.py" = ["ALL"] }', "", "001"),
        ('per-file-ignores = { "!pkg/**" = ["CDL1"] }', "", "001 103"),
        ("", "--per-file-ignores pkg/*:CDL101,CDL103,broken.py:CDL001", "101"),
    ],
)
def test_selection(configured, reported, table, flags, expected):
    configured(table)
    assert codes(reported(*flags.split())) == expected


@pytest.mark.parametrize(
    ("selector", "enabled"),
    [
        ("CDL", False),
        ("CDL1", False),
        ("CDL106", True),
        ("migration-candidate", True),
        ("ALL", True),
    ],
)
def test_an_opt_in_rule_must_be_named(tree, selector, enabled):
    path = tree({}) / "a.py"
    chosen = resolver_for(parse_arguments(["--select", selector])).for_file(path)
    assert ("CDL106" in chosen.codes_for(path)) == enabled


def test_each_file_obeys_the_nearest_config(tree, reported, resizing):
    root = tree(
        {
            "pyproject.toml": HEADER + 'ignore = ["CDL101"]',
            "own/pyproject.toml": HEADER,
            "other/pyproject.toml": "[tool.ruff]",
            "fixture/pyproject.toml": "not [ toml",
            **{f"{folder}/a.py": resizing for folder in (".", "own", "other", "fixture")},
        }
    )
    assert reported() == ["own/a.py:5:CDL101"]
    assert reported(cwd=root / "other") == []


def test_patterns_start_from_the_config(configured, reported):
    root = configured('per-file-ignores = { "pkg/error.py" = ["CDL103"] }')
    assert reported(cwd=root / "pkg") == []


@pytest.mark.parametrize("header", ["", HEADER])
def test_a_named_config(configured, tree, reported, header):
    configured('ignore = ["CDL101"]')
    tree({"lint.toml": header + 'ignore = ["CDL103"]'})
    assert codes(reported("--config", "lint.toml")) == "001 101"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(configured, reported, encoding):
    text = (HEADER + 'ignore = ["CDL1"]  # é\n').replace("\n", "\r\n")
    (configured() / "pyproject.toml").write_bytes(text.encode(encoding))
    assert codes(reported()) == "001"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "selct = []", "Unknown key `selct`. Did you mean `select`?"),
        (HEADER + "per_file_ignores = {}", "Did you mean `per-file-ignores`?"),
        (HEADER + "zzz = 1", "The keys are"),
        (HEADER + 'select = ["CDL1O1"]', "Unknown rule `CDL1O1`. Did you mean `CDL1"),
        (HEADER + 'ignore = ["cuda-in-workers"]', "Did you mean `cuda-in-worker`?"),
        (HEADER + 'per-file-ignores = { a = ["E501"] }', "Unknown rule `E501`"),
        (HEADER + 'select = "CDL101"', "Expected a list"),
        (HEADER + 'force-exclude = "yes"', "Expected true or false"),
        (HEADER + 'fail-on = "errors"', "Did you mean `error`?"),
        (HEADER + "target-torch = 2.10", "as text"),
        (HEADER + "version = 2\nnew-key = 1", "reads version 1"),
        (HEADER + "select = [", "not valid TOML"),
        (HEADER + "select =\xa0[]", "a no-break space (U+00A0)"),
        (HEADER + "fail-on = \u201cerror\u201d", "a left double quotation mark"),
        ("[tool.codedag_lint]", "must be the table [tool.codedag-lint]"),
    ],
)
def test_a_bad_config_exits_2_and_names_the_cause(tree, cli, text, message):
    tree({"pyproject.toml": text, "a.py": ""})
    code, out, err = cli()
    assert (code, out) == (2, "")
    assert "pyproject.toml" in err
    assert message in err


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], (2, 4)), (["--target-torch", "2.10.0+cu128"], (2, 10)), (["--isolated"], (9, 9))],
)
def test_the_checks_are_told_the_target_torch(tree, cli, monkeypatch, flags, expected):
    tree({"pyproject.toml": HEADER + 'target-torch = "2.4"', "a.py": ""})
    seen = []

    def check_module(module, options, silenced):
        seen.append(options.target_torch)
        return []

    monkeypatch.setattr("codedag_lint.checks.check_module", check_module)
    monkeypatch.setattr(settings, "installed_torch", lambda: (9, 9))
    cli(*flags)
    assert seen == [expected]


def test_the_installed_torch_is_read_from_disk(tree, monkeypatch):
    root = tree({"torch/version.py": "__version__ = '2.11.0+cpu'\nraise SystemExit"})
    monkeypatch.syspath_prepend(root)
    assert settings.installed_torch.__wrapped__() == (2, 11)


@pytest.mark.parametrize("prefix", ["VIRTUAL_ENV", "CONDA_PREFIX", ".venv"])
def test_a_linter_that_is_installed_apart_reads_the_users_torch(tree, monkeypatch, prefix):
    root = tree({f"{prefix}/lib/python3.12/site-packages/torch/version.py": "__version__ = '2.5'"})
    with monkeypatch.context() as patch:
        patch.setattr("sys.path", [])
        patch.setattr("os.environ", {prefix: str(root / prefix)})
        assert settings.installed_torch.__wrapped__() == (2, 5)
