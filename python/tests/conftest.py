import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from judging import REFERENCE, TASK

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("HONE_PROGRAM", ROOT / "build/hone"))


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """One home for all tests, so that the ceilings are measured once. Its builds are shared with the C++ tests."""
    home, cache = tmp_path_factory.mktemp("home"), PROGRAM.resolve().parent / "test-cache"
    cache.mkdir(exist_ok=True)
    (home / "cache").symlink_to(cache)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HONE_HOME", str(home))
        patch.setenv("HONE_PYTHON", sys.executable)
        patch.setenv("HONE_PROGRAM", str(PROGRAM))
        yield


@pytest.fixture
def hone(tmp_path):
    """Runs the program in the test's folder, and returns its JSON."""

    def run(*arguments, status=0, **variables):
        command = [PROGRAM, *map(str, arguments), "--json"]
        done = subprocess.run(command, cwd=tmp_path, env={**os.environ, **variables}, capture_output=True, text=True)
        assert done.returncode == status, done.stderr + done.stdout
        return json.loads(done.stdout)

    return run


@pytest.fixture
def in_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(dedent(text))
        return name

    write_file("scale/task.toml", TASK)
    write_file("scale/reference.cpp", REFERENCE)
    return write_file


@pytest.fixture
def judge(hone, write):
    """Judges sources, each given by its file's stem, and returns their results by the same."""

    def run(*flags, command="check", task="scale", device="cpu", status=0, prelude="", **sources):
        files = [write(f"{name}.py", prelude + dedent(source).lstrip("\n")) for name, source in sources.items()]
        output = hone(command, task, *files, "--device", device, *flags, status=status)
        return dict(zip(sources, output["results"], strict=True))

    return run
