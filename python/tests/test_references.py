"""Python files as references, generators and checks."""

import pytest
from judging import NUMPY, TASK, assert_verdicts, devices


def test_a_task_may_be_python_throughout(hone, write):
    task = """
        description = "Find where each row has its largest value."
        generate = "generate.py"
        check = "check.py"
        reference = "reference.py"
        args = ["out i32 at[rows]", "in f32 x[rows, 5]"]
        axes = { rows = [40, 1] }
        shapes = [{ rows = 40 }]
        """
    write("top/task.toml", task)
    write("top/reference.py", NUMPY + "def run(x): return x.argmax(1).astype(np.int32)")
    write("top/generate.py", "def generate(seed: int, x, rows):\n    x[seed % rows, :] = 1")
    check = """
        def check(at, expected_at, x):
            rows = range(len(x))
            return None if (x[rows, at] == x[rows, expected_at]).all() else "a row has a larger value"
        """
    write("top/check.py", check)
    last = write("last.py", NUMPY + "def run(x): return (4 - x[:, ::-1].argmax(1)).astype(np.int32)")
    no_ties = write("no_ties.py", NUMPY + "def run(at, x):\n    assert x.std(1).min() > 0\n    at[:] = x.argmax(1)")
    first = write("first.py", NUMPY + "def run(at): at[:] = 0")
    results = hone("check", "top", "top/reference.py", last, no_ties, first, "--device=cpu", status=1)["results"]
    assert [result["verdict"] for result in results] == ["pass", "pass", "crash", "wrong"]
    assert results[3]["reason"].startswith("a row has a larger value")

    write("top/reference.py", "def run(x):\n    return x.no_such_method()")
    assert "reference.py:2: AttributeError" in hone("check", "top", last, "--device=cpu", status=2)["error"]


@devices
def test_a_pytorch_reference_judges_kernels_and_library_work_shows(judge, write, device):
    task = TASK.replace("f32 y", "bf16 y").replace("f32 x", "bf16 x").replace("reference.cpp", "reference.py")
    write("half/task.toml", task)
    write("half/reference.py", "import torch\ndef run(x, a): return x * a")
    results = judge(
        task="half",
        device=device,
        status=1,
        prelude="import torch\n",
        widens="def run(y, x, a): y.copy_(x.float().mul(a))",
        lazy="""
            class Lazy(torch.Tensor): pass
            def run(x, a): return (x * a).as_subclass(Lazy)
            """,
    )
    assert_verdicts(results, widens=("pass", ""), lazy=("violation", "as Lazy, not as a plain torch.Tensor"))
    assert any("mul" in name.lower() for name in results["widens"]["ran"])


@devices
def test_a_pytorch_reference_gives_the_truth_in_f64(judge, write, device):
    # In f32, most of x is lost to the sum.
    write("scale/task.toml", TASK.replace("reference.cpp", "reference.py"))
    write(
        "scale/reference.py",
        "import torch\nBIG = torch.tensor(1e4)\ndef run(x, a): return ((x.float() + BIG) - BIG) * a",
    )
    results = judge(
        device=device,
        status=1,
        prelude="import torch\n",
        exact="def run(x, a): return x * a",
        as_written="def run(x, a): return ((x + 1e4) - 1e4) * a",
        off="def run(x, a): return x * a * 1.5",
    )
    assert_verdicts(results, exact=("pass", ""), as_written=("pass", ""), off=("wrong", "should be"))


