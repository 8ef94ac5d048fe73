"""`hone.apply`."""

import contextlib
import copy
import os
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import models
import pytest
import torch
from conftest import ROOT
from models import FeedForward, Norm, OffsetNorm, block_with_inputs
from torch import nn
from torch.testing import assert_close
from winners import KERNELS, exported, needs_gpu, on_each_device, shipped

import hone
from hone.pytorch.eager.discovery import find_hosts

pytestmark = [pytest.mark.usefixtures("in_home"), pytest.mark.filterwarnings("ignore:hone's winner does not run")]


@pytest.fixture(autouse=True)
def times_us(monkeypatch):
    """Of a winner, and of the original."""
    monkeypatch.setattr("hone.pytorch.eager.stand_in.times_us", lambda *_: times)
    return (times := [[100], [200]])


def counts(applied):
    return {replacement.place: (replacement.calls, replacement.fallbacks) for replacement in applied.replaced}


@on_each_device
def test_apply_swaps_modules_functions_and_chains_and_can_be_undone(device):
    model, x, tables = block_with_inputs(device, torch.float32)
    original = copy.deepcopy(model)
    applied = hone.apply(model, [shipped(name, device) for name in KERNELS[device]])
    places = ["first", "attention: turn", "second", "feed: silu_mul"]
    graphs = []

    def runs_winners_at(expected, *inputs):
        before = counts(applied)
        assert_close(model(*inputs), original(*inputs), atol=1e-4, rtol=1e-4)
        assert [place for place in places if counts(applied)[place][0] > before[place][0]] == expected

    runs_winners_at([], x, tables)
    model(x, tables).sum().backward()
    assert model.first.gain.grad is not None
    with torch.no_grad():
        runs_winners_at(places, x, tables)
        runs_winners_at(places, x, tuple(torch.cat([table, table.flip(1)]) for table in tables))
        runs_winners_at(["first", "second", "feed: silu_mul"], x, tuple(map(torch.rand_like, tables)))
        compiled = torch.compile(model, fullgraph=True, backend=lambda graph, _: graphs.append(graph.code) or graph)
        assert_close(compiled(x, tables), original(x, tables), atol=1e-4, rtol=1e-4)
        assert (graphs[0].count("torch.ops.hone.rmsnorm"), graphs[0].count("torch.ops.hone.swiglu")) == (2, 1)

        model.second.eps = original.second.eps = 0.5
        model.feed.activation = original.feed.activation = nn.Tanh()
        runs_winners_at(["first", "attention: turn"], x, tables)
        model.double(), original.double()
        runs_winners_at([], x.double(), tuple(table.double() for table in tables))
        model.float(), original.float()
        applied.undo()
        runs_winners_at([], x, tables)
    assert model.state_dict().keys() == original.state_dict().keys()


@needs_gpu
def test_an_applied_model_can_be_captured():
    model, x, tables = block_with_inputs("cuda", torch.float32)
    original, graph = copy.deepcopy(model), torch.cuda.CUDAGraph()
    with torch.no_grad(), hone.apply(model, [shipped(name, "cuda") for name in KERNELS["cuda"]]) as applied:
        model(x, tables)
        with torch.cuda.graph(graph):
            y = model(x, tables)
        assert counts(applied)["first"] == (2, 0) and counts(applied)["attention: turn"] == (1, 1)
        x.normal_()
        graph.replay()
        assert_close(y, original(x, tables), atol=1e-4, rtol=1e-4)


@torch.no_grad()
@pytest.mark.parametrize("turn", [models.turn, models.turn_into_new_memory, models.as_module(models.turn)])
def test_an_applied_kernels_results_lie_in_memory_as_the_originals_do(turn, monkeypatch):
    monkeypatch.setattr(models, "turn_heads", turn)
    model = models.Turning()
    applied = hone.apply(model, shipped("rope", "cpu"))
    table = torch.randn(1, 5, 8).repeat(1, 1, 2)
    fused = torch.randn(2, 5, 6, 16).transpose(1, 2)
    for q in (
        torch.randn(2, 3, 5, 16),
        torch.randn(2, 5, 3, 16).transpose(1, 2),
        fused[:, :3],
        fused.mT.contiguous().mT,
    ):
        assert_close(model(q, table, table), turn(q, q, table, table), check_stride=True)
    assert counts(applied) == {"Turning: turn_heads": (3, 1)}


@torch.inference_mode()
def test_a_rotary_table_that_changes_in_inference_mode_is_looked_at_again():
    model, q, table = models.Turning(), torch.randn(2, 3, 5, 16), torch.ones(1, 5, 16)
    applied = hone.apply(model, shipped("rope", "cpu"))
    for _ in range(2):
        assert_close(model(q, table, table), models.turn(q, q, table, table))
        table.normal_()
    assert counts(applied) == {"Turning: turn_heads": (1, 1)}


