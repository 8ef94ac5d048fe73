"""`hone init` on FlashInfer Trace and SOL-ExecBench definitions, and `hone export --flashinfer`."""

import json
import os
import subprocess

import pytest
import torch
from importing import parse_task, verdicts
from safetensors.torch import save_file

from hone_import.draft import BadInputError, Document
from hone_import.flashinfer import import_definition

RANDOM = {"type": "random"}


def tensor(dtype, *shape):
    return {"shape": list(shape), "dtype": dtype}


def scalar(value):
    return {"type": "scalar", "value": value}


def stored(path, key):
    return {"type": "safetensors", "path": path, "tensor_key": key}


NORM = {
    "name": "rmsnorm_h64",
    "op_type": "rmsnorm",
    "axes": {"batch": {"type": "var"}, "hidden": {"type": "const", "value": 64}},
    "inputs": {
        "x": tensor("bfloat16", "batch", "hidden"),
        "weight": tensor("bfloat16", "hidden"),
        "eps": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"y": tensor("bfloat16", "batch", "hidden")},
    "reference": """import torch

@torch.no_grad()
def run(x, weight, eps):
    wide = x.float()
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + eps) * weight.float()).to(x.dtype)
""",
}
NORM_WORKLOADS = [
    {"uuid": f"norm-{batch}", "axes": {"batch": batch}, "inputs": {"x": RANDOM, "weight": RANDOM, "eps": scalar(1e-6)}}
    for batch in (7, 32)
]

# Its offsets come from files, and its reference has loops that depend on them.
SEGMENTS = {
    "name": "segment_sum",
    "op_type": "reduce",
    "axes": {"segments": {"type": "var"}, "len_indptr": {"type": "var"}, "total": {"type": "var"}},
    "constraints": ["len_indptr == segments + 1", "total == indptr[-1].item()"],
    "inputs": {"values": tensor("float32", "total"), "indptr": tensor("int32", "len_indptr")},
    "outputs": {"sums": tensor("float32", "segments"), "count": tensor("int32")},
    "reference": """import torch

def run(values, indptr):
    assert indptr[-1].item() == len(values)
    sums = torch.stack([values[a:b].sum() for a, b in zip(indptr, indptr[1:])])
    return {"count": len(sums), "sums": sums}
""",
}
OFFSETS = {"short": [0, 2, 5], "long": [0, 0, 30, 31, 64]}
SEGMENT_WORKLOADS = [
    {
        "uuid": name,
        "axes": {"segments": len(offsets) - 1, "len_indptr": len(offsets), "total": offsets[-1]},
        "inputs": {"values": RANDOM, "indptr": stored(f"./blob/{name}.safetensors", "indptr")},
    }
    for name, offsets in OFFSETS.items()
]

# In SOL-ExecBench's dialect.
GATHER = {
    "name": "gather_halves",
    "op_type": None,
    "description": None,
    "custom_inputs_entrypoint": "make",
    "axes": {
        "rows": {"type": "var", "description": None},
        "width": {"type": "const", "value": 16},
        "half": {"type": "expr", "expression": "width // 2"},
    },
    "inputs": {
        "table": tensor("float16", "rows", "width"),
        "order": tensor("int64", "rows"),
        "scale": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"left": tensor("float16", "rows", "half"), "right": tensor("float16", "rows", "half")},
    "reference": """import torch

def make(axes, device):
    return {"order": torch.randperm(axes["rows"], device=device), "scale": 0.5}

def run(table, order, scale):
    return table.mul_(scale)[order].chunk(2, dim=1)
""",
}
GATHER_WORKLOADS = [
    {
        "uuid": "only",
        "axes": {"rows": 40},
        "inputs": {"table": RANDOM, "order": {"type": "custom"}, "scale": {"type": "custom"}},
        "tolerance": {"max_atol": 0.01, "max_rtol": None},
    }
]


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write_trace_set(root, definition, workloads):
    name = definition["name"]
    traces = [
        {"definition": name, "workload": workload, "solution": None, "evaluation": None} for workload in workloads
    ]
    files = {f"definitions/op/{name}.json": json.dumps(definition), f"workloads/op/{name}.jsonl": lines_of(traces)}
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root / next(iter(files))


def write_offsets(root):
    """Returns where each path of the workloads leads."""
    (root / "blob").mkdir(parents=True)
    for name, offsets in OFFSETS.items():
        save_file({"indptr": torch.tensor(offsets, dtype=torch.int32)}, root / f"blob/{name}.safetensors")
    return {f"./blob/{name}.safetensors": str(root / f"blob/{name}.safetensors") for name in OFFSETS}


