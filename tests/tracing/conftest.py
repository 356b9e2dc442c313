import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from codedag_lint.tracing.running import trace_script
from codedag_lint.tracing.scripts import Script
from codedag_lint.tracing.trace import Trace

ROOT = Path(__file__).parents[2]


class Run(NamedTuple):
    code: int
    out: str
    err: str


class Traced(NamedTuple):
    trace: Trace
    run: Run

    def stage(self, name):
        (found,) = (each for each in self.trace.stages if each.name == name)
        return found

    def edges(self):
        names = {stage.id: f"{stage.name}:{stage.row}" for stage in self.trace.stages}
        return {(names[flow.producer], names[flow.consumer]) for flow in self.trace.flows}


@pytest.fixture
def programs():
    return Path(__file__).with_name("programs")


@pytest.fixture
def python(monkeypatch):
    """Runs the interpreter, untraced."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)

    def run(*words, stdin=""):
        command = [sys.executable, *map(str, words)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=600)
        return Run(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def traced(capfd):
    def run(name, *arguments, is_module=False, **options):
        capfd.readouterr()
        trace = trace_script(Script(str(name), tuple(map(str, arguments)), is_module), **options)
        return Traced(trace, Run(trace.exit_code, *capfd.readouterr()))

    return run


class Graph:
    """A tracer's graph, by the contexts of its operations."""

    def __init__(self, tracer):
        self.dag = dag = tracer.dag_builder.dag
        self.contexts = {
            number: node.attributes["context"]
            for number, node in dag.nodes.items()
            if node.node_type != "variable"
        }
        self.calls = {}
        for number, context in self.contexts.items():
            count = dag.nodes[number].performance["call_count"]
            self.calls[context] = self.calls.get(context, 0) + count
        makers = {end: start for start, end, kind in dag.edges if kind in ("creates", "produces")}
        self.flows = {
            (self.contexts[makers[start]], self.contexts[end])
            for start, end, kind in dag.edges
            if kind == "uses" and start in makers
        }

    def nodes(self, context):
        return [self.dag.nodes[key] for key, each in self.contexts.items() if each == context]

    def results(self, node):
        edges = (edge for edge in self.dag.edges if edge[0] == node.node_id and edge[2] != "calls")
        return [self.dag.nodes[end] for _, end, _ in edges]


@pytest.fixture
def graph():
    return Graph
