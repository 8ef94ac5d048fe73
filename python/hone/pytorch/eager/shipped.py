"""Recognising, by its formula, an operator for which a task with tuned kernels ships with hone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from hone_import.draft import toml_text, type_of

from ...engine import Json
from ...interface import Interface, Sizes, interface_of_task
from ...task import shipped_files, shipped_table
from ..memory import Spec
from .forms import Form
from .matching import matches, meta_kernel
from .sites import Site

_TASKS = ("rmsnorm", "layernorm", "softmax", "swiglu", "rope")


@dataclass(frozen=True)
class Shipped:
    """A shipped task with the site's type and epsilon."""

    name: str
    table: Json
    interface: Interface
    forms: list[Form]

    def sizes_of(self, call: Sequence[Spec]) -> list[Sizes]:
        """Of each run of the kernel that a call of the site comes to; none if the task does not cover the call."""
        for form in self.forms:
            runs: list[Sizes] = []
            if form.call(meta_kernel(self.interface, runs), [spec.on_meta() for spec in call]) is not None:
                return runs
        return []


def recognise(site: Site, dtype: torch.dtype) -> Shipped | None:
    for name in _TASKS if dtype in (torch.bfloat16, torch.float16, torch.float32) else ():
        formula = shipped_files(name)["formula.txt"]
        for table in _variants(name, site, dtype):
            interface = interface_of_task(toml_text(table))
            if forms := [match.form for match in matches(site, interface, formula)]:
                return Shipped(name, table, interface, forms)
    return None


def _variants(name: str, site: Site, dtype: torch.dtype) -> Iterator[Json]:
    """An epsilon is one of the numbers in the site's code, or else a default of PyTorch's."""
    table = shipped_table(name)
    table["types"] = {"T": [type_of(dtype)]}
    if not table["args"][-1].startswith("f32 eps"):
        yield table
        return
    written = [
        number for number in map(float, re.findall(r"(?<![\w.])\d[\d.]*(?:e-\d+)?", site.source)) if 0 < number < 1
    ]
    for eps in dict.fromkeys(written or [torch.finfo(torch.float32).eps, torch.finfo(dtype).eps]):
        yield {**table, "args": [*table["args"][:-1], f"f32 eps = {eps!r}"]}
