"""`hone init` on kernels in C++, CUDA and OpenCL."""

import json
import os
import shutil

import pytest
from importing import parse_task, verdicts

MATVEC = """#include <cstdio>
#include "numbers.h"
#define UNROLL 4
#define HALF 0.5f

static number product(number a, number b) { return a * b; }

namespace algebra {
void matvec(const number* __restrict a, const number* x, number* y, int rows, int cols, float alpha) {
  for (int i = 0; i < rows; ++i) {
    number sums[UNROLL] = {};
    for (int j = 0; j < cols; ++j) sums[j % UNROLL] += product(a[i * cols + j], x[j]);
    for (int k = 1; k < UNROLL; ++k) sums[0] += sums[k];
    y[i] = HALF * alpha * sums[0];
  }
}
}  // namespace algebra

int main() { std::puts("matvec"); }
"""
SAXPY = """#include <cstdio>
#include <optional>
#include <vector>
#include <cub/cub.cuh>
#include <cublas_v2.h>
typedef __nv_bfloat16 narrow;
#include <cuda_runtime.h>
#define BLOCK 256
int width = BLOCK;
int area = width * width;

__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

int main() {
  std::vector<float> host(BLOCK);
  saxpy<<<1, BLOCK>>>(BLOCK, 2, nullptr, nullptr);
}
"""
LOOKUP = """#include <algorithm>
#include <cuda_fp16.h>
#define HALF_OF(x) ((x) * 0.5f)

static float rectified(float x) { return std::max(0.0f, x); }

void lookup_cpu(float* h_y, const float* h_table, const int* h_ids, int height, int width) {
  for (int r = 0; r < height; ++r) {
    const float* from = &h_table[h_ids[r] * width];
    for (int c = 0; c < width; ++c) h_y[r * width + c] = HALF_OF(rectified(from[c]));
  }
}

__global__ void lookup(half* y, const half* table, const int* ids, int cols) {
  for (int c = threadIdx.x; c < cols; c += blockDim.x)
    y[blockIdx.x * cols + c] = HALF_OF(fmaxf(table[ids[blockIdx.x] * cols + c], 0));
}

void launch(half* y, const half* table, const int* ids, int rows, int cols, int block_size) {
  lookup<<<rows, block_size>>>(y, table, ids, cols);
}
"""
TRANSPOSE = """__kernel void transpose(__global float* out, __global const float* in, const int rows, const int cols) {
  int c = get_global_id(0), r = get_global_id(1);
  if (r < rows && c < cols) out[c * rows + r] = in[r * cols + c];
}
"""
PAIRS = """extern "C" void pairs(float* y, const float* x, int n) {
  for (int i = 0; i < n; ++i) y[i] = x[i] + x[i + 1];
}
"""


@pytest.fixture
def init(hone, tmp_path):
    """Returns the program's JSON and the text of the task."""

    def run(name, source, *flags):
        (tmp_path / name).write_text(source)
        output = hone("init", name, *flags)
        return output, (tmp_path / output["task"] / "task.toml").read_text()

    return run


def test_cpp_file_makes_a_working_task(hone, init, tmp_path):
    (tmp_path / "numbers.h").write_text("typedef float number;\n")
    output, text = init("matvec.cpp", MATVEC)
    task = parse_task(text)
    assert (output["unknown"], output["notes"][-1]) == ([], "it builds, and passes at a few sizes")
    assert task["args"] == [
        "in f32 a[rows, cols]",
        "in f32 x[cols]",
        "out f32 y[rows]",
        "i32 rows",
        "i32 cols",
        "f32 alpha = 0.75",
    ]
    lines = ["tune UNROLL = 4, 2, 8", "entry algebra::matvec(a, x, y, rows, cols, alpha)"]
    assert task["kernels"]["matvec.cpp"]["hone"] == lines
    assert '# "tune HALF = 0.5f"' in text
    # The task has its own copy, so the user's file can be worked on.
    (tmp_path / "matvec.cpp").write_text(MATVEC.replace("k = 1", "k = 2"))
    flags = ["--shape", "rows=64,cols=64", "--set", "UNROLL=8"]
    assert verdicts(hone("check", "matvec", "matvec/matvec.cpp", "matvec.cpp", *flags, status=1)) == ["pass", "wrong"]


