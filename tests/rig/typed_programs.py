"""Generates programs in which the fields that each function touches are known."""
import random
import re
from dataclasses import dataclass, field

from programs import BUILD, execute

ASK_TYPES = BUILD / "tests/rig/ask_types"
SCALARS = ["char", "short", "int", "long", "unsigned", "double"]

# Each reaches a `{T}` its own way and does `{}` to it. What else it may touch is in SCAFFOLD.
SHAPES = {
    "argument": ("{T} *p", "p->", "{};"),
    "element": ("{T} *p", "p[n].", "{};"),
    "neighbour": ("{T} *p", "p[n - 1].", "{};"),
    "chain": ("struct {t}_box *b", "b->inner->item->", "{};"),
    "table": ("struct {t}_box *b", "b->item[n].", "{};"),
    "pointers": ("{T} **v", "v[n]->", "{};"),
    "loop": ("{T} *p", "p[k].", "for (long k = 0; k < n; k++) {{ {}; BARRIER; }}"),
    "backwards": ("{T} *p", "p[k].", "for (long k = n; k--;) {{ {}; BARRIER; }}"),
    "cursor": ("{T} *p", "p->", "for ({T} *end = p + n; p < end; p++) {{ {}; BARRIER; }}"),
    "list": ("struct {t}_box *b", "b->item->", "for (; b; b = b->inner) {{ {}; }}"),
    "global": ("int unused", "{t}_one.", "{};"),
    "globals": ("int unused", "{t}_many[n].", "{};"),
    "global_pointer": ("int unused", "{t}_current->", "{};"),
    "result": ("int unused", "{t}_find(n)->", "{};"),
    "callback": ("struct {t}_box *b", "b->find(n)->", "{};"),
    "cast": ("void *raw", "p->", "{T} *p = raw; {};"),
    "choice": ("{T} *p, {T} *q", "(n & 1 ? p : q)->", "{};"),
    "spill": ("struct {t}_box *b", "p->", "{T} *p = b->item; CLOBBER; {};"),
    "cases": ("{T} *p, struct {t}_box *b", "p->",
              "switch (n) {{ case 0: p = b->item; case 1: {}; break; case 2: pause_(); break;"
              " case 3: return 7; case 4: pause_(); return 9; case 5: return i; }}"),
}

PRELUDE = r"""
#define BARRIER __asm__ volatile("")
#ifdef __x86_64__
#define CLOBBER __asm__ volatile("" ::: "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", \
    "r10", "r11", "r12", "r13", "r14", "r15", "memory")
#else
#define CLOBBER pause_()
#endif
__attribute__((weak)) void pause_(void) {}
void _start(void) {}
"""

SCAFFOLD = """
struct {t}_box {{ long count; struct {t}_box *inner; {T} *item; {T} *(*find)(long); }};
{T} {t}_one, {t}_many[20], *{t}_current;
__attribute__((weak)) {T} *{t}_find(long n) {{ return 0; }}
"""


@dataclass
class Leaf:
    expression: str
    # Whether any reader of the code could tell it from its neighbours.
    plain: bool = True

    @property
    def path(self):
        return re.sub(r"\[.*?\]", "", self.expression)


@dataclass
class Record:
    tag: str
    text: str = ""
    leaves: list = field(default_factory=list)

    @property
    def name(self):
        return f"struct {self.tag}"


@dataclass
class Probe:
    """A function that touches one leaf of one record."""
    record: Record
    leaf: Leaf

    def finds(self, answer):
        return (answer.type, answer.field) == (self.record.name, self.leaf.path)

    def allows(self, answer):
        if answer.type == self.record.name:
            return not answer.field or f"{self.leaf.path}.".startswith(f"{answer.field}.")
        if answer.type == f"{self.record.name}_box":
            return answer.field in ("inner", "item", "find")
        return answer.type == f"{self.record.name} *"


