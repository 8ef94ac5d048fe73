"""How `hone.compile` cuts a graph. Each region's own source stands in for its kernel, so nothing is compiled."""

import copy
import random
from types import SimpleNamespace

import pytest
import torch
from models import Block, Experts, FeedForward, Norm, block_with_inputs
from torch import nn
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch._inductor.compile_fx import compile_fx
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from hone.pytorch.compiler import kernels, products, regions
from hone.pytorch.compiler.loss import fuse_losses
from hone.pytorch.compiler.program import program_of
from hone.pytorch.compiler.shipped_regions import shipped_regions_of
from hone.pytorch.tracing import run_of


@pytest.fixture(autouse=True)
def small_regions_count(monkeypatch):
    monkeypatch.setitem(regions.LEAST_BYTES, "cpu", 0)
    monkeypatch.setattr(products, "DEVICES", ("cpu",))
    torch.compiler.reset()


def around_products(graph):
    return products.product_regions_of(graph, has_channels_last=True)


def replace_regions(module, cut=regions.regions_of):
    """Returns the regions, each with its program or None."""
    found = []
    for region in cut(module.graph):
        program, sizes = (None, []) if region.obstacle else program_of(region)
        found.append((region, program))
        if program:

            def kernel(*values, run=run_of(program.source)):  # noqa: B008
                dense = [value.contiguous() if isinstance(value, torch.Tensor) else value for value in values]
                return [output.contiguous() for output in run(*dense)]

            kernels.replace(region, program, sizes, kernel)
    stable_topological_sort(module.graph)
    module.graph.eliminate_dead_code()
    module.graph.lint()
    module.recompile()
    return found


def with_regions_replaced(model, found, cut=regions.regions_of, **flags):
    def inner(module, inputs, **_):
        found.append(replace_regions(module, cut))
        return make_boxed_func(module.forward)

    @torch._functorch.config.patch(enable_autograd_cache=False)
    def backend(graph, inputs):
        return compile_fx(graph, inputs, inner_compile=inner)

    return torch.compile(model, backend=backend, fullgraph=True, **flags)


def test_layers_share_their_regions_forward_and_backward_at_any_size():
    class Stack(nn.ModuleList):
        def forward(self, x, tables):
            for block in self:
                x = block(x, tables)
            return x

    _, x, tables = block_with_inputs("cpu", torch.float64)
    model, found = Stack([Block(), Block()]).double().eval(), []
    original = copy.deepcopy(model)
    compiled = with_regions_replaced(model, found)
    for tensor in (x, *tables):
        torch._dynamo.mark_dynamic(tensor, 1)
    for inputs in ((x, tables), block_with_inputs("cpu", torch.float64, seq=5)[1:]):
        ours, theirs = compiled(*inputs), original(*inputs)
        assert_close(ours, theirs)
        (ours + theirs).square().sum().backward()
        assert_close([weight.grad for weight in model.parameters()], [weight.grad for weight in original.parameters()])

    forward, backward = found
    gates = [program for region, program in forward if region.name == "FeedForward: silu mul"]
    assert len(gates) == 2 and gates[0].key == gates[1].key
    assert (gates[0].sizes, gates[0].ranges) == ({"n0": 9}, {"n0": range(2, 257)})
    assert "y0[2, n0, 48]" in gates[0].task_files("")["task.toml"]
    assert any("silu_backward" in region.name and program for region, program in backward)


@pytest.mark.parametrize("seed", range(20))
def test_a_random_graph_keeps_its_results_and_their_strides(seed, monkeypatch):
    monkeypatch.setattr(products, "_is_wanted", lambda _: True)
    operations = [
        *(torch.add, torch.mul, torch.maximum, torch.mm, lambda a, b: torch.where(a > b, a, 0.5)),
        *(lambda a, _: a.t(), lambda a, _: a.tanh(), lambda a, b: (a @ b).sin(), lambda a, _: a.cumsum(0)),
        *(lambda a, b: a - b.mean(0), lambda a, b: a * b.sum(), lambda a, b: torch.cat([a[:1], b[1:]])),
        *(lambda a, _: a[:1].expand(4, 4), lambda a, b: a / (1 + torch.var_mean(b, 1, keepdim=True)[0])),
    ]

    def function(*values):
        chance, values = random.Random(seed), list(values)
        for _ in range(25):
            values.append(chance.choice(operations)(chance.choice(values[-4:]), chance.choice(values)))
        return [values[-1], values[-2].amax(), *chance.sample(values, 3)]

    memory = torch.randn(3, 4, 8, dtype=torch.float64, generator=torch.Generator().manual_seed(seed)) / 4
    inputs = [memory[0, :, :4].contiguous(), memory[1, :, :4].contiguous().t(), memory[2, :, ::2]]
    module = make_fx(function, tracing_mode="fake")(*inputs)
    module.graph.eliminate_dead_code()
    replace_regions(module, around_products)
    assert any(program for _, program in replace_regions(module))
    assert_close(module(*inputs), function(*inputs), check_stride=True)


