"""A linter for PyTorch training code.

The names below are imported on first use, so that linting loads none of them.
"""

__version__ = "0.1.0"

#: The public names, by the module that defines them.
_EXPORTS = {
    "catalog.errors": ("PlanError",),
    "catalog.opspec": ("OpSpec", "StrategyType"),
    "devices.detection": ("DeviceInfo", "UnifiedDeviceDetector"),
    "devices.profiler": ("DeviceProfiler",),
    "graph.builder": ("DAGBuilder",),
    "graph.dag": ("DAGNode", "ExecutionDAG"),
    "migration": ("processors",),
    "migration.api": (
        *("OptimizerProtocol", "PipelineMigrator", "create_custom_migrator"),
        *("list_supported_functions", "migrate_from_json"),
    ),
    "migration.dispatchers": ("DispatcherRegistry",),
    "migration.processors": ("ProcessorRegistry",),
    "migration.registry": ("DefaultStrategyRegistry",),
    "optimizer.coarsening": ("GraphCoarsening",),
    "optimizer.kway": ("KWayPartitioner",),
    "optimizer.manager": ("OptimizerManager",),
    "optimizer.partition": ("Partition",),
    "optimizer.refinement": ("IterativeOptimizer",),
    "reporting.dataflow": ("GraphvizDataflowVisualizer", "create_dataflow_visualization"),
    "tracing.defaults": (
        *("DEFAULT_MAX_DEPTH", "DEFAULT_TRACK_MEMORY", "LOG_FORMAT", "LOG_LEVEL", "PACKAGE_NAME"),
    ),
    "tracing.filtering": ("FilterConfig", "FunctionFilter"),
    "tracing.monitors": ("MemoryProfiler", "MemorySnapshot", "PerformanceMonitor"),
    "tracing.tracer": ("EnhancedTracer",),
    "verify.checkpoints": ("checkpoint",),
}
__all__ = sorted(name for names in _EXPORTS.values() for name in names)

# Importing `typing` for these would slow down every start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _lend_analysis() -> None:
    """`migration` lies below `analysis`, so it is given its judge of rounding from here."""
    from importlib import import_module

    judge = import_module(f"{__name__}.cli._rounded").is_visibly_rounded
    api = import_module(f"{__name__}.migration.api")
    vars(api)["services"] = api.Services(rounded=judge)


def __getattr__(name: str) -> "Any":
    for module, names in _EXPORTS.items():
        if name in names:
            value = getattr(__import__(f"{__name__}.{module}", fromlist=[name]), name)
            if module == "migration.api":
                _lend_analysis()
            globals()[name] = value
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
