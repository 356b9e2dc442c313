"""The settings of each file: flags over the nearest config over the defaults."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codedag_lint.analysis.installed import installed_torch
from codedag_lint.analysis.words import is_build_output
from codedag_lint.catalog.finding import Severity
from codedag_lint.linter.config import Config, absolute, config_in
from codedag_lint.linter.errors import UsageError
from codedag_lint.linter.patterns import Patterns
from codedag_lint.linter.selection import Selection, enabled_codes, ignored_codes
from codedag_lint.linter.vendoring import copy_location

if TYPE_CHECKING:
    from codedag_lint.catalog.opspec import OpSpec

CACHE_FOLDER = ".codedag_lint_cache"
DEFAULT_EXCLUDE = (
    *(".bzr", ".direnv", ".eggs", ".git", ".git-rewrite", ".hg", ".ipynb_checkpoints"),
    *(".mypy_cache", ".nox", ".pants.d", ".pyenv", ".pytest_cache", ".pytype", ".ruff_cache"),
    *(".svn", ".tox", ".venv", ".vscode", "__pycache__", "__pypackages__", "_build"),
    *("buck-out", "node_modules", "site-packages", "venv"),
)


class Settings:
    """What holds for the files under one config."""

    def __init__(self, config: Config, flags: Config) -> None:
        self.root = config.root
        self._config = config
        self._flags = flags
        self.force_exclude: bool = self._value("force-exclude", False)
        self.respect_gitignore: bool = self._value("respect-gitignore", True)
        self.unsafe_fixes: bool = self._value("unsafe-fixes", False)
        self.fail_on = Severity(self._value("fail-on", Severity.ADVICE))
        self.output_format: str = self._value("output-format", "full")
        self.target_torch: tuple[int, int] | None = self._value("target-torch", installed_torch())
        self.roles: tuple[tuple[str, str], ...] = tuple(self._value("distributed", {}).items())
        self.baseline = self._path("baseline")
        self.cache_dir = self._path("cache-dir") or self.root / CACHE_FOLDER
        self.src = tuple(absolute(self.root / folder) for folder in self._value("src", ()))

        layers = (config, flags)
        self._codes = enabled_codes(
            Selection(
                layer.values.get("select"),
                layer.values.get("extend-select", ()),
                layer.values.get("ignore", ()),
            )
            for layer in layers
        )
        self._excludes = [
            Patterns(self._value("exclude", DEFAULT_EXCLUDE), self._source("exclude").root),
            *(
                Patterns(layer.values["extend-exclude"], layer.root)
                for layer in layers
                if "extend-exclude" in layer.values
            ),
        ]
        self._excludes_dist = self._value("exclude", None) is None
        root = self._source("per-file-ignores").root
        self._per_file_ignores = [
            (Patterns([glob.removeprefix("!")], root), glob.startswith("!"), prefixes)
            for glob, prefixes in self._value("per-file-ignores", {}).items()
        ]

    def _source(self, key: str) -> Config:
        return self._flags if key in self._flags.values else self._config

    def _value(self, key: str, default: object) -> Any:
        return self._source(key).values.get(key, default)

    def _path(self, key: str) -> Path | None:
        value = self._value(key, None)
        return absolute(self._source(key).root / os.path.expanduser(value)) if value else None

    @cached_property
    def vendored_ops(self) -> Path | None:
        """The package that is, or will be, the copy of `codedag_lint.ops`."""
        folder = self._path("vendor-ops")
        if folder is None:
            return None
        copy = copy_location(folder)
        # The config of a repository that someone else wrote must not put code elsewhere.
        inside = Path(os.path.realpath(copy)).is_relative_to(os.path.realpath(self.root))
        if not inside and self._source("vendor-ops") is self._config:
            raise UsageError(
                f"`vendor-ops` in the config names {folder}, which is outside {self.root}. "
                "If you mean it, pass it as --vendor-ops."
            )
        return copy

    @cached_property
    def own_specs(self) -> tuple["OpSpec", ...]:
        """The operations that the user has described. Raises UsageError."""
        path = self._path("op-specs")
        if path is None:
            return ()
        from codedag_lint.catalog.errors import PlanError
        from codedag_lint.catalog.user_specs import read_specs

        try:
            return read_specs(path)
        except PlanError as error:
            raise UsageError(f"`op-specs`: {error}") from None

    def codes_for(self, path: Path, also: frozenset[str] = frozenset()) -> frozenset[str]:
        codes = self._codes | also
        for patterns, negated, prefixes in self._per_file_ignores:
            if patterns.match(path) != negated:
                codes = codes.difference(*map(ignored_codes, prefixes))
        return codes

    def excludes(self, path: Path) -> bool:
        """Whether a pattern matches this very path, whatever its folders are."""
        if self._excludes_dist and path.name == "dist" and is_build_output(path):
            return True
        return any(patterns.match(path) for patterns in self._excludes)

    def excludes_with_folders(self, path: Path) -> bool:
        """Whether a walk from the root would leave this path out."""
        above = {self.root, *self.root.parents}
        return any(self.excludes(part) for part in (path, *path.parents) if part not in above)


class Resolver:
    """Finds the settings of a path. With `only`, no pyproject.toml is looked for."""

    def __init__(self, flags: Config, only: Config | None = None) -> None:
        self._flags = flags
        self._only = only
        self._nearest: dict[Path, Settings | None] = {}
        #: Those of the current folder, which also serve files that have no config above them.
        self.default = self._search(flags.root) or Settings(only or Config(flags.root), flags)

    def _search(self, directory: Path) -> Settings | None:
        if self._only:
            return None
        if directory not in self._nearest:
            if config := config_in(directory):
                self._nearest[directory] = Settings(config, self._flags)
            else:
                is_top = directory.parent == directory
                self._nearest[directory] = None if is_top else self._search(directory.parent)
        return self._nearest[directory]

    def in_directory(self, directory: Path) -> Settings:
        return self._search(directory) or self.default

    def for_file(self, path: Path) -> Settings:
        return self.in_directory(path.parent)
