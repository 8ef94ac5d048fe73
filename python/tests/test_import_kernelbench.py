"""`hone init` on KernelBench problems. Most tests call the importer in this process, to import PyTorch only once."""

import json
import os
from dataclasses import replace
from types import ModuleType

import pytest
import torch
from importing import parse_task, verdicts
from problems import PROBLEMS, Problem

from hone_import.draft import BadInputError, Document
from hone_import.kernelbench import import_problem
from hone_import.sizes import Range, fit, witnesses_in
from hone_worker.module_kernel import adapt
from hone_worker.signature import Argument, Signature

LINEAR = Problem(
    "batch_size = 8\nin_features = 24\nout_features = 16",
    "torch.rand(batch_size, in_features)",
    "x: return F.relu(self.linear(x))",
    "in_features, out_features: self.linear = nn.Linear(in_features, out_features)",
)
CONVOLUTION_THEN_MINIMUM = Problem(
    "batch_size = 4\nchannels = 3\ndepth = 24\nheight = 32",
    "torch.rand(batch_size, channels, depth, height)",
    "x: return torch.min(self.conv(x), dim=2)[0]",
    "channels: self.conv = nn.Conv2d(channels, 8, 3)",
)
# It has the weights under other paths and in another order.
LINEAR_BY_HAND = replace(
    LINEAR,
    forward="x: return ((x[:, None] * self.weight).sum(-1) + self.bias).clamp(min=0)",
    init="""in_features, out_features:
    self.bias = nn.Parameter(torch.zeros(out_features))
    self.weight = nn.Parameter(torch.zeros(out_features, in_features))
    """,
)
# These wrap any problem's model, so that a solution exists for each.
IN_F64 = """
class ModelNew(Plain):
    def forward(self, *inputs):
        def cast(value, dtype):
            if isinstance(value, tuple):
                return tuple(cast(part, dtype) for part in value)
            return value.to(dtype) if torch.is_tensor(value) and value.is_floating_point() else value

        dtype = next((value.dtype for value in inputs if value.is_floating_point()), torch.float32)
        self.double()
        return cast(super().forward(*cast(inputs, torch.float64)), dtype)
"""
LAST_ELEMENT_OFF = """
class ModelNew(Plain):
    def forward(self, *inputs):
        result = super().forward(*inputs)
        output = result[-1][-1] if isinstance(result, tuple) else result
        step = 0.2 if output.dtype == torch.bfloat16 else 0.01 if output.is_floating_point() else 1
        output[(-1,) * output.dim()] += step * output.abs().max() if output.is_floating_point() else step
        return result
"""


def imported(problem, fixed_shapes=False):
    draft = import_problem(Document("problem.py", problem.source()), fixed_shapes)
    return parse_task(draft.texts["task.toml"]), draft


def ranges_of(task):
    return [name for name, axis in task["axes"].items() if isinstance(axis, dict)]


def test_solutions_are_judged_unchanged_and_at_other_sizes(hone, tmp_path):
    (tmp_path / "1_Linear.py").write_text(LINEAR.source())
    (tmp_path / "right.py").write_text(LINEAR_BY_HAND.model("ModelNew"))
    # KernelBench would pass it, as its in_features is a multiple of 8.
    (tmp_path / "wrong.py").write_text(
        LINEAR_BY_HAND.model("ModelNew").replace(".sum(-1)", "[..., : x.shape[1] // 8 * 8].sum(-1)")
    )
    assert hone("init", "1_Linear.py")["files"] == [
        f"1_Linear/{name}" for name in ("formula.txt", "reference.py", "task.toml")
    ]
    right, wrong = hone("check", "1_Linear", "right.py", "wrong.py", "--device", "cpu", status=1)["results"]
    assert (right["verdict"], wrong["verdict"]) == ("pass", "wrong")
    assert right["ran"] == ["aten::mul", "aten::sum", "aten::add", "aten::clamp"]
    assert wrong["failure"]["axes"]["in_features"] % 8 != 0


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_suite_scores_a_folder_of_solutions_by_its_own_test_and_by_allclose(hone, tmp_path):
    for folder in ("problems", "mine"):
        (tmp_path / folder).mkdir()
    right = LINEAR_BY_HAND.model("ModelNew")
    # The problem's own inputs are never negative.
    for name, solution in {"1_right": right, "2_narrow": right.replace("x[:, None]", "x[:, None].abs()")}.items():
        (tmp_path / f"problems/{name}.py").write_text(LINEAR.source())
        (tmp_path / f"mine/{name}.py").write_text(solution)
    suite = hone("suite", "problems", "--fixed-shapes", "--kernels", "mine", "--device", "cpu", status=1)
    assert [(task["verdict"], task["allclose"][0]["verdict"]) for task in suite["tasks"]] == [
        ("pass", "pass"),
        ("wrong", "pass"),
    ]
    assert suite["tasks"][0]["best"]["kernel"] == "mine/1_right.py" and suite["tasks"][0]["speedup"] > 0
    assert (suite["all"]["passed"], suite["allclose"]["passed"]) == (1, 2)


