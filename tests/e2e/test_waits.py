"""How reports read the stacks of waits: what for, where, and whether they were idle."""
import json
import re

import pytest

from harness import smolder
from pprof_writer import OFF_CPU, Writer

MS = 10**6
THREAD = "libc.so.6!clone3;libc.so.6!start_thread"
FUTEX = "do_futex_[k];futex_wait_[k];schedule_[k]"
PARK = f"libc.so.6!pthread_cond_wait;libc.so.6!0x85f16;{FUTEX}"
EPOLL = "libc.so.6!epoll_wait;do_epoll_wait_[k];schedule_[k]"
POSTMASTER = "main;postgres!PostmasterMain;postgres!0x1100"
BACKEND = f"{POSTMASTER};postgres!PostgresMain"
LATCH = f"postgres!WaitLatch;postgres!WaitEventSetWait;{EPOLL}"

WAITS = {
    # Idle by their place.
    f"main;aeMain;0x1234;{EPOLL}": "idle  epoll_wait < aeMain",
    f"main;aeMain;aeProcessEvents;aeApiPoll;{EPOLL}": "idle  aeApiPoll < aeProcessEvents",
    f"{THREAD};background_jobs;{PARK}": "idle  pthread_cond_wait < background_jobs",
    f"{THREAD};libjemalloc.so.2!0x1100;{PARK}": "idle  pthread_cond_wait < libjemalloc.so.2+0x1100",
    "kthread_[k];worker_thread_[k];schedule_[k]": "idle  worker_thread_[k] < kthread_[k]",
    f"{BACKEND};postgres!pq_getbyte;postgres!secure_read;{EPOLL}":
        "idle  pq_getbyte < PostgresMain",
    f"{POSTMASTER};libc.so.6!select;do_select_[k]": "idle  select < PostmasterMain",
    f"{THREAD};libjvm.so!AttachListener::dequeue;libc.so.6!accept;unix_accept_[k]":
        "idle  accept < AttachListener::dequeue",
    f"main;uwsgi!master_loop;uwsgi!event_queue_wait;{EPOLL}":
        "idle  event_queue_wait < master_loop",
    f"{THREAD};mod_mpm_event.so!0x1100;libapr-1.so!0x1200;{EPOLL}":
        "idle  epoll_wait < mod_mpm_event.so+0x1100",
    # Not by the name of a system call.
    f"main;ask;{EPOLL}": "network  epoll_wait < ask < main",
    "main;serve;libc.so.6!accept;inet_csk_accept_[k]": "network  accept < serve < main",
    "[incomplete];do_sys_poll_[k];schedule_[k]": "network  do_sys_poll_[k] < [incomplete]",
    # Nor for being beneath an idle place.
    "main;aeMain;0x1234;call;debug;libc.so.6!usleep;libc.so.6!nanosleep;do_nanosleep_[k]":
        "sleep  usleep < debug < call < aeMain",
    f"{POSTMASTER};libc.so.6!select;postgres!StartWorker;postgres!fetch;{LATCH}":
        "network  epoll_wait < WaitEventSetWait < WaitLatch < fetch",
    f"main;aeMain;aeProcessEvents;lookup;uv_run;{EPOLL}":
        "network  epoll_wait < uv_run < lookup < aeProcessEvents",
    f"{THREAD};mod_mpm_event.so!0x1100;ap_run_handler;{EPOLL}":
        "network  epoll_wait < ap_run_handler < mod_mpm_event.so+0x1100",
    f"main;aeMain;{EPOLL};[preempted]": "CPU  [preempted] < aeMain < main",
    "main;aeMain;libc.so.6!epoll_wait;filemap_fault_[k];io_schedule_[k]":
        "disk  epoll_wait < aeMain < main",
    # Nor where a worker may be in the middle of something.
    f"_start;libc.so.6!__libc_start_main;main;{PARK}": "lock  pthread_cond_wait < main",
    f"{THREAD};worker;commit;{PARK}": "lock  pthread_cond_wait < commit < worker",
    f"[incomplete];commit;{PARK}": "lock  pthread_cond_wait < commit < [incomplete]",
    f"{THREAD};worker;libc.so.6!pthread_mutex_lock;{FUTEX}": "lock  pthread_mutex_lock < worker",
    f"{THREAD};node!worker;libc.so.6!getaddrinfo;libc.so.6!poll;do_sys_poll_[k]":
        "network  getaddrinfo < worker",
    f"{THREAD};libuv.so.1!0x1100;libc.so.6!read;anon_pipe_read_[k]":
        "pipe  read < libuv.so.1+0x1100",
    "kthread_[k];worker_thread_[k];flush_[k];io_schedule_[k]":
        "disk  flush_[k] < worker_thread_[k] < kthread_[k]",
    # What for.
    f"{BACKEND};postgres!LockRelationOid;postgres!LockAcquireExtended;postgres!ProcSleep;{LATCH}":
        "lock  LockAcquireExtended < LockRelationOid < PostgresMain < PostmasterMain",
    f"main;libc.so.6!pthread_join;{FUTEX}": "child  pthread_join < main",
    "main;build;libc.so.6!waitpid;do_wait_[k]": "child  waitpid < build < main",
    "main;libc.so.6!read;anon_pipe_read_[k]": "pipe  read < main",
    "main;save;libc.so.6!fsync;[kernel]_[k]": "disk  fsync < save < main",
    "main;libc.so.6!ioctl;drm_wait_[k]": "other  ioctl < main",
    # Where: past libraries, and past unnamed callers.
    "main;load;/usr/lib/libpq.so!PQexec;/usr/lib/libpq.so!pqWait;libc.so.6!poll;do_sys_poll_[k]":
        "network  PQexec < load < main",
    f"main;run;0x1100;0x1200;libc.so.6!sem_wait;{FUTEX}":
        "lock  sem_wait < program+0x1200 < run < main",
    f"0x1100;0x1200;libc.so.6!sem_wait;{FUTEX}": "lock  sem_wait < program+0x1200 < program+0x1100",
    "runtime.goexit;main.commit;os.(*File).Sync;syscall.Fsync;ext4_sync_file_[k];schedule_[k]":
        "disk  os.(*File).Sync < main.commit",
}


