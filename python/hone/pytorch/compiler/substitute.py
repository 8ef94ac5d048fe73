"""A shipped task that computes a whole region. Its tuned kernels take the place of generated ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from hone_import.draft import toml_text

from ...task import shipped_files, shipped_table


@dataclass(frozen=True)
class Substitute:
    task: str
    sizes: Mapping[str, int]  # of every axis
    call: Callable[..., Sequence[Tensor]]  # from the task's operator and the region's inputs, the region's outputs
    index_count: int = 1  # the region's whole numbers are below this
    scalars: Mapping[str, float] = field(default_factory=dict)

    def takes_its_sizes(self) -> bool:
        def has(axis: list[int] | dict[str, int], size: int) -> bool:
            return size in (
                axis if isinstance(axis, list) else range(axis["min"], axis["max"] + 1, axis.get("step", 1))
            )

        return all(has(axis, self.sizes[name]) for name, axis in shipped_table(self.task)["axes"].items())

    def task_files(self) -> dict[str, str]:
        """The shipped task, with just these sizes and scalars."""
        table = shipped_table(self.task) | {"axes": dict(self.sizes), "shapes": [dict(self.sizes)]}
        for name, value in self.scalars.items():
            start = f"f32 {name} ="
            table["args"] = [f"const {start} {value!r}" if one.startswith(start) else one for one in table["args"]]
        del table["baselines"]
        return shipped_files(self.task) | {"task.toml": toml_text(table)}

    def kernels_in(self, folder: Path, device: torch.device) -> list[Path]:
        table = shipped_table(self.task)
        others = {table["reference"], table.get("generate"), "plain.cu"}
        return [file for file in folder.glob("*.cu" if device.type == "cuda" else "*.cpp") if file.name not in others]
