//! Writing for people. Text from traces passes through here, and cannot steer the terminal.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use gputrace_convert::words::printable;

fn safe(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// A line on stderr. A terminal that has gone away is no reason to stop.
pub fn say(message: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "gputrace: {}", safe(message.as_ref()));
}

/// Results, on stdout.
pub fn print(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", safe(text.as_ref()))
}

pub fn print_json(value: &serde_json::Value) -> io::Result<()> {
    print(gputrace_convert::rows::json_text(value))
}

/// The columns that results should fit.
pub fn width() -> usize {
    let own = io::stdout().is_terminal().then(terminal_size::terminal_size).flatten();
    own.map_or(80, |(width, _)| usize::from(width.0).max(80))
}

/// Wraps a paragraph. Its first line starts with `lead`, and the others with `indent` spaces.
pub fn wrap(lead: &str, indent: usize, text: &str) -> String {
    let indent = " ".repeat(indent);
    let options = textwrap::Options::new(width()).initial_indent(lead).subsequent_indent(&indent);
    textwrap::fill(
        &printable(text),
        options
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .word_separator(textwrap::WordSeparator::AsciiSpace),
    )
}

/// A word that a shell takes as it is.
pub fn quoted(word: &str) -> String {
    match !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-./:=+,@%".contains(c))
    {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// A path as it would be typed after a command.
pub fn typed(path: &Path) -> String {
    let text = path.to_string_lossy();
    quoted(&if text.starts_with('-') { format!("./{text}") } else { text.into() })
}
