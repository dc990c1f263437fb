//! Just enough of the structure of demangled C++ names.

/// Splits at each `separator` that is inside no bracket.
pub fn split_outside<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (at, c) in text.char_indices() {
        match c {
            '<' | '(' | '{' | '[' => depth += 1,
            '>' | ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// `a::b` and `[c, d<e>]` from `a::b<c, d<e>>`.
pub fn template_arguments(name: &str) -> Option<(&str, Vec<&str>)> {
    let (template, arguments) = name.trim_end().strip_suffix('>')?.split_once('<')?;
    Some((template, split_outside(arguments, ",").into_iter().map(str::trim).collect()))
}

/// Drops parameter lists, and the call operators of the lambdas that enclose a kernel.
pub fn without_parameters(name: &str) -> String {
    let (mut kept, mut depth) = (String::new(), 0usize);
    for c in name.replace("(anonymous namespace)::", "").chars() {
        match c {
            '(' => depth += 1,
            ')' if depth > 0 => depth -= 1,
            _ if depth == 0 => kept.push(c),
            _ => {}
        }
    }
    kept.replace("::operator const::", "::").replace("::operator::", "::").replace(" const::", "::")
}

/// Drops the namespaces before each name: `a::b<c::d>` gives `b<d>`. The scope before a lambda stays.
pub fn without_namespaces(name: &str) -> String {
    let mut kept = String::new();
    for (index, part) in name.split("::").enumerate() {
        let scope = kept.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        if scope < kept.len() && !part.starts_with('{') {
            kept.truncate(scope);
        } else if index > 0 {
            kept.push_str("::");
        }
        kept.push_str(part);
    }
    kept
}
