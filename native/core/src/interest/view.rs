//! What one observer sees, and how that changed in the last update.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{prelude::*, u32x16};

use crate::Slot;
use crate::prefetch;

const GROUP: usize = 64;

/// Four cache lines of slots, searched as one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Group([u32; GROUP]);

/// An observer's view after an update. The slices are in no particular order.
#[derive(Debug, Clone, Copy, Default)]
pub struct Changes<'a> {
    /// Seen before the update and after it.
    pub kept: &'a [Slot],
    pub entered: &'a [Slot],
    pub left: &'a [Slot],
}

/// One array, `[kept | entered | left]`, so that events need no storage of their own.
#[derive(Default)]
#[repr(align(32))]
pub(super) struct View {
    groups: Box<[Group]>,
    kept: u32,
    seen: u32,
    end: u32,
    /// The update that `kept` and `end` belong to. In any later one, nothing has changed yet.
    update: u32,
}

impl View {
    fn slots(&self) -> &[Slot] {
        bytemuck::cast_slice(&self.groups)
    }

    fn slots_mut(&mut self) -> &mut [Slot] {
        bytemuck::cast_slice_mut(&mut self.groups)
    }

    pub fn seen(&self) -> &[Slot] {
        &self.slots()[..self.seen as usize]
    }

    #[inline]
    pub fn changes(&self, update: u32) -> Changes<'_> {
        if self.update != update {
            return Changes { kept: self.seen(), ..Changes::default() };
        }
        let (kept, entered) = self.seen().split_at(self.kept as usize);
        Changes { kept, entered, left: &self.slots()[self.seen as usize..self.end as usize] }
    }

    /// Must precede the first change in each update.
    #[inline(always)]
    pub fn open(&mut self, update: u32) {
        let fresh = self.update != update;
        self.kept = std::hint::select_unpredictable(fresh, self.seen, self.kept);
        self.end = std::hint::select_unpredictable(fresh, self.seen, self.end);
        self.update = update;
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        self.groups.iter().take((self.seen as usize).div_ceil(GROUP).min(4)).for_each(prefetch);
    }

    /// Asks the cache for the start of the entered and the left.
    #[inline]
    pub fn prefetch_changes(&self, update: u32) {
        let first = self.slots().get(self.kept as usize).unwrap_or(&Slot(0));
        prefetch(std::hint::select_unpredictable(self.update == update, first, &Slot(0)));
    }

    #[inline(always)]
    pub fn find<S: Simd>(&self, simd: S, target: Slot) -> Option<usize> {
        let wanted = u32x16::splat(simd, target.0);
        for (index, group) in self.groups[..(self.seen as usize).div_ceil(GROUP)].iter().enumerate()
        {
            let a = u32x16::from_slice(simd, &group.0[..16]).simd_eq(wanted);
            let b = u32x16::from_slice(simd, &group.0[16..32]).simd_eq(wanted);
            let c = u32x16::from_slice(simd, &group.0[32..48]).simd_eq(wanted);
            let d = u32x16::from_slice(simd, &group.0[48..]).simd_eq(wanted);
            if (a | b | c | d).any_true() {
                let equal = a.to_bitmask()
                    | b.to_bitmask() << 16
                    | c.to_bitmask() << 32
                    | d.to_bitmask() << 48;
                // What lies past `seen` is stale, and comes after any true match.
                let at = index * GROUP + equal.trailing_zeros() as usize;
                return (at < self.seen as usize).then_some(at);
            }
        }
        None
    }

    #[inline(always)]
    pub fn enter(&mut self, target: Slot) {
        let (seen, end) = (self.seen as usize, self.end as usize);
        if end == self.slots().len() {
            self.resize(end + end / 4 + 1);
        }
        let slots = self.slots_mut();
        slots[end] = slots[seen];
        slots[seen] = target;
        self.seen += 1;
        self.end += 1;
    }

    /// Moves the kept entry at `at` to those that left.
    #[inline(always)]
    pub fn leave(&mut self, at: usize) {
        self.kept -= 1;
        self.seen -= 1;
        let (kept, seen) = (self.kept as usize, self.seen as usize);
        let slots = self.slots_mut();
        let target = slots[at];
        slots[at] = slots[kept];
        slots[kept] = slots[seen];
        slots[seen] = target;
    }

    /// How many entries this update has added or taken away so far.
    #[inline(always)]
    pub fn changed(&self) -> u32 {
        self.end - self.kept
    }

    pub fn replace(&mut self, update: u32, Changes { kept, entered, left }: Changes<'_>) {
        let (seen, end) = (kept.len() + entered.len(), kept.len() + entered.len() + left.len());
        let room = self.slots().len();
        if end > room || room > 4 * end + 2 * GROUP {
            self.end = 0;
            self.resize(end + end / 8);
        }
        let slots = self.slots_mut();
        slots[..kept.len()].copy_from_slice(kept);
        slots[kept.len()..seen].copy_from_slice(entered);
        slots[seen..end].copy_from_slice(left);
        (self.kept, self.seen, self.end) = (kept.len() as u32, seen as u32, end as u32);
        self.update = update;
    }

    #[cold]
    fn resize(&mut self, room: usize) {
        let mut groups = vec![Group::zeroed(); room.div_ceil(GROUP)].into_boxed_slice();
        let used = (self.end as usize).div_ceil(GROUP);
        groups[..used].copy_from_slice(&self.groups[..used]);
        self.groups = groups;
    }
}
