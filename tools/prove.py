"""Proves the properties in testbench/formal of the generated Verilog, for all time."""

import argparse
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import formal
import generated
from claims import CLAIMS, CORES, ENGINE, ENGINE_OPTIONS, Claim, claims_of

PROPERTIES = Path(__file__).resolve().parent.parent / "testbench/formal"
# For each file of properties, where the Verilog shows the stages that they count by.
STAGES = {
    "rx": {"CLAIM_STAGE": r"assign claims = \(?valid_s(\d+)", "WRITE_STAGE": r"if \(closes_s(\d+)\)"},
    "tx": {"WRITE_STAGE": r"out_mark_s(\d+) <="},
    "segmented_rx": {
        "MARKS_STAGE": r"out_eop_s(\d+) <= out_eop;",
        "WRITE_DELAY": r"queue_tail_step = push_d(\d+)",
        "JUDGE_DELAY": r"judged_tail_step = push_d(\d+)",
    },
    "segmented_tx": {
        "ROW_DELAY": r"out_tail_step = row_valid_d(\d+)",
        "CRC_DELAY": r"crcs_tail_step = row_valid_d(\d+)",
    },
}
# The registers that only some plain builders have.
OPTIONAL = {"HAS_FITS": "fits_s2", "HAS_RANKS": "fields_free", "HAS_FINAL_FOLLOWS": "final_follows"}


def find(pattern: str, verilog: str) -> str:
    match = re.search(pattern, verilog)
    if not match:
        sys.exit(f"the properties do not fit this Verilog: nothing matches {pattern}")
    return match[1]


def macros(core: str, name: str, verilog: str) -> dict[str, str]:
    """What a core's properties must be told about the module called `name`."""
    modules = generated.modules(verilog)

    def payload(prefix: str, unless: str = "m_bypass_") -> str:
        ports = (port for port in generated.outputs(modules[name]) if port.startswith(prefix) and port[-5:] != "valid")
        return f"{{{', '.join(port for port in ports if prefix == unless or not port.startswith(unless))}}}"

    if core in ENGINE:
        return {"M_WC_PAYLOAD": payload("m_wc_")}
    if core == "port":
        return {"M_RECV_PAYLOAD": payload("m_recv_"), "M_TX_PAYLOAD": payload("m_tx_")}
    own = "".join(text for module, text in modules.items() if f"{module}_".startswith(f"{name}_"))

    def of_entry(port: str, instance: str = "queue_inst") -> str:
        """The expression of an output, with entry i of each memory in place of its read port."""
        output = " ".join(find(rf"assign {port} = ([^;]*);", own).split())
        return re.sub(r"(\w+)_q(_\d+)?\b", rf"{instance}.\1_ram\2[i]", output)

    defined = {"M_PAYLOAD": payload("m_"), "IS_IN_PORT": str(int("_port_" in name))}
    if "_bypass_axis_" in own:
        defined |= {"HAS_BYPASS": "", "M_BYPASS_PAYLOAD": payload("m_bypass_")}
    if generated.is_segmented(verilog):
        if core == "rx":
            defined["ENTRY_EOP(i)"] = of_entry("m_axis_tuser_eop", "queue_inst.entries_inst")
    else:
        defined |= {"ENTRY_TKEEP(i)": of_entry("m_axis_tkeep"), "ENTRY_TLAST(i)": of_entry("m_axis_tlast")}
        defined |= {macro: "" for macro, register in OPTIONAL.items() if register in own}
        if "m_bypass_axis_" in own:
            defined["BYPASS_TLAST(i)"] = of_entry("m_bypass_axis_tlast", "bypass_inst")
            defined["UNDECIDED_BEATS"] = str(find(r"is_undecided_s1 <= ([^;]*);", own).count("position_s0"))
    return defined | {macro: find(pattern, own) for macro, pattern in STAGES[properties_of(core, verilog)].items()}


def properties_of(core: str, verilog: str) -> str:
    return f"segmented_{core}" if generated.is_segmented(verilog) else core


def escaped(properties: str) -> str:
    """With each hierarchical name as the identifier that flattening makes of it."""
    return re.sub(r"\b(?:\w+_inst\.)+\w+", r"\\\g<0> ", properties)


def top_of(core: str) -> str:
    return f"ib_rdma_{core}" if core in ENGINE else f"ib_{core}"


