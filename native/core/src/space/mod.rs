//! The index behind `Nearcast.CoordinateSystem`: points with ids, and queries of any size.

mod leaf;
mod octree;
mod select;

use fearless_simd::{Level, dispatch};
use foldhash::HashSet;
use glam::DVec3;
use smallvec::SmallVec;

use crate::{Bounds, Cid, Distance, Effort, Error, checked, prefetch};
use leaf::Entry;
use octree::Octree;
use select::{Region, select};

/// Names one item. A removed item's handle never names a later one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Item {
    pub index: u32,
    pub serial: u64,
}

/// A query's result.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Found {
    pub cid: Cid,
    pub position: DVec3,
}

/// What a query gives for each item: a [`Found`], or its [`Cid`] alone, which sorts faster.
pub trait Answer: Copy + Default {
    fn of(found: &Found) -> Self;
    fn cid(&self) -> Cid;
}

impl Answer for Found {
    fn of(found: &Found) -> Found {
        *found
    }

    fn cid(&self) -> Cid {
        self.cid
    }
}

impl Answer for Cid {
    fn of(found: &Found) -> Cid {
        found.cid
    }

    fn cid(&self) -> Cid {
        *self
    }
}

/// A set of points. No operation rebuilds or rebalances anything, so none takes longer as the
/// count grows at a fixed density.
#[derive(Default)]
pub struct Space {
    tree: Octree,
    cids: HashSet<Cid>,
    /// By item index; zero where the item is gone.
    serials: Vec<u64>,
    vacant: Vec<u32>,
    added: u64,
}

impl Space {
    pub fn len(&self) -> usize {
        self.cids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.cids.is_empty()
    }

    pub fn add(&mut self, cid: Cid, position: DVec3, effort: &mut Effort) -> Result<Item, Error> {
        checked(position)?;
        if self.cids.contains(&cid) {
            return Err(Error::CidTaken);
        }
        let full = self.cids.len() == self.cids.capacity() || is_full(&self.serials);
        effort.spend(self.tree.insert_cost(position) + if full { 8 * self.len() } else { 0 })?;
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.serials.push(0);
            // Room for every item, so that a removal never reallocates.
            self.vacant.reserve(self.serials.capacity());
            self.serials.len() as u32 - 1
        });
        self.added += 1;
        self.serials[index as usize] = self.added;
        self.cids.insert(cid);
        self.tree.insert(Entry { found: Found { cid, position }, item: index });
        Ok(Item { index, serial: self.added })
    }

    pub fn update(
        &mut self,
        item: Item,
        position: DVec3,
        effort: &mut Effort,
    ) -> Result<(), Error> {
        self.tree.relocate(self.live(item)?, checked(position)?, effort)
    }

    /// Moves every item or, if one is bad, none.
    pub fn update_all(&mut self, moves: &[(Item, DVec3)]) -> Result<(), Error> {
        for &(item, position) in moves {
            self.live(item)?;
            checked(position)?;
        }
        moves.iter().try_for_each(|&(item, to)| self.update(item, to, &mut { Effort::UNLIMITED }))
    }

    pub fn remove(&mut self, item: Item) -> Result<(), Error> {
        let entry = self.tree.remove(self.live(item)?);
        self.cids.remove(&entry.found.cid);
        self.serials[item.index as usize] = 0;
        self.vacant.push(item.index);
        Ok(())
    }

    pub fn get(&self, item: Item) -> Result<Found, Error> {
        Ok(self.tree.get(self.live(item)?))
    }

    /// Everything within `distance` of `centre`, the boundary included, by ascending cid.
    pub fn within<A: Answer>(
        &self,
        centre: DVec3,
        distance: Distance,
        effort: &mut Effort,
    ) -> Result<Vec<A>, Error> {
        let (centre, radius) = (checked(centre)?, distance.get());
        self.select(Region::Ball { centre, radius, without: None }, effort)
    }

    /// As [`Space::within`], around an item and without it.
    pub fn around<A: Answer>(
        &self,
        item: Item,
        distance: Distance,
        effort: &mut Effort,
    ) -> Result<Vec<A>, Error> {
        let own = self.get(item)?;
        let (centre, radius) = (own.position, distance.get());
        self.select(Region::Ball { centre, radius, without: Some(own.cid) }, effort)
    }

    /// Everything in a box, by ascending cid.
    pub fn inside<A: Answer>(&self, bounds: Bounds, effort: &mut Effort) -> Result<Vec<A>, Error> {
        self.select(Region::Box(bounds), effort)
    }

    /// The `count` nearest to `centre`, nearest first. The lower cid wins a tie.
    pub fn nearest(
        &self,
        centre: DVec3,
        count: usize,
        effort: &mut Effort,
    ) -> Result<Vec<Found>, Error> {
        self.tree.nearest(checked(centre)?, count, effort)
    }

    fn select<A: Answer>(&self, region: Region, effort: &mut Effort) -> Result<Vec<A>, Error> {
        // All the leaves are asked for first, so that their cache misses overlap.
        let mut leaves = SmallVec::<[_; 32]>::new();
        self.tree.each_leaf(region.bounds(), effort, &mut |leaf| {
            leaf.packs().iter().take(2).for_each(prefetch);
            leaves.push(leaf.packs());
        })?;
        dispatch!(Level::new(), simd => select(simd, &leaves, region, effort))
    }

    fn live(&self, item: Item) -> Result<u32, Error> {
        let current = self.serials.get(item.index as usize);
        (item.serial != 0 && current == Some(&item.serial))
            .then_some(item.index)
            .ok_or(Error::ItemRemoved)
    }
}

fn is_full<T>(vector: &Vec<T>) -> bool {
    vector.len() == vector.capacity()
}
