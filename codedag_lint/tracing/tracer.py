"""Traces a `with` block of a running program."""

import contextlib
import inspect
import logging
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from copy import deepcopy
from os import PathLike, getpid
from time import perf_counter
from types import FrameType
from typing import Any

from codedag_lint.graph.builder import DAGBuilder
from codedag_lint.tracing import session
from codedag_lint.tracing.blocks import watching
from codedag_lint.tracing.call_graphs import CallGraph
from codedag_lint.tracing.defaults import DEFAULT_MAX_DEPTH, DEFAULT_TRACK_MEMORY, PACKAGE_NAME
from codedag_lint.tracing.filtering import FunctionFilter, Selection
from codedag_lint.tracing.places import Place
from codedag_lint.tracing.session import Subscription
from codedag_lint.tracing.unrolling import Unroller

#: Of what `export_dataflow_graph` returns.
VERSION = 1


class EnhancedTracer:
    """Builds the dataflow graph of what runs in `tracing_context()`. See `docs/tracing.md`."""

    def __init__(
        self,
        max_depth: int = DEFAULT_MAX_DEPTH,
        track_memory: bool = DEFAULT_TRACK_MEMORY,
        filter_config: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(max_depth, int) or isinstance(max_depth, bool) or max_depth < 0:
            raise ValueError(f"`max_depth` must be a whole number from 0, not {max_depth!r}.")
        self.max_depth, self.track_memory = max_depth, track_memory
        self.function_filter = FunctionFilter(filter_config)
        self.dag_builder = DAGBuilder()
        self._notes: dict[str, None] = {}
        self._seconds = 0.0
        self._is_partial = self._is_tracing = False

    @contextlib.contextmanager
    def tracing_context(self) -> Iterator[None]:
        """The block's nodes are added to the graph when it ends, also if it raises."""
        if self._is_tracing:
            yield
            return
        sink, pid, folder = Unroller(), getpid(), tempfile.mkdtemp(prefix="codedag-")
        modules = tuple(self.function_filter.config.include_modules)
        wanted = Subscription(sink, folder, self.track_memory, modules)
        start, began, notes = Place((), "main"), perf_counter(), []
        self._is_tracing = True
        try:
            active = session.join(wanted)
            notes = active.recorder.notes
            active.probe_loaded()
            with watching(active, _block_frame()) as start:
                began = perf_counter()
                yield
        except BaseException:
            self._is_partial = True
            raise
        finally:
            self._seconds += perf_counter() - began
            self._is_tracing = False
            if getpid() == pid:
                session.leave(wanted)
                try:
                    self._build(sink, folder, start, notes)
                finally:
                    shutil.rmtree(folder, ignore_errors=True)

    def _build(self, sink: Unroller, folder: str, start: Place, notes: list[str]) -> None:
        sentences = dict.fromkeys(notes)
        for part in session.read_parts(folder):
            sink.absorb(part.sink)
            sentences |= dict.fromkeys(part.notes)
        selection = Selection(self.function_filter, self.max_depth + start.depth, start.spot)
        CallGraph(self.dag_builder, selection.shows, start.path).add(sink.events)
        for sentence in (each for each in sentences if each not in self._notes):
            logging.getLogger(PACKAGE_NAME).warning("codedag: %s", sentence)
        self._notes |= sentences

    def export_dataflow_graph(self) -> dict[str, Any]:
        """A copy of the graph that `json` can write."""
        dag = self.dag_builder.dag
        nodes = [
            {
                "id": node.node_id,
                "name": node.name,
                "type": node.node_type,
                "performance": dict(node.performance),
                "attributes": deepcopy(node.attributes),
            }
            for node in dag.nodes.values()
        ]
        edges = [{"source": start, "target": end, "type": kind} for start, end, kind in dag.edges]
        metadata = {
            "version": VERSION,
            "node_count": len(nodes),
            "edge_count": len(edges),
            "seconds": self._seconds,
            "max_depth": self.max_depth,
            "track_memory": self.track_memory,
            "partial": self._is_partial,
            "notes": list(self._notes),
        }
        return {"nodes": nodes, "edges": edges, "metadata": metadata}

    def export_visualization(self, output_path: str | PathLike[str]) -> bool:
        """Whether the SVG was written. If not, the reason is logged."""
        from codedag_lint.reporting.dataflow import create_dataflow_visualization

        return create_dataflow_visualization(self, output_path)


def _block_frame() -> FrameType:
    """The frame of the `with` statement, past any context managers that wrap ours."""

    def is_wrapper(frame: FrameType, caller: FrameType) -> bool:
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR
        is_driven = is_generator and caller.f_globals is vars(contextlib)
        return bool(is_driven) or frame.f_globals is vars(contextlib)

    frame = sys._getframe(1)
    while frame.f_back and is_wrapper(frame, frame.f_back):
        frame = frame.f_back
    return frame
