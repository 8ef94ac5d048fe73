"""PyTorch code gives a formula, whose kernels agree with PyTorch."""

import json
import os
import subprocess

import pytest
import torch
import torch.nn.functional as F
from importing import tomllib
from problems import PROBLEMS, Problem

import hone

pytestmark = pytest.mark.usefixtures("in_home")


def activations(x, slope):
    powers = x**2 + x.abs() ** 1.5 + (2 + x * x).pow(-0.5)
    gates = F.gelu(x) + F.gelu(x, approximate="tanh") + F.mish(x) + F.hardswish(x) + F.elu(x) + F.logsigmoid(x)
    return (
        powers,
        gates,
        F.leaky_relu(x, slope) * (1 - slope),
        torch.where(x > 0, x, x.half().float()),
        (x > 1) | (x < 0),
    )


def norms(x, w):
    layer = F.layer_norm(x, x.shape[-1:], w, w) + F.rms_norm(x, x.shape[-1:], w) + F.normalize(x, dim=1)
    return layer, x.softmax(1), x.logsumexp(-1), x.std((0, 2)), x.argmax(-1), x.min(1).values


def views(x):
    first, second = x.chunk(2, -1)
    changed = x.clone()
    changed[:, 1:] += x[:, :-1]
    changed[0] = 2
    moved = x.transpose(0, 1).flatten(1).flip(0).roll(3, 1)
    return torch.cat([-second, first], -1), changed, moved, F.pad(x, (1, 2), value=3.0), x.repeat(1, 2, 1), x.triu()


def gathers(x, labels):
    return F.cross_entropy(x, labels), x.t()[labels], x.gather(1, labels[:, None]), F.embedding(labels, x.t())


def windows(x, w):
    pooled = (
        F.max_pool2d(x, 3, 2, 1),
        F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        F.adaptive_avg_pool2d(x, (3, 1)),
    )
    return *pooled, F.conv2d(x, w, padding=1, groups=x.shape[1]), F.conv_transpose2d(x, w, stride=2)


def scans_and_products(x, w):
    return x.cumsum(0), x.tanh().cumprod(1), x.flip(1).cumsum(1).flip(1), F.linear(x, w).relu() / x.shape[1] ** 0.5


def pairs_and_bits(x, angle, labels):
    turned = torch.view_as_complex(x.unflatten(-1, (-1, 2))) * torch.polar(torch.ones_like(angle), angle)[None]
    rare = torch.hypot(x, x.asinh()).copysign(-x) + torch.fmax(x, x.flip(0)) + x.cummax(1).values
    marked = x.scatter(1, labels[:, None], 9.0)
    return torch.view_as_real(turned).flatten(1), rare, marked, (labels >> 1) + (labels << 2), torch.cdist(x, -x, p=1)


EXAMPLES = {
    pairs_and_bits: (torch.randn(6, 20), torch.randn(10), torch.arange(6) * 3),
    activations: (torch.randn(50), 0.25),
    norms: (torch.randn(3, 5, 20), torch.randn(20)),
    views: (torch.randn(3, 5, 20),),
    gathers: (torch.randn(6, 20), torch.arange(6) * 3),
    windows: (torch.randn(2, 4, 9, 10), torch.randn(4, 1, 3, 3)),
    scans_and_products: (torch.randn(6, 20), torch.randn(5, 20)),
}


def screened(task):
    """The verdict and the reason of each generated CPU kernel."""
    program = os.environ["HONE_PROGRAM"]
    written = subprocess.run([program, "generate", task, "--device", "cpu", "--json"], capture_output=True, text=True)
    assert written.returncode == 0, written.stdout
    files = [kernel["file"] for kernel in json.loads(written.stdout)["kernels"]]
    requests = "".join(
        json.dumps({"task": os.fspath(task), "path": file, "depth": "screen", "device": "cpu"}) + "\n" for file in files
    )
    served = subprocess.run([program, "serve"], input=requests, capture_output=True, text=True)
    return [(reply["verdict"], reply["reason"]) for reply in map(json.loads, served.stdout.splitlines())]


@pytest.mark.filterwarnings("error:it has no formula")
@pytest.mark.parametrize(
    "function", [pytest.param(function, marks=() if function is views else pytest.mark.slow) for function in EXAMPLES]
)
def test_a_function_gives_kernels_that_agree_with_it(function):
    task = hone.Task.from_function(function, *EXAMPLES[function])
    assert "require" not in (task.folder / "formula.txt").read_text()
    assert set(screened(task)) == {("pass", "")}


