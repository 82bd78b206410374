//! The Rust-only harness.

use clap::Parser;
use nearcast_bench::harness::{self, Options};

/// Times interest management on a standard crowd, beside three baselines, and checks that all agree
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn main() -> anyhow::Result<()> {
    let Arguments { options, json } = Arguments::parse();
    let report = harness::run(&options)?;
    println!("{}", if json { serde_json::to_string(&report)? } else { report.to_string() });
    Ok(())
}