def test_apply_keeps_the_original_for_whatever_must_see_its_operators():
    model, x = Norm(64).requires_grad_(False), torch.randn(3, 64)
    original = copy.deepcopy(model)
    applied = hone.apply(model, shipped("rmsnorm", "cpu"))
    for use in (
        lambda module: torch.func.jvp(module, (x,), (x.flip(0),)),
        lambda module: torch.vmap(module)(x.view(3, 1, 64)),
        lambda module: torch.fx.experimental.proxy_tensor.make_fx(module)(x)(x + 1),
        lambda module: torch.autocast("cpu")(module.forward)(x),
        lambda module: module(x.t().contiguous().t()).t().view(-1),
    ):
        assert_close(use(model), use(original))
    assert counts(applied) == {"Norm": (0, 5)}
    assert_close(model(x), original(x))
    assert counts(applied) == {"Norm": (1, 5)}


@torch.no_grad()
def test_undo_reaches_copies_and_spares_a_later_wrapper():
    model, x = Norm(64), torch.randn(3, 64)
    applied = hone.apply(model, shipped("rmsnorm", "cpu"))
    twin, saved, inner = copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model.forward
    twin.gain *= 2
    model.forward = lambda x: inner(x) + 1
    assert_close(twin(x), 2 * saved(x))
    applied.undo()
    assert_close(model(x), twin(x) / 2 + 1)
    assert counts(applied) == {"Norm": (1, 0)}


def test_apply_leaves_operators_that_differ():
    class Counting(Norm):
        calls = 0

        def forward(self, states):
            self.calls += 1
            return Norm.forward(self, states)

    class Clamped(nn.SiLU):
        def forward(self, x):
            return nn.functional.silu(x.clamp(max=5000))

    class Steeper(nn.SiLU):
        def forward(self, x):
            return x * torch.sigmoid(1.0001 * x)

    others = [
        FeedForward(64, Steeper()),
        Norm(64, eps=1e-5),
        OffsetNorm(64),
        Counting(64),
        Norm(60),
        nn.LayerNorm(64, bias=False),
    ]
    model = nn.ModuleList([*others, FeedForward(64, nn.GELU()), FeedForward(64, Clamped())])
    applied = hone.apply(model, [shipped("rmsnorm", "cpu"), shipped("swiglu", "cpu")])
    assert not applied.replaced
    assert "rmsnorm is unused: none of the model's operators has its formula" in str(applied)


EPS, LOG = 1e-6, []


def normalised(x, eps):
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt()


def with_forward(base, forward, *args):
    module = type("Changed", (base,), {"forward": forward})(*args)
    module.config, module.seen = SimpleNamespace(eps=1e-6, is_gated=True), []
    return module


@torch.no_grad()
@pytest.mark.parametrize("compiles", [False, True])
def test_a_change_of_anything_that_a_forward_reads_brings_the_original_back(compiles, monkeypatch):
    def gated_or_not(self, x):
        return FeedForward.forward(self, x) if self.config.is_gated else self.down(self.up(x))

    model = nn.Sequential(
        with_forward(Norm, lambda self, x: self.gain * normalised(x, self.config.eps), 64),
        with_forward(Norm, lambda self, x: self.gain * normalised(x, EPS), 64),
        with_forward(FeedForward, gated_or_not, 64, nn.SiLU()),
    )
    x, original = torch.randn(3, 64), copy.deepcopy(model)
    applied = hone.apply(model, [shipped("rmsnorm", "cpu"), shipped("swiglu", "cpu")])
    run = torch.compile(model, fullgraph=True, backend="eager") if compiles else model
    for change in (
        lambda _: None,
        lambda layers: setattr(layers[0].config, "eps", 4.0),
        lambda _: monkeypatch.setitem(globals(), "EPS", 9.0),
        lambda layers: setattr(layers[2].config, "is_gated", False),
    ):
        change(model), change(original)
        assert_close(run(x), original(x))
    expected = [(0, 0)] * 3 if compiles else [(1, 3), (2, 2), (3, 1)]
    assert counts(applied) == dict(zip(["0", "1", "2: silu_mul"], expected, strict=True))


def logs(self, x):
    LOG.append(x)


def stores_a_global(self, x):
    global EPS
    EPS = 1e-6


def swallows_its_errors(self, x):
    with contextlib.suppress(Exception):
        print(x)


def adds_to_its_input(self, x):
    x += 0


@pytest.mark.parametrize(
    "first",
    [
        *(logs, stores_a_global, swallows_its_errors, adds_to_its_input),
        lambda self, x: self.seen.append(1),
        lambda self, x: __import__("random").random(),
        lambda self, x: torch.rand(1) < 0.5,
        lambda self, x: torch.is_autocast_enabled(),
        lambda self, x: isinstance(x, torch.Tensor),
    ],
)
def test_a_forward_that_does_more_than_its_trace_is_left_and_not_disturbed(first):
    def model_with(first):
        def then(base):
            return lambda self, x: (first(self, x), base.forward(self, x))[1]

        return nn.Sequential(
            with_forward(Norm, then(Norm), 64), with_forward(FeedForward, then(FeedForward), 64, nn.SiLU())
        )

    plain, model = model_with(lambda self, x: None), model_with(first)
    random_state, winners = torch.get_rng_state(), [shipped("rmsnorm", "cpu"), shipped("swiglu", "cpu")]
    assert (len(hone.apply(plain, winners).replaced), hone.apply(model, winners).replaced) == (2, [])
    assert LOG == model[0].seen == [] and torch.equal(torch.get_rng_state(), random_state)


