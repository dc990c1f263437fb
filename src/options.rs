//! Options that several commands share.

use std::time::Duration;

use anyhow::Result;
use gputrace_query::roofline::Assumptions;
use gputrace_query::{Filter, Metrics, Session};
use gputrace_trace::TimeRange;

use crate::Usage;

pub fn duration(text: &str) -> Result<Duration, String> {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    let parsed = humantime::parse_duration(text.trim()).ok().filter(|duration| *duration < CENTURY);
    parsed.ok_or_else(|| {
        "expected a length of time with its unit, such as 100us, 50ms or 1.5s".into()
    })
}

#[cfg(target_os = "linux")]
pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "it must be more than 0".into())
}

fn positive(text: &str) -> Result<f64, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or_else(|| "expected a positive number".into())
}

fn flops(text: &str) -> Result<(String, f64), String> {
    let (name, count) =
        text.rsplit_once('=').ok_or("expected KERNEL=NUMBER, such as VectorAdd=1e6")?;
    Ok((name.trim().into(), positive(count)?))
}

/// For commands whose result is not rows.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum TextOrJson {
    #[value(alias = "table")]
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Filters {
    /// Only this kernel: its name, a template argument such as AddFunctor, or a glob
    #[arg(short, long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// Only from this long after the start of the trace
    #[arg(long, value_name = "TIME", value_parser = duration)]
    from: Option<Duration>,
    /// Only up to this long after the start of the trace
    #[arg(long, value_name = "TIME", value_parser = duration)]
    to: Option<Duration>,
    /// Also the ranges that runtimes such as TBB mark for themselves
    #[arg(long)]
    internal_ranges: bool,
}

impl Filters {
    pub fn resolve(&self, session: &Session) -> Result<Filter> {
        let at = |offset: Duration| session.time().start.saturating_add(offset.as_nanos() as u64);
        let time = TimeRange {
            start: self.from.filter(|from| !from.is_zero()).map_or(0, at),
            end: self.to.map_or(u64::MAX, at),
        };
        if self.to.is_some_and(|to| to <= self.from.unwrap_or_default()) {
            return Err(Usage("--to must be later than --from".into()).into());
        }
        if time.start > session.time().end {
            crate::terminal::say(format!(
                "the trace ends after {}, before --from",
                gputrace_convert::words::duration(session.time().ns())
            ));
        }
        Ok(Filter { time, kernel: self.kernel.clone(), internal_ranges: self.internal_ranges })
    }
}

#[derive(clap::Args)]
pub struct MetricChoice {
    /// Only these metrics, by any GPU generation's names for them; "all" for every one
    #[arg(short, long, value_name = "A,B", value_delimiter = ',')]
    pub metrics: Vec<String>,
}

impl MetricChoice {
    pub fn resolve(&self, session: &Session, default: fn(&Session) -> Metrics) -> Result<Metrics> {
        Ok(match &self.metrics[..] {
            [] => default(session),
            [all] if all.eq_ignore_ascii_case("all") => Metrics::all(session),
            names => Metrics::named(session, names)?,
        })
    }
}

#[derive(clap::Args)]
pub struct RoofOptions {
    /// This GPU's memory bandwidth in GB/s [default: the model's fastest usual memory]
    #[arg(long, value_name = "GB/S", value_parser = positive)]
    memory_bandwidth: Option<f64>,
    /// Floating-point operations in one launch of a kernel; may be repeated
    #[arg(long, value_name = "KERNEL=NUMBER", value_parser = flops)]
    flops: Vec<(String, f64)>,
}

impl RoofOptions {
    /// A misspelt kernel is an error, not a dot that is silently missing.
    pub fn resolve(&self, session: &Session) -> Result<Assumptions> {
        for (name, _) in &self.flops {
            gputrace_query::Selection::scan(
                session,
                &Filter { kernel: Some(name.clone()), ..Filter::default() },
            )?;
        }
        Ok(Assumptions { memory_gb_s: self.memory_bandwidth, flops: self.flops.clone() })
    }
}
