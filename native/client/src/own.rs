//! The player's own motion: predicted = authoritative + commands not yet acknowledged.

use std::collections::VecDeque;

use nearcast_core::authority::{Command, Stamp, within_limits};
use nearcast_core::{DVec3, Motion, State, Time, World};
use nearcast_proto::wire;

use crate::Error;
use crate::blend::Blend;
use crate::others::Moment;

/// The most commands that may wait for their acknowledgement.
pub const MAX_QUEUE: usize = 256;

/// A game that moves its own character does so once a frame. What differs from the prediction by
/// less than a frame's worth is no change of motion.
const FRAME_SECONDS: f64 = 0.02;

/// The player's own character.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Own {
    /// To draw: the prediction, with any correction blended in.
    pub state: State,
    pub predicted: DVec3,
    /// Where the commands that the server has acknowledged lead by now.
    pub authoritative: DVec3,
    pub max_speed: f64,
    /// Rooted, or being knocked back.
    pub locked: bool,
}

pub struct Predictor {
    authoritative: Motion,
    queue: VecDeque<(u32, Command)>,
    predicted: Motion,
    blend: Blend,
    epoch: u32,
    pub max_speed: f64,
    locked_until: Time,
}

impl Predictor {
    pub fn new(truth: &wire::Correction) -> Result<Predictor, Error> {
        let motion = truth.to_motion().map_err(|_| Error::Malformed)?;
        if !(0.0..=nearcast_core::MAX_COORDINATE).contains(&truth.max_speed) {
            return Err(Error::Malformed);
        }
        Ok(Predictor {
            authoritative: motion,
            queue: VecDeque::new(),
            predicted: motion,
            blend: Blend::default(),
            epoch: truth.epoch,
            max_speed: truth.max_speed,
            locked_until: Time(truth.locked_until),
        })
    }

    pub fn queue_len(&self) -> usize {
        self.queue.len()
    }

    pub fn state(&self, now: Moment<'_>) -> State {
        self.predicted.at(now.server, now.world)
    }

    pub fn show(&self, now: Moment<'_>) -> Own {
        let state = self.state(now);
        Own {
            state: State { position: state.position + self.blend.at(now.local), ..state },
            predicted: state.position,
            authoritative: self.authoritative.at(now.server, now.world).position,
            max_speed: self.max_speed,
            locked: now.server < self.locked_until,
        }
    }

    /// Returns the commands' sequence numbers.
    pub fn acknowledge(&mut self, ack: u32, world: &World) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || {
            let (sequence, command) =
                *self.queue.front().filter(|(sequence, _)| *sequence <= ack)?;
            self.queue.pop_front();
            self.authoritative =
                command.follow(&self.authoritative, command.stamp?.time, self.max_speed, world);
            Some(sequence)
        })
    }

    /// The server has overruled: the queue is dropped.
    pub fn correct(&mut self, truth: &wire::Correction, now: Moment<'_>) -> Result<(), Error> {
        let old = self.state(now).position;
        *self = Predictor { blend: self.blend, ..Predictor::new(truth)? };
        self.blend.absorb(
            old,
            self.state(now).position,
            if truth.snap { 0.0 } else { now.blend_limit },
            now.local,
        );
        Ok(())
    }

    /// Starts on `wish` at once, and returns the command to send, unless the player is locked or is
    /// doing that already.
    pub fn command(
        &mut self,
        wish: Command,
        sequence: u32,
        quantum: f64,
        now: Moment<'_>,
    ) -> Result<Option<wire::Command>, Error> {
        if now.server < self.locked_until {
            return Ok(None);
        }
        let time = now.server.max(self.predicted.start);
        let current = self.predicted.at(time, now.world);
        let near = |a: DVec3, b: DVec3, rate: DVec3| {
            a.distance(b) <= 4.0 * quantum + rate.length() * FRAME_SECONDS
        };
        // Whole quanta are short on the wire, and rounding towards zero keeps them within limits.
        let rounded = |rate: DVec3| (rate / quantum).trunc() * quantum;
        let command = Command {
            stamp: Some(Stamp { time, epoch: self.epoch }),
            location: wish
                .location
                .map(|at| now.world.bounds.clamp(at))
                .filter(|&at| !near(at, current.position, current.velocity)),
            velocity: rounded(wish.velocity),
            acceleration: rounded(wish.acceleration),
        };
        let next = command.follow(&self.predicted, time, self.max_speed, now.world);
        // As the law has it: a wall stops an axis, and the cap ends an acceleration.
        let (would, will) = (next.at(time + 1, now.world), self.predicted.at(time + 1, now.world));
        let stops = would.velocity == DVec3::ZERO && will.velocity != DVec3::ZERO;
        if command.location.is_none()
            && !stops
            && near(would.velocity, will.velocity, will.acceleration)
            && near(would.acceleration, will.acceleration, DVec3::ZERO)
        {
            return Ok(None);
        }
        if self.queue.len() >= MAX_QUEUE {
            return Err(Error::QueueFull);
        }
        self.predicted = next;
        self.queue.push_back((sequence, command));
        Ok(Some(wire::Command {
            sequence,
            epoch: self.epoch,
            time: time.0,
            location: command.location.map(Into::into),
            velocity: wire::Vector::unless_zero(command.velocity),
            acceleration: wire::Vector::unless_zero(command.acceleration),
        }))
    }

    /// `wish`, cut down to what the rules allow.
    pub fn legal(&self, wish: Command, rules: &wire::Rules) -> Command {
        Command {
            velocity: within_limits(wish.velocity, self.max_speed, rules.max_vertical_speed),
            acceleration: within_limits(
                wish.acceleration,
                rules.max_acceleration,
                rules.max_acceleration,
            ),
            ..wish
        }
    }
}