def test_a_forward_that_asks_whether_a_child_gave_none_is_left():
    def adds_a_bias(self, x):
        up, bias = self.up(x)
        return self.activation(self.gate(x)) * (up if bias is None else up + bias)

    def drops_the_bias(self, x):
        up, _ = self.up(x)
        return self.activation(self.gate(x)) * up

    model = nn.ModuleList(with_forward(FeedForward, one, 64, nn.SiLU()) for one in (adds_a_bias, drops_the_bias))
    assert [one.place for one in hone.apply(model, shipped("swiglu", "cpu")).replaced] == ["1: silu_mul"]


def test_a_child_is_not_taken_for_the_function_whose_name_it_has():
    model = with_forward(FeedForward, lambda self, x: self.silu(self.gate(x)) * self.up(x), 64, None)
    model.silu = nn.Linear(48, 48)
    assert not [site for host in find_hosts(model) for site in host.sites if "silu_mul" in site.place]


def test_a_winner_whose_formula_is_not_its_reference_is_refused():
    shutil.copytree(ROOT / "tasks/swiglu", "stale")
    Path("stale/formula.txt").write_text("y[r, c] = gelu(gate[r, c]) * up[r, c]")
    applied = hone.apply(FeedForward(64, nn.GELU()), exported("stale", KERNELS["cpu"]["swiglu"], type="T=f32"))
    assert not applied.replaced and "does not compute its task's formula" in applied.unused["stale"]


def test_each_reason_for_running_the_original_is_told_once(times_us):
    model, x = Norm(64), torch.randn(3, 64)
    applied = hone.apply(model, shipped("rmsnorm", "cpu"))
    times_us.reverse()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            model(x)
            with torch.no_grad():
                torch.autocast("cpu")(model.forward)(x)
                model(torch.randn(64, 64).t())
                model(x[:1])
        model.eps = 1.0
        model(x)
    reasons = ["a gradient is needed", "autocast", "strides [1, 64]", "the original is faster", "module has changed"]
    assert [reason in str(warning.message) for reason, warning in zip(reasons, caught, strict=True)] == [True] * 5
    assert counts(applied) == {"Norm": (0, 9)}


@torch.no_grad()
def test_a_model_can_be_applied_to_again_and_after_it_was_saved():
    model, winner = Norm(64), shipped("rmsnorm", "cpu")
    first = hone.apply(model, winner)
    for module in (model, pickle.loads(pickle.dumps(model))):
        with hone.apply(module, winner) as again:
            module(torch.ones(2, 64))
        assert counts(again) == {"Norm": (1, 0)}
    model(torch.ones(2, 64))
    assert counts(first) == {"Norm": (1, 0)}


def test_apply_leaves_a_model_on_another_device():
    winner = exported("rmsnorm", KERNELS["cuda"]["rmsnorm"], arch="sm_90")
    assert "and the model is elsewhere" in hone.apply(Norm(64).bfloat16(), winner).unused["rmsnorm"]


def test_a_functions_winner_goes_from_the_store_into_a_model():
    def leaky_square(x):
        return torch.where(x > 0, x * x, x / 8)

    class LeakySquare(nn.Module):
        def forward(self, x):
            return torch.where(x > 0, x.square(), 0.125 * x)

    Path("fused.cpp").write_text("""extern "C" void fused(float* y, const float* x, int n) {
      for (int i = 0; i < n; ++i) y[i] = x[i] > 0 ? x[i] * x[i] : x[i] / 8;
    }""")
    task = hone.Task.from_function(leaky_square, torch.randn(200))
    search = hone.optimize(task, "fused.cpp", device="cpu", store="own.sqlite")
    assert search.winner.passed and search.winner.file.is_file()
    x = torch.randn(3, 5, 4)
    assert_close(hone.load(search)(x.flatten()), leaky_square(x.flatten()))

    model = nn.Sequential(nn.Linear(4, 4), LeakySquare())
    with torch.inference_mode(), hone.apply(model, store="own.sqlite") as applied:
        for inputs in (x, torch.randn(300, 4)):
            assert_close(model(inputs), leaky_square(model[0](inputs)))
    assert counts(applied) == {"1": (1, 1)}


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_llama_example_applies_all_three_winners():
    pytest.importorskip("transformers")
    command = [sys.executable, ROOT / "examples/faster_llama.py", "--tiny", "--trials", "2"]
    path = os.pathsep.join([str(ROOT / "python"), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" replaces ") == 3 and "torch.compile  " in done.stdout
