"""Decodes a gzipped profile.proto, for the checks that `go tool pprof` would tidy away."""
import gzip
from collections import Counter, defaultdict
from dataclasses import dataclass


def varint_at(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return number, at


def packed(data):
    numbers, at = [], 0
    while at < len(data):
        number, at = varint_at(data, at)
        numbers.append(number)
    return numbers


class Message(defaultdict):
    """Each field's values, by its number."""

    def __init__(self, data):
        super().__init__(list)
        at = 0
        while at < len(data):
            tag, at = varint_at(data, at)
            value, at = varint_at(data, at)
            assert tag & 7 in (0, 2)
            if tag & 7:
                value, at = data[at:at + value], at + value
            self[tag >> 3].append(value)
        assert at == len(data)

    def number(self, field):
        return self[field][-1] if self[field] else 0

    def messages(self, field):
        return [Message(data) for data in self[field]]


@dataclass
class Record:
    stack: list  # of names, the innermost first
    values: list
    labels: dict


class Profile:
    def __init__(self, gzipped):
        plain = gzip.decompress(gzipped)
        whole = Message(plain)
        self.size = len(plain)
        self.strings = [text.decode() for text in whole[6]]
        self.types, [self.period_type] = (self.pairs(whole, field) for field in (1, 11))
        self.mappings, self.locations, self.functions = (whole.messages(n) for n in (3, 4, 5))
        self.time, self.duration, self.period = (whole.number(n) for n in (9, 10, 12))
        self.comments = [self.strings[index] for index in whole[13]]
        functions = {each.number(1): self.strings[each.number(2)] for each in self.functions}
        names = {each.number(1): [functions[line.number(1)] for line in each.messages(4)]
                 for each in self.locations}
        self.records = []
        for sample in whole.messages(2):
            labels = self.pairs(sample, 3)
            assert len(dict(labels)) == len(labels), "a label is there twice"
            stack = [name for place in packed(b"".join(sample[1])) for name in names[place]]
            self.records.append(Record(stack, packed(b"".join(sample[2])), dict(labels)))

    def pairs(self, message, field):
        return [(self.strings[pair.number(1)], self.strings[pair.number(2)])
                for pair in message.messages(field)]

    def total(self):
        return sum(record.values[-1] for record in self.records)

    def by(self, key):
        """The values, added up by what `key` gives for each record."""
        sums = Counter()
        for record in self.records:
            sums[key(record)] += record.values[-1]
        return sums
