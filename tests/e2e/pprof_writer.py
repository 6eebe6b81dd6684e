"""Writes pprof as other tools do, straight to the wire format. Standard library only."""
import gzip

CPU = (("samples", "count"), ("cpu", "nanoseconds"))
OFF_CPU = (("waits", "count"), ("offcpu", "nanoseconds"), ("longest_wait", "nanoseconds"))
KERNEL = "[kernel.kallsyms]"


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Fields 1, 2, ... in order."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


class Writer:
    """Ids are far apart and mappings start high, unlike those that smolder writes."""

    LOAD_ADDRESS = 0x7f0000000000

    def __init__(self, types=CPU, start=1_700_000_000, seconds=10):
        self.strings = {"": 0}
        self.ids = {}
        self.body = field(9, start * 10**9) + field(10, seconds * 10**9)
        for kind, unit in types:
            self.body += field(1, message(self.string(kind), self.string(unit)))

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def define(self, table, *values):
        if (table, values) not in self.ids:
            self.ids[table, values] = 1000 + 7 * len(self.ids)
            self.body += field(table, message(self.ids[table, values], *values))
        return self.ids[table, values]

    def location(self, frame, build_id):
        """A frame is "name", "name_[k]", "module!name", or "module!0xOFFSET" without a name."""
        module, _, name = frame.rpartition("!")
        if name.endswith("_[k]"):
            module, name = KERNEL, name.removesuffix("_[k]")
        mapping = self.define(3, self.LOAD_ADDRESS, self.LOAD_ADDRESS + 2**30, 0x400,
                              self.string(module or "/bin/program"), self.string(build_id))
        if name.startswith("0x"):
            return self.define(4, mapping, self.LOAD_ADDRESS + int(name, 16) - 0x400)
        return self.define(4, mapping, 0, message(self.define(5, self.string(name))))

    def add(self, stack, *values, build_id="", **labels):
        """`stack` is a list of frames from the root, or folded text."""
        frames = stack.split(";") if isinstance(stack, str) else stack
        sample = b"".join(field(1, self.location(frame, build_id)) for frame in reversed(frames))
        sample += b"".join(field(2, value) for value in values)
        for key, value in labels.items():
            sample += field(3, message(self.string(key), self.string(value)))
        self.body += field(2, sample)
        return self

    def add_cpu(self, stack, samples, period=10**7, **options):
        return self.add(stack, samples, samples * period, **options)

    def plain(self):
        return self.body + b"".join(field(6, text.encode(errors="surrogateescape"))
                                    for text in self.strings)

    def save(self, path):
        path.write_bytes(gzip.compress(self.plain()))
        return path