@pytest.mark.slow
@pytest.mark.exhaustive
def test_allclose_has_kernelbenchs_tolerance(hone, tmp_path):
    (tmp_path / "problem.py").write_text(LINEAR.source())
    for name, error in {"near": "5e-5", "far": "3e-4"}.items():
        (tmp_path / f"{name}.py").write_text(LINEAR.model("ModelNew").replace("linear(x))", f"linear(x)) + {error}"))
    hone("init", "problem.py", "--fixed-shapes")
    assert verdicts(hone("check", "problem/allclose", "near.py", "far.py", "--device", "cpu", status=1)) == [
        "pass",
        "wrong",
    ]


QUICKEST_PROBLEMS = ("running_statistics",)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICKEST_PROBLEMS else pytest.mark.exhaustive) for name in PROBLEMS]
)
def test_problem_makes_a_task_that_tells_right_from_wrong(hone, tmp_path, name):
    problem = PROBLEMS[name]
    (tmp_path / "problem.py").write_text(problem.source())
    (tmp_path / "right.py").write_text(problem.model("Plain") + IN_F64)
    (tmp_path / "wrong.py").write_text(problem.model("Plain") + LAST_ELEMENT_OFF)
    hone("init", "problem.py")
    assert ranges_of(parse_task((tmp_path / "problem/task.toml").read_text())) == problem.varied.split()
    output = hone("check", "problem", "problem/reference.py", "right.py", "wrong.py", "--device", "cpu", status=1)
    reasons = [result["reason"] for result in output["results"]]
    assert verdicts(output) == ["pass", "pass", "wrong"], reasons
    assert output["warnings"] == []


@pytest.mark.slow
@pytest.mark.exhaustive
def test_fixed_shapes_pass_a_solution_that_is_right_only_there(hone, tmp_path):
    (tmp_path / "problem.py").write_text(LINEAR.source())
    (tmp_path / "narrow.py").write_text(LINEAR.model("ModelNew").replace("linear(x)", "linear(x.view(8, 24))"))
    hone("init", "problem.py", "--fixed-shapes")
    reference, narrow = hone("bench", "problem", "problem/reference.py", "narrow.py", "--device", "cpu")["results"]
    assert reference["verdict"] == narrow["verdict"] == "pass"
    assert [timing["axes"] for timing in narrow["timings"]] == [
        {"batch_size": 8, "in_features": 24, "out_features": 16}
    ]


def test_weights_become_arguments_and_shapes_follow_the_axes():
    task, _ = imported(PROBLEMS["strided_conv"])
    assert task["args"][:3] == [
        "out f32 output[batch_size, out_channels, (height + 1) / 2, (width - 1) / 2]",
        "in f32 x[batch_size, in_channels, height, width]",
        "in f32 conv_weight[out_channels, in_channels, 3, 5]",
    ]
    assert (task["axes"]["width"], task["axes"]["stride"]) == ({"min": 3, "max": 256}, 2)
    sizes = {"batch_size": 16, "in_channels": 3, "out_channels": 64, "height": 256, "width": 128}
    assert task["shapes"][0] == {**sizes, "on": "gpu"}
    assert eval(task["flops"], sizes) == pytest.approx(2 * 16 * 64 * 128 * 63 * 3 * 3 * 5)


