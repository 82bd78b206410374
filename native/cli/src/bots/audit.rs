//! Compares what each bot sees with where the bots know themselves to be.

use foldhash::{HashMap, HashSet};
use nearcast_client::Rules;
use nearcast_core::DVec3;
use nearcast_core::interest::Range;
use nearcast_crowd::{RADIUS, SPEED};

use super::Options;
use super::swarm::Swarm;

/// How far an observer may be off about somebody who stands still.
const TOLERANCE: f64 = 2.0;
/// A crowd on the move is always ahead of the news, so a fault counts only if it lasts this long.
const PATIENCE_MS: i64 = 3000;
const SPOT_CHECKS: usize = 5;

/// The scene's rules, as far as they concern the bots.
#[derive(Debug, Clone, Copy)]
pub struct Sight {
    range: Range,
    pub max_speed: f64,
    pub trusting: bool,
    tick_ms: i64,
}

impl Default for Sight {
    fn default() -> Sight {
        Sight {
            range: Range::new(RADIUS),
            max_speed: SPEED,
            trusting: true,
            tick_ms: nearcast_crowd::TICK_MS,
        }
    }
}

impl Sight {
    pub fn new(rules: &Rules, max_speed: f64) -> Sight {
        let max_visible = rules.max_visible.map(|limit| limit as usize);
        let range =
            Range { leave_radius: rules.leave_radius, max_visible, ..Range::new(rules.radius) };
        Sight { range, max_speed, trusting: rules.trusting, tick_ms: rules.tick_ms.into() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Gone,
    TooFar,
    Misplaced,
    Missing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fault {
    observer: usize,
    target: usize,
    kind: Kind,
}

pub struct Audit {
    sight: Sight,
    /// How far two bots can move apart before the news of it arrives.
    margin: f64,
    next: usize,
    suspects: HashMap<Fault, i64>,
    reported: HashSet<Fault>,
}

impl Audit {
    pub fn new(sight: Sight, options: &Options) -> Audit {
        let delay_ms = i64::from(options.latency_ms + options.jitter_ms) + 2 * sight.tick_ms;
        let margin = 2.0 * sight.max_speed.min(SPEED) * delay_ms as f64 / 1000.0;
        Audit { sight, margin, next: 0, suspects: HashMap::default(), reported: HashSet::default() }
    }

    /// Checks a few more views of the moving crowd, and those that were wrong last time.
    pub fn spot_check(&mut self, swarm: &mut Swarm) {
        let (now, count) = (swarm.now(), swarm.bots.len());
        let places = places(swarm, now);
        let fresh = (self.next..self.next + SPOT_CHECKS.min(count)).map(|index| index % count);
        for observer in fresh.clone().filter(|&observer| places[observer].is_some()) {
            for (cid, shown) in swarm.bots[observer].voice.view(now) {
                let place = swarm.index(cid).and_then(|target| places[target]);
                place.into_iter().for_each(|place| swarm.tally.erred(place.distance(shown)));
            }
        }
        let observers: HashSet<usize> =
            fresh.chain(self.suspects.keys().map(|fault| fault.observer).take(50)).collect();
        self.next += SPOT_CHECKS;
        let faults = observers
            .into_iter()
            .flat_map(|observer| self.faults(swarm, &places, observer, 0..count, self.margin, now));
        self.suspects = faults
            .map(|fault| (fault, self.suspects.get(&fault).copied().unwrap_or(now)))
            .collect();
        for (fault, _) in
            Vec::from_iter(self.suspects.extract_if(|_, since| now - *since >= PATIENCE_MS))
        {
            self.report(swarm, fault);
        }
    }

    /// Checks every view of a crowd that stands still.
    pub fn full_check(&self, swarm: &Swarm) -> Vec<Fault> {
        let now = swarm.now();
        let places = places(swarm, now);
        let mut by_x: Vec<(f64, usize)> = places
            .iter()
            .enumerate()
            .filter_map(|(index, place)| Some((place.as_ref()?.x, index)))
            .collect();
        by_x.sort_by(|a, b| a.0.total_cmp(&b.0));
        let from = |x: f64| by_x.partition_point(|&(other, _)| other < x);
        let near = |x: f64| {
            by_x[from(x - self.sight.range.radius)..from(x + self.sight.range.radius)]
                .iter()
                .map(|&(_, index)| index)
        };
        by_x.iter()
            .flat_map(|&(x, observer)| {
                self.faults(swarm, &places, observer, near(x), TOLERANCE, now)
            })
            .collect()
    }

    pub fn report(&mut self, swarm: &mut Swarm, fault: Fault) {
        let (observer, target) = (swarm.cid(fault.observer), swarm.cid(fault.target).0);
        match fault.kind {
            _ if !self.reported.insert(fault) => {}
            Kind::Gone => {
                swarm.tally.ghosts.note(observer, &format!("sees {target}, who has left"))
            }
            Kind::TooFar => {
                swarm.tally.ghosts.note(observer, &format!("sees {target}, who is out of range"))
            }
            Kind::Misplaced => {
                swarm.tally.ghosts.note(observer, &format!("sees {target} where it is not"))
            }
            Kind::Missing => swarm
                .tally
                .missing
                .note(observer, &format!("does not see {target}, who is in range")),
        }
    }

    fn faults(
        &self,
        swarm: &Swarm,
        places: &[Option<DVec3>],
        observer: usize,
        near: impl Iterator<Item = usize>,
        margin: f64,
        now: i64,
    ) -> Vec<Fault> {
        let Some(own) = places[observer] else { return Vec::new() };
        let (range, view) = (&self.sight.range, swarm.bots[observer].voice.view(now));
        let seen: HashMap<usize, DVec3> =
            view.iter().filter_map(|&(cid, shown)| Some((swarm.index(cid)?, shown))).collect();
        let ghosts = seen.iter().filter_map(|(&target, &shown)| match places[target] {
            // One that was cut off keeps its place for a while, in case it resumes.
            None => swarm.tally.dropped.is_none().then_some((target, Kind::Gone)),
            Some(place)
                if place.truncate().distance(own.truncate()) > range.leave_radius + margin =>
            {
                Some((target, Kind::TooFar))
            }
            Some(place) => (place.distance(shown) > margin).then_some((target, Kind::Misplaced)),
        });
        let has_room = range.max_visible.is_none_or(|limit| view.len() < limit);
        let is_near = |&target: &usize| {
            places[target].is_some_and(|place| place.distance(own) < range.radius - margin)
        };
        let missing = near
            .filter(is_near)
            .filter(|target| has_room && *target != observer && !seen.contains_key(target));
        ghosts
            .chain(missing.map(|target| (target, Kind::Missing)))
            .map(|(target, kind)| Fault { observer, target, kind })
            .collect()
    }
}

fn places(swarm: &Swarm, now: i64) -> Vec<Option<DVec3>> {
    swarm.bots.iter().map(|bot| bot.is_playing().then(|| bot.voice.position(now))).collect()
}
