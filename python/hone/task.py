"""Tasks that Python writes: ordinary folders, which the commands take too."""

import inspect
import itertools
import re
import sys
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hone_import.draft import BadInputError, Draft, TaskFile
from hone_import.function import import_function, is_torch

from .engine import Json, PathLike, shipped_tasks
from .errors import BadInput
from .source import standalone_source

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DEFAULT_FOLDER = "hone-tasks"


@dataclass(frozen=True)
class Task:
    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def text(self) -> str:
        """Its `task.toml`, whose `args` are the parameters of a kernel."""
        return (self.folder / "task.toml").read_text(encoding="utf-8")

    @staticmethod
    def from_function(
        function: Callable[..., Any], /, *examples: object, name: str | None = None, out: PathLike = DEFAULT_FOLDER
    ) -> "Task":
        """Writes `out/name`, with `function` as its reference and the examples' sizes as its target.

        The examples are PyTorch tensors or numpy arrays, and numbers. The function returns its outputs.
        """
        if hasattr(function, "named_parameters"):
            raise BadInput("a module is no plain function; use hone.compile or hone.hotspots, or pass its weights too")
        signature = _signature(function, len(examples))
        try:
            bound = signature.bind(*examples)
        except TypeError as error:
            raise BadInput(f"the examples do not fit the function: {error}") from error
        if any(signature.parameters[name].kind == inspect.Parameter.VAR_POSITIONAL for name in bound.arguments):
            raise BadInput("the function takes *args; give each parameter a name")
        named = dict(bound.arguments)
        draft = Draft("")
        task = draft_task(function, named, draft=draft)
        task.description = (inspect.getdoc(function) or "").partition("\n")[0]
        own_name = getattr(function, "__name__", type(function).__name__).strip("<>")
        files = {**draft.texts, "reference.py": _reference(function, named), "task.toml": task.text()}
        for note in draft.notes:
            warnings.warn(note, stacklevel=2)
        return write_task(Path(out), name or own_name, files)


def _signature(function: Callable[..., Any], count: int) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # PyTorch's built-in functions have none.
        names = ["x"] if count == 1 else [f"x{place}" for place in range(count)]
        return inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names])


def draft_task(
    function: Callable[..., Any], examples: Mapping[str, Any], fixed: Collection[str] = (), draft: Draft | None = None
) -> TaskFile:
    try:
        return import_function(function, examples, fixed, draft)
    except BadInputError as error:
        raise BadInput(str(error)) from None


def _reference(function: Callable[..., Any], examples: Mapping[str, object]) -> str:
    """A `run` with just the task's parameters. A PyTorch function whose source cannot be had is traced."""
    uses_torch = any(map(is_torch, examples.values()))
    try:
        return standalone_source(function, list(examples), {"torch"} if uses_torch else set())
    except BadInput as problem:
        if not uses_torch:
            raise
        from .pytorch.tracing import Untraceable, faithful_source

        try:
            return faithful_source(function, examples)
        except Untraceable:
            raise problem from None


def shipped_files(name: str) -> dict[str, str]:
    paths = sorted(path for path in (shipped_tasks() / name).iterdir() if path.is_file())
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


def shipped_table(name: str) -> Json:
    return tomllib.loads((shipped_tasks() / name / "task.toml").read_text(encoding="utf-8"))


def write_task(parent: Path, name: str, files: Mapping[str, str | bytes]) -> Task:
    """Overwrites nothing: if the folder's files differ from these, the task goes to `name_2`, and so on."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise BadInput(f"{name!r} cannot name a task; use letters, digits and underscores")
    contents = {file: data.encode() if isinstance(data, str) else data for file, data in files.items()}
    folders = (parent / (name if number == 1 else f"{name}_{number}") for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists() or _holds(folder, contents))
    if not folder.exists():
        folder.mkdir(parents=True)
        for file, data in contents.items():
            (folder / file).write_bytes(data)
    return Task(folder.absolute())


def _holds(folder: Path, contents: Mapping[str, bytes]) -> bool:
    return all((folder / file).is_file() and (folder / file).read_bytes() == data for file, data in contents.items())