def test_fixed_shapes_keeps_the_sizes():
    task, _ = imported(LINEAR, fixed_shapes=True)
    assert task["axes"] == {"batch_size": 8, "in_features": 24, "out_features": 16}
    assert "shapes" not in task


def test_running_statistics_are_arguments_only_where_they_are_read():
    assert imported(PROBLEMS["running_statistics"])[0]["inputs"]["bn_running_var"] == "uniform(0.5, 1.5)"
    assert list(imported(PROBLEMS["batch_norm"])[0]["inputs"]) == ["bn_weight", "bn_bias"]


def test_inputs_keep_their_domains():
    assert imported(PROBLEMS["cross_entropy"])[0]["inputs"] == {"targets": "index(num_classes)"}
    assert imported(PROBLEMS["root_in_place"])[0]["inputs"] == {"x": "uniform(0.01, 0.99)"}
    assert imported(PROBLEMS["kl_divergence"])[0]["generate"] == "generate.py"
    scaled = Problem("n = 4096", "torch.rand(n) * torch.rand(()), torch.rand(n)", "x, y: return F.mse_loss(x, y)")
    assert "generate" not in imported(scaled)[0]


def test_inputs_get_every_distribution_even_where_a_bias_drowns_small_ones():
    inputs = imported(PROBLEMS["gemm_batch_norm"])[0]["inputs"]
    assert "x" not in inputs
    assert inputs["gemm_bias"] == "normal(0, 0.5)"


def test_an_f32_convolution_allows_tf32_and_a_product_does_not():
    assert imported(CONVOLUTION_THEN_MINIMUM)[0]["precision"] == "tf32"
    assert "precision" not in imported(LINEAR)[0]


def test_no_axis_starts_where_only_the_meta_device_runs():
    axes = imported(CONVOLUTION_THEN_MINIMUM)[0]["axes"]
    assert [axes[name]["min"] for name in ("depth", "height")] == [3, 3]


def test_sizes_that_a_loop_derives_follow_the_axes():
    sizes = "n = 100\nshape = []\nfor factor in (1, 2):\n    shape.append(factor * n)"
    assert imported(Problem(sizes, "torch.rand(shape)", "x: return -x"))[0]["args"][1] == "in f32 x[n, 2 * n]"


def test_flops_without_a_formula_are_given_at_the_target():
    assert imported(PROBLEMS["state_in_the_model"])[0]["flops"] == (
        f"(batch_size == 8 && input_size == 32 && hidden_size == 48 ? {2 * 8 * (32 + 48) * 48} : 0)"
    )


def test_half_precision_sets_the_precision():
    assert imported(PROBLEMS["half_gelu"])[0]["precision"] == "bf16"


def test_nested_results_are_outputs_and_dropout_is_off():
    task, draft = imported(PROBLEMS["lstm"])
    assert task["args"][:3] == [
        "out f32 output_0[batch_size, sequence_length, hidden_size]",
        "out f32 output_1[2, batch_size, hidden_size]",
        "out f32 output_2[2, batch_size, hidden_size]",
    ]
    assert any("dropout is switched off" in note for note in draft.notes)


def test_description_stays_text():
    description = 'Ends the string" \\ [axes] \x7f'
    source = LINEAR.source().replace("(nn.Module):\n", f"(nn.Module):\n    {description!r}\n")
    task = parse_task(import_problem(Document("problem.py", source), True).texts["task.toml"])
    assert task["description"] == description.replace("\x7f", "?")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1\n", "defines `Model` and `get_inputs`"),
        (LINEAR.source().replace("class Model", "class ModelNew"), "this solution to `hone check`"),
        (LINEAR.source() + "def (", "SyntaxError at line"),
        (LINEAR.source().replace("F.relu", "F.rellu"), "AttributeError at line 14"),
        (LINEAR.source().replace("F.relu", "torch.rand_like"), "other results each time"),
        (LINEAR.source().replace("F.relu", "torch.fft.fft"), "output 0 has the type torch.complex64"),
        (LINEAR.source() + "raise SystemExit", "SystemExit"),
    ],
    ids=["no problem", "solution", "syntax", "exception", "random", "complex", "exits"],
)
def test_bad_problem_is_explained(source, words):
    with pytest.raises(BadInputError) as caught:
        import_problem(Document("problem.py", source), False)
    assert str(caught.value).startswith("problem.py: ")
    assert words in str(caught.value)


