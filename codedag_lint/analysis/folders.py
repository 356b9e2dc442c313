"""What a run has learnt of the project's folders. None of it needs a file to be parsed."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from codedag_lint.analysis.layout import Layout
from codedag_lint.analysis.words import WordIndex

_ROOT_MARKERS = (".git", "pyproject.toml", "setup.py", "setup.cfg")
_INSTALL_FOLDERS = ("site-packages", "dist-packages")


def _is_marked(folder: Path) -> bool:
    return any(os.path.exists(os.path.join(folder, marker)) for marker in _ROOT_MARKERS)


def _is_package(folder: Path) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


class Folders:
    def __init__(self, search_paths: Sequence[Path] = ()) -> None:
        self.search_paths = tuple(search_paths)
        self.layout = cache(self._layout)
        self.layout_of_file = cache(lambda path: self.layout(path.parent))
        self.words = cache(self._words)
        self._chain = cache(self._upwards)
        self._is_root = cache(self._is_project_root)

    def _upwards(self, folder: Path) -> tuple[Path, ...]:
        parent = folder.parent
        return (folder,) if parent == folder else (folder, *self._chain(parent))

    def _is_project_root(self, folder: Path) -> bool:
        """Whether everything under the folder can be taken for one project."""
        if folder in (folder.parent, Path.home()):
            return False
        return folder in self.search_paths or _is_marked(folder) or folder == Path.cwd()

    def _layout(self, folder: Path) -> Layout:
        chain = self._chain(folder)
        for above in chain:
            if above.name in _INSTALL_FOLDERS:
                package = folder.relative_to(above).parts
                top = above.joinpath(*package[:1])
                return Layout(package, above, top, (above,), installed=True)
        base = next(each for each in chain if not (each.name.isidentifier() and _is_package(each)))
        roots = list(filter(self._is_root, chain))
        root = next(filter(_is_marked, roots), roots[0] if roots else base)
        between = chain[: chain.index(root) + 1]
        import_roots = dict.fromkeys([base, root, root / "src", *self.search_paths, *between])
        package = folder.parts[len(base.parts) :]
        return Layout(package, base, root, tuple(import_roots), installed=False)

    def _words(self, root: Path) -> WordIndex:
        return WordIndex(root, packages_only=not (self._is_root(root) or _is_package(root)))
