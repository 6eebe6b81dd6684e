"""Three threads at once, each in a known chain of calls."""
import asyncio
import os
import threading
import zlib

from python_phases import be_noticed, phase, spin

SECONDS = 0.25


class Mill:
    def __init__(self):
        self.flour = sum(self.grind())

    def grind(self):
        for _ in phase("generator", SECONDS / 20):
            yield spin()


def squeeze():
    noise = os.urandom(200_000)
    for _ in phase("zlib", SECONDS):
        zlib.compress(noise, 9)


async def serve():
    for _ in phase("asyncio", SECONDS):
        spin()


async def handle():
    await asyncio.sleep(0)
    await serve()


def run_tasks():
    asyncio.run(handle())


def main():
    be_noticed()
    threads = [threading.Thread(target=target) for target in (squeeze, run_tasks)]
    for thread in threads:
        thread.start()
    for _ in range(20):  # The interpreter makes a shortcut for a class that is called often.
        Mill()
    for thread in threads:
        thread.join()


main()
