//! What a bot needs from a dialect.

use nearcast_core::{Cid, DVec3};

pub enum Heard {
    Entered,
    /// The answer to the oldest command that had none.
    Answer {
        refused: bool,
    },
    /// `dropped` is set if the commands that wait will get no answer.
    Corrected {
        refused: bool,
        dropped: bool,
    },
    /// Somebody in view has a new velocity.
    Turn(Cid, DVec3),
    OutOfOrder(String),
    Closed(String),
}

pub trait Voice {
    fn hear(&mut self, bytes: &[u8], now: i64, heard: &mut Vec<Heard>);
    fn keep_alive(&mut self, now: i64);
    /// Returns whether a command was sent.
    fn go(&mut self, from: Option<DVec3>, velocity: DVec3, now: i64) -> bool;
    fn leave(&mut self);
    fn outgoing(&mut self) -> Vec<u8>;

    fn position(&self, now: i64) -> DVec3;
    /// Everybody in view, where it would be drawn.
    fn view(&self, now: i64) -> Vec<(Cid, DVec3)>;
}
