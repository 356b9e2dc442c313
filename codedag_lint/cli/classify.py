"""`--classify`: whether torch.distributed APIs compute on data, and where a tree uses them."""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from codedag_lint.analysis.distributed.classifier import Classifier, nearest_api
from codedag_lint.analysis.distributed.inventory import Inventory
from codedag_lint.analysis.distributed.torch_source import (
    TorchSource,
    installed_package,
    package_in,
)
from codedag_lint.catalog.distributed import ROOT, Answer, Basis, Kind, Use, is_distributed
from codedag_lint.catalog.other_libraries import in_torch
from codedag_lint.cli.classify_input import is_path, listed_apis
from codedag_lint.cli.files import requested_files
from codedag_lint.cli.output import shown, tell
from codedag_lint.linter.checking import as_source_error
from codedag_lint.linter.errors import UsageError
from codedag_lint.reporting.classification import FORMATS, Row
from codedag_lint.reporting.classification_tests import gloo_tests
from codedag_lint.reporting.terminal import counted

_TEST_FILE = "test_gloo_apis"


def _torch(folder: str | None) -> TorchSource | None:
    package = installed_package() if folder is None else package_in(Path(folder).expanduser())
    if package is None and folder is not None:
        raise UsageError(f"--torch-source: There is no torch/distributed/__init__.py in {folder}.")
    return TorchSource(package) if package else None


def _find_uses(args: argparse.Namespace, paths: list[str], classifier: Classifier) -> list[Use]:
    files, project = requested_files(args, paths)
    inventory = Inventory(classifier)
    skipped = 0
    for path in files:
        try:
            inventory.add(project.load(path))
        except Exception as failure:
            error = as_source_error(failure)
            skipped += 1
            tell(f"warning: Skipped {shown(path)}:{error.position.row}: {error.message}")
        project.trim()
    uses = inventory.uses()
    direct = Counter(use.answer.kind for use in uses if not use.wrappers)
    summary = f"Found {counted(direct.total(), 'use')} in {counted(len(files) - skipped, 'file')}"
    if direct:
        summary += f" ({', '.join(f'{direct[kind]} {kind}' for kind in Kind)})"
    if wrapped := len(uses) - direct.total():
        summary += f", and {wrapped} more through wrappers"
    tell(f"{summary}.")
    if inventory.unlisted:
        libraries = ", ".join(f"`{each}`" for each in sorted(inventory.unlisted))
        tell(f"note: The tree also calls {libraries}, whose own communication is not listed.")
    return uses


def _doubt(answer: Answer, classifier: Classifier) -> str:
    """Why an answer is a guess, as a clause. Empty if it is not one."""
    if answer.basis in (Basis.TABLE, Basis.SOURCE):
        return ""
    basis = "the default" if answer.basis is Basis.DEFAULT else "a guess from its name"
    if answer.api == ROOT:
        return f"is the module itself, so the answer is {basis}."
    if classifier.exists(answer.api):
        return f"has no Python function body that tells, so the answer is {basis}."
    if not is_distributed(answer.api):
        return f"is not under torch.distributed, so the answer is {basis}."
    where = "the table, and there is no torch to read (see --torch-source)"
    if classifier.torch:
        where = f"the table or in torch {classifier.torch.version}".rstrip()
    nearest = nearest_api(answer.api)
    advice = f" Did you mean `{nearest}`?" if nearest else ""
    return f"is not in {where}, so the answer is {basis}.{advice}"


def _write(text: str, *, for_terminal: bool) -> None:
    """UTF-8, unless a terminal has an encoding of its own that can spell the text, such as GBK."""
    stream = sys.stdout
    if not hasattr(stream, "buffer"):
        stream.write(text)
        return
    try:
        data = text.encode(stream.encoding if for_terminal else "utf-8")
    except UnicodeEncodeError:
        data = text.encode(errors="backslashreplace")
    stream.flush()
    stream.buffer.write(data)


def _save(folder: Path, text: str) -> Path:
    """Writes under the first name that is free, unless the same text is already there."""
    data = text.encode()
    folder.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        path = folder / f"{_TEST_FILE}{f'_{number}' if number > 1 else ''}.py"
        try:
            with open(path, "xb") as file:
                file.write(data)
            break
        except FileExistsError:
            if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
                break
    return path


def _emit_tests(folder: str, rows: Sequence[Row], classifier: Classifier) -> None:
    version = classifier.torch.version if classifier.torch else ""
    tests = gloo_tests(dict.fromkeys(in_torch(row.answer.api) for row in rows), version)
    for api, reason in tests.left_out.items():
        tell(f"note: No test for `{api}`: {reason}.")
    if not tests.covered:
        tell("No tests to write.")
        return
    try:
        path = _save(Path(folder), tests.text)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(f"--emit-tests: Cannot write to {folder}: {cause}.") from error
    if path.stem != _TEST_FILE:
        tell(f"note: {path.with_stem(_TEST_FILE)} holds something else, and is left as it is.")
    tell(f"Wrote {counted(len(tests.covered), 'test')} to {path}.")


def run(args: argparse.Namespace) -> int:
    if args.output_format not in FORMATS:
        raise UsageError(f"--classify prints table, json or csv, not {args.output_format}.")
    classifier = Classifier(_torch(args.torch_source))
    arguments = args.paths or ([] if args.apis_file is not None else ["."])
    paths = [each for each in arguments if is_path(each, classifier)]
    typed = [each for each in arguments if each not in paths]
    if args.apis_file is not None:
        listed = listed_apis(args.apis_file)
        if not listed:
            tell(f"warning: {args.apis_file} lists no API.")
        typed += listed

    answers = {each: classifier.classify(classifier.full_name(each)) for each in set(typed)}
    rows = [Row(each, answers[each]) for each in typed]
    if paths:
        rows += [
            Row(use.answer.api, use.answer, use) for use in _find_uses(args, paths, classifier)
        ]
    for label, answer in dict.fromkeys((row.label, row.answer) for row in rows):
        if doubt := _doubt(answer, classifier):
            tell(f"note: `{label}` {doubt}")
    if args.emit_tests is not None:
        _emit_tests(args.emit_tests, rows, classifier)
    text = FORMATS[args.output_format](rows, args.lang or "zh")
    _write(text, for_terminal=args.output_format in (None, "table"))
    return 0
