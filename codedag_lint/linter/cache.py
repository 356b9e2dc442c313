"""Keeps each file's findings for as long as everything that they depend on stays the same.

The cache only ever spares work. It is plain JSON, any fault in it is a miss, and `--fix` never
applies an edit that was read from it. An entry holds the inode and change time of its files, which
a repository cannot know, so a cache that someone committed matches nothing.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from codedag_lint import __version__
from codedag_lint.analysis.folders import Folders
from codedag_lint.catalog.book import rule_book
from codedag_lint.linter.checking import Checked
from codedag_lint.linter.facts import Fact, Facts, bits_of, numbers
from codedag_lint.linter.settings import Settings
from codedag_lint.linter.stamps import Stamps, digest
from codedag_lint.linter.stored import dump_finding, load_finding
from codedag_lint.linter.writing import write_atomically

VERSION = 2

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_TAG = b"Signature: 8a477f597d28d172789f06886806bc55\n"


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
    return f"{VERSION} {__version__} {digest((sys.version, files))}"


class _Stored(NamedTuple):
    facts: Facts
    #: For each root, a digest of its Python files at which all the facts of its words were true.
    listings: dict[str, str | None]
    #: By path. Each has its facts under `needs`, in hexadecimal.
    entries: dict[str, Any]


class Cache:
    """The entries of one project. Runs that share it merge their entries as they finish."""

    def __init__(self, settings: Settings, stamps: Stamps, folders: Folders) -> None:
        name = digest((str(settings.root), sys.version_info[:2]))
        self._file = settings.cache_dir / f"{name}.json"
        self._stamps = stamps
        self._folders = folders
        self._layout = cache(lambda folder: digest(folders.layout(Path(folder))))
        # A common word is in every file of the project, so only a digest of the answer is kept.
        self._answer = cache(lambda root, word: digest(folders.words(Path(root)).names(word)))
        self._listings: dict[str, str | None] = {}
        self._stored = self._read()
        #: Of the stored facts, those that have been tested, and those that proved false.
        self._tested = self._false = 0
        self._new: dict[str, tuple[int, dict[str, Any]]] = {}
        self._new_facts = Facts()
        self._number = cache(self._new_number)

    def _read(self) -> _Stored:
        with suppress(OSError, *_MALFORMED):
            stored = json.loads(self._file.read_bytes()) if self._file.is_file() else {}
            if stored["tool"] == _tool():
                facts = Facts(tuple(map(str, row)) for row in stored["facts"])
                return _Stored(facts, dict(stored["listings"]), dict(stored["files"]))
        return _Stored(Facts(), {}, {})

    def _state(self, path: str) -> str | None:
        """A new pyproject.toml or `__init__.py` far above a file can change what it imports."""
        stamp = self._stamps.of(path)
        return stamp and f"{stamp} {self._layout(os.path.dirname(path))}"

    def _listing(self, root: str) -> str | None:
        if root not in self._listings:
            files = self._folders.words(Path(root)).searched
            stamps = list(map(self._stamps.of, files))
            self._listings[root] = None if None in stamps else digest((files, stamps))
        return self._listings[root]

    def _holds(self, fact: Fact, stored: _Stored) -> bool:
        match fact:
            case path, state:
                return self._state(path) == state
            case root, word, answer:
                # A search reads every file of the project, and is spared if none has changed.
                listing = self._listing(root)
                is_same = listing is not None and listing == stored.listings.get(root)
                return is_same or self._answer(root, word) == answer
        return False

    def _all_hold(self, needs: int) -> bool:
        if not needs & self._false and (untested := needs & ~self._tested):
            rows = self._stored.facts.rows
            false = (n for n in numbers(untested) if not self._holds(rows[n], self._stored))
            self._false |= bits_of(false)
            self._tested |= untested
        return not needs & self._false

    def get(self, path: Path, options: str, *, needs: bool) -> Checked | None:
        """Without `needs`, the result does not say what it depends on."""
        with suppress(*_MALFORMED):
            entry = self._stored.entries[str(path)]
            bits = int(entry["needs"], 16)
            if (
                entry["options"] == options
                and entry["stamp"] == (self._stamps.of(str(path)) or "")
                and self._all_hold(bits)
            ):
                facts = list(self._stored.facts.among(bits)) if needs else []
                return Checked(
                    [load_finding(row) for row in entry["findings"]],
                    {str(kind): int(count) for kind, count in entry["uses"].items()},
                    [fact[0] for fact in facts if len(fact) == 2],
                    [(fact[0], fact[1]) for fact in facts if len(fact) == 3],
                    bool(entry["failed"]),
                )
        return None

    def _new_number(self, need: str | tuple[str, str]) -> int:
        """Of the present fact about a path or a search. -1 if a path has no stamp yet."""
        if isinstance(need, str):
            state = self._state(need)
            return self._new_facts.number((need, state)) if state else -1
        self._listing(need[0])
        return self._new_facts.number((*need, self._answer(*need)))

    def put(self, path: Path, options: str, checked: Checked) -> None:
        needs = [*map(self._number, checked.needs), *map(self._number, checked.searches)]
        if not needs or -1 in needs:
            return
        entry = {
            "options": options,
            "stamp": self._stamps.of(str(path)),
            "findings": list(map(dump_finding, checked.findings)),
            "uses": checked.uses,
            "failed": checked.failed,
        }
        self._new[str(path)] = bits_of(needs), entry

    def _kept(self, stored: _Stored) -> tuple[Facts, dict[str, Any]]:
        """The entries that this run neither replaces nor belies, and their facts."""
        # The listings of this run are about to vouch for every search that is left.
        belied = bits_of(
            number
            for number, fact in enumerate(stored.facts.rows)
            if len(fact) == 3 and fact[0] in self._listings and not self._holds(fact, stored)
        )
        entries, used = {}, 0
        for path, entry in stored.entries.items():
            with suppress(*_MALFORMED):
                needs = int(entry["needs"], 16)
                is_sound = needs >> len(stored.facts.rows) == 0 and not needs & belied
                if is_sound and path not in self._new and self._stamps.of(path) != "absent":
                    entries[path] = entry
                    used |= needs
        return stored.facts.only(used), entries

    def save(self) -> None:
        was = self._stored.listings
        if not self._new and all(now in (None, was.get(r)) for r, now in self._listings.items()):
            return
        with suppress(OSError, *_MALFORMED):
            stored = self._read()
            facts, entries = self._kept(stored)
            renumbered = list(map(facts.number, self._new_facts.rows))
            is_same = renumbered == list(range(len(renumbered)))  # As in a first run.
            for path, (needs, entry) in self._new.items():
                bits = needs if is_same else bits_of(map(renumbered.__getitem__, numbers(needs)))
                entries[path] = {**entry, "needs": f"{bits:x}"}
            listings = stored.listings | self._listings
            whole = {"tool": _tool(), "facts": facts.rows, "listings": listings, "files": entries}
            self._make_folder()
            data = json.dumps(whole, separators=(",", ":")).encode()
            write_atomically(self._file, data, durable=False)

    def _make_folder(self) -> None:
        """Only a folder that we made is hidden from git and from backups."""
        folder = self._file.parent
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            return
        try:
            (folder / ".gitignore").write_bytes(b"*\n")
            (folder / "CACHEDIR.TAG").write_bytes(_TAG)
        except OSError:
            # The next run would take the folder for a finished one.
            import shutil

            shutil.rmtree(folder, ignore_errors=True)
            raise
