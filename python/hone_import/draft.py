"""What every importer makes: the texts of a task's files."""

import itertools
import json
import keyword
import re
import traceback
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any

TYPES = {
    **{"f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16"},
    **{"e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"},
    **{f"{sign[0]}{bits}": f"{sign}{bits}" for sign in ("int", "uint") for bits in (64, 32, 16, 8)},
    "bool": "bool",
}
"""What PyTorch and numpy call each of hone's types."""
RESERVED = frozenset({"stream", "nullptr", "SM_COUNT", "true", "false", "sizeof", "real", "seed", "torch"})


class BadInputError(Exception):
    """The message says what is wrong, where, and what to do."""


@dataclass(frozen=True)
class Document:
    """A user's file. The importer is confined, and could not read it."""

    name: str
    text: str


@dataclass
class Draft:
    """As src/init/draft.hpp has it."""

    name: str
    texts: dict[str, str] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


Value = str | int | float | Sequence["Value"] | dict[str, int]


@dataclass
class TaskFile:
    description: str
    args: list[str] = field(default_factory=list)
    axes: dict[str, Value] = field(default_factory=dict)
    require: list[str] = field(default_factory=list)
    inputs: dict[str, Value] = field(default_factory=dict)
    shapes: list[dict[str, Value]] = field(default_factory=list)
    formula: str = ""
    generate: str = ""
    precision: str = ""
    nan: str = ""
    flops: str = ""
    widen: bool | None = None
    tolerance: dict[str, float] = field(default_factory=dict)

    def text(self) -> str:
        head = {"description": self.description, "reference": "reference.py"}
        return toml_text(
            {**head, **{key: getattr(self, key) for key in ("formula", "generate", "precision", "flops")}, **vars(self)}
        )


class Names:
    """Hands out names that hone, Python and each other leave free."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {*RESERVED, *taken}

    def claim(self, wanted: str) -> str:
        name = re.sub(r"^(?=\d|$)", "_", re.sub(r"\W", "_", wanted, flags=re.ASCII))
        while name in self._taken or keyword.iskeyword(name):
            name += "_"
        self._taken.add(name)
        return name

    def claim_numbered(self, stem: str) -> str:
        """`stem`, `stem_2` and so on."""
        names = (f"{stem}_{number}" if number > 1 else stem for number in itertools.count(1))
        return self.claim(next(name for name in names if name not in self._taken))


def type_of(dtype: object) -> str:
    """hone's name for a type of PyTorch's or numpy's, or "" if it has none."""
    return next((name for name, other in TYPES.items() if str(dtype).removeprefix("torch.") == other), "")


def tensor_argument(role: str, dtype: object, name: str, extents: Sequence[str]) -> str:
    return f"{role:3} {type_of(dtype)} {name}[{', '.join(extents) or 1}]"


def size_argument(name: str, most: int) -> str:
    return f"{'i32' if most < 2**31 else 'i64'} {name}"


def number_text(value: float) -> str:
    return str(value).lower()


def precision_of(dtypes: Iterable[object], counted: Iterable[str] = ()) -> str:
    """What PyTorch rounds intermediates to, so that a kernel may too. `counted` are the parts of the operation count.

    That is the operands' type; but cuDNN rounds f32 to TF32, unless it is told not to.
    """
    present = set(map(type_of, dtypes))
    uses_cudnn = "f32" in present and any("convolution" in part or "recurrence" in part for part in counted)
    return next((name for name in ("bf16", "f16") if name in present), "tf32" if uses_cudnn else "")


def fill_template(name: str, /, **values: str) -> str:
    return Template((Path(__file__).parent / "templates" / name).read_text()).substitute(values)


def folder_name(wanted: str) -> str:
    return re.sub(r"[^\w.-]", "_", wanted).lstrip(".-")[:200] or "task"


def describe(error: BaseException, file: str) -> str:
    """An exception from the user's code in one line, with the last line of `file` that it passed through."""
    if isinstance(error, SyntaxError):
        return f"SyntaxError at line {error.lineno}: {error.msg}"
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    message = str(error).strip().partition("\n")[0][:200]
    return type(error).__name__ + (f" at line {lines[-1]}" if lines else "") + (f": {message}" if message else "")


def toml_text(table: Mapping[str, Any]) -> str:
    """Empty values are left out."""

    def lines(members: Mapping[str, Value]) -> str:
        return "".join(
            f"{key if key.isascii() and key.isidentifier() else _toml(key)} = {_toml(value)}\n"
            for key, value in members.items()
        )

    given = {key: value for key, value in table.items() if (value or value is False) and key != "shapes"}
    sections = [lines({key: value for key, value in given.items() if not isinstance(value, dict | list)})]
    sections += [lines({key: value}) for key, value in given.items() if isinstance(value, list)]
    sections += [f"[{key}]\n{lines(value)}" for key, value in given.items() if isinstance(value, dict)]
    return "\n".join([*sections, *(f"[[shapes]]\n{lines(shape)}" for shape in table["shapes"])])


def _toml(value: Value) -> str:
    if isinstance(value, str):
        # JSON's escapes are TOML's too, but for DEL and halves of characters.
        return json.dumps(value.encode(errors="replace").decode(), ensure_ascii=False).replace("\x7f", "?")
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(member)}" for key, member in value.items()) + " }"
    if not isinstance(value, Sequence):
        return str(value).lower()
    if all(isinstance(element, int) for element in value):
        return str(list(value))
    return "[\n" + "".join(f"  {_toml(element)},\n" for element in value) + "]"
