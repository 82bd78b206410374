//! The values that cross the C ABI.

use crate::{DVec3, Error, Event};

/// What every function returns.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NearcastResult {
    Ok = 0,
    NullPointer = 1,
    /// A number is not finite or is past ±1e9, or a string is not UTF-8.
    BadArgument = 2,
    NotInScene = 3,
    QueueFull = 4,
    TooLarge = 5,
    /// The server's bytes made no sense. The connection is closed.
    BadServer = 6,
    /// A fault in this library. Free the client.
    Panic = 7,
}

#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct NearcastVector {
    pub x: f64,
    pub y: f64,
    pub z: f64,
}

/// Somebody to draw.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct NearcastEntity {
    pub cid: i64,
    pub position: NearcastVector,
    pub velocity: NearcastVector,
}

/// The player, at the last tick's time. While `in_scene` is false, all but `finished` is zero.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct NearcastState {
    pub own: NearcastEntity,
    /// `own.position` without the blending of a correction.
    pub predicted: NearcastVector,
    /// Where the commands that the server has acknowledged lead by now.
    pub authoritative: NearcastVector,
    pub max_speed: f64,
    pub radius: f64,
    pub leave_radius: f64,
    pub server_time_ms: i64,
    pub round_trip_ms: u32,
    pub queue_length: u32,
    pub in_scene: bool,
    /// Rooted, or being knocked back.
    pub locked: bool,
    /// The player has left, or the server has said that another connection will not help.
    pub finished: bool,
}

#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NearcastEventKind {
    /// There are no more.
    None = 0,
    /// The player, `cid`, is in a scene: at first, after a transfer, and after it has resumed.
    Placed = 1,
    Enter = 2,
    Leave = 3,
    /// `cid` has been teleported.
    Snap = 4,
    Metadata = 5,
    /// The game's own bytes. `flag` is set if they come from the entity `cid`.
    Message = 6,
    /// The server has overruled the player. The bytes name the cause.
    Corrected = 7,
    /// The bytes are the reason. `flag` is set if another connection may succeed.
    Closed = 8,
}

#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct NearcastEvent {
    pub cid: i64,
    pub kind: NearcastEventKind,
    pub flag: bool,
    /// Valid until the next event is polled. It has no final zero.
    pub bytes: *const u8,
    pub length: usize,
}

impl From<Error> for NearcastResult {
    fn from(error: Error) -> NearcastResult {
        match error {
            Error::Malformed | Error::OutOfOrder => NearcastResult::BadServer,
            Error::BadNumber => NearcastResult::BadArgument,
            Error::QueueFull => NearcastResult::QueueFull,
            Error::TooLarge => NearcastResult::TooLarge,
            Error::NotInScene => NearcastResult::NotInScene,
        }
    }
}

impl From<DVec3> for NearcastVector {
    fn from(DVec3 { x, y, z }: DVec3) -> NearcastVector {
        NearcastVector { x, y, z }
    }
}

impl From<NearcastVector> for DVec3 {
    fn from(NearcastVector { x, y, z }: NearcastVector) -> DVec3 {
        DVec3::new(x, y, z)
    }
}

impl NearcastEntity {
    pub(super) fn new(cid: crate::Cid, state: crate::State) -> NearcastEntity {
        NearcastEntity {
            cid: cid.0,
            position: state.position.into(),
            velocity: state.velocity.into(),
        }
    }
}

/// An event's kind, cid, flag and bytes, if it is one that C is told of.
pub(super) fn flatten(event: Event) -> Option<(NearcastEventKind, i64, bool, Vec<u8>)> {
    use NearcastEventKind as Kind;
    Some(match event {
        Event::Placed(cid) => (Kind::Placed, cid.0, false, Vec::new()),
        Event::Enter(cid) => (Kind::Enter, cid.0, false, Vec::new()),
        Event::Leave(cid) => (Kind::Leave, cid.0, false, Vec::new()),
        Event::Move { cid, snap: true } => (Kind::Snap, cid.0, false, Vec::new()),
        Event::Metadata { cid, bytes } => (Kind::Metadata, cid.0, false, bytes),
        Event::Message { from, bytes } => {
            (Kind::Message, from.unwrap_or_default().0, from.is_some(), bytes)
        }
        Event::Corrected { cause } => (Kind::Corrected, 0, false, cause.into()),
        Event::Closed { reason, retry } => (Kind::Closed, 0, retry, reason.into()),
        Event::Move { .. } | Event::Acknowledged(_) => return None,
    })
}
