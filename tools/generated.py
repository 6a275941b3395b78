"""The Verilog that ibforge generates, as text."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

MODULE = re.compile(r"^module (\w+) \(.*?^endmodule", re.MULTILINE | re.DOTALL)


def files(ibforge: str, options: list[str]) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        command = [ibforge, "generate", "--no-sim", "--name", "ib", "-o", folder, *options]
        if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
            sys.exit(2)
        return {path.name: path.read_text() for path in Path(folder).glob("*.*")}


def cores(ibforge: str, options: list[str], names: list[str]) -> dict[str, str]:
    """The file of each module in `names`, such as `rx`."""
    written = files(ibforge, options)
    return {name: written[f"ib_{name}.v"] for name in names if f"ib_{name}.v" in written}


def width(verilog: str) -> int:
    """The bus width, from the options that a file opens with."""
    return int(re.findall(r"Options:.*--width (\d+)", verilog)[0])


def is_segmented(verilog: str) -> bool:
    return bool(re.search("Options:.*--segmented", verilog))


def link(verilog: str) -> str:
    return str(re.findall(r"Options:.*--link (\w+)", verilog)[0])


def is_plain_infiniband(verilog: str) -> bool:
    return link(verilog) == "ib" and not is_segmented(verilog)


def modules(verilog: str) -> dict[str, str]:
    """The text of each module, by its name."""
    return {match[1]: match[0] for match in MODULE.finditer(verilog)}


def with_submodules(verilog: str, top: str) -> str:
    """The file's opening comment, and one module with those below it."""
    own = (text for name, text in modules(verilog).items() if f"{name}_".startswith(f"{top}_"))
    return "\n".join([verilog[: verilog.index("\n\n")], *own, ""])


def outputs(verilog: str) -> list[str]:
    """The output ports of the first module."""
    return re.findall(r"^ +output +wire +(?:\[\d+:0\])? *(\w+)", verilog[: verilog.index("\n);")], re.MULTILINE)
