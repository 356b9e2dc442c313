"""The files that one run has opened, and what the findings of each depend on."""

from __future__ import annotations

import gc
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from codedag_lint.analysis.folders import Folders
from codedag_lint.analysis.holding import Holding
from codedag_lint.analysis.layout import LIBRARIES, Layout
from codedag_lint.analysis.lazy import lazy
from codedag_lint.analysis.reading import decode_source, read_bytes, read_source
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.source import SourceError, SourceFile
from codedag_lint.analysis.words import WordIndex
from codedag_lint.catalog.opspec import OpSpec

#: The first part of a module's name under some root, and the roots that are searched before it.
_Way = tuple[str, tuple[Path, ...]]


class Footprint(NamedTuple):
    #: Paths whose content, or absence, the findings depend on.
    files: set[str]
    #: The roots and words of the searches whose answers the findings depend on.
    searches: set[tuple[str, str]]


class Module:
    """One file. It reaches other files only through its own methods, which record the fact."""

    def __init__(self, project: Project, source: SourceFile) -> None:
        self.project = project
        self.source = source
        self.path = source.path
        self.scope = Scope(self, source.tree, None)
        self.memo: defaultdict[object, dict[Any, Any]] = defaultdict(dict)
        #: As strings, which hash and compare many times faster than paths.
        self.touched: set[str] = set()
        self._ways_in: dict[Layout, list[_Way] | None] = {}
        self._rows: dict[tuple[str, ...], list[int]] = {}
        self.searches: set[tuple[str, str]] = set()

    @lazy
    def scopes(self) -> list[Scope]:
        return list(self.scope.walk())

    @property
    def is_indexed(self) -> bool:
        return "scopes" in vars(self)

    @lazy
    def layout(self) -> Layout:
        self.touched.add(str(self.path.with_name("__init__.py")))
        return self.project.folders.layout(self.path.parent)

    @lazy
    def name(self) -> str:
        """The dotted name under which the file is imported."""
        stem = () if self.path.stem == "__init__" else (self.path.stem,)
        return ".".join(self.layout.package + stem)

    def rows_with(self, words: tuple[str, ...]) -> list[int]:
        """In order, the rows whose text has one of the words."""
        if words not in self._rows:
            self._rows[words] = sorted(row for e in words for row in self.source.rows_with(e))
        return self._rows[words]

    def release(self) -> None:
        """Breaks the cycles that hold the tree: the collector takes longer to than the parser."""
        scopes = [self.scope]
        for scope in scopes:
            scopes += vars(scope).get("children", {}).values()
            vars(scope).clear()
        vars(self).clear()

    def open(self, path: Path) -> Module | None:
        """Another file, or None if it cannot be read: that is a finding of its own."""
        self.touched.add(str(path))
        try:
            return self.project.load(path)
        except SourceError:
            return None

    def text_of(self, path: Path) -> str:
        """Another file's text, without the cost of its tree. Empty if it cannot be read."""
        self.touched.add(str(path))
        return self.project.text(path)

    def locate(self, folder: Path, name: str) -> Path | None:
        """The file of the module or package `name` in `folder`, or a namespace package's folder."""
        found, probed = self.project.locate(folder, name)
        self.touched.update(probed)
        return found

    def locate_top(self, name: str) -> Path | None:
        """Where `import name` leads, or None if that is outside the project."""
        layout = self.layout
        own = layout.package[:1] == (name,)
        if name in LIBRARIES:
            shadow = None if own or layout.installed else self.locate(layout.base, name)
            vendored_library = shadow is not None and shadow.name == "__init__.py"
            return shadow if shadow and shadow.suffix == ".py" and not vendored_library else None
        if layout.installed and not own:
            return None
        namespace = None
        for root in layout.import_roots:
            found = self.locate(root, name)
            if found and found.suffix == ".py" and found != self.path:
                return found
            if found and (own or found.suffix != ".py"):
                namespace = namespace or found
        return namespace

    def mentioning(self, word: str) -> frozenset[Path]:
        """The project's Python files in which `word` stands."""
        index = self._words
        self.searches.add((index.root, word))
        return index.files(word)

    @lazy
    def _words(self) -> WordIndex:
        return self.project.folders.words(self.layout.root)

    def may_be_imported_by(self, path: Path) -> bool:
        """By where the file lies and which words it has. It is not opened."""
        layout = self.project.folders.layout_of_file(path)
        if layout not in self._ways_in:
            self._ways_in[layout] = self._ways_from(layout)
        ways = self._ways_in[layout]
        return ways is None or any(
            path in self.mentioning(top) and not self._is_hidden(top, earlier)
            for top, earlier in ways
        )

    def _ways_from(self, layout: Layout) -> list[_Way] | None:
        """How the files of a folder would name this one. None if they are of its own package."""
        if layout.base == self.layout.base:
            return None
        own, roots = self.path.parts, layout.import_roots
        return [
            (own[len(root.parts)].removesuffix(".py"), roots[:index])
            for index, root in enumerate(roots)
            if own[: len(root.parts)] == root.parts
        ]

    def _is_hidden(self, top: str, earlier: tuple[Path, ...]) -> bool:
        found = (self.locate(root, top) for root in earlier)
        return any(each and each.suffix == ".py" for each in found)


