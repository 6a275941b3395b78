//! The layout of a Verilog-2005 file.

use std::collections::HashMap;

use rust_hdl::core::ast::VerilogBlock;

use super::expr::{Expr, concat, lit};
use super::lower::{branch, clocked, indent, load, text};
use super::module::{Body, Driver, Kind, RamStyle, Section, Signal};
use super::usage::{Usage, trace};
use crate::{Direction, Port};

pub fn file(name: &str, heading: &str, body: &Body) -> String {
    let usage = trace(body);
    let signals = || body.sections.iter().flat_map(|section| &section.signals);
    let by_name: HashMap<&str, &Signal> = signals()
        .map(|signal| (signal.name.as_str(), signal))
        .collect();
    let mut parts: Vec<String> = body
        .sections
        .iter()
        .filter_map(|part| section(part, &by_name, &usage))
        .collect();
    parts.extend(unused(signals(), &usage));

    let mut file = format!(
        "{}\n\n`timescale 1ns / 1ps\n`default_nettype none\n\nmodule {name} (\n{}\n);\n\n{}\n\nendmodule\n\n`resetall\n",
        comment(heading),
        indent(&ports(&body.ports)),
        indent(&parts.join("\n\n")),
    );
    for submodule in &body.submodules {
        file += "\n";
        file += &submodule.verilog;
    }
    file.lines()
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect()
}

fn comment(text: &str) -> String {
    text.lines()
        .map(|line| format!("// {}", line.trim()))
        .collect::<Vec<_>>()
        .join("\n")
}

fn range(width: usize) -> String {
    if width == 1 {
        String::new()
    } else {
        format!("[{}:0] ", width - 1)
    }
}

