#!/usr/bin/env python3
"""Plants one small bug at a time in the shipped kernels, and counts how many hone catches."""

import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Hone, parser_for

# Small targets: what is measured is the battery.
SHAPES = {"rmsnorm": "rows=300,cols=2056", "softmax": "rows=300,cols=2051", "sgemm": "m=384,n=512,k=400"}

# None of these can make a loop endless, which on a shared GPU would be rude. Loop headers get only the first kind.
BOUNDS = {" < ": " <= ", " <= ": " < ", " >= ": " > ", " = 0; ": " = 1; "}
OPERATORS = {" + ": " - ", " - ": " + ", " * ": " + ", " / ": " * ", " % ": " / ", " += ": " = ", " && ": " || "}
STATEMENT = re.compile(r"\s+(?:(?:if|for) \(.*\) )?(?:[\w.*\[\]() +^-]+ [+*]?= [^;]*|\w+(?:<\w+>)?(?:\.\w+)?\(.*\));")


@dataclass(frozen=True)
class Mutant:
    kernel: Path
    number: int
    kind: str
    line: str

    def source(self) -> str:
        lines = self.kernel.read_text().split("\n")
        lines[self.number - 1] = self.line
        return "\n".join(lines)


def swaps(code: str, table: dict[str, str], start: int) -> Iterator[str]:
    for old, new in table.items():
        for found in re.finditer(re.escape(old), code):
            if found.start() >= start:
                yield code[: found.start()] + new + code[found.end() :]


def mutants_of(kernel: Path) -> Iterator[Mutant]:
    for number, line in enumerate(kernel.read_text().split("\n"), 1):
        code = line.split("//")[0].rstrip()
        if not code.startswith(" ") or code.lstrip().startswith("#"):
            continue
        header = re.match(r"\s*for \(.*?;.*?;.*?\) ", code + " ")
        yield from (Mutant(kernel, number, "bound", changed) for changed in swaps(code, BOUNDS, 0))
        for changed in swaps(code, OPERATORS, header.end() if header else 0):
            yield Mutant(kernel, number, "operator", changed)
        if STATEMENT.fullmatch(code):
            yield Mutant(kernel, number, "dropped", f"// {code.strip()}")


def judge(hone: Hone, task: str, mutants: list[Mutant], seed: int, *flags: str) -> list[str]:
    files = [hone.home / f"mutant{index}{mutant.kernel.suffix}" for index, mutant in enumerate(mutants)]
    for file, mutant in zip(files, mutants, strict=True):
        file.write_text(mutant.source())
    if not files:
        return []
    settings = ["--shape", SHAPES[task], "--seed", str(seed), "--timeout", "2", "--quick"]
    output, _ = hone.run("check", task, *files, *settings, *flags)
    return [result["verdict"] for result in output["results"]]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("device", choices=["cuda", "cpu"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=30, help="mutants of each kernel")
    parser.add_argument("--tasks", nargs="+", choices=list(SHAPES), default=list(SHAPES))
    options = parser.parse_args()
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        hone = Hone(options.hone, Path(scratch))
        for task in options.tasks:
            mutants: list[Mutant] = []
            for kernel in sorted((ROOT / "tasks" / task).glob("*.cu" if options.device == "cuda" else "*.cpp")):
                if kernel.stem not in ("reference", "cublas", "openblas"):
                    possible = list(mutants_of(kernel))
                    mutants += random.Random(options.seed).sample(possible, min(options.each, len(possible)))
            verdicts = judge(hone, task, mutants, options.seed)
            totals.update(verdict for verdict in verdicts if verdict != "pass")
            passed = [mutant for mutant, verdict in zip(mutants, verdicts, strict=True) if verdict == "pass"]
            for mutant, verdict in zip(passed, judge(hone, task, passed, options.seed, "--sanitize"), strict=True):
                totals["survived" if verdict == "pass" else f"{verdict} with --sanitize"] += 1
                if verdict == "pass":
                    print(f"{task}/{mutant.kernel.name}:{mutant.number} ({mutant.kind}) {mutant.line.strip()}")
            built = totals.total() - totals["build_error"]
            caught = built - totals["survived"] - totals["error"]
            print(f"up to {task}: caught {caught} of the {built} that build: {dict(totals)}", flush=True)


if __name__ == "__main__":
    main()
