//! One column of the grid: its members' positions now and one update ago, laid out for vectors.

use fearless_simd::{f32x16, prelude::*};
use glam::{DVec3, Vec3};
use smallvec::SmallVec;

use crate::Slot;

pub(super) const LANES: usize = 16;

/// Sorts by layer, then row, then column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub layer: u32,
    pub row: i64,
    pub column: i64,
}

/// Sixteen members. x and y count from the cell's corner, so `f32` serves anywhere in the world.
/// Unused lanes hold NaN, which fails every comparison.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Block {
    pub now: [[f32; LANES]; 3],
    pub before: [[f32; LANES]; 3],
    pub slots: [Slot; LANES],
}

const EMPTY: Block =
    Block { now: [[f32::NAN; LANES]; 3], before: [[f32::NAN; LANES]; 3], slots: [Slot(0); LANES] };

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub slot: Slot,
    pub now: Vec3,
    /// NaN for one that has just jumped or joined: it crosses nothing on the way.
    pub before: Vec3,
}

#[derive(Default)]
pub(super) struct Cell {
    pub key: Key,
    pub len: usize,
    /// Whether `before` belongs to this update. If not, nobody here has moved.
    pub stirred: bool,
    /// Most cells fit in place, so a pass over the cells is one pass over memory.
    pub blocks: SmallVec<[Block; 2]>,
}

/// The squared distances from `point` to sixteen others.
#[inline(always)]
pub(super) fn distances<S: Simd>(others: [f32x16<S>; 3], point: [f32x16<S>; 3]) -> f32x16<S> {
    let (x, y, z) = (others[0] - point[0], others[1] - point[1], others[2] - point[2]);
    x.mul_add(x, y.mul_add(y, z * z))
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, axes: &[[f32; LANES]; 3]) -> [f32x16<S>; 3] {
    [
        f32x16::from_slice(simd, &axes[0]),
        f32x16::from_slice(simd, &axes[1]),
        f32x16::from_slice(simd, &axes[2]),
    ]
}

#[inline(always)]
pub(super) fn splat<S: Simd>(simd: S, point: Vec3) -> [f32x16<S>; 3] {
    [f32x16::splat(simd, point.x), f32x16::splat(simd, point.y), f32x16::splat(simd, point.z)]
}

impl Cell {
    pub fn member(&self, at: usize) -> Member {
        let (block, lane) = (&self.blocks[at / LANES], at % LANES);
        let read =
            |axes: &[[f32; LANES]; 3]| Vec3::new(axes[0][lane], axes[1][lane], axes[2][lane]);
        Member { slot: block.slots[lane], now: read(&block.now), before: read(&block.before) }
    }

    fn write(&mut self, at: usize, member: Member) {
        let (block, lane) = (&mut self.blocks[at / LANES], at % LANES);
        block.slots[lane] = member.slot;
        for axis in 0..3 {
            block.now[axis][lane] = member.now[axis];
            block.before[axis][lane] = member.before[axis];
        }
    }

    pub fn push(&mut self, member: Member) {
        if !self.stirred {
            self.blocks.iter_mut().for_each(|block| block.before = block.now);
            self.stirred = true;
        }
        if self.len.is_multiple_of(LANES) {
            self.blocks.push(EMPTY);
        }
        self.write(self.len, member);
        self.len += 1;
    }

    pub fn find(&self, slot: Slot) -> Option<usize> {
        self.blocks
            .iter()
            .flat_map(|block| &block.slots)
            .take(self.len)
            .position(|&other| other == slot)
    }

    /// Takes a member out, and puts the last one in its place.
    pub fn take(&mut self, at: usize) -> Member {
        let member = self.member(at);
        self.len -= 1;
        self.write(at, self.member(self.len));
        self.write(self.len, Member { slot: Slot(0), now: Vec3::NAN, before: Vec3::NAN });
        self.blocks.truncate(self.len.div_ceil(LANES));
        member
    }

    /// Reads everybody's new position, and hands `stray` those who have left the cell or have
    /// gone further than `stride` across or `climb` up or down.
    #[inline(always)]
    pub fn advance<S: Simd>(
        &mut self,
        simd: S,
        local: impl Fn(Slot) -> DVec3,
        (size, (stride, climb)): (f32, (f32, f32)),
        mut stray: impl FnMut(Member),
    ) {
        self.stirred = true;
        for (index, block) in self.blocks.iter_mut().enumerate() {
            block.before = block.now;
            for lane in 0..(self.len - index * LANES).min(LANES) {
                let point = local(block.slots[lane]).as_vec3();
                (block.now[0][lane], block.now[1][lane], block.now[2][lane]) =
                    (point.x, point.y, point.z);
            }
        }
        // From the end, so that whoever fills a gap has been looked at already.
        for index in (0..self.blocks.len()).rev() {
            let block = &self.blocks[index];
            let ([x, y, z], [old_x, old_y, old_z]) =
                (load(simd, &block.now), load(simd, &block.before));
            let (dx, dy) = (x - old_x, y - old_y);
            let far =
                (dx * dx + dy * dy).simd_gt(stride * stride) | (z - old_z).abs().simd_gt(climb);
            let mut mask = (far | x.min(y).simd_lt(0.0) | x.max(y).simd_gt(size)).to_bitmask();
            while mask != 0 {
                let lane = mask.ilog2();
                mask ^= 1 << lane;
                stray(self.take(index * LANES + lane as usize));
            }
        }
    }
}
