"""When to free the trees of a run: seldom, because many are then parsed and analysed again."""

import os
from collections.abc import Iterable
from pathlib import Path

from codedag_lint.analysis.layout import Layout

#: Characters of source whose trees are held at once. A tree takes about 40 bytes for each.
#: With a quarter of this, linting fairseq took half as long again.
HELD_TEXT = 16_000_000


class Holding:
    def __init__(self) -> None:
        #: In characters of source.
        self.held = 0
        #: Whether the files need one another so much that they get twice the room. One file of
        #: torch can need 20 million characters.
        self._is_tangled = False
        #: The files whose trees have been freed, and how much of what is held is theirs again.
        self._freed: set[Path] = set()
        self._reread = 0
        #: The package of the file that was checked last.
        self._package: tuple[Path, tuple[str, ...]] | None = None

    def read(self, path: Path, size: int) -> None:
        self.held += size
        self._reread += size if path in self._freed else 0

    def freed(self, paths: Iterable[Path]) -> None:
        self._freed.update(paths)
        self.held = self._reread = 0

    def is_too_much(self, *, between_packages: bool) -> bool:
        self._is_tangled |= self.held > HELD_TEXT and self._reread > self.held // 3
        room = 2 * HELD_TEXT if self._is_tangled else HELD_TEXT
        return self.held > (room // 2 if between_packages else room)

    def moves_on(self, coming: Path, layout: Layout, opened: Iterable[str]) -> bool:
        """Whether the next file starts a package that the work so far has not reached.

        A tangled project is taken a subpackage at a time, and some file of each is always open.
        """
        package = layout.package[: 2 if self._is_tangled else 1]
        last, self._package = self._package, (layout.base, package)
        if last == self._package or not package:
            return False
        start = str(coming) if self._is_tangled else os.path.join(layout.base, *package, "")
        return not any(name.startswith(start) for name in opened)
