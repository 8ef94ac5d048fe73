"""Whether a region's kernel beat Inductor's, kept in hone's home with that kernel, so that it is found out once."""

import dataclasses
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ... import engine
from ...export import Export, manifest_in

FILE = "decision.json"


@dataclass(frozen=True)
class Decision:
    reason: str = ""  # why the region stays Inductor's
    before_us: float | None = None
    after_us: float | None = None
    is_slow_to_launch: bool = False  # then it goes only into graphs that can be replayed
    spent_budget: float | None = None  # the seconds that ran out before its turn; more would reach it

    @property
    def is_kept(self) -> bool:
        return not self.reason


def folder_of(key: str) -> Path:
    return engine.home() / "regions" / key


def stored_decision(key: str, budget: float) -> Decision | None:
    """None if it cannot be read, or if this budget may reach a region that a smaller one did not."""
    try:
        decision = Decision(**json.loads((folder_of(key) / FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return None if decision.spent_budget is not None and budget > decision.spent_budget else decision


def stored_export(key: str) -> Export:
    """It is built in its own folder, and so travels in a bundle with its library."""
    return Export(folder_of(key), manifest_in(folder_of(key)))


def store(key: str, decision: Decision, export: Export | None = None) -> None:
    with replacing(key) as folder:
        if export:
            shutil.copytree(export.folder, folder, dirs_exist_ok=True)
        (folder / FILE).write_text(json.dumps(dataclasses.asdict(decision)))


@contextmanager
def replacing(key: str) -> Iterator[Path]:
    """An empty folder, which then takes the place of the region's. No other process sees it half full."""
    folder = folder_of(key)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
        draft = Path(staging, "new")
        draft.mkdir()
        yield draft
        with suppress(FileNotFoundError):
            folder.rename(Path(staging, "old"))
        with suppress(OSError):  # Another process was first.
            draft.rename(folder)
