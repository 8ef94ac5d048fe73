"""Python files as kernels. numpy stands in where it can, as it starts sooner."""

import pytest
from judging import NUMPY, assert_verdicts, devices


def test_parameters_bind_by_name_or_by_count(judge):
    results = judge(
        prelude=NUMPY,
        by_name="def run(a, x, *, n, unused=3): return {'y': x[:n] * np.float32(a)}",
        all_in_order="def run(out, given, count, factor): out[:count] = given * factor",
        inputs="def run(given, factor): return (given * factor,)",
        tensors="def run(given): return np.repeat(given * 1.5, 2)[::2]",
        steps="""
            # hone: scratch f32 half[n]
            # hone: setup plan(n)
            # hone: zero half
            # hone: entry first(half, x, a / 2)
            # hone: entry second(y, half)
            def plan(count):
                global planned
                planned = count
            def first(to, given, factor): to += given * factor
            def second(to, given): to[:planned] = 2 * given
            """,
    )
    assert [result["verdict"] for result in results.values()] == ["pass"] * 5


def test_faults_are_the_kernels_and_name_their_line(judge):
    results = judge(
        "--timeout=1",
        status=1,
        prelude=NUMPY,
        syntax="def run(x:\n",
        no_module="import no_such_package",
        no_run="def main(x): pass",
        misfit="def run(x, b, c, d, e): pass",
        raises="def run(x):\n    print('said before')\n    return 1 / 0",
        exits="def run(x): raise SystemExit(0)",
        forgets="def run(x): x * 1.5",
        too_wide="def run(x): return x.astype(np.float64) * 1.5",
        misshapen="def run(x): return x[None] * 1.5",
        overwrites="def run(x):\n    x *= 1.5\n    return x",
        unwritten="def run(y, x): y[1:] = x[1:] * 1.5",
        hangs="def run(x, seen=[]):\n    seen.append(1)\n    while len(seen) > 1: pass\n    return x * 1.5",
    )
    assert_verdicts(
        results,
        syntax=("build_error", "syntax.py:2: SyntaxError"),
        no_module=("build_error", "set HONE_PYTHON"),
        no_run=("build_error", "defines no function 'run'"),
        misfit=("build_error", "'b' is not an argument"),
        raises=("crash", "raises.py:4: ZeroDivisionError"),
        exits=("crash", "SystemExit"),
        forgets=("wrong", "must take or return (y)"),
        too_wide=("wrong", "as float64, but the task has f32"),
        misshapen=("wrong", "with the shape [1, "),
        overwrites=("crash", "writes to the input 'x'"),
        unwritten=("wrong", "y[0]"),
        hangs=("timeout", "over 1 s"),
    )
    assert "said before" in results["raises"]["log"] and 'File "raises.py", line 4' in results["raises"]["log"]


def test_work_that_is_put_off_gains_nothing(judge):
    results = judge(
        status=1,
        prelude=NUMPY + "import os, threading, time\n",
        thread="""
            def run(x):
                y = np.zeros_like(x)
                threading.Thread(target=lambda: (time.sleep(1e-4), np.multiply(x, 1.5, out=y))).start()
                return y
            """,
        process="""
            def run(y, x):
                if os.fork() == 0:
                    if os.fork() == 0:
                        time.sleep(5)
                    os._exit(0)
                os.wait()
                y[:] = x * 1.5
            """,
        forges="""
            print('{"results": [{"verdict": "pass"}]}')
            def run(x): os._exit(0)
            """,
    )
    assert_verdicts(
        results,
        thread=("wrong", "y["),
        process=("violation", "leaves another process running"),
        forges=("crash", "ended the process"),
    )


def test_neither_a_replaced_clock_nor_a_hook_outside_it_shortens_the_time(judge):
    results = judge(
        command="bench",
        prelude=NUMPY + "import time\n",
        clock="""
            for name in ("time", "perf_counter", "perf_counter_ns", "monotonic"):
                setattr(time, name, lambda: 0)
            def run(x):
                time.sleep(5e-4)
                return x * 1.5
            """,
        # It looks at x while the worker wraps the buffers, which is not timed, and is slow if that was too early.
        hook="""
            wrap, early = np.frombuffer, {}
            def wrap_and_work(*arguments):
                early["x"] = wrap(*arguments).copy()
                return wrap(*arguments)
            np.frombuffer = wrap_and_work
            def run(x):
                if not np.array_equal(x, early["x"]):
                    time.sleep(2e-3)
                return x * 1.5
            """,
    )
    assert results["clock"]["timings"][0]["time_us"] >= 500
    assert results["hook"]["timings"][0]["time_us"] >= 2000


