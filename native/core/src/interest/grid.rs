//! The columns that a scene's entities stand in. Only the occupied ones exist.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::{Level, dispatch, prelude::*};
use foldhash::HashMap;
use glam::{DVec3, Vec3};

use super::Range;
use super::cell::{Cell, Key, LANES, Member, distances, lanes, load, splat};
use crate::{Slot, Workers, prefetch};

const NOWHERE: u32 = u32::MAX;

/// Where an entity was before it jumped or was taken out, to within [`Grid::slop`].
#[derive(Clone, Copy)]
pub(super) struct Departure {
    pub slot: Slot,
    pub layer: u32,
    pub position: DVec3,
}

/// The geometry of the grid.
#[derive(Clone, Copy)]
pub(super) struct Mesh {
    /// A little more than the leave radius and two strides. So two entities that can cross either
    /// radius, with neither going further than a stride, stand in the same or in adjacent cells.
    pub size: f64,
    pub stride: f64,
    /// Zero where the scene ignores z, and one where it counts.
    height: f64,
}

impl Mesh {
    fn key(&self, layer: u32, point: DVec3) -> Key {
        Key {
            layer,
            row: (point.y / self.size).floor() as i64,
            column: (point.x / self.size).floor() as i64,
        }
    }

    #[inline(always)]
    fn corner(&self, key: Key) -> DVec3 {
        DVec3::new(key.column as f64 * self.size, key.row as f64 * self.size, 0.0)
    }

    #[inline(always)]
    fn local(&self, corner: DVec3, point: DVec3) -> DVec3 {
        DVec3::new(point.x - corner.x, point.y - corner.y, point.z * self.height)
    }
}

pub(super) struct Grid {
    pub mesh: Mesh,
    pub cells: Vec<Cell>,
    /// The occupied cells, sorted by key.
    pub order: Vec<(Key, u32)>,
    by_key: HashMap<Key, u32>,
    vacant: Vec<u32>,
    cell_of: Vec<u32>,
    /// By cell: somebody in it has moved since the last update.
    moved: Vec<AtomicBool>,
    /// For each piece of work, who must change cells, and from which.
    strays: Vec<Vec<(u32, Member)>>,
    thinned: Vec<u32>,
    sorted: bool,
}

impl Grid {
    pub fn new(range: &Range, stride: f64) -> Grid {
        let size = (range.leave_radius + 2.0 * stride) * 1.002;
        Grid {
            mesh: Mesh { size, stride, height: if range.planar { 0.0 } else { 1.0 } },
            cells: Vec::new(),
            order: Vec::new(),
            by_key: HashMap::default(),
            vacant: Vec::new(),
            cell_of: Vec::new(),
            moved: Vec::new(),
            strays: Vec::new(),
            thinned: Vec::new(),
            sorted: true,
        }
    }

    /// A bound on the error of an `f32` distance of up to `reach`, at a height of up to `z`.
    /// Each coordinate is rounded a few times by 6e-8 of its size; this allows 2e-6.
    #[inline(always)]
    pub fn slop(&self, reach: f64, z: f64) -> f64 {
        (reach + 2.0 * self.mesh.size + z.abs() * self.mesh.height) * 2e-6
    }

    #[inline]
    pub fn note_move(&self, slot: Slot) {
        let cell = self.cell_of.get(slot.index()).and_then(|&cell| self.moved.get(cell as usize));
        // Reading first keeps the flag's cache line shared between threads.
        if let Some(moved) = cell
            && !moved.load(Relaxed)
        {
            moved.store(true, Relaxed);
        }
    }

    pub fn any_moved(&self) -> bool {
        self.moved.iter().any(|moved| moved.load(Relaxed))
    }

    /// Adds an entity that comes from nowhere. Call it after [`Grid::advance`].
    pub fn insert(&mut self, slot: Slot, layer: u32, position: DVec3) {
        self.place(slot, layer, position, None);
    }

    /// Call it before [`Grid::advance`].
    pub fn remove(&mut self, slot: Slot) -> Option<Departure> {
        let id = std::mem::replace(self.cell_of.get_mut(slot.index())?, NOWHERE);
        let cell = self.cells.get_mut(id as usize)?;
        let member = cell.take(cell.find(slot)?);
        self.thinned.push(id);
        let position = self.mesh.corner(cell.key) + member.now.as_dvec3();
        Some(Departure { slot, layer: cell.key.layer, position })
    }

    /// Brings the cells up to `positions`, and reports who went further than a stride.
    pub fn advance(
        &mut self,
        positions: &[DVec3],
        workers: &Workers,
        mut jumped: impl FnMut(Departure),
    ) {
        let (mesh, piece) = (self.mesh, workers.piece_len(self.cells.len()));
        let mut strays = std::mem::take(&mut self.strays);
        strays.resize_with(workers.pieces(), Vec::new);
        let tasks = self.cells.chunks_mut(piece).zip(self.moved.chunks_mut(piece)).zip(&mut strays);
        workers.each(tasks.enumerate(), |(task, ((cells, moved), strays))| {
            dispatch!(Level::new(), simd => advance_cells(simd, mesh, positions, task * piece, cells, moved, strays));
        });
        for (id, member) in strays.iter_mut().flat_map(|strays| strays.drain(..)) {
            let Cell { key, len, .. } = self.cells[id as usize];
            if len == 0 {
                self.thinned.push(id);
            }
            let before = mesh.corner(key) + member.before.as_dvec3();
            let step = (member.now - member.before).truncate().length();
            let walked = f64::from(step) <= mesh.stride;
            if !walked {
                jumped(Departure { slot: member.slot, layer: key.layer, position: before });
            }
            self.place(
                member.slot,
                key.layer,
                positions[member.slot.index()],
                walked.then_some(before),
            );
        }
        self.strays = strays;
    }

