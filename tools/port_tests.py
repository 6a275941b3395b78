"""The port's tests, run on Verilog that stands in for the generated one."""

import json
import subprocess
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The others build ports of their own.
GROUPS = ("bits::", "control::", "counters::", "receive::", "send::")


class PortTests:
    def __init__(self, configuration: str) -> None:
        self.configuration = configuration
        build = ["cargo", "test", "--workspace", "--locked", "--test", "port", "--no-run", "--message-format", "json"]
        built = subprocess.run(build, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
        artifacts = (it for it in map(json.loads, built.splitlines()) if it.get("executable"))
        self.program: str = next(it["executable"] for it in artifacts if it["target"]["name"] == "port")
        listed = subprocess.run([self.program, "--list"], capture_output=True, text=True, check=True).stdout
        self.names = [line.removesuffix(": test") for line in listed.splitlines() if line.startswith(GROUPS)]
        self.catches: Counter[str] = Counter()

    def first_failure(self, verilog: Path, only: str, folder: str, environment: dict[str, str]) -> str | None:
        """Tries first the tests that have failed most often."""
        environment = environment | {"IBFORGE_PORTS": self.configuration, "IBFORGE_PORT_VERILOG": str(verilog)}
        for name in [only] if only else sorted(self.names, key=lambda name: -self.catches[name]):
            command = [self.program, "--exact", name]
            if subprocess.run(command, capture_output=True, env=environment, cwd=folder).returncode:
                self.catches[name] += 1
                return name
        return None
