"""What moves at given prices, and whether the plan then moves just that."""

import json
import re
from pathlib import Path

import pytest

from codedag_lint import PipelineMigrator
from codedag_lint.planning.advice import about_workers
from codedag_lint.planning.times import slow_functions
from codedag_lint.reporting.runtime_summary import Wait
from codedag_lint.tracing.running import trace_script
from codedag_lint.tracing.scripts import Script
from codedag_lint.tracing.storage import read_trace, write_trace
from codedag_lint.tracing.trace import Stage, Trace

PLAN, TRACE = Path("codedag-out/plan.json"), Path("codedag-out/trace.json")
FAST = {"kernel": 1e-4}
CPU = ("--device", "cpu")


def moved(summary, route):
    return sorted(sorted(move["names"]) for move in summary[route]["moves"])


def reason(summary, name, route="patch"):
    return next(each[f"{route}_reason"] for each in summary["stages"] if each["name"] == name)


def test_nothing_moves_without_a_clear_gain(project):
    project.price({"cv2.GaussianBlur": {"kernel": 0.9e-3}})
    summary = project.plan(*CPU)
    assert moved(summary, "plan") == moved(summary, "patch") == []
    assert summary["advice"].startswith("Change nothing")
    assert reason(summary, "cv2.GaussianBlur").startswith("it would gain too little")
    assert reason(summary, "cv2.imdecode") == "it decodes a file"
    assert json.loads(PLAN.read_text())["context_device_map"] == {}
    assert Path("codedag-out/migration.patch").read_bytes() == b""


def test_decoding_dominates(project):
    trace = read_trace(TRACE)
    decoding = next(stage for stage in trace.stages if stage.name == "cv2.imdecode")
    decoding.total_seconds = decoding.own_seconds = 5.0
    write_trace(trace, TRACE)
    assert project.plan(*CPU)["advice"].startswith("Change nothing: decoding dominates")


@pytest.mark.parametrize(("steps", "seconds"), [(1, 5.0), (4, 0.0)])
def test_a_call_that_ran_once_beside_a_training_loop_is_set_up(project, steps, seconds):
    trace = read_trace(TRACE)
    named = {stage.name: stage for stage in trace.stages}
    named["numpy.savez"].total_seconds = named["numpy.savez"].own_seconds = 5.0
    named["cv2.imencode"].name, named["cv2.imencode"].calls = "torch.optim.SGD.step", steps
    write_trace(trace, TRACE)
    (saving,) = (each for each in project.plan(*CPU)["stages"] if each["name"] == "numpy.savez")
    assert (saving["seconds"], saving["first_call_seconds"]) == (seconds, 5 - seconds)


@pytest.mark.parametrize(("trainer", "listed"), [("main", False), ("Net.__init__", True)])
def test_what_a_constructor_calls_is_set_up_unless_it_trains(trainer, listed):
    def stage(number, kind, name, parent, calls):
        place = "a.py", number, 0, number, 1
        times = {"total_seconds": 9.0, "own_seconds": 9.0}
        return Stage(number, kind, name, (), *place, parent=parent, calls=calls, **times)

    stages = [
        stage(0, "function", "main", None, 1),
        stage(1, "function", "Net.__init__", 0, 1),
        stage(2, "function", "layer", 1, 13),
        stage(3, "call", "torch.optim.SGD.step", int(trainer != "main"), 5),
    ]
    assert slow_functions(Trace(["a.py"], "/", stages=stages)) == [[stages[2]]] * listed


def test_a_neighbouring_script_holds_back_only_the_patch(tree, cli):
    soft = "def soft(packed):\n    return cv2.blur(cv2.imdecode(packed, 1).astype('f'), (3, 3))\n"
    packed = "cv2.imencode('.png', numpy.ones((8, 8), 'B'))[1]"
    tree({
        "pyproject.toml": "",
        "masks.py": f"import cv2\n{soft}",
        "other.py": "import masks\nmasks.soft(1) > 0",
        "alone.py": f"import cv2, masks, numpy\nprint(masks.soft({packed}))",
        "both.py": f"import cv2, masks, numpy\nprint(masks.soft({packed}) > 0)",
    })  # fmt: skip
    for script, is_exact in (("alone.py", False), ("both.py", True)):
        write_trace(trace_script(Script(script)), "trace.json")
        assert cli("--runtime", "trace.json", "--place-all", *CPU).code == 0
        (site,) = (each for each in json.loads(PLAN.read_text())["sites"] if "blur" in str(each))
        assert site.get("exact", False) == is_exact
        patch = Path("codedag-out/migration.patch").read_text()
        assert ("ops.cv2.blur" in patch) == ("exact=True" in patch) == is_exact


