"""Single-point faults in a generated Verilog module."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from generated import MODULE

# The right side of an assignment, or the condition of an `if`. Initial values are for simulators alone.
EXPRESSION = re.compile(
    r"^ +(?:assign \w+ =|localparam \S+ \w+ =|\w+(?:\[\w+\])? <=|[\w', ]+: \w+ =) ([^;]*);|\bif \(([^;]*?)\) begin$",
    re.MULTILINE | re.DOTALL,
)
ASSIGNED = re.compile(r"(\w+)(?:\[\w+\])? <?= ")
OPERAND = re.compile(r"(?<![\w'])([a-z_]\w*)(?:\[(\d+)(?::(\d+))?\])?(?![\w\[])")
SWAPS = {"&": "|", "|": "&", "^": "|", "+": "-", "-": "+", "==": "!=", "!=": "=="}

Widths = dict[str, int]
# Chooses statements, by their module's name and their text.
Filter = Callable[[str, str], bool]
# The span in an expression, and the text that replaces it.
Edit = tuple[tuple[int, int], str]


@dataclass(frozen=True)
class Mutant:
    kind: str
    start: int
    end: int
    replacement: str
    # The module, and the signal that the statement assigns, or for a condition the first that it guards.
    target: str
    # The span of the whole expression.
    expression: tuple[int, int]
    # Which it is, such as " (3 of 34)", if the target has the same change in several places.
    which: str = ""

    def apply(self, verilog: str) -> str:
        return verilog[: self.start] + self.replacement + verilog[self.end :]

    def is_constant(self, verilog: str) -> bool:
        """Whether it changes a parameter, which nothing can switch at run time."""
        return "localparam" in verilog[verilog.rindex("\n", 0, self.expression[0]) : self.expression[0]]

    def line(self, verilog: str) -> int:
        return verilog.count("\n", 0, self.start) + 1

    def describe(self, verilog: str) -> str:
        return f"{self.target}: {verilog[self.start : self.end]} -> {self.replacement}{self.which}"


def operands(text: str, widths: Widths) -> Iterator[tuple[re.Match[str], int]]:
    for match in OPERAND.finditer(text):
        name, high, low = match.groups()
        if name in widths:
            yield match, widths[name] if high is None else int(high) - int(low or high) + 1


def wrong_operator(text: str, _: Widths) -> Iterator[Edit]:
    for match in re.finditer(r"[=!]=|[&|^+-]", text):
        yield match.span(), SWAPS[match[0]]


def inverted(text: str, widths: Widths) -> Iterator[Edit]:
    for match, width in operands(text, widths):
        if text[: match.start()].endswith("~"):
            yield (match.start() - 1, match.end()), match[0]
        elif match[3]:
            # A parity would not notice if both bits of a pair were inverted.
            yield match.span(), f"({match[0]} ^ {width}'h1)"
        else:
            yield match.span(), f"(~{match[0]})"


def stuck(text: str, widths: Widths) -> Iterator[Edit]:
    for match, width in operands(text, widths):
        for value in (0, 2**width - 1):
            yield match.span(), f"{width}'h{value:x}"


def wrong_constant(text: str, _: Widths) -> Iterator[Edit]:
    for match in re.finditer(r"(\d+)'([bh])(\w+)", text):
        value = int(match[3], 2 if match[2] == "b" else 16)
        for bit in range(int(match[1])):
            yield match.span(), f"{match[1]}'h{value ^ 1 << bit:x}"


def wrong_index(text: str, widths: Widths) -> Iterator[Edit]:
    for match, _ in operands(text, widths):
        for step in (-1, 1):
            bounds = [int(bound) + step for bound in match.groups()[1:] if bound]
            if bounds and all(0 <= bound < widths[match[1]] for bound in bounds):
                yield match.span(), f"{match[1]}[{':'.join(map(str, bounds))}]"


def wrong_stage(text: str, widths: Widths) -> Iterator[Edit]:
    for match in re.finditer(r"\b(\w+_[sd])(\d+)\b(\[[\d:]+\])?", text):
        for step in (-1, 1):
            other = f"{match[1]}{int(match[2]) + step}"
            if other in widths and widths[other] == widths.get(match[1] + match[2]):
                yield match.span(), other + (match[3] or "")


KINDS: list[Callable[[str, Widths], Iterator[Edit]]] = [
    wrong_operator,
    inverted,
    stuck,
    wrong_constant,
    wrong_index,
    wrong_stage,
]


def declared(module: str) -> Widths:
    """The width of each signal and constant. Memories are left out."""
    lists = re.findall(r"\b(?:wire|reg|localparam) +(?:\[(\d+):0\])? *(\w+(?:, \w+)*)\b(?! \[)", module)
    return {name: int(top or 0) + 1 for top, names in lists for name in names.split(", ")}


def statements(verilog: str, is_wanted: Filter) -> Iterator[list[Mutant]]:
    """Every mutant of each statement."""
    for module in MODULE.finditer(verilog):
        widths = declared(module[0])
        for statement in EXPRESSION.finditer(verilog, *module.span()):
            if not is_wanted(module[1], statement[0]):
                continue
            group = statement.lastindex or 0
            text, offset, is_condition = statement[group], statement.start(group), group == 2
            assigned = ASSIGNED.search(verilog, statement.end() if is_condition else statement.start())
            target = f"{module[1]} {'the condition of ' * is_condition}{assigned[1] if assigned else ''}"
            yield [
                Mutant(kind.__name__, offset + start, offset + end, replacement, target, statement.span(group))
                for kind in KINDS
                for (start, end), replacement in kind(text, widths)
            ]


def told_apart(groups: list[list[Mutant]], verilog: str) -> list[list[Mutant]]:
    """With a description for each mutant that no other has, so that a survivor's reason excuses it alone."""
    totals = Counter(mutant.describe(verilog) for mutant in chain(*groups))
    seen: Counter[str] = Counter()

    def numbered(mutant: Mutant) -> Mutant:
        name = mutant.describe(verilog)
        seen[name] += 1
        return replace(mutant, which=f" ({seen[name]} of {totals[name]})") if totals[name] > 1 else mutant

    return [[numbered(mutant) for mutant in group] for group in groups]


