import json

import pytest


@pytest.fixture
def lint(tree, cli):
    """Lints `main.py`, or `paths`, and returns the findings. A string is the text of `main.py`."""

    def run(files, *options, paths=("main.py",)):
        tree({"pyproject.toml": "", **({"main.py": files} if isinstance(files, str) else files)})
        result = cli(*paths, "--no-cache", "--output-format", "json", *options)
        assert result.code in (0, 1), result.err
        return json.loads(result.out)

    return run


@pytest.fixture
def marked(lint, tmp_path):
    """Holds that a rule reports exactly the lines that end in `# !`, and returns its findings."""

    def run(rule, files, paths=(".",)):
        findings = lint(files, "--select", rule, paths=paths)
        expected = {
            (path.name, row)
            for path in tmp_path.rglob("*.py")
            for row, line in enumerate(path.read_text().splitlines(), 1)
            if line.endswith("# !")
        }
        found = [(f["filename"].rpartition("/")[2], f["location"]["row"]) for f in findings]
        assert sorted(found) == sorted(expected)
        return findings

    return run