def test_cuda_file_keeps_its_device_code(init, tmp_path):
    task = parse_task(init("saxpy.cu", SAXPY)[1])
    assert task["args"] == ["i32 n", "f32 a = 0.75", "in f32 x[n]", "inout f32 y[n]"]
    lines = ["tune BLOCK = 256, 128, 512", "launch saxpy<<<cdiv(n, BLOCK), BLOCK>>>(n, a, x, y)"]
    assert task["kernels"]["saxpy.cu"]["hone"] == lines
    kept = (tmp_path / "saxpy/saxpy.cu").read_text()
    assert ("__global__" in kept, "main" in kept, "<vector>" in kept) == (True, False, False)
    assert (tmp_path / "saxpy.cu").read_text() == SAXPY


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no CUDA toolkit")
def test_cuda_task_builds(init):
    assert init("saxpy.cu", SAXPY)[0]["notes"][-1].startswith("it builds")


def test_opencl_file_gets_a_grid(init):
    task = parse_task(init("transpose.cl", TRANSPOSE)[1])
    assert task["args"][:2] == ["out f32 out[cols, rows]", "in f32 in[rows, cols]"]
    assert "dim3(cdiv(cols, HONE_BLOCK_X), cdiv(rows, HONE_BLOCK_Y))" in task["kernels"]["transpose.cl"]["hone"][-1]


@pytest.mark.slow
def test_opencl_file_makes_a_working_task(hone, init, tmp_path):
    if not any(device["id"].startswith("opencl") for device in hone("devices")["devices"]):
        pytest.skip("there is no OpenCL device")
    init("transpose.cl", TRANSPOSE)
    (tmp_path / "transpose.cl").write_text(TRANSPOSE.replace("c * rows + r", "r * cols + c"))
    assert verdicts(hone("check", "transpose", "transpose/transpose.cl", "transpose.cl", status=1)) == ["pass", "wrong"]


def test_unknown_shape_is_marked(hone, init):
    output, text = init("pairs.cpp", PAIRS)
    assert output["unknown"] == ["the shape of x"]
    assert parse_task(text)["args"] == ["out f32 y[n]", "in f32 x[?]", "i32 n"]
    assert "marks what only you know" in hone("check", "pairs", status=2)["error"]


def test_a_draft_that_fails_its_trial_says_why(init):
    output, _ = init("pairs.cpp", PAIRS.replace("x[i + 1]", "missing(i)"))
    assert output["notes"][-1].startswith("it does not work yet: ")
    assert "missing" in output["notes"][-1]


def test_a_kernel_for_whole_vectors_gets_a_step_on_that_axis_alone(init):
    output, text = init(
        "rows.cpp",
        "void rows(float* y, int m, int n) {\n"
        "  for (int i = 0; i < m; ++i) for (int j = 0; j < n; ++j)\n"
        "    y[i * n + j] = n % 32 ? *(volatile float*)0 : 1;\n}\n",
    )
    assert output["notes"][-1].startswith("it passes only with n in steps of 32")
    assert [axis.get("step") for axis in parse_task(text)["axes"].values()] == [None, 32]


