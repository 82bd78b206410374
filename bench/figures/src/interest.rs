//! The Rust-only harness on the standard crowds. Each run has a process of its own.

use nearcast_bench::harness::Report;

use crate::chart::{self, Bar};
use crate::page::{self, TARGETS, Target::*, against};
use crate::{median, program, rounds};

const FIELD: &str = "--players 100000";
const CONTENDERS: [&str; 4] = ["nearcast", "grid", "kiddo", "rstar"];

pub fn run(args: &str) -> anyhow::Result<Report> {
    let mut harness = program::sibling("nearcast-bench", &format!("--json {args}"))?;
    Ok(serde_json::from_str(&program::output(&mut harness)?)?)
}

fn alone(args: &str) -> anyhow::Result<Report> {
    run(&format!("--no-baselines {args}"))
}

/// Nearcast alone on `field` with 100,000, changed by `args`.
pub fn changed(args: &str) -> anyhow::Result<Report> {
    alone(&format!("{FIELD} {args}"))
}

pub fn own(report: &Report) -> f64 {
    report.interest_ms["nearcast"]
}

pub fn measure() -> anyhow::Result<()> {
    let mut targets = against_baselines()?;
    targets.extend(against_itself()?);
    page::table("interest targets", TARGETS, &targets)
}

fn against_baselines() -> anyhow::Result<Vec<String>> {
    let (mut rows, mut panels, mut targets) = (Vec::new(), Vec::new(), Vec::new());
    for (name, args, over_kiddo, over_best) in [
        ("field, 10,000", "--players 10000", 5.0, None),
        ("field, 100,000", FIELD, 15.0, Some(6.0)),
        ("towns, 20,000", "--crowd towns --players 20000", 15.0, Some(6.0)),
        ("siege, 2,000", "--crowd siege", 20.0, None),
    ] {
        let runs = rounds(|| run(args))?;
        let ms = CONTENDERS.map(|contender| median(&runs, |run| run.interest_ms[contender]));
        let (tick, memory) =
            (median(&runs, |run| run.tick_ms), median(&runs, |run| run.memory_per_entity));
        let times = ms.map(|ms| format!("{ms:.1}")).join(" | ");
        rows.push(format!(
            "{name} | {:.0} | {times} | {tick:.1} | {memory:.0}",
            runs[0].mean_in_view
        ));
        let bar = |(label, value): (&str, f64)| Bar {
            label: label.into(),
            value,
            ours: label == "nearcast",
        };
        panels.push((name.to_owned(), CONTENDERS.into_iter().zip(ms).map(bar).collect()));

        let best = |run: &Report| {
            CONTENDERS[1..].iter().map(|&other| run.interest_ms[other]).fold(f64::MAX, f64::min)
        };
        let lead = median(&runs, |run| run.interest_ms["kiddo"] / own(run));
        targets.push(against(
            &format!("{name}: faster than kiddo"),
            lead,
            "×",
            AtLeast(over_kiddo),
        ));
        targets.extend(over_best.map(|bound| {
            let lead = median(&runs, |run| best(run) / own(run));
            against(&format!("{name}: faster than the best baseline"), lead, "×", AtLeast(bound))
        }));
        let worst = median(&runs, |run| run.worst_interest_ms / own(run));
        targets.push(against(
            &format!("{name}: worst tick against the mean"),
            worst,
            "×",
            AtMost(2.0),
        ));
    }
    let header =
        format!("crowd | in view | {} | whole tick | bytes per entity", CONTENDERS.join(" | "));
    page::table("interest", &header, &rows)?;
    chart::bars("interest", "ms", &panels)?;
    Ok(targets)
}

fn against_itself() -> anyhow::Result<Vec<String>> {
    // Each is run next to the plain crowd, since a machine's speed wanders.
    let beside =
        |other: &dyn Fn() -> anyhow::Result<Report>| rounds(|| Ok((changed("")?, other()?)));
    let cost = |pairs: &[(Report, Report)]| median(pairs, |(plain, other)| own(other) / own(plain));
    let twist =
        |twist: &str| beside(&|| changed(&format!("--twist {twist}"))).map(|pairs| cost(&pairs));

    let huge = beside(&|| alone("--players 1000000"))?;
    let small = rounds(|| {
        Ok([alone("--players 10000")?, changed("")?, alone("--players 10000 --scenes 10")?])
    })?;
    let times = [0, 1, 2].map(|index| {
        let ms = median(&small, |runs| own(&runs[index]));
        format!("{ms:.1} ms, {:.1}×", median(&small, |runs| own(&runs[index]) / own(&runs[0])))
    });
    let header = "one scene of 10,000 | one of 100,000 | ten of 10,000";
    page::table("scaling", header, &[times.join(" | ")])?;

    let sieges = [alone("--crowd siege")?, alone("--crowd siege --max-visible 100")?];
    let siege = |(limit, run): (&str, &Report)| {
        format!("{limit} | {:.0} | {:.1}", run.bytes_per_player_per_second, run.tick_ms)
    };
    let rows: Vec<String> = ["none", "100"].into_iter().zip(&sieges).map(siege).collect();
    page::table(
        "max visible",
        "`max_visible` | bytes per player per second | whole tick, ms",
        &rows,
    )?;

    Ok(vec![
        against("Everybody still, against moving", 100.0 * twist("still")?, "%", AtMost(5.0)),
        against("1% jump across the map each tick", twist("jumpers")?, "×", AtMost(2.0)),
        against("One is 100× as fast as the rest", twist("sprinter")?, "×", AtMost(2.0)),
        against(
            "From 10,000 to 100,000",
            median(&small, |[small, large, _]| own(large) / own(small)),
            "×",
            AtMost(13.0),
        ),
        against("From 100,000 to 1,000,000", cost(&huge), "×", AtMost(13.0)),
        against(
            "Memory per entity, at 1,000,000",
            median(&huge, |pair| pair.1.memory_per_entity),
            " B",
            AtMost(2048.0),
        ),
    ])
}