fn ports(ports: &[Port]) -> String {
    let line = |(i, port): (usize, &Port)| {
        let direction = if port.direction == Direction::Input {
            "input "
        } else {
            "output"
        };
        // Users index `tuser` even when it has one bit.
        let range = if port.name.ends_with("_tuser") {
            format!("[{}:0]", port.width - 1)
        } else {
            range(port.width)
        };
        let name = format!(
            "{}{}",
            port.name,
            if i + 1 < ports.len() { "," } else { "" }
        );
        format!(
            "{direction} wire {range:<9}{name:<27} // {}",
            port.description
        )
    };
    ports
        .iter()
        .enumerate()
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

fn declaration(Signal { name, width, kind }: &Signal) -> Option<String> {
    let range = range(*width);
    Some(match *kind {
        Kind::Port | Kind::Instance => return None,
        Kind::Wire | Kind::InstanceOutput => format!("wire {range}{name};"),
        Kind::Reg { keep: false } => format!("reg  {range}{name};"),
        Kind::InitialisedReg => format!("reg  {range}{name} = {width}'h0;"),
        Kind::Reg { keep: true } => format!("(* keep = \"true\" *) reg {range}{name};"),
        Kind::Memory { depth, style } => {
            let style = if style == RamStyle::Block {
                "block"
            } else {
                "distributed"
            };
            format!(
                "(* ram_style = \"{style}\" *) reg {range}{name} [0:{}];",
                depth - 1
            )
        }
    })
}

/// The registers of a section that share one `always` block.
struct Process {
    keep: bool,
    enable: Expr,
    resets: VerilogBlock,
    loads: VerilogBlock,
}

fn section(section: &Section, signals: &HashMap<&str, &Signal>, usage: &Usage) -> Option<String> {
    let live = section
        .signals
        .iter()
        .filter(|signal| usage.contains_key(&signal.name));
    let mut lines: Vec<String> = live.filter_map(declaration).collect();
    let mut processes: Vec<Process> = Vec::new();
    for (name, driver) in section
        .drivers
        .iter()
        .filter(|(name, _)| usage.contains_key(name))
    {
        let signal = signals[name.as_str()];
        let (enable, reset, statement) = match driver {
            Driver::Clocked(update) => (
                &update.enable,
                update.reset.as_ref(),
                load(name, &update.next),
            ),
            Driver::Write {
                enable,
                address,
                data,
            } => {
                lines.extend(initial(signal));
                (
                    enable,
                    None,
                    load(&format!("{name}[{}]", text(address)), data),
                )
            }
            _ => {
                lines.push(combinational(name, driver));
                continue;
            }
        };
        let keep = signal.kind == Kind::Reg { keep: true };
        let fits = |process: &Process| {
            (process.keep, &process.enable, process.resets.is_empty())
                == (keep, enable, reset.is_none())
        };
        let index = processes.iter().position(fits).unwrap_or_else(|| {
            processes.push(Process {
                keep,
                enable: enable.clone(),
                resets: Vec::new(),
                loads: Vec::new(),
            });
            processes.len() - 1
        });
        processes[index]
            .resets
            .extend(reset.map(|value| load(name, value)));
        processes[index].loads.push(statement);
    }
    for Process {
        keep,
        enable,
        resets,
        loads,
    } in processes
    {
        let mut block = branch(&enable, loads, Vec::new());
        if !resets.is_empty() {
            block = branch(&Expr::net("rst", 1), resets, block);
        }
        lines.push(format!(
            "{}{}",
            if keep { "(* keep *) " } else { "" },
            clocked(&block)
        ));
    }
    (!lines.is_empty()).then(|| {
        format!("{}\n{}", comment(&section.title), lines.join("\n"))
            .trim_start()
            .into()
    })
}

/// LUT memory starts as zeros, so that lanes which were never written are not X in simulation.
fn initial(Signal { name, width, kind }: &Signal) -> Option<String> {
    let Kind::Memory {
        depth,
        style: RamStyle::Distributed,
    } = kind
    else {
        return None;
    };
    let i = format!("{name}_i");
    Some(format!(
        "integer {i};\ninitial for ({i} = 0; {i} < {depth}; {i} = {i} + 1) {name}[{i}] = {width}'h0;"
    ))
}

fn combinational(name: &str, driver: &Driver) -> String {
    match driver {
        Driver::Assign(value) => format!("assign {name} = {};", text(value)),
        Driver::Read { memory, address } => format!("assign {name} = {memory}[{}];", text(address)),
        Driver::Table {
            index,
            rows,
            default,
        } => {
            let mut cases: Vec<(Vec<String>, &Expr)> = Vec::new();
            for (i, value) in rows.iter().filter(|(_, value)| value != default) {
                let label = text(&lit(index.width(), *i));
                match cases
                    .iter_mut()
                    .find(|(labels, known)| *known == value && labels.len() < 8)
                {
                    Some((labels, _)) => labels.push(label),
                    None => cases.push((vec![label], value)),
                }
            }
            cases.push((vec!["default".into()], default));
            let case = |(labels, value): &(Vec<String>, &Expr)| {
                format!("    {}: {name} = {};\n", labels.join(", "), text(value))
            };
            let cases: String = cases.iter().map(case).collect();
            format!(
                "always @(*) (* rom_style = \"logic\" *) case ({})\n{cases}endcase",
                text(index)
            )
        }
        Driver::Instance { module, links } => {
            let links: Vec<_> = links
                .iter()
                .map(|(port, _, value)| format!(".{port}({})", text(value)))
                .collect();
            format!("{module} {name} (\n{}\n);", indent(&links.join(",\n")))
        }
        Driver::Clocked(_) | Driver::Write { .. } => {
            unreachable!("clocked drivers go into processes")
        }
    }
}

/// Gathers the bits that nothing reads into one wire, which lint tools know by its name.
fn unused<'a>(signals: impl Iterator<Item = &'a Signal>, usage: &Usage) -> Option<String> {
    let unread = concat(signals.flat_map(|signal| {
        let net = Expr::net(&signal.name, signal.width);
        let bits = usage.get(&signal.name).into_iter().flatten().enumerate();
        bits.filter(|(_, is_read)| !**is_read)
            .map(move |(i, _)| net.bit(i))
    }));
    let sink = text(&concat([unread.clone(), lit(1, 0)]).all());
    (unread.width() > 0).then(|| {
        format!("// Bits that nothing reads; synthesis trims them.\nwire unused = {sink};")
    })
}