def test_unknown_type_is_marked(init):
    assert init("pairs.cpp", PAIRS.replace("float* y", "Wide* y"))[0]["unknown"][0] == "the type of y"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["-I", "include"], "f32"),
        (["-Iinclude", "-D", "WIDE=1"], "f64"),
        pytest.param(["--compile-commands", "build/compile_commands.json"], "f64", marks=pytest.mark.slow),
    ],
)
def test_headers_and_macros_are_those_of_the_users_build(hone, tmp_path, flags, expected):
    files = {
        "include/number.h": "#if WIDE\ntypedef double number;\n#else\ntypedef float number;\n#endif\n",
        "common.h": "#define FACTOR 2.5\n",
        "src/scale.cpp": '#include <cmath>\n#include <number.h>\n#include "../common.h"\n'
        "void scale(number* y, const number* x, int n) { for (int i = 0; i < n; ++i) y[i] = FACTOR * x[i]; }\n",
        "build/compile_commands.json": json.dumps(
            [
                {
                    "directory": ".",
                    "file": "../src/scale.cpp",
                    "command": "c++ -I '../include' -DWIDE=1 -c ../src/scale.cpp",
                }
            ]
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    hone("init", "src/scale.cpp", *flags)
    assert parse_task((tmp_path / "scale/task.toml").read_text())["args"][0] == f"out {expected} y[n]"
    if "-D" in flags:
        assert verdicts(hone("check", "scale", "scale/scale.cpp", "--shape", "n=100")) == ["pass"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("float* row = y + i * m; for (int j = 0; j < m; j++) row[j] = x[j * n + i];", "out y[n, m] in x[m, n]"),
        ("y[i] = 0; for (int j = 0; j <= i; ++j) y[i] += x[i * n + j];", "out y[n] in x[n, n]"),
        ("y[2 * i] = x[2 * i + 1];", "inout y[n, 2] in x[n, 2]"),
        ("y[i] += x[i * m + at[i]];", "inout y[n] in x[n, m]"),
        ("y[at[i]] = x[0];", "inout y[at_range] in x[1]"),
        ("y[i] = 0; for (int j = at[i]; j < at[i]; ++j) y[i] += x[j];", "out y[n] in x[?]"),
        ("for (int j = 0; j < m; ++j) y[i] += x[i * n + j];", "inout y[n] in x[n, m in n]"),
        ("float s = 1; s += y[i]; ++at[i];", "in y[n] in x[?]"),
        ("y[i] = x[i]; x += m;", "out y[n] in x[?]"),
        ("int k = i; k *= 2; y[i] = x[k] + x[i];", "out y[n] in x[?]"),
        ("clear(y + i * m, m); use(x);", "out y[n, m] in x[?]"),
    ],
)
def test_a_shape_is_given_only_where_every_access_lies_within_it(init, body, expected):
    source = (
        "static void clear(float* to, int count) { for (int i = 0; i < count; ++i) to[i] = 0; }\n"
        "void f(float* y, const float* x, int* at, int n, int m) {\n"
        f"  for (int i = 0; i < n; ++i) {{ {body} }}\n}}\n"
    )
    assert " ".join(parse_task(init("f.cpp", source)[1])["args"][:2]).replace("f32 ", "") == expected


def test_a_file_gives_its_own_launcher_and_its_own_reference(hone, init, tmp_path):
    task = parse_task(init("lookup.cu", LOOKUP)[1])
    assert task["args"][:3] == ["out f16 y[rows, cols]", "in f16 table[ids_range, cols]", "in i32 ids[rows]"]
    assert task["inputs"] == {"ids": "index(ids_range)"}
    lines = ["tune HONE_BLOCK_SIZE = 256, 128, 512", "entry launch(y, table, ids, rows, cols, HONE_BLOCK_SIZE)"]
    assert task["kernels"]["lookup.cu"]["hone"] == [*lines, "flags -std=c++17"]
    right = """#include <cmath>
#include <hone/narrow.hpp>
extern "C" void run(hone::f16* y, const hone::f16* table, const int* ids, int rows, int cols, int) {
  for (long i = 0; i < long{rows} * cols; ++i) y[i] = std::fmax(0.f, float(table[ids[i / cols] * cols + i % cols])) / 2;
}
"""
    (tmp_path / "right.cpp").write_text(right)
    (tmp_path / "wrong.cpp").write_text(right.replace("/ 2", "/ 3"))
    flags = ["--device", "cpu", "--shape", "rows=9,cols=9,ids_range=9"]
    assert verdicts(hone("check", "lookup", "right.cpp", "wrong.cpp", *flags, status=1)) == ["pass", "wrong"]
    assert "did you mean 'lookup_cpu'?" in hone("init", "lookup.cu", "--reference", "lookup_cp", status=2)["error"]
    assert "are not those of launch" in hone("init", "lookup.cu", "--reference", "rectified", status=2)["error"]


def test_a_kernel_in_a_header_with_a_block_for_each_row_gets_its_grid(init, tmp_path):
    (tmp_path / "rows.cuh").write_text(
        "__global__ void copy(float* y, const float* x, int rows, int cols) {\n  int r = blockIdx.x;\n"
        "  for (int c = threadIdx.x; c < cols; c += blockDim.x) y[r * cols + c] = x[r * cols + c];\n}\n"
    )
    task = parse_task(init("program.cu", '#include "rows.cuh"\nint main() {}\n')[1])
    assert task["kernels"]["program.cu"]["hone"][-1] == "launch copy<<<rows, HONE_BLOCK_X>>>(y, x, rows, cols)"


@pytest.mark.parametrize(
    ("parameters", "statement", "expected"),
    [
        ("Call c", "if (i < c.n) c.y[i] = c.x[i];", ["out f32 y[n]", "({y, x, n})"]),
        ("Point* p, int n", "if (i < n) p[i].x += p[i].z;", ["inout f32 p[n, 3]", "n = 16777216"]),
        ("cuDoubleComplex* y, int n", "if (i < n) y[i] = {};", ["out f64 y[n, 2]"]),
        (
            "float* y, int m, int n, int ld",
            "if (i < m) for (int j = 0; j < n; ++j) y[i * ld + j] = 1;",
            ["y[m, n in ld]"],
        ),
        (
            "float* y, int n",
            "int j = (blockIdx.x * blockDim.x + threadIdx.x) * 4; if (j < n) y[j] = 1;",
            ["<<<cdiv(n, HONE_BLOCK_X * 4), HONE_BLOCK_X>>>"],
        ),
    ],
)
def test_arguments_are_taken_as_programs_pass_them(hone, tmp_path, parameters, statement, expected):
    index = "" if "blockIdx" in statement else "int i = blockIdx.x * blockDim.x + threadIdx.x;"
    (tmp_path / "k.cu").write_text(
        "#include <cuComplex.h>\nstruct Call { float* y; const float* x; int n; };\nstruct Point { float x, y, z; };\n"
        f"__global__ void k({parameters}) {{ {index} {statement} }}\n"
    )
    assert not any("does not work" in note for note in hone("init", "k.cu")["notes"])
    assert [part for part in expected if part not in (tmp_path / "k/task.toml").read_text()] == []


def test_task_can_be_written_beside_its_kernel(init, tmp_path):
    assert init("pairs.cpp", PAIRS, "--out", ".")[0]["files"] == ["task.toml", "pairs.cpp"]
    assert (tmp_path / "pairs.cpp").read_text() == PAIRS


def test_one_of_several_functions_must_be_named(hone, init, tmp_path):
    source = PAIRS + PAIRS.replace("pairs", "twins")
    (tmp_path / "two.cpp").write_text(source)
    assert "pairs or twins; pick one with --function" in hone("init", "two.cpp", status=2)["error"]
    assert "did you mean 'twins'?" in hone("init", "two.cpp", "--function", "twin", status=2)["error"]
    assert "entry twins(y, x, n)" in init("two.cpp", source, "--function", "twins")[1]


@pytest.mark.parametrize("taken", ["task.toml", "saxpy.cu"])
def test_no_file_is_overwritten(hone, tmp_path, taken):
    (tmp_path / "saxpy.cu").write_text(SAXPY)
    (tmp_path / "saxpy").mkdir()
    (tmp_path / "saxpy" / taken).write_text("mine")
    assert "overwrites nothing" in hone("init", "saxpy.cu", status=2)["error"]
    assert {file.name: file.read_text() for file in (tmp_path / "saxpy").iterdir()} == {taken: "mine"}


def test_repeating_it_changes_nothing(init):
    assert init("pairs.cpp", PAIRS) == init("pairs.cpp", PAIRS)


@pytest.mark.parametrize(
    ("name", "source", "words"),
    [
        ("notes.txt", "", "hone init reads a kernel"),
        ("empty.cu", "", "defines no function"),
        ("open.cpp", "void f(float* y, int n) { for (int i = 0; i < n; ++i) { y[i", "open.cpp"),
        ("vector.cpp", "void f(std::vector<float>& y) {}", "'y' of f is"),
        ("mixed.cpp", "struct B { float x; int id; };\nvoid f(B* b) {}", "whose members differ in type"),
        ("refused.cpp", "#error needs a flag", "needs a flag"),
        ("sum.cpp", "float f(const float* x) { return x[0]; }", "writes through no pointer"),
    ],
)
def test_bad_file_is_explained(hone, tmp_path, name, source, words):
    (tmp_path / name).write_text(source)
    assert words in hone("init", name, status=2)["error"]
    assert os.listdir(tmp_path) == [name]
