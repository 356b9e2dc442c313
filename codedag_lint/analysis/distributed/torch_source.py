"""Finds torch's source on disk and the definitions in it, without importing anything."""

import ast
import os
import re
from functools import cached_property
from pathlib import Path

from codedag_lint.analysis import names
from codedag_lint.analysis.installed import library_folders
from codedag_lint.analysis.project import Module, Project
from codedag_lint.analysis.scopes import Scope
from codedag_lint.analysis.source import SourceError, SourceFile
from codedag_lint.catalog.distributed import NATIVE, ROOT


def package_in(folder: Path) -> Path | None:
    """The `torch` package, given itself or the checkout or site-packages that holds it."""
    for candidate in (folder / "torch", folder):
        if os.path.isfile(candidate / "distributed" / "__init__.py"):
            return Path(os.path.abspath(candidate))
    return None


def installed_package() -> Path | None:
    return next(filter(None, (package_in(each / "torch") for each in library_folders())), None)


class _TorchModule(Module):
    """A file of torch, in which `torch.distributed` is followed and the rest of torch is not."""

    def __init__(self, project: "TorchSource", source: SourceFile) -> None:
        super().__init__(project, source)
        self._package = project.package

    @cached_property
    def name(self) -> str:
        parts = self.path.relative_to(self._package).with_suffix("").parts
        return ".".join(("torch", *parts)).removesuffix(".__init__")

    def locate_top(self, name: str) -> Path | None:
        # A folder has no members but its submodules, so torch/__init__.py is never read.
        return self._package if name == "torch" else None

    def locate(self, folder: Path, name: str) -> Path | None:
        if folder.is_relative_to(self._package / "distributed") or (
            folder == self._package and name == "distributed"
        ):
            return super().locate(folder, name)
        return None

    def mentioning(self, word: str) -> frozenset[Path]:
        """No search for callers: it would read all of torch."""
        return frozenset()


class TorchSource(Project):
    def __init__(self, package: Path) -> None:
        super().__init__()
        self.package = package
        self._opened: dict[Path, Module] = {}

    def load(self, path: Path) -> Module:
        if path not in self._opened:
            self._opened[path] = _TorchModule(self, super().load(path).source)
        return self._opened[path]

    @cached_property
    def version(self) -> str:
        """Such as `2.14`. Empty if the folder does not say."""
        for path in (self.package / "version.py", self.package.with_name("version.txt")):
            if os.path.isfile(path):
                text = path.read_text(encoding="utf-8", errors="replace")
                if match := re.search(r"""^(?:__version__ = ['"])?(\d+\.\d+)""", text, re.M):
                    return match[1]
        return ""

    def _open(self, *parts: str) -> Module | None:
        try:
            return self.load(self.package.joinpath(*parts))
        except SourceError:
            return None

    def find(self, name: str) -> names.Symbols:
        """What a dotted name under torch.distributed leads to. Empty if it is not in the source."""
        top = self._open("distributed", "__init__.py")
        if top is None or not name.startswith(f"{ROOT}."):
            return ()
        symbols: names.Symbols = (names.Package(top.path),)
        *owners, last = name.removeprefix(f"{ROOT}.").split(".")
        for part in owners:
            # A package may hide its module behind a function of the same name, as `rendezvous`.
            packages = [each.path for each in symbols if isinstance(each, names.Package)]
            files = [top.locate(path.parent, part) for path in packages if path.stem == "__init__"]
            symbols = _members(symbols, part, top)
            symbols += tuple(names.Package(path) for path in files if path)
        return _members(symbols, last, top)

    def declares(self, name: str) -> bool:
        """Whether the stub of the C++ part has the name, such as `torch.distributed.Work.wait`."""
        stub = self._open("_C", "_distributed_c10d.pyi")
        if stub is None:
            return False
        first, *rest = re.sub(rf"^({NATIVE}|{ROOT}(\.distributed_c10d)?)\.", "", name).split(".")
        owners = [each for each in stub.scope.children.values() if each.name == first]
        if not rest or not owners:
            return bool(owners)
        bases = names.lineage(owners[0]) if owners[0].is_class else ()
        return any(isinstance(base, Scope) and rest[0] in _declared(base) for base in bases)


def _members(symbols: names.Symbols, name: str, module: Module) -> names.Symbols:
    found = (each for symbol in symbols for each in names.member(symbol, name, module))
    return tuple(dict.fromkeys(found))


def _declared(cls: Scope) -> set[str]:
    annotated = (node.target for node in cls.nodes(ast.AnnAssign))
    return {*cls.bindings, *(node.id for node in annotated if isinstance(node, ast.Name))}
