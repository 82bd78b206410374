//! Word to an observer that its view of one target may have changed, and acting on it.

use fearless_simd::prelude::*;

use super::sight::Bodies;
use super::view::View;
use crate::Slot;
use crate::prefetch;

/// Notices are filed by ranges of this many observers. One thread then owns a range's views, and
/// they lie close together in memory.
pub(super) const BUCKET: usize = 1024;

/// Searching a view for each notice is quadratic when a crowd leaves at once. Past this many
/// changes the view is worked out afresh instead.
const FLOOD: u32 = 96;

/// What the sender knows about the distance. It settles the matter only in a plain scene.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Hint {
    Near,
    Far,
    Unsure,
    /// Near, and known not to be in the view.
    New,
}

#[derive(Clone, Copy)]
pub(super) struct Notice {
    target: Slot,
    /// Counted from the start of the bucket.
    observer: u16,
    hint: Hint,
}

/// The notices that one piece of work has written.
#[derive(Default)]
pub(super) struct Notices {
    pub buckets: Vec<Vec<Notice>>,
}

impl Notices {
    pub fn reset(&mut self, slots: usize) {
        self.buckets.resize_with(slots.div_ceil(BUCKET), Vec::new);
        for bucket in &mut self.buckets {
            // Give back what a burst took.
            if bucket.capacity() > 8 * bucket.len() + BUCKET {
                *bucket = Vec::new();
            }
            bucket.clear();
        }
    }

    #[inline(always)]
    pub fn post(&mut self, observer: Slot, target: Slot, hint: Hint) {
        let notice = Notice { target, observer: (observer.index() % BUCKET) as u16, hint };
        self.buckets[observer.index() / BUCKET].push(notice);
    }
}

/// One bucket's views.
pub(super) struct Recipients<'a> {
    pub first: usize,
    pub views: &'a mut [View],
    /// Who gets a whole new view in this update, and so takes no notices.
    pub surveyed: &'a mut [bool],
    /// Who is owed one, because of a flood.
    pub flooded: &'a mut Vec<Slot>,
}

impl Recipients<'_> {
    #[inline(always)]
    pub fn deliver<S: Simd>(
        &mut self,
        simd: S,
        notices: &[Notice],
        bodies: Bodies<'_>,
        update: u32,
    ) {
        for (index, notice) in notices.iter().enumerate() {
            if let Some(later) = notices.get(index + 24) {
                prefetch(&self.views[later.observer as usize]);
            }
            if let Some(soon) = notices.get(index + 12) {
                self.views[soon.observer as usize].prefetch();
            }
            let local = notice.observer as usize;
            if self.surveyed[local] {
                continue;
            }
            let (observer, view) = (Slot((self.first + local) as u32), &mut self.views[local]);
            view.open(update);
            if notice.hint == Hint::New {
                view.enter(notice.target);
                continue;
            }
            if view.changed() > FLOOD {
                self.surveyed[local] = true;
                self.flooded.push(observer);
                continue;
            }
            let at = view.find(simd, notice.target);
            let sees = if bodies.plain && notice.hint != Hint::Unsure {
                notice.hint == Hint::Near
            } else {
                bodies.sees(observer, notice.target, at.is_some())
            };
            match (at, sees) {
                (None, true) => view.enter(notice.target),
                (Some(at), false) => view.leave(at),
                _ => {}
            }
        }
    }
}
