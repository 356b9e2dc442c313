"""Lends the analysis to the script that `--run` starts, which loads it only if a call needs it."""


def is_rounded(source: str, filename: str, row: int) -> bool:
    from codedag_lint.analysis.arrays import rounded

    return rounded.is_rounded(source, filename, row)
