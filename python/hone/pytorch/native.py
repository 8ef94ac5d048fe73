"""An exported C, C++ or CUDA kernel, built into a shared library and called through ctypes."""

import ctypes
import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path

import torch
from torch import Tensor

from ..errors import BadInput, MachineFault, NotChecked
from ..export import Export
from .memory import allocate, dtype_of
from .variants import Scope, Variant

# Runs a kernel on tensors by name. It fills the outputs, or replaces them.
Launch = Callable[[MutableMapping[str, Tensor]], None]

_C_TYPES = {"pointer": ctypes.c_void_p, "f32": ctypes.c_float, "f64": ctypes.c_double, "bool": ctypes.c_bool}
_ERRORS = {1: NotChecked, 2: BadInput, 3: BadInput}


class NativeKernel:
    def __init__(self, export: Export) -> None:
        self._manifest = export.manifest
        library, symbol = ctypes.CDLL(str(_build(export))), export.manifest["symbol"]
        self._run, self._prepare, self._explain = (library[symbol + end] for end in ("", "_prepare", "_error"))
        types = [c_type(parameter["type"]) for parameter in export.manifest["parameters"]]
        self._run.argtypes = [*types, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p]
        self._explain.restype = ctypes.c_char_p

    def launch_for(self, variant: Variant, scope: Scope, device: torch.device) -> Launch:
        """All that depends only on the sizes is worked out here, once."""
        needed = ctypes.c_size_t()
        free = [ctypes.c_int64(scope[axis["name"]]) for axis in self._manifest["axes"] if axis["free"]]
        self._check(self._prepare(*free, ctypes.byref(needed)))
        parameters = self._manifest["parameters"]
        values = [None if p["type"] == "pointer" else as_passed(scope[p["name"]], p["type"]) for p in parameters]
        pointers = [(place, p["name"]) for place, p in enumerate(parameters) if p["type"] == "pointer"]
        workspace_bytes, gpu = needed.value, device.index if device.type == "cuda" else None

        def launch(tensors: Mapping[str, Tensor]) -> None:
            for_call = values.copy()
            for place, name in pointers:
                for_call[place] = tensors[name].data_ptr()
            workspace = (
                allocate((workspace_bytes,), torch.uint8, device, variant.alignment) if workspace_bytes else None
            )
            address = None if workspace is None else workspace.data_ptr()
            # As Inductor and Triton ask for it, since making a Stream object takes longer than a launch.
            stream = None if gpu is None else torch._C._cuda_getCurrentRawStream(gpu)
            self._check(self._run(*for_call, address, workspace_bytes, stream))

        return launch

    def _check(self, status: int) -> None:
        if status != 0:
            raise _ERRORS.get(status, MachineFault)(f"{self._manifest['task']}: {self._explain(status).decode()}")


def c_type(name: str) -> type:
    sign = "" if name[0] == "i" else "u"
    return _C_TYPES.get(name) or getattr(ctypes, f"c_{sign}int{8 * dtype_of(name).itemsize}")


def as_passed(value: int | float, type_name: str) -> int | float:
    """A real number narrower than `float` travels as its bits."""
    dtype = dtype_of(type_name)
    if not dtype.is_floating_point or dtype.itemsize > 2:
        return value
    return int.from_bytes(bytes(torch.tensor([value]).to(dtype).view(torch.uint8).tolist()), "little")


def _build(export: Export) -> Path:
    manifest = export.manifest
    library = export.folder / f"{_host_key()}.so"
    if library.is_file():
        return library
    with tempfile.TemporaryDirectory(dir=export.folder) as staging:
        draft = Path(staging, library.name)
        command = [*_compiler(manifest["compiler"]), *manifest["flags"], "-shared", *manifest["sources"]]
        command += ["-o", str(draft), *manifest["libraries"]]
        done = subprocess.run(command, cwd=export.folder, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode != 0:
            raise MachineFault(f"cannot build {manifest['task']} with `{shlex.join(command)}`:\n{done.stderr}")
        draft.replace(library)
    return library


def _compiler(name: str) -> list[str]:
    if name == "nvcc":
        homes = filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH")))
        choices = [*([f"{home}/bin/nvcc"] for home in homes), ["nvcc"], ["/usr/local/cuda/bin/nvcc"]]
    else:
        choices = [shlex.split(os.environ.get("CXX" if name == "c++" else "CC", "")) or [name]]
    for choice in choices:
        if shutil.which(choice[0]):
            return choice
    raise MachineFault(f"loading this kernel needs {choices[0][0]}; install it, or put it on the PATH")


@functools.cache
def _host_key() -> str:
    """CPU kernels are built for this very processor, and the cache may be shared with other machines."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    features = next((line for line in lines if line.startswith(("flags", "Features"))), platform.node())
    return hashlib.sha256(features.encode()).hexdigest()[:8]
