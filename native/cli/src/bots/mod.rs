//! A crowd of real clients that knows where all its members are, and so can tell when the server
//! is wrong.

mod audit;
mod classic;
mod compact;
mod report;
mod socket;
mod swarm;
mod voice;

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use clap::value_parser;
use nearcast_client::TcpClient;
use nearcast_crowd::Layout;

use audit::{Audit, Sight};
use swarm::Swarm;

/// How long the server gets to be right about a crowd that has stopped.
const SETTLE_MS: i64 = 8000;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Protocol {
    Classic,
    Compact,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:29000")]
    connect: String,
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=100_000))]
    players: u32,
    /// How long to measure, once all have entered
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..=86_400))]
    seconds: u32,
    /// The bots jump to their places if the server has --trust-clients. If not, they set off from
    /// where it puts them
    #[arg(long, value_enum, default_value_t = Layout::Field)]
    layout: Layout,
    #[arg(long, value_enum, default_value_t = Protocol::Compact)]
    protocol: Protocol,
    /// A round trip to add
    #[arg(long, default_value_t = 0, value_parser = value_parser!(u32).range(..=5000))]
    latency_ms: u32,
    /// The round trip varies by up to this much, either way
    #[arg(long, default_value_t = 0, value_parser = value_parser!(u32).range(..=5000))]
    jitter_ms: u32,
    /// The bots take the cids from this one up
    #[arg(long, default_value_t = 1_000_000, allow_negative_numbers = true)]
    first_cid: i32,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Allow a server of yours that is not on loopback
    #[arg(long)]
    allow_remote: bool,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

/// Returns whether the server was right.
pub fn run(options: &Options) -> anyhow::Result<bool> {
    let address = resolve(options)?;
    let files = u64::from(options.players) + 64;
    ensure!(
        rlimit::increase_nofile_limit(files)? >= files,
        "{files} open files are needed: raise `ulimit -n`"
    );
    let sight = scout(address, options);
    if !sight.trusting {
        eprintln!(
            "The server has no --trust-clients, so the bots set off from where it puts them."
        );
    }
    let mut swarm = Swarm::new(options, address, sight)?;
    swarm.enter()?;
    let mut audit = Audit::new(sight, options);
    swarm.run_until(swarm.now() + 1000 + 2 * i64::from(options.latency_ms))?;

    let started = swarm.start_measuring();
    for second in 1..=i64::from(options.seconds) {
        for tenth in 1..=10 {
            swarm.run_until(started + (second - 1) * 1000 + tenth * 100)?;
            audit.spot_check(&mut swarm);
        }
        eprintln!("{second} s: {}", swarm.tally.progress(options.players, second));
    }
    let seconds = swarm.stop_measuring(started);

    // Everybody stands, and then half leave. Each time, every view must come to be exact.
    swarm.halt()?;
    settle(&mut swarm, &mut audit)?;
    swarm.dismiss(|index| index % 2 == 1)?;
    settle(&mut swarm, &mut audit)?;
    swarm.dismiss(|_| true)?;

    let report = report::Report::new(options, &swarm.tally, seconds);
    println!("{}", if options.json { serde_json::to_string(&report)? } else { report.to_string() });
    Ok(report.is_clean())
}

fn settle(swarm: &mut Swarm, audit: &mut Audit) -> anyhow::Result<()> {
    let deadline = swarm.now() + SETTLE_MS;
    loop {
        swarm.run_until(swarm.now() + 300)?;
        let faults = audit.full_check(swarm);
        if (faults.is_empty() && swarm.is_answered()) || swarm.now() > deadline {
            faults.into_iter().for_each(|fault| audit.report(swarm, fault));
            swarm.count_unanswered();
            return Ok(());
        }
    }
}

fn resolve(options: &Options) -> anyhow::Result<SocketAddr> {
    let addresses = options
        .connect
        .to_socket_addrs()
        .with_context(|| format!("--connect {} is not a HOST:PORT", options.connect))?;
    let address = addresses.min_by_key(SocketAddr::is_ipv6).context("the host has no address")?;
    ensure!(
        address.ip().is_loopback() || options.allow_remote,
        "{address} is not on loopback. If it is yours to load, add --allow-remote"
    );
    Ok(address)
}

/// Asks for the scene's rules, which the classic dialect does not give. If there is no answer,
/// the defaults stand.
fn scout(address: SocketAddr, options: &Options) -> Sight {
    let mut scout = TcpClient::connect(
        &address.to_string(),
        (i64::from(options.first_cid) - 1).to_string().as_bytes(),
    );
    let deadline = Instant::now() + Duration::from_secs(3);
    while Instant::now() < deadline && scout.error().is_none() {
        let (client, now) = scout.update();
        if let Some((rules, own)) = client.rules().zip(client.own(now)) {
            return Sight::new(rules, own.max_speed);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Sight::default()
}
