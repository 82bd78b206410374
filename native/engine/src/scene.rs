//! A scene's life: making it, feeding it clients' packets, and ticking it.

use nearcast_core::authority::Mode;
use nearcast_core::scene::{Event, Settings};
use nearcast_core::{Bounds, Cid, Effort, Time};
use nearcast_proto::stage::{Delivery, Ledger, Stage};
use parking_lot::Mutex;

use crate::read::{Raw, args};
use crate::write::{Atom, Built, List, Write};
use crate::{Fault, Host, Name, Object, Outcome, Term, ok, orders, take_long};

/// The effort of one entry of the inbox, apart from its bytes.
const PER_ENTRY: usize = 300;

/// `new_scene(Options)`.
pub fn new<H: Host>(host: &H, list: H::In) -> Outcome<H> {
    let (options,): (Raw<H::In>,) = args(list)?;
    let mut settings = Settings::default();
    let mut leave_radius = None;
    let Settings { range, rules, tick_ms, threads } = &mut settings;
    options.keywords(|key, value| {
        match key {
            "radius" => range.radius = value.get()?,
            "leave_radius" => leave_radius = value.get()?,
            "planar" => range.planar = value.get()?,
            "max_visible" => range.max_visible = value.get()?,
            "tick_ms" => *tick_ms = value.get()?,
            "threads" => *threads = value.get()?,
            "max_speed" => rules.max_speed = value.get()?,
            "max_acceleration" => rules.max_acceleration = value.get()?,
            "max_vertical_speed" => rules.world.max_vertical_speed = value.get()?,
            "grace_ms" => rules.grace_ms = value.get()?,
            "bounds" => {
                rules.world.bounds = value.get::<Option<_>>()?.unwrap_or(Bounds::EVERYWHERE)
            }
            "authority" => {
                rules.mode = match &*value.get::<Name>()? {
                    "enforce" => Mode::Enforce,
                    "report" => Mode::Report,
                    "trust" => Mode::Trust,
                    _ => return Err(Fault::BADARG),
                }
            }
            _ => return Err(Fault::Named("unknown_option")),
        }
        Ok(())
    })?;
    range.leave_radius =
        leave_radius.unwrap_or(nearcast_core::interest::Range::new(range.radius).leave_radius);
    ok(host, Built(host.adopt(Object::Scene(Box::new(Mutex::new(Stage::new(settings)?))))))
}

/// Only its own process calls a scene, so the lock is never waited for.
fn with<H: Host>(
    host: &H,
    Raw(handle): Raw<H::In>,
    work: impl FnOnce(&mut Stage) -> Outcome<H>,
) -> Outcome<H> {
    match &*host.object(handle)? {
        Object::Scene(stage) => work(&mut stage.lock()),
        Object::System(_) => Err(Fault::BADARG),
    }
}

/// `feed_scene(Scene, Now, Inbox)`.
pub fn feed<H: Host>(host: &H, list: H::In, effort: &mut Effort) -> Outcome<H> {
    let (scene, now, inbox): (_, Time, Raw<H::In>) = args(list)?;
    for entry in inbox.elements()? {
        let (_, _, body): (Cid, Time, Raw<H::In>) = entry?.get()?;
        effort.spend(PER_ENTRY + body.0.bytes().map_or(0, <[u8]>::len))?;
    }
    with(host, scene, |stage| read_inbox(stage, inbox, now).map(|()| host.atom("ok")))
}

/// Each entry is `{Cid, Arrived, Packet}`, or `{Cid, Arrived, RoundTripMs}`.
fn read_inbox<T: Term>(stage: &mut Stage, inbox: Raw<T>, now: Time) -> Result<(), Fault> {
    inbox.elements()?.try_for_each(|entry| {
        let (cid, arrived, body): (Cid, Time, Raw<T>) = entry?.get()?;
        let Ok(slot) = stage.scene().slot(cid) else { return Ok(()) };
        match body.0.bytes() {
            // A player that has lost its client since has nobody to answer.
            Some(packet) => stage.receive(slot, packet, arrived.min(now), now).unwrap_or_default(),
            None => stage.set_round_trip(slot, body.get()?),
        }
        Ok(())
    })
}

/// `order_scene(Scene, Now, Order, Args)`.
pub fn order<H: Host>(host: &H, list: H::In, effort: &mut Effort) -> Outcome<H> {
    let (scene, now, order, Raw(list)): (_, Time, Name, _) = args(list)?;
    with(host, scene, |stage| orders::obey(host, stage, now, &order, list, effort))
}

/// `tick_scene(Scene, Now, UnixMs, Inbox)` gives
/// `{ok, {Deliveries, Events, Checkpoints, Corrections, Bytes}}`.
pub fn tick<H: Host>(host: &H, list: H::In, effort: &mut Effort) -> Outcome<H> {
    take_long(effort)?;
    let (scene, now, unix_ms, inbox) = args(list)?;
    with(host, scene, |stage| {
        read_inbox(stage, inbox, now)?;
        let report = stage.tick(now, unix_ms);
        let sightings = report
            .sightings
            .iter()
            .map(|(cid, entered, left)| (Atom("view"), *cid, &entered[..], &left[..]).write(host));
        let events =
            host.list(sightings.chain(report.events.iter().map(|event| event.write(host))));
        let bytes: usize = stage.deliveries().map(|delivery| delivery.bytes.len()).sum();
        ok(
            host,
            (
                List(stage.deliveries()),
                Built(events),
                List(report.checkpoints),
                report.corrections,
                bytes,
            ),
        )
    })
}

impl<H: Host> Write<H> for Delivery<'_> {
    fn write(self, host: &H) -> H::Out {
        match self.classic {
            None => (self.cid, self.bytes).write(host),
            Some(Ledger { answered, entered, left }) => {
                let notable = answered + entered.len() + left.len() > 0;
                let notes = List(notable.then_some((answered, entered, left)));
                (self.cid, (self.bytes, notes)).write(host)
            }
        }
    }
}

impl<H: Host> Write<H> for Event {
    fn write(self, host: &H) -> H::Out {
        match self {
            Event::Violated { cid, rule, count } => {
                (Atom("violation"), cid, Atom(&rule.to_string()), count as i64).write(host)
            }
            Event::Arrived(cid) => (Atom("arrived"), cid).write(host),
            Event::Expired(cid) => (Atom("expired"), cid).write(host),
            Event::ZoneEntered(zone, cid) => (Atom("zone_entered"), zone.0, cid).write(host),
            Event::ZoneLeft(zone, cid) => (Atom("zone_left"), zone.0, cid).write(host),
        }
    }
}
