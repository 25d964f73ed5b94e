"""The machine that the process runs on: its memory, threads, disk cache and native kernels."""