def test_an_operator_that_is_not_covered_is_named():
    with pytest.warns(UserWarning, match=r"aten\.sort is not covered; compute that part outside"):
        task = hone.Task.from_function(lambda x: x.sort().values + 1, torch.randn(8), name="sorted")
    assert "formula" not in task.text


@pytest.mark.parametrize("function", [lambda x: x.view(torch.int32) + 1, lambda x: x.cummax(0).indices])
def test_a_result_that_a_covered_operator_has_no_formula_for_gives_none(function):
    with pytest.warns(UserWarning, match="it has no formula"):
        task = hone.Task.from_function(function, torch.randn(8), name="partly_covered")
    assert not (task.folder / "formula.txt").exists()


def test_a_size_that_becomes_a_plain_number_is_required():
    def scaled(x):
        return x / float(x.shape[1])

    task = hone.Task.from_function(scaled, torch.randn(3, 8))
    assert (task.folder / "formula.txt").read_text() == "require cols == 8\ny[i, j] = x[i, j] / 8.0\n"


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_folder_of_problems_is_scored_and_one_without_a_kernel_fails(hone, tmp_path):
    (tmp_path / "problems").mkdir()
    (tmp_path / "problems/2_scaled.py").write_text(
        Problem("n = 64", "torch.rand(n)", "x: return x.relu() * 2").source()
    )
    (tmp_path / "problems/10_sorted.py").write_text(
        Problem("n = 64", "torch.rand(n)", "x: return x.sort()[0]").source()
    )
    suite = hone("suite", "problems", "--device", "cpu", "--trials", 1, status=1)
    assert [(task["task"], task["verdict"]) for task in suite["tasks"]] == [
        ("2_scaled", "pass"),
        ("10_sorted", "missing"),
    ]
    assert suite["tasks"][0]["best"]["kernel"] == "generated/fused.cpp"
    assert [task["task"] for task in hone("init", "problems")["tasks"]] == [
        "hone-tasks/2_scaled",
        "hone-tasks/10_sorted",
    ]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_problem_is_optimized_in_one_step_beside_torch_compile(hone, tmp_path):
    (tmp_path / "problem.py").write_text(PROBLEMS["hinge_loss"].source())
    output = hone("optimize", "problem.py", "--device", "cpu", "--torch-compile")
    assert output["winner"]["kernel"] == "generated/fused.cpp"
    assert [(one["kernel"], one["verdict"]) for one in output["baselines"]] == [
        ("eager.py", "pass"),
        ("torch_compile.py", "pass"),
    ]


@pytest.mark.slow
def test_a_number_in_a_shape_allows_for_the_rounding_of_a_sum_as_an_axis_does(hone, tmp_path):
    files = {
        "task.toml": 'reference = "reference.py"\nargs = ["out f32 y[64, 768]", "in f32 x[64, 768]"]\n[[shapes]]\n',
        "reference.py": "import torch\ndef run(x):\n    return torch.nn.functional.layer_norm(x, [768])\n",
        "serial.cpp": """#include <math.h>
            extern "C" void norm(float* y, const float* x) {
              for (int row = 0; row < 64; ++row, x += 768, y += 768) {
                float sum = 0, squares = 0;
                for (int i = 0; i < 768; ++i) sum += x[i];
                for (int i = 0; i < 768; ++i) squares += powf(y[i] = x[i] - sum / 768, 2);
                for (int i = 0; i < 768; ++i) y[i] /= sqrtf(squares / 768 + 1e-5f);
              }
            }""",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert hone("check", ".", "serial.cpp", "--device", "cpu", "--seed", 1)["results"][0]["verdict"] == "pass"


@pytest.mark.parametrize(
    ("function", "examples", "axes"),
    [
        (
            lambda x, w, b: torch.nn.functional.conv1d(x, w, b, groups=x.shape[1]),
            (torch.empty(9, 2048, 2000), torch.empty(2048, 1, 4), torch.empty(2048)),
            ["x_0", "x_1", "x_2"],
        ),
        (
            lambda x, labels: x.gather(1, labels[:, None]),
            (torch.empty(64, 100), torch.zeros(64, dtype=torch.int64)),
            ["rows", "cols"],
        ),
        (lambda x: x[:2] + 1, (torch.empty(6, 20),), ["rows", "cols"]),
    ],
)
def test_sizes_that_belong_together_are_one_axis_and_a_filter_keeps_its_size(function, examples, axes):
    task = hone.Task.from_function(function, *examples, name="tied")
    assert list(tomllib.loads(task.text)["axes"]) == axes