def imported(definition, workloads, tensor_files=None, fixed_shapes=False):
    workloads = workloads and Document("w.jsonl", lines_of(workloads))
    draft = import_definition(Document("d.json", json.dumps(definition)), workloads, tensor_files or {}, fixed_shapes)
    return parse_task(draft.texts["task.toml"]), draft


def exported(*arguments):
    command = [os.environ["HONE_PROGRAM"], "export", "--flashinfer", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_trace_set_is_imported_judged_and_exported(hone, tmp_path):
    hone("init", write_trace_set(tmp_path / "set", NORM, NORM_WORKLOADS))
    (tmp_path / "copy.cpp").write_text(
        "// hone: entry run(y, x, batch)\n"
        "void run(short* y, const short* x, int batch) { for (int i = 0; i < batch * 64; ++i) y[i] = x[i]; }\n"
    )
    (tmp_path / "broken.cpp").write_text("// hone: entry run\nnot C++\n")
    reference = "rmsnorm_h64/reference.py"
    bench = hone("bench", "rmsnorm_h64", reference, "copy.cpp", "broken.cpp", "--device", "cpu", status=1)
    assert verdicts(bench) == ["pass", "wrong", "build_error"]

    traces = exported(bench["run"])
    assert {trace["definition"] for trace in traces} == {"rmsnorm_h64"}
    assert [(trace["solution"], trace["evaluation"]["status"]) for trace in traces] == [
        *[(reference, "PASSED")] * 2,
        ("copy.cpp", "INCORRECT_NUMERICAL"),
        *[("broken.cpp", "COMPILE_ERROR")] * 2,
    ]
    assert [trace["workload"] for trace in traces[:2]] == NORM_WORKLOADS
    assert traces[2]["workload"]["axes"] == {"batch": bench["results"][1]["failure"]["axes"]["batch"]}
    milliseconds = pytest.approx(bench["results"][0]["timings"][1]["time_us"] / 1000)
    assert traces[1]["evaluation"]["performance"] == {
        "latency_ms": milliseconds,
        "reference_latency_ms": milliseconds,
        "speedup_factor": 1,
    }
    metrics = [sorted(trace["evaluation"].keys() & {"correctness", "performance"}) for trace in traces[1:4]]
    assert metrics == [["correctness", "performance"], ["correctness"], []]


@pytest.mark.slow
def test_stored_inputs_make_a_working_task(hone, tmp_path):
    write_offsets(tmp_path / "set")
    hone("init", write_trace_set(tmp_path / "set", SEGMENTS, SEGMENT_WORKLOADS))
    (tmp_path / "set").rename(tmp_path / "moved")
    kernel = """extern "C" void run(const float* x, const int* at, float* sums, int* count, int segments, int) {
      for (int s = 0; s < segments; ++s) { sums[s] = 0; for (int i = at[s]; i < at[s + 1]; ++i) sums[s] += x[i]; }
      *count = segments;
    }"""
    (tmp_path / "right.cpp").write_text(kernel)
    (tmp_path / "wrong.cpp").write_text(
        kernel.replace("sums[s] = 0; for (int i = at[s];", "sums[s] = x[at[s]]; for (int i = at[s] + 1;")
    )
    output = hone(
        "check", "segment_sum", "segment_sum/reference.py", "right.cpp", "wrong.cpp", "--device", "cpu", status=1
    )
    assert verdicts(output) == ["pass", "pass", "wrong"]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_custom_inputs_make_a_working_task(hone, tmp_path):
    (tmp_path / "problem").mkdir()
    (tmp_path / "problem/definition.json").write_text(json.dumps(GATHER))
    (tmp_path / "problem/workload.jsonl").write_text(lines_of(GATHER_WORKLOADS))
    hone("init", "problem", "--out", "task")
    filling = """import torch
def run(table, order, scale, left, right):
    left[:], right[:] = table[order, :8] * scale, table[order, 8:] * scale
"""
    returning = "import torch\ndef run(table, order, scale):\n    return {}\n".format
    kernels = {
        "right.py": filling,
        "unordered.py": filling.replace("[order,", "[:,"),
        "wide.py": returning("table, table"),
        "single.py": returning("table.float().chunk(2, dim=1)"),
    }
    for name, source in kernels.items():
        (tmp_path / name).write_text(source)
    output = hone("bench", "task", "task/reference.py", *kernels, "--device", "cpu", status=1)
    assert verdicts(output) == ["pass", "pass", "wrong", "wrong", "wrong"]
    statuses = [trace["evaluation"]["status"] for trace in exported()]
    assert statuses == ["PASSED", "PASSED", "INCORRECT_NUMERICAL", "INCORRECT_SHAPE", "INCORRECT_DTYPE"]


def test_workloads_become_targets_within_open_axes():
    task, draft = imported(NORM, NORM_WORKLOADS)
    assert task["args"] == [
        "in bf16 x[batch, hidden]",
        "in bf16 weight[hidden]",
        "f32 eps = 1e-06",
        "out bf16 y[batch, hidden]",
        "i32 batch",
    ]
    assert task["axes"] == {"hidden": 64, "batch": {"min": 1, "max": 64}}
    assert task["shapes"] == [{"name": "norm-7", "batch": 7}, {"name": "norm-32", "batch": 32}]
    assert task["precision"] == "bf16"
    assert draft.texts["reference.py"] == NORM["reference"]


def test_fixed_shapes_lists_the_workloads_sizes():
    assert imported(NORM, NORM_WORKLOADS, fixed_shapes=True)[0]["axes"]["batch"] == [7, 32]


def test_stored_indices_pin_the_sizes(tmp_path):
    task, draft = imported(SEGMENTS, SEGMENT_WORKLOADS, write_offsets(tmp_path))
    assert task["axes"] == {"segments": [2, 4], "total": [5, 64], "len_indptr": "segments + 1"}
    assert task["require"] == ["segments != 2 || total == 5", "segments != 4 || total == 64"]
    originals = [draft.copies[rule.removesuffix(":indptr")] for rule in task["inputs"]["indptr"]]
    assert originals == [str(tmp_path / f"blob/{name}.safetensors") for name in OFFSETS]


def test_sol_execbench_has_expressions_and_custom_inputs():
    task, draft = imported(GATHER, GATHER_WORKLOADS)
    assert (task["axes"]["half"], task["generate"]) == ("width / 2", "generate.py")
    assert "f32 scale = 0.5" in task["args"]
    assert "run_as_defined(table.clone(), order, scale)" in draft.texts["reference.py"]


def test_scalars_that_differ_get_an_axis():
    other = {**NORM_WORKLOADS[0], "uuid": "other", "inputs": {"eps": scalar(0.5)}}
    task, _ = imported(NORM, [*NORM_WORKLOADS, other])
    assert "f32 eps = workload == 2 ? 0.5 : 1e-06" in task["args"]
    assert task["shapes"][2] == {"name": "other", "workload": 2, "batch": 7}


def test_missing_workloads_are_guessed_with_a_note():
    task, draft = imported(NORM, None)
    assert task["shapes"] == [{"batch": 1024}]
    assert "--workloads" in draft.notes[0]


def with_reference(body):
    return {"reference": f"import torch\ndef run(x, weight, eps):\n    return {body}\n"}


@pytest.mark.parametrize(
    ("changes", "workload", "words"),
    [
        ({"axes": None}, {}, "d.json: it is no FlashInfer or SOL-ExecBench definition"),
        ({"outputs": {"y": tensor("float4_e2m1", "batch")}}, {}, "d.json: outputs.y.dtype is float4_e2m1"),
        ({"outputs": {"y": tensor("float32", "rows")}}, {}, "outputs.y.shape[0] is 'rows', which is none of the axes"),
        ({"axes": {"a": {"type": "expr", "expression": "open('x')"}}}, {}, "axes.a.expression cannot be used"),
        ({"axes": {"a": {"type": "expr", "expression": "a + 1"}}}, {}, "in a circle"),
        ({"reference": "x = 1"}, {}, "defines no function `run`"),
        (with_reference("x[:, :3]"), {}, "it returns y as [7, 3], not [7, 64]"),
        (with_reference("torch.rand_like(x)"), {}, "draws random numbers"),
        ({"constraints": ["batch % 2 == 0"]}, {}, "w.jsonl:1: it breaks"),
        ({}, {"axes": {}}, "w.jsonl:1: axes.batch is missing"),
        ({}, {"inputs": {"z": RANDOM}}, "inputs.z is none of the definition's inputs"),
        ({}, {"inputs": {"x": stored("blob/gone.safetensors", "x")}}, "download the data set's tensors"),
    ],
)
def test_bad_definition_is_explained(changes, workload, words):
    with pytest.raises(BadInputError) as caught:
        imported(NORM | changes, [NORM_WORKLOADS[0] | workload])
    assert words in str(caught.value)
