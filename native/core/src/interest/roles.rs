//! Who needs more than the scan for crossings.

use std::collections::BTreeSet;

use super::Sight;
use crate::Slot;

#[derive(Default)]
pub(super) struct Roles {
    /// How many are not plain.
    pub special: usize,
    /// Observers with a radius of their own.
    pub farsighted: BTreeSet<Slot>,
    /// Those seen from a distance of their own.
    pub beacons: BTreeSet<Slot>,
    /// Those who were not plain once. Between the two radii, what they see may not be mutual yet.
    pub lopsided: BTreeSet<Slot>,
    parties: BTreeSet<(u32, Slot)>,
}

impl Roles {
    pub fn add(&mut self, slot: Slot, sight: &Sight) {
        self.special += usize::from(!sight.is_plain());
        self.farsighted.extend(sight.radius.map(|_| slot));
        self.beacons.extend(sight.seen_from.map(|_| slot));
        self.parties.extend(sight.party.map(|party| (party, slot)));
    }

    pub fn remove(&mut self, slot: Slot, sight: &Sight) {
        self.special -= usize::from(!sight.is_plain());
        self.farsighted.remove(&slot);
        self.beacons.remove(&slot);
        if let Some(party) = sight.party {
            self.parties.remove(&(party, slot));
        }
    }

    pub fn party_of(&self, sight: &Sight) -> impl Iterator<Item = Slot> {
        let members = |party| self.parties.range((party, Slot(0))..=(party, Slot(u32::MAX)));
        sight.party.into_iter().flat_map(members).map(|&(_, slot)| slot)
    }
}
