"""Turns a file, or its bytes, into a SourceFile."""

import ast
from pathlib import Path

from codedag_lint.analysis.source import SourceError, SourceFile


def parse_source(path: Path, data: bytes) -> SourceFile:
    """Raises SourceError."""
    try:
        text = data.decode("utf-8-sig")
        return SourceFile(path, text, ast.parse(text))
    except (SyntaxError, ValueError) as error:
        raise SourceError("syntax-error", str(error)) from error


def read_source(path: Path) -> SourceFile:
    """Raises SourceError."""
    try:
        return parse_source(path, path.read_bytes())
    except OSError as error:
        raise SourceError("unreadable-file", str(error)) from error