def test_a_norm_may_magnify_the_rounding_of_equal_results_of_a_product(judge, write):
    task = """
        reference = "reference.py"
        args = ["out f32 y[16, 305]", "in f32 w[16, 3]", "in f32 x[3, 305]", "in f32 b[16, 1]"]
        inputs = { w = "normal(0, 1)", x = "normal(0, 1)", b = "uniform(0.5, 1)" }
        """
    write("norm/task.toml", task)
    # Half of the rows are only their bias, and lie across memory.
    product = "torch.addmm(b.t(), x.t(), w.t() * (torch.arange(16) < 8)).t()"
    start = f"import torch\ndef run(w, x, b):\n    v = {product}\n"
    norm = start + "    d = v - {}\n    return (d * (d.square().mean(1, True) + 1e-5).rsqrt()).contiguous()"
    write("norm/reference.py", norm.format("v.double().mean(1, True).to(v.dtype)"))
    results = judge(
        task="norm", status=1, sums=norm.format("v.sum(1, True) * (1 / 305)"), off=norm.format("v.mean(1, True) + 1e-5")
    )
    assert_verdicts(results, sums=("pass", ""), off=("wrong", "should be"))


@pytest.mark.parametrize(
    "norm",
    ["F.layer_norm(v, [305])", "F.group_norm(v.view(2, 40, 61), 8).view(16, 305)", "F.instance_norm(v[None])[0]"],
    ids=["layer", "group", "instance"],
)
def test_a_norm_may_magnify_the_rounding_of_its_mean(judge, write, norm):
    task = """
        reference = "reference.py"
        args = ["out f32 y[16, 305]", "in f32 x[16, 305]", "in f32 b[16, 1]"]
        inputs = { b = "uniform(0.5, 1)" }
        """
    write("norm/task.toml", task)
    # Half of the rows are constant, however the inputs move. PyTorch finds their means exactly.
    start = "import torch, torch.nn.functional as F\ndef run(x, b):\n    v = x * (torch.arange(16)[:, None] < 8) + b\n"
    write("norm/reference.py", f"{start}    return {norm}")
    passes = start + "    d = v - {}\n    return d * (d.square().mean(1, True) + 1e-5).rsqrt()"
    results = judge(
        task="norm",
        status=1,
        sums=passes.format("v.sum(1, True) * (1 / 305)"),
        serial=passes.format("sum(v.split(1, 1)) / 305"),
        off=passes.format("v.mean(1, True) * (1 + 2e-5)"),
        one_pass=start
        + "    m = v.mean(1, True)\n    return (v - m) * (v.square().mean(1, True) - m * m + 1e-5).rsqrt()",
    )
    wrong = ("wrong", "should be")
    assert_verdicts(results, sums=("pass", ""), serial=("pass", ""), off=wrong, one_pass=wrong)


def test_equal_rows_of_a_norm_may_err_alike(judge, write):
    write("norm/task.toml", 'reference = "reference.py"\nargs = ["out f32 y[16, 305]", "in f32 b[16, 1, 1]"]')
    start = "import torch\ndef run(b):\n    v = b.tanh().expand(16, 1024, 305)\n    return "
    write("norm/reference.py", start + "torch.layer_norm(v, [305]).mean(1)")
    results = judge(task="norm", serial=start + "((v - sum(v.split(1, 2)) / 305) * 1e-5**-0.5).mean(1)")
    assert_verdicts(results, serial=("pass", ""))


def test_a_reference_that_reads_bits_keeps_its_own_types(judge, write):
    write("scale/task.toml", TASK.replace("reference.cpp", "reference.py"))
    truncates = "def run(x): return (x.view(np.uint32) & 0xFFFF0000).view(x.dtype)"
    write("scale/reference.py", NUMPY + truncates)
    results = judge(status=1, prelude=NUMPY, right=truncates, wrong="def run(x): return x * 0.9")
    assert_verdicts(results, right=("pass", ""), wrong=("wrong", "differs from"))


@pytest.mark.parametrize("precision", ["f32", "tf32"])
def test_cudnn_has_tf32_exactly_where_the_precision_allows_it(judge, write, precision):
    write("scale/task.toml", f'precision = "{precision}"' + TASK)
    tells = "import torch\ndef run(x): raise ValueError(torch.backends.cudnn.allow_tf32)"
    assert_verdicts(judge(status=1, tells=tells), tells=("crash", f"ValueError: {precision == 'tf32'}"))
