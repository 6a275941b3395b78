"""Keeps the table of docs/performance.md: measures its rows again, or checks the cores against it.

The table is its own list of work. A row names a core and its options, so a new row needs only
those two cells. A clock that reads "not routed" is left so unless --slow is given.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HEADINGS = ["Core", "Options", "LUTs", "FFs", "Block RAMs", "LUT levels", "ECP5 MHz", "Lowest", "Latency"]
# For each step, the columns that it fills and the keys of its result that they show.
STEPS = {
    "area": {"LUTs": "luts", "FFs": "ffs", "Block RAMs": "brams", "LUT levels": "lut_levels"},
    "clock": {"ECP5 MHz": "mhz", "Lowest": "lowest"},
    "latency": {"Latency": "latency"},
}
TARGETS = {"area": "xcup", "clock": "ecp5"}
SEEDS = {"area": [1], "clock": [1, 2, 3]}
NOT_ROUTED, TOO_LARGE = "not routed", "does not fit"
# What nextpnr says when the part has run out of something.
NO_ROOM = re.compile("no BELs remaining|design is probably at utilisation limit|Failed to expand region")
# Every link has a packet in this range.
LATENCY_SIZES = "120-127"
GUARDED = ["rx --width 512", "tx --width 512", "rx --width 512 --link roce"]
GUARDED_COLUMNS = ["LUTs", "LUT levels"]
ALLOWED_GROWTH = 1.05

Result = dict[str, Any]


@dataclass
class Row:
    line: int
    cells: dict[str, str]

    @property
    def core(self) -> str:
        return self.cells["Core"].strip("`").removeprefix("ib_")

    @property
    def options(self) -> str:
        return self.cells["Options"].strip("`")

    @property
    def label(self) -> str:
        return f"{self.core} {self.options}"

    @property
    def text(self) -> str:
        return f"| {' | '.join(self.cells.values())} |"

    def is_slow(self, step: str) -> bool:
        return any(self.cells[column] == NOT_ROUTED for column in STEPS[step])

    def fill(self, step: str, result: Result) -> None:
        for column, key in STEPS[step].items():
            # Rounded down, so that the table never claims more than was measured.
            self.cells[column] = result[key] if isinstance(result[key], str) else f"{int(result[key]):,}"


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = path.read_text().splitlines()
        cells = [[cell.strip() for cell in line.strip().strip("|").split("|")] for line in self.lines]
        if HEADINGS not in cells:
            sys.exit(f"{path}: no table has the columns {', '.join(HEADINGS)}")
        self.rows: list[Row] = []
        for line in range(cells.index(HEADINGS) + 2, len(cells)):
            if not self.lines[line].startswith("|"):
                break
            padded = cells[line] + [""] * len(HEADINGS)
            self.rows.append(Row(line, dict(zip(HEADINGS, padded, strict=False))))

    def save(self, row: Row) -> None:
        """Writes one row into the page as it is now, since it may be edited during a long run."""
        page = Page(self.path)
        for twin in page.rows:
            if twin.label == row.label:
                page.lines[twin.line] = row.text
        partial = self.path.with_suffix(".partial")
        partial.write_text("\n".join(page.lines) + "\n")
        partial.replace(self.path)


def run(ibforge: str, *args: str, may_miss: bool = False) -> str:
    done = subprocess.run([ibforge, *args], capture_output=True, text=True)
    if done.returncode and not (may_miss and "miss their targets" in done.stderr):
        raise ValueError(f"ibforge {' '.join(args)} failed:\n{done.stderr}")
    return done.stdout


def results(text: str) -> list[Result]:
    return [json.loads(line) for line in text.splitlines() if line.strip()]


def summary(runs: list[Result]) -> Result:
    """One result from those of each seed."""
    rates = [result["mhz"] for result in runs if "mhz" in result]
    return {"mhz": median_low(rates), "lowest": min(rates)} if rates else runs[0]


def synthesize(ibforge: str, row: Row, step: str) -> Result:
    command = ["synth", "--json", "--target", TARGETS[step], "--seeds", str(len(SEEDS[step])), "--core", row.core]
    try:
        return summary(results(run(ibforge, *command, *row.options.split())))
    except ValueError as error:
        if not NO_ROOM.search(str(error)):
            raise
        return {"mhz": TOO_LARGE, "lowest": TOO_LARGE}


def latency(ibforge: str, row: Row) -> str:
    options = row.options.split()
    if row.core == "port" and "--managed" in options:
        return "set by credits"
    if row.core == "port":
        with tempfile.TemporaryDirectory() as folder:
            run(ibforge, "generate", "-o", folder, *options)
            ways = re.findall(r"Latency of \w+, from .*\*\*(.*) cycles", (Path(folder) / "ib.md").read_text())
        return f"{ways[0]} in, {ways[1]} out"
    if row.core == "rdma":
        lines = results(run(ibforge, "bench", "--json", "--rdma", "--packets", "100", *options, may_miss=True))
        cycles = [line["cycles"] for line in lines if line["test"] == "request_latency"]
    else:
        lines = results(run(ibforge, "bench", "--json", "--sizes", LATENCY_SIZES, *options))
        cycles = [line["latency_cycles"] for line in lines if line["direction"] == row.core]
    return str(cycles[0]) if min(cycles) == max(cycles) else f"{min(cycles)} to {max(cycles)}"


def measure(ibforge: str, row: Row, step: str) -> Result:
    return synthesize(ibforge, row, step) if step in TARGETS else {"latency": latency(ibforge, row)}


def flags(options: str) -> set[str]:
    """The options in a form that ignores their order and the defaults."""
    return {flag.strip() for flag in options.split("--")} - {"", "link ib", "width 512", "rdma"}


def recall(earlier: list[Result], row: Row, step: str) -> Result | None:
    """From the last result of each of the table's seeds, if all are there."""
    wanted = (row.core, TARGETS[step], flags(row.options))
    own = (it for it in earlier if (it.get("core"), it.get("target"), flags(it.get("options", ""))) == wanted)
    by_seed = {result.get("seed", 1): result for result in own}
    return summary([by_seed[seed] for seed in SEEDS[step]]) if set(SEEDS[step]) <= set(by_seed) else None


