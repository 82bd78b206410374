//! What goes over a game client's connection: the messages of `proto/`, their framing, the compact
//! dialect's records, and the [`stage::Stage`] that speaks all this for a scene.

mod convert;
pub mod framing;
pub mod records;
pub mod stage;

/// The messages of `proto/*.proto`.
pub mod wire {
    include!(concat!(env!("OUT_DIR"), "/nearcast.rs"));
}

/// The version of the compact dialect.
pub const VERSION: u32 = 1;