def test_time_outside_arrays_is_told(project, cli):
    trace = read_trace(TRACE)
    for stage in (each for each in trace.stages if each.name in ("prepare", "main")):
        stage.total_seconds = stage.own_seconds = 5.0
    probed = next(each for each in trace.stages if each.name == "masks")
    probed.calls, probed.total_seconds, probed.own_seconds = 10**6, 3.0, 3.0
    trace.seconds = 12.0
    write_trace(trace, TRACE)
    summary = project.plan(*CPU)
    assert [each["name"] for each in summary["stages"] if each["is_function"]] == ["prepare"]
    assert summary["stages"][0]["name"] == "prepare"
    assert "outside array calls. Look at `prepare` at main.py:19 first" in summary["advice"]
    assert 6.5 < summary["other_seconds"] < 7
    picture = Path("codedag-out/graph.svg").read_text()
    assert 5 <= float(re.search(r"Own time in all: ([\d.]+) s", picture)[1]) < 5.5


@pytest.mark.parametrize(("workers", "waited", "count"), [(0, 5.0, 1), (2, 5.0, 0), (0, 0.5, 0)])
def test_workers_are_suggested_to_a_loop_that_waits_without_any(workers, waited, count):
    assert (
        len(list(about_workers([Wait("train.py", 3, workers, 50, waited, 10.0, "Photos", 0.1)])))
        == count
    )


def test_a_chain_pays_where_its_calls_alone_do_not(project):
    copying = FAST | {"upload": 6e-4, "download": 6e-4}
    names = ["cv2.cvtColor", "numpy.ndarray.astype", "operator.truediv"]
    project.price(dict.fromkeys(names, copying))
    summary = project.plan(*CPU)
    assert (moved(summary, "plan"), moved(summary, "patch")) == ([], [names])
    gain = summary["patch"]["gain"]
    assert gain["before_seconds"] == pytest.approx(4 * 3e-3)
    assert gain["after_seconds"] == pytest.approx(4 * (6e-4 + 3e-4 + 6e-4))
    pixels = 4 * 96 * 128 * 3
    assert (gain["uploaded_bytes"], gain["downloaded_bytes"]) == (pixels, 4 * pixels)


def test_a_key_catches_no_other_call(project):
    project.price({"cv2.GaussianBlur": FAST, "main->shrink": FAST})
    project.plan(*CPU)
    plan = json.loads(PLAN.read_text())
    assert plan["costs"] == "measured"
    assert plan["context_device_map"] == {
        "main->shrink->cv2.resize": "cpu",
        "main->prepare->cv2.GaussianBlur": "cpu",
    }
    assert project.run(PipelineMigrator.from_json(PLAN)) == {"cv2.GaussianBlur": 4, "cv2.resize": 4}
    script = Path("main.py")
    script.write_text(script.read_text().replace("rare=False", "rare=True"))
    with pytest.raises(AssertionError), PipelineMigrator.from_json(PLAN) as migrator:
        project.run()
    assert migrator.get_call_counts()["cv2.GaussianBlur"]["reasons"] == {"off": 4}


def test_one_off_costs_are_told_apart_and_rule_out_trifles(project, cli):
    project.price({"cv2.cvtColor": {"kernel": 5e-4}}, import_seconds=2.0)
    assert "does not repay the start" in reason(project.plan(*CPU), "cv2.cvtColor", "plan")

    project.price({"cv2.resize": FAST | {"check": 2e-3}}, import_seconds=2.0)
    summary = project.plan(*CPU)
    assert moved(summary, "plan") == [["cv2.resize"]] * 2
    gain = summary["plan"]["gain"]
    assert (gain["start_seconds"], gain["warm_up_seconds"]) == (2, pytest.approx(2 * 3 * 2e-3))
    assert gain["payback_runs"] == pytest.approx(2.012 / (8 * 9e-4), rel=0.01)
    assert "a shorter one gets slower" in cli("--runtime", TRACE, *CPU).out


