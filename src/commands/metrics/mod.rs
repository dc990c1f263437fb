mod install;
mod pins;

use anyhow::{Result, bail};
use gputrace_hardware::{Metric, MetricSet, PLATFORMS, Platform, canonical_name};
use gputrace_query::names::nearest;
use serde_json::{Value, json};

use crate::grid::{self, Column};
use crate::options::TextOrJson;
use crate::terminal::{print, print_json, say, wrap};
use crate::{Status, definitions};

/// List, show and install metric sets
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace metrics install\n  gputrace metrics list L3_HIT\n  \
                        gputrace metrics show ComputeBasic")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the sets, or those that have a metric
    #[command(after_help = "Example:\n  gputrace metrics list --platform lnl L3_HIT")]
    List {
        /// A metric's name, or part of it
        metric: Option<String>,
        #[arg(long = "metric", hide = true, conflicts_with = "metric")]
        named_metric: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Explain a set's metrics, or one metric
    #[command(after_help = "Example:\n  gputrace metrics show Basic --platform tglgt2")]
    Show {
        /// A set, or a metric
        name: String,
        #[command(flatten)]
        scope: Scope,
    },
    Install(install::Args),
}

#[derive(clap::Args)]
struct Scope {
    #[command(flatten)]
    platforms: PlatformChoice,
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: TextOrJson,
}

#[derive(clap::Args)]
struct PlatformChoice {
    /// A GPU model such as tglgt2 or lnl, or a PCI id [default: this machine's]
    #[arg(long, value_delimiter = ',')]
    platform: Vec<String>,
}

impl PlatformChoice {
    /// Empty if none was named and the machine has no Intel GPU.
    fn resolve(&self) -> Result<Vec<&'static Platform>> {
        let mut platforms = Vec::new();
        for text in self.platform.iter().map(|text| text.to_ascii_lowercase()) {
            let id = u16::from_str_radix(text.trim_start_matches("0x"), 16).ok();
            let fits = |platform: &&Platform| {
                platform.key.starts_with(&text)
                    || platform.name.to_ascii_lowercase().contains(&text)
                    || id.is_some_and(|id| platform.pci_ids.contains(&id))
            };
            if !PLATFORMS.iter().any(|platform| fits(&platform)) {
                bail!(
                    "{text} is no platform; they are: {}",
                    Vec::from_iter(PLATFORMS.iter().map(|platform| platform.key)).join(", ")
                );
            }
            platforms.extend(PLATFORMS.iter().filter(fits));
        }
        #[cfg(target_os = "linux")]
        if self.platform.is_empty() {
            let own =
                gputrace_record::Adapter::all().into_iter().filter(|adapter| adapter.is_intel());
            platforms.extend(own.filter_map(|adapter| Platform::find(adapter.pci_id).ok()));
        }
        platforms.dedup_by_key(|platform| platform.key);
        Ok(platforms)
    }
}

impl Scope {
    /// Each platform's sets; every platform's if none is chosen.
    fn sets(&self) -> Result<Vec<(&'static Platform, MetricSet)>> {
        let (catalog, mut platforms, mut all) =
            (definitions::catalog(), self.platforms.resolve()?, Vec::new());
        if platforms.is_empty() {
            platforms.extend(PLATFORMS);
        }
        if !platforms.iter().any(|platform| catalog.covers(platform)) {
            say("only the built-in set is here; `gputrace metrics install` adds Intel's");
        }
        for platform in platforms {
            let mut symbols = std::collections::HashSet::new();
            all.extend(
                catalog
                    .sets(platform)?
                    .into_iter()
                    .filter(|set| symbols.insert(set.symbol.clone()))
                    .map(|set| (platform, set)),
            );
        }
        Ok(all)
    }
}

fn metric_json(metric: &Metric) -> Value {
    json!({"symbol": metric.symbol, "units": metric.units, "description": metric.description, "group": metric.group, "equation": metric.equation})
}

fn unknown<T>(what: &str, name: &str, sets: &[(&Platform, MetricSet)]) -> Result<T> {
    let symbols = sets.iter().flat_map(|(_, set)| {
        set.metrics.iter().map(|metric| metric.symbol.as_str()).chain([set.symbol.as_str()])
    });
    bail!(
        "there is no {what} {name}; the nearest are: {}",
        nearest(name, std::collections::BTreeSet::from_iter(symbols).into_iter()).join(", ")
    )
}

