"""--remote and `:all`, with commands that start workers on this machine."""

import itertools
import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM, ROOT
from searching import KERNEL, TASK, Search, assert_each_once, wait_for, write_task

WORKER = f"{shlex.quote(str(PROGRAM))} worker"


@pytest.fixture(autouse=True)
def task(tmp_path):
    write_task(tmp_path)
    return tmp_path / "scale"


def traced(name):
    """Leaves the worker's process id in a file."""
    return f"echo $$ > {name}.pid; exec"


def process_of(folder, name):
    return int((folder / f"{name}.pid").read_text())


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def about_workers(output):
    return [text for text in output["warnings"] if text.startswith("worker")]


@pytest.fixture
def elsewhere(tmp_path):
    """Starts a worker for which the test's folder is empty."""
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && cd / && exec "$@"']
    if subprocess.run([*command, tmp_path, "true"], capture_output=True).returncode != 0:
        pytest.skip("cannot hide a folder from a worker: there are no user namespaces")
    return shlex.join([*command, str(tmp_path)])


def test_workers_share_a_search_and_one_has_the_finals(hone, tmp_path):
    with Search(tmp_path, "--remote", traced("a"), "--remote", f"{traced('b')} {WORKER}", trials=30) as search:
        output = search.finish()
    assert_each_once(search.trials(), 30)
    assert {trial["device"] for trial in search.trials()} == {"cpu"}
    assert search.hosts() == {device["host"] for device in output["devices"]}
    assert len(search.hosts()) == 2
    finals = search.trials("confirm") + search.trials("gate")
    assert output["improved"]
    assert {result["host"] for result in finals} == {output["winner"]["host"]}
    assert has_ended(process_of(tmp_path, "a")) and has_ended(process_of(tmp_path, "b"))
    with closing(sqlite3.connect(search.store)) as store:
        assert store.execute("SELECT * FROM ceilings JOIN runs USING (device_fingerprint)").fetchall()

    flags = ["--trials", 32, "--strategy", "exhaustive", "--warm", "--resume", "--store", search.store]
    assert hone("optimize", "scale", "k.cpp", *flags, "--remote", "env")["resumed"] == 30
    assert_each_once(search.trials(), 32)


