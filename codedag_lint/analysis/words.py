"""Which files of a project mention a word: the quick way to its callers and importers."""

import os
import re
import string
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

#: Files past this count, the deepest first, are not searched.
MAX_FILES = 10_000
#: Stands for `import *` among the words.
STAR_IMPORT = "*"
_STAR = re.compile(rb"import[ \t]*\*")
_MAX_BYTES = 4_000_000
_SKIPPED = frozenset({"__pycache__", "node_modules", "site-packages"})
_WORD_BYTES = (string.ascii_letters + string.digits + "_").encode() + bytes(range(128, 256))
_ONLY_WORDS = bytes(byte if byte in _WORD_BYTES else 32 for byte in range(256))
# A folder of images holds no code, and listing a million of them would take seconds.
_MAX_OTHER_ENTRIES = 2_000


def is_build_output(folder: str | Path) -> bool:
    """A `build` or a `dist` with Python files right inside it is the user's own code."""
    if os.path.basename(folder) not in ("build", "dist"):
        return False
    try:
        return not any(name.endswith(".py") for name in os.listdir(folder))
    except OSError:
        return True


def _python_files(root: Path, packages_only: bool) -> Iterator[str]:
    folders = [str(root)]
    count = 0
    for folder in folders:
        files: list[str] = []
        below: list[str] = []
        others = 0
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name.endswith(".py") and entry.is_file():
                        files.append(entry.path)
                        continue
                    others += 1
                    if others > _MAX_OTHER_ENTRIES and not files:
                        below.clear()
                        break
                    if entry.name == "pyvenv.cfg" and folder != folders[0]:
                        files, below = [], []
                        break
                    hidden = entry.name.startswith(".") or entry.name in _SKIPPED
                    if not hidden and entry.is_dir(follow_symlinks=False):
                        below.append(entry.path)
        except OSError:
            continue
        below = [path for path in below if not is_build_output(path)]
        if packages_only:
            below = [path for path in below if os.path.isfile(os.path.join(path, "__init__.py"))]
        yield from sorted(files)
        count += len(files)
        if count > MAX_FILES:
            return
        if len(folders) < MAX_FILES:
            folders += sorted(below)


class WordIndex:
    def __init__(self, root: Path, *, packages_only: bool) -> None:
        self.root = str(root)
        self.searched = list(_python_files(root, packages_only))
        # With one object for each file, sets of them are compared without `Path.__eq__`.
        self._path = cache(Path)
        self._answers: dict[str, frozenset[Path]] = {}

    @cached_property
    def _files(self) -> dict[bytes, list[str]]:
        files: defaultdict[bytes, list[str]] = defaultdict(list)
        for path in self.searched:
            try:
                with open(path, "rb") as file:
                    data = file.read(_MAX_BYTES)
            except OSError:
                continue
            words = set(data.translate(_ONLY_WORDS).split())
            if _STAR.search(data):
                words.add(STAR_IMPORT.encode())
            for word in words:
                files[word].append(path)
        return files

    def names(self, word: str) -> list[str]:
        return self._files.get(word.encode(errors="replace"), [])

    def files(self, word: str) -> frozenset[Path]:
        if word not in self._answers:
            self._answers[word] = frozenset(map(self._path, self.names(word)))
        return self._answers[word]
