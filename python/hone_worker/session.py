"""What src/backend/python calls. Arguments and results are bytes, mostly of JSON.

A binary is the JSON of a file and its macros. After a zero byte it may have an archive of what a builder compiled.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

from . import compilers, faults
from .faults import Fault
from .kernel import Kernel
from .modules import provide_modules
from .rehearsal import Rehearsal
from .signature import read_signature


def start(settings_json: bytes) -> None:
    """Does what is slow and the same for all kernels, while the worker is still a spare."""
    settings = json.loads(settings_json)
    compilers.point_at_scratch()
    if not settings["pytorch"]:
        return
    import torch

    torch.set_grad_enabled(False)
    if settings["gpu"] < 0:
        return
    if not torch.cuda.is_available():
        raise Fault("error", f"PyTorch {torch.__version__} cannot use the GPU; install its CUDA build, or use the CPU")
    torch.cuda.set_device(settings["gpu"])
    torch.cuda.init()
    compilers.warm_triton_for(*torch.cuda.get_device_capability())


def build(job: bytes) -> bytes:
    """`job` is a binary with the calls to rehearse in the archive's place."""
    head, _, calls = job.partition(b"\0")
    file, signatures = json.loads(head), json.loads(calls)
    if "import" in file:  # from `hone init`
        from hone_import.answer import answer

        return answer(file["import"])
    try:
        if signatures:
            _rehearse(file, signatures)
        else:
            _load_file(file)
    except Exception as error:
        # A builder has no GPU, so a worker may succeed where it fails. A compiler's error will only come again.
        if "Error building extension" in str(error.__context__):
            raise
    return head + b"\0" + compilers.pack()


def load(binary: bytes) -> Kernel:
    head, _, archive = binary.partition(b"\0")
    if archive:
        compilers.unpack(archive)
    return _load_file(json.loads(head))


def explain(error: BaseException, trace: TracebackType | None = None) -> bytes:
    reason = str(error) if isinstance(error, Fault) else faults.describe(error, trace)
    return json.dumps({"verdict": faults.verdict_for(error), "reason": reason}).encode()


def _rehearse(file: dict[str, Any], signatures: list[Any]) -> None:
    rehearsal = Rehearsal(file["architecture"])
    try:
        kernel = _load_file(file)
        for signature in signatures:
            rehearsal.call(kernel, read_signature(signature))
    finally:
        rehearsal.finish()


def _load_file(file: dict[str, Any]) -> Kernel:
    compilers.aim_at(file["architecture"])
    module = ModuleType(f"hone_kernel_{len(faults.names_by_file)}")
    module.__file__ = file["path"]
    sys.modules[module.__name__] = module

    def write(stem: str, source: str, name: str) -> Path:
        """Triton reads a function's source from its file."""
        path = Path(f"{stem}.py").absolute()
        path.write_text(source)
        faults.names_by_file[str(path)] = name
        return path

    path = write(module.__name__, file["source"], file["name"])
    beside = file["modules"]
    provide_modules(module, beside, lambda name: write(f"{module.__name__}_{name}", beside[name], f"{name}.py"))
    try:
        exec(file["macros"], module.__dict__)
        exec(compile(file["source"], path, "exec", dont_inherit=True), module.__dict__)
    except BaseException as error:
        raise Fault("build_error", faults.describe(error, error.__traceback__)) from None
    return Kernel(file["name"], module)
