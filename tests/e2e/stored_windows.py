"""Puts a window of known times and size into the history of a daemon that is yet to start."""
from pprof_writer import Writer, field, varint

TIME_NANOS, DURATION_NANOS, COMMENT, IS_OURS, LEFT_OUT_CPUS = 9, 10, 13, 1000, 1002


def save_window(folder, number, start, seconds, samples, left_out=()):
    """Each sample is 10 ms of the service `busy`, in main;window_NUMBER."""
    window = Writer().add_cpu(f"main;window_{number}", samples, service_name="busy")
    store(window, folder, number, start, seconds, left_out)


def store(window, folder, number, start, seconds, left_out=(), version=2):
    """`window` is a Writer, and `start` a Unix time."""
    start_ns, duration_ns = round(start * 10**6) * 1000, round(seconds * 10**9)
    window.body += field(TIME_NANOS, start_ns) + field(DURATION_NANOS, duration_ns)
    window.body += field(COMMENT, window.string(f"smolder-history {version}")) + field(IS_OURS, 1)
    if left_out:
        window.body += field(LEFT_OUT_CPUS, b"".join(map(varint, left_out)))
    history = folder / "state/history"
    history.mkdir(parents=True, exist_ok=True)
    window.save(history / f"{number:010}-{number:010}-0-{start_ns}-{start_ns + duration_ns}.pb.gz")
