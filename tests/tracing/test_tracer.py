"""`EnhancedTracer`, on functions that are loaded already and on the `with` block itself."""

import _thread
import contextlib
import gc
import graphlib
import json
import sys
import textwrap
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import SourceFileLoader

import cv2
import numpy as np
import pytest
from PIL import Image

from codedag_lint import EnhancedTracer
from codedag_lint.tracing.unrolling import SEPARATE_CALLS

IMAGE = np.arange(192, dtype=np.uint8).reshape(8, 8, 3)


def shrink(image):
    small = cv2.resize(image, (4, 4))
    return small.astype(np.float32)


def pipeline(image):
    scaled = shrink(image) / 255
    scaled -= 0.5
    return scaled


def trace(function, *args, **options):
    tracer = EnhancedTracer(**options)
    with tracer.tracing_context():
        function(*args)
    return tracer


def chain(*contexts):
    return set(zip(contexts, contexts[1:], strict=False))  # noqa: RUF007


def test_functions_variables_and_operators(graph):
    tracer = EnhancedTracer(max_depth=5, track_memory=True, filter_config=None)
    with tracer.tracing_context():
        result = pipeline(IMAGE)
    np.testing.assert_array_equal(result, pipeline(IMAGE))
    found = graph(tracer)
    assert found.flows == chain(
        "pipeline->shrink->cv2.resize",
        "pipeline->shrink->numpy.ndarray.astype",
        "pipeline->operator.truediv",
        "pipeline->operator.isub",
    )
    (outer,), (resize,) = found.nodes("pipeline"), found.nodes("pipeline->shrink->cv2.resize")
    (inner,), (subtract,) = found.nodes("pipeline->shrink"), found.nodes("pipeline->operator.isub")
    assert (outer.node_id, inner.node_id, "calls") in found.dag.edges
    assert (inner.node_id, resize.node_id, "calls") in found.dag.edges
    assert (resize.node_type, subtract.node_type) == ("function_call", "operator")
    assert resize.attributes["filename"] == __file__
    assert resize.attributes["row"] == shrink.__code__.co_firstlineno + 1
    assert resize.performance["memory_usage"] >= 48
    assert subtract.attributes["writes"]
    (small,) = found.results(resize)
    assert small.name == "small"
    assert small.attributes["variable_snapshot"] == {
        "shape": [4, 4, 3],
        "dtype": "uint8",
        "bytes": 48,
    }
    own = sum(node.performance.get("execution_time", 0) for node in found.dag.nodes.values())
    assert own == pytest.approx(outer.performance["total_time"])


def test_export():
    tracer = trace(pipeline, IMAGE, track_memory=False)
    exported = json.loads(json.dumps(tracer.export_dataflow_graph()))
    assert exported["nodes"][0].keys() == {"id", "name", "type", "performance", "attributes"}
    assert [tuple(each.values()) for each in exported["edges"]] == tracer.dag_builder.dag.edges
    assert exported["metadata"]["node_count"] == len(tracer.dag_builder.dag.nodes)
    assert not any(node["performance"].get("memory_usage") for node in exported["nodes"])


def test_views_and_writes(graph):
    def work():
        array = np.zeros((4, 4))
        row = array[0]
        row += 1
        total = array.sum()
        np.multiply(array, 2, out=array)
        return row * total

    flows = graph(trace(work)).flows
    assert {(start.split("->")[-1], end.split("->")[-1]) for start, end in flows} >= {
        *chain("numpy.zeros", "operator.getitem", "operator.iadd", "numpy.ndarray.sum"),
        ("numpy.multiply", "operator.mul"),
        ("numpy.ndarray.sum", "operator.mul"),
    }


def test_an_id_that_is_used_again_makes_no_edge(graph):
    def work():
        for _ in range(20):
            np.ones(3)
            [each] = map(np.zeros, [3])
            np.flip(each)
            del each

    assert not graph(trace(work)).flows


