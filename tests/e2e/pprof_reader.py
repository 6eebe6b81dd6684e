"""Reads pprof as Pyroscope does, straight from the wire format. Standard library only."""
from collections import Counter, defaultdict, namedtuple

Sample = namedtuple("Sample", "locations values labels")
Mapping = namedtuple("Mapping", "file build_id")


class Malformed(Exception):
    pass


def varint(data, at):
    value = shift = 0
    while at < len(data) and shift < 70:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value - (value >> 63 << 64), at
    raise Malformed("a number is cut short")


def fields(data, has_fixed_words=False):
    """A protobuf message as lists of values, by field number. pprof has no fixed-width fields."""
    message, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        is_fixed = has_fixed_words and tag & 7 == 1
        value, at = (8, at) if is_fixed else varint(data, at)
        if (is_fixed or tag & 7 == 2) and 0 <= value <= len(data) - at:
            value, at = data[at:at + value], at + value
        elif tag & 7:
            raise Malformed(f"bad field {tag >> 3}")
        message[tag >> 3].append(value)
    return message


def last(values):
    return values[-1] if values else 0


def unpack(values):
    numbers = []
    for value in values:
        if isinstance(value, int):
            numbers.append(value)
            continue
        at = 0
        while at < len(value):
            number, at = varint(value, at)
            numbers.append(number)
    return numbers


class Pprof:
    def __init__(self, data):
        if not data:
            raise Malformed("it is empty")
        message = fields(data)
        self.size = len(data)
        self._problems = []
        self._strings = [self._decode(text) for text in message[6]]
        self.time_ns, self.duration_ns, self.period = (last(message[n]) for n in (9, 10, 12))
        self.types = [self._pair(kind) for kind in message[1]]
        self.period_type = self._pair(last(message[11]) or b"")
        self.comments = [self._text([index]) for index in unpack(message[13])]
        self.mappings = {last(m[1]): Mapping(self._text(m[5]), self._text(m[6]))
                         for m in map(fields, message[3])}
        self.functions = {last(f[1]): self._text(f[2]) for f in map(fields, message[5])}
        self.locations = {last(place[1]): self._names(place) for place in map(fields, message[4])}
        self.samples = [Sample(unpack(s[1]), unpack(s[2]), dict(map(self._pair, s[3])))
                        for s in map(fields, message[2])]

    def _decode(self, text):
        try:
            return text.decode()
        except UnicodeDecodeError:
            self._problems.append("invalid utf-8 string")
            return ""

    def _text(self, indexes):
        if 0 <= last(indexes) < len(self._strings):
            return self._strings[last(indexes)]
        self._problems.append("string index out of range")
        return ""

    def _pair(self, data):
        pair = fields(data)
        return self._text(pair[1]), self._text(pair[2])

    def _names(self, location):
        """Innermost first; None if the location refers to something that is not there."""
        names = [self.functions.get(last(line[1])) for line in map(fields, location[4])]
        broken = None in names or last(location[2]) not in (0, *self.mappings)
        return None if broken or not (names or last(location[3])) else names

    def problem(self):
        """Why the server would refuse the profile, or None."""
        checks = {
            "empty profile": not self.types,
            "string 0 should be empty string": self._strings[:1] != [""],
            "sample type contains -": any("-" in name for name, _ in self.types),
            "location or function id is 0": 0 in self.locations or 0 in self.functions,
            "sample values length mismatch": any(len(s.values) != len(self.types)
                                                 for s in self.samples),
            "too many labels on a sample": any(len(s.labels) > 100 for s in self.samples),
        }
        return next(iter(self._problems + [text for text, bad in checks.items() if bad]), None)

    def stacks(self, column=0):
        """The value of each "root;...;leaf", less the samples that the server drops in silence."""
        stacks = Counter()
        for sample in self.samples:
            places = [self.locations.get(location) for location in sample.locations[-1000:]]
            if None not in places and sample.values[column] > 0:
                names = [name for place in places for name in place]
                stacks[";".join(reversed(names))] += sample.values[column]
        return stacks
