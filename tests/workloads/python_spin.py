"""Spins in <module>;outer;inner. It imports nothing, so that it starts soon under emulation."""


def inner():
    while True:
        pass


def outer():
    inner()


outer()
