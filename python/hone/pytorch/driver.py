"""CUDA's driver, which PyTorch has already started."""

import ctypes
import functools

from ..errors import MachineFault


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def check(result: int) -> None:
    if result != 0:
        message = ctypes.c_char_p()
        driver().cuGetErrorString(result, ctypes.byref(message))
        raise MachineFault(f"CUDA refuses an exported kernel: {(message.value or b'').decode()} ({result})")


@functools.cache
def context_of(gpu: int) -> ctypes.c_void_p:
    """PyTorch's own. A thread of its backward pass may not have it yet."""
    device, context = ctypes.c_int(), ctypes.c_void_p()
    check(driver().cuDeviceGet(ctypes.byref(device), gpu))
    check(driver().cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    return context
