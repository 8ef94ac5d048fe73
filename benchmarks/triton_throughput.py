#!/usr/bin/env python3
"""Counts the new Triton kernels that a warm `hone serve` judges in a second, with 16 of them in flight."""

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import IO

from harness import ROOT, parser_for

IN_FLIGHT = 16
SOURCE = (ROOT / "examples/rmsnorm_triton.py").read_text()


def judge_batch(requests: IO[str], replies: IO[str], first: int, depth: str) -> str:
    """Each kernel adds another constant to `eps`, which changes its code and not its answer."""
    start = time.monotonic()
    for number in range(first, first + IN_FLIGHT):
        source = SOURCE.replace("+ eps", f"+ (eps + {number + 1}e-20)")
        request = {"id": number, "task": "rmsnorm", "language": "py", "depth": depth, "source": source}
        print(json.dumps(request), file=requests, flush=True)
    seconds = []
    for _ in range(IN_FLIGHT):
        reply = json.loads(replies.readline())
        if not reply["reward"]:
            raise SystemExit(f"a right kernel got no reward: {reply['verdict']}: {reply['reason']}\n{reply['log']}")
        seconds.append(time.monotonic() - start)
    return (
        f"{IN_FLIGHT / seconds[-1]:.2f} kernels a second, with replies from {seconds[0]:.1f} s to {seconds[-1]:.1f} s"
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--depths", nargs="+", default=["screen", "confirm"])
    parser.add_argument("--verbose", action="store_true", help="let the server log each step")
    options = parser.parse_args()
    command = [options.hone, "serve", "--device=cuda", "--unconfined", *["--verbose"] * options.verbose]
    pipe = subprocess.PIPE
    with tempfile.TemporaryDirectory() as home:
        environment = {"HONE_PYTHON": sys.executable, **os.environ, "HONE_HOME": home}
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment) as server:
            assert server.stdin and server.stdout
            print("cold:", judge_batch(server.stdin, server.stdout, 0, options.depths[0]), flush=True)
            for batch, depth in enumerate(options.depths, start=1):
                print(f"{depth}:", judge_batch(server.stdin, server.stdout, batch * IN_FLIGHT, depth), flush=True)


if __name__ == "__main__":
    main()
