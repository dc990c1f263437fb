//! The postfix equation language of Intel's definitions.

use crate::value::Operator;

/// Intel's longest equation has 105 tokens and needs a stack of 9.
const MAX_TOKENS: usize = 1024;
const MAX_DEPTH: usize = 64;

#[derive(Debug)]
pub(crate) enum Token<'a> {
    Number(u64),
    /// A raw counter, by its name in the layout.
    Read(String),
    /// A device variable or an earlier metric.
    Name(&'a str),
    Operator(Operator),
}

/// Splits an equation and checks that it leaves exactly one value.
pub(crate) fn parse(text: &str) -> Result<Vec<Token<'_>>, String> {
    let (mut words, mut tokens, mut depth) = (text.split_whitespace(), Vec::new(), 0usize);
    while let Some(word) = words.next() {
        let token = if let Some(operator) = Operator::parse(word) {
            depth = depth.checked_sub(2).ok_or_else(|| format!("{word} lacks an operand"))?;
            Token::Operator(operator)
        } else if let Some(name) = word.strip_prefix('$') {
            Token::Name(name)
        } else if matches!(word, "A" | "B" | "C" | "PEC" | "PERFCNT" | "GPU_TIME" | "GPU_CLOCK") {
            match (words.next().and_then(|n| n.parse::<u16>().ok()), words.next()) {
                (Some(0), Some("READ")) if word.starts_with("GPU_") => Token::Read(word.into()),
                (Some(index), Some("READ")) => Token::Read(format!("{word}{index}")),
                _ => return Err(format!("{word} is not followed by a number and READ")),
            }
        } else {
            let number = match word.strip_prefix("0x") {
                Some(hex) => u64::from_str_radix(hex, 16),
                None if word == "true" => Ok(1),
                None => word.parse(),
            };
            Token::Number(number.map_err(|_| format!("unknown token {word:.40}"))?)
        };
        depth += 1;
        tokens.push(token);
        if tokens.len() > MAX_TOKENS || depth > MAX_DEPTH {
            return Err(format!("it exceeds {MAX_TOKENS} tokens or a stack of {MAX_DEPTH}"));
        }
    }
    match depth {
        1 => Ok(tokens),
        _ => Err(format!("it leaves {depth} values instead of one")),
    }
}
