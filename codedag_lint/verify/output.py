"""What a run has printed, and the files that it has written, beside those of the golden runs.

Either may hold a time that happens to be the same in two runs, so neither is ever a mismatch.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

from codedag_lint.verify import text
from codedag_lint.verify.difference import Tolerance
from codedag_lint.verify.events import Kind
from codedag_lint.verify.report import shown
from codedag_lint.verify.runs import MAX_TEXT, Run

PRINTED = "<stdout>"
#: Of all the files of one run, so many bytes are held as text.
_ALL_TEXT = 8 * MAX_TEXT
_SHOWN_CHARACTERS = 160


class Content(NamedTuple):
    name: str
    digest: bytes
    #: None unless it is text, and short enough.
    lines: list[str] | None


#: A file's key is the line that opened it and its rank there, since each run may name it anew.
Output = dict[Hashable, Content]


def _files(run: Run) -> Iterator[tuple[Hashable, str]]:
    sites = (event.site for event in run.events if event.site.kind == Kind.WRITTEN)
    paths = defaultdict(list)
    for site in {site.name: site for site in sites}.values():
        if os.path.isfile(site.name) and not site.name.startswith(("/dev/", "/proc/", "/sys/")):
            paths[site.filename, site.row].append(site.name)
    for line, names in paths.items():
        yield from (((line, rank), name) for rank, name in enumerate(sorted(names)))


def read_output(run: Run) -> Output:
    """Before the next run writes the same files."""
    output: Output = {}
    if run.printed:
        printed = run.printed.decode(errors="replace").splitlines()
        output[PRINTED] = Content(PRINTED, run.printed, printed)
    room = _ALL_TEXT
    for key, path in _files(run):
        with suppress(OSError), open(path, "rb") as file:
            lines = None
            if (size := os.fstat(file.fileno()).st_size) <= min(room, MAX_TEXT):
                with suppress(UnicodeDecodeError):
                    data = file.read().decode()
                    lines, room = (None, room) if "\0" in data else (data.splitlines(), room - size)
                file.seek(0)
            output[key] = Content(shown(path), hashlib.file_digest(file, "sha256").digest(), lines)
    return output


def _excerpts(golden: str, actual: str) -> dict[str, str]:
    """Of long lines, such as those of JSON, the part where they begin to differ."""
    same = len(list(takewhile(bool, map(eq, golden, actual))))
    start = same - _SHOWN_CHARACTERS // 2 if same > _SHOWN_CHARACTERS * 3 // 4 else 0
    part = slice(start, start + _SHOWN_CHARACTERS)
    return {"golden": golden[part], "actual": actual[part]}


def compare_output(
    first: Output, again: Output, actual: Output, tolerance: Tolerance
) -> dict[str, list[Any]]:
    """The names of what is the `same` and of what `varies` by itself, and what `differs`."""
    found: dict[str, list[Any]] = {"same": [], "varies": [], "differs": []}
    # What only the first run has written is a cache.
    for key in again | actual:
        name = (again.get(key) or actual[key]).name
        if (key in first) != (key in again):
            found["varies"].append(name)
            continue
        sides = [side.get(key, Content(name, b"", [])) for side in (first, again, actual)]
        digests = [side.digest for side in sides]
        texts = [side.lines for side in sides if side.lines is not None]
        if digests[2] in digests[:2]:
            found["same"].append(name)
        elif len(texts) < len(sides) and digests[0] != digests[1]:
            found["varies"].append(name)
        elif len(texts) < len(sides):
            found["differs"].append({"name": name, "golden": None, "actual": None})
        elif lines := text.first_difference(texts[0], texts[1], texts[2], tolerance):
            found["differs"].append({"name": name, **_excerpts(*lines)})
        else:
            found["same" if digests[0] == digests[1] else "varies"].append(name)
    return found