class Project:
    def __init__(self, search_paths: Sequence[Path] = (), folders: Folders | None = None) -> None:
        self.search_paths = tuple(search_paths)
        self.folders = folders or Folders(search_paths)
        #: How many memoised questions are open.
        self.depth = 0
        #: Folders that hold a copy of `ops`, or will once a fix imports it.
        self.ops_copies: set[Path] = set()
        #: The user's own collectives and ranks: a role for each dotted name.
        self.roles: Mapping[str, str] = {}
        #: The user's own operations, by source name.
        self.own_specs: Mapping[str, OpSpec] = {}
        self._given: dict[Path, SourceFile] = {}
        self._sources: dict[Path, SourceFile | SourceError] = {}
        self._modules: dict[str, Module] = {}
        self._holding = Holding()
        self._located: dict[tuple[str, str], tuple[Path | None, tuple[str, ...]]] = {}

    def load(self, path: Path) -> Module:
        """The module at an absolute path. Raises SourceError."""
        name = str(path)
        if name not in self._modules:
            source = self._given.get(path) or self._sources.get(path) or self._read(path)
            if isinstance(source, SourceError):
                raise source
            self._modules[name] = Module(self, source)
        return self._modules[name]

    def text(self, path: Path) -> str:
        source = self._given.get(path) or self._sources.get(path)
        if source:
            return "" if isinstance(source, SourceError) else source.text
        try:
            return decode_source(path, read_bytes(path)).text
        except SourceError:
            return ""

    def _read(self, path: Path) -> SourceFile | SourceError:
        try:
            source = self._sources[path] = read_source(path)
            self._holding.read(path, len(source.text))
        except SourceError as error:
            self._sources[path] = error
        return self._sources[path]

    def add(self, source: SourceFile) -> Module:
        """Uses `source` in place of what is on disk at its path."""
        known = self._modules.get(str(source.path))
        if known and known.source.text == source.text:
            return known
        if known or source.path in self._sources:
            # Anything worked out so far may rest on the old text.
            self._holding.held += sum(len(each.source.text) for each in self._modules.values()) // 4
            self._modules.clear()
        self._given[source.path] = source
        self._holding.held += len(source.text)
        return self.load(source.path)

    def expect_ops(self, folder: Path | None) -> None:
        if folder is not None and folder not in self.ops_copies:
            self.ops_copies.add(folder)
            self._located.clear()
            self._forget()

    def use_roles(self, roles: Mapping[str, str]) -> None:
        if roles != self.roles:
            self.roles = roles
            self._forget()

    def use_specs(self, specs: Mapping[str, OpSpec]) -> None:
        if specs != self.own_specs:
            self.own_specs = specs
            self._forget()

    def _forget(self) -> None:
        for module in self._modules.values():
            module.memo.clear()

    def trim(self, coming: Path | None = None) -> None:
        """Frees all trees if too many are held. No module may be kept across this call.

        `coming` is the next file to be checked.
        """
        moves_on = coming is not None and self._holding.moves_on(
            coming, self.folders.layout_of_file(coming), self._modules
        )
        if self._holding.is_too_much(between_packages=moves_on):
            self._holding.freed(self._sources)
            self._given = {path: s for path, s in self._given.items() if not _is_on_disk(s)}
            self._sources.clear()
            while self._modules:
                self._modules.popitem()[1].release()
            gc.collect(0)  # The older objects have survived one, and grow with the project.

    def footprint(self, module: Module) -> Footprint:
        files, searches, pending = {str(module.path)}, set(), [module]
        for each in pending:
            searches |= each.searches
            new = each.touched - files
            files |= new
            pending += filter(None, map(self._modules.get, new))
        return Footprint(files, searches)

    def locate(self, folder: Path, name: str) -> tuple[Path | None, tuple[str, ...]]:
        """What `name` is in `folder`, and the paths that decided it."""
        key = str(folder), name
        if key not in self._located:
            package, file = folder / name, folder / f"{name}.py"
            is_folder = os.path.isdir(package) or any(
                copy.is_relative_to(package) for copy in self.ops_copies
            )
            probed = (package / "__init__.py", file, package) if is_folder else (file, package)
            found = next(filter(os.path.isfile, probed[:-1]), package if is_folder else None)
            self._located[key] = found, tuple(map(str, probed))
        return self._located[key]


def _is_on_disk(source: SourceFile) -> bool:
    try:
        return source.path.read_bytes() == source.text.encode(errors="replace")
    except OSError:
        return False
