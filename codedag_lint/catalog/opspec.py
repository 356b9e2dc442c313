"""One row of the operation tables in `rules/ops`, or an operation of the user's own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import Any

#: A function, or the name of a built-in processor.
Step = str | Callable[..., Any]


class StrategyType(Enum):
    MOVE_ONLY = "MoveOnly"
    STANDARD_OP = "StandardOp"
    FACTORY_OP = "FactoryOp"
    PIPELINE_OP = "PipelineOp"
    NON_MIGRATABLE = "NonMigratable"


class Parity(StrEnum):
    """How near a kernel comes to the original, from best to worst."""

    EXACT = "exact"
    #: Floats within 1e-5 of the result's peak.
    CLOSE = "close"
    #: Within the stated tolerance. Runs only with `approximate=True`.
    APPROXIMATE = "approximate"
    #: There is no kernel, and the original runs.
    NONE = "none"


@dataclass(frozen=True)
class Variant:
    """The parity of an operation for some values of its mode parameter."""

    #: Names of the library's constants. Empty for an operation without modes.
    modes: tuple[str, ...] = ()
    integer: Parity = Parity.NONE
    floating: Parity = Parity.NONE
    tolerance: str = ""


@dataclass
class OpSpec:
    """What is known of one function.

    `docs/migration.md` describes the positional fields, and `rules/ops/README.md` the others.
    """

    source: str
    strategy: StrategyType = StrategyType.STANDARD_OP
    priority: int = 1
    target_lib: str = ""
    target_func: str = ""
    args_trans: dict[int, Step] = field(default_factory=dict)
    kwargs_trans: dict[str, Step] = field(default_factory=dict)
    arg_renames: dict[str, str] = field(default_factory=dict)
    arg_value_maps: dict[str, Step] = field(default_factory=dict)
    injected_kwargs: dict[str, Any] = field(default_factory=dict)
    structural_ops: list[Step] = field(default_factory=list)
    output_rule: Step | list[Step] = "keep_on_device"
    fallback_condition: Step | None = None
    notes: str = ""
    kernel: str = field(default="", kw_only=True)
    parameters: tuple[str, ...] = field(default=(), kw_only=True)
    inputs: tuple[str, ...] = field(default=(), kw_only=True)
    writes: str = field(default="", kw_only=True)
    returns: str = field(default="array", kw_only=True)
    takes: str = field(default="", kw_only=True)
    gives: str = field(default="", kw_only=True)
    dtype: str = field(default="same", kw_only=True)
    aliases: bool = field(default=False, kw_only=True)
    follower: bool = field(default=False, kw_only=True)
    remembers: bool = field(default=False, kw_only=True)
    discrete: bool = field(default=False, kw_only=True)
    mode: str = field(default="", kw_only=True)
    default_mode: str = field(default="", kw_only=True)
    variants: tuple[Variant, ...] = field(default=(), kw_only=True)

    @property
    def migratable(self) -> bool:
        return self.strategy is not StrategyType.NON_MIGRATABLE

    @property
    def target(self) -> str:
        return f"{self.target_lib}.{self.target_func}" if self.target_func else self.target_lib

    @property
    def output_steps(self) -> list[Step]:
        rule = self.output_rule
        return list(rule) if isinstance(rule, list | tuple) else [rule]
