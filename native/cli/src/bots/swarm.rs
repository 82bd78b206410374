//! All the bots, on one thread.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use mio::{Events, Poll};
use nearcast_core::{Cid, DVec3};
use nearcast_crowd::{SPEED, Walker};
use nearcast_rig::Quality;

use super::audit::Sight;
use super::classic::Classic;
use super::compact::Compact;
use super::report::Tally;
use super::socket::Socket;
use super::voice::{Heard, Voice};
use super::{Options, Protocol};

/// How many may be on their way in at once. They all pass through the spawn point.
const ENTERING: usize = 200;
const ENTER_TIMEOUT_MS: i64 = 20_000;
/// A bot looks at its clock at least this often.
const PULSE_MS: i64 = 1000;

pub struct Bot {
    pub voice: Box<dyn Voice>,
    socket: Option<Socket>,
    walker: Walker,
    entered: bool,
    next_leg: i64,
    next_pulse: i64,
    /// When each command that has no answer yet was given.
    unanswered: VecDeque<i64>,
}

pub struct Swarm<'a> {
    options: &'a Options,
    address: SocketAddr,
    sight: Sight,
    pub bots: Vec<Bot>,
    finished: Vec<Socket>,
    /// By bot: when it last changed its velocity, and to what.
    turns: Vec<(i64, DVec3)>,
    pub tally: Tally,
    entered: usize,
    halted: bool,
    started: Instant,
    poll: Poll,
    alarms: BinaryHeap<Reverse<(i64, usize)>>,
    heard: Vec<Heard>,
}

impl Bot {
    pub fn is_playing(&self) -> bool {
        self.entered && self.socket.is_some()
    }
}