@pytest.mark.parametrize(
    ("number", "words"),
    [
        (signal.SIGKILL, "killed by SIGKILL"),
        pytest.param(signal.SIGTERM, "told to end", marks=[pytest.mark.slow, pytest.mark.exhaustive]),
        pytest.param(signal.SIGSTOP, "silent for 3 s", marks=[pytest.mark.slow, pytest.mark.exhaustive]),
    ],
)
def test_a_lost_workers_trials_go_to_another(tmp_path, number, words):
    flags = ["--remote", traced("a"), "--remote", traced("b"), "--worker-timeout", "3s"]
    with Search(tmp_path, *flags, trials=60) as search:
        search.await_hosts(1)
        os.kill(process_of(tmp_path, "a"), number)
        assert len(search.trials()) < 50
        output = search.finish()
    assert_each_once(search.trials(), 60)
    (warning,) = about_workers(output)
    assert warning.startswith("worker 1 ") and words in warning
    assert has_ended(process_of(tmp_path, "a"))


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_trial_that_takes_two_workers_with_it_gets_no_third(tmp_path):
    fragile = f"""sed -u '/"K":7}}/Q' | {WORKER}"""
    with Search(tmp_path, *["--remote", fragile] * 3, trials=12) as search:
        output = search.finish()
    verdicts = sorted((trial["params"]["K"], trial["verdict"]) for trial in search.trials())
    assert verdicts == [(k, "error" if k == 7 else "pass") for k in range(12)]
    assert "k.cpp K=7" in about_workers(output)[1]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_late_worker_joins_and_the_last_ones_loss_can_be_resumed(tmp_path):
    late = f"until [ -e granted ]; do sleep 0.05; done; {traced('b')}"
    with Search(tmp_path, "--remote", traced("a"), "--remote", late, trials=9000) as search:
        search.await_hosts(1)
        (tmp_path / "granted").touch()
        search.await_hosts(2)
        for name in "ab":
            os.kill(process_of(tmp_path, name), signal.SIGKILL)
        assert "--resume" in search.finish(status=3)["error"]
    count = max(trial["params"]["K"] for trial in search.trials()) + 2
    with Search(tmp_path, "--remote", "env", "--resume", trials=count) as search:
        search.finish()
    assert_each_once(search.trials(), count)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_no_worker_outlives_hone(tmp_path, number, status):
    never_granted = f"{traced('b')} sleep 1000 #"
    with Search(tmp_path, "--remote", traced("a"), "--remote", never_granted, trials=9000) as search:
        search.await_hosts(1)
        search.process.send_signal(number)
        assert search.process.wait(300) == status
    wait_for(lambda: all(has_ended(process_of(tmp_path, name)) for name in "ab"), "the workers to end")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("OMP_NUM_THREADS=97 exec", "could not be ranked"),
        (f"""{WORKER} | sed -u 's/"version":"/&9/'""", "install the same on both"),
        pytest.param(f"""{WORKER} | sed -u 's/"time_us":/&-/'""", "makes no sense", marks=pytest.mark.slow),
        pytest.param(
            f"""{WORKER} | sed -u 's/"say":"answer",/&"fault":"no room",/'""",
            "keeps failing: no room",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_an_unfit_worker_gives_no_trial(tmp_path, command, words):
    with Search(tmp_path, "--remote", "env", "--remote", command, trials=12) as search:
        output = search.finish()
    assert_each_once(search.trials(), 12)
    assert len(search.hosts()) == 1
    (warning,) = about_workers(output)
    assert warning.startswith("worker 2 ") and words in warning


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_worker_with_other_python_packages_gives_no_trial(hone, task, tmp_path):
    (tmp_path / "other/triton-0.1.dist-info").mkdir(parents=True)
    (task / "k.py").write_text("# hone: tune K = 1..9\nimport numpy\ndef run(x, a): return x * numpy.float32(a)\n")
    late = f"until [ -e other/opened ]; do sleep 0.05; done; PYTHONPATH={tmp_path}/other exec"
    first = f"{WORKER} | sed -u -e '/\"opened\"/e touch other/opened'"
    output = hone("optimize", "scale", "k.py", "--device", "cpu", "--trials", 6, "--remote", first, "--remote", late)
    (warning,) = about_workers(output)
    assert "triton 0.1 could not be ranked" in warning
    assert (output["trials"], output["rejected"]) == (6, [])


def test_a_store_that_fails_ends_the_search_and_keeps_what_it_had(tmp_path):
    with Search(tmp_path, "--remote", "env", trials=9000) as search:
        search.await_hosts(1)
        with closing(sqlite3.connect(search.store, timeout=60)) as store:
            store.execute("CREATE TRIGGER full BEFORE INSERT ON evaluations BEGIN SELECT raise(FAIL, 'no room'); END")
        before = search.trials()
        assert "no room" in search.finish(status=3)["error"]
    assert before and search.trials() == before


def test_keys_do_not_reach_a_worker_and_its_chatter_does_no_harm(hone, tmp_path):
    command = "env > environment; printf 'Welcome\\nno end of line'; echo noise >&2; tee orders |"
    keys = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OTHER_API_KEY"], "sk-made-up")
    hone("check", "scale", "k.cpp", "--remote", f"{command} {WORKER}", KEPT="yes", **keys)
    assert "KEPT=yes" in (tmp_path / "environment").read_text()
    assert "sk-made-up" not in (tmp_path / "environment").read_text() + (tmp_path / "orders").read_text()


@pytest.mark.slow
def test_a_rewrite_travels(hone, tmp_path):
    (tmp_path / "reply").write_text(f"```cpp\n{KERNEL.replace('0..9999', '1')}```\n")
    flags = ["--set", "K=0", "--proposer", "cat reply", "--rounds", 1, "--unconfined"]
    output = hone("optimize", "scale", "k.cpp", *flags, "--remote", "env")
    assert output["improved"] and output["winner"]["params"] == {"K": 1}


def test_a_suites_solution_travels(hone, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/scale.cpp").write_text(KERNEL)
    (scored,) = hone("suite", "scale", "--kernels", "mine", "--trials", "1", "--remote", WORKER)["tasks"]
    assert (scored["verdict"], scored["best"]["kernel"]) == ("pass", "mine/scale.cpp")


def test_a_task_travels_with_its_headers_baselines_and_an_input_for_each_shape(hone, task, tmp_path, elsewhere):
    for n in (2000, 33):
        np.save(task / f"x{n}.npy", np.full(n, n, np.float32))
    (task / "task.toml").write_text(
        TASK.replace("{ n = 2000 }", "{ n = 2000 }, { n = 33 }")
        + 'baselines = ["k.cpp"]\ninputs = { x = ["x2000.npy", "x33.npy"] }\n'
    )
    (tmp_path / "library").mkdir()
    (tmp_path / "library/times.hpp").write_text("inline float times(float a, float b) { return a * b; }\n")
    (tmp_path / "own.hpp").write_text("#include <times.hpp>\n")
    (task / "notes.txt").write_text("named by nothing")
    # It is right only near the values in the files.
    source = KERNEL.replace("a * x[i]", "times(a, x[i] > 0.9 * n && x[i] <= n ? x[i] : 0)")
    (tmp_path / "mine.cpp").write_text('// hone: flags -Ilibrary\n#include "own.hpp"\n' + source)
    (tmp_path / "broken.cpp").write_text(KERNEL + "nonsense\n")
    flags = ["--set", "K=5", "--allow-read", "library", "--remote", f"tee orders | {elsewhere} {WORKER}"]
    output = hone("bench", "scale", "mine.cpp", "broken.cpp", *flags, status=1)
    mine, broken = output["results"]
    assert (mine["verdict"], mine["params"], len(mine["timings"])) == ("pass", {"K": 5}, 2), mine
    assert broken["verdict"] == "build_error" and broken["reason"].startswith("broken.cpp:7")
    assert output["baselines"][0]["verdict"] == "pass"
    assert mine["host"] == output["devices"][0]["host"] == os.uname().nodename
    orders = (tmp_path / "orders").read_bytes()
    assert orders.count(b"\x93NUMPY") == 2 and b"named by nothing" not in orders


def test_python_travels_with_the_files_that_it_names(hone, task, tmp_path, elsewhere):
    (task / "task.toml").write_text(TASK.replace('"reference.cpp"', '"reference.py"\ngenerate = "generate.py"'))
    np.save(task / "factor.npy", np.float32(1.5))
    prelude = "import pathlib, numpy as np\n"
    load = "np.load(pathlib.Path(__file__).with_name('factor.npy'))"
    (task / "reference.py").write_text(f"{prelude}def run(x): return x * {load}\n")
    (task / "generate.py").write_text(f"{prelude}def generate(seed, x): x[:] = np.abs(x)\n")
    (tmp_path / "right.py").write_text(f"{prelude}def run(x, a): return np.abs(x) * np.float32(a)\n")
    (tmp_path / "wrong.py").write_text(f"{prelude}def run(x, a): return x\n")
    output = hone("check", "scale", "right.py", "wrong.py", "--device", "cpu", "--remote", elsewhere, status=1)
    assert [result["verdict"] for result in output["results"]] == ["pass", "wrong"], output
    assert "--remote" in output["results"][1]["failure"]["command"]


@pytest.mark.slow
def test_allow_read_opens_a_shared_folder_but_not_the_store(hone, tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/factor.txt").write_text("1.5")
    for name, file in {"reads": "factor.txt", "pries": "store.sqlite"}.items():
        body = f"open('{tmp_path}/shared/{file}', 'rb').close(); return x * numpy.float32(a)"
        (tmp_path / f"{name}.py").write_text(f"import numpy\ndef run(x, a): {body}\n")
    command = ["check", "scale", "reads.py", "pries.py", "--allow-read", "shared", "--store", "shared/store.sqlite"]
    if any("Landlock" in text for text in hone("check", "scale", "k.cpp")["warnings"]):
        pytest.skip("without Landlock a kernel can read anything")
    reads, pries = hone(*command, "--device", "cpu:all", status=1)["results"]
    assert reads["verdict"] == "pass" and "PermissionError" in pries["reason"]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_all_starts_a_worker_for_each_device(hone, task, tmp_path):
    (task / "k.cl").write_text(
        "// hone: tune K = 1..64\n// hone: launch scale<<<cdiv(n, K), K>>>(y, x, n, a)\n"
        "kernel void scale(global float* y, global const float* x, int n, float a) {\n"
        "  int i = get_global_id(0);\n  if (i < n) y[i] = a * x[i];\n}\n"
    )
    two = {"POCL_DEVICES": "pthread pthread"}
    probe = [PROGRAM, "check", "scale", "k.cl", "--device", "opencl:1"]
    if subprocess.run(probe, cwd=tmp_path, env={**os.environ, **two}, capture_output=True).returncode == 3:
        pytest.skip("there is no PoCL to play two devices")
    hone("optimize", "scale", "k.cl", "--device", "opencl:all", "--trials", 16, "--store", "store.sqlite", **two)
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as store:
        rows = store.execute("SELECT result FROM evaluations WHERE depth = 'screen'").fetchall()
    assert len(rows) == 16
    assert {json.loads(text)["device"] for (text,) in rows} == {"opencl:0", "opencl:1"}


@pytest.mark.slow
def test_a_profile_comes_back_whole(hone):
    here, there = (hone("profile", "scale", "k.cpp", *flags)["profile"] for flags in ([], ["--remote", "env"]))
    assert here["loops"] and there["loops"] == here["loops"]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--workers", 2], 2, "--slurm"),
        (["--slurm", "--gpus=1", "--workers", 0], 2, "from 1 up"),
        (["--slurm", "--gpus=1", "--device", "cuda:all"], 2, "--workers N"),
        (["--slurm", "--gpus=1"], 3, "needs srun"),
        (["--remote", " "], 2, "needs a command"),
        (["--remote", "exec", "--device", "cuda:some"], 2, "unknown device"),
        (["--remote", "echo no route >&2; exit 255 #"], 3, "exited with status 255: no route"),
    ],
)
def test_a_mistake_is_explained(hone, flags, status, words):
    assert words in hone("check", "scale", "k.cpp", *flags, status=status, PATH="/nowhere")["error"]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_benchmark_replays_a_space(tmp_path):
    points = [(a, b) for a, b in itertools.product(range(1, 13), repeat=2) if a + b != 9]
    trials = {f"{a},{b}": {"A": a, "B": b, "time": "InvalidConfig" if a == 5 else a + 1 / b} for a, b in points}
    values = list(range(1, 13))
    (tmp_path / "space.json").write_text(json.dumps({"tune_params": {"A": values, "B": values}, "cache": trials}))
    command = [sys.executable, ROOT / "benchmarks/many_workers.py", "space.json", "--workers", "4", "--hone", PROGRAM]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith(f"4 workers judged {len(points)} trials"), done.stderr
