//! A bucket octree whose cuts depend on the coordinates alone.
//!
//! A k-d tree cuts where the points are, so it has to be rebuilt as they move and cannot split a
//! crowd on one point. Here the depth is bounded whatever the order of insertion, a point that
//! stays in its leaf is updated in place, and the deepest leaves simply grow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use glam::{DVec3, U64Vec3};

use super::Found;
use super::leaf::{Entry, Leaf};
use crate::{Bounds, Effort, Error};

const SPLIT_ABOVE: usize = 64;
const MERGE_AT: usize = 16;
/// Keys count steps of 2⁻¹⁶ units across 2³² units.
const ROOT_LEVEL: u8 = 48;
const KEYS_PER_UNIT: f64 = 65_536.0;
/// A third of the root, so that the origin, where worlds are, is far from every coarse cut.
const ORIGIN: f64 = 1_431_655_765.0;
const ROOT: usize = 0;
/// The root is nobody's child, so its index also means "none".
const NO_CHILD: u32 = 0;

enum Content {
    Leaf(Leaf),
    Branch([u32; 8]),
}

/// The cube of the keys that start with `prefix`, 2^`level` keys wide.
struct Node {
    prefix: U64Vec3,
    level: u8,
    parent: u32,
    content: Content,
}

#[derive(Clone, Copy, Default)]
struct Place {
    leaf: u32,
    offset: u32,
}

pub struct Octree {
    nodes: Vec<Node>,
    vacant: Vec<u32>,
    places: Vec<Place>,
}

/// Never decreases as the coordinate grows, which is all that pruning relies on.
fn key(point: DVec3) -> U64Vec3 {
    let last = ((1u64 << ROOT_LEVEL) - 1) as f64;
    ((point + ORIGIN) * KEYS_PER_UNIT)
        .clamp(DVec3::ZERO, DVec3::splat(last))
        .as_i64vec3()
        .as_u64vec3()
}

/// Which child of a node at `level` holds `key`.
fn octant(key: U64Vec3, level: u8) -> usize {
    let bits = (key >> (level - 1)) & 1;
    (bits.x | bits.y << 1 | bits.z << 2) as usize
}

impl Default for Octree {
    fn default() -> Octree {
        let content = Content::Branch([NO_CHILD; 8]);
        let root = Node { prefix: U64Vec3::ZERO, level: ROOT_LEVEL, parent: 0, content };
        Octree { nodes: vec![root], vacant: Vec::new(), places: Vec::new() }
    }
}

impl Octree {
    pub fn get(&self, item: u32) -> Found {
        let Place { leaf, offset } = self.places[item as usize];
        self.leaf(leaf as usize).get(offset as usize).found
    }

    /// The effort of an insertion at `position`, which is large only when a table must grow.
    pub fn insert_cost(&self, position: DVec3) -> usize {
        // One insertion splits at most once on each level.
        let tight =
            self.nodes.capacity() - self.nodes.len() + self.vacant.len() < 8 * ROOT_LEVEL as usize;
        let key = key(position);
        let pile = match &self.nodes[self.deepest(ROOT, key, key)].content {
            Content::Leaf(entries) if entries.is_full() => entries.len(),
            _ => 0,
        };
        4 * pile + if tight { 8 * self.nodes.len() } else { 0 }
    }

    pub fn insert(&mut self, entry: Entry) {
        self.nodes.reserve((8 * ROOT_LEVEL as usize).saturating_sub(self.vacant.len()));
        // Room for every node, so that a removal never reallocates.
        self.vacant.reserve(self.nodes.capacity() - self.vacant.len());
        if entry.item as usize >= self.places.len() {
            self.places.resize(entry.item as usize + 1, Place::default());
        }
        self.insert_below(ROOT, entry);
    }

