"""The places in a model at which a kernel can be swapped in. `hotspots` times them, and `apply` replaces them.

A site is a whole module without children, a function that a module's `forward` calls, or a chain of element-wise
operations in a `forward`. Each is rewired through that one module's `forward` attribute; no class or file changes.
"""

import functools
import inspect
import re
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MethodType
from typing import Any

from torch import Tensor, nn

from ..tracing import Untraceable, run_of, source_of, trace
from .sandbox import Guard

# Gets a site's tensors, and a way to run the original on them.
StandIn = Callable[[tuple[Tensor, ...], Callable[[], Any]], Any]

Forward = Callable[..., Any]

_rewired: weakref.WeakSet[Forward] = weakref.WeakSet()


@dataclass(frozen=True, eq=False)
class Site:
    place: str
    label: str
    names: tuple[str, ...]  # of the function's parameters; the weights come last
    weights: tuple[Tensor, ...]
    source: str  # of a `run` that does the same; "" if there is a problem
    problem: str
    swappable: bool

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        return run_of(self.source)


def site_of(
    place: str,
    name: str,
    names: Sequence[str],
    function: Callable[..., Any],
    weights: Sequence[Tensor] = (),
    swappable: bool = True,
) -> Site:
    try:
        source, problem = source_of(trace(function, names)), ""
    except Untraceable as error:
        source, problem = "", f"it {error}"
    label = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|[^A-Za-z0-9]", "_", name).strip("_").lower()
    return Site(place, label or "operator", tuple(names), tuple(weights), source, problem, swappable)


def has_foreign_forward(module: nn.Module) -> bool:
    """Unpickling gives a rewired module its class's `forward` as an attribute."""
    forward = getattr(module.forward, "__func__", None)
    return "forward" in vars(module) and forward is not type(module).forward and forward not in _rewired


@dataclass(frozen=True)
class Host:
    """A module with sites."""

    module: nn.Module
    sites: list[Site]
    rewrite: Callable[[Mapping[Site, StandIn]], Forward]
    guards: list[Guard]  # of all that the traces have read

    def is_as_traced(self, module: nn.Module) -> bool:
        """Of the module, or of a copy."""
        return all([guard.holds_for(module) for guard in self.guards])

    def rewire(self, rewritten: Forward) -> Callable[[], None]:
        """Makes that the module's `forward`, and returns what undoes it."""
        original, earlier = type(self.module).forward, vars(self.module).get("forward")

        def forward(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
            return rewritten(module, *args, **kwargs)

        def undo() -> None:
            # A copy of the model, or another library's wrapper, may still hold this `forward`.
            nonlocal rewritten
            rewritten = original
            if vars(self.module).get("forward") is bound:
                del self.module.forward
                vars(self.module).update({"forward": earlier} if earlier else {})

        forward.__signature__ = inspect.signature(original)  # type: ignore[attr-defined]
        _rewired.add(forward)
        bound = vars(self.module)["forward"] = MethodType(forward, self.module)
        return undo