def test_statements_in_the_block(graph):
    tracer, kept, table = EnhancedTracer(), [], {}
    with tracer.tracing_context():
        grey = cv2.cvtColor(IMAGE, cv2.COLOR_BGR2GRAY)
        scaled = shrink(cv2.flip(grey, 0)).clip(0, 9) / 255
        scaled -= 1
        kept.append(np.sqrt(-scaled))
        table["all"] = np.stack([each.T for each in kept])
        table["all"][0] = 2
        picture = Image.fromarray(table["all"][0]).resize((2, 3))
    found = graph(tracer)
    assert found.flows >= chain(
        *("cv2.cvtColor", "cv2.flip", "shrink->cv2.resize", "shrink->numpy.ndarray.astype"),
        *("numpy.ndarray.clip", "operator.truediv", "operator.isub", "operator.neg", "numpy.sqrt"),
        *("numpy.ndarray.T", "numpy.stack", "operator.setitem", "operator.getitem"),
        *("PIL.Image.fromarray", "PIL.Image.Image.resize"),
    )
    assert set(found.calls.values()) == {1}
    (result,) = found.results(*found.nodes("PIL.Image.Image.resize"))
    assert (result.name, result.attributes["variable_snapshot"]["shape"]) == ("picture", [3, 2])
    assert picture.size == (2, 3)


def test_branches_loops_and_errors_in_the_block(graph):
    tracer = EnhancedTracer()
    with tracer.tracing_context():
        for index in range(300):
            image = cv2.flip(IMAGE, 0) if index % 3 else np.negative(IMAGE)
        with contextlib.suppress(ValueError):
            image + np.ones(5)

        def defined_here(array):
            return array * 2

        defined_here(image)
    calls = {key.rpartition(".")[2]: count for key, count in graph(tracer).calls.items()}
    assert calls == {"flip": 200, "negative": 100, "ones": 1, "defined_here": 1, "mul": 1}


@pytest.mark.parametrize("again", range(2))
def test_plain_loops_in_the_block_hide_nothing_after_them(again, graph):
    tracer, total = EnhancedTracer(), again
    with tracer.tracing_context():
        for index in range(1000):
            total = (total + index * index) % 7
        for _ in range(3):
            image = np.flip(IMAGE) + 1
        array = np.array([index * 2 for index in range(1000)])
        np.add(array, image.max())
        for index in range(1000):
            total = total + index
    calls = {key.rpartition(".")[2]: count for key, count in graph(tracer).calls.items()}
    assert calls == {"flip": 3, "add": 1, "array": 1, "max": 1}
    assert graph(tracer).calls["operator.add"] == 3
    assert ("numpy.array", "numpy.add") in graph(tracer).flows


def test_the_block_is_not_disturbed():
    class Counting:
        reads = 0

        @property
        def array(self):
            self.reads += 1
            return IMAGE

    counting = Counting()
    with EnhancedTracer().tracing_context():
        array = counting.array.astype(float) + 1
        alive = weakref.ref(array)
        copied = array.copy()
        del array
        is_freed = alive() is None
        copied.resize(5)
    assert (counting.reads, is_freed, copied.shape) == (1, True, (5,))


def test_a_long_run_is_folded_and_has_no_cycle(graph):
    def work(count):
        total = np.zeros((4, 4, 3))
        for index in range(count):
            total = total + pipeline(IMAGE)
            if index == count - 1:
                np.sort(total)

    few, many = graph(trace(work, 50)), graph(trace(work, 500))
    assert len(many.dag.nodes) == len(few.dag.nodes)
    key = f"{work.__qualname__}->pipeline->shrink->cv2.resize"
    assert (many.calls[key], len(many.nodes(key))) == (500, SEPARATE_CALLS)
    assert sum(node.performance["memory_usage"] for node in many.nodes(key)) >= 500 * 48
    assert many.flows == few.flows
    assert any(end.endswith("numpy.sort") for _, end in many.flows)
    order = graphlib.TopologicalSorter()
    for start, end, _ in many.dag.edges:
        order.add(end, start)
    assert len(list(order.static_order())) == len(many.dag.nodes)


def count_down(n):
    return n and count_down(n - 1)


def test_functions_without_arrays_are_counted(graph):
    def work():
        for _ in range(1000):
            count_down(0)

    assert sorted(graph(trace(work)).calls.values()) == [1, 1000]


