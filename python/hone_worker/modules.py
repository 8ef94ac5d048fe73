"""The files beside a kernel that it imports. They are its alone, so another `utils` in the process is no clash."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any


def provide_modules(kernel: ModuleType, sources: Mapping[str, str], file_of: Callable[[str], Path]) -> None:
    """Has the kernel's `import` statements find `sources`. Triton reads a function's text from its module's file."""
    loaded: dict[str, ModuleType] = {}

    def import_module(name: str, *arguments: Any, **keywords: Any) -> ModuleType:
        if name not in sources:
            return builtins.__import__(name, *arguments, **keywords)
        if name not in loaded:
            module = loaded[name] = ModuleType(f"{kernel.__name__}_{name}")
            sys.modules[module.__name__] = module
            vars(module).update(
                __builtins__=own_builtins, __file__=str(Path(kernel.__file__ or "").parent / f"{name}.py")
            )
            exec(compile(sources[name], file_of(name), "exec", dont_inherit=True), vars(module))
        return loaded[name]

    own_builtins = {**vars(builtins), "__import__": import_module}
    if sources:
        vars(kernel)["__builtins__"] = own_builtins
