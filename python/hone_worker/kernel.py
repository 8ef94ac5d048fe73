"""A loaded file, and the calls that the judge makes of it."""

from __future__ import annotations

import ctypes
import json
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from . import operators
from .faults import Fault
from .passing import pair_outputs, passing_for
from .signature import Argument, Signature, Step, read_signature
from .tensors import library_for

Values = dict[str, Any]

_SEED = "hone_seed"
_REASON = "hone_reason"
_LONGEST_REASON = 1000


class Kernel:
    def __init__(self, name: str, module: ModuleType) -> None:
        self._name = name
        self._module = module
        self._set_up_for: object = None
        self._compiled_for: dict[str, int] | None = None
        self._models_for: dict[str, int] | None = None
        self._models: dict[bool, Callable[[Values], Any]] = {}
        """By whether they are widened."""

    def bind(self, described: bytes) -> Callable[[], bytes]:
        """Does all that is not timed, and returns the rest. That gives the JSON of what was returned and what ran."""
        record = json.loads(described)
        signature, addresses = read_signature(record), record["addresses"]
        library = library_for(signature)
        values = {a.name: library.wrap(a, addresses[a.name]) for a in signature.arguments if a.shape is not None}
        if _SEED in values:
            values["seed"] = ctypes.c_uint64.from_address(addresses[_SEED]).value
        if record["occasion"] == "first_timed":
            self._specialise(signature)
        library.configure(signature)
        work, owed = self.plan(signature, values)
        if _SEED in values or _REASON in values:
            return partial(_run_routine, work, addresses.get(_REASON))
        if signature.widened:
            work = partial(library.in_f64, work)
        if hasattr(self._module, "hone_moves_sums"):
            from .moved_sums import with_moved_sums

            work = partial(with_moved_sums, work)
        outputs = signature.outputs
        kept: list[Any] = []

        def run() -> dict[str, int]:
            kept.clear()
            result = work()
            returned: dict[str, int] = {}
            if result is None and not owed:
                return returned
            for output, value in pair_outputs(result, outputs, owed):
                tensor, address = library.dense(library.as_f64(value) if signature.widened else value, output)
                kept.append(tensor)
                if address != addresses[output.name]:
                    returned[output.name] = address
            return returned

        if record["occasion"] != "later" and signature.device == "cpu" and "torch" in sys.modules:
            return lambda: _answer(*operators.watch(run))
        return lambda: _answer(run(), [])

    def free_caches(self) -> None:
        if "torch" in sys.modules:
            sys.modules["torch"].cuda.empty_cache()

    def plan(self, signature: Signature, tensors: Values) -> tuple[Callable[[], Any], list[Argument]]:
        """The steps as one function, which returns what the last does, and the outputs that it must return."""
        scalars = {argument.name: argument.value for argument in signature.arguments if argument.shape is None}
        stream = signature.stream if signature.device == "cuda" else None
        values = {"nullptr": None, "stream": stream, **signature.axes, **scalars, **tensors}
        setting = (signature.axes, scalars, stream, signature.widened)
        if self._set_up_for != setting:
            for step in signature.steps:
                if step.kind == "setup":
                    self._call_for(step, signature, values)[0]()
            self._set_up_for = setting
        calls = [self._call_for(step, signature, values) for step in signature.steps if step.kind != "setup"]
        passed = {name for _, names in calls for name in names}
        owed = [output for output in signature.outputs if output.name not in passed]
        functions = [function for function, _ in calls]
        return functions[0] if len(functions) == 1 else lambda: [function() for function in functions][-1], owed

    def _call_for(self, step: Step, signature: Signature, values: Values) -> tuple[Callable[[], Any], list[str]]:
        """Also returns the names of what it passes."""
        if step.kind == "zero":
            return partial(values[str((step.operands or [])[0])].__setitem__, ..., 0), []
        function = getattr(self._module, step.function, None)
        if function is None and step.function == "run" and self._has_model():
            return self._call_of_model(signature, values)
        if not callable(function):
            raise Fault("build_error", f"{self._name} defines no function '{step.function}'; add one")
        if step.operands is not None:
            operands = [values[operand] if isinstance(operand, str) else operand for operand in step.operands]
            return partial(function, *operands), [operand for operand in step.operands if isinstance(operand, str)]
        passing = passing_for(function, step.function, signature, set(values))
        call = partial(function, *map(values.get, passing.by_place), **{name: values[name] for name in passing.by_name})
        return call, passing.by_place + passing.by_name

    def _has_model(self) -> bool:
        return hasattr(self._module, "ModelNew") or hasattr(self._module, "Model")

    def _call_of_model(self, signature: Signature, values: Values) -> tuple[Callable[[], Any], list[str]]:
        if self._models_for != signature.axes:
            self._models_for, self._models = signature.axes, {}
        if signature.widened not in self._models:
            from .module_kernel import adapt

            self._models[signature.widened] = adapt(self._module, signature)
        inputs = {argument.name: values[argument.name] for argument in signature.arguments if argument.role != "out"}
        return partial(self._models[signature.widened], inputs), list(inputs)

    def _specialise(self, signature: Signature) -> None:
        """After the small sizes, `torch.compile` would serve a target with code for any size, or give up compiling."""
        if "torch._dynamo" in sys.modules and self._compiled_for != signature.axes:
            sys.modules["torch"].compiler.reset()
        self._compiled_for = signature.axes


def _run_routine(work: Callable[[], Any], reason_address: int | None) -> bytes:
    """A task's `generate` amends its tensors in place, and its `check` returns None or a reason."""
    reason = work()
    if reason_address is not None and reason is not None:
        if not isinstance(reason, str) or not reason:
            raise Fault("crash", f"it returns {reason!r}, not None or a reason")
        text = reason.encode()[:_LONGEST_REASON]
        ctypes.memmove(reason_address, text, len(text))
    return _answer({}, [])


def _answer(returned: dict[str, int], ran: list[str]) -> bytes:
    """This is timed, and the addresses are quicker to write without the library."""
    addresses = ",".join([f'"{name}":{address}' for name, address in returned.items()])
    return f'{{"returned":{{{addresses}}},"ran":{json.dumps(ran) if ran else "[]"}}}'.encode()