def write_design(work: Path, top: str, verilog: str) -> None:
    """Flattens each core and puts its properties at its end, since Yosys has no `bind` and no hierarchical names."""
    for path in PROPERTIES.rglob("*.*"):
        (work / path.name).write_text(escaped(path.read_text()))
    (work / "core.v").write_text(verilog)
    # Without opt_reduce each bit of a memory is written out with its own enable, and read back as a port.
    script = f"""
        read_verilog core.v; hierarchy -top {top}; proc -norom; setattr -mod -set keep_hierarchy 1 *_rx *_tx
        flatten -noscopeinfo; opt_expr -mux_undef; opt_reduce; write_verilog -noattr flat.v
    """
    formal.yosys(work, script)

    def extend(match: re.Match[str]) -> str:
        module, name, core = match[1], match[2], match[3]
        defined = macros(core, name, verilog).items()
        lines = [f"`undef {macro.split('(')[0]}\n`define {macro} {escaped(text)}\n" for macro, text in defined]
        return f'{module}{"".join(lines)}`include "{properties_of(core, verilog)}.svh"\nendmodule'

    cores = re.compile(rf"^(module (\w+?_({'|'.join(CLAIMS)}))\(.*?)^endmodule", re.MULTILINE | re.DOTALL)
    (work / "design.sv").write_text(cores.sub(extend, (work / "flat.v").read_text()))


def prove(core: str, verilog: str, claim: Claim) -> str | None:
    """Why the claim is not proved, or None."""

    def cells(labels: list[str]) -> str:
        return " ".join(f"c:{label} c:*.{label}" for label in labels)

    earlier = {lemma.name: lemma.labels for lemma in claims_of(core, verilog)}
    lemmas = [label for name in claim.lemmas for label in earlier.get(name, [name])]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        write_design(work, top_of(core), verilog)
        is_there = "; ".join(f"select -assert-any {cells([label])}" for label in claim.labels)
        script = f"""
            read_verilog -formal forgetful_memory.v; design -stash forgetful
            read_verilog -sv -formal -DPROVING_{claim.name.upper().replace(" ", "_")} design.sv checkers.sv
            hierarchy -check -top {top_of(core)}; proc; setattr -unset keep; flatten; delete -output
            async2sync; chformal -lower
            {is_there}
            {f"chformal -assert2assume {cells(lemmas)}" if lemmas else ""}
            select -set claim {cells(claim.labels)}; chformal -assert -remove * @claim %d
            opt_clean; memory_collect; techmap -map %forgetful * c:*marks_ram* %d; memory_map
            opt -fast -keepdc; techmap; opt_clean -purge; dffunmap; setundef -undriven -anyseq
            aigmap; opt_clean; write_aiger -zinit -I -B design.aig
        """
        formal.yosys(work, script)
        return formal.induct(work / "design.aig", claim.depth)


def check(core: str, verilog: str, claim: Claim, with_fault: bool) -> bool:
    start = time.monotonic()
    if with_fault:
        find(f"({claim.fault[0]})", verilog)
        verilog = re.sub(*claim.fault, verilog, count=1)
    failure = prove(core, verilog, claim)
    if with_fault:
        result = "refused with its fault" if failure else "FAILED: proved in spite of its fault"
    else:
        result = f"FAILED: {failure}" if failure else "proved"
    print(f"{core:<12}{claim.name:<12}{time.monotonic() - start:5.0f} s  {result}", flush=True)
    return bool(failure) == with_fault


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments are options of `ibforge generate`.")
    parser.add_argument("--ibforge", default="ibforge", help="the command to generate with")
    parser.add_argument("--core", choices=CLAIMS, action="append", help="only this module")
    parser.add_argument("--faults", action="store_true", help="break the Verilog for each claim; its proof must fail")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="proofs to run at once")
    parser.add_argument("--claim", action="append", help="only this claim, with its lemmas taken for granted")
    args, options = parser.parse_known_args()
    wanted = args.core or list(CLAIMS)
    sources = generated.cores(args.ibforge, options, [core for core in wanted if core in CORES])
    parts = [part for part in wanted if part in ENGINE]
    if parts and all(generated.is_plain_infiniband(text) for text in sources.values()):
        engine = generated.cores(args.ibforge, options + ENGINE_OPTIONS, ["rdma"])["rdma"]
        sources |= {part: generated.with_submodules(engine, top_of(part)) for part in parts}
    work = [(core, text, claim, args.faults) for core, text in sources.items() for claim in claims_of(core, text)]
    if not work:
        sys.exit("no properties are written for these options")
    work = [job for job in work if not args.claim or job[2].name in args.claim]
    if not work:
        sys.exit(f"no claim is called {' or '.join(args.claim)}")
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = all(list(pool.map(lambda job: check(*job), work)))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
