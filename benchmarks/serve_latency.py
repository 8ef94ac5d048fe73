#!/usr/bin/env python3
"""Times a warm `hone serve` from request to reply, for rmsnorm kernels that it has never seen."""

import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from typing import IO

from harness import ROOT, Record, parser_for

# For a GPU. There are none for the CPU, whose compiler alone takes longer.
TARGET_SECONDS = {"screen": 0.3, "confirm": 1.2}


def new_sources(language: str) -> Iterator[str]:
    """Each adds another constant to `eps`: too small to change the answer, but it changes the machine code."""
    name = "row_in_registers.cu" if language == "cu" else "plain.cpp"
    source = (ROOT / "tasks/rmsnorm" / name).read_text()
    if "+ eps" not in source:
        raise SystemExit(f"{name} has no '+ eps' to vary")
    return (source.replace("+ eps", f"+ (eps + {number}e-20f)") for number in itertools.count(1))


def seconds_to_reply(requests: IO[str], replies: IO[str], request: Record) -> float:
    start = time.monotonic()
    print(json.dumps(request), file=requests, flush=True)
    line = replies.readline()
    seconds = time.monotonic() - start
    if not line:
        raise SystemExit("hone serve ended without a reply")
    reply = json.loads(line)
    if not reply["reward"]:
        raise SystemExit(f"a right kernel got no reward: {reply['verdict']}: {reply['reason']}")
    return seconds


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--kernels", type=int, default=21, help="timed at each depth")
    parser.add_argument("--verbose", action="store_true", help="let the server log each step")
    options = parser.parse_args()
    language = "cpp" if options.device == "cpu" else "cu"
    sources = new_sources(language)
    command = [options.hone, "serve", "--device", options.device, "--unconfined", *["--verbose"] * options.verbose]
    pipe = subprocess.PIPE
    missed = False
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env={**os.environ, "HONE_HOME": home}) as server,
    ):
        assert server.stdin and server.stdout
        for depth, target in TARGET_SECONDS.items():
            request = {"task": "rmsnorm", "language": language, "depth": depth}
            first, *warm = (
                seconds_to_reply(server.stdin, server.stdout, {**request, "id": number, "source": next(sources)})
                for number in range(1 + options.kernels)
            )
            median = statistics.median(warm)
            has_target = language == "cu"
            missed |= has_target and median > target
            print(
                f"{depth}: median {median:.3f} s of {len(warm)} kernels ({min(warm):.3f} to {max(warm):.3f})",
                f"the first took {first:.2f} s",
                *[f"the target is {target} s"] * has_target,
                sep="; ",
                flush=True,
            )
    raise SystemExit(1 if missed else server.returncode)


if __name__ == "__main__":
    main()
