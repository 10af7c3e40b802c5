"""The inspector's answers about types, at every instruction of programs whose answers are known."""
import re
import shutil

import pytest

from programs import execute
from typed_programs import ASK_TYPES, PRELUDE, answers_by_function, generate

ARM_CLANG = "clang --target=aarch64-linux-gnu -fuse-ld=lld"
COMPILERS = ["gcc", "gcc -gdwarf-4 -fno-pie -no-pie", "clang", "clang -gdwarf-4 -fPIC -shared",
             "aarch64-linux-gnu-gcc", ARM_CLANG]


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


def build(folder, compiler, source, name="program"):
    """`compiler` may have flags, which come after the usual -O2 -g."""
    tool, *flags = compiler.split()
    need(tool, "llvm-objdump", *["ld.lld"] * ("-fuse-ld=lld" in flags))
    execute(tool, "-O2", "-g", "-w", "-nostdlib", "-xc", *flags, "-", "-o", folder / name,
            input=source)
    return folder / name


def touched(answers):
    return {f"{a.type}: {a.field}".rstrip(": ") for a in answers if a.outcome == "typed"}


def outcomes(answers):
    return {a.outcome for a in answers} - {"stack", "no-operand", "no-debug-info"}


@pytest.mark.parametrize("seed, compiler", [
    *enumerate(COMPILERS), *enumerate(COMPILERS, 6), (8, "gcc"), (27, "aarch64-linux-gnu-gcc"),
    (114, "aarch64-linux-gnu-gcc"), (129, ARM_CLANG), (12, "gcc -O3"), (13, "gcc -Os"),
    (14, "gcc -O0"), (15, "clang -O0"), (16, "gcc -fno-var-tracking")])
def test_generated_programs_get_no_wrong_field(tmp_path, seed, compiler):
    source, _, probes = generate(seed)
    answers = answers_by_function(build(tmp_path, compiler, source))
    wrong = [(name, answer) for name, probe in probes.items() for answer in answers[name]
             if answer.outcome == "typed" and not probe.allows(answer)]
    assert not wrong
    found = [any(map(probe.finds, answers[name])) for name, probe in probes.items()
             if probe.leaf.plain]
    assert sum(found) >= len(found) * (0.9 if compiler in COMPILERS else 0.7)