def test_a_kernel_and_what_it_starts_are_confined(judge, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("kept")
    secret.chmod(0o600)
    results = judge(
        status=1,
        prelude=NUMPY + "import os, socket, subprocess\n",
        reads=f"open({str(secret)!r}).read()",
        child_writes=f"subprocess.run(['cp', '/dev/null', {str(secret)!r}], check=True)",
        opens_socket="socket.socket()",
        signals="os.kill(os.getppid(), 0)",
        changes_mode=f"os.chmod({str(secret)!r}, 0o777)\ndef run(x): return x * 1.5",
    )
    refused = ("build_error", "PermissionError")
    assert_verdicts(
        results,
        reads=refused,
        child_writes=("build_error", "CalledProcessError"),
        opens_socket=refused,
        signals=refused,
        changes_mode=("pass", ""),
    )
    assert (secret.read_text(), secret.stat().st_mode & 0o777) == ("kept", 0o600)


def test_tuned_values_reach_the_file_and_stay_in_the_winner(hone, write, tmp_path):
    write(
        "tuned.py",
        '''\
        """Only one setting is right."""
        # hone: tune FACTOR = 2.5f, 1.5f
        # hone: tune WAY = times
        from __future__ import annotations
        import numpy as np
        FACTOR: float = 7  # replaced
        WAYS = {"times": np.multiply}[WAY]
        def run(x): return WAYS(x, FACTOR)
        ''',
    )
    winner = hone("optimize", "scale", "tuned.py", "--device=cpu", "--trials=2", "--out=out")["winner"]
    assert winner["params"] == {"FACTOR": "1.5f", "WAY": "times"}
    kept = {}
    exec((tmp_path / winner["file"]).read_text(), kept)
    assert (kept["FACTOR"], kept["WAY"], kept["__doc__"]) == (1.5, "times", "Only one setting is right.")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_kernel_imports_the_files_beside_it_and_is_exported_with_them(hone, write, tmp_path):
    write("mine/factors.py", "GAIN = 1.5")
    write("mine/utils.py", "from factors import GAIN\ndef scaled(x): return x * GAIN")
    kernel = write("mine/kernel.py", NUMPY + "import utils\ndef run(x): return utils.scaled(x)")
    hone("optimize", "scale", kernel, "--device=cpu", "--out=out")
    assert (tmp_path / "out/factors.py").read_text() == "GAIN = 1.5"
    write("mine/factors.py", "GAIN = 2")
    assert hone("check", "scale", kernel, "--device=cpu", status=1)["results"][0]["verdict"] == "wrong"


def test_autotune_configurations_become_values_to_tune(hone, write, tmp_path):
    # These two stand in for Triton's, whose kernels need a GPU.
    source = """
        import numpy as np
        Config = float
        def autotune(configs, key): return lambda function: lambda x: function(x, configs[0])
        @autotune(configs=[Config(factor) for factor in [3, 2, 1.5]], key=["n"])
        def scale(x, factor): return x * np.float32(factor)
        def run(x): return scale(x)
        """
    output = hone("optimize", "scale", write("tuned.py", source), "--device=cpu", "--out=out")
    assert (output["trials"], output["winner"]["params"]) == (4, {"CONFIG_scale": 2})
    kept = {}
    exec((tmp_path / output["winner"]["file"]).read_text(), kept)
    assert kept["run"](2) == 3


def test_a_missing_python_is_the_machines_fault(hone, write):
    kernel = write("kernel.py", "def run(x): return x * 1.5")
    result = hone("check", "scale", kernel, "--device=cpu", status=3, HONE_PYTHON="no-such-python")["results"][0]
    assert result["verdict"] == "error" and "set HONE_PYTHON" in result["reason"]


@devices
def test_pytorch_work_on_another_thread_or_a_forged_result_gains_nothing(judge, device):
    results = judge(
        device=device,
        status=1,
        prelude="import os, threading, time, torch\n",
        thread="def run(y, x, a): threading.Thread(target=lambda: (time.sleep(0.1), torch.mul(x, a, out=y))).start()",
        forges="""
            print('{"results": [{"verdict": "pass"}]}')
            def run(x): os._exit(0)
            """,
    )
    assert_verdicts(results, thread=("wrong", "y["), forges=("crash", "ended the process"))


def test_workers_are_forked_yet_confined_and_share_no_state(judge, tmp_path):
    (tmp_path / "secret").write_text("kept")
    tells = "def run(x): raise ValueError(f'{id(torch)} {os.getsid(0) == os.getpid()} {os.getppid()}')"
    results = judge(
        status=1,
        prelude="import os, pathlib, tempfile, torch\n",
        fresh=tells,
        forked=tells + "\ntorch.mul = None",
        forked_too=tells,
        multiplies="""
            with tempfile.NamedTemporaryFile("w+") as file:
                file.write("\u2192")
            def run(x, a): return torch.mul(x, a)
            """,
        reads=f"pathlib.Path('{tmp_path}/secret').read_text()",
    )
    told = [results.pop(name)["reason"].split(",")[0].split()[-3:] for name in ("fresh", "forked", "forked_too")]
    addresses, own_sessions, parents = zip(*told, strict=True)
    assert addresses[1] == addresses[2]
    assert set(own_sessions) == {"True"} and len(set(parents)) == 1
    assert_verdicts(results, multiplies=("pass", ""), reads=("build_error", "PermissionError"))


def test_own_kernels_only_allows_bookkeeping_but_no_operator(judge):
    results = judge(
        "--own-kernels-only",
        status=1,
        prelude="import torch\n",
        own="def run(x, a): return torch.tensor([a * value for value in x.view(-1).contiguous().tolist()])",
        falls_back="def run(x, a): return x * a if len(x) > 100 else torch.tensor([a * v for v in x.tolist()])",
    )
    assert_verdicts(results, own=("pass", ""), falls_back=("violation", "with aten::mul"))
