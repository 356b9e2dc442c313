"""Keeps each file's findings for as long as everything that they depend on stays the same.

The cache only ever spares work. It is plain JSON, any fault in it is a miss, and `--fix` never
applies an edit that was read from it. An entry holds the inode and change time of its files, which
a repository cannot know, so a cache that someone committed matches nothing.
"""

import json
import os
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from codedag_lint import __version__
from codedag_lint.analysis.layout import layout_of
from codedag_lint.catalog.book import rule_book
from codedag_lint.catalog.finding import Edit, Finding, Fix, Place, Position, Related
from codedag_lint.catalog.rules import rule
from codedag_lint.linter.checking import Checked
from codedag_lint.linter.settings import Settings
from codedag_lint.linter.writing import write_atomically

VERSION = 1

Mentions = Callable[[Path, str], tuple[Path, ...]]

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_SECOND = 10**9
#: File times lag the clock by up to a kernel tick.
_TICK = _SECOND // 50
_TAG = b"Signature: 8a477f597d28d172789f06886806bc55\n"


def _digest(value: object) -> str:
    return f"{zlib.crc32(ascii(value).encode()):08x}"


def _own_files(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                yield entry.path, entry.stat().st_mtime_ns, entry.stat().st_size
            elif entry.name != "__pycache__":
                yield from _own_files(entry.path)


@cache
def _tool() -> str:
    """Differs after any change to the linter, also within one version number."""
    package = str(Path(__file__).parent.parent)
    files = sorted({*_own_files(package), *_own_files(str(rule_book()))})
    return f"{VERSION} {__version__} {_digest((sys.version, files))}"


def _dump_place(place: Place) -> list[Any]:
    return [str(place.path), *place.start, *place.end]


def _position(pair: Any) -> Position:
    row, column = pair
    return Position(max(int(row), 1), max(int(column), 1))


def _load_place(row: Any) -> Place:
    return Place(Path(row[0]), _position(row[1:3]), _position(row[3:]))


def _dump_finding(finding: Finding) -> list[Any]:
    fix = finding.fix
    return [
        finding.code,
        finding.message,
        _dump_place(finding.place),
        [[message, _dump_place(place)] for message, place in finding.related],
        fix and [fix.message, fix.edits, fix.safe],
        finding.refusal,
        finding.anchor and _dump_place(finding.anchor),
    ]


def _load_fix(row: Any) -> Fix:
    message, rows, safe = row
    edits = tuple(Edit(_position(start), _position(end), str(text)) for start, end, text in rows)
    return Fix(str(message), edits, bool(safe))


def _load_finding(row: Any) -> Finding:
    code, message, place, related, fix, refusal, anchor = row
    return rule(code).finding(
        str(message),
        _load_place(place),
        related=tuple(Related(str(text), _load_place(where)) for text, where in related),
        fix=_load_fix(fix) if fix else None,
        refusal=str(refusal) if refusal else None,
        anchor=_load_place(anchor) if anchor else None,
    )


class Stamps:
    """The state of each path, looked up once in a run."""

    def __init__(self) -> None:
        self._started = time.time_ns()
        self._known: dict[str, str | None] = {}

    def of(self, path: str) -> str | None:
        """None for a file so recently written that it might change again with the same times."""
        if path not in self._known:
            self._known[path] = self._look_up(path)
        return self._known[path]

    def _look_up(self, path: str) -> str | None:
        try:
            status = os.stat(path)
        except OSError:
            return "absent"
        if stat.S_ISDIR(status.st_mode):
            return "folder"
        # On Windows, `st_ctime` is the time of creation.
        changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
        if changed + (_TICK if changed % (_SECOND // 100) else 2 * _SECOND) > self._started:
            return None
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class Cache:
    """The entries of one project. Runs that share it merge their entries as they finish."""

    def __init__(self, settings: Settings, stamps: Stamps, mentions: Mentions) -> None:
        name = _digest((str(settings.root), sys.version_info[:2]))
        self._file = settings.cache_dir / f"{name}.json"
        self._stamps = stamps
        self._layout = cache(lambda folder: _digest(layout_of(Path(folder), settings.src)))
        # A common word is in every file of the project, so only a digest of the answer is kept.
        self._answer = cache(lambda root, word: _digest(mentions(Path(root), word)))
        self._table, self._entries = self._read()
        self._new: dict[str, tuple[list[Any], dict[str, Any]]] = {}

    def _read(self) -> tuple[list[Any], dict[str, Any]]:
        """Pairs of a path and its stamp, and the entries, whose `needs` index those pairs."""
        with suppress(OSError, *_MALFORMED):
            stored = json.loads(self._file.read_bytes()) if self._file.is_file() else {}
            if stored["tool"] == _tool():
                table = [(str(path), str(stamp)) for path, stamp in stored["stamps"]]
                return table, dict(stored["files"])
        return [], {}

    def _context(self, options: object, needs: Iterable[str]) -> str:
        """A new pyproject.toml or `__init__.py` far above a file can change what it imports."""
        folders = sorted(set(map(os.path.dirname, needs)))
        return _digest((options, list(map(self._layout, folders))))

    def get(self, path: Path, options: object) -> Checked | None:
        with suppress(*_MALFORMED):
            entry = self._entries[str(path)]
            needs = dict(map(self._table.__getitem__, entry["needs"]))
            if (
                entry["context"] == self._context(options, needs)
                and str(path) in needs
                and all(self._stamps.of(name) == stamp for name, stamp in needs.items())
                and all(self._answer(root, word) == was for root, word, was in entry["searches"])
            ):
                return Checked(
                    [_load_finding(row) for row in entry["findings"]],
                    {str(kind): int(count) for kind, count in entry["uses"].items()},
                    needs,
                    [(Path(root), word) for root, word, _ in entry["searches"]],
                    bool(entry["failed"]),
                )
        return None

    def put(self, path: Path, options: object, checked: Checked) -> None:
        needs = [(name, self._stamps.of(name)) for name in checked.needs]
        if not needs or any(stamp is None for _, stamp in needs):
            return
        entry = {
            "context": self._context(options, checked.needs),
            "searches": [
                [str(root), word, self._answer(str(root), word)] for root, word in checked.searches
            ],
            "findings": list(map(_dump_finding, checked.findings)),
            "uses": checked.uses,
            "failed": checked.failed,
        }
        self._new[str(path)] = needs, entry

    def save(self) -> None:
        if not self._new:
            return
        table, entries = self._read()
        merged = dict(self._new)
        for path, entry in entries.items():
            with suppress(*_MALFORMED):
                if path not in merged and self._stamps.of(path) != "absent":
                    merged[path] = [table[index] for index in entry["needs"]], entry
        indexes: dict[Any, int] = {}
        files = {
            path: {**entry, "needs": [indexes.setdefault(need, len(indexes)) for need in needs]}
            for path, (needs, entry) in merged.items()
        }
        stored = {"tool": _tool(), "stamps": list(indexes), "files": files}
        with suppress(OSError):
            self._make_folder()
            data = json.dumps(stored, separators=(",", ":")).encode()
            write_atomically(self._file, data, durable=False)

    def _make_folder(self) -> None:
        """Only a folder that we made is hidden from git and from backups."""
        folder = self._file.parent
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            (folder / ".gitignore").write_bytes(b"*\n")
            (folder / "CACHEDIR.TAG").write_bytes(_TAG)