CASES = PRELUDE + """
struct link { struct link *next, *prev; };
struct task { long id; struct link link; long state; };
struct flags { long id; unsigned ready: 1, level: 5, color: 7; };
struct cell { long tag; union { int small; long big; } u; union { long a; double b; }; };
struct base { long kind; };
struct derived { struct base base; long x, slots[9]; };
struct two { long a[4], b[4]; };
struct tail { long count, sum; struct task items[]; };
typedef struct { long first, second; } pair;
struct hidden;
__thread long per_thread;

long contained(struct link *l) { struct task *t = (void *)((char *)l - 8); return t->state; }
static inline void unlink_(struct link *l) { l->prev = 0; }
void inlined(struct task *t) { unlink_(&t->link); }
int read_bits(struct flags *f) { return f->level; }
void write_bits(struct flags *f, int v) { f->color = v; }
void set_bit(struct flags *f) { f->ready = 1; }
void store_small(struct cell *c) { c->u.small = 1; }
int load_either(struct cell *c) { return c->u.small; }
long load_nameless(struct cell *c) { return c->a; }
long last_item(struct tail *t, long n) { return t->items[n - 1].state; }
long by_typedef(pair *p) { return p->second; }
long statics(long i) { static struct task tasks[9]; return tasks[i].state++; }
long downcast(struct base *b) { return ((struct derived *)b)->x; }
long downcast_array(struct base *b, long i) { return ((struct derived *)b)->slots[i]; }
long through_void(void *p) { return ((struct task *)p)->state; }
long through_bytes(char *p) { return ((struct task *)p)->id; }
long undefined(struct hidden *p) { return *(long *)p; }
long either_array(struct two *t, int c, long i) { long *v = c ? t->a : t->b; BARRIER; return v[i]; }
long before_array(struct two *t, long i) { return t->b[i - 1]; }
long from_integer(unsigned long address) { return ((struct task *)address)->state; }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang", "aarch64-linux-gnu-gcc", ARM_CLANG])
def test_idioms_and_their_reasons(tmp_path, compiler):
    answers = answers_by_function(build(tmp_path, compiler, CASES))
    expected = {
        "inlined": "struct task: link.prev", "read_bits": "struct flags: level",
        "write_bits": "struct flags: color", "set_bit": "struct flags: ready",
        "store_small": "struct cell: u.small", "load_either": "struct cell: u",
        "load_nameless": "struct cell", "last_item": "struct tail: items.state",
        "by_typedef": "pair: second", "statics": "struct task: state",
    }
    if "gcc" in compiler:  # clang 14 gives the container's variable no location
        expected["contained"] = "struct task: state"
    assert {name: touched(answers[name]) for name in expected} == {
        name: {field} for name, field in expected.items()}
    reasons = {
        "downcast": "cast", "downcast_array": "cast", "through_void": "opaque",
        "through_bytes": "cast", "undefined": "opaque", "before_array": "ambiguous",
        "from_integer": "no-variable",
    }
    assert {name: outcomes(answers[name]) for name in reasons} == {
        name: {reason} for name, reason in reasons.items()}
    assert not any("struct two" in said for said in touched(answers["either_array"]))


IN_THE_FRAME = """
struct task { long id, state; };
struct cursor { long steps; struct task *at; };
__attribute__((weak)) void fill(void *out) {}
long by_pointer(void) { struct task *t; fill(&t); return t->state; }
long by_member(void) { struct cursor c; fill(&c); return c.at->state; }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang", "gcc -O0", "aarch64-linux-gnu-gcc"])
def test_a_variable_in_the_frame_gives_its_type(tmp_path, compiler):
    answers = answers_by_function(build(tmp_path, compiler, IN_THE_FRAME))
    assert touched(answers["by_pointer"]) == touched(answers["by_member"]) == {"struct task: state"}


CLASSES = """
namespace shop {
struct Empty {};
class Shape { public: virtual long area(); long id; long get() const { return id; } };
struct Counted { long references; void hold() { references++; } };
class Box : Empty, public Shape, public Counted {
public:
    struct Side { long length, mark; } side;
    long area() override;
};
template <class T> struct Span { T *data; long size; T &at(long i) { return data[i]; } };
}
using namespace shop;
long Shape::area() { return 0; }
long Box::area() { return side.length; }
extern "C" {
long by_base(Box *b) { return b->get(); }
void by_second_base(Box &b) { b.hold(); }
long by_nested(Box::Side *s) { return s->mark; }
long by_value(Span<Box::Side> s, long i) { return s.at(i).mark; }
long by_template(Span<Box::Side> *s) { return s->size; }
}
"""


@pytest.mark.parametrize("compiler", [
    "gcc", "clang", "gcc -gdwarf-4 -fdebug-types-section", ARM_CLANG])
def test_classes(tmp_path, compiler):
    answers = answers_by_function(build(tmp_path, f"{compiler} -xc++ -shared -fPIC", CLASSES))
    expected = {
        "shop::Box::area()": "class shop::Box: side.length", "by_base": "class shop::Box: id",
        "by_second_base": "class shop::Box: references",
        "by_nested": "struct shop::Box::Side: mark", "by_value": "struct shop::Box::Side: mark",
        "by_template": "struct shop::Span<shop::Box::Side>: size",
    }
    assert {name: touched(answers[name]) for name in expected} == {
        name: {field} for name, field in expected.items()}


