"""One call of a kernel, as the judge describes it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

Scalar = int | float | bool


@dataclass(frozen=True)
class Argument:
    name: str
    role: str
    """`in`, `out`, `inout` or `scratch`. Scalars are `in`."""
    dtype: str
    shape: tuple[int, ...] | None
    """None for a scalar."""
    value: Scalar | None = None


@dataclass(frozen=True)
class Step:
    kind: str
    """`entry`, `setup` or `zero`."""
    function: str
    operands: list[str | Scalar] | None
    """Names and numbers. With None, the function's own parameters say what it gets."""


@dataclass(frozen=True)
class Signature:
    arguments: tuple[Argument, ...]
    axes: dict[str, int]
    device: str
    index: int
    task_folder: Path
    steps: tuple[Step, ...]
    tf32: bool = False
    """The task's precision allows TF32."""
    widened: bool = False
    """Floating-point tensors are f64, whatever the task says."""
    stream: int = 0
    """The CUDA stream on which to work. 0 is PyTorch's default."""

    @property
    def outputs(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.role in ("out", "inout")]


def read_signature(record: dict[str, Any]) -> Signature:
    return Signature(
        arguments=tuple(map(_read_argument, record["arguments"])),
        axes=record["axes"],
        device=record["device"],
        index=record["index"],
        task_folder=Path(record["task_folder"]),
        steps=tuple(Step(**step) for step in record["steps"]),
        tf32=record["tf32"],
        widened=record["widened"],
        stream=record.get("stream", 0),
    )


def _read_argument(record: dict[str, Any]) -> Argument:
    name, role, dtype = record["name"], record["role"], record["dtype"]
    if "shape" in record:
        return Argument(name, role, dtype, tuple(record["shape"]))
    if dtype == "bool":
        return Argument(name, role, dtype, None, bool(int(record["value"])))
    return Argument(name, role, dtype, None, int(record["value"]) if dtype[0] in "iu" else float(record["value"]))
