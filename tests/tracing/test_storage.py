import json

import pytest

from codedag_lint.tracing.storage import TraceError, read_trace, write_trace
from codedag_lint.tracing.trace import Flow, Stage, Trace, Value

STAGE = Stage(0, "call", "cv2.flip", ("数据",), "a.py", 1, 0, 1, 9)
STAGE.outputs = [Value("ndarray", (2, 2), "uint8", 4)]
TRACE = Trace(["a.py"], "/", stages=[STAGE], flows=[Flow(0, 0)])


@pytest.fixture
def path(tmp_path):
    write_trace(TRACE, tmp_path / "trace.json")
    return tmp_path / "trace.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_trace_is_read_as_editors_save_it(encoding, path):
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert read_trace(path) == TRACE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=2), "it has version 2.*Upgrade"),
        (lambda d: d.pop("command"), "is not a trace"),
        (lambda d: d.update(seconds=float("nan")), "`seconds` must be finite"),
        (lambda d: d["stages"][0].pop("row"), r"`stages\[0\].row` is missing"),
        (lambda d: d["stages"][0].update(kind="other"), "must be one of call"),
        (lambda d: d["stages"][0].update(filename="a\0.py"), "must be a path"),
        (lambda d: d["stages"][0].update(parent=0), "must be a stage outside it"),
        (lambda d: d["flows"][0].update(consumer=7), "must be the id of a stage"),
    ],
)
def test_a_damaged_trace(change, message, path):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))
    with pytest.raises(TraceError, match=message):
        read_trace(path)


def test_a_file_that_is_no_json(path):
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(TraceError, match="is not valid JSON"):
        read_trace(path)
    with pytest.raises(TraceError, match="cannot be read"):
        read_trace(path.with_name("absent.json"))
