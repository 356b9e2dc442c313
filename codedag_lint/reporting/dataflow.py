"""Pictures of a dataflow graph, as SVG. `docs/graphs.md` says how to read them."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Protocol

from codedag_lint.graph.builder import DAGBuilder
from codedag_lint.graph.dag import DAGNode, Edge
from codedag_lint.reporting.drawing import draw, draw_legend
from codedag_lint.reporting.folding import fold
from codedag_lint.reporting.layout import PictureError
from codedag_lint.reporting.pruning import prune
from codedag_lint.reporting.terminal import printable

__all__ = ["GraphvizDataflowVisualizer", "PictureError", "create_dataflow_visualization", "svg_of"]

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


class _Tracer(Protocol):
    @property
    def dag_builder(self) -> DAGBuilder: ...


def svg_of(
    nodes: Iterable[DAGNode],
    edges: Iterable[Edge],
    title: str,
    partitions: Mapping[int, object] | None = None,
) -> str:
    """An `<svg>` element, for a page or for a UTF-8 file. Raises PictureError."""
    sketch = fold(nodes.values() if isinstance(nodes, Mapping) else nodes, edges, partitions or {})
    prune(sketch)
    return draw(sketch, str(title))


def _saved(picture: Callable[[], str], output_path: str | os.PathLike[str]) -> bool:
    path = Path(output_path)
    try:
        markup = picture()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{_DECLARATION}{markup}\n", encoding="utf-8")
    except (PictureError, OSError) as error:
        message = printable(f"codedag: `{path}` was not written. {error}")
        logging.getLogger("codedag").warning("%s", message)
        return False
    return True


class GraphvizDataflowVisualizer:
    """Each method says whether it wrote the file. If not, it logs the reason as a warning."""

    def generate_dataflow_svg(
        self,
        nodes: Iterable[DAGNode],
        edges: Iterable[Edge],
        output_path: str | os.PathLike[str] = "dataflow.svg",
        title: str = "数据流图可视化",
        *,
        partitions: Mapping[int, object] | None = None,
    ) -> bool:
        """`partitions` gives a node's partition by the node's id: a number, or a device."""
        return _saved(lambda: svg_of(nodes, edges, title, partitions), output_path)

    def generate_legend_svg(
        self, output_path: str | os.PathLike[str] = "dataflow_legend.svg"
    ) -> bool:
        return _saved(draw_legend, output_path)


def create_dataflow_visualization(
    tracer: _Tracer, output_path: str | os.PathLike[str] = "dataflow.svg"
) -> bool:
    """Draws what an `EnhancedTracer` has traced."""
    dag = tracer.dag_builder.dag
    visualizer = GraphvizDataflowVisualizer()
    return visualizer.generate_dataflow_svg(dag.nodes.values(), dag.edges, output_path, "Dataflow")
