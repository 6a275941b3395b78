"""Measures the conformance suite: runs it on seeded single-point mutants of the generated Verilog.

A mutant that survives must be explained in testbench/survivors.txt.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import generated
import mutants

SURVIVORS = Path(__file__).resolve().parent.parent / "testbench/survivors.txt"
CAUGHT, EXPLAINED, UNEXPLAINED = "caught", "explained", "UNEXPLAINED"


@dataclass
class Campaign:
    ibforge: str
    options: list[str]
    core: str
    verilog: str
    work: Path

    def first_failure(self, verilog: str) -> str | None:
        """The test that this Verilog fails, or the coverage that it leaves open."""
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            path = Path(folder) / "mutant.v"
            path.write_text(verilog)
            command = [self.ibforge, "conform", "--dut", str(path), "--top", f"ib_{self.core}", *self.options]
            command += ["--fail-fast", "--no-save", "--json", "--jobs", "1"]
            # A cache of its own keeps hundreds of models out of the user's.
            environment = os.environ | {"IBFORGE_CACHE": str(self.work / "cache")}
            done = subprocess.run(command, capture_output=True, text=True, env=environment)
        if done.returncode not in (0, 1):
            sys.exit(f"the suite could not run: {done.stderr}")
        lines = map(json.loads, done.stdout.splitlines())
        failed = (line["test"] for line in lines if line["kind"] == "test" and not line["passed"])
        return next(failed, "coverage") if done.returncode else None

    def judge(self, mutant: mutants.Mutant) -> tuple[str, str]:
        """What became of a mutant, and its line of the report."""
        name = f"{generated.width(self.verilog)} {mutant.describe(self.verilog)}"
        place = f"ib_{self.core}.v:{mutant.line(self.verilog)}"
        if test := self.first_failure(mutant.apply(self.verilog)):
            return CAUGHT, f"{place} {name}: caught by {test}"
        result = EXPLAINED if name in SURVIVORS.read_text().splitlines() else UNEXPLAINED
        return result, f"{place} {name}: {result}"


def run(campaign: Campaign, args: argparse.Namespace) -> bool:
    if test := campaign.first_failure(campaign.verilog):
        sys.exit(f"ib_{campaign.core} fails {test} without any fault")
    numbered = enumerate(islice(mutants.draw(campaign.verilog, args.by, args.seed), args.mutants), 1)
    drawn = {number: mutant for number, mutant in numbered if not args.only or number in args.only}
    results: Counter[str] = Counter()
    with ThreadPoolExecutor(args.jobs) as pool:
        for number, (result, line) in zip(drawn, pool.map(campaign.judge, drawn.values()), strict=True):
            print(f"{number:4} {line}", flush=True)
            results[result] += 1
    counts = ", ".join(f"{results[result]} {result.lower()}" for result in (CAUGHT, EXPLAINED, UNEXPLAINED))
    print(f"ib_{campaign.core}, {len(drawn)} mutants by {args.by}: {counts}", flush=True)
    return not results[UNEXPLAINED]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments are core options.")
    parser.add_argument("--ibforge", default="ibforge", help="the command to test with")
    parser.add_argument("--core", choices=["rx", "tx"], action="append", help="only this core")
    parser.add_argument("--mutants", type=int, default=200, help="how many of each core")
    parser.add_argument("--by", choices=["place", "statement"], default="place", help="what is drawn evenly")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="only the mutants with these numbers")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="mutants to run at once")
    args, options = parser.parse_known_args()
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        for core, verilog in generated.cores(args.ibforge, options, args.core or ["rx", "tx"]).items():
            passed &= run(Campaign(args.ibforge, options, core, verilog, Path(folder)), args)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
