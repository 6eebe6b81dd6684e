"""Keeps 100 MB in one function, while another takes and frees ten times that."""
import mmap
import os

CACHE = []


def remember():
    CACHE.extend(bytes([number]) * 10_000 for number in range(100))


def scratch():
    for _ in range(10):
        with mmap.mmap(-1, 1_000_000, mmap.MAP_PRIVATE) as buffer:
            buffer[::4096] = bytes(245)


def serve():
    for _ in range(100):
        remember()
        scratch()


serve()
os._exit(0)
