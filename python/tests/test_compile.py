"""`hone.compile`, with real searches and Inductor. The times of its races are made up."""

import copy
import logging
import zipfile
from pathlib import Path
from unittest import mock

import pytest
import torch
from models import Experts
from torch import nn
from torch._inductor.select_algorithm import extern_kernels
from torch._inductor.utils import run_and_get_code
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import hone
from hone.pytorch.compiler import backend, decisions, products, race, regions, search, timed_graph, tuner
from hone.pytorch.compiler.cuda_graph import Replay
from hone.pytorch.compiler.decisions import Decision
from hone.pytorch.compiler.masks import simplify_masks
from hone.pytorch.compiler.report import CallTime

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(autouse=True)
def fresh_process(in_home, tmp_path, monkeypatch):
    monkeypatch.setattr(decisions, "folder_of", lambda key: Path.cwd() / "regions" / key)
    torch.compiler.reset()


@pytest.fixture
def without_inductor(monkeypatch):
    """Each graph runs as it is, and the list gets its code."""
    graphs = []

    def run_as_it_is(module, inputs, **_):
        graphs.append(module.code)
        return torch._functorch._aot_autograd.utils.make_boxed_func(module.forward)

    monkeypatch.setattr(backend, "compile_fx_inner", run_as_it_is)
    monkeypatch.setattr(race.Race, "_compiled", lambda *_: None)
    return graphs


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.gate = nn.Linear(8, 512, bias=False), nn.Linear(8, 512, bias=False)

    def forward(self, x):
        return self.up(x) * torch.sigmoid(self.gate(x))


def assert_trains_alike(compiled, model, rows):
    x = torch.randn(rows, 8, generator=torch.Generator().manual_seed(rows)).to(model.up.weight.device)
    torch._dynamo.mark_dynamic(x, 0) if rows < 256 else torch._dynamo.maybe_mark_dynamic(x, 0)
    ours, theirs = compiled(x), model(x)
    assert_close(ours, theirs)
    gradients = [torch.autograd.grad(y, list(model.parameters()), theirs.detach()) for y in (ours, theirs)]
    assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_a_model_is_tuned_once_for_both_passes_and_travels_as_a_bundle(device, monkeypatch, capsys):
    monkeypatch.setattr(race, "times_us", lambda *_: [[30.0], [20.0]])
    monkeypatch.setattr(race, "_costs_on_gpu", lambda *_: [race.Cost(30, 9), race.Cost(20, 9)])
    monkeypatch.setattr(race.Race, "inductors_us_at_limit", lambda _: None)
    monkeypatch.setattr(products, "DEVICES", ())
    monkeypatch.setitem(regions.LEAST_BYTES, "cuda", 1 << 16)
    monkeypatch.setattr(search, "_LONGEST_SEARCH_S", 0.1)
    model, random_state = Gated().to(device), torch.get_rng_state()
    compiled = hone.compile(model, budget=1000)
    for rows in (40, 77):
        assert_trains_alike(compiled, model, rows)
    assert torch.equal(torch.get_rng_state(), random_state)
    report = hone.report(compiled)
    assert [(region.name.endswith("backward"), region.reason) for region in report] == [(False, ""), (True, "")]
    assert (report.before_us, report.after_us) == (60, 40) and "kept, 1.50x" in capsys.readouterr().err
    assert [timed.graph for timed in report.calls] == []
    launches = [mock.Mock(wraps=getattr(extern_kernels, f"hone_region_{one.key}")) for one in report]
    with mock.patch.multiple(
        extern_kernels, **{f"hone_region_{r.key}": m for r, m in zip(report, launches, strict=True)}
    ):
        assert_trains_alike(compiled, model, 77)
    assert [launch.call_count for launch in launches] == [1, 1]
    assert [timed.graph for timed in hone.report(compiled).calls] == ["the graph", "the backward graph"]

    hone.save(compiled, bundle := Path("gated.hone").absolute())
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    monkeypatch.setattr(tuner, "decide", None)
    monkeypatch.setattr("hone.pytorch.native._compiler", None)
    torch.compiler.reset()
    hone.load(bundle)
    assert_trains_alike(again := torch.compile(model, backend="hone"), model, 33)
    assert [region.kept for region in hone.report(again)][-2:] == [True, True]


