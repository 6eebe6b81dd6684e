"""Threads tell by their names what they are doing, so a test knows what each sample must show."""
import time


def name_thread(name):
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(name)


def phase(name, seconds):
    """Yields until the thread has used that much CPU time."""
    end = time.thread_time() + seconds
    name_thread(name)
    while time.thread_time() < end:
        yield
    name_thread("rest")


def spin():
    total = 0
    for number in range(50_000):
        total += number * number
    return total


def be_noticed():
    """Has the interpreter sampled, and leaves a busy machine the time to read its file."""
    for _ in phase("start", 0.03):
        spin()
    time.sleep(0.3)