    pub fn relocate(
        &mut self,
        item: u32,
        position: DVec3,
        effort: &mut Effort,
    ) -> Result<(), Error> {
        let Place { leaf, offset } = self.places[item as usize];
        let node = &mut self.nodes[leaf as usize];
        if let Content::Leaf(entries) = &mut node.content
            && key(position) >> node.level == node.prefix
        {
            entries.relocate(offset as usize, position);
        } else {
            effort.spend(self.insert_cost(position))?;
            let mut entry = self.remove(item);
            entry.found.position = position;
            self.insert(entry);
        }
        Ok(())
    }

    pub fn remove(&mut self, item: u32) -> Entry {
        let Place { leaf, offset } = self.places[item as usize];
        let Content::Leaf(entries) = &mut self.nodes[leaf as usize].content else {
            unreachable!("an item's place is a leaf");
        };
        let entry = entries.take(offset as usize);
        if (offset as usize) < entries.len() {
            self.places[entries.get(offset as usize).item as usize].offset = offset;
        }
        self.prune(leaf as usize);
        entry
    }

    /// Visits every leaf that overlaps `bounds`. No leaf is empty.
    pub fn each_leaf<'a>(
        &'a self,
        bounds: Bounds,
        effort: &mut Effort,
        visit: &mut impl FnMut(&'a Leaf),
    ) -> Result<(), Error> {
        let (low, high) = (key(bounds.min), key(bounds.max));
        self.walk(self.deepest(ROOT, low, high), low, high, effort, visit)
    }

    pub fn nearest(
        &self,
        centre: DVec3,
        count: usize,
        effort: &mut Effort,
    ) -> Result<Vec<Found>, Error> {
        #[derive(PartialEq, Eq, PartialOrd, Ord)]
        enum Next {
            Node(u32),
            Item(crate::Cid, u32),
        }
        // Floats that are not negative sort as their bits do.
        let mut queue = BinaryHeap::from([Reverse((0u64, Next::Node(ROOT as u32)))]);
        let mut found = Vec::new();
        while found.len() < count
            && let Some(Reverse((_, next))) = queue.pop()
        {
            effort.spend(2 * Effort::PER_RESULT)?;
            match next {
                Next::Item(_, item) => found.push(self.get(item)),
                Next::Node(node) => match &self.nodes[node as usize].content {
                    Content::Leaf(entries) => {
                        effort.spend(4 * entries.len())?;
                        queue.extend(entries.entries().map(|Entry { found, item }| {
                            let distance = found.position.distance_squared(centre);
                            Reverse((distance.to_bits(), Next::Item(found.cid, item)))
                        }));
                    }
                    Content::Branch(children) => queue.extend(present(children).map(|child| {
                        let distance = self.cube(child).clamp(centre).distance_squared(centre);
                        Reverse((distance.to_bits(), Next::Node(child as u32)))
                    })),
                },
            }
        }
        Ok(found)
    }

    /// A node's extent, one key wider on each side to cover the rounding in [`key`].
    fn cube(&self, node: usize) -> Bounds {
        let Node { prefix, level, .. } = self.nodes[node];
        let corner =
            |prefix: U64Vec3, pad| ((prefix << level).as_dvec3() + pad) / KEYS_PER_UNIT - ORIGIN;
        Bounds { min: corner(prefix, -1.0), max: corner(prefix + 1, 1.0) }
    }

    fn leaf(&self, node: usize) -> &Leaf {
        match &self.nodes[node].content {
            Content::Leaf(entries) => entries,
            Content::Branch(_) => unreachable!("an item's place is a leaf"),
        }
    }

    /// The deepest node that holds both keys.
    fn deepest(&self, mut node: usize, low: U64Vec3, high: U64Vec3) -> usize {
        let differing = low ^ high;
        let split = 64 - (differing.x | differing.y | differing.z).leading_zeros() as u8;
        let mut level = self.nodes[node].level;
        while level > split
            && let Content::Branch(children) = &self.nodes[node].content
            && children[octant(low, level)] != NO_CHILD
        {
            node = children[octant(low, level)] as usize;
            level -= 1;
        }
        node
    }

