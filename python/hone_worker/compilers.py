"""What Triton and `load_inline` compile. A builder makes it ahead, on any free core, and each worker unpacks it."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import sys
import zipfile
from pathlib import Path
from typing import Any

from .kernel import Kernel
from .signature import Signature
from .tensors import PyTorch

_CACHE = Path.cwd() / "compiled"
_CACHE_MARK = b"@hone-compiled@"
_TRITON_QUESTIONS = (
    ("triton.runtime.cache", "triton_key"),
    ("triton.runtime.build", "platform_key"),
    ("triton.backends.nvidia.driver", "library_dirs"),
    ("triton.backends.nvidia.compiler", "get_ptxas_version"),
)


def point_at_scratch() -> None:
    """Compilers write only there, and leave no process behind."""
    os.environ.update(
        TRITON_CACHE_DIR=str(_CACHE / "triton"),
        TORCH_EXTENSIONS_DIR=str(_CACHE / "extensions"),
        TORCHINDUCTOR_CACHE_DIR=str(Path.cwd() / "inductor"),
        TORCHINDUCTOR_COMPILE_THREADS="1",
        USER="hone",
    )


def aim_at(architecture: str) -> None:
    if architecture.startswith("sm_"):
        os.environ["TORCH_CUDA_ARCH_LIST"] = f"{architecture[3:-1]}.{architecture[-1]}"


def ask_triton_about_machine() -> None:
    """Before a first launch Triton runs programs and hashes its library of 400 MB. Forks inherit the answers."""
    for module, question in _TRITON_QUESTIONS:
        with contextlib.suppress(Exception):  # They differ between releases, and some need a driver.
            getattr(importlib.import_module(module), question)()


def ask_triton_about_gpu(major: int, minor: int) -> None:
    """The same, for the question that depends on the GPU: its assembler's version."""
    with contextlib.suppress(Exception):
        from triton.backends.compiler import GPUTarget
        from triton.compiler import make_backend

        make_backend(GPUTarget("cuda", 10 * major + minor, 32)).hash()


def pack() -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for path in sorted(_CACHE.rglob("*")):
            if path.suffix in (".so", ".json", ".cubin") or (path.is_file() and _CACHE / "triton" in path.parents):
                data = _moved(path.name, path.read_bytes(), bytes(_CACHE), _CACHE_MARK)
                files.writestr(zipfile.ZipInfo(str(path.relative_to(_CACHE))), data)
    return archive.getvalue()


def unpack(archive: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        for name in files.namelist():
            (_CACHE / name).parent.mkdir(parents=True, exist_ok=True)
            (_CACHE / name).write_bytes(_moved(name, files.read(name), _CACHE_MARK, bytes(_CACHE)))
    if (_CACHE / "extensions").exists():
        _keep_built_extensions()


def _moved(name: str, data: bytes, old: bytes, new: bytes) -> bytes:
    """Triton's index files hold whole paths."""
    return data.replace(old, new) if name.endswith(".json") else data


def _keep_built_extensions() -> None:
    """Ninja would build them again, since their folder has moved."""
    from torch.utils import cpp_extension

    build = cpp_extension._write_ninja_file_and_build_library

    def build_if_missing(*arguments: Any, **named: Any) -> None:
        if not Path(named.get("build_directory", ""), f"{named.get('name')}.so").exists():
            build(*arguments, **named)

    setattr(cpp_extension, build.__name__, build_if_missing)


def compile_instead_of_launching(architecture: str) -> None:
    """Makes each Triton launch a build for that GPU, which this process need not have."""
    from triton.backends.compiler import GPUTarget
    from triton.backends.nvidia.driver import CudaLauncher, CudaUtils
    from triton.runtime import driver
    from triton.runtime.jit import KernelInterface, MockTensor

    class AbsentGpu:
        def get_current_device(self) -> int:
            return 0

        def get_current_stream(self, device: int) -> int:
            return 0

        def get_current_target(self) -> Any:
            return GPUTarget("cuda", int(architecture[3:]), 32)

    def stand_in(value: Any) -> Any:
        return MockTensor(value.dtype, list(value.shape)) if isinstance(value, sys.modules["torch"].Tensor) else value

    def launcher(function: Any, grid: Any) -> Any:
        def build(*arguments: Any, **named: Any) -> None:
            built = function.warmup(*map(stand_in, arguments), grid=grid, **{k: stand_in(v) for k, v in named.items()})
            # The host's side of a launch is compiled too. That needs the driver's library, though no device.
            with contextlib.suppress(Exception):
                CudaUtils()
                for kernel in built if isinstance(built, list) else [built]:
                    CudaLauncher(kernel.src, kernel.metadata)

        return build

    driver.set_active(AbsentGpu())
    KernelInterface.__getitem__ = launcher


def rehearse(kernel: Kernel, signature: Signature) -> None:
    """Calls the kernel on tensors that have no memory. What cannot be done so is left to the worker."""
    import torch
    from torch._subclasses.fake_tensor import FakeTensorMode

    library = PyTorch(signature)
    with contextlib.suppress(Exception), FakeTensorMode(allow_non_fake_inputs=True):
        tensors = {
            argument.name: torch.empty(argument.shape, dtype=library.dtype(argument), device=signature.device)
            for argument in signature.arguments
            if argument.shape is not None
        }
        kernel.plan(signature, tensors)[0]()
