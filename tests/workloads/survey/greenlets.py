"""Two greenlets, which share one stack by copying it."""
from greenlet import getcurrent, greenlet


def count():
    while True:
        getcurrent().parent.switch(sum(each * each for each in range(100)))


workers = [greenlet(count), greenlet(count)]
for turn in range(100000):
    workers[turn % 2].switch()
