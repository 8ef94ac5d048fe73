"""A function's source as a file of its own, with the imports, constants and helpers that it uses."""

import ast
import builtins
import dis
import inspect
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

from .errors import BadInput


def standalone_source(function: object, parameters: list[str], modules: set[str]) -> str:
    """The file imports the `modules`, and defines a `run` that passes just these parameters to the function."""
    if not isinstance(function, FunctionType):
        raise BadInput(f"{function!r} is not a plain Python function")
    imports = {f"import {module}" for module in modules}
    definitions: dict[str, str] = {}
    name = "reference" if function.__name__ == "run" else function.__name__
    _gather(name, function, imports, definitions)
    listed = ", ".join(parameters)
    run = f"def run({listed}):\n    return {name}({listed})"
    return "\n\n\n".join(filter(None, ["\n".join(sorted(imports)), *definitions.values(), run])) + "\n"


def _outside_values(function: FunctionType) -> dict[str, object]:
    """What the function, or one nested in it, reads from its module and its closure."""
    names = [step.argval for step in _instructions(function.__code__) if step.opname == "LOAD_GLOBAL"]
    values = {name: function.__globals__.get(name, getattr(builtins, name, None)) for name in names}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {**values, **{name: cell.cell_contents for name, cell in cells}}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or type(value) in (bool, int, float, str)


def _gather(name: str, function: FunctionType, imports: set[str], definitions: dict[str, str]) -> None:
    if name in definitions:
        return
    definitions[name] = ""
    for used, value in _outside_values(function).items():
        home = getattr(value, "__module__", None) or type(value).__module__
        own_name = getattr(value, "__name__", str(value).rpartition(".")[2])
        if isinstance(value, ModuleType):
            imports.add(f"import {value.__name__}" + _renamed(value.__name__, used))
        elif _is_constant(value):
            definitions[used] = f"{used} = {_literal(value)}"
        elif isinstance(value, FunctionType) and not _is_installed(home):
            _gather(used, value, imports, definitions)
        elif _is_installed(home) and getattr(sys.modules[home], own_name, None) is value:
            if (home, own_name) != ("builtins", used):
                imports.add(f"from {home} import {own_name}" + _renamed(own_name, used))
        else:
            raise BadInput(f"{name} uses '{used}', which cannot be written to a file; make it a parameter")
    del definitions[name]
    definitions[name] = _definition(name, function)


def _renamed(name: str, alias: str) -> str:
    return "" if name == alias else f" as {alias}"


def _literal(value: object) -> str:
    return f'float("{value}")' if isinstance(value, float) and value - value != 0 else repr(value)


def _is_installed(module: str) -> bool:
    """Whether a worker, which sees the environment but not the user's folders, can import it."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in {*sys.stdlib_module_names, "torch", "numpy"} or "-packages/" in file


def _definition(name: str, function: FunctionType) -> str:
    """Without annotations, and with its defaults' values, so that it needs only the names that its body uses."""
    try:
        node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):
        node = None
    if not isinstance(node, ast.FunctionDef) or function.__name__ == "<lambda>" or node.decorator_list:
        raise BadInput(f"the source of {name} cannot be had; write it with a plain `def`, in a file or a notebook")
    defaults, keyword_defaults = function.__defaults__ or (), function.__kwdefaults__ or {}
    if not _is_constant((*defaults, *keyword_defaults.values())):
        raise BadInput(f"{name} has a default that is no number or text; pass it as an example instead")

    def literal(value: object) -> ast.expr:
        return ast.parse(_literal(value), mode="eval").body

    node.name, node.returns = name, None
    node.args.defaults = list(map(literal, defaults))
    node.args.kw_defaults = [
        literal(keyword_defaults[arg.arg]) if arg.arg in keyword_defaults else None for arg in node.args.kwonlyargs
    ]
    for inner in ast.walk(node):
        if isinstance(inner, ast.arg):
            inner.annotation = None
    return ast.unparse(node)
