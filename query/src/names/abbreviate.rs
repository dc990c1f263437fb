//! Shortens names to fit a column, keeping different ones different.

use std::collections::BTreeMap;

use super::syntax::without_namespaces;

fn elide_middle(name: &[char], width: usize) -> String {
    if name.len() <= width {
        return name.iter().collect();
    }
    // A lambda's number, at the end, says more than the tail of a template's arguments.
    let tail = if name.ends_with(&['>']) { 0 } else { (width - 1) / 2 };
    name[..width - 1 - tail].iter().chain(&['…']).chain(&name[name.len() - tail..]).collect()
}

/// The start of a name, then the word in which it first differs from the most similar other one.
fn around_difference(name: &[char], others: &[&[char]], width: usize) -> String {
    let shared = |other: &&[char]| name.iter().zip(*other).take_while(|(a, b)| a == b).count();
    let difference = others
        .iter()
        .filter(|other| **other != name)
        .map(shared)
        .max()
        .unwrap_or(0)
        .min(name.len());
    let head = width / 3;
    let in_word = |c: &char| c.is_alphanumeric() || "_#".contains(*c);
    let from = difference
        - name[..difference].iter().rev().take(width / 3).take_while(|c| in_word(c)).count();
    if from <= head || name.len() <= width {
        return elide_middle(name, width);
    }
    let room = width - head - 1;
    let rest: String = match &name[from..] {
        rest if rest.len() <= room => name[name.len() - room..].iter().collect(),
        rest => rest[..room - 1].iter().chain(&['…']).collect(),
    };
    name[..head].iter().chain(&['…']).collect::<String>() + &rest
}

/// Names of at most `width` characters (but at least 12). Equal names stay equal.
pub fn abbreviate(names: &[&str], width: usize) -> Vec<String> {
    let width = width.max(12);
    let mut short: BTreeMap<&str, String> = BTreeMap::new();
    let fits = |name: &str| name.chars().nth(width).is_none();
    let trimmed = |name: &str| {
        Vec::from_iter(if fits(name) { name.to_owned() } else { without_namespaces(name) }.chars())
    };
    for &name in names {
        short.entry(name).or_insert_with(|| elide_middle(&trimmed(name), width));
    }
    let mut numbers = 0;
    for attempt in 0..3 {
        let mut clashes: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        short.iter().for_each(|(&name, form)| clashes.entry(form.clone()).or_default().push(name));
        for (form, group) in clashes.into_iter().filter(|(_, group)| group.len() > 1) {
            // Names that differ only in a namespace need it back.
            let letters: Vec<Vec<char>> = group
                .iter()
                .map(|name| if attempt == 0 { trimmed(name) } else { name.chars().collect() })
                .collect();
            for (index, &name) in group.iter().enumerate() {
                // The group is sorted, so the most similar names are its neighbours.
                let near: Vec<&[char]> =
                    letters[index.saturating_sub(1)..].iter().take(3).map(Vec::as_slice).collect();
                let mut numbered = || {
                    numbers += 1;
                    let number = format!(" [{numbers}]");
                    form.chars().take(width - number.len()).collect::<String>() + &number
                };
                short.insert(
                    name,
                    if attempt < 2 {
                        around_difference(&letters[index], &near, width)
                    } else {
                        numbered()
                    },
                );
            }
        }
    }
    names.iter().map(|name| short[name].clone()).collect()
}
