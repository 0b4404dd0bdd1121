//! Stored vectors whose directions differ by less than `f32` resolves, such as positions on a map.

use ndarray::{Array2, ArrayView1, ArrayView2};

/// `f32` may confuse unit vectors that are closer than this.
const BLUR: f64 = 1e-6;

/// Unit vectors that are closer than this are equal but for the rounding of `f64`.
const EQUAL: f64 = 1e-14;

/// Projections of a unit vector on a few fixed directions. Vectors with other directions all but never share them all.
pub(super) type Bearing = [f64; 4];

/// The directions on which vectors of this length are projected.
pub(super) fn projections(columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((4, columns), |(point, column)| {
        let place = (4 * column + point + 1) as f64;
        libm::sin(place * place)
    })
}

/// The bearing of a vector whose length is above 0.
pub(super) fn bearing(vector: ArrayView1<'_, f64>, length: f64, points: &Array2<f64>) -> Bearing {
    std::array::from_fn(|point| {
        vector.iter().zip(points.row(point)).map(|(entry, weight)| entry / length * weight).sum()
    })
}

/// The bearings of the items that have a direction.
pub(super) struct Bearings {
    of_items: Vec<Option<Bearing>>,
    /// By their first projection.
    sorted: Vec<(Bearing, usize)>,
}

impl Bearings {
    pub(super) fn new(of_items: Vec<Option<Bearing>>) -> Self {
        let directed = of_items.iter().enumerate().filter_map(|(item, bearing)| Some(((*bearing)?, item)));
        let mut sorted = Vec::from_iter(directed);
        sorted.sort_by(|one, other| one.0[0].total_cmp(&other.0[0]));
        Self { of_items, sorted }
    }

    /// The item that the cue drives most, of those that `f32` may have confused with `found`.
    pub(super) fn settle(&self, found: usize, cue: ArrayView1<'_, f32>, index: ArrayView2<'_, f32>) -> usize {
        let Some(own) = self.of_items[found] else { return found };
        let [from, to] =
            [-BLUR, BLUR].map(|side| self.sorted.partition_point(|other| other.0[0] < own[0] + side));
        let apart =
            |other: &Bearing| (0..4).map(|point| (other[point] - own[point]).abs()).fold(0.0, f64::max);
        let near = || self.sorted[from..to].iter().filter(|other| apart(&other.0) < BLUR);
        if near().all(|other| apart(&other.0) < EQUAL) {
            return found;
        }
        let drive = |item: usize| {
            index
                .row(item)
                .iter()
                .zip(cue)
                .map(|(&one, &other)| f64::from(one) * f64::from(other))
                .sum::<f64>()
        };
        let drives = near().map(|&(_, item)| (drive(item), item));
        drives
            .max_by(|one, other| one.0.total_cmp(&other.0).then(other.1.cmp(&one.1)))
            .map_or(found, |most| most.1)
    }
}
