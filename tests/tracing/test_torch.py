"""DataLoaders, compilers, and the way from a trace to a plan."""

import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

from codedag_lint import EnhancedTracer, OptimizerManager, PipelineMigrator

LOADER = "torch.utils.data.DataLoader"
PIPELINES = Path(__file__).parents[1] / "pipelines/programs"


def augment(image):
    return cv2.flip(cv2.resize(image, (16, 16)), 1)


class Squares(Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        return torch.from_numpy(augment(np.full((32, 32), index, np.uint8))), index


class Stream(IterableDataset):
    def __iter__(self):
        for index in range(5):
            yield {"image": np.full(3, index)}


class Broken(Squares):
    def __getitem__(self, index):
        return np.ones(2) + np.ones(3)


def forking(dataset, workers, **options):
    context = "fork" if workers else None
    return DataLoader(dataset, 4, num_workers=workers, multiprocessing_context=context, **options)


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (1, True)])
def test_samples_lead_to_their_batch(workers, persistent, graph):
    tracer, sums = EnhancedTracer(), []
    loader = forking(Squares(), workers, persistent_workers=persistent)
    with tracer.tracing_context():
        for images, _ in loader:
            sums.append(images.sum())
    assert sums == [256 * 6, 256 * 22, 256 * 38]
    found = graph(tracer)
    sample = "Squares.__getitem__->torch.from_numpy"
    assert (found.calls[sample], found.calls[LOADER]) == (12, 3)
    assert found.nodes(sample)[0].attributes["process"] == ("forked" if workers else "main")
    assert (LOADER, "torch.Tensor.sum") in found.flows
    collating = f"{LOADER}.fetch" if workers else LOADER
    assert {(sample, collating), (collating, LOADER)} - {(LOADER, LOADER)} <= found.flows
    uses = [end for _, end, kind in found.dag.edges if kind == "uses"]
    batches = [node for node in found.nodes(collating) if node.performance["call_count"]]
    assert sorted((each.attributes["indices"], uses.count(each.node_id)) for each in batches) == [
        (list(range(start, start + 4)), 4) for start in (0, 4, 8)
    ]


def test_one_batch_and_a_break(graph):
    tracer = EnhancedTracer(max_depth=8)
    with tracer.tracing_context():
        for _batch in DataLoader(Squares(), batch_size=4):
            break
    assert graph(tracer).calls["Squares.__getitem__->augment->cv2.resize"] == 4
    assert OptimizerManager(k=2).optimize(tracer.dag_builder.dag)["optimized_partitions"]


def test_a_training_step(graph):
    model, tracer = torch.nn.Linear(2, 1), EnhancedTracer()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    def step():
        model(torch.ones(2)).sum().backward()
        optimizer.step()

    with tracer.tracing_context():
        step()
    assert [key.partition("->")[2] for key in graph(tracer).calls][1:] == [
        *("torch.ones", "torch.nn.Linear.__call__", "torch.Tensor.sum"),
        *("torch.Tensor.backward", "torch.optim.SGD.step"),
    ]


def test_an_iterable_dataset(graph):
    tracer = EnhancedTracer()
    with tracer.tracing_context():
        batches = list(forking(Stream(), 1))
    assert len(batches) == graph(tracer).calls[LOADER] == 2
    assert ("Stream.__iter__->numpy.full", f"{LOADER}.fetch") in graph(tracer).flows


def test_workers_that_are_running_already(caplog):
    loader = forking(Squares(), 1, persistent_workers=True)
    list(loader)
    with EnhancedTracer().tracing_context():
        assert len(list(loader)) == 3
    assert "were started earlier" in caplog.text


def test_an_error_in_a_worker():
    def read():
        batches = iter(forking(Broken(), 1))
        try:
            next(batches)
        finally:
            batches._shutdown_workers()  # The error would keep them until a collection.

    with pytest.raises(ValueError, match="Caught") as plain:
        read()
    with pytest.raises(ValueError, match="Caught") as found, EnhancedTracer().tracing_context():
        read()
    assert str(found.value) == str(plain.value)


