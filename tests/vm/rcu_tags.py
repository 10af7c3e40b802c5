"""Gives a kernel the `rcu` type tags that its BTF would have if clang had built it.

The verifier then takes each tagged pointer as one that may be NULL. Debian builds with gcc, which
leaves the tags out. BTF cannot grow inside an image, so the new types overwrite unused ones.
"""
import struct

# The __rcu members of the structures that BPF can reach from the current task.
MEMBERS = {
    "task_struct": {"real_parent", "parent", "ptracer_cred", "real_cred", "cred", "sighand",
                    "cgroups"},
    "mm_struct": {"owner", "exe_file"},
    "maple_tree": {"ma_root"},
}
MAGIC = struct.pack("<HBBII", 0xeb9f, 1, 0, 24, 0)
POINTER, STRUCT, TYPEDEF, TYPE_TAG = 2, 4, 8, 18
# By kind, the bytes that follow a type's three words: once, and for each member.
TAIL = {1: 4, 3: 12, 14: 4, 17: 4}
TAIL_EACH = {4: 12, 5: 12, 6: 8, 13: 8, 15: 12, 19: 12}


class Btf:
    """Inside an uncompressed image. A type is known by its id, and lies at `places[id]`."""

    def __init__(self, image):
        self.image = bytearray(image)
        self.start = image.index(MAGIC)
        types_size, strings_offset, strings_size = self.words(self.start + 12)
        self.strings = self.start + 24 + strings_offset
        self.end = self.strings + strings_size
        self.places, at = [None], self.start + 24
        while at < self.start + 24 + types_size:
            self.places.append(at)
            kind, count = self.shape(len(self.places) - 1)
            at += 12 + TAIL.get(kind, 0) + count * TAIL_EACH.get(kind, 0)

    def words(self, at):
        return struct.unpack_from("<III", self.image, at)

    def shape(self, type_id):
        info = self.words(self.places[type_id])[1]
        return info >> 24 & 0x1f, info & 0xffff

    def name(self, at):
        start = self.strings + self.words(at)[0]
        return self.image[start:self.image.index(0, start)].decode()

    def named(self, kind):
        return {self.name(at): type_id for type_id, at in enumerate(self.places)
                if at and self.shape(type_id)[0] == kind}

    def members(self, type_id):
        """The place of each, those of unnamed structs included."""
        for index in range(self.shape(type_id)[1]):
            at = self.places[type_id] + 12 * (index + 1)
            inner = self.words(at)[1]
            if not self.name(at) and self.shape(inner)[0] == STRUCT:
                yield from self.members(inner)
            else:
                yield at

    def overwrite(self, type_id, name, kind, target):
        struct.pack_into("<III", self.image, self.places[type_id], name, kind << 24, target)
        return type_id


def add(image):
    """Returns the amended image, and the BTF in it."""
    btf = Btf(image)
    rcu = image.index(b"\0rcu\0", btf.strings, btf.end) + 1 - btf.strings
    # Each BPF helper leaves such a typedef, which nothing refers to.
    spare = [type_id for name, type_id in btf.named(TYPEDEF).items() if name.startswith("btf_bpf_")]
    structs = btf.named(STRUCT)
    for name, wanted in MEMBERS.items():
        places = {btf.name(at): at for at in btf.members(structs[name])}
        for at in (places[member] for member in sorted(wanted)):
            pointee = btf.words(btf.places[btf.words(at)[1]])[2]
            tag = btf.overwrite(spare.pop(), rcu, TYPE_TAG, pointee)
            struct.pack_into("<I", btf.image, at + 4, btf.overwrite(spare.pop(), 0, POINTER, tag))
    return bytes(btf.image), bytes(btf.image[btf.start:btf.end])
