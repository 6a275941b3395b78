"""Keeps the table of docs/performance.md: measures its rows again, or checks the cores against it.

The table is its own list of work. A row names a core and its options, so a new row needs only
those two cells. A cell that holds a dash is never measured.
"""

import argparse
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HEADINGS = ["Core", "Options", "LUTs", "FFs", "LUT levels", "ECP5 MHz", "Latency"]
# For each step, the columns that it fills and the keys of its result that they show.
STEPS = {
    "area": {"LUTs": "luts", "FFs": "ffs", "LUT levels": "lut_levels"},
    "clock": {"ECP5 MHz": "mhz"},
    "latency": {"Latency": "latency"},
}
TARGETS = {"area": "xcup", "clock": "ecp5"}
# Every link has a packet in this range.
LATENCY_SIZES = "120-127"
GUARDED_OPTIONS = "--width 512"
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

    def wants(self, step: str) -> bool:
        return any(self.cells[column] != "-" for column in STEPS[step])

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


def run(ibforge: str, *args: str) -> list[Result]:
    done = subprocess.run([ibforge, *args, "--json"], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"ibforge {' '.join(args)} failed")
    return [json.loads(line) for line in done.stdout.splitlines()]


def measure(ibforge: str, row: Row, step: str) -> Result:
    options = row.options.split()
    if step in TARGETS:
        return run(ibforge, "synth", "--target", TARGETS[step], "--core", row.core, *options)[0]
    lines = run(ibforge, "bench", "--sizes", LATENCY_SIZES, *options)
    cycles = [line["latency_cycles"] for line in lines if line["direction"] == row.core]
    least, most = min(cycles), max(cycles)
    return {"latency": str(least) if least == most else f"{least} to {most}"}


def flags(options: str) -> set[str]:
    """The options in a form that ignores their order and the defaults."""
    return {flag.strip() for flag in options.split("--")} - {"", "link ib", "width 512"}


def recall(results: list[Result], row: Row, step: str) -> Result | None:
    """The last result for this row and step, at the table's seed."""
    wanted = (row.core, TARGETS.get(step, step), flags(row.options), 1)
    for result in reversed(results):
        found = (result.get("core"), result.get("target"), flags(result.get("options", "")), result.get("seed", 1))
        if found == wanted:
            return result
    return None


def update(page: Page, args: argparse.Namespace) -> None:
    rows = [row for row in page.rows if re.search(args.rows, row.label)]
    if not rows:
        sys.exit(f"no row matches {args.rows!r}; the rows are:\n" + "\n".join(row.label for row in page.rows))
    lines = args.earlier.read_text().splitlines() if args.earlier else []
    earlier = [json.loads(line) for line in lines if line.strip()]
    for row in rows:
        for step in filter(row.wants, args.steps):
            result = recall(earlier, row, step)
            if result is None and args.earlier and step in TARGETS:
                continue
            row.fill(step, result or measure(args.ibforge, row, step))
            page.save(row)
        print(row.text, flush=True)


def check(page: Page, args: argparse.Namespace) -> None:
    rows = [row for row in page.rows if row.core != "port" and flags(row.options) == flags(GUARDED_OPTIONS)]
    if sorted(row.core for row in rows) != ["rx", "tx"]:
        sys.exit(f"{page.path} needs one row for each core with the options {GUARDED_OPTIONS}")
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