def test_from_a_trace_to_a_migrator(tmp_path, monkeypatch):
    def pipeline():
        return [augment(np.full((32, 32), index, np.uint8)) for index in range(30)]

    tracer = EnhancedTracer(max_depth=8, track_memory=True)
    with tracer.tracing_context():
        expected = pipeline()
    assert tracer.export_visualization(tmp_path / "dataflow.svg")
    assert "cv2.resize" in (tmp_path / "dataflow.svg").read_text()
    optimizer = OptimizerManager(k=4, coarsen_max_depth=5, max_iterations=100)
    result = optimizer.optimize(tracer.dag_builder.dag)
    assert len(result["coarsened_dag"].nodes) < len(tracer.dag_builder.dag.nodes) / 5
    plan = optimizer.get_migration_plan(result["optimized_partitions"], result["coarsened_dag"], 1)
    assert f"{pipeline.__qualname__}->augment->cv2.resize" in plan["context_device_map"]
    monkeypatch.setenv("CODEDAG_DEVICE", "cpu")
    with PipelineMigrator.from_plan(plan) as migrator:
        np.testing.assert_array_equal(pipeline(), expected)
    assert (
        sum(migrator.get_call_counts()["cv2.resize"][key] for key in ("device", "original")) == 30
    )


@pytest.mark.parametrize(
    "name", ["classify_loader", "document_binarise", "normalise_loader", "superres_degrade"]
)
def test_a_pipeline_gives_the_same_results(name, tmp_path, monkeypatch):
    main, tracer, path = (
        runpy.run_path(PIPELINES / f"{name}.py")["main"],
        EnhancedTracer(),
        tmp_path / "out.npz",
    )
    monkeypatch.setattr("sys.argv", [name, str(path)])
    main()
    with np.load(path) as saved:
        expected = dict(saved)
    with tracer.tracing_context():
        main()
    with np.load(path) as saved:
        np.testing.assert_equal(dict(saved), expected)
    assert len(tracer.dag_builder.dag.edges) > 50


def test_an_endless_run_with_a_spawned_worker(programs, traced):
    updates = []
    found = traced(programs / "training.py", "spawn", max_batches=2, progress=updates.append)
    assert found.run == (0, "96\n352\ncleaned up\n", "")
    assert (found.trace.stopped, found.trace.partial) == (True, "it was stopped after 2 batches")
    (loader,), resize = found.trace.loaders, found.stage("cv2.resize")
    assert (loader.workers, loader.start_method, loader.samples) == (1, "spawn", 8)
    assert loader.first_batches == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert (resize.process, resize.in_loader, resize.calls) == ("spawned", True, 8)
    assert resize.path == ("<module>", "main", "Squares.__getitem__")
    assert found.trace.stages[resize.parent].parent == loader.stage
    assert (resize.id, loader.stage) in {(e.producer, e.consumer) for e in found.trace.flows}
    assert all("array operations" in each for each in updates)


def test_a_script_that_catches_everything_is_still_stopped(tree, traced):
    tree(
        {
            "main.py": """
                from torch.utils.data import DataLoader
                while True:
                    try:
                        for batch in DataLoader(range(4), 2):
                            print(batch.tolist())
                    except:
                        pass
            """
        }
    )
    found = traced("main.py", max_batches=3)
    assert found.run == (0, "[0, 1]\n[2, 3]\n[0, 1]\n", "")
    assert found.trace.stopped


def test_compilers_get_the_original_code(programs, traced):
    found = traced(programs / "compilers.py")
    assert found.run.code == 0, found.run.err
    assert found.run.out.splitlines() == [
        "6.0 1.0",
        "tensor([1., 3., 5.]) tensor([-3.,  0.,  3.])",
        "tensor([-3.,  0.,  3.]) tensor([-3.,  0.,  3.])",
        "graph of 7",
        *["tensor([-0.5000,  1.0000,  2.5000])"] * 3,
        "tensor([-1.,  0.,  1.]) tensor([0., 1., 1.])",
        "[2. 1. 0.]",
    ]
    assert found.stage("numpy.flip").calls == 1
