"""Checks compute kernels, times them against the hardware's limit, finds faster ones, and puts them into models.

Only `hotspots`, `load` and `apply` need PyTorch, and it is imported when one of them is first used.
"""

import importlib
from typing import TYPE_CHECKING

from .commands import bench, check, optimize
from .errors import BadInput, HoneError, MachineFault, NotChecked
from .results import Errors, Judgement, Optimization, Result, Speedup, Timing, Winner
from .task import Task

if TYPE_CHECKING:
    from .pytorch import Applied as Applied
    from .pytorch import Hotspot as Hotspot
    from .pytorch import Hotspots as Hotspots
    from .pytorch import Operator as Operator
    from .pytorch import Replacement as Replacement
    from .pytorch import apply as apply
    from .pytorch import hotspots as hotspots
    from .pytorch import load as load

__all__ = [
    "BadInput",
    "Errors",
    "HoneError",
    "Judgement",
    "MachineFault",
    "NotChecked",
    "Optimization",
    "Result",
    "Speedup",
    "Task",
    "Timing",
    "Winner",
    "bench",
    "check",
    "optimize",
]

_NEED_PYTORCH = {"Applied", "Hotspot", "Hotspots", "Operator", "Replacement", "apply", "hotspots", "load"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _NEED_PYTORCH:
            raise AttributeError(f"module 'hone' has no attribute '{name}'")
        try:
            importlib.import_module("torch")
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(f"hone.{name} needs PyTorch; run `pip install torch`", name="torch") from error
        globals()[name] = getattr(importlib.import_module(".pytorch", __name__), name)
        return globals()[name]
