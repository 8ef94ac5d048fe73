"""Runs a model's code for a trace. The code can change nothing, and each value that it reads gets a guard.

It sees copies of its functions, whose globals are looked up through the sandbox, and read-only views of objects.
"""

import builtins
import copy
import enum
import functools
import inspect
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, NoReturn

from torch import Tensor, fx, nn

from ..tracing import Untraceable
from .modules import has_hooks

_HARMLESS_BUILTINS = (abs, all, any, getattr, len, max, min, pow, round, sum)
_STATE_QUERIES = ("is_", "are_", "get_")
_TYPE_QUERIES: dict[str, Callable[..., Any]] = {
    "isinstance": isinstance,
    "hasattr": hasattr,
    "type": lambda value: value.__class__,
}
_ABSENT = object()

Path = tuple[str, ...]


@dataclass(frozen=True)
class Place:
    """Where a value lies: behind some attributes of `root`, or of the traced module if that is None."""

    root: object = None
    path: Path = ()

    def __truediv__(self, name: str) -> "Place":
        return Place(self.root, (*self.path, name))


@dataclass(frozen=True)
class Guard:
    place: Place
    accepts: Callable[[Any], bool]

    def holds_for(self, module: nn.Module) -> bool:
        value: Any = module if self.place.root is None else self.place.root
        for name in self.place.path:
            value = value.get(name, _ABSENT) if isinstance(value, dict) else getattr(value, name, _ABSENT)
        return self.accepts(value)