impl<'a> Swarm<'a> {
    pub fn new(
        options: &'a Options,
        address: SocketAddr,
        sight: Sight,
    ) -> anyhow::Result<Swarm<'a>> {
        Ok(Swarm {
            options,
            address,
            sight,
            bots: Vec::new(),
            finished: Vec::new(),
            turns: Vec::new(),
            tally: Tally::new(),
            entered: 0,
            halted: false,
            started: Instant::now(),
            poll: Poll::new()?,
            alarms: BinaryHeap::new(),
            heard: Vec::new(),
        })
    }

    pub fn now(&self) -> i64 {
        self.started.elapsed().as_millis() as i64
    }

    pub fn cid(&self, index: usize) -> Cid {
        Cid(i64::from(self.options.first_cid) + index as i64)
    }

    /// None for anybody who is not one of the bots.
    pub fn index(&self, cid: Cid) -> Option<usize> {
        usize::try_from(cid.0.checked_sub(self.options.first_cid.into())?)
            .ok()
            .filter(|&index| index < self.bots.len())
    }

    pub fn enter(&mut self) -> anyhow::Result<()> {
        let (count, mut progress, mut shown) =
            (self.options.players as usize, (0, self.now()), self.now());
        while self.entered < count {
            while self.bots.len() < count.min(self.entered + ENTERING) {
                self.connect().with_context(|| format!("cannot connect to {}", self.address))?;
            }
            self.run_until(self.now() + 10)?;
            if self.entered > progress.0 {
                progress = (self.entered, self.now());
            } else if self.now() - progress.1 > ENTER_TIMEOUT_MS {
                bail!("the server let {} of {count} enter, and then no more", self.entered);
            }
            if self.now() - shown > 1000 || self.entered == count {
                shown = self.now();
                eprintln!("{} of {count} have entered", self.entered);
            }
        }
        Ok(())
    }

    fn connect(&mut self) -> anyhow::Result<()> {
        let (Options { players, layout, protocol, latency_ms, jitter_ms, seed, .. }, index) =
            (self.options, self.bots.len());
        let quality = Quality {
            round_trip_ms: (*latency_ms).into(),
            jitter_ms: (*jitter_ms).into(),
            stall_ms: 0,
        };
        self.bots.push(Bot {
            voice: match protocol {
                Protocol::Classic => Box::new(Classic::new(self.cid(index))),
                Protocol::Compact => Box::new(Compact::new(self.cid(index))),
            },
            socket: Some(Socket::connect(self.address, self.poll.registry(), index, quality)?),
            walker: Walker::new(*layout, *players as usize, index, *seed),
            entered: false,
            next_leg: i64::MAX,
            next_pulse: i64::MAX,
            unanswered: VecDeque::new(),
        });
        self.turns.push((0, DVec3::NAN));
        self.transmit(index, self.now())
    }

    pub fn start_measuring(&mut self) -> i64 {
        self.tally.measuring = true;
        self.now()
    }

    /// Returns the seconds since `started`.
    pub fn stop_measuring(&mut self, started: i64) -> f64 {
        self.tally.measuring = false;
        (self.now() - started) as f64 / 1000.0
    }

    pub fn halt(&mut self) -> anyhow::Result<()> {
        self.halted = true;
        (0..self.bots.len()).try_for_each(|index| {
            let now = self.now();
            self.go(index, None, DVec3::ZERO, now);
            self.transmit(index, now)
        })
    }

    pub fn dismiss(&mut self, chosen: impl Fn(usize) -> bool) -> anyhow::Result<()> {
        for index in (0..self.bots.len()).filter(|&index| chosen(index)) {
            let bot = &mut self.bots[index];
            bot.voice.leave();
            if let Some(mut socket) = bot.socket.take() {
                if let Err(error) = socket.finish(bot.voice.outgoing()) {
                    self.tally.dropped.note(self.cid(index), &error.to_string());
                }
                self.finished.push(socket);
            }
        }
        Ok(())
    }

    pub fn is_answered(&self) -> bool {
        self.bots.iter().all(|bot| bot.unanswered.is_empty() || !bot.is_playing())
    }

    pub fn count_unanswered(&mut self) {
        for index in 0..self.bots.len() {
            if !std::mem::take(&mut self.bots[index].unanswered).is_empty()
                && self.bots[index].is_playing()
            {
                self.tally.out_of_order.note(self.cid(index), "a command got no answer");
            }
        }
    }

    pub fn run_until(&mut self, deadline: i64) -> anyhow::Result<()> {
        let (mut events, mut buffer) = (Events::with_capacity(1024), vec![0; 64 * 1024]);
        while self.now() < deadline {
            let next = self.alarms.peek().map_or(deadline, |alarm| alarm.0.0.min(deadline));
            match self
                .poll
                .poll(&mut events, Some(Duration::from_millis((next - self.now()).max(0) as u64)))
            {
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
                other => other?,
            }
            for event in &events {
                self.receive(event.token().0, event.is_read_closed(), &mut buffer)?;
            }
            // A nap lets reads pile up. Being woken for each would be billed to the server's sends.
            if events.iter().count() < 64 {
                std::thread::sleep(Duration::from_micros(500));
            }
            let now = self.now();
            while let Some(&Reverse((due, index))) = self.alarms.peek()
                && due <= now
            {
                self.alarms.pop();
                self.act(index, now)?;
            }
        }
        Ok(())
    }

    fn receive(&mut self, index: usize, to_the_end: bool, buffer: &mut [u8]) -> anyhow::Result<()> {
        let now = self.now();
        while let Some(socket) = &mut self.bots[index].socket {
            let len = match socket.read(buffer) {
                Ok(len) => len,
                Err(error) => {
                    self.deliver(index, i64::MAX, now)?;
                    return self.lose(index, &error.to_string());
                }
            };
            self.tally.count_bytes(len);
            if self.options.latency_ms + self.options.jitter_ms == 0 {
                self.hear(index, &buffer[..len], now)?;
            } else {
                self.alarms.push(Reverse((socket.down.send(buffer[..len].to_vec(), now), index)));
            }
            if len == 0 || (len < buffer.len() && !to_the_end) {
                break;
            }
        }
        Ok(())
    }

    fn deliver(&mut self, index: usize, until: i64, now: i64) -> anyhow::Result<()> {
        while let Some(bytes) =
            self.bots[index].socket.as_mut().and_then(|socket| socket.down.receive(until))
        {
            self.hear(index, &bytes, now)?;
        }
        Ok(())
    }

    fn hear(&mut self, index: usize, bytes: &[u8], now: i64) -> anyhow::Result<()> {
        let mut heard = std::mem::take(&mut self.heard);
        self.bots[index].voice.hear(bytes, now, &mut heard);
        for news in heard.drain(..) {
            let bot = &mut self.bots[index];
            match news {
                Heard::Entered if bot.entered => bot.unanswered.clear(),
                Heard::Entered => self.set_off(index, now)?,
                Heard::Answer { refused } => {
                    self.tally.answered(bot.unanswered.pop_front().map(|sent| now - sent), refused)
                }
                Heard::Corrected { refused, dropped } => {
                    bot.unanswered.retain(|_| !dropped);
                    self.tally.corrections += 1;
                    self.tally.refused += u64::from(refused);
                }
                Heard::Turn(cid, velocity) => {
                    let turn = self
                        .index(cid)
                        .map(|mover| self.turns[mover])
                        .filter(|turn| turn.1.distance(velocity) < 1.0);
                    turn.into_iter().for_each(|(at, _)| self.tally.observed(now - at));
                }
                Heard::OutOfOrder(what) => self.tally.out_of_order.note(self.cid(index), &what),
                Heard::Closed(reason) => self.lose(index, &reason)?,
            }
        }
        self.heard = heard;
        Ok(())
    }

    fn set_off(&mut self, index: usize, now: i64) -> anyhow::Result<()> {
        let bot = &mut self.bots[index];
        let place = Some(bot.walker.somewhere()).filter(|_| self.sight.trusting);
        let leg = bot.walker.first_leg(place.unwrap_or(bot.voice.position(now)));
        (bot.entered, bot.next_leg, bot.next_pulse) = (true, now + leg.ms, now);
        self.entered += 1;
        self.go(index, place, leg.velocity, now);
        self.act(index, now)
    }

    fn act(&mut self, index: usize, now: i64) -> anyhow::Result<()> {
        self.deliver(index, now, now)?;
        let bot = &mut self.bots[index];
        if bot.is_playing() && now >= bot.next_pulse {
            bot.voice.keep_alive(now);
            let leg = (now >= bot.next_leg && !self.halted)
                .then(|| bot.walker.next_leg(bot.voice.position(now)));
            bot.next_leg =
                if self.halted { i64::MAX } else { leg.map_or(bot.next_leg, |leg| now + leg.ms) };
            bot.next_pulse = bot.next_leg.min(now + PULSE_MS);
            self.alarms.push(Reverse((bot.next_pulse, index)));
            leg.into_iter().for_each(|leg| self.go(index, None, leg.velocity, now));
        }
        self.transmit(index, now)
    }

    fn go(&mut self, index: usize, from: Option<DVec3>, velocity: DVec3, now: i64) {
        let (bot, velocity) =
            (&mut self.bots[index], velocity * (self.sight.max_speed / SPEED).min(1.0));
        if bot.voice.go(from, velocity, now) {
            bot.unanswered.push_back(now);
            self.turns[index] = (now, velocity);
        }
    }

    fn transmit(&mut self, index: usize, now: i64) -> anyhow::Result<()> {
        let Bot { voice, socket: Some(socket), .. } = &mut self.bots[index] else { return Ok(()) };
        let bytes = voice.outgoing();
        let due = (!bytes.is_empty()).then(|| socket.up.send(bytes, now));
        self.alarms.extend(due.filter(|&due| due > now).map(|due| Reverse((due, index))));
        socket.write(now).or_else(|error| self.lose(index, &error.to_string()))
    }

    fn lose(&mut self, index: usize, reason: &str) -> anyhow::Result<()> {
        if !self.bots[index].entered {
            bail!("the server did not let {} enter: {reason:?}", self.cid(index).0);
        }
        if self.bots[index].socket.take().is_some() {
            self.tally.dropped.note(self.cid(index), &format!("{reason:?}"));
        }
        Ok(())
    }
}
