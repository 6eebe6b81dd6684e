import toolchain  # noqa: F401