class Sandbox:
    """For one run, which adds to the `guards`.

    `traced_at` gives what stands in the trace for one of the module's tensors, or for a child that is not inlined.
    """

    def __init__(
        self,
        guards: list[Guard],
        traced_at: Callable[[Path], Any] = lambda _: None,
        is_inlined: Callable[[nn.Module], bool] = lambda _: True,
    ) -> None:
        self._guards = guards
        self._traced_at, self._is_inlined = traced_at, is_inlined
        self._stand_ins: dict[int, Any] = {}  # by the original's id, so that `is` gives the same answers
        self._change_tests: list[Callable[[], bool]] = []
        self._refusal = ""

    def run_forward(self, module: nn.Module, *args: Any) -> Any:
        """As in eval mode. Raises Untraceable."""
        return self._finished(self._copy_of(type(module).forward)(self._view_of(module, Place()), *args))

    def run_global(self, scope: dict[str, Any], name: str, *args: Any) -> Any:
        return self._finished(self.admit(scope[name], Place(scope, (name,)))(*args))

    def admit(self, value: Any, place: Place) -> Any:
        """What the code gets for a value that it reads."""
        if isinstance(value, ModuleType):
            return self._view_of(value, Place(value)) if _is_pytorchs(value.__name__) else self.refuse()
        if isinstance(value, MethodType) and id(value.__self__) in self._stand_ins:
            return MethodType(self._copy_of(value.__func__), self._stand_ins[id(value.__self__)])
        if isinstance(value, Tensor | nn.Module):
            self._guard(place, lambda now: isinstance(now, Tensor | nn.Module))
            return self._traced(place) if isinstance(value, Tensor) else self._view_of(value, place)
        if _is_setting(value):
            return self._admit_setting(value, place)
        if isinstance(value, functools.partial) and _is_setting((value.args, value.keywords)):
            self._guard(place, lambda now: isinstance(now, functools.partial) and now.keywords == value.keywords)
            return functools.partial(self.admit(value.func, place / "func"), *value.args, **value.keywords)
        if inspect.isroutine(value):
            return self._admit_function(value, place)
        self._guard(place, lambda now: type(now) is type(value))
        return self._view_of(value, place)

    def read(self, owner: object, place: Place, name: str) -> Any:
        value = getattr(owner, name, _ABSENT)
        if value is _ABSENT:
            self._guard(place / name, lambda now: now is _ABSENT)
            raise AttributeError(name)
        return self.admit(False if isinstance(owner, nn.Module) and name == "training" else value, place / name)

    def call(self, callee: object, place: Place, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not isinstance(callee, nn.Module) or getattr(callee, "inplace", False):
            self.refuse()
        if not self._is_inlined(callee):
            return self._traced(place)(*args, **kwargs)
        if has_hooks(callee):
            self.refuse()
        kind = type(callee)
        self._guards.append(Guard(place, lambda now: type(now) is kind and not has_hooks(now)))
        return self._copy_of(kind.forward)(self._view_of(callee, place), *args, **kwargs)

    def builtin(self, name: str) -> Any:
        if name in _TYPE_QUERIES:
            return functools.partial(self._ask_about_type, _TYPE_QUERIES[name])
        if name == "super":
            return self._super
        value = getattr(builtins, name, None)
        return value if isinstance(value, type) or value in _HARMLESS_BUILTINS else self.refuse()

    def refuse(self, reason: str = "uses more than PyTorch") -> NoReturn:
        """It is remembered, since the code may catch the exception."""
        self._refusal = reason
        raise Untraceable(reason)

    def _finished(self, returned: Any) -> Any:
        if self._refusal or any(is_changed() for is_changed in self._change_tests):
            self.refuse(self._refusal or "keeps state between calls")
        return returned

    def _guard(self, place: Place, accepts: Callable[[Any], bool]) -> None:
        if not any(guard.place.root is place.root and guard.place.path == place.path for guard in self._guards):
            self._guards.append(Guard(place, accepts))

    def _traced(self, place: Place) -> Any:
        traced = self._traced_at(place.path) if place.root is None else None
        return self.refuse("uses a tensor that is neither an argument nor a weight") if traced is None else traced

    def _admit_setting(self, value: Any, place: Place) -> Any:
        if isinstance(place.root, ModuleType) and not isinstance(value, bool):
            return value  # Such as `torch.float32`.
        seen, given = (copy.deepcopy(value) if isinstance(value, list | dict) else value for _ in range(2))
        self._guard(place, lambda now: not isinstance(now, Tensor) and now == seen)
        self._change_tests.append(lambda: given is not seen and given != seen)
        return given

    def _admit_function(self, function: Any, place: Place) -> Any:
        is_in_pytorch = isinstance(place.root, ModuleType)
        if not is_in_pytorch:
            self._guard(place, lambda now: now is function)
        if is_in_pytorch or _is_pytorchs(function.__module__):
            return self.refuse("asks for PyTorch's state") if function.__name__.startswith(_STATE_QUERIES) else function
        return self._copy_of(function)

    def _copy_of(self, function: object) -> Any:
        if not isinstance(function, FunctionType):
            self.refuse()
        if id(function) not in self._stand_ins:
            scope, cells = _Globals(self, function.__globals__), tuple(CellType() for _ in function.__closure__ or ())
            twin = self._stand_ins[id(function)] = FunctionType(function.__code__, scope, closure=cells)
            twin.__defaults__, twin.__kwdefaults__ = copy.deepcopy((function.__defaults__, function.__kwdefaults__))
            for cell, original in zip(cells, function.__closure__ or (), strict=True):
                cell.cell_contents = self.admit(original.cell_contents, Place(original, ("cell_contents",)))
            before = _identities_in(twin)
            self._change_tests.append(lambda: _identities_in(twin) != before)
        return self._stand_ins[id(function)]

    def _view_of(self, target: object, place: Place) -> Any:
        if id(target) not in self._stand_ins:
            self._stand_ins[id(target)] = _View(self, target, place)
        return self._stand_ins[id(target)]

    def _ask_about_type(self, query: Callable[..., Any], value: object, *rest: object) -> Any:
        """A traced value would answer for itself, and not for the tensor that it stands for."""
        return self.refuse("asks for a value's type") if isinstance(value, fx.Proxy) else query(value, *rest)

    def _super(self, *args: Any) -> Any:
        caller = inspect.stack(0)[1].frame
        kind, view = args or (caller.f_locals["__class__"], caller.f_locals[caller.f_code.co_varnames[0]])
        _, target, place = _parts_of(view)
        return _View(self, super(kind, target), place)


class _Globals(dict[str, Any]):
    """Holds only what the function stores. Without builtins, it can import nothing."""

    def __init__(self, sandbox: Sandbox, scope: dict[str, Any]) -> None:
        super().__init__(__builtins__={})
        self._sandbox, self._scope = sandbox, scope

    def __missing__(self, name: str) -> Any:
        if name not in self._scope:
            return self._sandbox.builtin(name)
        return self._sandbox.admit(self._scope[name], Place(self._scope, (name,)))


class _View:
    __iter__ = None

    def __init__(self, sandbox: Sandbox, target: object, place: Place) -> None:
        object.__setattr__(self, "parts", (sandbox, target, place))

    def __getattribute__(self, name: str) -> Any:
        sandbox, target, place = _parts_of(self)
        return type(target) if name == "__class__" else sandbox.read(target, place, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        sandbox, target, place = _parts_of(self)
        return sandbox.call(target, place, args, kwargs)

    def __getitem__(self, key: object) -> Any:
        """Of a list of modules or the like."""
        sandbox, target, place = _parts_of(self)
        names = [name for name, child in getattr(target, "_modules", {}).items() if child is target[key]]
        return sandbox.read(target, place, names[0]) if len(names) == 1 else sandbox.refuse()

    def __setattr__(self, name: str, value: object) -> None:
        _parts_of(self)[0].refuse("keeps state between calls")

    def __bool__(self) -> bool:
        sandbox, target, _ = _parts_of(self)
        return sandbox.refuse() if hasattr(target, "__len__") or hasattr(target, "__bool__") else True

    def __eq__(self, other: object) -> bool:
        _parts_of(self)[0].refuse()


def _parts_of(view: _View) -> tuple[Sandbox, Any, Place]:
    parts: tuple[Sandbox, Any, Place] = object.__getattribute__(view, "parts")
    return parts


def _identities_in(function: FunctionType) -> tuple[object, ...]:
    """Differs once the function has stored to a global, a variable of its closure or a default."""
    cells = [id(cell.cell_contents) for cell in function.__closure__ or ()]
    return cells, len(function.__globals__), repr((function.__defaults__, function.__kwdefaults__))


def _is_pytorchs(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in ("torch", "math")


def _is_setting(value: object) -> bool:
    """A plain value, which is what it is equal to."""
    if isinstance(value, tuple | list | dict):
        return all(map(_is_setting, value.values() if isinstance(value, dict) else value))
    is_pytorchs = _is_pytorchs(type(value).__module__) and not isinstance(value, Tensor | nn.Module)
    return value is None or is_pytorchs or isinstance(value, numbers.Number | str | enum.Enum | type)
