"""A program in which nearly every sample has a deep stack of its own."""


def maze_source(functions=600, name_length=0):
    """Run it as `maze MILLISECONDS DEPTH`. As C++, its names can be padded by a template."""
    arguments = ", ".join(f"part<{i}>" for i in range(name_length // 10))
    prefix = "template <int> struct part; template <class...> struct parts;\n" * bool(name_length)
    if name_length:
        prefix += f"typedef parts<{arguments}> *padding;\n"
    else:
        prefix += "typedef void *padding;\n"
    return prefix + """
        typedef uint64_t step(uint64_t, int, padding);
        extern step *steps[];
        static inline uint64_t mix(uint64_t x) { x *= 0x9e3779b97f4a7c15; return x ^ x >> 29; }
    """ + "".join(f"""
        NAMED uint64_t f{i}(uint64_t s, int depth, padding unused) {{
            s = mix(s + {i});
            if (depth)
                return steps[s % {functions}](s, depth - 1, unused) + 1;
            for (int k = 0; k < 9000; k++)
                s = mix(s + k);
            return s;
        }}""" for i in range(functions)) + f"""
        step *steps[] = {{ {", ".join(f"f{i}" for i in range(functions))} }};
        int main(int argc, char **argv) {{
            uint64_t s = 1;
            WHILE_CPU_MS(atoi(argv[1]))
                for (int i = 0; i < 40; i++)
                    s = f0(s, atoi(argv[2]), 0);
        }}
    """
