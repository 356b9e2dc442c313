"""KWayPartitioner beside METIS and networkx's Kernighan-Lin, and placement beside brute force.

    python benchmarks/partitioning.py [--nodes 10000] [--k 4] [--seeds 3]

It needs pymetis. Times are CPU seconds. Ours includes reading the graph, and the peers' do not.
Kernighan-Lin bisects recursively, so `k` is a power of two. It balances node counts, not loads.
"""

import argparse
import itertools
import math
import random
import sys
import time

import networkx as nx
import pymetis

from codedag_lint import DAGNode, ExecutionDAG, IterativeOptimizer, KWayPartitioner
from codedag_lint.optimizer.placement import Datum, Task, cost, place


def recent(count, draw, window, far=0.0):
    """Each node reads one to three of those just before it, and sometimes any earlier one."""
    return [
        (draw.randrange(0 if draw.random() < far else max(0, node - window), node), node)
        for node in range(1, count)
        for _ in range(draw.randint(1, 3))
    ]


def communities(count, draw):
    edges, start = [], 0
    while start < count:
        size = min(draw.randint(50, 700), count - start)
        edges += [(start + a, start + b) for a, b in recent(size, draw, size)]
        start += size
    return edges + [tuple(sorted(draw.sample(range(count), 2))) for _ in range(count // 40)]


def geometric(count, draw):
    return list(nx.random_geometric_graph(count, math.sqrt(2 / count), seed=draw).edges)


def holed_grid(count, draw):
    width = math.isqrt(count)
    edges = [(node - 1, node) for node in range(count) if node % width]
    edges += [(node - width, node) for node in range(width, count)]
    return [edge for edge in edges if draw.random() < 0.8]


def samples(count, draw):
    """A traced loop: `main` calls a function for each sample, which calls a chain of operations."""
    edges, start = [], 1
    while start < count:
        end = min(start + draw.randint(5, 40), count)
        edges += [(0, start), *((start, node) for node in range(start + 1, end, 2))]
        edges += itertools.pairwise(range(start + 1, end))
        start = end
    return edges


FAMILIES = {
    "narrow": lambda count, draw: recent(count, draw, 6),
    "wide": lambda count, draw: recent(count, draw, 200),
    "shortcuts": lambda count, draw: recent(count, draw, 30, far=0.02),
    "random": lambda count, draw: recent(count, draw, count),
    "power law": lambda count, draw: list(nx.barabasi_albert_graph(count, 2, seed=draw).edges),
    "tree": lambda count, draw: [(draw.randrange(node), node) for node in range(1, count)],
    "communities": communities,
    "geometric": geometric,
    "holed grid": holed_grid,
    "samples": samples,
}


def graph(family, count, seed):
    """The nodes are shuffled, so that their order gives nothing away."""
    draw = random.Random(seed)
    edges = FAMILIES[family](count, draw)
    ids = draw.sample(range(count), count)
    times = [math.ceil(draw.lognormvariate(5, 1.2)) / 1e6 for _ in ids]
    nodes = [
        DAGNode(i, f"op{i}", "function_call", {"execution_time": t}) for i, t in enumerate(times)
    ]
    return ExecutionDAG(
        dict(enumerate(nodes)), [(ids[a], ids[b], "uses") for a, b in dict.fromkeys(edges)]
    )


def timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def kernighan_lin(network, k):
    if k == 1:
        return [set(network)]
    halves = nx.community.kernighan_lin_bisection(network, seed=0)
    return [
        part
        for half in halves
        for part in kernighan_lin(network.subgraph(half).copy() if k > 2 else half, k // 2)
    ]


def compare(dag, k):
    """A row of the table, and whether it meets every target."""
    network = nx.Graph()
    network.add_nodes_from(dag.nodes)
    network.add_edges_from(edge[:2] for edge in dag.edges)
    weights = [round(node.performance["execution_time"] * 1e6) for node in dag.nodes.values()]
    adjacency = [list(network[node]) for node in dag.nodes]
    _, sides = pymetis.part_graph(k, adjacency, vweights=weights)
    metis = sum(sides[a] != sides[b] for a, b, _ in dag.edges)
    _, peer = timed(kernighan_lin, network, k)
    partitioner = KWayPartitioner(k)
    partitions, ours = timed(partitioner.partition, dag)
    refined, refining = timed(IterativeOptimizer().optimize, partitions, dag)
    cut, after = (partitioner.compute_edge_cut(p, dag)["cut_edges"] for p in (partitions, refined))
    spread = 1 / partitioner.get_stats(partitions)["load_balance"] - 1
    row = (
        f"{ours:7.2f}{peer:7.2f}{cut:7}{metis:7}{cut / max(metis, 1):7.2f}{spread:9.1%}"
        f"{refining:10.2f}{after:7}"
    )
    return row, ours < peer and cut <= 2 * metis and spread <= 0.05


def is_optimal(seed, count=10):
    draw = random.Random(seed)

    def price():
        return draw.lognormvariate(-8, 1.2)

    tasks = [Task(4 * price(), None if draw.random() < 0.25 else price()) for _ in range(count)]
    data = [
        Datum(task, tuple(draw.sample(range(count), draw.randint(0, 3))), price(), price())
        for task in (None, *range(count))
    ]
    choices = itertools.product(*((False,) if t.device is None else (False, True) for t in tasks))
    return cost(tasks, data, place(tasks, data)) == min(cost(tasks, data, c) for c in choices)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--k", type=int, default=4, choices=(2, 4, 8, 16))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    optimal = sum(map(is_optimal, range(300)))
    print(f"Placement equals brute force on {optimal} of 300 graphs.\n")
    print(f"{'':12}   ours    K-L    cut  METIS  ratio  max/min  refining    cut")
    missed = 300 - optimal
    for family, seed in itertools.product(FAMILIES, range(options.seeds)):
        row, is_met = compare(graph(family, options.nodes, seed), options.k)
        print(f"{family:12}{row}{'' if is_met else '  missed'}", flush=True)
        missed += not is_met
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
