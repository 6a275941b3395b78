"""Model checking: Yosys turns assertions into an and-inverter graph, and its ABC proves them."""

import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

PROPERTIES = Path(__file__).resolve().parent.parent / "testbench/formal"


def ports(verilog: str) -> list[tuple[str, int, str]]:
    """The direction, width and name of each port of a generated file's first module."""
    header = verilog[: verilog.index("\n);")]
    found = re.findall(r"^ +(input|output) +wire +(?:\[(\d+):0\])? *(\w+)", header, re.MULTILINE)
    return [(direction, int(top or 0) + 1, name) for direction, top, name in found]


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


def elaborate(top: str) -> str:
    """The script for a flat design whose only outputs are its assertions."""
    return f"""
        hierarchy -check -top {top}; proc; setattr -unset keep; flatten; delete -output
        async2sync; chformal -lower
    """


def write_graph(name: str) -> str:
    """The script that writes the design for ABC. A register with no initial value may start with any."""
    return f"""
        memory_map; opt -fast -keepdc; techmap; opt_clean -purge; dffunmap; setundef -undriven -anyseq
        aigmap; opt_clean; write_aiger -zinit -I -B {name}
    """


def abc(graph: Path, commands: str) -> str:
    """Runs commands on a graph, with its assertions joined into one output and its assumptions folded in."""
    wheel = importlib.util.find_spec("pyosys")
    program = shutil.which("yosys-abc", path=Path(wheel.origin).parent if wheel and wheel.origin else None)
    script = f"read {graph.name}; fold; strash; orpos; {commands}"
    return run(program or "yosys-abc", "-c", script, cwd=graph.parent)