    /// Drops the cells that have emptied, and puts new ones in order.
    pub fn tidy(&mut self) {
        let vacant = self.vacant.len();
        for id in self.thinned.drain(..) {
            let cell = &mut self.cells[id as usize];
            if cell.len == 0 && self.by_key.remove(&cell.key).is_some() {
                cell.blocks = Vec::new();
                self.vacant.push(id);
            }
        }
        if self.vacant.len() > vacant {
            self.order.retain(|&(_, id)| self.cells[id as usize].len > 0);
        }
        if !std::mem::replace(&mut self.sorted, true) {
            // The stable sort merges runs, so a few new cells cost one pass.
            self.order.sort();
        }
    }

    fn place(&mut self, slot: Slot, layer: u32, position: DVec3, before: Option<DVec3>) {
        let key = self.mesh.key(layer, position);
        let id = *self.by_key.entry(key).or_insert_with(|| {
            let id = self.vacant.pop().unwrap_or_else(|| {
                self.cells.push(Cell::default());
                self.moved.push(AtomicBool::new(false));
                self.cells.len() as u32 - 1
            });
            self.cells[id as usize].key = key;
            self.order.push((key, id));
            self.sorted = false;
            id
        });
        let local = |point| self.mesh.local(self.mesh.corner(key), point).as_vec3();
        let member = Member { slot, now: local(position), before: before.map_or(Vec3::NAN, local) };
        self.cells[id as usize].push(member);
        if slot.index() >= self.cell_of.len() {
            self.cell_of.resize(slot.index() + 1, NOWHERE);
        }
        self.cell_of[slot.index()] = id;
    }

    /// The cells that reach to within `radius` of `centre` along both axes.
    pub fn cells_near(
        &self,
        layer: u32,
        centre: DVec3,
        radius: f64,
    ) -> impl Iterator<Item = &Cell> {
        let reach = radius + self.slop(radius, 0.0);
        let (low, high) =
            (self.mesh.key(layer, centre - reach), self.mesh.key(layer, centre + reach));
        let area = (high.row - low.row + 1).saturating_mul(high.column - low.column + 1);
        let few = area <= 16.max(self.order.len() as i64 / 8);
        let rows = (low.row..=high.row).take(if few { usize::MAX } else { 0 });
        let looked_up = rows
            .flat_map(move |row| {
                (low.column..=high.column).map(move |column| Key { layer, row, column })
            })
            .filter_map(|key| self.by_key.get(&key));
        let first =
            if few { self.order.len() } else { self.order.partition_point(|&(key, _)| key < low) };
        let scanned = self.order[first..]
            .iter()
            .take_while(move |(key, _)| *key <= high)
            .filter(move |(key, _)| (low.column..=high.column).contains(&key.column))
            .map(|(_, id)| id);
        looked_up.chain(scanned).map(|&id| &self.cells[id as usize])
    }

    /// Visits everybody within `radius` of `centre`, and some within [`Grid::slop`] beyond, with
    /// the squared distance in `f32`.
    #[inline(always)]
    pub fn near<S: Simd>(
        &self,
        simd: S,
        layer: u32,
        centre: DVec3,
        radius: f64,
        mut visit: impl FnMut(Slot, f32),
    ) {
        let limit = (radius + self.slop(radius, centre.z)).powi(2) as f32;
        for cell in self.cells_near(layer, centre, radius) {
            let point = splat(simd, self.mesh.local(self.mesh.corner(cell.key), centre).as_vec3());
            for block in &cell.blocks {
                let squares = distances(load(simd, &block.now), point);
                for lane in lanes(squares.simd_le(limit).to_bitmask()) {
                    visit(block.slots[lane % LANES], squares[lane % LANES]);
                }
            }
        }
    }

    /// As [`Grid::near`], at any height.
    #[inline(always)]
    pub fn near_in_plane<S: Simd>(
        &self,
        simd: S,
        layer: u32,
        centre: DVec3,
        radius: f64,
        mut visit: impl FnMut(Slot),
    ) {
        let limit = (radius + self.slop(radius, 0.0)).powi(2) as f32;
        for cell in self.cells_near(layer, centre, radius) {
            let point = splat(simd, (centre - self.mesh.corner(cell.key)).as_vec3());
            for block in &cell.blocks {
                let [x, y, _] = load(simd, &block.now);
                for lane in lanes(distances([x, y, point[2]], point).simd_le(limit).to_bitmask()) {
                    visit(block.slots[lane % LANES]);
                }
            }
        }
    }
}

#[inline(always)]
fn advance_cells<S: Simd>(
    simd: S,
    mesh: Mesh,
    positions: &[DVec3],
    first: usize,
    cells: &mut [Cell],
    moved: &mut [AtomicBool],
    strays: &mut Vec<(u32, Member)>,
) {
    for index in 0..cells.len() {
        if !std::mem::take(moved[index].get_mut()) {
            cells[index].stirred = false;
            continue;
        }
        for block in cells.get(index + 4).map_or(&[][..], |cell| &cell.blocks) {
            prefetch(block);
        }
        for block in cells.get(index + 2).map_or(&[][..], |cell| &cell.blocks) {
            block.slots.iter().for_each(|slot| prefetch(&positions[slot.index()].y));
        }
        let corner = mesh.corner(cells[index].key);
        cells[index].advance(
            simd,
            |slot| mesh.local(corner, positions[slot.index()]),
            (mesh.size as f32, mesh.stride as f32),
            |member| strays.push(((first + index) as u32, member)),
        );
    }
}
