//! A standard crowd, one tick after another.

use nearcast_core::authority::{Command, Mode, Rules};
use nearcast_core::interest::{Range, Sight};
use nearcast_core::scene::{Kind, Settings};
use nearcast_core::{Cid, DVec3, Motion, Slot, Time, World};
use nearcast_crowd::{Layout, RADIUS, TICK_MS, Walker};
use nearcast_proto::stage::{Client, Dialect, Stage};
use nearcast_proto::wire::{self, entity_action::Action, packet::Payload};
use prost::Message;

/// A change to a standard crowd.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Twist {
    None,
    /// Nobody moves.
    Still,
    /// Each tick, 1% jump to anywhere in their area.
    Jumpers,
    /// One moves a hundred times as fast as the rest.
    Sprinter,
}

pub struct Workload {
    twist: Twist,
    walkers: Vec<Walker>,
    motions: Vec<Motion>,
    next_legs: Vec<Time>,
    pub now: Time,
    pub positions: Vec<DVec3>,
    pub moving: Vec<bool>,
    /// Who changed its motion in the last tick, when, and how.
    commands: Vec<(Slot, Time, Command)>,
}

impl Workload {
    pub fn new(layout: Layout, players: usize, twist: Twist, seed: u64) -> Workload {
        let mut walkers: Vec<Walker> =
            (0..players).map(|index| Walker::new(layout, players, index, seed)).collect();
        let positions: Vec<DVec3> = walkers.iter_mut().map(Walker::somewhere).collect();
        let motions = positions.iter().map(|&position| Motion::still(Time(0), position)).collect();
        let (next_legs, moving) = (vec![Time(0); players], vec![false; players]);
        Workload {
            twist,
            walkers,
            motions,
            next_legs,
            now: Time(0),
            positions,
            moving,
            commands: Vec::new(),
        }
    }

    pub fn advance(&mut self) {
        let (world, tick) = (World::default(), (self.now.0 / TICK_MS) as usize);
        self.now = self.now + TICK_MS;
        self.commands.clear();
        for (index, walker) in
            self.walkers.iter_mut().enumerate().filter(|_| self.twist != Twist::Still)
        {
            let (motion, next_leg) = (&mut self.motions[index], &mut self.next_legs[index]);
            let jumps = self.twist == Twist::Jumpers && (index + tick).is_multiple_of(100);
            let pace = if self.twist == Twist::Sprinter && index == 0 { 100 } else { 1 };
            let mut place = jumps.then(|| walker.somewhere());
            *next_leg = if jumps { self.now } else { *next_leg };
            while *next_leg <= self.now {
                let (start, location) = (*next_leg, place.take());
                let from = location.unwrap_or(motion.at(start, &world).position);
                let mut leg =
                    if start == Time(0) { walker.first_leg(from) } else { walker.next_leg(from) };
                if pace > 1 {
                    let goal = walker.somewhere();
                    leg.velocity =
                        (goal - from).normalize_or_zero() * nearcast_crowd::SPEED * f64::from(pace);
                    leg.ms = ((goal.distance(from) / leg.velocity.length() * 1000.0) as i64).max(1);
                }
                // As the client library sends it: in whole quanta.
                let velocity = (leg.velocity * 4.0).trunc() / 4.0;
                let command = Command { location, velocity, ..Command::default() };
                *next_leg = start + leg.ms;
                if location.is_some() || velocity != motion.velocity {
                    *motion = command.follow(motion, start, nearcast_crowd::SPEED, &world);
                    self.commands.push((Slot(index as u32), start, command));
                }
            }
            let position = motion.at(self.now, &world).position;
            self.moving[index] =
                std::mem::replace(&mut self.positions[index], position) != position;
        }
    }

    /// A scene that everybody has joined, before its first tick. Its rules are on unless the twist
    /// breaks them.
    pub fn stage(
        &self,
        dialect: Dialect,
        range: Range,
        threads: usize,
    ) -> Result<Stage, nearcast_core::Error> {
        let mode = if matches!(self.twist, Twist::None | Twist::Still) {
            Mode::Enforce
        } else {
            Mode::Trust
        };
        let mut stage = Stage::new(Settings {
            range,
            rules: Rules { mode, ..Rules::default() },
            tick_ms: TICK_MS,
            threads,
        })?;
        for (cid, &position) in (0..).zip(&self.positions) {
            let slot = stage.join(Cid(cid), Kind::Player, position, Sight::default(), self.now)?;
            stage.seat(slot, Some(Client::new(dialect)), self.now)?;
            stage.track(slot);
        }
        Ok(stage)
    }

    /// The last tick's commands, as clients would send them.
    pub fn packets(&self, dialect: Dialect) -> Vec<(Slot, Time, Vec<u8>)> {
        let packet = |&(slot, time, Command { location, velocity, .. }): &(Slot, Time, Command)| {
            let velocity = wire::Vector::unless_zero(velocity);
            let payload = match dialect {
                Dialect::Compact => {
                    let location = location.map(Into::into);
                    Payload::Command(wire::Command {
                        sequence: 1,
                        time: time.0,
                        location,
                        velocity,
                        ..Default::default()
                    })
                }
                Dialect::Classic => {
                    let movement = wire::Movement {
                        location: location.map(Into::into),
                        velocity,
                        acceleration: None,
                    };
                    Payload::EntityAction(wire::EntityAction {
                        action: Some(Action::Movement(movement)),
                    })
                }
            };
            (slot, time, wire::Packet::from(payload).encode_to_vec())
        };
        self.commands.iter().map(packet).collect()
    }
}

pub fn standard_range() -> Range {
    Range::new(RADIUS)
}
