//! Where Intel's metric definitions are kept, and choosing a set from them.

use std::path::PathBuf;

use anyhow::{Result, bail};
use gputrace_hardware::{Catalog, MetricSet, Platform, basic_set};
use gputrace_query::names::nearest;

pub fn folder() -> PathBuf {
    if let Some(folder) =
        std::env::var_os("GPUTRACE_METRICS_DIR").filter(|folder| !folder.is_empty())
    {
        return folder.into();
    }
    let own = dirs::data_dir().unwrap_or_default().join("gputrace/metrics");
    // Under sudo, the sets that the user installed are the ones that they mean.
    #[cfg(target_os = "linux")]
    if let Some(user) = gputrace_record::User::behind_sudo()
        && let Some(theirs) = user
            .home()
            .map(|home| home.join(".local/share/gputrace/metrics"))
            .filter(|theirs| theirs.is_dir() && !own.exists())
    {
        return theirs;
    }
    own
}

pub fn catalog() -> Catalog {
    Catalog::scan(&folder())
}

pub fn how_to_install(platform_key: &str) -> String {
    format!(
        "Get Intel's sets with `gputrace metrics install --platform {platform_key}`, or point \
         GPUTRACE_METRICS_DIR at a folder of them"
    )
}

/// A set by its symbol, in any letter case. `Basic` needs no files.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only recording needs it"))]
pub fn find_set(platform: &Platform, name: &str) -> Result<MetricSet> {
    if name.eq_ignore_ascii_case("Basic") {
        return Ok(basic_set(platform));
    }
    let catalog = catalog();
    let mut sets = catalog.sets(platform)?;
    match sets.iter().position(|set| set.symbol.eq_ignore_ascii_case(name)) {
        Some(index) => Ok(sets.swap_remove(index)),
        None if platform.definitions.is_empty() => {
            bail!("Intel publishes no metric sets for {}, so there is only Basic", platform.name)
        }
        None if !catalog.covers(platform) => {
            bail!("the metric set {name} is not built in. {}", how_to_install(platform.key))
        }
        None => {
            let near = nearest(name, sets.iter().map(|set| set.symbol.as_str())).join(", ");
            bail!("{} has no metric set {name}; the nearest are: {near}", platform.name)
        }
    }
}