def save(path, waits):
    """Each is a count, a total and the longest, in milliseconds."""
    writer = Writer(OFF_CPU)
    for stack, (count, total, longest) in waits.items():
        writer.add(stack, count, total * MS, longest * MS)
    return writer.save(path)


def view(path, *flags):
    return smolder("view", path, "--type", "offcpu", *flags).stdout


def places(text):
    return [" ".join(row) for row in re.findall(r"s  (\w+ ) +(.*)", text)]


def test_each_wait_says_what_for_and_where(tmp_path):
    path = save(tmp_path / "waits", {stack: (1, 900 - i, 1) for i, stack in enumerate(WAITS)})
    assert places(view(path, "--show-idle")) == list(WAITS.values())


def test_idle_waits_are_listed_below_and_count_for_nothing(tmp_path):
    idle = [stack for stack, row in WAITS.items() if row.startswith("idle")]
    path = save(tmp_path / "waits", {f"main;ask;{EPOLL}": (2, 600, 400),
                                     f"main;{PARK}": (1, 200, 200),
                                     **{stack: (1, 9000 - i, 1) for i, stack in enumerate(idle)}})
    busy, below = view(path).split("The largest idle waits:\n")
    assert "800.0 ms in total" in busy and "Waited for: network 75%, lock 25%.\n" in busy
    assert re.search(r"CALLERS\n +2 +600.0 ms +75.00% +400.0 ms  network  epoll_wait < ask", busy)
    assert places(below) == [WAITS[stack] for stack in idle[:3]]
    assert "aeMain" not in view(path, "--format", "tree")
    assert len(view(path, "--format", "folded").splitlines()) == 2 + len(idle)

    report = json.loads(view(path, "--format", "json"))
    assert report["rows"][0] == {
        "function": "ask", "waits_for": "network", "call": "epoll_wait", "callers": ["ask", "main"],
        "scope": None, "total": 600 * MS, "count": 2, "longest": 400 * MS}
    assert (len(report["idle_rows"]), report["idle_rows_left"]) == (3, len(idle) - 3)


