"""Lists the PyTorch operators that compute during a call. On a CPU they stand for its device kernels."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")

_BOOKKEEPING = frozenset(
    """
    alias as_strided chunk clone contiguous copy_ detach detach_ empty empty_like empty_strided expand expand_as fill_
    flatten full full_like is_nonzero item lift_fresh narrow new_empty new_empty_strided new_full new_ones new_zeros
    numpy_T ones ones_like permute reshape reshape_as resize_ resolve_conj resolve_neg result_type scalar_tensor select
    set_ slice split squeeze t to transpose type_as unbind unflatten unsqueeze view view_as zero_ zeros zeros_like
    _has_compatible_shallow_copy_type
    """.split()  # noqa: SIM905
)


def watch(work: Callable[[], Result]) -> tuple[Result, list[str]]:
    with sys.modules["torch"].autograd.profiler.profile() as profile:
        result = work()
    names = (_name_of(event) for event in profile.function_events)
    return result, list(dict.fromkeys(name for name in names if name))


def _is_compiling(event: Any) -> bool:
    """The compiler traces operators, its own patterns among them, that compute nothing."""
    return bool(event.name.endswith("(dynamo_timed)"))


def _name_of(event: Any) -> str | None:
    if event.name.startswith("Torch-Compiled") or _is_compiling(event):
        return "torch.compile"
    if not event.name.startswith("aten::") or event.name.removeprefix("aten::") in _BOOKKEEPING:
        return None
    caller = event.cpu_parent
    while caller is not None and not (caller.name.startswith("aten::") or _is_compiling(caller)):
        caller = caller.cpu_parent
    return str(event.name) if caller is None else None