def test_max_depth(graph):
    assert len(graph(trace(count_down, 20, max_depth=3)).calls) == 3
    found = graph(trace(pipeline, IMAGE, max_depth=1))
    assert list(found.calls) == [
        "pipeline",
        "pipeline->operator.truediv",
        "pipeline->operator.isub",
    ]
    own = sum(node.performance.get("execution_time", 0) for node in found.dag.nodes.values())
    assert own == pytest.approx(found.nodes("pipeline")[0].performance["total_time"])


@pytest.mark.parametrize(
    ("config", "names"),
    [
        ({"exclude_patterns": ["shr*"]}, "pipeline truediv isub"),
        ({"exclude_modules": ["cv2", "operator"]}, "pipeline shrink astype"),
        ({"include_patterns": ["shrink", "*.isub"]}, "shrink resize astype isub"),
        ({"include_modules": ["codedag_lint"]}, "pipeline shrink resize astype truediv isub"),
    ],
)
def test_filters(config, names):
    nodes = trace(pipeline, IMAGE, filter_config=config).dag_builder.dag.nodes.values()
    shown = [node.name.rpartition(".")[2] for node in nodes if node.node_type != "variable"]
    assert shown == names.split()


def test_data_flows_through_what_is_hidden(graph):
    found = graph(trace(pipeline, IMAGE, filter_config={"exclude_patterns": ["astype"]}))
    assert ("pipeline->shrink->cv2.resize", "pipeline->operator.truediv") in found.flows


def test_a_library_is_entered_if_it_is_named(graph):
    tracer = trace(
        np.rot90,
        IMAGE,
        filter_config={"include_modules": [np.rot90.__wrapped__.__globals__["__name__"]]},
    )
    assert {"rot90", "flip", "operator.getitem"} <= graph(tracer).calls.keys()


def test_nothing_is_left_behind_after_an_error(graph):
    made = []

    def work():
        made.append(lambda: 1 + len(made))
        pipeline(IMAGE)
        raise KeyError

    def state():
        loading = SourceFileLoader.get_code
        return id(shrink.__code__), sys.gettrace(), sys.getprofile(), loading, gc.isenabled()

    before, tracer = state(), EnhancedTracer()
    with pytest.raises(KeyError), tracer.tracing_context():
        work()
    assert state() == before
    assert made[0].__code__ in work.__code__.co_consts
    assert tracer.export_dataflow_graph()["metadata"]["partial"]
    assert any(key.endswith("cv2.resize") for key in graph(tracer).calls)


@pytest.mark.parametrize("fails", [False, True])
def test_the_blocks_variables_are_freed_without_a_collection(fails):
    """They may be a loader with live workers, or tensors on a GPU."""

    def work():
        image = IMAGE.copy()
        seen.append(weakref.ref(image))
        with tracer.tracing_context():
            result = pipeline(image) + np.stack([row * 2 for row in image[:4, :4]])
            seen.append(weakref.ref(result))
            if fails:
                raise KeyError

    tracer, seen = EnhancedTracer(), []
    trace(pipeline, IMAGE)  # A first import can keep the frames that led to it.
    gc.disable()
    try:
        with contextlib.suppress(KeyError):
            work()
        assert [each() is None for each in seen] == [True, True]
    finally:
        gc.enable()


@pytest.mark.parametrize("filename", ["<__array_function__ internals>", "<decorator-gen-1>"])
def test_a_wrapper_that_a_library_generates_is_on_no_call_path(filename, graph):
    names = {"shrink": shrink}
    exec(compile("def wrapper(image): return shrink(image)", filename, "exec"), names)
    assert "shrink->cv2.resize" in graph(trace(names["wrapper"], IMAGE)).calls


def test_tracers_nest_and_are_used_again(graph):
    outer, inner = EnhancedTracer(), EnhancedTracer()

    def both():
        with inner.tracing_context():
            shrink(IMAGE)

    with outer.tracing_context():
        both()
    both()
    assert graph(inner).calls["shrink->cv2.resize"] == 2
    assert graph(outer).calls[f"{both.__qualname__}->shrink->cv2.resize"] == 1


