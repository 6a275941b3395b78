"""A `yosys` command for the pyosys wheel, which holds Yosys only as a library."""

import argparse
import os
import sys

from pyosys import libyosys


def main() -> None:
    parser = argparse.ArgumentParser(prog="yosys", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-V", "--version", action="version", version=libyosys.Globals.yosys_version_str)
    parser.add_argument("-q", dest="quiet", action="store_true", help="print errors only")
    parser.add_argument("-s", dest="script", metavar="FILE", help="run a script")
    parser.add_argument("-p", dest="commands", action="append", default=[], help="run commands")
    args = parser.parse_args()
    if not args.script and not args.commands:
        parser.error("give -s or -p: there is no interactive shell")

    if args.quiet:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    design = libyosys.Design()
    if args.script:
        libyosys.run_pass(f"script {args.script}", design)
    for commands in args.commands:
        libyosys.run_pass(commands, design)


if __name__ == "__main__":
    main()
