//! A bot's voice in the compact dialect: the client library itself.

use nearcast_client::{Client, Event};
use nearcast_core::{Cid, DVec3};

use super::voice::{Heard, Voice};

const FORCED: [&str; 5] = ["placed", "teleport", "root", "knock_back", "max_speed"];

pub struct Compact(Client);

impl Compact {
    pub fn new(cid: Cid) -> Compact {
        let mut client = Client::new(cid.0.to_string().as_bytes());
        client.handle_open();
        Compact(client)
    }
}

impl Voice for Compact {
    fn hear(&mut self, bytes: &[u8], now: i64, heard: &mut Vec<Heard>) {
        if let Err(error) = self.0.handle_bytes(bytes, now) {
            heard.push(Heard::OutOfOrder(error.to_string()));
        }
        while let Some(event) = self.0.poll_event() {
            heard.extend(match event {
                Event::Placed(_) => Some(Heard::Entered),
                Event::Acknowledged(_) => Some(Heard::Answer { refused: false }),
                Event::Corrected { cause } => {
                    Some(Heard::Corrected { refused: !FORCED.contains(&&*cause), dropped: true })
                }
                Event::Move { cid, .. } => {
                    self.0.other(cid, now).map(|other| Heard::Turn(cid, other.state.velocity))
                }
                Event::Closed { reason, .. } => Some(Heard::Closed(reason)),
                _ => None,
            });
        }
    }

    fn keep_alive(&mut self, now: i64) {
        self.0.handle_time(now);
    }

    fn go(&mut self, from: Option<DVec3>, velocity: DVec3, now: i64) -> bool {
        let before = self.0.sequence();
        self.0.send_movement(from, velocity, DVec3::ZERO, now).is_ok()
            && self.0.sequence() != before
    }

    fn leave(&mut self) {
        self.0.leave();
    }

    fn outgoing(&mut self) -> Vec<u8> {
        self.0.poll_transmit()
    }

    fn position(&self, now: i64) -> DVec3 {
        self.0.own(now).map_or(DVec3::ZERO, |own| own.predicted)
    }

    fn view(&self, now: i64) -> Vec<(Cid, DVec3)> {
        self.0.others(now).map(|other| (other.cid, other.state.position)).collect()
    }
}
