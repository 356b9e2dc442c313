"""Runs `--verify` on small programs whose operations are the user's own."""

import json
import textwrap

import pytest

from codedag_lint.tracing import scripts
from tests.verify.warm import Launcher

# Resolving a device imports torch, which takes seconds, and NumPy-only targets do not use it.
_WITHOUT_TORCH = """
from codedag_lint.ops import _devices

_devices.resolve = str
"""


@pytest.fixture(autouse=True)
def _no_chosen_device(monkeypatch):
    for name in ("CODEDAG_DEVICE", "CODEDAG_CHECKPOINTS", "PYTHONHASHSEED", "RANK"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def _launcher(tmp_path_factory):
    launcher = Launcher(tmp_path_factory.mktemp("warm"))
    yield launcher
    launcher.close()


@pytest.fixture
def warm(request, monkeypatch):
    """Runs are forks of an interpreter that has imported torch, unless the test is `cold`."""
    if "cold" not in request.fixturenames:
        monkeypatch.setattr(scripts, "launch", request.getfixturevalue("_launcher"))


@pytest.fixture
def cold(tree, monkeypatch):
    """Runs are new interpreters, as they are for a user, but they do without torch."""
    folder = tree({"custom/sitecustomize.py": _WITHOUT_TORCH}) / "custom"
    monkeypatch.setenv("PYTHONPATH", str(folder))


@pytest.fixture
def ported(tree, warm):
    """Writes main.py, and a plan that replaces functions of `steps` with those of `ports`.

    Each is given as `name=(original, port)`, with an expression of `x` or a function's body.
    """

    def function(name, body):
        body = textwrap.dedent(body) if "\n" in body else f"return {body}"
        return f"def {name}(x, out=None):\n{textwrap.indent(body, '    ')}\n"

    def write(script, device="cpu", **steps):
        modules = [
            "import numpy as np\ncalls = []\n"
            + "".join(function(name, pair[side]) for name, pair in steps.items())
            for side in (0, 1)
        ]
        spec = '[[op]]\nsource = "steps.{0}"\ntarget_lib = "ports"\ntarget_func = "{0}"\n'
        keys = {f"steps.{name}": device for name in steps}
        return tree(
            {
                "pyproject.toml": '[tool.codedag-lint]\nop-specs = "specs.toml"\n',
                "specs.toml": "".join(map(spec.format, steps)),
                "steps.py": modules[0],
                "ports.py": modules[1],
                "plan.json": json.dumps({"context_device_map": keys}),
                "main.py": script,
            }
        )

    return write


@pytest.fixture
def verify(cli, warm):
    """The JSON report for main.py."""

    def run(*options, plan="plan.json"):
        given = ("--plan", plan) if plan else ()
        result = cli("--verify", "main.py", *given, "--output-format", "json", *options)
        assert result.code in (0, 1), result.err
        report = json.loads(result.out)
        assert result.code == (0 if report["match"] else 1)
        return report | {"log": result.err}

    return run
