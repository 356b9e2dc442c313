import json
import math

import cv2
import numpy as np
import pytest

from codedag_lint import (
    DAGBuilder,
    GraphCoarsening,
    IterativeOptimizer,
    KWayPartitioner,
    OptimizerManager,
    PipelineMigrator,
)
from codedag_lint.catalog.operations import operations
from codedag_lint.optimizer.inputs import seconds
from tests.optimizer.graphs import awkward, divided, graph, irregular, members, traced

AWKWARD = awkward()


def planned(*calls):
    """The keys of the plan for calls given as a name and attributes."""
    builder = DAGBuilder()
    for name, attributes in calls:
        builder.add_node(name, attributes=attributes)
    plan = OptimizerManager().get_migration_plan(divided(builder.dag.nodes), builder.dag)
    return list(plan["context_device_map"])


@pytest.mark.parametrize("name", AWKWARD)
def test_every_node_gets_one_partition(name):
    dag, manager = AWKWARD[name], OptimizerManager()
    result = manager.optimize(dag)
    coarse, statistics = result["coarsened_dag"], result["statistics"]
    for partitions in (result["kway_partitions"], result["optimized_partitions"]):
        assert [each.id for each in partitions] == list(range(min(4, len(coarse.nodes))))
        assert set().union(*members(partitions)) == set(coarse.nodes)
        assert sum(map(len, members(partitions))) == len(coarse.nodes)
        assert all(each.center in each.nodes for each in partitions)
        total = sum(each.total_compute for each in partitions)
        assert total == pytest.approx(sum(map(seconds, dag.nodes.values())))
    assert statistics["partitioning"]["partition_sizes"] == list(map(len, members(partitions)))
    assert statistics["original_nodes"] == len(dag.nodes)
    assert statistics["coarsened_edges"] == statistics["edge_cut"]["total_edges"]
    json.dumps([statistics, manager.get_migration_plan()], allow_nan=False)


def test_results_repeat():
    assert OptimizerManager().optimize(irregular(200)) == OptimizerManager().optimize(
        irregular(200)
    )


def test_every_parameter_has_an_effect():
    dag = irregular(150)
    for index in range(40):
        dag.nodes[1000 + index] = graph([0.001], names=["abcd"[index % 4]]).nodes[0]
        dag.edges += [(999 + index, 1000 + index, "uses")] * bool(index % 4)
    usual = OptimizerManager().optimize(dag)
    for key, changes in {
        "statistics": {
            "coarsen_max_depth": 1,
            "iter_alpha": 0,
            "iter_beta": 0,
            "max_iterations": 1,
            "no_improvement_threshold": 1,
        },
        "coarsened_dag": {"anchor_patterns": ["c"]},
        "kway_partitions": {"k": 3, "lambda_weight": 1, "alpha": 0, "beta": 5, "gamma": 0},
    }.items():
        for name, value in changes.items():
            assert OptimizerManager(**{name: value}).optimize(dag)[key] != usual[key], name


@pytest.mark.parametrize(
    ("kind", "name", "values"),
    [
        (OptimizerManager, "k", [0, -1, 2.5, "4", True, None]),
        (OptimizerManager, "coarsen_max_depth", [-1]),
        (OptimizerManager, "iter_alpha", [-0.1]),
        (OptimizerManager, "iter_beta", [math.inf]),
        (GraphCoarsening, "max_depth", [-1]),
        (GraphCoarsening, "anchor_patterns", ["load", [1], 3]),
        (KWayPartitioner, "lambda_weight", [1.5]),
        (KWayPartitioner, "gamma", [math.nan, "1"]),
        (IterativeOptimizer, "max_iterations", [-1]),
        (IterativeOptimizer, "no_improvement_threshold", [0]),
        (IterativeOptimizer, "recompute_cp_interval", [0]),
        (IterativeOptimizer, "communication_overhead", [-1]),
    ],
)
def test_bad_parameters_are_refused_by_name(kind, name, values):
    for value in values:
        with pytest.raises(ValueError, match=f"`{name}` must be"):
            kind(**{name: value})


def test_the_plan_redirects_the_traced_calls(monkeypatch):
    def process(image):
        return cv2.flip(image, 1)

    def main(image):
        return process(image)

    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    manager, image = OptimizerManager(), np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    result = manager.optimize(traced(20))
    plan = manager.get_migration_plan(partitions=result["partitions"], dag=result["dag"])
    functions = ("resize", "flip", "blur", "cvtColor")
    assert plan == {
        "context_device_map": {f"main->process->cv2.{name}": "cuda:0" for name in functions},
        "gpu_count": 1,
        "partition_device_map": dict.fromkeys(range(4), "cuda:0"),
    }
    with PipelineMigrator.from_optimizer(manager) as migrator:
        assert np.array_equal(main(image), image[:, ::-1])
        process(image)
    assert migrator.get_call_counts()["cv2.flip"]["device"] == 1


