"""The task for an operator that was seen in a model. Nothing here runs on the model's device."""

import io
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from hone_import.draft import Draft, TaskFile, describe, toml_text

from ...engine import Json
from ...errors import BadInput
from ...interface import Sizes, interface_of_task
from ...task import Task, draft_task, shipped_files, write_task
from ..memory import Spec
from ..tracing import run_of
from .matching import matches, meta_kernel
from .shipped import Shipped
from .timeline import Usage

_MOST_TARGETS = 4


def write_shipped(out: Path, shipped: Shipped, usages: Sequence[Usage]) -> Task:
    """The shipped task with its kernels, and with the model's sizes as its targets."""
    runs = [(sizes, usage) for usage in usages for sizes in shipped.sizes_of(usage.inputs)]
    toml = toml_text({**shipped.table, "shapes": _targets(runs)})
    return write_task(out, shipped.name, {**shipped_files(shipped.name), "task.toml": toml})


def write_traced(out: Path, usages: Sequence[Usage]) -> Task:
    """The site's own code is the reference. Its weights keep their sizes. Raises BadInput if no task can be made."""
    main = max(usages, key=_elements)
    site = main.site
    if site.problem:
        raise BadInput(site.problem)
    if any(0 in spec.shape for spec in main.inputs):
        raise BadInput("it is called with an empty tensor")
    _require_pure(run_of(site.source), main.inputs)
    depth, (task, draft) = _draft_in_rows(main) or (1, _draft(main, 1))
    interface = interface_of_task(task.text())
    shapes = {usage: [tuple(t.shape) for t in _examples(usage, depth)] for usage in usages}
    runs = [(sizes, usage) for usage in usages if (sizes := interface.sizes_for(shapes[usage])) is not None]
    task.description, task.shapes = f"The operator at {site.place}.", _targets(runs) or task.shapes
    recorded = {f"{site.names[place]}.npy": _npy(values) for place, values in main.integers.items()}
    task.inputs |= {file.removesuffix(".npy"): file for file in recorded}
    name = "_".join([site.label, *("x".join(map(str, weight.shape)) for weight in site.weights[:1] if weight.dim())])
    return write_task(out, name, {**draft.texts, **recorded, "reference.py": site.source, "task.toml": task.text()})


def _elements(usage: Usage) -> int:
    return sum(math.prod(spec.shape) for spec in usage.inputs)


class _RefusingChance(TorchDispatchMode):
    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.Tag.nondeterministic_seeded in operator.tags:
            raise BadInput("it is random")
        return operator(*args, **(kwargs or {}))


def _require_pure(function: Callable[..., Any], specs: Sequence[Spec]) -> None:
    tensors = [spec.on_meta() for spec in specs]
    try:
        with _RefusingChance():
            function(*tensors)
    except BadInput:
        raise
    except Exception as error:
        raise BadInput(f"its shapes cannot be found without its values: {describe(error, '')}") from error
    if any(tensor._version for tensor in tensors):
        raise BadInput("it works in place")


def _draft(usage: Usage, depth: int) -> tuple[TaskFile, Draft]:
    """Whole numbers may be indices or offsets, which are valid only as they were seen, so they fix all sizes."""
    site, draft = usage.site, Draft("")
    fixed = site.names if usage.integers else site.names[len(site.names) - len(site.weights) :]
    examples = dict(zip(site.names, _examples(usage, depth), strict=True))
    return draft_task(run_of(site.source), examples, fixed, draft), draft


def _draft_in_rows(usage: Usage) -> tuple[int, tuple[TaskFile, Draft]] | None:
    """With all but the last dimension as one axis of rows, if the site cannot tell the difference."""
    site = usage.site
    depth = max(len(spec.shape) for spec in usage.inputs[: len(site.names) - len(site.weights)]) - 1
    if depth < 2 or usage.integers:
        return None
    with suppress(Exception):  # Its code may refuse two dimensions in any way.
        task, draft = _draft(usage, depth)
        interface, tensors = interface_of_task(task.text()), [spec.on_meta() for spec in usage.inputs]
        for match in matches(site, interface, draft.texts[task.formula]):
            if match.form.call(meta_kernel(interface, []), tensors) is not None:
                return depth, (task, draft)
    return None


def _examples(usage: Usage, depth: int) -> list[Tensor]:
    """Inputs that start with the deepest one's first `depth` dimensions have those as one."""
    count = len(usage.site.names) - len(usage.site.weights)
    lead = max(usage.inputs[:count], key=lambda spec: len(spec.shape)).shape[:depth]
    return [
        spec.on_meta().flatten(0, depth - 1)
        if depth > 1 and place < count and spec.shape[:depth] == lead
        else spec.on_meta()
        for place, spec in enumerate(usage.inputs)
    ]


def _npy(values: Tensor) -> bytes:
    import numpy

    numpy.save(file := io.BytesIO(), torch.atleast_1d(values).numpy())
    return file.getvalue()


def _targets(runs: Sequence[tuple[Sizes, Usage]]) -> list[Json]:
    """The largest sizes, each weighted by its calls."""
    calls: Counter[tuple[tuple[str, int], ...]] = Counter()
    for sizes, usage in sorted(runs, key=lambda run: -_elements(run[1])):
        calls[tuple(sizes.items())] += usage.calls
    chosen = list(calls.items())[:_MOST_TARGETS]
    weighted = len({count for _, count in chosen}) > 1
    return [{**dict(sizes), **({"weight": count} if weighted else {})} for sizes, count in chosen]