@pytest.mark.parametrize(
    ("function", "obstacle"),
    [
        (lambda x, ids: x[0, 0].log_softmax(-1).gather(1, ids), "Inductor fuses it with gather"),
        (lambda x, ids: nn.functional.conv2d(x, x.new_ones(1, 1, 1, 1)).relu(), "its layout for a convolution"),
    ],
)
def test_what_inductor_would_not_run_alone_stays_with_it(function, obstacle):
    x, ids, found = torch.randn(1, 1, 8, 8), torch.zeros(8, 1, dtype=torch.int64), []
    assert_close(with_regions_replaced(function, found)(x, ids), function(x, ids))
    assert [obstacle in region.obstacle for region, _ in found[0]] == [True]


def test_no_region_takes_whole_numbers():
    def function(x, counts):
        return (x * counts.float()).exp(), counts // 2

    found = []
    with_regions_replaced(function, found)(torch.randn(64, 64), torch.ones(64, dtype=torch.int64))
    [(_, program)] = found[0]
    assert [one.dtype for one in program.inputs] == [torch.float32] * 2


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms, self.mix = nn.ModuleList([Norm(16), Norm(16)]), nn.Linear(16, 16, bias=False)
        self.feed = FeedForward(16, nn.SiLU())

    def forward(self, x):
        x = x + self.mix(self.norms[0](x))
        return x + self.feed(self.norms[1](x))


def grouped_attention(x):
    keys = x[:, ::2, None].expand(2, 2, 2, 8, 16).reshape(2, 4, 8, 16)
    distance = torch.arange(8)[:, None] - torch.arange(8)
    return nn.functional.scaled_dot_product_attention(x, keys, keys, (distance >= 0) & (distance < 3))


def capped_attention(x):
    return torch.tanh(x @ x.transpose(-1, -2)).softmax(-1) @ x


@pytest.mark.parametrize(
    ("make", "shape", "operators"),
    [
        (Decoder, (1, 16), ["mm pow mean add", "addmm pow mean add", "addmm add"]),
        (Decoder, (5, 16), ["addmm silu mul", "addmm add"]),
        (
            lambda: nn.Sequential(nn.Conv2d(3, 8, 1), nn.BatchNorm2d(8), nn.ReLU()),
            (2, 3, 5, 4),
            ["convolution batch_norm relu"],
        ),
        (lambda: grouped_attention, (2, 4, 8, 16), ["attention clone"]),
        (lambda: capped_attention, (2, 4, 8, 16), ["bmm tanh softmax"]),
    ],
)
@torch.no_grad()
def test_a_product_takes_its_neighbours_into_its_region(make, shape, operators):
    model, x, found = make(), torch.randn(shape, dtype=torch.bfloat16), []
    model = model.bfloat16().eval() if isinstance(model, nn.Module) else model
    assert_close(with_regions_replaced(model, found, around_products)(x), model(x), rtol=0.05, atol=0.05)
    assert [region.name.rpartition(": ")[2] for region, _ in found[0]] == operators
    assert all("sum(" in program.task_files("")["formula.txt"] for _, program in found[0])


def test_a_product_in_f32_keeps_its_precision_between_narrow_tensors():
    found = []
    function = lambda x: (x.float() @ x.float()).sin().bfloat16()  # noqa: E731
    with_regions_replaced(function, found, around_products)(torch.randn(8, 8, dtype=torch.bfloat16))
    [(_, program)] = found[0]
    assert [one.dtype for one in program.outputs] == [torch.bfloat16] and program.precision == ""


def swiglu(gate, up):
    return nn.functional.silu(gate) * up