    fn walk<'a>(
        &'a self,
        node: usize,
        low: U64Vec3,
        high: U64Vec3,
        effort: &mut Effort,
        visit: &mut impl FnMut(&'a Leaf),
    ) -> Result<(), Error> {
        let Node { prefix, level, content, .. } = &self.nodes[node];
        match content {
            Content::Leaf(entries) => {
                effort.spend(20 + entries.len())?;
                visit(entries);
            }
            Content::Branch(children) => {
                effort.spend(20)?;
                let middle = (*prefix * 2 + 1) << (level - 1);
                let mut octants = 0xffu8;
                for (axis, upper) in
                    [0b1010_1010u8, 0b1100_1100, 0b1111_0000].into_iter().enumerate()
                {
                    octants &= if low[axis] >= middle[axis] { upper } else { 0xff };
                    octants &= if high[axis] < middle[axis] { !upper } else { 0xff };
                }
                while octants != 0 {
                    let child = children[octants.trailing_zeros() as usize];
                    octants &= octants - 1;
                    if child != NO_CHILD {
                        self.walk(child as usize, low, high, effort, visit)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn insert_below(&mut self, top: usize, entry: Entry) {
        let key = key(entry.found.position);
        let node = self.deepest(top, key, key);
        let level = self.nodes[node].level;
        match &mut self.nodes[node].content {
            Content::Leaf(entries) => {
                self.places[entry.item as usize] =
                    Place { leaf: node as u32, offset: entries.len() as u32 };
                entries.push(entry);
                if entries.len() > SPLIT_ABOVE && level > 0 {
                    let entries = std::mem::take(entries);
                    self.nodes[node].content = Content::Branch([NO_CHILD; 8]);
                    entries.entries().for_each(|entry| self.insert_below(node, entry));
                }
            }
            Content::Branch(_) => {
                let mut entries = Leaf::default();
                entries.push(entry);
                let content = Content::Leaf(entries);
                let leaf = Node {
                    prefix: key >> (level - 1),
                    level: level - 1,
                    parent: node as u32,
                    content,
                };
                let index = self.vacant.pop().unwrap_or(self.nodes.len() as u32);
                match self.nodes.get_mut(index as usize) {
                    Some(vacant) => *vacant = leaf,
                    None => self.nodes.push(leaf),
                }
                self.children(node)[octant(key, level)] = index;
                self.places[entry.item as usize] = Place { leaf: index, offset: 0 };
            }
        }
    }

    fn children(&mut self, branch: usize) -> &mut [u32; 8] {
        match &mut self.nodes[branch].content {
            Content::Branch(children) => children,
            Content::Leaf(_) => unreachable!("a parent is a branch"),
        }
    }

    /// Unlinks a leaf that has emptied, and merges siblings that have thinned out, so that
    /// memory follows the items and not where they have been.
    fn prune(&mut self, mut leaf: usize) {
        while self.leaf(leaf).len() <= MERGE_AT {
            let parent = self.nodes[leaf].parent as usize;
            if self.leaf(leaf).len() == 0 {
                let position = octant(self.nodes[leaf].prefix, 1);
                self.children(parent)[position] = NO_CHILD;
                self.release(leaf);
            }
            let siblings = *self.children(parent);
            let size = |child: usize| match &self.nodes[child].content {
                Content::Leaf(entries) => entries.len(),
                Content::Branch(_) => MERGE_AT + 1,
            };
            if parent == ROOT || present(&siblings).map(size).sum::<usize>() > MERGE_AT {
                return;
            }
            self.nodes[parent].content = Content::Leaf(Leaf::default());
            for sibling in present(&siblings) {
                self.release(sibling).entries().for_each(|entry| self.insert_below(parent, entry));
            }
            leaf = parent;
        }
    }

    fn release(&mut self, leaf: usize) -> Leaf {
        self.vacant.push(leaf as u32);
        match &mut self.nodes[leaf].content {
            Content::Leaf(entries) => std::mem::take(entries),
            Content::Branch(_) => unreachable!("only leaves are released"),
        }
    }
}

fn present(children: &[u32; 8]) -> impl Iterator<Item = usize> {
    children.iter().filter(|&&child| child != NO_CHILD).map(|&child| child as usize)
}
