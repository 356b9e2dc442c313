"""The command line, with every value taken for an image, so that all known operations are fixed.

Nothing in librosa or scikit-image shows that an array is an image or audio: their callers decode
it. The linter therefore leaves them alone, and only this puts their code through the fixes.
"""

from unittest import mock

from codedag_lint.analysis.arrays import survey, verdicts
from codedag_lint.analysis.arrays.matching import Operation
from codedag_lint.analysis.arrays.sizes import is_number
from codedag_lint.cli.main import main


def is_bulk(operation: Operation) -> bool:
    return operation.creates or not all(is_number(node) for node, _ in operation.inputs)


if __name__ == "__main__":
    with (
        mock.patch.object(survey, "may_hold_media", lambda scope: True),
        mock.patch.object(verdicts, "is_bulk", is_bulk),
    ):
        raise SystemExit(main())
