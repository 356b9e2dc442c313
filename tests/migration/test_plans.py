"""The plan format, and what a bad plan is told."""

import json
import runpy

import cv2
import pytest

from codedag_lint import PipelineMigrator, PlanError
from codedag_lint.catalog.plan import parse_plan, source_hash

RESIZE = cv2.resize
GOOD = {"cv2.resize": "cpu"}
SITE = {"key": "cv2.resize", "filename": "main.py", "row": 1, "hash": "0"}
PROGRAM = """
    import cv2, numpy as np
    image = np.random.default_rng(0).integers(0, 256, (20, 20), np.uint8)
    cv2.resize(image, (9, 9))
    cv2.resize(image, (8, 8))
    cv2.resize(
        image, (7, 7), interpolation=cv2.INTER_CUBIC
    )
    cv2.resize(image, (6, 6), interpolation=cv2.INTER_CUBIC)
    cv2.resize(image / 2, (6, 6))
"""


def keys(**more):
    return {"context_device_map": GOOD | more}


@pytest.mark.parametrize(
    ("plan", "named"),
    [
        ([], "context_device_map"),
        ({"gpu_count": 1}, "`context_device_map` is missing"),
        ({"context_device_map": ["cv2.resize"]}, "`context_device_map` must be"),
        ({"version": 2, "placements": {}}, "`version` is 2"),
        (keys() | {"version": True}, "`version`"),
        (keys() | {"gpu_cuont": 1}, "`gpu_cuont`. Did you mean `gpu_count`"),
        (keys() | {"gpu_count": "2"}, "`gpu_count`"),
        (keys() | {"costs": "guessed"}, "`costs`"),
        (keys() | {"partition_device_map": {"3": "gpu"}}, "`partition_device_map.3`"),
        (keys(**{"cv2.flip": "gpu:0"}), "`cv2.flip`: 'gpu:0' is not a device"),
        (keys(**{"cv2.flip": "cuda:-1"}), "`cv2.flip`"),
        (keys(**{"cv2.flip": None}), "`cv2.flip`"),
        (keys(**{"main->->cv2.flip": "cpu"}), "`main->->cv2.flip`"),
        (keys(**{" cv2.resize": "off"}), "the same key"),
        (keys(**{"f->cv2.filp": "cpu"}), "`f->cv2.filp`. Did you mean `cv2.flip`"),
        (keys(**{"torch.fft.rfftt": "cpu"}), "`torch.fft.rfftt`. Did you mean"),
        (keys(**{"torch.nn.functional.Tensor": "cpu"}), "Unknown function"),
        (keys() | {"sites": [SITE | {"row": "1"}]}, "`sites[0].row`"),
        (keys() | {"sites": [{"key": "cv2.resize"}]}, "`sites[0].filename` is missing"),
        (keys() | {"sites": [SITE | {"key": "cv2.flip"}]}, "`sites[0].key`"),
        (keys() | {"sites": [SITE | {"device": "tpu"}]}, "`sites[0].device`"),
        (keys() | {"sites": [SITE | {"filename": "gone.py"}]}, "gone.py:1 does not exist"),
        (keys() | {"sites": [SITE]}, "`cv2.resize` at main.py:1 has changed"),
    ],
)
def test_one_message_names_the_key(plan, named, tree, cli):
    root = tree({"main.py": "open('ran', 'w')", "plan.json": json.dumps(plan)})
    with pytest.raises(PlanError) as caught:
        PipelineMigrator.from_plan(plan).apply()
    assert named in str(caught.value)
    assert cv2.resize is RESIZE

    code, out, err = cli("--run", "main.py", "--plan", "plan.json")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert named in err
    assert not (root / "ran").exists()


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"{", "not valid JSON"),
        (b"\xff\xff\xff", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"context_device_map": {"a.b": "cpu", "a.b": "off"}}', "`a.b` is given twice"),
        (None, "Cannot read"),
    ],
    ids=["cut", "binary", "deep", "repeated", "absent"],
)
def test_unreadable_files(content, named, tree):
    tree({"plan.json": content} if content else {})
    with pytest.raises(PlanError, match=named):
        PipelineMigrator.from_json("plan.json")


def test_sites_override_their_key(tree, monkeypatch):
    root = tree({"main.py": PROGRAM})
    lines = (root / "main.py").read_text().splitlines()

    def site(row, end_row, **marks):
        digest = source_hash(lines[row - 1 : end_row])
        return SITE | {"row": row, "end_row": end_row, "hash": digest} | marks

    sites = [site(4, 4, device="off"), site(5, 7, approximate=True), site(9, 9, exact=True)]
    plan = parse_plan(keys() | {"sites": sites, "costs": "measured", "metadata": {"by": "test"}})
    tree({"out/plan.json": json.dumps(plan.as_dict()), "elsewhere/file": ""})
    assert parse_plan(plan.as_dict()) == plan

    monkeypatch.chdir("elsewhere")
    with PipelineMigrator.from_json(root / "out/plan.json") as migrator:
        runpy.run_path(str(root / "main.py"))
    assert migrator.get_call_counts()["cv2.resize"] == {
        "device": 2,
        "original": 3,
        "reasons": {"off": 1, "only approximate": 1, "not exact": 1},
    }
