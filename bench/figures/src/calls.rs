//! `Nearcast.CoordinateSystem` as Elixir sees it, on each backend.

use std::collections::HashMap;

use nearcast_bench::harness::Report;

use crate::page::{self, TARGETS, Target::*, against};
use crate::program::{self, NODE, Running};
use crate::{interest, median, nine_rounds, rounds};

fn run(backend: &str, items: usize) -> anyhow::Result<HashMap<String, f64>> {
    let flags = "-name calls@127.0.0.1 -dist_listen false";
    let mut mix = program::mix(
        if backend.contains(NODE) { flags } else { "" },
        "run -r ../bench/beam/calls.ex -e",
    );
    Ok(program::numbers(&program::output(mix.arg(format!("Bench.Calls.run({backend}, {items})")))?))
}

pub fn measure() -> anyhow::Result<()> {
    let (_node, node) = (Running::node()?, format!("{{:node, :\"{NODE}\"}}"));
    let mut rows = Vec::new();
    for (name, backend, items) in [
        ("NIF, 1,000 items", ":nif", 1000),
        ("NIF, 10,000", ":nif", 10_000),
        ("NIF, 100,000", ":nif", 100_000),
        ("NIF, 1,000,000", ":nif", 1_000_000),
        ("port, 10,000", ":port", 10_000),
        ("node, 10,000", &node, 10_000),
    ] {
        let runs = rounds(|| run(backend, items))?;
        let times = ["call", "update", "query"]
            .map(|call| format!("{:.2}", median(&runs, |run| run[call])));
        rows.push(format!("{name} | {}", times.join(" | ")));
    }
    page::table("calls", "backend | a call that does nothing | update | query", &rows)?;

    let runs = nine_rounds(|| {
        let Report { interest_ms, players, .. } = interest::run("--players 10000")?;
        Ok((run(":nif", players)?, interest_ms["kiddo"] * 1000.0 / players as f64))
    })?;
    let cost =
        median(&runs, |(us, kiddo)| (us["update"] + us["query"]) / (kiddo + 2.0 * us["call"]));
    let readers = median(&runs, |(us, _)| us["query"] / us["query_by_two"]);
    let rows = [
        against(
            "Update and query 10,000, against the kiddo baseline plus two empty calls each",
            cost,
            "×",
            AtMost(1.0),
        ),
        against("Two readers: faster than one", readers, "×", AtLeast(1.5)),
    ];
    page::table("call targets", TARGETS, &rows)
}
