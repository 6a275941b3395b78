//! The pieces of a user's text that may go into Verilog.

/// Whether it is a simple identifier, as opposed to an escaped one.
pub fn is_identifier(name: &str) -> bool {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "_$".contains(c);
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') && name.chars().all(is_part)
}

/// A value as Verilator's `-G` takes it, as a Verilog literal.
pub fn literal(value: &str) -> Result<String, &'static str> {
    if let Some(quoted) = value.strip_prefix('"') {
        let is_plain =
            |text: &&str| !text.contains(['"', '\\', '`']) && !text.contains(char::is_control);
        let text = quoted.strip_suffix('"').filter(is_plain);
        return text
            .map(|_| value.into())
            .ok_or("a string may hold no quote, backslash or control character");
    }
    let (sign, digits) = value.split_at(usize::from(value.starts_with('-')));
    let whole = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => u128::from_str_radix(&digits[2..], 16),
        [b'0', ..] => u128::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    match whole.map(u32::try_from) {
        Ok(Ok(number)) => Ok(format!("{sign}{number}")),
        Ok(Err(_)) => Err("a number of over 32 bits needs its width, as in 64'h100000000"),
        Err(_) if is_based(value) || is_real(digits) => Ok(value.into()),
        Err(_) => {
            Err("expected a number such as 64, 0x40, 8'h40 or 1.5, or a string in double quotes")
        }
    }
}

fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit())
}

fn is_based(value: &str) -> bool {
    value.split_once('\'').is_some_and(|(width, rest)| {
        let rest = rest.strip_prefix(['s', 'S']).unwrap_or(rest);
        let digits = rest.strip_prefix(['b', 'o', 'd', 'h', 'B', 'O', 'D', 'H']);
        let is_digit = |c: char| c.is_ascii_hexdigit() || c == '_';
        (width.is_empty() || is_decimal(width))
            && digits.is_some_and(|digits| !digits.is_empty() && digits.chars().all(is_digit))
    })
}

fn is_real(value: &str) -> bool {
    let number = value.split(['e', 'E']).next().unwrap_or(value);
    !is_decimal(value) && number.split('.').all(is_decimal) && value.parse::<f64>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_verilator_reads_them() {
        for (given, verilog) in [
            ("64", "64"),
            ("-3", "-3"),
            ("0x1E", "30"),
            ("010", "8"),
            ("0", "0"),
            ("48'h02_00", "48'h02_00"),
            ("1.5e3", "1.5e3"),
            ("\"a b\"", "\"a b\""),
        ] {
            assert_eq!(literal(given).as_deref(), Ok(verilog));
        }
        for wrong in [
            "",
            "WIDE",
            "1)); evil",
            "\"a\"b\"",
            "\"",
            "8'",
            "inf",
            "09",
            "0x100000000",
        ] {
            assert!(literal(wrong).is_err(), "{wrong}");
        }
    }
}
