"""The program's JSON as values. Times are microseconds, and `json` has every member that has no field."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from .engine import Json

Verdict = Literal["pass", "wrong", "build_error", "crash", "timeout", "violation", "unsupported", "error"]


@dataclass(frozen=True)
class Timing:
    axes: dict[str, int]
    time_us: float
    low_us: float
    high_us: float
    limit_us: float | None
    percent_of_limit: float | None
    speedup: float | None


@dataclass(frozen=True)
class Speedup:
    """The geometric mean over the shapes, with its 95% interval."""

    over: str
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Errors:
    """The worst differences from the reference. With `of_allowed` above 1, an element is wrong."""

    absolute: float
    relative: float
    of_allowed: float


@dataclass(frozen=True)
class Result:
    """One kernel, judged."""

    kernel: str
    params: dict[str, int | float | str]
    device: str
    verdict: Verdict
    reason: str
    timings: list[Timing]
    speedup: Speedup | None
    errors: Errors | None
    log: str = field(repr=False)
    json: Json = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"


@dataclass(frozen=True)
class Winner(Result):
    """A result that has passed the gate. `file` has its params baked in, and `run` finds it in `store`."""

    file: Path
    run: int
    store: Path | None


@dataclass(frozen=True)
class Judgement:
    task: str
    results: list[Result]
    baselines: list[Result]
    seed: int
    warnings: list[str]
    json: Json = field(repr=False)

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)


@dataclass(frozen=True)
class Optimization:
    task: str
    winner: Winner | None
    improved: bool
    start: Result | None
    baselines: list[Result]
    rejected: list[Result]
    trials: int
    seconds: float
    seed: int
    warnings: list[str]
    json: Json = field(repr=False)


def read_judgement(output: Json) -> Judgement:
    return Judgement(
        results=_results(output["results"]),
        baselines=_results(output["baselines"]),
        json=output,
        **_pick(output, "task", "seed", "warnings"),
    )


def read_optimization(output: Json, store: Path | None) -> Optimization:
    won, start = output["winner"], output["start"]
    return Optimization(
        winner=won and Winner(**_result_fields(won), file=Path(won["file"]).absolute(), run=output["run"], store=store),
        start=start and Result(**_result_fields(start)),
        baselines=_results(output["baselines"]),
        rejected=_results(output["rejected"]),
        json=output,
        **_pick(output, "task", "improved", "trials", "seconds", "seed", "warnings"),
    )


def _pick(record: Json, *names: str) -> dict[str, Any]:
    return {name: record.get(name) for name in names}


def _results(records: list[Json]) -> list[Result]:
    return [Result(**_result_fields(record)) for record in records]


def _result_fields(record: Json) -> dict[str, Any]:
    return {
        **_pick(record, "kernel", "params", "device", "verdict", "reason", "log"),
        "timings": [Timing(**_pick(timing, *Timing.__annotations__)) for timing in record["timings"]],
        "speedup": record["speedup"] and Speedup(**_pick(record["speedup"], *Speedup.__annotations__)),
        "errors": record.get("errors") and Errors(**{kind: float(size) for kind, size in record["errors"].items()}),
        "json": record,
    }
