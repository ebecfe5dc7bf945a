"""How glibc's allocator is set for training. Other C libraries are left as they are."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0",
}
"""A worker's environment. glibc hands large freed blocks back to the kernel, so every training step would fault its
pages in again. These settings keep them, in huge pages."""
_M_MMAP_MAX, _USUAL_MMAP_MAX = -4, 65536


@contextmanager
def without_growing_the_heap() -> Iterator[None]:
    """Blocks that fit in no gap of the heap go back to the kernel when they are freed, and so leave no new gaps."""
    mallopt = ctypes.CDLL(None).mallopt if platform.libc_ver()[0] == "glibc" else lambda *_: None
    mallopt(_M_MMAP_MAX, _USUAL_MMAP_MAX)
    try:
        yield
    finally:
        mallopt(_M_MMAP_MAX, int(os.environ.get("MALLOC_MMAP_MAX_", _USUAL_MMAP_MAX)))
