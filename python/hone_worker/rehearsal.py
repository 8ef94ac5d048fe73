"""Compiling a Triton kernel's launches in a builder, which has no GPU, by calling it on tensors that have no memory."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .kernel import Kernel
from .signature import Signature
from .tensors import PyTorch

_THREADS = 4  # More would mostly wait for the interpreter's lock.


class _AbsentGpu:
    def __init__(self, architecture: str) -> None:
        self._capability = int(architecture.removeprefix("sm_"))

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> Any:
        from triton.backends.compiler import GPUTarget

        return GPUTarget("cuda", self._capability, 32)


class Rehearsal:
    """From its making on, each Triton launch in this process is a build. What fails here is left to the worker."""

    def __init__(self, architecture: str) -> None:
        import triton
        from triton.backends.nvidia.driver import CudaUtils
        from triton.runtime import driver
        from triton.runtime.jit import KernelInterface

        self._builds: list[Any] = []
        self._threads = ThreadPoolExecutor(_THREADS)
        # The host's side of a launch is compiled too. That needs the driver's library, though no device.
        self._threads.submit(CudaUtils)
        if hasattr(triton, "AsyncCompileMode"):
            triton.AsyncCompileMode(self._threads).__enter__()
        driver.set_active(_AbsentGpu(architecture))
        KernelInterface.__getitem__ = lambda function, grid: self._launcher(function, grid)

    def call(self, kernel: Kernel, signature: Signature) -> None:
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

    def finish(self) -> None:
        from triton.backends.nvidia.driver import CudaLauncher

        for build in dict.fromkeys(self._builds):
            with contextlib.suppress(Exception):
                built = build.result() if hasattr(build, "result") else build
                CudaLauncher(built.src, built.metadata)
        self._threads.shutdown()

    def _launcher(self, function: Any, grid: Any) -> Callable[..., None]:
        def build(*arguments: Any, **named: Any) -> None:
            stand_ins = {name: _stand_in(value) for name, value in named.items()}
            builds = function.warmup(*map(_stand_in, arguments), grid=grid, **stand_ins)
            self._builds += builds if isinstance(builds, list) else [builds]

        return build


def _stand_in(value: Any) -> Any:
    from triton.runtime.jit import MockTensor

    return MockTensor(value.dtype, list(value.shape)) if isinstance(value, sys.modules["torch"].Tensor) else value
