"""Fixtures for every test folder."""

import io
import json
import os
import sys
import textwrap
from typing import NamedTuple

import pytest

from codedag_lint.cli.main import main

# With several threads, torch reports whichever of a kernel's errors comes first. And the tests
# already fill the cores.
os.environ["OMP_NUM_THREADS"] = "1"


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    """A crash in the analysis fails the test, where a user would get a finding."""
    monkeypatch.setenv("CODEDAG_DEBUG", "1")
    for name in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Writes `{relative path: text}` into the test's folder, which becomes the current one.

    Text is dedented and loses its first line end. Bytes are written as they are.
    """
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).removeprefix("\n").encode()
            path.write_bytes(content)
        return tmp_path

    return write


def _stream(data=b""):
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="", write_through=True)


@pytest.fixture
def cli():
    """Runs the command in this process. `stdin` is text or bytes."""

    def run(*args, stdin=None, cwd=None):
        out, err = _stream(), _stream()
        with pytest.MonkeyPatch.context() as patch:
            if cwd is not None:
                patch.chdir(cwd)
            data = stdin.encode() if isinstance(stdin, str) else stdin or b""
            patch.setattr(sys, "stdin", _stream(data))
            patch.setattr(sys, "stdout", out)
            patch.setattr(sys, "stderr", err)
            try:
                code = main([str(arg) for arg in args])
            except SystemExit as stop:
                code = stop.code
        texts = (stream.buffer.getvalue().decode(errors="surrogateescape") for stream in (out, err))
        return Result(code, *texts)

    return run


@pytest.fixture
def reported(cli):
    """Lints, and gives each finding as `file:row:code`."""

    def run(*args, **options):
        result = cli("--output-format", "json", *args, **options)
        assert result.code in (0, 1), result.err
        return [
            f"{finding['filename']}:{finding['location']['row']}:{finding['code']}"
            for finding in json.loads(result.out)
        ]

    return run


@pytest.fixture
def resizing():
    """Source with one fixable CDL101, on row 5."""
    return "import cv2\n\n\ndef f(img):\n    return cv2.resize(img, (8, 8))\n"


@pytest.fixture
def forking():
    """Source with one CDL103, an error, on row 6."""
    return textwrap.dedent("""\
        from torch.utils.data import DataLoader, Dataset


        class Data(Dataset):
            def __getitem__(self, index):
                return self.items[index].cuda()


        loader = DataLoader(Data(), num_workers=2)
    """)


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