def update(page: Page, args: argparse.Namespace) -> None:
    rows = [row for row in page.rows if re.search(args.rows, row.label)]
    if not rows:
        sys.exit(f"no row matches {args.rows!r}; the rows are:\n" + "\n".join(row.label for row in page.rows))
    earlier = results(args.earlier.read_text()) if args.earlier else []
    for row in rows:
        for step in args.steps:
            if args.earlier and step in TARGETS:
                result = recall(earlier, row, step)
            else:
                result = None if row.is_slow(step) and not args.slow else measure(args.ibforge, row, step)
            if result:
                row.fill(step, result)
                page.save(row)
        print(row.text, flush=True)


def check(page: Page, args: argparse.Namespace) -> None:
    rows = [row for row in page.rows if row.label in GUARDED]
    if sorted(row.label for row in rows) != sorted(GUARDED):
        sys.exit(f"{page.path} needs one row for each of: {', '.join(GUARDED)}")
    grown = False
    for row in rows:
        stated = {column: row.cells[column].replace(",", "") for column in GUARDED_COLUMNS}
        if not all(figure.isdigit() for figure in stated.values()):
            sys.exit(f"{page.path} has no figures for {row.label}: run `make synth`")
        result = measure(args.ibforge, row, "area")
        for column, figure in stated.items():
            now = result[STEPS["area"][column]]
            over = now > int(figure) * ALLOWED_GROWTH
            grown |= over
            print(f"{row.label}: {now} {column}, {figure} in the table{': too many' if over else ''}")
    if grown:
        sys.exit("a core has grown by more than 5%: shrink it, or accept that with `make synth`")


def step_list(text: str) -> list[str]:
    steps = text.split(",")
    if not set(steps) <= set(STEPS):
        raise argparse.ArgumentTypeError(f"expected some of {','.join(STEPS)}")
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["update", "check"])
    parser.add_argument("--ibforge", default="ibforge", help="the command to measure with")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/performance.md")
    parser.add_argument("--rows", default="", help="only rows whose `rx --width 64` matches this expression")
    parser.add_argument("--steps", type=step_list, default=list(STEPS), help="only these of area,clock,latency")
    parser.add_argument("--slow", action="store_true", help='also route the rows that read "not routed"')
    parser.add_argument(
        "--from", dest="earlier", type=Path, help="synthesize nothing: take the saved lines of `ibforge synth --json`"
    )
    args = parser.parse_args()
    try:
        (update if args.action == "update" else check)(Page(args.page), args)
    except (OSError, ValueError, re.error) as error:
        sys.exit(f"performance.py: {error}")


if __name__ == "__main__":
    main()
