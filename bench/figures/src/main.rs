//! Measures every figure of docs/performance.md, and rewrites its tables and charts.
//! `scripts/figures` builds what this runs.

mod calls;
mod chart;
mod interest;
mod load;
mod page;
mod paths;
mod program;
mod server;
mod threads;
mod writes;

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Interest,
    Threads,
    Calls,
    Server,
    Writes,
    Bytes,
    Paths,
}

/// Measures the figures of docs/performance.md, and rewrites its tables and charts
#[derive(Parser)]
struct Arguments {
    /// [default: all, which takes one to two hours]
    parts: Vec<Part>,
}

fn main() -> anyhow::Result<()> {
    let Arguments { parts } = Arguments::parse();
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))?;
    page::put("machine", &program::machine()?)?;
    for part in
        Part::value_variants().iter().filter(|part| parts.is_empty() || parts.contains(part))
    {
        match part {
            Part::Interest => interest::measure()?,
            Part::Threads => threads::measure()?,
            Part::Calls => calls::measure()?,
            Part::Server => server::measure_cpu()?,
            Part::Writes => writes::measure()?,
            Part::Bytes => server::measure_bytes()?,
            Part::Paths => paths::draw()?,
        }
    }
    Ok(())
}

/// How often a figure is measured. The median is published.
const ROUNDS: usize = 3;

fn rounds<T>(measure: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<Vec<T>> {
    std::iter::repeat_with(measure).take(ROUNDS).collect()
}

/// For a ratio whose sides are separate runs, between which a machine's speed wanders.
fn nine_rounds<T>(mut measure: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<Vec<T>> {
    Ok(rounds(|| rounds(&mut measure))?.into_iter().flatten().collect())
}

fn median<T>(rounds: &[T], figure: impl Fn(&T) -> f64) -> f64 {
    let mut figures: Vec<f64> = rounds.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
