use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::Status;
use crate::cli::Cli;

/// Write a man page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace manual ~/.local/share/man/man1")]
pub struct Args {
    folder: PathBuf,
}

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gputrace completions bash > \
                        ~/.local/share/bash-completion/completions/gputrace")]
pub struct CompletionArgs {
    #[arg(value_enum)]
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<Status> {
    let written = std::fs::create_dir_all(&args.folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &args.folder));
    written.with_context(|| format!("cannot write man pages to {}", args.folder.display()))?;
    Ok(Status::DONE)
}

pub fn completions(args: &CompletionArgs) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "gputrace", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Status::DONE)
}
