"""Model checking: Yosys turns assertions into an and-inverter graph, and its ABC proves them."""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path


def run(*command: str | Path, cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    except FileNotFoundError:
        sys.exit(f"{command[0]} was not found: run this through make, which installs it")
    if done.returncode:
        sys.exit(f"{Path(command[0]).name} failed:\n{done.stderr or done.stdout[-2000:]}")
    return done.stdout


def yosys(work: Path, script: str) -> None:
    run("yosys", "-q", "-p", "; ".join(line for line in map(str.strip, script.splitlines()) if line), cwd=work)


def abc(graph: Path, commands: str) -> str:
    """Runs commands on a graph, with its assertions joined into one output and its assumptions folded in."""
    wheel = importlib.util.find_spec("pyosys")
    program = shutil.which("yosys-abc", path=Path(wheel.origin).parent if wheel and wheel.origin else None)
    script = f"read {graph.name}; fold; strash; orpos; {commands}"
    return run(program or "yosys-abc", "-c", script, cwd=graph.parent)


def induct(graph: Path, most_cycles: int) -> str | None:
    """Why k-induction does not prove a graph's assertions for all time, or None."""
    log = abc(graph, f"ind -F {most_cycles} -v")
    if "Networks are equivalent" not in log:
        return f"the induction step fails at every depth up to {most_cycles}"
    cycles = len(re.findall(r"^Frame", log, re.MULTILINE)) + 1
    if not re.search(rf"No output asserted in {cycles} frames|Explored all reachable", abc(graph, f"bmc3 -F {cycles}")):
        return f"it is false within {cycles} cycles of the first reset"
    return None
