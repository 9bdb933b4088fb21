"""Generated HLO modules with a planted fault: the sine of a cosine, which nothing else in them has."""

import random

from workbench.features.lab.hlo.graph import parse_module

ROWS, COLUMNS = 16, 32
M = f"f32[{ROWS},{COLUMNS}]"
STATE = f"(s32[], {M}, {M})"
# Each makes {r} from the values {a} and {b}, all of one shape.
_SNIPPETS = [
    "{r} = M tanh({a})",
    "{r} = M add({a}, {b})",
    "{r} = M multiply({a}, {b})",
    "{r}_p = pred[16,32] compare({a}, {b}), direction=LT; {r} = M select({r}_p, {a}, {b})",
    "{r}_0 = f32[] constant(0); {r}_s = f32[16] reduce({a}, {r}_0), dimensions={{1}}, to_apply=sum;"
    "{r} = M broadcast({r}_s), dimensions={{0}}",
    "{r}_t = f32[32,16] transpose({a}), dimensions={{1,0}};"
    "{r}_d = f32[32,32] dot({r}_t, {b}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}};"
    "{r} = M dot({a}, {r}_d), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}",
    "{r}_0 = f32[] constant(0); {r}_s = f32[15,32] slice({a}), slice={{[1:16], [0:32]}};"
    "{r} = M pad({r}_s, {r}_0), padding=0_1x0_0",
    "{r}_f = f32[16,4,8] reshape({a}); {r}_n = f32[16,4,8] negate({r}_f); {r} = M reshape({r}_n)",
    "{r}_c = f32[32,32] concatenate({a}, {b}), dimensions={{0}}; {r} = M slice({r}_c), slice={{[8:24], [0:32]}}",
    "{r}_i = s32[] constant(1); {r}_s = f32[2,32] dynamic-slice({a}, {r}_i, {r}_i), dynamic_slice_sizes={{2,32}};"
    "{r} = M dynamic-update-slice({b}, {r}_s, {r}_i, {r}_i)",
    "{r}_0 = f32[] constant(0); {r} = M reduce-window({a}, {r}_0), window={{size=1x3 pad=0_0x1_1}}, to_apply=sum",
    "{r}_i = s32[16,1] iota(), iota_dimension=0; {r} = M gather({a}, {r}_i), offset_dims={{1}},"
    " collapsed_slice_dims={{0}}, start_index_map={{0}}, index_vector_dim=1, slice_sizes={{1,32}}",
    "{r}_i = s32[16,1] iota(), iota_dimension=0; {r} = M scatter({a}, {r}_i, {b}), update_window_dims={{1}},"
    " inserted_window_dims={{0}}, scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=sum",
    "{r}_t = (M, M) tuple({b}, {a}); {r}_b = (M, M) opt-barrier({r}_t); {r} = M get-tuple-element({r}_b), index=1",
]
_FAULT = "{r}_c = M cosine({a}); {r} = M sine({r}_c)"
_SUM = "sum {\n  x = f32[] parameter(0)\n  y = f32[] parameter(1)\n  ROOT z = f32[] add(x, y)\n}"


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.computations = [_SUM]
        self.count = 0

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def define(self, name, lines):
        lines = [line.strip().replace("M", M) for text in lines for line in text.split(";")]
        lines[-1] = f"ROOT {lines[-1]}"
        self.computations.append("\n  ".join([f"{name} {{", *lines]) + "\n}")

    def chain(self, values, nesting):
        """Return lines in which each value is made from the one before. The fault lies inside `nesting`, or nowhere."""
        lines = []
        length = self.random.randint(3, 8)
        place = self.random.randrange(length) if nesting is not None else -1
        for step in range(length):
            a, b, result = values[-1], self.random.choice(values), self.name("v")
            if step == place and nesting:
                lines.append(getattr(self, nesting[0])(a, b, result, nesting[1:]))
            elif step != place and len(nesting or []) == 1 and self.random.random() < 0.3:
                lines.append(self.random.choice([self.loop, self.call, self.branch])(a, b, result, None))
            else:
                lines.append((_FAULT if step == place else self.random.choice(_SNIPPETS)).format(a=a, b=b, r=result))
            values.append(result)
        return lines

    def call(self, a, b, result, nesting):
        name, values = self.name("callee"), [self.name("p"), self.name("p")]
        parameters = [f"{value} = M parameter({number})" for number, value in enumerate(values)]
        self.define(name, parameters + self.chain(values, nesting))
        return f"{result} = M call({b}, {a}), to_apply={name}"

    def branch(self, a, b, result, nesting):
        names = [self.name("branch"), self.name("branch")]
        for name, inside in zip(names, self.random.sample([nesting, None], 2), strict=True):
            value = self.name("p")
            self.define(name, [f"{value} = M parameter(0)", *self.chain([value], inside)])
        calls = f"true_computation={names[0]}, false_computation={names[1]}"
        return f"{result}_p = pred[] constant(true); {result} = M conditional({result}_p, {a}, {a}), {calls}"

    def loop(self, a, b, result, nesting):
        body, test, values = self.name("body"), self.name("test"), [self.name("g"), self.name("g")]
        start = f"s = {STATE} parameter(0); i = s32[] get-tuple-element(s), index=0"
        self.define(test, [start, "n = s32[] constant(3); more = pred[] compare(i, n), direction=LT"])
        lines = [start, *(f"{value} = M get-tuple-element(s), index={1 + at}" for at, value in enumerate(values))]
        lines += [*self.chain(values, nesting), "one = s32[] constant(1); j = s32[] add(i, one)"]
        self.define(body, [*lines, f"t = {STATE} tuple(j, {values[0]}, {values[-1]})"])
        return (
            f"{result}_0 = s32[] constant(0); {result}_s = {STATE} tuple({result}_0, {b}, {a});"
            f"{result}_w = {STATE} while({result}_s), condition={test}, body={body};"
            f"{result} = M get-tuple-element({result}_w), index=2"
        )


def module_with_fault(seed, nesting):
    """`nesting` says what the fault lies in, from the outside in, such as ["loop", "call"]."""
    writer = _Writer(seed)
    values = ["a", "b"]
    lines = ["a = M parameter(0); b = M parameter(1)", *writer.chain(values, nesting)]
    writer.define("ENTRY main", [*lines, f"out = (M, M) tuple({writer.random.choice(values)}, {values[-1]})"])
    return parse_module("HloModule generated\n\n" + "\n\n".join(writer.computations) + "\n")


def has_fault(module, *, needs_loop=False):
    """With `needs_loop`, it stands for a fault of a pass that only works on the bodies of loops."""
    bodies = {each.attributes["body"] for _, each in module.instructions() if each.opcode == "while"}
    return any(
        each.opcode == "sine"
        and parent[each.operands[0]].opcode == "cosine"
        and (not needs_loop or parent.name in bodies)
        for parent, each in module.instructions()
    )
