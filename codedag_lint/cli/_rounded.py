"""Lends the analysis to the script that `--run` starts, which loads it only if a call needs it."""


def rounded_calls(filename: str) -> frozenset[tuple[str, int]]:
    from codedag_lint.analysis.arrays import rounded

    return rounded.rounded_calls(filename)
