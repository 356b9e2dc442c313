"""Turns DOT into SVG, with whichever Graphviz is installed."""

import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from codedag_lint.devices.extras import how_to_install
from codedag_lint.reporting.terminal import printable

_TIMEOUT_SECONDS = 120
# The engine is C code that can crash, cannot be interrupted, and starts threads of its own.
# None of that belongs in a training process, so it gets another.
_BUILT_IN = """\
import sys
sys.path.append(sys.argv[1])
import pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format="svg", prog="dot"))
"""


class PictureError(RuntimeError):
    """Graphviz is missing, or could not draw."""


def _engines() -> Iterator[list[str]]:
    if program := shutil.which("dot"):
        yield [program, "-Tsvg"]
    if spec := find_spec("pygraphviz"):
        # Without -P, a `random.py` in the current folder would stand in for the library's.
        yield [sys.executable, "-P", "-c", _BUILT_IN, str(Path(spec.origin or "").parent.parent)]


def _laid_out(source: str) -> minidom.Document:
    reason = None
    for command in _engines():
        try:
            done = subprocess.run(
                command, input=source.encode(), capture_output=True, timeout=_TIMEOUT_SECONDS
            )
            if done.returncode == 0:
                return minidom.parseString(done.stdout)
            last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            reason = last or f"exit code {done.returncode}"
        except subprocess.TimeoutExpired:
            reason = f"no answer in {_TIMEOUT_SECONDS} s"
        except (OSError, ExpatError) as error:
            reason = str(error)
    if reason is None:
        advice = how_to_install("pygraphviz")
        raise PictureError(f"Drawing needs pygraphviz, or Graphviz's `dot` on the PATH.{advice}")
    raise PictureError(f"Graphviz could not draw the graph ({reason}).")


def _centre_text(node: minidom.Element) -> None:
    """Graphviz places a line by its width in a font that the viewer may not have."""
    outline = next(child for child in node.childNodes if isinstance(child, minidom.Element))
    points = outline.getAttribute("points") or outline.getAttribute("d")
    xs = [float(x) for x in re.findall(r"(-?[\d.]+),", points) or [outline.getAttribute("cx")]]
    for text in node.getElementsByTagName("text"):
        text.setAttribute("text-anchor", "middle")
        text.setAttribute("x", f"{(min(xs) + max(xs)) / 2:.1f}")


def render(source: str, tips: Mapping[str, str], centred: Collection[str]) -> str:
    """An `<svg>` element. Raises PictureError.

    `tips` has the text that shows under the pointer, by the `id` of a part of the graph. It is
    added afterwards, since Graphviz reads escapes and entities in its own tooltips. `centred`
    has the ids of the nodes whose text is centred in an outline.
    """
    document = _laid_out(source)
    for group in document.getElementsByTagName("g"):
        for child in list(group.childNodes):
            if child.nodeName in ("title", "#comment"):
                group.removeChild(child)
        if group.getAttribute("id") in centred:
            _centre_text(group)
        if tip := tips.get(group.getAttribute("id")):
            title = document.createElement("title")
            title.appendChild(document.createTextNode("\n".join(map(printable, tip.split("\n")))))
            group.insertBefore(title, group.firstChild)
        # Several pictures can share a page, where ids must be unique.
        if group.hasAttribute("id"):
            group.removeAttribute("id")
        if group.getAttribute("class") == "edge":
            group.setAttribute("opacity", "0.7")
    return document.getElementsByTagName("svg")[0].toxml()