def test_whatever_is_planned_can_be_patched(monkeypatch):
    monkeypatch.setenv("CODEDAG_DEVICE", "off")
    sources = [name for name in operations() if name.startswith(("cv2", "numpy", "op", "PIL"))]
    keys = planned(*((name, {}) for name in sources))
    with PipelineMigrator(dict.fromkeys(keys, "cuda:0")) as migrator:
        assert migrator.apply() == {"patched": len(keys), "failed": 0, "skipped": 0}
    assert {"cv2.resize", "numpy.clip", "PIL.Image.Image.resize"} <= set(keys)


@pytest.mark.parametrize(
    ("name", "context", "key"),
    [
        ("cv2.resize", "main->process", "main->process->cv2.resize"),
        ("cv2.resize", "main -> cv2.resize", "main->cv2.resize"),
        ("resize", "main->cv2.resize", "main->cv2.resize"),
        ("cv2.resize", "main->resize", "main->resize->cv2.resize"),
        ("cv2.resize", "<module>->f-><listcomp>", "<module>->f->cv2.resize"),
        ("cv2.resize", "stage one->process", "process->cv2.resize"),
        ("torch.fft.rfft", None, "torch.fft.rfft"),
        (
            "torchvision.transforms.Compose.__call__",
            "f",
            "f->torchvision.transforms.Compose.__call__",
        ),
    ],
)
def test_keys(name, context, key):
    assert planned((name, {"context": context})) == [key]


def test_what_would_not_move_is_left_out():
    names = ["process", "cv2.imread", "operator.add", "numpy.ndarray.astype", "numpy.transpose"]
    names += ["cv2.warpAffine", "numpy.fft.fft", "torch.zeros", "torch.fft._private", "torch.fft.*"]
    workers = [("cv2.flip", {"process": "forked"}), ("cv2.blur", {"process": "spawned"})]
    assert planned(*((name, {}) for name in names), *workers) == ["cv2.blur"]


def test_gpus_are_shared_by_the_time_that_moves():
    names = ["cv2.resize", "cv2.flip", "cv2.blur", "cv2.add", "cv2.imread"]
    dag, partitions = graph([5, 1, 3, 1, 99], names=names), divided({0}, {1, 4}, {2}, {3})
    plan = OptimizerManager().get_migration_plan(partitions, dag, gpu_count=2)
    devices = ["cuda:0", "cuda:1", "cuda:1", "cuda:1"]
    assert plan["partition_device_map"] == dict(enumerate(devices))
    assert plan["context_device_map"] == dict(zip(names, devices, strict=False))


def test_without_gpus_nothing_moves():
    migrator = PipelineMigrator.from_optimizer(OptimizerManager(), dag=traced(2), gpu_count=0)
    assert (migrator.context_device_map, migrator.gpu_count) == ({}, 0)


def test_a_plan_needs_a_graph_and_a_count():
    with pytest.raises(ValueError, match="Call `optimize` first"):
        OptimizerManager().get_migration_plan()
    with pytest.raises(ValueError, match="`gpu_count` must be"):
        OptimizerManager().get_migration_plan(dag=traced(1), gpu_count=-1)


def test_export_replaces_only_its_own_files(tmp_path):
    manager, folder = OptimizerManager(), tmp_path / "new" / "out"
    manager.optimize(AWKWARD["odd ids"], export_dir=folder)
    result = manager.optimize(traced(9), export_dir=str(folder))
    document = json.loads((folder / "optimization.json").read_text())
    assert document["statistics"] == result["statistics"]
    saved = [set(each["nodes"]) for each in document["optimized_partitions"]]
    assert saved == members(result["partitions"])
    assert len(document["coarsened_dag"]["nodes"]) == len(result["dag"].nodes)
    assert "cv2.resize" in (folder / "partitions.svg").read_text(encoding="utf-8")
    assert len(PipelineMigrator.from_json(folder / "migration_plan.json").context_device_map) == 4

    (folder / "optimization.json").write_text(json.dumps(document | {"version": 2}))
    own = tmp_path / "migration_plan.json"
    own.write_text("mine")
    for target, cause in ((tmp_path, "not from an earlier"), (own, "is a file"), (folder, "newer")):
        with pytest.raises(ValueError, match=cause):
            manager.optimize(traced(1), export_dir=target)
    assert own.read_text() == "mine"
