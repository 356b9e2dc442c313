"""The manual's Python, configuration and stored files."""

import re
import runpy

import cv2
import librosa
import numpy as np
import pytest

import codedag_lint
from tests.docs.pages import MANUAL, ROOT, blocks


def run(page, number=0, **names):
    exec(blocks(ROOT / "docs" / page, "python")[number], names)
    return names


@pytest.fixture
def image():
    return np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


def test_all_python_compiles():
    examples = [text for page in MANUAL for text in blocks(page, "python")]
    assert len([compile(text, "example", "exec") for text in examples]) > 10


def test_a_graph(project):
    assert len(run("graphs.md")["dag"].nodes) == 3
    assert "cv2.imread" in (project / "load.svg").read_text(encoding="utf-8")


def test_the_optimizer(project):
    assert run("optimizer.md")["result"]["statistics"]["coarsened_nodes"] == 3


def test_a_chain_and_a_batch_of_ops(image, monkeypatch):
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    small = cv2.resize(image, (224, 224))
    assert np.array_equal(run("ops.md", img=image, np=np)["img"], small.astype(np.float32) / 255)
    assert np.array_equal(run("ops.md", 1, ops=codedag_lint.ops, images=[image])["small"], [small])


def test_a_migrator(project):
    pipeline = runpy.run_path("train.py")["pipeline"]
    names = run("migration.md", pipeline=pipeline)
    assert np.array_equal(names["result"], pipeline())
    assert "cv2.resize" in names["migrator"].get_call_counts()


def test_a_tracer(project):
    pipeline = runpy.run_path("train.py")["pipeline"]
    run("tracing.md", loader=(pipeline() for _ in range(2)))
    assert "cv2.resize" in (project / "dataflow.svg").read_text(encoding="utf-8")


def test_a_checkpoint():
    wave = np.sin(np.arange(4096, dtype=np.float32))
    assert run("verify.md", librosa=librosa, wave=wave, step=0)["mel"].shape == (128, 9)


@pytest.mark.parametrize("page", ["configuration.md", "distributed.md", "migration.md"])
def test_configuration(page, project, reported):
    for text in blocks(ROOT / "docs" / page, "toml"):
        name = re.match(r"# (\S+)\n", text)
        (project / (name[1] if name else "pyproject.toml")).write_text(text)
    assert reported("src") == ["src/data.py:5:CDL101"]


def test_a_baseline(project, reported):
    (text,) = blocks(ROOT / "docs" / "configuration.md", "json")
    (project / "src" / "baseline.json").write_text(text)
    assert reported("data.py", cwd="src") == ["data.py:5:CDL101"]
    assert reported("data.py", "--baseline", "baseline.json", cwd="src") == []