fn list(wanted: Option<&str>, scope: &Scope) -> Result<()> {
    let sets = scope.sets()?;
    let plain = |text: &str| text.to_ascii_lowercase().replace('_', "");
    let matching = |set: &MetricSet| -> Vec<String> {
        let fits = |symbol: &&String| {
            wanted.is_some_and(|wanted| {
                plain(symbol).contains(&plain(wanted))
                    || canonical_name(symbol) == canonical_name(wanted)
            })
        };
        set.metrics.iter().map(|metric| &metric.symbol).filter(fits).cloned().collect()
    };
    let rows: Vec<_> = sets
        .iter()
        .map(|(platform, set)| (platform.key, set, matching(set)))
        .filter(|row| wanted.is_none() || !row.2.is_empty())
        .collect();
    if let (Some(wanted), []) = (wanted, &rows[..]) {
        return unknown("metric like", wanted, &sets);
    }
    if scope.format == TextOrJson::Json {
        let row = |(platform, set, found): &(_, &MetricSet, Vec<String>)| json!({"platform": platform, "set": set.symbol, "name": set.name, "metrics": set.metrics.len(), "matches": found});
        return Ok(print_json(&json!({"sets": rows.iter().map(row).collect::<Vec<_>>()}))?);
    }
    let about = rows
        .iter()
        .map(|(_, set, found)| if wanted.is_some() { found.join(", ") } else { set.name.clone() });
    let about = about.map(|text| {
        if text.chars().count() > 28 {
            text.chars().take(27).chain(['…']).collect()
        } else {
            text
        }
    });
    Ok(print(grid::plain(&[
        Column::left("Platform", rows.iter().map(|row| row.0.into())),
        Column::left("Set", rows.iter().map(|row| row.1.symbol.clone())),
        Column::right("Metrics", rows.iter().map(|row| row.1.metrics.len().to_string())),
        Column::left(if wanted.is_some() { "Has" } else { "Name" }, about),
    ]))?)
}

fn show(name: &str, scope: &Scope) -> Result<()> {
    let sets = scope.sets()?;
    let has_metric = |metric: &&Metric| canonical_name(&metric.symbol) == canonical_name(name);
    let mut found: Vec<_> = sets
        .iter()
        .filter(|(_, set)| set.symbol.eq_ignore_ascii_case(name))
        .map(|(platform, set)| (platform, set, Vec::from_iter(&set.metrics)))
        .collect();
    if found.is_empty() {
        found.extend(
            sets.iter()
                .map(|(platform, set)| {
                    (platform, set, Vec::from_iter(set.metrics.iter().filter(has_metric)))
                })
                .filter(|row| !row.2.is_empty()),
        );
    }
    // The newest GPU stands for the rest.
    let Some((platform, set, metrics)) =
        found.iter().rfind(|row| row.0.key != "wcl").or(found.last())
    else {
        return unknown("set or metric", name, &sets);
    };
    if found.iter().any(|other| other.0.key != platform.key) {
        say(format!("showing {}; choose another GPU with --platform", platform.name));
    }
    if scope.format == TextOrJson::Json {
        let metrics: Vec<_> = metrics.iter().copied().map(metric_json).collect();
        return Ok(print_json(
            &json!({"platform": platform.key, "set": set.symbol, "name": set.name, "metrics": metrics}),
        )?);
    }
    print(format!("{} on {}: {}\n", set.symbol, platform.name, set.name))?;
    for metric in metrics {
        print(format!(
            "{} ({})\n{}",
            metric.symbol,
            metric.units,
            wrap("    ", 4, &metric.description)
        ))?;
    }
    Ok(())
}

pub fn run(args: &Args) -> Result<Status> {
    match &args.action {
        Action::List { metric, named_metric, scope } => {
            list(metric.as_deref().or(named_metric.as_deref()), scope)?
        }
        Action::Show { name, scope } => show(name, scope)?,
        Action::Install(args) => install::run(args)?,
    }
    Ok(Status::DONE)
}
