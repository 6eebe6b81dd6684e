"""python_chain.py SECONDS: three threads, each with a known chain of calls, for that much CPU time.

Each says when it works by its name, so that a test can tell which samples must show the chain.
"""
import asyncio
import os
import sys
import threading
import time
import zlib

SECONDS = float(sys.argv[1])
NOISE = os.urandom(200_000)


def name_thread(name):
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(name)


def work(name):
    """Yields until the thread has had its time."""
    end = time.thread_time() + SECONDS
    name_thread(name)
    while time.thread_time() < end:
        yield
    name_thread("rest")


def spin():
    total = 0
    for number in range(50_000):  # line: spin
        total += number * number  # line: spin
    return total


class Mill:
    def __init__(self):
        self.flour = sum(self.grind())

    def grind(self):
        for _ in work("generator"):
            yield spin()  # line: grind


def squeeze():
    for _ in work("zlib"):
        zlib.compress(NOISE, 9)


async def serve():
    for _ in work("asyncio"):
        spin()


async def handle():
    await asyncio.sleep(0)
    await serve()


def run_tasks():
    asyncio.run(handle())


def main():
    threads = [threading.Thread(target=target) for target in (squeeze, run_tasks)]
    for thread in threads:
        thread.start()
    Mill()
    for thread in threads:
        thread.join()


main()
