//! The whole server over loopback: its CPU, its delay and its bytes.

use crate::chart::{self, Bar};
use crate::load::{Load, Server};
use crate::page::{self, TARGETS, Target::*, against};
use crate::program::NO_SPINNING;
use crate::{median, rounds};

/// As many as the plain server can carry on a small machine.
const FEW: &str = "--protocol classic --players 200";

fn row(name: &str, runs: &[Load]) -> String {
    let delay = |quantile| median(runs, |run| run.figure(quantile));
    format!(
        "{name} | {:.3} | {:.0} | {:.0}, {:.0} | {:.0} | {:.0}",
        median(runs, |run| run.cores),
        median(runs, |run| run.megabytes),
        delay("/observer_ms/p50"),
        delay("/observer_ms/p99"),
        runs.iter().map(|run| run.skipped_ticks).sum::<f64>().abs(),
        runs.iter().map(Load::faults).sum::<f64>(),
    )
}

/// Microseconds of CPU for each player in each second.
fn per_player(runs: &[Load]) -> f64 {
    median(runs, |run| run.cores * 1e6 / run.figure("/players"))
}

pub fn measure_cpu() -> anyhow::Result<()> {
    let one = &format!("{NO_SPINNING} +S 1");
    let compact = |flags: &str, backend: &str, players: usize| {
        rounds(|| Server::nearcast(flags, backend)?.load(&format!("--players {players}")))
    };
    let classic = |args: &str| rounds(|| Server::nearcast(NO_SPINNING, "nif")?.load(args));
    let plain = |writes: &str| rounds(|| Server::plain(NO_SPINNING, writes)?.load(FEW));
    let runs = [
        ("compact, 2,500", compact(NO_SPINNING, "nif", 2500)?),
        ("compact, 5,000", compact(NO_SPINNING, "nif", 5000)?),
        ("compact, 5,000, on the port", compact(NO_SPINNING, "port", 5000)?),
        ("compact, 5,000, on a node", compact(NO_SPINNING, "node", 5000)?),
        ("compact, 5,000, one scheduler", compact(one, "nif", 5000)?),
        ("compact, 2,500, schedulers spin", compact("", "nif", 2500)?),
        ("compact, 10,000", compact(NO_SPINNING, "nif", 10_000)?),
        ("classic, 200", classic(FEW)?),
        ("classic, 2,500", classic("--protocol classic --players 2500")?),
        ("plain Elixir, 200", plain(":at_once")?),
        ("plain Elixir, 200, buffered", plain(":buffered")?),
    ];
    let header =
        "server, players | cores | MB | command to observer, ms: p50, p99 | skipped ticks | faults";
    page::table("server", header, &runs.each_ref().map(|(name, runs)| row(name, runs)))?;

    let [_, nif, port, .., full, classic, many, at_once, buffered] =
        runs.each_ref().map(|(_, runs)| &runs[..]);
    let cores = |runs: &[Load]| median(runs, |run| run.cores);
    let targets = [
        against(
            "Classic: less CPU than plain Elixir",
            cores(at_once) / cores(classic),
            "×",
            AtLeast(20.0),
        ),
        against("The port's CPU against the NIF's", cores(port) / cores(nif), "×", AtMost(1.5)),
        against("10,000 compact players: cores", cores(full), "", AtMost(1.0)),
        against(
            "10,000 compact players: p99 to observers",
            median(full, |run| run.figure("/observer_ms/p99")),
            " ms",
            AtMost(200.0),
        ),
    ];
    page::table("server targets", TARGETS, &targets)?;

    let hollow = plain(":hollow")?;
    let cost = |(name, runs): (&str, &[Load])| {
        let (own, plain) = (per_player(runs), per_player(at_once));
        format!("{name} | {own:.0} | {:.1}×", plain / own)
    };
    let costs = [
        ("Nearcast, 200", classic),
        ("Nearcast, 2,500", many),
        ("the hollow server, 200", &hollow),
    ];
    let header = "classic server, players | µs per player per second | below plain Elixir";
    page::table("classic", header, &costs.map(cost))?;

    let bar = |label: &str, runs: &[Load], ours| Bar {
        label: label.into(),
        value: per_player(runs),
        ours,
    };
    let bars = vec![
        bar("Nearcast, compact, 5,000", nif, true),
        bar("Nearcast, classic, 2,500", many, true),
        bar("Nearcast, classic, 200", classic, true),
        bar("plain Elixir, buffered, 200", buffered, false),
        bar("plain Elixir, 200", at_once, false),
    ];
    chart::bars("server", "µs", &[("CPU per player per second".into(), bars)])
}

pub fn measure_bytes() -> anyhow::Result<()> {
    let mut rows = Vec::new();
    for layout in ["field", "towns"] {
        let run = |protocol: &str| {
            let line = "--players 1000 --latency-ms 200 --jitter-ms 50";
            Server::nearcast("", "nif")?
                .load(&format!("{line} --layout {layout} --protocol {protocol}"))
        };
        let (classic, compact) = (run("classic")?, run("compact")?);
        let [more, fewer] =
            [&classic, &compact].map(|run| run.figure("/bytes_per_player_per_second"));
        let error = |run: &Load| {
            format!(
                "{:.0}, {:.0}",
                run.figure("/observer_error/p50"),
                run.figure("/observer_error/p99")
            )
        };
        rows.push(format!(
            "{layout} | {more:.0} | {fewer:.0} | {:.0}× | {} | {} | {} | {}",
            more / fewer,
            error(&classic),
            error(&compact),
            compact.figure("/corrections"),
            classic.faults() + compact.faults(),
        ));
    }
    let header = "crowd | classic, B/s | compact, B/s | fewer | classic error: p50, p99 | compact error: p50, p99 | corrections | faults";
    page::table("bytes", header, &rows)
}
