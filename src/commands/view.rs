use std::io::Seek;
use std::net::Ipv4Addr;

use anyhow::{Context, Result, anyhow};
use gputrace_convert::export::Format;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use tiny_http::{Header, Method, Response, Server};

use super::to_perfetto::Content;
use crate::output::{OutputOptions, inputs_of, named_after};
use crate::terminal::{print, say};
use crate::{Status, input};

/// Open a trace in Perfetto's UI, which runs in your browser
///
/// The trace is served once, on the loopback address only. It is not uploaded.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace view trace-1.gputrace")]
pub struct Args {
    #[command(flatten)]
    content: Content,
    /// Only print the address
    #[arg(long)]
    no_browser: bool,
    /// Where Perfetto's UI is
    #[arg(long, value_name = "URL", default_value = "https://ui.perfetto.dev")]
    ui: String,
    /// The loopback port. The public UI can only reach the default one
    #[arg(long, default_value_t = 9001)]
    port: u16,
}

fn address(ui: &str, port: u16, path: &str) -> String {
    let commands = json!([
        {"id": "dev.perfetto.PinTracksByRegex", "args": ["^(Queue .*|Frames .*|Triggers|Losses|GpuBusy|GPU_BUSY|(Eu|Xve)(Active|Stall)|XVE_(ACTIVE|STALL))$"]},
        {"id": "dev.perfetto.ExpandTracksByRegex", "args": ["^GPU", "path"]},
    ]);
    let commands = commands.to_string();
    format!(
        "{ui}/#!/?url=http://127.0.0.1:{port}{path}&referrer=gputrace&startupCommands={}",
        utf8_percent_encode(&commands, NON_ALPHANUMERIC)
    )
}

/// Over SSH or without a display, an opener would start a text browser or nothing.
fn has_browser() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !is_set("SSH_CONNECTION")
        && (!cfg!(target_os = "linux") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY"))
}

pub fn run(args: &Args) -> Result<Status> {
    let (session, ui) = (input::open(&args.content.files)?, args.ui.trim_end_matches('/'));
    let server = match Server::http((Ipv4Addr::LOCALHOST, args.port)) {
        Ok(server) => server,
        Err(error) => {
            let (inputs, options) =
                (inputs_of(&session), OutputOptions { output: None, force: false });
            say(format!(
                "cannot listen on port {}: {error}. Another viewer or trace processor may have it",
                args.port
            ));
            let ((), path) = options.write(named_after(inputs[0], "pftrace"), &inputs, |out| {
                args.content.write(&session, Format::Perfetto, out)
            })?;
            print(format!("Open {} by hand at {ui}", path.unwrap_or_default().display()))?;
            return Ok(input::conclude(session.traces()));
        }
    };
    let mut file = tempfile::tempfile().context("cannot make a temporary file")?;
    args.content.write(&session, Format::Perfetto, &mut file)?;
    let status = input::conclude(session.traces());
    // Other users of this machine can reach the port too, but cannot guess the name.
    let path = format!(
        "/{:016x}.pftrace",
        std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0)
    );
    let port = server.server_addr().to_ip().map_or(args.port, |address| address.port());
    let url = address(ui, port, &path);
    if args.no_browser || !has_browser() || open::that_detached(&url).is_err() {
        say(format!(
            "open this address in a browser. From another machine, first run `ssh -L \
             {port}:127.0.0.1:{port} HOST` there:"
        ));
    }
    print(&url)?;
    say("waiting for the browser to fetch the trace; allow it if it asks, or press Ctrl-C to \
         give up");
    let origin = ui.split('/').take(3).collect::<Vec<_>>().join("/");
    let header = |name: &str, value: &str| {
        Header::from_bytes(name, value).map_err(|()| anyhow!("{value} is not a valid address"))
    };
    let allow = header("Access-Control-Allow-Origin", &origin)?;
    for request in server.incoming_requests() {
        if *request.method() != Method::Get || request.url() != path {
            let _ = request.respond(Response::empty(404).with_header(allow.clone()));
            continue;
        }
        file.rewind()?;
        let response = Response::from_file(file.try_clone()?).with_chunked_threshold(usize::MAX);
        if request
            .respond(
                response
                    .with_header(allow.clone())
                    .with_header(header("Cache-Control", "no-cache")?),
            )
            .is_ok()
        {
            break;
        }
    }
    Ok(status)
}