class Trained(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix, self.head = nn.Embedding(40, 128), nn.Linear(128, 256), nn.Linear(128, 40, bias=False)

    def forward(self, tokens, labels):
        q, k, v = self.mix(self.embed(tokens)).unflatten(2, (4, 64)).transpose(1, 2).split([2, 1, 1], 1)
        y = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.2, enable_gqa=True)
        logits = self.head(y.transpose(1, 2).flatten(2)).float()
        return nn.functional.cross_entropy(logits.view(-1, 40), labels.flatten(), ignore_index=7)


@pytest.fixture
def shipped_kernels_win(monkeypatch):
    monkeypatch.setattr(race, "times_us", lambda *_: [[30.0], [20.0]])
    monkeypatch.setattr(race, "_costs_on_gpu", lambda *_: [race.Cost(30, 9), race.Cost(20, 9)])
    monkeypatch.setattr(race.Race, "inductors_us_at_limit", lambda _: None)
    monkeypatch.setattr(products, "DEVICES", ("cpu", "cuda"))
    monkeypatch.setattr(search, "_LONGEST_SEARCH_S", 0.1)
    for device in products.DEVICES:
        monkeypatch.setitem(regions.LEAST_BYTES, device, 0)
    for generated in ("regions_of", "product_regions_of"):
        monkeypatch.setattr(backend, generated, lambda *_: [])


def assert_near(ours, theirs):
    assert (ours - theirs).float().norm() <= 0.02 * theirs.float().norm()


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_training_uses_the_shipped_backward_attention_and_loss(device, shipped_kernels_win):
    torch.manual_seed(0)
    model, (tokens, labels) = Trained().to(device, torch.bfloat16), torch.randint(40, (2, 2, 24), device=device)
    compiled = hone.compile(model, budget=1000, quiet=True)
    ours, theirs = compiled(tokens, labels), model(tokens, labels)
    assert_near(ours, theirs)
    for pair in zip(*(torch.autograd.grad(3 * loss, list(model.parameters())) for loss in (ours, theirs)), strict=True):
        assert_near(*pair)
    outcomes = {region.name: region.reason for region in hone.report(compiled)}
    assert outcomes == {"linear cross_entropy": "", "attention, backward": ""}
    assert compiled(tokens, torch.full_like(labels, 7)).isnan()
    if device == "cpu":
        with pytest.raises(RuntimeError, match="a label is out of bounds"):
            compiled(tokens, labels + 40)


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(
    ("activation", "reason"),
    [
        (lambda gate, up: nn.functional.silu(gate) * up, ""),
        (lambda gate, up: nn.functional.silu(up) * gate, "its kernel does not give Inductor's results"),
    ],
)
@torch.no_grad()
def test_experts_get_the_shipped_kernel_only_if_it_computes_them(device, activation, reason, shipped_kernels_win):
    model, x = Experts(activation).to(device, torch.bfloat16), torch.randn(24, 32, device=device).bfloat16()
    compiled = hone.compile(model, budget=1000, quiet=True, options={"emulate_precision_casts": True})
    assert_near(compiled(x), model(x))
    assert {region.name: region.reason for region in hone.report(compiled)} == {"experts": reason}


def test_a_budget_that_ran_out_is_remembered_until_a_larger_one_is_given(without_inductor, monkeypatch):
    model, tuned = Gated().requires_grad_(False), []
    monkeypatch.setattr(search.Search, "tune", lambda own, _: tuned.append(own) or own._decide(Decision("slower")))
    for budget, reason, searches in [(0, "the budget ran out first", 0), (99, "slower", 1), (999, "slower", 1)]:
        compiled = hone.compile(model, budget=budget, quiet=True)
        assert_close(compiled(x := torch.randn(40, 8)), model(x))
        assert ([region.reason for region in hone.report(compiled)], len(tuned)) == ([reason], searches)
    assert not any("hone" in graph for graph in without_inductor)


def test_a_fault_of_the_machine_leaves_the_region_to_inductor_this_time_only(without_inductor, monkeypatch):
    def fail(*_, **__):
        raise hone.MachineFault("no <room>")

    monkeypatch.setattr(search, "optimize", fail)
    compiled = hone.compile(lambda x: x.exp() * x, quiet=True)
    assert_close(compiled(x := torch.randn(128, 128)), x.exp() * x)
    assert "left: no <room>" in str(hone.report(compiled)) and "no &lt;room&gt;" in hone.report(compiled)._repr_html_()
    assert not Path("regions").exists()


