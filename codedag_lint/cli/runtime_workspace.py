"""Lends the linter's config, comments and analysis to the planner."""

from pathlib import Path

from codedag_lint.analysis.project import Module
from codedag_lint.analysis.source import SourceError
from codedag_lint.catalog.rules import rule
from codedag_lint.linter.checking import Checker
from codedag_lint.linter.noqa import Noqa
from codedag_lint.linter.settings import Resolver
from codedag_lint.planning.sources import Wishes


class LinterWorkspace:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._checker = Checker(resolver)
        self._comments: dict[Path, Noqa | None] = {}

    def module(self, path: Path) -> Module | None:
        settings, project = self._resolver.for_file(path), self._checker.project(path)
        project.expect_ops(settings.vendored_ops)
        project.use_specs({spec.source: spec for spec in settings.own_specs})
        try:
            return self._checker.module(path)
        except (SourceError, RecursionError):
            return None

    def wishes(self, path: Path) -> Wishes:
        settings = self._resolver.for_file(path)
        return Wishes(settings.unsafe_fixes, settings.vendored_ops)

    def is_silenced(self, path: Path, name: str, row: int, /) -> bool:
        if path not in self._comments:
            text = self._checker.text(path)
            self._comments[path] = Noqa(text) if text else None
        comments = self._comments[path]
        return comments is not None and comments.silences(rule(name).code, row)

    def is_enabled(self, path: Path, name: str, /) -> bool:
        settings = self._resolver.for_file(path)
        is_selected = rule(name).code in settings.codes_for(path)
        return is_selected and not settings.excludes_with_folders(path)
