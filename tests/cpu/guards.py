"""Gives each buffer of a schedule memory of its own, between pages that cannot be touched.

No sanitizer sees generated code. With these, one that reads or writes past an array crashes.
"""

import ctypes
import mmap

from jax._src.cpu import arena, schedule
from jax._src.cpu.schedule import CONSTANTS, FIRST_INPUT, SCRATCH, Buffer, Copy

_protect = ctypes.CDLL(None).mprotect
_protect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def guard_buffers(monkeypatch, at_end):
    """Each buffer touches the page after it if `at_end`, and else the one before."""
    mappings, made, plan = [], [], schedule.plan

    def guarded_address(nbytes):
        size = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        mappings.append(mmap.mmap(-1, size + 2 * mmap.PAGESIZE))
        start = ctypes.addressof(ctypes.c_char.from_buffer(mappings[-1])) + mmap.PAGESIZE
        ctypes.memset(start, 0xA5, size)
        for page in (start - mmap.PAGESIZE, start + size):
            assert _protect(page, mmap.PAGESIZE, 0) == 0
        return start + (size - nbytes) * at_end

    def lay_out(buffers):
        """Without scratch space, its slot is a null pointer, so an offset is an address."""
        for buffer in buffers:
            if buffer.slot == SCRATCH:
                buffer.offset = guarded_address(buffer.nbytes)
        return 0

    def plan_on_copies(program, aliases):
        made.clear()
        planned = plan(program, aliases)
        first_output = FIRST_INPUT + len(program.params)
        for buffer in made:
            if buffer.slot == CONSTANTS or FIRST_INPUT <= buffer.slot < first_output + len(
                planned.outputs
            ):
                outside = Buffer(buffer.nbytes, buffer.slot, buffer.offset)
                if buffer.slot < first_output or buffer.slot - first_output in aliases.values():
                    planned.steps.insert(0, Copy(buffer, outside))
                if buffer.slot >= first_output:
                    planned.steps.append(Copy(outside, buffer))
                buffer.slot = SCRATCH
                planned.scratch.append(buffer)
        return planned

    def recorded(*args, **kwargs):
        made.append(Buffer(*args, **kwargs))
        return made[-1]

    monkeypatch.setattr(schedule, "Buffer", recorded)
    monkeypatch.setattr(schedule, "plan", plan_on_copies)
    monkeypatch.setattr(arena, "lay_out", lay_out)
