import json

import pytest


@pytest.fixture
def records(cli):
    """The JSON of a `--classify` run that succeeds."""

    def run(*args):
        result = cli("--classify", "--output-format", "json", *args)
        assert result.code == 0, result.err
        return json.loads(result.out)

    return run
