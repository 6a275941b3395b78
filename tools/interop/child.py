"""A program that is talked to line by line, and is never waited for without a limit."""

import contextlib
import queue
import subprocess
import threading
from collections.abc import Mapping, Sequence


class Failure(Exception):
    """A check failed, or a program did not do its part."""


class Silence(Failure):
    """No line came in time."""


class Child:
    def __init__(self, name: str, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        self.name = name
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True, errors="replace")
        self.lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self.listen, daemon=True).start()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self.process.kill()
        self.process.wait()

    def listen(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            self.lines.put(line.rstrip("\n"))
        self.lines.put(None)

    def say(self, line: str) -> None:
        assert self.process.stdin
        try:
            print(line, file=self.process.stdin, flush=True)
        except BrokenPipeError:
            raise Failure(f"{self.name} has ended") from None

    def end_input(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def line(self, seconds: float | None) -> str:
        try:
            line = self.lines.get(timeout=seconds)
        except queue.Empty:
            raise Silence(f"{self.name} said nothing for {seconds:g} s") from None
        if line is None:
            self.lines.put(None)
            raise Failure(f"{self.name} has ended, with status {self.process.wait()}")
        return line
