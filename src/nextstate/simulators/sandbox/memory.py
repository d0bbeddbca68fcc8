"""An instance's memory. We give it to wasmtime, so that we can undo all that a call has written."""

import ctypes
import mmap
import os
import re
import threading
from contextlib import ExitStack, suppress
from mmap import PAGESIZE
from typing import Any

from wasmtime import Config, _ffi

_MOST_COPIED = 256 << 20
"""Copying so many bytes takes about as long as faulting a whole image in again."""
_IS_WRITTEN = bytes(bool(flags & 0x40 or flags & 0xA0 == 0x80) for flags in range(256))
"""By the top byte of its entry in Linux's page map: a page is swapped, or there and no file's."""
_RUN = re.compile(b"\x01\x01*")  # Searched for three times as fast as with +.

_of_thread = threading.local()


class Memory:
    """The memory of the instances that this thread makes from now on, one after the other.

    On Linux it is a private mapping of its own image. The kernel then knows which pages were
    written, and only those are copied back. Elsewhere all are.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity, self.size, self._kept, self._copied = capacity, 0, 0, 0
        self._page_map: int | None = None
        with ExitStack() as files:
            try:
                files.callback(os.close, file := os.memfd_create("sandbox"))
                os.ftruncate(file, capacity)
                self._page_map = os.open("/proc/self/pagemap", os.O_RDONLY)
            except (AttributeError, OSError):
                file = -1
            self._image = mmap.mmap(file, capacity)
            self._pages = mmap.mmap(file, capacity, access=mmap.ACCESS_COPY)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._pages))
        _of_thread.memory = self

    def begin(self, size: int) -> None:
        """For a new instance. It writes to most pages, so forgetting writes can wait."""
        self.size, self._copied = size, 0

    @property
    def has_grown(self) -> bool:
        return self.size > self._kept

    def keep(self) -> None:
        """Take the image that `restore` goes back to."""
        self._kept = self.size
        self._image[: self.size] = memoryview(self._pages)[: self.size]
        self._forget_writes()
        self._pages[PAGESIZE] = self._image[PAGESIZE]
        if self._written() != [(1, 2)]:  # An emulator may show a page map that is not ours.
            self._page_map = None

    def restore(self) -> None:
        """Make each byte what it was at `keep`: zero, where the memory has grown since."""
        image = memoryview(self._image)
        for first, last in self._written():
            start, end = first * PAGESIZE, last * PAGESIZE
            self._pages[start:end] = image[start:end]
            self._copied += end - start
        if self._copied > _MOST_COPIED:
            self._forget_writes()

    def _written(self) -> list[tuple[int, int]]:
        """Ranges of pages, outside which none was written since `_forget_writes`."""
        count = self.size // PAGESIZE
        if self._page_map is not None:
            with suppress(OSError):
                entries = os.pread(self._page_map, 8 * count, 8 * (self.address // PAGESIZE))
                if len(flags := entries[7::8]) == count:
                    return [run.span() for run in _RUN.finditer(flags.translate(_IS_WRITTEN))]
        return [(0, count)]

    def _forget_writes(self) -> None:
        """A page counts as written even once it is restored, until the kernel drops our copy."""
        self._copied = 0
        if self._page_map is not None:
            with suppress(OSError):
                self._pages.madvise(mmap.MADV_DONTNEED)
                self._image.madvise(mmap.MADV_REMOVE, self._kept)


def use_own_memory(config: Config, capacity: int) -> None:
    """Let instances run in their thread's `Memory`, which only wasmtime's C API can arrange.

    That must not be the main thread, where Ctrl-C could cut a callback short.
    """
    config.memory_init_cow = config.memory_may_move = False
    config.memory_reservation, config.memory_guard_size = capacity, 0
    # Each access is then checked in code, which this memory needs, as it has no guard pages. A trap
    # by a signal would also kill the process once a library, such as Ray, has reset the handlers.
    config.signals_based_traps = False
    creator = _ffi.wasmtime_memory_creator_t(new_memory=_NEW)
    _ffi.wasmtime_config_host_memory_creator_set(config.ptr(), creator)


def _new(_: int, request: Any, made: Any) -> int:
    _of_thread.memory.begin(request[0].minimum)
    made[0] = _ffi.wasmtime_linear_memory_t(get_memory=_GET, grow_memory=_GROW)
    return 0


def _get(_: int, size: Any, capacity: Any) -> int:
    memory: Memory = _of_thread.memory
    size[0], capacity[0] = memory.size, memory.capacity
    return memory.address


def _grow(_: int, size: int) -> int:
    _of_thread.memory.size = size
    return 0


_NEW = _ffi.wasmtime_new_memory_callback_t(_new)
_GET = _ffi.wasmtime_memory_get_callback_t(_get)
_GROW = _ffi.wasmtime_memory_grow_callback_t(_grow)
