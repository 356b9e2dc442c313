"""Calls of cv2, Pillow and librosa that can move to torch."""

from collections.abc import Iterator

from codedag_lint.catalog.finding import Finding
from codedag_lint.checks._context import Context
from codedag_lint.checks._migration import findings


def check(context: Context) -> Iterator[Finding]:
    return findings(context, media=True)
