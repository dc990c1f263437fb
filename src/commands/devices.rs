use std::time::Duration;

use anyhow::{Result, anyhow};
use gputrace_hardware::basic_set;
use gputrace_record::{Adapter, Gpu, Refusal, Stream};
use serde_json::json;

use crate::options::TextOrJson;
use crate::terminal::{print, print_json, wrap};
use crate::{Status, remedy};

/// List this machine's GPUs, and whether their counters work
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace devices")]
pub struct Args {
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: TextOrJson,
}

#[derive(clap::Args)]
pub struct DeviceChoice {
    /// One GPU: 0000:00:02.0, 00:02.0, Advisor's 0:0:2.0, a number from `gputrace devices`, or a
    /// /dev/dri path [default: every Intel GPU]
    #[arg(long, visible_alias = "target-gpu")]
    pub device: Option<String>,
}

impl DeviceChoice {
    pub fn resolve(&self) -> Result<Vec<Adapter>> {
        let all = Adapter::all();
        let Some(text) = &self.device else {
            return Ok(all.into_iter().filter(Adapter::is_intel).collect());
        };
        let choices: String = all
            .iter()
            .map(|adapter| {
                format!("\n  {}  {}  {}", adapter.number, adapter.address, adapter.name())
            })
            .collect();
        let choices = if all.is_empty() {
            "This machine shows no GPU.".into()
        } else {
            format!("The choices are:{choices}")
        };
        match Adapter::choose(&all, text) {
            Ok(adapter) if adapter.is_intel() => Ok(vec![adapter.clone()]),
            Ok(adapter) => {
                Err(anyhow!("--device {text} is not an Intel GPU: {}. {choices}", adapter.name()))
            }
            Err(error) => Err(anyhow!("--device {text} {error}. {choices}")),
        }
    }
}

/// Starts the stream that a plain `record` would.
pub fn try_stream(gpu: Gpu) -> Result<Stream, Refusal> {
    let set = basic_set(gpu.platform());
    gpu.start(set, Duration::from_micros(100))
}

pub fn run(args: &Args) -> Result<Status> {
    let (mut rows, mut blocks) = (Vec::new(), Vec::new());
    for adapter in Adapter::all() {
        let gpu = adapter.is_intel().then(|| Gpu::open(&adapter));
        let (engines, eus) = gpu
            .iter()
            .flatten()
            .map(|gpu| (gpu.engines(), gpu.device().topology.eus()))
            .next()
            .unzip();
        let tried = gpu.map(|gpu| gpu.and_then(try_stream).map(drop));
        let nodes: Vec<_> = adapter.nodes().iter().map(|node| node.display().to_string()).collect();
        let problem = match &tried {
            None => Some("it is not an Intel GPU".into()),
            Some(tried) => {
                tried.as_ref().err().map(|refusal| format!("{refusal}. {}", remedy::of(refusal)))
            }
        };
        let mut lines =
            vec![format!("{}  {}  {}", adapter.number, adapter.address, adapter.name())];
        let mut fact =
            |name: &str, text: String| lines.push(wrap(&format!("   {name:10}"), 13, &text));
        fact("Driver", adapter.driver.clone().unwrap_or("none".into()));
        fact("Nodes", nodes.join(", "));
        if let Some((engines, eus)) = engines.as_ref().zip(eus) {
            fact(
                "Engines",
                format!(
                    "{}; {eus} EUs",
                    Vec::from_iter(engines.iter().map(|(name, count)| format!("{count} {name}")))
                        .join(", ")
                ),
            );
        }
        fact("Counters", problem.as_ref().map_or("yes".into(), |problem| format!("no: {problem}")));
        blocks.push(lines.join("\n"));
        rows.push(json!({
            "number": adapter.number, "pci_address": adapter.address, "name": adapter.name(), "pci_id": format!("{:#06x}", adapter.pci_id),
            "driver": adapter.driver, "nodes": nodes, "eus": eus, "counters": problem.is_none(), "problem": problem,
            "engines": engines.map(|engines| engines.into_iter().map(|(name, count)| (name.to_owned(), count.into())).collect::<serde_json::Map<_, _>>()),
        }));
    }
    match args.format {
        TextOrJson::Json => print_json(&json!({"devices": rows}))?,
        TextOrJson::Text if rows.is_empty() => {
            print("No GPU was found. `gputrace doctor` looks for the reason.")?
        }
        TextOrJson::Text => print(blocks.join("\n\n"))?,
    }
    Ok(Status::DONE)
}
