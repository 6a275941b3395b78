//! From checked expressions to rust-hdl's syntax tree, and from there to text.
//!
//! That tree has no concatenation, conditional or constant range, so those are spelled here and
//! enter it as leaves.

use rust_hdl::core::ast::{
    VerilogBlock, VerilogBlockOrConditional, VerilogCase, VerilogConditional, VerilogExpression,
    VerilogMatch, VerilogOp, VerilogOpUnary, VerilogStatement,
};
use rust_hdl::core::verilog_gen::verilog_combinatorial;

use super::expr::{Expr, Node, Op, Unary};

/// rust-hdl takes `[` in a leaf for an array of sub-blocks, so leaves carry this in its place.
const BRACKET: &str = "\u{1}";
/// Stands for `<=` until the block is printed: rust-hdl writes every assignment as `=`.
const CLOCKED: &str = "\u{2}";
const LINE: usize = 88;
/// The columns of a comment.
const COMMENT: usize = 100;

fn leaf(text: &str) -> VerilogExpression {
    VerilogExpression::Signal(text.replace('[', BRACKET))
}

fn print(block: &VerilogBlock) -> String {
    verilog_combinatorial(block)
        .trim_end()
        .replace(BRACKET, "[")
}

fn spell(tree: VerilogExpression) -> String {
    if let VerilogExpression::Signal(text) = &tree {
        return text.replace(BRACKET, "[");
    }
    let block = print(&vec![VerilogStatement::Assignment(leaf(""), tree)]);
    let (start, end) = (block.find(" = "), block.rfind(';'));
    block[start.expect("an assignment") + 3..end.expect("a statement")].replace("\n    ", "\n")
}