def test_generate_goes_through_the_compiled_model(without_inductor):
    class Talker(Gated):
        def generate(self, x):
            return self(x)

    model, x = Talker(), torch.randn(2, 8)
    assert_close(hone.compile(model).generate(x), model(x))
    assert len(without_inductor) == 1 and "forward" not in vars(model)


def causal(n):
    return torch.arange(n)[None] <= torch.arange(n)[:, None]


def changed_in_place(n):
    mask = causal(n)
    mask[1:][0, 0] = False
    return mask


@pytest.mark.parametrize(
    ("mask_of", "is_causal"),
    [
        (causal, True),
        (lambda n: (torch.arange(n) >= 0).expand(2, 1, n, n), False),
        (lambda n: causal(n).t(), None),
        (lambda n: causal(n).float(), None),
        (lambda n: causal(n) | (torch.rand(n, n) > 1), None),
        (changed_in_place, None),
    ],
)
def test_only_a_mask_that_is_surely_causal_or_hides_nothing_is_dropped(mask_of, is_causal):
    def attend(x):
        return nn.functional.scaled_dot_product_attention(x, x, x, mask_of(6), scale=0.3)

    def simplified(graph, _):
        simplify_masks(graph)
        calls.extend(node.kwargs for node in graph.graph.nodes if "scaled_dot" in node.name)
        return graph

    x, calls = torch.randn(2, 3, 6, 4), []
    assert_close(torch.compile(attend, backend=simplified, fullgraph=True)(x), attend(x))
    assert [call.get("is_causal") for call in calls] == [is_causal]


