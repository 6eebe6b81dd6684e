"""python_cases.py CASE [ARGUMENT] runs the function of that name."""
import ctypes
import gc
import mmap
import os
import platform
import random
import sys
import threading
import time

from python_phases import be_noticed, phase, spin


def work(name="work", seconds=0.15):
    for _ in phase(name, seconds):
        spin()


def call_as(function, file="generated.py", thread="work", seconds=0.15):
    """Works inside a new function of that name. Returns the address of its code."""
    scope = {"work": work}
    exec(compile(f"def {function}(*arguments): work(*arguments)", file, "exec"), scope)
    made = scope.pop(function)
    made(thread, seconds)
    return id(made.__code__)


def reuse():
    print(len({call_as(f"job_{n:02}", thread=f"job_{n:02}", seconds=0.01) for n in range(30)}))


def unicode():
    for name in ("größe", "計算", "𠀀𠀁", "x" * 2000):
        call_as(name, f"/{name[:9]}/\udcff.py", seconds=0.05)


def dive(depth, name):
    return dive(depth - 1, name) if depth else work(name)


def recursion():
    sys.setrecursionlimit(3000)
    dive(300, "deep")
    dive(2000, "too-deep")


def crowd():
    done = threading.Event()
    threading.stack_size(1 << 18)
    for _ in range(500):
        threading.Thread(target=done.wait).start()
    work()
    done.set()


def fork():
    if os.fork():
        os.wait()
    else:
        work()


def nap():
    time.sleep(0.3)


def make_count_down():
    """Generated code that clears its frame pointer."""
    code = {"x86_64": "55 31ed ffcf 75fc 5d c3",
            "aarch64": "e1031daa 1d0080d2 00040071 e1ffff54 fd0301aa c0035fd6"}[platform.machine()]
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE,
                     mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes.fromhex(code))
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    count_down = ctypes.CFUNCTYPE(None, ctypes.c_int)(address)
    count_down.page = page
    return count_down


def no_unwind_information():
    count_down = make_count_down()
    work("start", 0.03)
    for _ in phase("work", 0.15):
        count_down(10_000_000)


def forked_without_unwind_information():
    """Its children go straight to that code, so few of their own walks meet the interpreter."""
    count_down, bare_fork = make_count_down(), ctypes.PyDLL(None).fork
    work("start", 0.03)
    for _ in range(20):
        if bare_fork() == 0:
            count_down(30_000_000)
            os._exit(0)
        os.wait()


def words_at(address):
    return (ctypes.c_uint64 * 32).from_address(address)


def replace_word(address, old, new):
    words = words_at(address)
    words[next(i for i, word in enumerate(words) if word == old)] = new


def spoil(part):
    """Damages what belongs to its caller, and so can never return. For 3.11 and later."""
    gc.disable()
    victim = sys._getframe(1)
    code = victim.f_code
    frame, callers_frame = (words_at(id(each))[3] for each in (victim, victim.f_back))
    noise = ctypes.create_string_buffer(random.Random(1).randbytes(1 << 16))
    junk = ctypes.addressof(noise)
    table = id(code.co_linetable)
    replace_word(*{"code": (frame, id(code), junk),
                   "file": (id(code), id(code.co_filename), 8),
                   "lines": (id(code), table, junk),
                   "caller": (frame, callers_frame, junk),
                   "cycle": (frame, callers_frame, frame)}[part])
    work()
    os._exit(0)


def victim(part):
    spoil(part)


def garbage(part):
    victim(part)


be_noticed()
globals()[sys.argv[1]](*sys.argv[2:])
