"""The findings that a project has accepted for now.

One is known by its file, its code and the text of its first line, so it survives moved lines.
"""

import json
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from codedag_lint.analysis.source import SourceText
from codedag_lint.catalog.finding import Finding, Place
from codedag_lint.linter.config import absolute
from codedag_lint.linter.errors import UsageError
from codedag_lint.linter.text import as_file_name, read_user_text
from codedag_lint.linter.writing import write_atomically

VERSION = 1

Texts = Callable[[Path], SourceText | None]


class _Key(NamedTuple):
    path: Path
    code: str
    source: str


def _normalised(line: str) -> str:
    return unicodedata.normalize("NFC", " ".join(line.split()))


def _keys(findings: Iterable[Finding], texts: Texts) -> dict[tuple[str, Place], _Key]:
    """In the order of the places. One that several files lead to counts once."""
    text_of = lru_cache(maxsize=1)(texts)
    keys = {}
    for place, code in sorted({(finding.place, finding.code) for finding in findings}):
        text = text_of(place.path)
        line = text.line(place.start.row) if text else ""
        keys[code, place] = _Key(place.path, code, _normalised(line))
    return keys


def _invalid(path: Path, cause: str) -> UsageError:
    return UsageError(
        f"{path} is not a baseline: {cause}. Mend it, or remove it and run --write-baseline."
    )


def _entries(path: Path, text: str) -> Counter[_Key]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _invalid(path, f"its JSON is broken ({error})") from error
    if not isinstance(document, dict) or "version" not in document:
        raise _invalid(path, "it has no `version`")
    if not isinstance(document["version"], int | float):
        raise _invalid(path, "its `version` is not a number")
    if document["version"] != VERSION:
        raise UsageError(
            f"{path} is a baseline of version {document['version']!r}, "
            f"and this codedag-lint reads version {VERSION}."
        )
    if not isinstance(document.get("findings"), list):
        raise _invalid(path, "it has no list of `findings`")
    counts: Counter[_Key] = Counter()
    for number, entry in enumerate(document["findings"], 1):
        match entry:
            case {"path": str(name), "code": str(code), "source": str(line), "count": int(count)}:
                file = absolute(path.parent / as_file_name(name).strip().replace("\\", "/"))
                counts[_Key(file, code.strip(), _normalised(line))] += count
            case _:
                raise _invalid(path, f"entry {number} needs a path, code, source and whole count")
    return counts


class Baseline:
    def __init__(self, path: Path, *, to_write: bool = False) -> None:
        """Raises UsageError, also before it would overwrite a file that is no baseline."""
        self.path = path
        self._counts: Counter[_Key] = Counter()
        if os.path.exists(path):
            text = read_user_text(path)
            if text.strip() or not to_write:
                self._counts = _entries(path, text)
        elif not to_write:
            raise UsageError(f"The baseline {path} does not exist. --write-baseline creates it.")

    def accepted(self, findings: Iterable[Finding], texts: Texts) -> set[tuple[str, Place]]:
        """The code and place of those listed. Of equal lines, the first are the accepted ones."""
        seen: Counter[_Key] = Counter()
        accepted = set()
        for identity, key in _keys(findings, texts).items():
            seen[key] += 1
            if seen[key] <= self._counts[key]:
                accepted.add(identity)
        return accepted

    def write(self, findings: Iterable[Finding], linted: Collection[Path], texts: Texts) -> int:
        """Entries of files that exist and were not linted stay. Returns how many are listed."""
        counts = Counter(_keys(findings, texts).values())
        for key, count in self._counts.items():
            if key.path not in linted and os.path.exists(key.path):
                counts[key] = max(counts[key], count)
        rows = sorted(
            (self._portable(path), code, source, count)
            for (path, code, source), count in counts.items()
        )
        # One line for each, so that two branches' changes merge.
        names = ("path", "code", "source", "count")
        lines = ",".join(f"\n    {json.dumps(dict(zip(names, row, strict=True)))}" for row in rows)
        text = f'{{\n  "version": {VERSION},\n  "findings": [{lines}\n  ]\n}}\n'
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(Path(os.path.realpath(self.path)), text.encode())
        except OSError as error:
            raise UsageError(f"Cannot write the baseline {self.path}: {error.strerror}.") from error
        return counts.total()

    def _portable(self, path: Path) -> str:
        on_same_drive = path.anchor == self.path.anchor
        return Path(os.path.relpath(path, self.path.parent) if on_same_drive else path).as_posix()
