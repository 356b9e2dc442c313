"""CUDA in code that the forked workers of a DataLoader run."""

import ast
from collections.abc import Iterator

from codedag_lint.analysis.calls import call_sites, modules_mentioning
from codedag_lint.analysis.cuda import CudaEvaluator, CudaUse, cuda_uses, put_on_cuda
from codedag_lint.analysis.forking import forks
from codedag_lint.analysis.objects import Frame, Instance
from codedag_lint.analysis.project import Module
from codedag_lint.analysis.workers import (
    Loader,
    Step,
    is_dataset_class,
    loader_calls,
    loaders,
    own_frames,
)
from codedag_lint.catalog.finding import Finding, Place, Related
from codedag_lint.checks._context import Context


def check(context: Context) -> Iterator[Finding]:
    found: dict[tuple[object, int], Finding] = {}
    for loader in _loaders(context.module):
        for use, step in _uses(loader):
            finding = _finding(context, loader, use, step)
            path, start, _ = finding.place
            if context.module in (loader.frame.scope.module, use.frame.scope.module):
                found.setdefault((path, start.row), finding)
    yield from found.values()


def _loaders(module: Module) -> Iterator[Loader]:
    """The module's own, and those of the files that name one of its datasets."""
    modules = [module]
    if any(sign in module.source.text for sign in ("cuda", "device", ".to(", "cupy", "pin_mem")):
        for cls in filter(is_dataset_class, module.scope.children.values()):
            modules += modules_mentioning(module, cls.name, "DataLoader")
    for each in dict.fromkeys(modules):
        has_loaders = "DataLoader" in each.source.text or "num_workers" in each.source.text
        for scope in each.scopes if has_loaders else ():
            for call in loader_calls(scope):
                yield from filter(forks, loaders(call, scope, CudaEvaluator(call_sites)))


def _uses(loader: Loader) -> Iterator[tuple[CudaUse, Step | None]]:
    evaluator = loader.evaluator
    for dataset in loader.values("dataset"):
        of_tensors = isinstance(dataset, Instance) and any(
            name.endswith(".TensorDataset") for name in dataset.library_names
        )
        if of_tensors and isinstance(dataset, Instance) and dataset.arguments:
            for node, frame in dataset.arguments.positional:
                if origin := put_on_cuda(evaluator.values(node, frame)):
                    yield CudaUse(node, frame, origin), None
    for step in loader.steps():
        for frame in own_frames(step.frame, evaluator):
            yield from ((use, step) for use in cuda_uses(frame, evaluator))


def _place(node: ast.expr, frame: Frame) -> Place:
    return frame.scope.module.source.place(node)


def _finding(context: Context, loader: Loader, use: CudaUse, step: Step | None) -> Finding:
    made = _place(loader.call, loader.frame)
    related = [Related("This loader forks workers", made)]
    for each in step.trail[1:] if step else ():
        related.append(
            Related(f"They call `{each.frame.scope.qualified_name}`", _place(*each.entrance))
        )
    if use.origin:
        related.append(Related("The value is put on the device here", _place(*use.origin)))
    user = f"`{use.frame.scope.host.qualified_name}`" if step else "This dataset"
    elsewhere = use.frame.scope.module is not context.module
    return context.rule.finding(
        f"{user} uses CUDA in a forked DataLoader worker, where CUDA cannot start",
        _place(use.node, use.frame),
        related=tuple(related),
        anchor=made if elsewhere else None,
    )
