//! The threshold of a memory whose user has not given one.

use ndarray::ArrayView2;

/// Higher thresholds would leave no room for noise in a cue.
const HIGHEST: f64 = 0.9;

/// Large memories are judged by a sample of their items, of about so many products of entries.
const WORK: usize = 1 << 28;
const FEWEST_SAMPLED: usize = 10;

/// A threshold of at least `least` at which, for nine items in ten, the item's own index vector drives no other item.
///
/// The output is a sum over all items above the threshold. In few dimensions, or where index vectors are alike, a fixed
/// threshold lets so many through that the right item is lost among them.
pub(super) fn above_crosstalk(index: ArrayView2<'_, f32>, least: f64) -> f64 {
    let sampled = (WORK / index.len().max(1)).max(FEWEST_SAMPLED);
    let crosstalk = |item: usize| {
        let (own, others) = (index.row(item), index.outer_iter().enumerate().filter(|other| other.0 != item));
        let drives =
            others.map(|(_, other)| own.iter().zip(other).map(|(one, other)| one * other).sum::<f32>());
        drives.map(f64::from).fold(least, f64::max)
    };
    let items = (0..index.nrows()).step_by(index.nrows().div_ceil(sampled).max(1));
    let mut levels = Vec::from_iter(items.map(crosstalk));
    levels.sort_by(f64::total_cmp);
    // A few near twins are not worth the silence of every noisy cue.
    let twins = (levels.len() / 10).max(2);
    levels.iter().rev().nth(twins).map_or(least, |&level| level.min(HIGHEST))
}
