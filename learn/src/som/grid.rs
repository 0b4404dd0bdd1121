//! Where the nodes lie on the sheet.

use crate::Result;
use crate::error::require;
use astragal_gpu_runtime::Hasher;
use serde::{Deserialize, Serialize};

const MOST_NODES: usize = 1 << 24;

/// The nodes of a map, one unit apart and numbered row by row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid(pub(super) Shape);

/// A grid that has yet to be checked. Its fields are a stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Shape {
    rows: usize,
    columns: usize,
    hexagonal: bool,
    toroidal: bool,
}

impl Shape {
    pub(super) fn checked(self) -> Result<Grid> {
        let Self { rows, columns, hexagonal, toroidal } = self;
        require!(
            (1..=MOST_NODES).contains(&rows.saturating_mul(columns)),
            "a map must have 1 to {MOST_NODES} nodes, not {rows} x {columns}"
        );
        require!(
            !(hexagonal && toroidal) || rows % 2 == 0,
            "hexagons close into a torus only with an even number of rows, not {rows}"
        );
        Ok(Grid(self))
    }
}

impl Grid {
    /// A grid of squares. A node has up to eight neighbours, the diagonal ones included.
    pub fn rectangular(rows: usize, columns: usize) -> Result<Self> {
        Shape { rows, columns, hexagonal: false, toroidal: false }.checked()
    }

    /// Hexagons, with the odd rows half a node to the right. A node has up to six neighbours.
    pub fn hexagonal(rows: usize, columns: usize) -> Result<Self> {
        Shape { rows, columns, hexagonal: true, toroidal: false }.checked()
    }

    /// This grid with its opposite edges joined. Hexagons need an even number of rows for that.
    pub fn toroidal(self) -> Result<Self> {
        Shape { toroidal: true, ..self.0 }.checked()
    }

    /// The number of rows.
    pub fn rows(self) -> usize {
        self.0.rows
    }

    /// The number of nodes in a row.
    pub fn columns(self) -> usize {
        self.0.columns
    }

    /// Whether the cells are hexagons.
    pub fn is_hexagonal(self) -> bool {
        self.0.hexagonal
    }

    /// Whether opposite edges are joined.
    pub fn is_toroidal(self) -> bool {
        self.0.toroidal
    }

    /// The middle of a cell: rightward and downward from the first.
    pub fn position(self, row: usize, column: usize) -> [f64; 2] {
        [column as f64 + self.indent(row), row as f64 * self.row_height()]
    }

    pub(super) fn nodes(self) -> usize {
        self.rows() * self.columns()
    }

    pub(super) fn indent(self, row: usize) -> f64 {
        if self.is_hexagonal() && row % 2 == 1 { 0.5 } else { 0.0 }
    }

    pub(super) fn row_height(self) -> f64 {
        if self.is_hexagonal() { 0.75f64.sqrt() } else { 1.0 }
    }

    /// The length of a shift along an axis of so many nodes: on a torus, the shorter way round.
    pub(super) fn gap(self, shift: f64, nodes: usize) -> f64 {
        if self.is_toroidal() { shift.abs().min(nodes as f64 - shift.abs()) } else { shift.abs() }
    }

    /// Whether two cells touch, if only at a corner.
    pub(super) fn touch(self, first: usize, second: usize) -> bool {
        let [a, b] = [first, second].map(|node| (node / self.columns(), node % self.columns()));
        let across = self.position(a.0, a.1)[0] - self.position(b.0, b.1)[0];
        self.gap(a.0 as f64 - b.0 as f64, self.rows()) <= 1.0 && self.gap(across, self.columns()) <= 1.0
    }

    /// The other nodes that touch one, in order.
    pub(super) fn neighbors(self, node: usize) -> Vec<usize> {
        let (rows, columns) = (self.rows(), self.columns());
        let around = |place: usize, length: usize| [length - 1, 0, 1].map(|step| (place + step) % length);
        let near = around(node / columns, rows)
            .map(|row| around(node % columns, columns).map(|column| row * columns + column));
        let mut near = near.concat();
        near.retain(|&other| other != node && self.touch(node, other));
        near.sort_unstable();
        near.dedup();
        near
    }

    pub(super) fn hash(self, hasher: &mut Hasher) {
        let Shape { rows, columns, hexagonal, toroidal } = self.0;
        hasher
            .integer(rows as u64)
            .integer(columns as u64)
            .integer(hexagonal.into())
            .integer(toroidal.into());
    }
}
