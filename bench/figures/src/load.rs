//! One run of the bots against one server.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::Context;
use serde_json::Value;
use sysinfo::{Pid, ProcessesToUpdate, System};

use crate::program::{self, NODE, Running};

const SECONDS: usize = 15;

pub struct Load {
    /// The server's CPU time for each second, its port or node included.
    pub cores: f64,
    pub skipped_ticks: f64,
    pub megabytes: f64,
    /// The bots' report.
    pub bots: Value,
}

pub struct Server {
    /// The VM first.
    programs: Vec<Running>,
    address: String,
    metrics: Option<String>,
}

struct Reading {
    at: Instant,
    cpu_ms: u64,
    bytes: u64,
    skipped_ticks: f64,
}

impl Server {
    /// `backend` is `nif`, `port` or `node`.
    pub fn nearcast(erl_flags: &str, backend: &str) -> anyhow::Result<Server> {
        let node = (backend == "node").then(Running::node).transpose()?;
        let backend = if node.is_some() { &format!("node:{NODE}") } else { backend };
        let args = format!(
            "nearcast.server --port 0 --metrics-port 0 --trust-clients --backend {backend}"
        );
        let mut server = Server::start(&mut program::mix(erl_flags, &args))?;
        server.metrics = Some(server.programs[0].says("metrics at ")?);
        server.programs.extend(node);
        // The first request for metrics loads code, which is no cost of a player.
        server.read()?;
        Ok(server)
    }

    /// `writes` is an argument of `Plain.Server.run/1`.
    pub fn plain(erl_flags: &str, writes: &str) -> anyhow::Result<Server> {
        let args = format!("run -r ../bench/plain/*.ex -e Plain.Server.run({writes})");
        Server::start(&mut program::mix(erl_flags, &args))
    }

    fn start(command: &mut Command) -> anyhow::Result<Server> {
        let mut vm = Running::start(command)?;
        Ok(Server { address: vm.says("listening on ")?, programs: vec![vm], metrics: None })
    }

    /// Reads the server while the bots measure, from their first second to their last.
    pub fn load(self, args: &str) -> anyhow::Result<Load> {
        let args = format!("bots --json --seconds {SECONDS} --connect {} {args}", self.address);
        let mut bots = Running::start(program::sibling("nearcast", &args)?.stderr(Stdio::piped()))?;
        let progress = BufReader::new(bots.child.stderr.take().context("no progress")?).lines();
        let (first, last) = ("1 s:", format!("{SECONDS} s:"));
        let mut readings = Vec::new();
        for line in progress {
            match line? {
                line if line.starts_with(first) || line.starts_with(&last) => {
                    readings.push(self.read()?)
                }
                line if line.ends_with("faults") || line.ends_with("entered") => {}
                line => eprintln!("{line}"),
            }
        }
        let [start, end] = &readings[..] else { anyhow::bail!("the bots did not finish") };
        Ok(Load {
            cores: (end.cpu_ms - start.cpu_ms) as f64 / (end.at - start.at).as_millis() as f64,
            skipped_ticks: end.skipped_ticks - start.skipped_ticks,
            megabytes: end.bytes as f64 / 1e6,
            bots: serde_json::from_str(&bots.says("")?)?,
        })
    }

    fn read(&self) -> anyhow::Result<Reading> {
        let (mut system, at) = (System::new(), Instant::now());
        system.refresh_processes(ProcessesToUpdate::All, true);
        let roots: Vec<Pid> =
            self.programs.iter().map(|root| Pid::from_u32(root.child.id())).collect();
        let parent = |pid: &Pid| system.process(*pid)?.parent();
        let ours = system.processes().values().filter(|process| {
            let mut line = std::iter::successors(Some(process.pid()), parent);
            process.thread_kind().is_none() && line.any(|pid| roots.contains(&pid))
        });
        let (cpu_ms, bytes) = ours.fold((0, 0), |(ms, bytes), process| {
            (ms + process.accumulated_cpu_time(), bytes + process.memory())
        });
        let metrics: HashMap<String, f64> = match &self.metrics {
            Some(url) => program::numbers(minreq::get(url).send()?.as_str()?),
            None => HashMap::new(),
        };
        let skipped = metrics.iter().filter(|(name, _)| name.starts_with("nearcast_skipped_ticks"));
        Ok(Reading { at, cpu_ms, bytes, skipped_ticks: skipped.map(|(_, count)| count).sum() })
    }
}

impl Load {
    /// `pointer` is a path into the bots' report, such as `/observer_ms/p99`.
    pub fn figure(&self, pointer: &str) -> f64 {
        self.bots.pointer(pointer).and_then(Value::as_f64).unwrap_or(f64::NAN)
    }

    pub fn faults(&self) -> f64 {
        ["/ghosts", "/missing", "/out_of_order", "/dropped"]
            .map(|kind| self.figure(kind))
            .iter()
            .sum()
    }
}