def draw(verilog: str, by: str, seed: int, is_wanted: Filter = lambda *_: True) -> Iterator[Mutant]:
    """Distinct mutants. Each draws a place or a statement, then a kind of fault, then one of those."""
    groups = told_apart([mutants for mutants in statements(verilog, is_wanted) if mutants], verilog)
    if by == "place":
        places = defaultdict(list)
        for mutant in chain(*groups):
            places[mutant.end].append(mutant)
        groups = list(places.values())
    dice, total = random.Random(seed), sum(map(len, groups))
    seen: set[Mutant] = set()
    while len(seen) < total:
        group = dice.choice(groups)
        kind = dice.choice(sorted({mutant.kind for mutant in group}))
        mutant = dice.choice([mutant for mutant in group if mutant.kind == kind])
        if mutant not in seen:
            seen.add(mutant)
            yield mutant


def switchable(verilog: str, chosen: dict[int, Mutant]) -> str:
    """With all these mutants in it, of which the file mutant.hex in the working folder chooses one by its number."""
    by_expression = defaultdict(list)
    for number, mutant in chosen.items():
        by_expression[mutant.expression].append((number, mutant))
    for (start, end), own in sorted(by_expression.items(), reverse=True):
        cases = ""
        for number, mutant in own:
            changed = verilog[start : mutant.start] + mutant.replacement + verilog[mutant.end : end]
            cases += f"mutant[0] == {number} ? ({changed}) : "
        verilog = f"{verilog[:start]}{cases}({verilog[start:end]}){verilog[end:]}"
    switch = '\n);\n    reg [31:0] mutant [0:0];\n    initial $readmemh("mutant.hex", mutant);'
    return MODULE.sub(lambda module: module[0].replace("\n);", switch, "mutant[0]" in module[0]), verilog)
