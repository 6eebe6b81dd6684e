"""Runs the stand-in for Pyroscope in the guest, and adds each profile to a file as a JSON line."""
import json
import sys
import threading

from pyroscope import Pyroscope


def keep(request):
    with open(sys.argv[1], "ab", buffering=0) as file:
        for profile in request.profiles:
            # The others' stacks would take long on the serial port.
            is_workload = profile.labels.get("namespace") == "shop"
            line = json.dumps({"type": profile.type_id, "labels": profile.labels,
                               "start_ms": profile.pprof.time_ns // 10**6,
                               "stacks": profile.pprof.stacks() if is_workload else {}})
            file.write(f"{line}\n".encode())


with Pyroscope(4040) as server:
    server.after_store = keep
    threading.Event().wait()
