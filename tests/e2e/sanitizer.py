"""Runs the programs that are built with ThreadSanitizer."""
import os

from harness import C_LIBRARY, ROOT

SANITIZED = ROOT / "build/tsan"
ADDR_NO_RANDOMIZE = 0x40000


def reporting_to(folder):
    """Options for a sanitized process. GLib's slices pass memory between threads unseen, and with
    io_sync any two threads that had used one descriptor would count as ordered. GCC 12's sanitizer
    cannot start where the kernel randomizes 32 bits of an address."""
    options = f"log_path={folder}/report io_sync=0 history_size=4 second_deadlock_stack=1"
    return {"env": {**os.environ, "G_SLICE": "always-malloc", "TSAN_OPTIONS": options},
            "preexec_fn": lambda: C_LIBRARY.personality(ADDR_NO_RANDOMIZE)}


def reports(folder):
    return "".join(path.read_text() for path in folder.glob("report.*"))