def random_member(dice, name, earlier):
    """A member's declaration and its leaves."""
    kind = dice.choice(["scalar"] * 5 + ["array", "array", "matrix", "union", "bits", "anonymous"] +
                       ["nested", "records"] * bool(earlier))
    scalar, other = dice.choice(SCALARS), dice.choice(SCALARS)
    if kind == "scalar":
        return f"{scalar} {name};", [Leaf(name)]
    if kind == "array":
        return f"{scalar} {name}[{dice.randint(4, 9)}];", [
            Leaf(f"{name}[i]"), Leaf(f"{name}[2]"), Leaf(f"{name}[i - 1]", False)]
    if kind == "matrix":
        return f"{scalar} {name}[3][5];", [Leaf(f"{name}[i][j]"), Leaf(f"{name}[1][j]", False)]
    if kind == "union":
        return f"union {{ {scalar} a; {other} b; }} {name};", [
            Leaf(f"{name}.a", False), Leaf(f"{name}.b", False)]
    if kind == "bits":
        names = [f"{name}_{n}" for n in range(3)]
        return " ".join(f"unsigned {n}: {dice.randint(1, 11)};" for n in names), [
            Leaf(n, False) for n in names]
    if kind == "anonymous":
        return f"struct {{ {scalar} {name}_x; {other} {name}_y; }};", [Leaf(f"{name}_y")]
    inner = dice.choice(earlier)
    bound, index = ("[4]", "[j]") if kind == "records" else ("", "")
    return f"{inner.name} {name}{bound};", [
        Leaf(f"{name}{index}.{leaf.expression}", leaf.plain) for leaf in inner.leaves]


def random_records(dice, count):
    records = []
    for number in range(count):
        record = Record(f"r{number}")
        members = [random_member(dice, f"m{n}", records[:3]) for n in range(dice.randint(2, 7))]
        record.text = f"{record.name} {{ {' '.join(text for text, _ in members)} }};"
        record.leaves = [leaf for _, leaves in members for leaf in leaves]
        records.append(record)
    return records


def generate(seed, functions=100):
    """C source, its records, and a Probe for each function's name."""
    dice = random.Random(seed)
    records, probes = random_records(dice, 7), {}
    source = [PRELUDE] + [r.text + SCAFFOLD.format(T=r.name, t=r.tag) for r in records]
    for number in range(functions):
        shape, record = dice.choice(list(SHAPES)), dice.choice(records)
        leaf = dice.choice(record.leaves)
        parameters, prefix, body = SHAPES[shape]
        names = {"T": record.name, "t": record.tag}
        action = dice.choice(["sum += {}", "{} = v_", "{} += 3", "sum += {} > 1", "{} = 1"])
        statement = action.format(prefix.format(**names) + leaf.expression)
        name = f"probe{number}_{shape}"
        # Distinct results keep the compiler from merging functions.
        source.append(f"long {name}({parameters.format(**names)}, long n, long i, int j, int v_)"
                      f" {{ long sum = 0; {body.format(statement, **names)}"
                      f" return sum ^ {number + 256}; }}")
        probes[name] = Probe(record, leaf)
    return "\n".join(source) + "\n", records, probes


@dataclass
class Answer:
    instruction: str = field(compare=False)
    outcome: str
    type: str = ""
    field: str = ""
    offset: str = ""


def answers_by_function(binary, *debug_files):
    """What the inspector says of every instruction in `binary`."""
    segments = execute("readelf", "-lW", binary).stdout
    offset, address = re.search(r"LOAD +(\S+) (\S+) .* R E ", segments).groups()
    listing = execute("llvm-objdump", "-dC", "--no-show-raw-insn", "-j", ".text", binary).stdout
    sites, function = {}, None
    for line in listing.splitlines():
        if label := re.match(r"[0-9a-f]+ <(.*)>:", line):
            function = function if label[1].startswith("$") else label[1]
        elif code := re.match(r" *([0-9a-f]+):\s+(.*)", line):
            sites[int(code[1], 16) - int(address, 16) + int(offset, 16)] = function, line
    said = execute(ASK_TYPES, "accesses", binary, *debug_files,
                   input="".join(f"{site:x}\n" for site in sorted(sites))).stdout
    answers = {}
    for site, *rest in (line.split("\t") for line in said.splitlines()):
        function, instruction = sites[int(site, 16)]
        answers.setdefault(function, []).append(Answer(instruction, *rest))
    return answers
