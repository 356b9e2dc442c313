"""Lends the analysis to a migrated program, which loads it only if a call needs it."""


def is_rounded(source: str, filename: str, row: int, *, strict: bool = True) -> bool:
    from codedag_lint.analysis.arrays import rounded

    return rounded.is_rounded(source, filename, row, strict=strict)


def is_visibly_rounded(source: str, filename: str, row: int) -> bool:
    """For `PipelineMigrator`, which also serves notebooks, tests and comparisons of results."""
    return is_rounded(source, filename, row, strict=False)
