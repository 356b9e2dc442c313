"""What a script saves, writes and prints."""

import pytest

from codedag_lint.verify import outcomes
from codedag_lint.verify.difference import Tolerance
from codedag_lint.verify.text import first_difference
from codedag_lint.verify.values import parts
from tests.verify.test_plans import ONE_CALL, SAME, text

#: Within the tolerance, so only what the script makes of it can differ.
ROUNDS = ("x", "x + 1e-9")
RUN_NUMBER = """
with open("runs", "a") as runs:
    number = runs.tell()
    runs.write(".")
"""


def test_weights_that_a_trainer_saves(ported, verify, tree):
    ported(
        f"""{ONE_CALL}
import sys, time, torch
sys.path.append("site-packages")
import trainer
model = torch.nn.Linear(9, 1)
model.weight.data += torch.tensor(y > 0)
trainer.save({{"when": time.time_ns(), "model": model.state_dict()}})
""",
        f=ROUNDS,
    )
    tree({"site-packages/trainer.py": "import torch\ndef save(x):\n    torch.save(x, 'last.pt')\n"})
    report = verify()
    seen = report["amplifiers"][0]["seen_at"]
    assert (seen["name"], seen["row"], seen["part"]) == ("torch.save", 9, "['model']['weight']")
    assert not report["match"] and report["repaired_plan"]


def test_each_way_to_save_is_compared_by_its_values(ported, verify):
    ported(
        f"""{ONE_CALL}
import io, pickle, cv2, torch, torchvision
from PIL import Image
image = np.zeros((3, 3), np.uint8)
assert pickle.loads(pickle.dumps([torch.save, pickle.dump])) == [torch.save, pickle.dump]
pickle.dumps(torch.ones(3))
torch.save(f="model.pt", obj=torch.nn.Linear(2, 2))
pickle.dump(["cat", y], io.BytesIO())
cv2.imwrite("a.png", img=image)
Image.fromarray(image).save("b.png")
torchvision.utils.save_image(torch.ones(3, 3), "c.png")
np.save("y", y)
""",
        f=ROUNDS,
    )
    report = verify()
    assert report["match"] and report["compared"]["saves"] == 6
    assert report["output"] == {"same": [], "varies": [], "differs": []}


def test_a_cache_a_time_and_chance_are_no_mismatch(ported, verify):
    ported(
        f"""{ONE_CALL}{RUN_NUMBER}
import os, torch
if not os.path.exists("cache.pt"):
    torch.save(y, "cache.pt")
took = len(steps.f(y)) + (number == 1)
torch.save({{"y": y, "train_time": took, "epochTimes": [took], "coin": number % 2}}, "last.pt")
""",
        f=SAME,
    )
    report = verify()
    assert (report["match"], report["divergences"], report["problems"]) == (True, [], [])
    cache, values = report["warnings"]
    assert "main.py:10 saves is not compared" in cache
    assert (
        "as ['coin'], ['epochTimes'], ['train_time'] is" in values and "(3 of 4 values)" in values
    )


def test_other_output_is_shown_and_is_no_mismatch(ported, verify):
    ported(
        f"""{ONE_CALL}{RUN_NUMBER}
import json, os
print(f"run {{number}}: {{(y > 0).sum()}} correct")
os.mkdir(f"exp{{number}}")
with open(f"exp{{number}}/labels.json", "w") as file:
    json.dump(["cat" if each else "dog" for each in y], file)
y.tofile("y.raw")
np.ones(3).tofile("ones.raw")
""",
        f=ROUNDS,
    )
    report = verify()
    printed, labels, raw = report["output"]["differs"]
    assert printed == {
        "name": "<stdout>",
        "golden": "run 0: 0 correct",
        "actual": "run 1: 9 correct",
    }
    assert (labels["name"], labels["actual"][:6], raw["name"]) == (
        "exp2/labels.json",
        '["cat"',
        "y.raw",
    )
    assert (report["output"]["same"], report["output"]["varies"]) == (["ones.raw"], ["runs"])
    assert report["match"] and "but the output differs" in text(report).splitlines()[-1]


@pytest.mark.parametrize(
    ("first", "again", "actual", "found"),
    [
        ("loss 0.5000", "loss 0.5000", "loss 0.5001", None),
        ("loss 0.5 in 2 s", "loss 0.5 in 2 s", "loss 0.5 in 13 s", None),
        ("time:  9.1, 0:00:02", "time:  9.1, 0:00:02", "time: 10.4, 0:00:03", None),
        ("9 it/s, 5 MB", "9 it/s, 5 MB", "4 it/s, 7 MB", None),
        ("a 1 7|a 2 7", "a 1 8|a 2 7", "a 1 7|a 2 9", None),
        ("in /tmp/ab|ok", "in /tmp/cd|ok", "in /tmp/ef|ok", None),
        ("worker 0|worker 1", "worker 0|worker 1", "worker 1|worker 0", None),
        (
            "loss 0.5 in 2 s",
            "loss 0.5 in 3 s",
            "loss 0.6 in 2 s",
            ("loss 0.5 in 2 s", "loss 0.6 in 2 s"),
        ),
        *(
            (line.format(5), line.format(5), line.format(6), (line.format(5), line.format(6)))
            for line in ("2 seconds acc 0.{}", "time 2 (wall time), acc 0.{}", "mean {} min 0")
        ),
        ("top 10000", "top 10000", "top 10001", ("top 10000", "top 10001")),
        ("loss 0.5", "loss 0.5", "loss nan", ("loss 0.5", "loss nan")),
        ("a|b", "a|b", "a", ("b", "")),
        ("a", "a", "a|a", ("", "a")),
    ],
)
def test_text(first, again, actual, found):
    runs = (each.split("|") for each in (first, again, actual))
    assert first_difference(*runs, Tolerance()) == found


def test_many_records_are_packed(monkeypatch):
    monkeypatch.setattr(outcomes, "_MAX_PARTS", 3)
    found = outcomes.packed(parts([{"id": n, "name": "x" * n} for n in range(3)]))
    assert {label: part.array.tolist() for label, part in found.items()} == {
        "all int64": [0, 1, 2],
        "all text": ["", "x", "xx"],
    }


def test_a_save_that_is_renamed_is_compared_only_by_its_values(ported, verify):
    ported(
        f"""{ONE_CALL}
import os, pathlib, torch
torch.save(torch.tensor(y), pathlib.Path("last.tmp"))
os.replace("last.tmp", "last.pt")
os.replace("last.pt", "best.pt")
np.save("y", y)
os.replace("y.npy", "z.npy")
pathlib.Path("last.tmp").write_text("done")
os.replace("last.tmp", "state")
""",
        f=ROUNDS,
    )
    report = verify()
    assert report["match"] and report["compared"]["saves"] == 2
    assert report["output"] == {"same": ["state"], "varies": [], "differs": []}
