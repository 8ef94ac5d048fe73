"""`hone.hotspots`."""

import copy
import threading
from pathlib import Path

import numpy
import pytest
import torch
from models import FeedForward, Norm, OffsetNorm, block_with_inputs
from torch import nn
from torch.testing import assert_close
from winners import KERNELS, on_each_device

import hone

pytestmark = pytest.mark.usefixtures("in_home")


@pytest.mark.slow
@on_each_device
def test_hotspots_finds_operators_by_their_formulas_and_writes_their_tasks(device):
    model, x, tables = block_with_inputs(device, torch.bfloat16)
    model.second.eps = 1e-5
    model.feed = nn.Sequential(model.feed, FeedForward(64, nn.GELU()), nn.LayerNorm(64), nn.Softmax(-1), nn.Softmax(1))
    model.feed.extend([nn.ReLU(inplace=True), nn.BatchNorm1d(9)]).to(device, torch.bfloat16).eval()
    report = hone.hotspots(model, (x, tables), least_share=0)
    at = {place: spot for spot in report for place in spot.places}

    recognised = {
        place: spot.name.removesuffix("_2")
        for place, spot in at.items()
        if spot.task and any(spot.task.folder.glob("*.cu"))
    }
    assert recognised == {
        "first": "rmsnorm",
        "second": "rmsnorm",
        "attention: turn": "rope",
        "feed.0: silu_mul": "swiglu",
        "feed.2": "layernorm",
        "feed.3": "softmax",
    }
    assert "eps = 1e-06" in at["first"].task.text and "eps = 1e-05" in at["second"].task.text
    assert "heads = 4\ndim = 16" in at["attention: turn"].task.text and "heads = 2\n" in at["attention: turn"].task.text
    assert (at["first"].task.folder / KERNELS[device]["rmsnorm"]).is_file()

    linear = at["feed.0.up"]
    assert (linear.calls, linear.name) == (4, "linear_48x64")
    assert "x[rows, 64]" in linear.task.text and f'flops = "{2 * 48 * 64} * rows"' in linear.task.text
    assert at["feed.1: gelu_mul"].has_kernels and not linear.has_kernels
    assert "gelu" in (at["feed.1: gelu_mul"].task.folder / "reference.py").read_text()
    assert at["feed.4"].task and at["feed.6"].task
    assert (at["feed.5"].task, at["feed.5"].problem) == (None, "it works in place")
    assert "dropout" not in at

    attention = next(spot for spot in report if spot.name == "scaled_dot_product_attention")
    assert (attention.calls, attention.swappable, linear.swappable) == (1, False, True)
    assert "x1[x0_0, x0_1, x1_2, x0_3]" in attention.task.text and "x2[x0_0, x0_1, x1_2, x2_3]" in attention.task.text
    assert next(spot for spot in report if spot.name == "add").calls == 2
    assert not {"transpose", "unflatten"} & {spot.name for spot in report}

    savings = [spot.saving_us for spot in report]
    assert savings == sorted(savings, reverse=True)
    assert report[0].speedup == pytest.approx(report.time_us / (report.time_us - savings[0]))
    assert not any("forward" in vars(module) for module in model.modules())


def test_hotspots_ranks_by_what_the_limit_would_save_and_not_by_time(monkeypatch):
    """On a made-up machine, where the product takes longest but is nearly at its limit."""
    clock = [0.0]

    def ticking(function, microseconds):
        def call(*inputs, **options):
            clock[0] += microseconds / 1e6 * all(not isinstance(x, torch.fx.Proxy) for x in inputs)
            return function(*inputs, **options)

        return call

    monkeypatch.setattr(nn.functional, "linear", ticking(nn.functional.linear, 600))
    monkeypatch.setattr(nn.functional, "gelu", ticking(nn.functional.gelu, 400))
    monkeypatch.setattr("hone.pytorch.eager.timeline._Clock.mark", lambda _: clock[0])
    ceilings = {"copy": 2 * 10 * 50 * 4 / 100e-6, "f32": 2 * 10 * 20 * 50 / 550e-6, "launch": 1e9}
    monkeypatch.setattr("hone.pytorch.eager.amdahl._ceilings_of", lambda _: ceilings)
    report = hone.hotspots(nn.Sequential(nn.Linear(20, 50), nn.GELU()), {"input": torch.ones(10, 20)})
    figures = [figure for spot in report for figure in (spot.time_us, spot.limit_us, spot.speedup)]
    assert figures == pytest.approx([400, 100, 1000 / 700, 600, 550, 1000 / 950])
    assert report.time_us == pytest.approx(1000)


def test_hotspots_leaves_a_model_that_fails_as_it_was():
    model = nn.Sequential(nn.Linear(4, 4))
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        hone.hotspots(model, torch.ones(2, 5))
    assert "forward" not in vars(model[0]) and not torch.overrides.has_torch_function((torch.ones(1),))
    with pytest.raises(hone.BadInput, match=r"must be a torch\.nn\.Module"):
        hone.hotspots(torch.relu, torch.ones(2))


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_tasks_of_hotspots_pass_their_own_checks():
    model, x, tables = block_with_inputs("cpu", torch.float32)
    model.feed = nn.Sequential(FeedForward(64, nn.GELU()), nn.BatchNorm1d(9)).eval()
    spots = [*hone.hotspots(model, (x, tables), least_share=0), *hone.hotspots(nn.Embedding(50, 8), torch.arange(9))]
    for name in (
        "scaled_dot_product_attention",
        "linear_48x64",
        "gelu_mul",
        "batch_norm1d_9",
        "embedding_50x8",
        "rope",
    ):
        judgement = hone.check(next(spot.task for spot in spots if spot.name == name), device="cpu")
        assert judgement.passed, judgement


def test_hotspots_changes_neither_the_model_nor_its_inputs_nor_the_random_numbers():
    class Remembering(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.dropout, self.seen, self.lock = nn.BatchNorm1d(4), nn.Dropout(), [], threading.Lock()

        def forward(self, x, cache):
            self.seen.append(len(cache))
            cache.append(x.add_(1))
            return self.dropout(self.norm(x))

    model, x, cache = Remembering(), torch.zeros(3, 4), [torch.ones(1, requires_grad=True) * 2]
    before, random_state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    report = hone.hotspots(torch.compile(model, backend="eager"), (x, cache), least_share=0)
    assert_close(model.state_dict(), before)
    assert (model.seen, len(cache), x.any()) == ([], 1, False) and torch.equal(torch.get_rng_state(), random_state)
    assert {spot.name: spot.problem for spot in report}["dropout"] == "it is random"


def test_a_task_gets_the_whole_numbers_that_the_model_had():
    [spot] = hone.hotspots(nn.Embedding(50, 8), ids := torch.tensor([[7, 49, 7]]))
    assert 'x = "x.npy"' in spot.task.text and "[axes]" not in spot.task.text
    assert numpy.load(Path(spot, "x.npy")).tolist() == ids.tolist()


def test_a_norm_that_no_shipped_task_covers_gets_a_formula():
    for norm, rows in [(Norm(16), 40000), (OffsetNorm(16), 3)]:
        [spot] = hone.hotspots(norm, torch.ones(2, rows, 16))
        assert spot.has_kernels and "[rows, 16]" in spot.task.text and not spot.name.startswith("rmsnorm")
