"""What the benchmarks share: running hone in a temporary home, and reading its JSON."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

Record = dict[str, Any]


@dataclass(frozen=True)
class Hone:
    program: Path
    home: Path

    def run(self, *arguments: str | Path, cores: Sequence[int] = ()) -> tuple[Record, float]:
        """Returns the JSON and the seconds that the whole process took. `cores` confines it to those."""
        pinning = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
        start = time.monotonic()
        done = subprocess.run(
            [*pinning, self.program, *arguments, "--json"],
            env={**os.environ, "HONE_HOME": str(self.home)},
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.monotonic() - start
        output: Record = json.loads(done.stdout)
        if "error" in output:
            raise SystemExit(f"hone failed: {output['error']}")
        return output, seconds


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--hone", type=Path, default=ROOT / "build/hone", help="the program to measure")
    return parser
