//! The standard crowds, seeded. Everybody stands at z = 90. At any moment 70% walk at 600 units/s;
//! each picks a new heading, or rests, every 1 to 3 s, and stays inside its area.

use std::f64::consts::{PI, TAU};

use nearcast_core::{DVec2, DVec3};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub const RADIUS: f64 = 5000.0;
pub const TICK_MS: i64 = 100;
pub const SPEED: f64 = 600.0;
const HEIGHT: f64 = 90.0;
const WALKING: f64 = 0.7;
const TOWN: usize = 1000;
/// In a disc of this radius, a point has a fifth of the others within [`RADIUS`] on average.
const TOWN_RADIUS: f64 = 9900.0;
const TOWN_SPACING: f64 = 100_000.0;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// Uniform in a square that grows with the count: about 50 others in view.
    Field,
    /// Discs of 1,000 players, far apart: about 200 others in view.
    Towns,
    /// One disc of radius 2,000: everybody in view.
    Siege,
}

#[derive(Debug, Clone, Copy)]
enum Area {
    Square { half: f64 },
    Disc { centre: DVec2, radius: f64 },
}

impl Area {
    fn contains(self, point: DVec2) -> bool {
        match self {
            Area::Square { half } => point.abs().max_element() <= half,
            Area::Disc { centre, radius } => point.distance(centre) <= radius,
        }
    }

    fn centre(self) -> DVec2 {
        match self {
            Area::Square { .. } => DVec2::ZERO,
            Area::Disc { centre, .. } => centre,
        }
    }
}

/// One stretch of walking or resting.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Leg {
    pub velocity: DVec3,
    pub ms: i64,
}

/// One member's mind. It depends on the seed and on its own number, not on the others.
#[derive(Debug, Clone)]
pub struct Walker {
    area: Area,
    random: Xoshiro256PlusPlus,
}

impl Walker {
    /// Member number `index` of a crowd of `count`.
    pub fn new(layout: Layout, count: usize, index: usize, seed: u64) -> Walker {
        let area = match layout {
            Layout::Field => {
                Area::Square { half: (count as f64 * PI / 50.0).sqrt() * RADIUS / 2.0 }
            }
            Layout::Towns => {
                let (town, per_row) = (index / TOWN, count.div_ceil(TOWN).isqrt().max(1));
                let centre =
                    DVec2::new((town % per_row) as f64, (town / per_row) as f64) * TOWN_SPACING;
                Area::Disc { centre, radius: TOWN_RADIUS }
            }
            Layout::Siege => Area::Disc { centre: DVec2::ZERO, radius: 2000.0 },
        };
        Walker {
            area,
            random: Xoshiro256PlusPlus::seed_from_u64(seed.rotate_left(32) ^ index as u64),
        }
    }

    /// A point drawn uniformly from its area.
    pub fn somewhere(&mut self) -> DVec3 {
        let (a, b): (f64, f64) = (self.random.random(), self.random.random());
        let point = match self.area {
            Area::Square { half } => (DVec2::new(a, b) * 2.0 - 1.0) * half,
            Area::Disc { centre, radius } => {
                centre + DVec2::from_angle(a * TAU) * radius * b.sqrt()
            }
        };
        point.extend(HEIGHT)
    }

    /// The first leg is joined part of the way through, so that the crowd does not turn as one.
    pub fn first_leg(&mut self, from: DVec3) -> Leg {
        let leg = self.next_leg(from);
        Leg { ms: self.random.random_range(1..=leg.ms), ..leg }
    }

    pub fn next_leg(&mut self, from: DVec3) -> Leg {
        let ms = self.random.random_range(1000..=3000);
        if !self.random.random_bool(WALKING) {
            return Leg { velocity: DVec3::ZERO, ms };
        }
        let (from, length) = (from.truncate(), SPEED * ms as f64 / 1000.0);
        let headings =
            std::iter::repeat_with(|| DVec2::from_angle(self.random.random_range(0.0..TAU)));
        let heading =
            headings.take(16).find(|heading| self.area.contains(from + *heading * length));
        let heading = heading.unwrap_or_else(|| (self.area.centre() - from).normalize_or_zero());
        Leg { velocity: (heading * SPEED).extend(0.0), ms }
    }
}
