//! Kernel names: demangled, told apart, matched and shortened.

mod abbreviate;
mod syntax;

use std::collections::HashMap;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use wildmatch::WildMatch;

pub use abbreviate::abbreviate;
use syntax::{split_outside, template_arguments, without_parameters};

/// Substitutions let a short symbol expand exponentially.
const MAX_DEMANGLED_BYTES: usize = 1 << 17;

/// The forms of one kernel's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelName {
    /// Demangled, without SYCL's wrappers. Launches with the same one are the same kernel.
    pub full: String,
    /// Without parameter lists.
    pub plain: String,
    /// As its author would say it.
    pub short: String,
}

struct Limited(String);

impl std::fmt::Write for Limited {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(std::fmt::Error) } else { Ok(()) }
    }
}

fn demangle(raw: &str) -> Option<String> {
    // PyTorch's kernels nest deeper than the default limits allow.
    let symbol = Symbol::new_with_options(
        raw.strip_prefix("_Z").map(|_| raw)?,
        &ParseOptions::default().recursion_limit(192),
    )
    .ok()?;
    let mut text = Limited(String::new());
    symbol.structured_demangle(&mut text, &DemangleOptions::new().recursion_limit(256)).ok()?;
    Some(text.0)
}

/// DPC++ wraps a kernel when its range needs rounding, so the data's size changes the name.
fn unwrap(name: &str) -> &str {
    let wrappers = [
        ("::__pf_kernel_wrapper", 0),
        ("::RoundedRangeKernel", 2),
        ("::RoundedRangeKernelWithKH", 2),
    ];
    let inner = template_arguments(name).and_then(|(template, arguments)| {
        let (_, place) = wrappers
            .iter()
            .find(|(wrapper, _)| template.starts_with("sycl::") && template.ends_with(wrapper))?;
        arguments.get(*place).copied()
    });
    inner.unwrap_or(name)
}

impl KernelName {
    /// From the name that the runtime gave.
    pub fn new(raw: &str) -> Self {
        let demangled = demangle(raw);
        let name = demangled.as_deref().unwrap_or(raw);
        let full = unwrap(unwrap(name.strip_prefix("typeinfo name for ").unwrap_or(name)))
            .replace("> >", ">>")
            .replace("> >", ">>");
        if demangled.is_none() && !full.contains("::") {
            return Self { plain: full.clone(), short: full.clone(), full };
        }
        let plain = without_parameters(full.strip_prefix("void ").unwrap_or(&full));
        let scopes = split_outside(&full, "::");
        let short = match split_outside(&plain, "::")[..] {
            // The runtime's own kernels, such as the one behind queue.fill.
            ["sycl", _, "handler", operation, "{lambda#1}"] => format!("sycl::{operation}"),
            // A class that was declared in place, inside a function.
            [.., last]
                if !last.starts_with('{')
                    && scopes
                        .iter()
                        .rev()
                        .skip(1)
                        .any(|scope| scope.contains('(') && !scope.starts_with('(')) =>
            {
                last.into()
            }
            _ => plain.clone(),
        };
        Self { full, plain, short }
    }

    /// How well a `--kernel` value fits; lower is better, and `None` is not at all.
    pub(crate) fn fit(&self, wanted: &str) -> Option<u8> {
        let forms = [&self.short, &self.plain, &self.full].map(String::as_str);
        let last = split_outside(&self.plain, "::").pop().unwrap_or_default();
        let bare = |name: &'_ str| name.split('<').next().unwrap_or_default().to_owned();
        let words = || self.plain.split(|c: char| !c.is_alphanumeric() && c != '_');
        let qualified = || self.plain.split(['<', '>', ',']).map(str::trim);
        let tests: [&dyn Fn() -> bool; 5] = [
            &|| forms.contains(&wanted),
            &|| [last.into(), bare(last), bare(&self.plain)].contains(&wanted.to_owned()),
            &|| words().chain(qualified()).any(|word| word == wanted && !word.is_empty()),
            &|| {
                wanted.contains(['*', '?'])
                    && forms.iter().chain([&last]).any(|form| WildMatch::new(wanted).matches(form))
            },
            &|| forms.iter().chain([&last]).any(|form| form.eq_ignore_ascii_case(wanted)),
        ];
        tests.iter().position(|test| test()).map(|rank| rank as u8)
    }
}

/// Whether `wanted` means the kernel with this raw name.
pub fn matches(wanted: &str, raw: &str) -> bool {
    wanted == raw || KernelName::new(raw).fit(wanted).is_some()
}

/// For different kernels, the shortest form of each that no other shares.
pub fn distinct(names: &[KernelName]) -> Vec<String> {
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for name in names {
        let mut forms = vec![&name.short, &name.plain, &name.full];
        forms.dedup();
        forms.into_iter().for_each(|form| *uses.entry(form).or_default() += 1);
    }
    let choose = |name: &KernelName| {
        [&name.short, &name.plain]
            .into_iter()
            .find(|form| uses[form.as_str()] == 1)
            .unwrap_or(&name.full)
            .clone()
    };
    names.iter().map(choose).collect()
}

/// The few names that are most like a mistyped one.
pub fn nearest<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let wanted = wanted.to_lowercase();
    let score = |name: &str| {
        let name = name[..name.floor_char_boundary(1024)].to_lowercase();
        strsim::jaro_winkler(&wanted, &name) + f64::from(u8::from(name.contains(&wanted)))
    };
    let mut scored: Vec<_> = names.map(|name| (score(name), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.dedup();
    abbreviate(&Vec::from_iter(scored.into_iter().take(5).map(|(_, name)| name)), 72)
}