@pytest.mark.parametrize("other, is_of_note", [
    (None, False), ((20, 40, 3), False), ((1, 300, 300), True), ((900, 900, 1), True)])
def test_a_few_short_waits_are_of_no_note(tmp_path, other, is_of_note):
    path = save(tmp_path / "waits", {f"main;aeMain;{EPOLL}": (1, 9000, 9000),
                                     **({f"main;{PARK}": other} if other else {})})
    assert ("Nothing of note" not in view(path)) == is_of_note


def test_tiny_waits_do_not_fill_the_table(tmp_path):
    path = save(tmp_path / "waits", {f"main;ask;{EPOLL}": (9, 90000, 10000),
                                     f"main;stall;{PARK}": (1, 60, 60),
                                     **{f"main;f{i};{PARK}": (1, 30 - i, 1) for i in range(20)}})
    text = view(path)
    assert re.findall(r"< (\w+) < main", text) == ["ask", "stall", "f0", "f1", "f2"]
    assert "and 17 more places" in text
    assert len(places(view(path, "--max-nodes", 40))) == 22


def test_a_difference_gives_the_change_to_the_wait(tmp_path):
    sync, lock = "main;a;b;save;libc.so.6!fsync;io_schedule_[k]", f"main;a;b;take;{PARK}"
    idle = f"main;aeMain;{EPOLL}"
    sides = (save(tmp_path / "old", {sync: (9, 1000, 9), lock: (9, 500, 9), idle: (1, 9000, 9)}),
             save(tmp_path / "new", {sync: (9, 6000, 9), lock: (9, 400, 9), idle: (1, 1000, 9)}))
    text = smolder("diff", *sides, "--type", "offcpu").stdout
    assert re.search(r"CALLERS\n +\+0.500 .* disk +fsync < save < b < a\n"
                     r" +-0.010 .* lock +pthread_cond_wait < take < b < a\n\n", text), text
    report = json.loads(smolder("diff", *sides, "--type", "offcpu", "--format", "json").stdout)
    row = report["rows"][0]
    assert (row["function"], row["call"], row["change"]) == ("save", "fsync", 5000 * MS)


THREADS = """
import asyncio, queue, socket, subprocess, threading, time
from concurrent.futures import ThreadPoolExecutor
jobs, connections, lock = queue.Queue(), queue.Queue(), threading.Lock()
def consume(): jobs.get()
def borrow(): connections.get()
def take(): lock.acquire()
def convert(): subprocess.run(["sleep", "0.7"], capture_output=True)
def call_out(): asyncio.run(asyncio.sleep(0.7))
def nap(): time.sleep(0.7)
lock.acquire()
ours, theirs = socket.socketpair()
threading.Thread(target=consume).start()
with ThreadPoolExecutor(9) as pool:
    for job in borrow, take, convert, call_out, ours.makefile().read:
        pool.submit(job)
    pool.submit(int).result()
    nap()
    jobs.put(1), connections.put(1), lock.release(), theirs.close()
"""


def test_the_waits_of_python_threads(tmp_path):
    """Time passes first, so that the interpreter has been read."""
    (tmp_path / "app.py").write_text("import time; time.sleep(1)" + THREADS)
    path = tmp_path / "p.pb.gz"
    smolder("record", "--off-cpu", "--min-wait", "300ms", "-o", path, "--", "/usr/bin/python3",
            tmp_path / "app.py")
    text = view(path, "--show-idle", "--by", "none")
    for row in (r"idle  Queue.get < consume", r"idle  \S+ < _worker", r"lock  Queue.get < borrow",
                r"lock  \S*sem_\S+ < take", r"child  run < convert", r"network  run < call_out",
                r"network  recv < SocketIO.readinto < .*", r"sleep  \S*nanosleep < nap < <module>"):
        assert any(re.fullmatch(row, place) for place in places(text)), (row, text)
    assert f"< take ({tmp_path}/app.py:7)\n" in view(path, "--lines")
    assert " THREADS" in view(path, "--format", "timeline")