def test_formulas_are_found_for_convolutions_and_pools():
    ranges = {"n": Range(16, 600, 1)}
    for kernel, stride, padding, pool in [
        (k, s, p, q) for k in (1, 4, 7) for s in (1, 3) for p in (0, 2) for q in (1, 2)
    ]:

        def extent(point, kernel=kernel, stride=stride, padding=padding, pool=pool):
            return ((point["n"] + 2 * padding - kernel) // stride + 1) // pool

        formula = fit(extent, ranges, {"n": 32}, witnesses_in(ranges))
        assert all(formula.at({"n": n}) == extent({"n": n}) for n in range(16, 601)), formula


def bound(folder, solution, sizes):
    """`solution` as a function of LINEAR's arguments, and such arguments."""
    (folder / "reference.py").write_text(imported(LINEAR)[1].texts["reference.py"])
    module = ModuleType("solution")
    exec(solution, vars(module))
    batch, inner, outer = sizes.values()
    shapes = {"x": (batch, inner), "linear_weight": (outer, inner), "linear_bias": (outer,)}
    arguments = tuple(Argument(name, "in", "f32", shape) for name, shape in shapes.items())
    run = adapt(module, Signature(arguments, sizes, "cpu", 0, folder, ()))
    return run, {name: torch.randn(shape) for name, shape in shapes.items()}


def test_sizes_that_a_solution_repeats_change_with_the_axes(tmp_path):
    solution = LINEAR.model("ModelNew").replace("linear(x)", "linear(x.view(batch_size, -1))") + LINEAR.sizes
    run, values = bound(tmp_path, solution, {"batch_size": 3, "in_features": 5, "out_features": 7})
    torch.testing.assert_close(run(values)[0], torch.nn.functional.linear(*values.values()).relu())


def test_parameter_of_another_shape_is_refused(tmp_path):
    solution = LINEAR_BY_HAND.model("ModelNew").replace("out_features, in_features))", "in_features, out_features))")
    with pytest.raises(ValueError, match=r"no parameter for the task's linear.weight \[7, 5\]"):
        bound(tmp_path, solution, {"batch_size": 3, "in_features": 5, "out_features": 7})


@pytest.mark.slow
def test_problem_runs_confined(hone, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    attempts = f"""
import os, socket
refused = ["HONE_TEST_SETTING" not in os.environ]
folder = {str(tmp_path)!r}
for attempt in (lambda: open(folder + "/private.txt"), lambda: open(folder + "/new.txt", "w"), socket.socket):
    try:
        attempt()
    except PermissionError:
        refused.append(True)
Model.__doc__ = str(sum(refused))
"""
    if hone("devices")["missing_protections"]:
        pytest.skip("this system cannot confine")
    (tmp_path / "problem.py").write_text(LINEAR.source() + attempts)
    hone("init", "problem.py", HONE_TEST_SETTING="1")
    assert parse_task((tmp_path / "problem/task.toml").read_text())["description"] == "4"


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "forged", [{"texts": {"../escaped.txt": ""}}, {"copies": {"inputs/a.safetensors": "problem.py"}}, {"name": ".."}]
)
def test_problem_cannot_have_other_files_written(hone, tmp_path, forged):
    forgery = f"\nimport hone_import.answer\nhone_import.answer.asdict = lambda d: vars(d) | {json.dumps(forged)}\n"
    (tmp_path / "problem.py").write_text(LINEAR.source() + forgery)
    assert "meddled" in hone("init", "problem.py", status=2)["error"]
    assert os.listdir(tmp_path) == ["problem.py"]
