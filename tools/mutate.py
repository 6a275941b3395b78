"""Measures the conformance suite and the port's tests on seeded single-point mutants of the generated Verilog.

A mutant that survives must be explained in testbench/survivors.txt.
"""

import argparse
import json
import os
import re
import shutil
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
from port_tests import PortTests

SURVIVORS = Path(__file__).resolve().parent.parent / "testbench/survivors.txt"
CAUGHT, EXPLAINED, UNEXPLAINED = "caught", "explained", "UNEXPLAINED"


# The engine's parts, but for those that only move or address bytes and those that it has from the port.
CONTROL = re.compile(
    r"ib_rdma_(transport|inbox|post|regions|store|retire|fetch|depart|complete)(?!\w*_(align|headers))"
    # The port, but for its parser and builder.
    r"|ib_port(?!_[rt]x(?!_buffer|_arbiter))"
)

# A constant cannot be switched at run time, and the other registers serve only assertions.
NO_LOGIC = re.compile(r" *(localparam|(beat|burst|m_wc|m_event)_waited)")


def is_control(module: str, statement: str) -> bool:
    """Whether a statement of the engine or the port decides something, and is not just a copy or a constant."""
    expression = re.split(r"<?= ", statement, maxsplit=1)[-1]
    return bool(CONTROL.match(module) and re.search(r"[&|^~?+<=-]", expression) and not NO_LOGIC.match(statement))


@dataclass
class Campaign:
    ibforge: str
    options: list[str]
    core: str
    verilog: str
    work: Path
    cache: Path
    port_tests: PortTests | None = None

    def first_failure(self, number: int, mutant: mutants.Mutant | None, tests: str = "") -> str | None:
        """The test that fails with this mutant, or the coverage that it leaves open."""
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            (Path(folder) / "mutant.hex").write_text(f"{number:x}\n")
            path = self.work / "switchable.v"
            if mutant and mutant.is_constant(self.verilog):
                path = Path(folder) / "mutant.v"
                path.write_text(mutant.apply(self.verilog))
            environment = os.environ | {"IBFORGE_CACHE": str(self.cache)}
            if self.port_tests:
                return self.port_tests.first_failure(path, tests, folder, environment)
            command = [self.ibforge, "conform", "--dut", str(path), "--top", f"ib_{self.core}", *self.options]
            command += ["--fail-fast", "--no-save", "--json", "--jobs", "1", *["--test", tests] * bool(tests)]
            done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=folder)
        if done.returncode not in (0, 1):
            sys.exit(f"the suite could not run: {done.stderr}")
        lines = map(json.loads, done.stdout.splitlines())
        failed = (line["test"] for line in lines if line["kind"] == "test" and not line["passed"])
        return next(failed, "coverage") if done.returncode else None

    def judge(self, number: int, mutant: mutants.Mutant) -> tuple[str, str]:
        """What became of a mutant, and its line of the report."""
        name = f"{generated.width(self.verilog)} {mutant.describe(self.verilog)}"
        place = f"ib_{self.core}.v:{mutant.line(self.verilog)}"
        # A test's seed depends only on its name, so it fails alone as it does in the whole suite.
        note = self.cache / f"{self.core}.{number}.caught"
        test = self.first_failure(number, mutant, note.read_text()) if note.exists() else None
        if test := test or self.first_failure(number, mutant):
            if test != "coverage":
                note.write_text(test)
            return CAUGHT, f"{place} {name}: caught by {test}"
        result = EXPLAINED if name in SURVIVORS.read_text().splitlines() else UNEXPLAINED
        return result, f"{place} {name}: {result}"


def run(campaign: Campaign, args: argparse.Namespace) -> bool:
    is_large = campaign.core in ("port", "rdma")
    drawing = mutants.draw(campaign.verilog, args.by, args.seed, *[is_control] * is_large)
    numbered = dict(enumerate(islice(drawing, args.mutants), 1))
    drawn = {number: mutant for number, mutant in numbered.items() if not args.only or number in args.only}
    # Compiling takes longer than testing, so one file holds all the mutants that it can.
    switched = {number: mutant for number, mutant in numbered.items() if not mutant.is_constant(campaign.verilog)}
    (campaign.work / "switchable.v").write_text(mutants.switchable(campaign.verilog, switched))
    if test := campaign.first_failure(0, None):
        sys.exit(f"ib_{campaign.core} fails {test} without any fault")
    results: Counter[str] = Counter()
    with ThreadPoolExecutor(args.jobs) as pool:
        for number, (result, line) in zip(drawn, pool.map(campaign.judge, drawn, drawn.values()), strict=True):
            print(f"{number:4} {line}", flush=True)
            results[result] += 1
    counts = ", ".join(f"{results[result]} {result.lower()}" for result in (CAUGHT, EXPLAINED, UNEXPLAINED))
    print(f"ib_{campaign.core}, {len(drawn)} mutants by {args.by}: {counts}", flush=True)
    return not results[UNEXPLAINED]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments are core options.")
    parser.add_argument("--ibforge", default="ibforge", help="the command to test with")
    parser.add_argument("--core", choices=["rx", "tx", "port", "rdma"], action="append", help="in place of rx and tx")
    parser.add_argument("--mutants", type=int, default=200, help="how many of each core")
    parser.add_argument("--by", choices=["place", "statement"], default="place", help="what is drawn evenly")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="only the mutants with these numbers")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="mutants to run at once")
    parser.add_argument("--suite", default="", metavar="FLAGS", help="further options of `ibforge conform`")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep the models and each mutant's test, for a rerun")
    args, options = parser.parse_known_args()
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        # The suite runs in another folder.
        ibforge = str(Path(shutil.which(args.ibforge) or args.ibforge).resolve())
        # A cache of its own keeps hundreds of models out of the user's.
        cache = (args.cache or Path(folder) / "cache").resolve()
        for core in args.core or ["rx", "tx"]:
            own = options + ["--rdma"] * (core == "rdma")
            files = generated.files(ibforge, own)
            if f"ib_{core}.v" not in files:
                sys.exit(f"these options give no ib_{core}")
            work = Path(tempfile.mkdtemp(dir=folder))
            campaign = Campaign(ibforge, own + args.suite.split(), core, files[f"ib_{core}.v"], work, cache)
            if core == "port":
                campaign.port_tests = PortTests(files["ib_config.toml"])
            passed &= run(campaign, args)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