def test_place_all_keeps_the_results(project):
    summary = project.plan(*CPU, "--place-all")
    counts = project.run(PipelineMigrator.from_json(PLAN))
    assert counts.keys() >= {"cv2.GaussianBlur", "cv2.flip", "PIL.Image.Image.transpose"}
    assert sum(counts.values()) == sum(move["calls"] for move in summary["plan"]["moves"])
    assert "not bit-exact" in reason(summary, "numpy.log")


def test_an_approximate_site_needs_the_flag_and_is_marked(project):
    assert "--unsafe-fixes" in reason(project.plan(*CPU, "--place-all"), "cv2.blur")
    assert "cv2.blur" not in PLAN.read_text()
    summary = project.plan(*CPU, "--place-all", "--unsafe-fixes")
    marked = [site["key"] for site in json.loads(PLAN.read_text())["sites"] if site["approximate"]]
    assert marked == ["main->masks->cv2.blur"]
    assert [m["names"] for m in summary["plan"]["moves"] if m["approximate"]] == [["cv2.blur"]]


@pytest.mark.parametrize(("device", "moves"), [("cuda:0", False), ("cpu", True)])
def test_work_in_forked_workers(project, device, moves):
    trace = read_trace(TRACE)
    for stage in trace.stages:
        stage.process, stage.in_loader = "forked", True
    write_trace(trace, TRACE)
    summary = project.plan("--device", device, "--place-all")
    assert bool(summary["plan"]["moves"]) == bool(summary["patch"]["moves"]) == moves
    assert ("forked DataLoader worker" in summary["advice"]) != moves
    assert ("forked" in reason(summary, "numpy.ndarray.astype", "plan")) != moves


def test_work_in_a_forked_pool(project):
    trace = read_trace(TRACE)
    for stage in trace.stages:
        stage.process = "forked"
    write_trace(trace, TRACE)
    assert "trace it with the `spawn` start method" in project.plan()["advice"]


@pytest.mark.parametrize(("missing", "costs"), [("", "measured"), ("no sample", "estimated")])
def test_a_move_that_was_not_replayed_is_never_called_measured(project, cli, missing, costs):
    project.price({"cv2.flip": {"missing": missing}})
    text = cli("--runtime", TRACE, "--place-all", *CPU).out
    assert set(re.findall(r"\((measured|estimated)\)", text)) == {costs}
    assert json.loads(PLAN.read_text())["costs"] == costs


def test_several_devices(project):
    project.price({"operator.isub": {"kernel": 9.0, "python": 9.0}})  # Only the patch moves it.
    summary = project.plan("--place-all", "--gpus", "2", "--device", "cuda:2")
    plan = json.loads(PLAN.read_text())
    assert (plan["gpu_count"], plan["partition_device_map"]) == (2, {"0": "cuda:2", "1": "cuda:3"})
    for route in ("plan", "patch"):
        assert {move["device"] for move in summary[route]["moves"]} == {"cuda:2", "cuda:3"}


def test_estimates_follow_the_profile_and_are_labelled(project, cli):
    slow = {"version": 1, "name": "Old card", "device": "cuda:0", "measured": True}
    slow |= {"launch_seconds": 1.0, "copy_latency_seconds": 0, "flops": 1e9}
    slow |= {f"{kind}_bytes_per_second": 1e9 for kind in ("upload", "download", "memory")}
    Path("card.json").write_text(json.dumps(slow))
    summary = project.plan("--device-profile", "card.json", "--place-all")
    assert "Old card" in summary["basis"]
    assert summary["plan"]["gain"]["after_seconds"] > 4 > summary["plan"]["gain"]["before_seconds"]
    assert summary["costs"] == summary["patch"]["gain"]["costs"] == "estimated"
    assert json.loads(PLAN.read_text())["costs"] == "estimated"
    text = cli("--runtime", TRACE, "--place-all").out
    for output in (text, Path("codedag-out/report.html").read_text()):
        assert "(estimated)" in output and "(measured)" not in output