def test_members_that_clang_leaves_undefined_and_vtables(tmp_path):
    source = """
    struct Library { virtual long elsewhere(); long inner; };
    struct Mine { char tag; Library library; long after; };
    extern "C" long peek(Mine *m) { return m->library.inner; }
    struct Here { virtual long call() { return 1; } } here;
    extern "C" long call(Here *h) { return h->call() + 1; }"""
    program = build(tmp_path, "clang -xc++ -shared -fPIC", source)
    answers = answers_by_function(program)
    assert touched(answers["peek"]) == {"struct Mine: library"}
    assert touched(answers["call"]) == {"struct Here: _vptr$Here", "[vtable]"}
    assert "\tlibrary\t8\t16\t" in execute(ASK_TYPES, "layout", "Mine", program).stdout


def test_a_register_is_not_its_variable_when_gcc_gave_up_tracking(tmp_path):
    source = PRELUDE + """
    struct a { long x; struct b *b; }; struct b { long y; struct c *c; }; struct c { long z, w; };
    long walk(struct a *a) { pause_(); struct b *b = a->b; pause_(); return b->c->w; }"""
    answers = answers_by_function(build(tmp_path, "gcc -fno-var-tracking", source))
    assert touched(answers["walk"]) == {"struct a: b", "struct b: c", "struct c: w"}


def test_a_declared_type_is_found_in_another_unit(tmp_path):
    (tmp_path / "other.c").write_text("struct item { long key, value; } one;")
    source = "struct item; long peek(struct item *p) { return ((long *)p)[1]; }"
    answers = answers_by_function(build(tmp_path, f"gcc -shared {tmp_path}/other.c", source))
    assert touched(answers["peek"]) == {"struct item: value"}


def test_compressed_separate_and_shared_debug_files(tmp_path):
    need("dwz", "objcopy")
    source = generate(0, 30)[0]
    program, twin = (build(tmp_path, "gcc", source, name) for name in ("program", "twin"))
    whole = answers_by_function(program)
    execute("dwz", "-m", tmp_path / "shared", program, twin)
    execute("objcopy", "--only-keep-debug", "--compress-debug-sections", program,
            tmp_path / "debug")
    execute("objcopy", "--strip-debug", program)
    assert answers_by_function(program, tmp_path / "debug", tmp_path / "shared") == whole
    for debug_files in [], [tmp_path / "debug"]:
        for name, answers in answers_by_function(program, *debug_files).items():
            assert touched(answers) <= touched(whole[name])


def pahole_members(text):
    """(name, first bit, bits) for the outermost members, and the size."""
    members = re.findall(r"^\t[^\t/].*?(\w+)(?:\[\d*\])*(?::(\d+))?(?: __attr.*)?;"
                         r"\s+/\*\s+(\d+)(?::\s*(\d+))?\s+(\d+) \*/", text, re.M)
    return ([(name, int(offset) * 8 + int(bit or 0), int(width or int(size) * 8))
             for name, width, offset, bit, size in members],
            int(re.search(r"^\t/\* size: (\d+)", text, re.M)[1]))


@pytest.mark.parametrize("seed, compiler", enumerate(COMPILERS))
def test_layouts_agree_with_pahole(tmp_path, seed, compiler):
    need("pahole")
    source, records, _ = generate(seed, 0)
    program = build(tmp_path, compiler, source)
    # With -C, pahole 1.30 ends in an error.
    printed = dict(re.findall(r"^\w+ (\w+) {\n(.*?)^}", execute("pahole", program).stdout,
                              re.M | re.S))
    for record in records:
        said = execute(ASK_TYPES, "layout", record.name, program).stdout
        whole, *rows = (line.split("\t") for line in said.splitlines())
        ours = [(name, int(offset) * 8 + int(bit), int(width) or int(size) * 8)
                for depth, name, offset, size, bit, width, _ in rows if depth == "1" and name]
        assert (ours, int(whole[3])) == pahole_members(printed[record.tag])