def shipped_tasks_in(model, *inputs):
    found = []

    def inner(module, inputs, **_):
        found.extend(shipped_regions_of(module.graph))
        return make_boxed_func(module.forward)

    with torch._functorch.config.patch(enable_autograd_cache=False):
        torch.compile(model, backend=lambda graph, x: compile_fx(graph, x, inner_compile=inner), fullgraph=True)(
            *inputs
        )
    return [(region.substitute.task, region.substitute.sizes) for region in found]


@pytest.mark.parametrize(
    ("parts", "is_found"),
    [
        ((swiglu,), True),
        ((lambda gate, up: swiglu(gate.clamp(max=5000), up),), False),
        ((lambda gate, up: gate * torch.sigmoid(1.0001 * gate) * up,), False),
        ((lambda gate, up: swiglu(gate.half(), up.half()).bfloat16(),), False),
        ((swiglu, lambda chosen: (chosen * 0 + 1).cumsum(0) >= 4000), False),
    ],
)
@torch.no_grad()
def test_experts_are_the_shipped_task_unless_rare_values_could_differ(parts, is_found):
    found = shipped_tasks_in(Experts(*parts).bfloat16(), torch.randn(24, 32).bfloat16())
    assert found == [("moe", {"tokens": 24, "top": 2, "experts": 4, "hidden": 32, "ffn": 48})] * is_found


@pytest.mark.parametrize(
    ("kind", "dim", "keys", "dropout", "is_found"),
    [
        ("cudnn", 64, 16, 0.0, True),
        ("flash", 128, 16, 0.0, True),
        ("cudnn", 96, 16, 0.0, False),
        ("cudnn", 64, 24, 0.0, False),
        ("flash", 64, 16, 0.1, False),
    ],
)
def test_the_backward_pass_of_plain_attention_is_the_shipped_task(kind, dim, keys, dropout, is_found):
    def gradients(q, k, v):
        attend = getattr(torch.ops.aten, f"_scaled_dot_product_{kind}_attention")
        y = attend(q, k, v, *([None, True] if kind == "cudnn" else []), dropout, True)[0]
        return torch.autograd.grad(y, (q, k, v), y)

    shapes = [(2, 16, 4, dim), (2, keys, 2, dim), (2, keys, 2, dim)]
    inputs = [torch.randn(shape).bfloat16().transpose(1, 2).requires_grad_() for shape in shapes]
    module = make_fx(gradients, tracing_mode="fake")(*inputs)
    module.graph.eliminate_dead_code()
    found = shipped_regions_of(module.graph)
    sizes = {"batch": 2, "kv_heads": 2, "queries": 2, "seq": 16, "dim": dim, "causal": 1}
    assert [program_of(region)[0].substitute.sizes for region in found] == [sizes] * is_found


@pytest.mark.parametrize(
    ("loss_of", "is_found"),
    [
        (lambda logits, labels: cross_entropy(logits.float().view(-1, 40), labels), True),
        (lambda logits, labels: cross_entropy(logits.flatten(0, 1), labels, ignore_index=3), True),
        (lambda logits, labels: cross_entropy(logits.flatten(0, 1), labels) + logits.sum(), False),
        (lambda logits, labels: cross_entropy(logits.flatten(0, 1), labels, label_smoothing=0.1), False),
        (lambda logits, labels: cross_entropy(logits.flatten(0, 1), labels, reduction="sum"), False),
        (lambda logits, labels: cross_entropy(logits.flatten(0, 1).tanh(), labels), False),
        (lambda logits, labels: cross_entropy(logits.view(-1, 80), labels[:3]), False),
    ],
)
def test_a_loss_is_one_operator_if_nothing_else_reads_its_logits(loss_of, is_found):
    found = []

    def fusing(graph, _):
        """The region's own operators stand in for the kernel."""
        fuse_losses(graph, SimpleNamespace(replace_winners=lambda _, regions: found.extend(regions) or True))
        return graph

    def step(x, w):
        return loss_of(nn.functional.linear(x, w), torch.arange(6))

    leaves = [torch.randn(shape).bfloat16().requires_grad_() for shape in ((2, 3, 16), (40, 16))]
    ours, theirs = torch.compile(step, backend=fusing, fullgraph=True)(*leaves), step(*leaves)
    assert_close(*((loss, torch.autograd.grad(2 * loss, leaves)) for loss in (ours, theirs)))
    assert [region.substitute.sizes for region in found] == [{"tokens": 6, "vocab": 40, "hidden": 16}] * is_found