class Counter(nn.Module):
    """Many small launches, a buffer that changes, and outputs that share their memory."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(16, 16) for _ in range(12))
        self.register_buffer("total", torch.zeros(16))

    def forward(self, x, seen):
        for layer in self.layers:
            x = layer(x).tanh() + x
        self.total += x.sum(0)
        seen += 1
        return x, x[1:].t(), self.total + seen


@needs_gpu
@torch.no_grad()
def test_a_replay_as_a_cuda_graph_does_not_show(monkeypatch):
    monkeypatch.setattr(timed_graph, "_BOUND_BY_LAUNCHES", 0)
    monkeypatch.setattr(timed_graph, "_gains", lambda *_: True)
    model = Counter().cuda()
    twin, compiled = copy.deepcopy(model), hone.compile(model, quiet=True)
    inputs = [torch.randn(4, 16, device="cuda") for _ in range(16)]
    counts = [torch.zeros(2, 16, device="cuda").unbind() for _ in range(2)]
    replays = mock.patch.object(Replay, "__call__", autospec=True, side_effect=Replay.__call__)
    with replays as replay:
        results = [
            [run(x, seen[i // 8]) for i, x in enumerate(inputs)]
            for run, seen in zip((compiled, twin), counts, strict=True)
        ]
    assert_close(*results, rtol=1e-3, atol=1e-3)
    assert_close(*counts)
    assert_close(model.total, twin.total, rtol=1e-3, atol=1e-3)
    whole, part, _ = results[0][-1]
    assert part.data_ptr() == whole[1:].data_ptr()
    assert replay.call_count == 10 and "now replayed" in str(hone.report(compiled))


@pytest.mark.parametrize(("rows", "convolutions", "decodes"), [(1, 0, True), (4, 0, False), (1, 2, False)])
def test_one_image_through_a_classifier_is_no_step_of_decoding(monkeypatch, rows, convolutions, decodes):
    monkeypatch.setattr(products, "DEVICES", ("cpu",))
    model = nn.Sequential(*(nn.Conv2d(2, 2, 1) for _ in range(convolutions)), nn.Flatten(), nn.Linear(18, 5))
    assert products.is_decoding_step(make_fx(model)(torch.randn(rows, 2, 3, 3)).graph) == decodes


@needs_gpu
@torch.no_grad()
def test_a_step_of_decoding_writes_its_caches_in_one_launch():
    def step(x, w, keys, values, place):
        keys.index_copy_(0, place, (x @ w[0]).sin())
        values.index_copy_(0, place, (x @ w[1]).cos()[:, :24])

    x, w = torch.randn(1, 32, device="cuda"), torch.randn(2, 32, 32, device="cuda")
    place = torch.tensor([3], device="cuda")
    ours, theirs = ([torch.zeros(8, width, device="cuda") for width in (32, 24)] for _ in range(2))
    _, [code] = run_and_get_code(hone.compile(step, quiet=True), x, w, *ours, place)
    step(x, w, *theirs, place)
    assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    assert code.count(".run(") == 1


def test_inductor_does_not_print_all_that_leads_to_a_custom_operator(caplog, monkeypatch):
    @torch.library.custom_op("hone_tests::doubled", mutates_args=())
    def doubled(x: torch.Tensor) -> torch.Tensor:
        return 2 * x

    doubled.register_fake(torch.empty_like)
    monkeypatch.setattr(logging.getLogger("torch._inductor.graph"), "handlers", [caplog.handler])
    x = torch.randn(4, 4)
    with caplog.at_level(logging.INFO, "torch._inductor.graph"):
        result = hone.compile(lambda x: doubled(x @ x), quiet=True, options={"fx_graph_cache": False})(x)
    assert_close(result, 2 * x @ x)
    assert "hone_tests.doubled" in caplog.text and "ExternKernel" not in caplog.text


class FakeReplay:
    """Stands for a CUDA graph, which a CPU has not."""

    copied_bytes = 0

    def __call__(self, _):
        return ["replay"]


@pytest.mark.parametrize(
    ("host_us", "replay_us", "copied_bytes", "calls"),
    [
        (900, 300, 0, "plain plain capture replay replay replay replay replay"),
        (900, 990, 0, "plain plain capture replay replay replay plain plain"),
        (900, 800, 1 << 30, "plain plain capture replay replay replay plain plain"),
        (900, 300, 1 << 30, "plain plain capture replay replay replay replay replay"),
        (100, 300, 0, "plain plain plain plain plain plain plain plain"),
    ],
)
def test_a_graph_is_replayed_only_where_that_gains(host_us, replay_us, copied_bytes, calls, monkeypatch):
    replay, told = FakeReplay(), []
    replay.copied_bytes = copied_bytes
    graph = timed_graph.TimedGraph(lambda _: ["plain"], [torch.ones(1)], (), "", told.append)
    plain = CallTime(1000, host_us, is_bound_by_launches=host_us > 500)
    monkeypatch.setattr(graph, "_time_plainly", lambda _: (["plain"], plain))
    monkeypatch.setattr(graph, "_capture", lambda *_: (["capture"], replay))
    monkeypatch.setattr(graph, "_timed", lambda run, inputs: (run(inputs), 0, replay_us))
    assert [graph([torch.ones(1)])[0] for _ in range(8)] == calls.split()
    assert [timed.replay_us for timed in told] == [replay_us if calls.endswith("replay") else None]


def test_a_number_that_is_copied_to_a_device_is_made_there():
    def with_window(x):
        return x + torch.ops.prims.device_put(torch.tensor(4096), x.device)

    module = make_fx(with_window, tracing_mode="fake")(torch.ones(3))
    timed_graph.make_constants_in_place(module)
    assert [node.name for node in module.graph.nodes if node.op == "get_attr"] == []
    assert_close(module(torch.ones(3)), torch.full([3], 4097.0))


@pytest.mark.parametrize(("elements", "is_small"), [(1 << 24, True), (1 << 25, False)])
def test_only_small_outputs_count_on_a_replay(elements, is_small):
    module = make_fx(lambda x: (x.expand(elements) + 1, 3), tracing_mode="fake")(torch.ones(1))
    assert timed_graph.has_small_outputs(module.graph) == is_small


def test_mistakes_are_explained():
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.comment = b"hone bundle 1"
        archive.writestr("../outside.txt", "")
    for call, words in [
        (lambda: hone.compile(3), "a module or a function, not int"),
        (lambda: hone.compile(Gated(), budget="1m"), "a number of seconds"),
        (lambda: hone.save(hone.compile(Gated()), "none.hone"), "call what hone.compile returned first"),
        (lambda: hone.load("other.zip"), "other.zip is no bundle"),
        (lambda: hone.optimize(Gated(), torch.ones(8)), "use hone.compile"),
        (lambda: hone.Task.from_function(Gated(), torch.ones(8)), "use hone.compile"),
    ]:
        with pytest.raises(hone.BadInput, match=words):
            call()