pub fn indent(text: &str) -> String {
    let line = |line: &str| {
        if line.is_empty() {
            String::new()
        } else {
            format!("    {line}")
        }
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

pub fn comment(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for paragraph in text.lines() {
        lines.push("//".into());
        for word in paragraph.split_whitespace() {
            if lines
                .last()
                .is_some_and(|line| line.len() + word.len() >= COMMENT)
            {
                lines.push("//".into());
            }
            *lines.last_mut().expect("just pushed") += &format!(" {word}");
        }
    }
    lines.join("\n")
}

pub fn literal(bits: &[bool]) -> String {
    let digit = |nibble: &[bool]| {
        let value = nibble
            .iter()
            .rev()
            .fold(0, |value, &bit| value << 1 | u32::from(bit));
        char::from_digit(value, 16).expect("four bits")
    };
    let digits: String = bits
        .chunks(4)
        .rev()
        .map(digit)
        .skip_while(|&digit| digit == '0')
        .collect();
    let base = if bits.len() == 1 { 'b' } else { 'h' };
    format!("{}'{base}{digits:0>1}", bits.len())
}

/// The name of each signal of a module.
#[derive(Clone, Copy)]
pub struct Names<'a>(pub &'a [String]);

impl Names<'_> {
    /// An expression as Verilog; a long one takes several lines.
    pub fn text(self, value: &Expr) -> String {
        spell(self.tree(value))
    }

    /// `target <= value;`
    pub fn load(self, target: &str, value: &Expr) -> VerilogStatement {
        VerilogStatement::Assignment(leaf(&format!("{target}{CLOCKED}")), self.tree(value))
    }

    pub fn branch(self, test: &Expr, then: VerilogBlock, otherwise: VerilogBlock) -> VerilogBlock {
        if test.is_all(true) {
            return then;
        }
        let otherwise = match otherwise.as_slice() {
            [] => VerilogBlockOrConditional::None,
            [chained @ VerilogStatement::If(_)] => {
                VerilogBlockOrConditional::Conditional(Box::new(chained.clone()))
            }
            _ => VerilogBlockOrConditional::Block(otherwise),
        };
        vec![VerilogStatement::If(VerilogConditional {
            test: self.tree(test),
            then,
            otherwise,
        })]
    }

    /// A `case`. An arm without a label is the default.
    pub fn case<'a>(
        self,
        test: &Expr,
        arms: impl Iterator<Item = (Option<&'a Expr>, VerilogBlock)>,
    ) -> VerilogBlock {
        let arm = |(label, block): (Option<&Expr>, _)| VerilogCase {
            condition: label.map_or("default".into(), |label| self.text(label)),
            block,
        };
        vec![VerilogStatement::Match(VerilogMatch {
            test: self.tree(test),
            cases: arms.map(arm).collect(),
        })]
    }

    pub fn clocked(self, clk: &Expr, block: &VerilogBlock) -> String {
        let text = print(block)
            .replacen("@(*)", &format!("@(posedge {})", self.text(clk)), 1)
            .replace(&format!("{CLOCKED} ="), " <=");
        let mut lines: Vec<String> = Vec::new();
        for line in text.lines() {
            match (lines.last_mut(), line.trim_start()) {
                (Some(end), rest) if rest.starts_with("else ") => *end += &format!(" {rest}"),
                _ => lines.push(line.into()),
            }
        }
        lines.join("\n")
    }

    fn tree(self, value: &Expr) -> VerilogExpression {
        match &*value.node {
            Node::Net { net, lsb } => {
                let name = &self.0[net.index];
                leaf(&match value.width() {
                    width if width == net.width => name.clone(),
                    1 => format!("{name}[{lsb}]"),
                    width => format!("{name}[{}:{lsb}]", lsb + width - 1),
                })
            }
            Node::Literal(_, Some(name)) => leaf(name),
            Node::Literal(bits, None) => leaf(&literal(bits)),
            Node::Concat(parts) => leaf(&self.concatenation(parts)),
            Node::Mux(when, yes, no) => {
                let no = if matches!(*no.node, Node::Mux(..)) {
                    self.text(no)
                } else {
                    spell(self.operand(no, None))
                };
                let head = format!(
                    "{} ? {}",
                    spell(self.operand(when, None)),
                    spell(self.operand(yes, None))
                );
                let gap = if head.len() + no.len() > LINE {
                    "\n    "
                } else {
                    " "
                };
                leaf(&format!("{head}{gap}: {no}"))
            }
            Node::Unary(op, inner) => {
                let op = match op {
                    Unary::Not => VerilogOpUnary::Not,
                    Unary::Any => VerilogOpUnary::Any,
                    Unary::All => VerilogOpUnary::All,
                    Unary::Parity => VerilogOpUnary::Xor,
                };
                let is_bare = matches!(*inner.node, Node::Net { .. } | Node::Concat(_));
                let inner = if is_bare {
                    self.tree(inner)
                } else {
                    VerilogExpression::Paren(Box::new(self.tree(inner)))
                };
                VerilogExpression::Unary(op, Box::new(inner))
            }
            Node::Binary(op, a, b) => {
                let verilog_op = match op {
                    Op::And => VerilogOp::BitAnd,
                    Op::Or => VerilogOp::BitOr,
                    Op::Xor => VerilogOp::BitXor,
                    Op::Add => VerilogOp::Add,
                    Op::Sub => VerilogOp::Sub,
                    Op::Eq => VerilogOp::Eq,
                    Op::Ne => VerilogOp::Ne,
                    Op::Lt => VerilogOp::Lt,
                    Op::Le => VerilogOp::Le,
                };
                let chain = matches!(op, Op::And | Op::Or | Op::Xor | Op::Add).then_some(*op);
                let (a, mut b) = (spell(self.operand(a, chain)), spell(self.operand(b, chain)));
                if a.rsplit('\n').next().map_or(0, str::len) + b.len() > LINE && !b.contains('\n') {
                    b.insert_str(0, "\n    ");
                }
                VerilogExpression::Binary(Box::new(leaf(&a)), verilog_op, Box::new(leaf(&b)))
            }
        }
    }

    /// In parentheses, unless it binds tightest or continues a `chain` of one operator.
    fn operand(self, value: &Expr, chain: Option<Op>) -> VerilogExpression {
        match &*value.node {
            Node::Net { .. } | Node::Literal(..) | Node::Concat(_) | Node::Unary(Unary::Not, _) => {
                self.tree(value)
            }
            Node::Binary(op, ..) if Some(*op) == chain => self.tree(value),
            _ => VerilogExpression::Paren(Box::new(self.tree(value))),
        }
    }

    fn concatenation(self, parts: &[Expr]) -> String {
        let run = |run: &[Expr]| match run {
            [one] => self.text(one),
            _ => format!("{{{}{{{}}}}}", run.len(), self.text(&run[0])),
        };
        let items: Vec<String> = parts.chunk_by(|a, b| a == b).rev().map(run).collect();
        let flat = items.join(", ");
        if flat.len() <= LINE && !flat.contains('\n') {
            return format!("{{{flat}}}");
        }
        let mut lines: Vec<String> = Vec::new();
        for item in items {
            match lines.last_mut() {
                Some(line) if line.len() + item.len() < LINE && item.len() < 28 => {
                    *line += &format!(", {item}")
                }
                _ => lines.push(item),
            }
        }
        format!("{{\n{}\n}}", indent(&lines.join(",\n")))
    }
}
