"""Graphs for the optimizer's tests."""

import itertools
import random

from codedag_lint import DAGBuilder, DAGNode, ExecutionDAG, Partition


def graph(times, edges=(), names=None):
    nodes = {
        index: DAGNode(
            index,
            names[index] if names else f"op{index}",
            "function_call",
            {"execution_time": time, "memory_usage": 10},
        )
        for index, time in enumerate(times)
    }
    return ExecutionDAG(nodes, [(source, target, "uses") for source, target in edges])


def chain(times, names=None):
    return graph(times, itertools.pairwise(range(len(times))), names)


def irregular(count, seed=0, window=30):
    draw = random.Random(seed)
    edges = [
        (draw.randrange(max(0, node - window), node), node)
        for node in range(1, count)
        for _ in range(draw.randint(1, 3))
    ]
    return graph([draw.lognormvariate(-7, 1) for _ in range(count)], edges)


def divided(*groups):
    return [Partition(index, min(each, default=0), set(each)) for index, each in enumerate(groups)]


def members(partitions):
    return [partition.nodes for partition in partitions]


def traced(samples, *, branches=False, located=True):
    """A loop as the tracer records it, with a constant, a running total and batches of eight."""
    builder, draw = DAGBuilder(), random.Random(0)

    def call(name, row, parent, inputs=(), result=None):
        path = (
            name if parent is None else f"{builder.dag.nodes[parent].attributes['context']}->{name}"
        )
        place = {"filename": "train.py", "row": row} if located else {}
        performance = {"execution_time": draw.random() / 1000, "memory_usage": row}
        node = builder.add_node(
            name, performance=performance, attributes={"context": path, **place}
        )
        if parent is not None:
            builder.add_edge(parent, node, "calls")
        for variable in inputs:
            builder.add_edge(variable, node, "uses")
        if result is None:
            return node
        variable = builder.add_variable_node(result, node, {"shape": [draw.randint(1, 9), 3]})
        builder.add_edge(node, variable, "produces" if inputs else "creates")
        return variable

    main = call("main", 1, None)
    mean, total = call("numpy.load", 2, main, (), "mean"), call("numpy.zeros", 3, main, (), "total")
    batch = []
    for _ in range(samples):
        process = call("process", 4, main)
        image = call("cv2.imread", 5, process, (), "image")
        for row, name in enumerate(("cv2.resize", "cv2.flip", "cv2.blur", "cv2.cvtColor"), 6):
            if not branches or row == 6 or draw.random() < 0.5:
                image = call(name, row, process, [image], "image")
        image = call("operator.sub", 10, process, [image, mean], "image")
        total = call("operator.add", 11, main, [total, image], "total")
        batch.append(image)
        if len(batch) == 8:
            call("numpy.stack", 12, main, batch, "batch")
            batch = []
    call("numpy.save", 13, main, [total])
    return builder.dag


def awkward():
    """By name, graphs that are valid and unusual."""
    bare = {key: DAGNode(key, "same", "operator") for key in ("a", 7, (1, 2), -3)}
    milliseconds = chain([0] * 6)
    for node in milliseconds.nodes.values():
        node.performance = {"execution_time_ms": 2.0 + node.node_id}
    return {
        "empty": ExecutionDAG(),
        "one node": graph([1]),
        "fewer nodes than partitions": chain([1, 2, 3]),
        "no edges": graph(range(30)),
        "no times": chain([0] * 12),
        "one timed node": chain([0] * 9 + [1]),
        "milliseconds": milliseconds,
        "odd ids": ExecutionDAG(bare, [("a", 7, "uses"), (7, (1, 2), "calls")]),
        "loops": graph([1] * 6, [(0, 0), (0, 1), (0, 1), (1, 2), (2, 0), (3, 4), (4, 3)]),
        "star": graph([1] * 300, [(0, leaf) for leaf in range(1, 300)]),
        "deep": chain([1] * 1500),
        "one name": chain([1] * 1500, ["step"] * 1500),
    }
