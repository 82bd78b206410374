//! What the bots count, and how they say it.

use std::fmt;

use hdrhistogram::Histogram;
use nearcast_core::Cid;
use nearcast_crowd::Layout;
use serde::Serialize;

use super::{Options, Protocol};

/// Of each kind of fault, this many are spelt out on stderr. All are counted.
const SHOWN: u64 = 100;
const STEPS_PER_UNIT: f64 = 100.0;

pub struct Faults {
    label: &'static str,
    count: u64,
}

impl Faults {
    pub fn note(&mut self, cid: Cid, what: &str) {
        self.count += 1;
        if self.count <= SHOWN {
            eprintln!("{}: bot {}: {what}", self.label, cid.0);
        }
    }

    pub fn is_none(&self) -> bool {
        self.count == 0
    }
}

pub struct Tally {
    /// Rates and delays count only while this is set. Faults always do.
    pub measuring: bool,
    bytes: u64,
    answers: Histogram<u64>,
    observations: Histogram<u64>,
    errors: Histogram<u64>,
    pub corrections: u64,
    pub refused: u64,
    pub ghosts: Faults,
    pub missing: Faults,
    pub out_of_order: Faults,
    pub dropped: Faults,
}

impl Tally {
    pub fn new() -> Tally {
        let histogram = || Histogram::new_with_max(1 << 40, 3).expect("the bounds are valid");
        let faults = |label| Faults { label, count: 0 };
        Tally {
            measuring: false,
            bytes: 0,
            answers: histogram(),
            observations: histogram(),
            errors: histogram(),
            corrections: 0,
            refused: 0,
            ghosts: faults("ghost"),
            missing: faults("missing"),
            out_of_order: faults("out of order"),
            dropped: faults("dropped"),
        }
    }

    pub fn count_bytes(&mut self, len: usize) {
        self.bytes += if self.measuring { len as u64 } else { 0 };
    }

    pub fn answered(&mut self, after_ms: Option<i64>, refused: bool) {
        self.refused += u64::from(refused);
        after_ms
            .filter(|_| self.measuring)
            .into_iter()
            .for_each(|ms| self.answers.saturating_record(ms as u64));
    }

    pub fn observed(&mut self, after_ms: i64) {
        if self.measuring {
            self.observations.saturating_record(after_ms as u64);
        }
    }

    pub fn erred(&mut self, distance: f64) {
        self.errors.saturating_record((distance * STEPS_PER_UNIT) as u64);
    }

    pub fn progress(&self, players: u32, seconds: i64) -> String {
        let faults =
            self.ghosts.count + self.missing.count + self.out_of_order.count + self.dropped.count;
        let rate = self.bytes / u64::from(players) / seconds as u64;
        format!(
            "{players} players, {} commands answered, {rate} B/s each, {faults} faults",
            self.answers.len()
        )
    }
}

#[derive(Serialize)]
struct Spread {
    p50: f64,
    p99: f64,
}

impl Spread {
    fn new(histogram: &Histogram<u64>, steps: f64) -> Spread {
        let at = |quantile| histogram.value_at_quantile(quantile) as f64 / steps;
        Spread { p50: at(0.5), p99: at(0.99) }
    }
}

#[derive(Serialize)]
pub struct Report {
    players: u32,
    seconds: f64,
    layout: Layout,
    protocol: Protocol,
    bytes_per_player_per_second: f64,
    commands: u64,
    answer_ms: Spread,
    observer_ms: Spread,
    /// From where an observer draws somebody to where that one draws itself, in units.
    observer_error: Spread,
    corrections: u64,
    refused: u64,
    ghosts: u64,
    missing: u64,
    out_of_order: u64,
    dropped: u64,
}

impl Report {
    pub fn new(options: &Options, tally: &Tally, seconds: f64) -> Report {
        Report {
            players: options.players,
            seconds,
            layout: options.layout,
            protocol: options.protocol,
            bytes_per_player_per_second: tally.bytes as f64 / f64::from(options.players) / seconds,
            commands: tally.answers.len(),
            answer_ms: Spread::new(&tally.answers, 1.0),
            observer_ms: Spread::new(&tally.observations, 1.0),
            observer_error: Spread::new(&tally.errors, STEPS_PER_UNIT),
            corrections: tally.corrections,
            refused: tally.refused,
            ghosts: tally.ghosts.count,
            missing: tally.missing.count,
            out_of_order: tally.out_of_order.count,
            dropped: tally.dropped.count,
        }
    }

    pub fn is_clean(&self) -> bool {
        self.ghosts + self.missing + self.out_of_order + self.dropped == 0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "{} players, {:?}, {:?}, {:.0} s",
            self.players, self.layout, self.protocol, self.seconds
        )?;
        writeln!(out, "  bytes per player per second  {:.0}", self.bytes_per_player_per_second)?;
        let spreads = [
            ("command to its answer", &self.answer_ms, "ms"),
            ("command to its observers", &self.observer_ms, "ms"),
            ("observers' error", &self.observer_error, "units"),
        ];
        for (label, Spread { p50, p99 }, unit) in spreads {
            writeln!(out, "  {label:28} p50 {p50:.0}, p99 {p99:.0} {unit}")?;
        }
        writeln!(out, "  corrections {}, refused {}", self.corrections, self.refused)?;
        let Report { ghosts, missing, out_of_order, dropped, .. } = self;
        write!(
            out,
            "  ghosts {ghosts}, missing {missing}, out of order {out_of_order}, dropped {dropped}"
        )
    }
}
