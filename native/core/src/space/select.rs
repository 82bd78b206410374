//! Picks a query's answers out of the leaves that it overlaps, and puts them in order.

use fearless_simd::{f64x8, i32x16, i64x8, prelude::*};
use glam::DVec3;
use smallvec::SmallVec;

use super::Answer;
use super::leaf::{LANES, Pack};
use crate::{Bounds, Cid, Effort, Error, lanes};

/// Up to this many, comparing every pair in vectors is faster than a sort.
const FEW: usize = 128;

#[derive(Clone, Copy)]
pub enum Region {
    Ball { centre: DVec3, radius: f64, without: Option<Cid> },
    Box(Bounds),
}

impl Region {
    pub fn bounds(self) -> Bounds {
        match self {
            Region::Ball { centre, radius, .. } => {
                // The box only picks leaves. It is a little wide, so that its rounding loses nothing.
                let reach = radius * (1.0 + 1e-9) + 1e-6;
                Bounds { min: centre - reach, max: centre + reach }
            }
            Region::Box(bounds) => bounds,
        }
    }

    /// A bit for each of the pack's items that is inside.
    #[inline(always)]
    fn test<S: Simd>(self, simd: S, pack: &Pack) -> u64 {
        let x = f64x8::from_slice(simd, &pack.axes[0]);
        let y = f64x8::from_slice(simd, &pack.axes[1]);
        let z = f64x8::from_slice(simd, &pack.axes[2]);
        match self {
            Region::Ball { centre, radius, without } => {
                let (x, y, z) = (x - centre.x, y - centre.y, z - centre.z);
                // It rounds exactly as `DVec3::distance_squared` does.
                let near = (x * x + y * y + z * z).simd_le(radius * radius).to_bitmask();
                let Some(own) = without else { return near };
                near & !i64x8::from_slice(simd, &pack.cids).simd_eq(own.0).to_bitmask()
            }
            Region::Box(Bounds { min, max }) => {
                let above = x.simd_ge(min.x) & y.simd_ge(min.y) & z.simd_ge(min.z);
                (above & x.simd_le(max.x) & y.simd_le(max.y) & z.simd_le(max.z)).to_bitmask()
            }
        }
    }
}

/// What `leaves` have in `region`, by ascending cid.
#[inline(always)]
pub fn select<S: Simd, A: Answer>(
    simd: S,
    leaves: &[&[Pack]],
    region: Region,
    effort: &mut Effort,
) -> Result<Vec<A>, Error> {
    let mut hits = SmallVec::<[A; FEW]>::new();
    for leaf in leaves {
        for packs in leaf.chunks(64 / LANES) {
            let mut mask = 0;
            for (index, pack) in packs.iter().enumerate() {
                mask |= region.test(simd, pack) << (LANES * index);
            }
            hits.extend(lanes(mask).map(|at| A::of(&packs[at / LANES].found(at % LANES))));
        }
    }
    effort.spend(hits.len() * Effort::PER_RESULT)?;
    Ok(ascending(simd, &hits))
}

/// No two cids are equal, so each one's place is the count of those below it.
#[inline(always)]
fn ascending<S: Simd, A: Answer>(simd: S, answers: &[A]) -> Vec<A> {
    let mut sorted = answers.to_vec();
    let first = answers.first().map_or(0, |answer| answer.cid().0);
    let (mut keys, mut fit) = ([0; FEW], answers.len() <= FEW);
    for (key, answer) in keys.iter_mut().zip(answers) {
        let offset = answer.cid().0.saturating_sub(first);
        *key = offset as i32;
        fit &= i64::from(*key) == offset;
    }
    if !fit {
        sorted.sort_unstable_by_key(A::cid);
        return sorted;
    }
    for (index, own) in answers.chunks(32).enumerate() {
        let low = i32x16::from_slice(simd, &keys[32 * index..][..16]);
        let high = i32x16::from_slice(simd, &keys[32 * index + 16..][..16]);
        let mut below = [i32x16::splat(simd, 0); 2];
        for &other in &keys[..answers.len()] {
            below[0] -= low.simd_gt(other).to_vector();
            below[1] -= high.simd_gt(other).to_vector();
        }
        let places: [[i32; 16]; 2] = [below[0].into(), below[1].into()];
        for (answer, &place) in own.iter().zip(places.as_flattened()) {
            sorted[place as usize] = *answer;
        }
    }
    sorted
}