def test_a_wrapped_context_and_threads(graph):
    @contextlib.contextmanager
    def wrapped(tracer):
        with tracer.tracing_context():
            yield

    tracer, threads = EnhancedTracer(), set(threading.enumerate())
    with wrapped(tracer), ThreadPoolExecutor(1) as pool:
        list(pool.map(shrink, [np.flip(IMAGE)] * 3))
    assert graph(tracer).calls["shrink->cv2.resize"] == 3
    assert graph(tracer).calls["numpy.flip"] == 1
    assert set(threading.enumerate()) <= threads  # One of an earlier test's may have ended.


def test_a_thread_whose_first_frame_is_the_users(graph):
    finished = threading.Event()

    def work():
        shrink(IMAGE)
        finished.set()

    tracer = EnhancedTracer()
    with tracer.tracing_context():
        _thread.start_new_thread(work, ())
        assert finished.wait(600)
    assert any(each.endswith("work->shrink->cv2.resize") for each in graph(tracer).calls)
    assert tracer.export_dataflow_graph()["metadata"]["notes"] == []


def test_another_tracer_keeps_its_place(graph):
    def other(*_):
        return None

    tracer, before = EnhancedTracer(), sys.gettrace()
    sys.settrace(other)
    try:
        with tracer.tracing_context():
            cv2.flip(shrink(IMAGE), 0)
            during = sys.gettrace()
    finally:
        sys.settrace(before)
    assert during is other
    assert {"shrink->cv2.resize", "cv2.flip"} <= graph(tracer).calls.keys()


@pytest.mark.parametrize("depth", [-1, 1.5, None, True])
def test_a_bad_depth(depth):
    with pytest.raises(ValueError, match="`max_depth` must be a whole number"):
        EnhancedTracer(depth)


SESSION = textwrap.dedent("""
    import cv2, numpy
    from codedag_lint import EnhancedTracer
    def blur(image):
        return cv2.blur(image, (3, 3))

    tracer = EnhancedTracer()
    with tracer.tracing_context():
        result = blur(numpy.ones((4, 4)))

    dag = tracer.dag_builder.dag
    print([node.attributes["context"] for node in dag.nodes.values() if node.performance])
    print(sum(kind == "uses" for _, _, kind in dag.edges))
""")
NOTEBOOK = f"""
import ast, linecache
name, text = "<cell-1>", {SESSION!r}
linecache.cache[name] = len(text), None, text.splitlines(True), name
for statement in ast.parse(text).body:
    exec(compile(ast.Module([statement], []), name, "exec"))
"""


@pytest.mark.parametrize(
    ("words", "has_source"),
    [
        pytest.param(["-c", SESSION], True, id="command"),
        pytest.param(["-c", NOTEBOOK], True, id="notebook"),
        pytest.param(["-"], False, id="stdin"),
        pytest.param(["-c", f"exec({SESSION!r})"], False, id="exec"),
    ],
)
def test_code_without_a_file(words, has_source, python):
    run = python(*words, stdin=SESSION)
    assert run.out == f"['numpy.ones', 'blur', 'blur->cv2.blur']\n{int(has_source)}\n"
    assert ("has no source" in run.err) != has_source


def test_the_language_is_unchanged(programs, python, monkeypatch):
    monkeypatch.chdir(programs)
    script = """if True:
        import contextlib, sys, codedag_lint, language
        tracer = codedag_lint.EnhancedTracer()
        with tracer.tracing_context() if sys.argv[1:] else contextlib.nullcontext():
            language.main()
        assert bool(tracer.dag_builder.dag.edges) == bool(sys.argv[1:])
    """
    expected = python("-c", script)
    assert expected.code == 0
    assert python("-c", script, "traced") == expected


def test_a_file_that_has_changed_keeps_its_loaded_code(tree, caplog):
    path = tree({"old.py": "def f(a):\n    return a + 1\n"}) / "old.py"
    namespace = {"__name__": "old"}
    exec(compile(path.read_text(), str(path), "exec"), namespace)
    path.write_text("def f(a):\n    return a - 10\n")
    with EnhancedTracer().tracing_context():
        result = namespace["f"](np.zeros(1))
    namespace.clear()
    assert result == 1
    assert f"Parts of {path} no longer match" in caplog.text
