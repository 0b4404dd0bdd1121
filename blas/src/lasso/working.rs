//! The working set: the columns that the descent visits. All others have a coefficient of 0.
//!
//! It only grows, so it comes to hold every column that the minimum uses. It grows by whole blocks until the columns run
//! out, so a block that has been copied stays as it is.

/// The columns of a block.
pub(super) const BLOCK: usize = 128;

/// Adds the columns whose correlation with the residual exceeds the penalty, strongest first, but no more than there are
/// coefficients in use. The next strongest fill the last block. Says whether all that exceed the penalty have been added.
pub(super) fn widen(
    working: &mut Vec<u32>,
    coefficients: &[f64],
    correlations: &[f64],
    penalty: f64,
) -> bool {
    let mut is_outside = vec![true; correlations.len()];
    working.iter().for_each(|&column| is_outside[column as usize] = false);
    let mut outside = Vec::from_iter((0..correlations.len()).filter(|&column| is_outside[column]));

    let in_use = coefficients.iter().filter(|&&x| x != 0.0).count();
    let pulling = outside.iter().filter(|&&column| correlations[column].abs() > penalty).count();
    let count = (working.len() + pulling.min(in_use.max(1))).next_multiple_of(BLOCK) - working.len();
    if count < outside.len() {
        let pull = |column: usize| correlations[column].abs();
        outside.select_nth_unstable_by(count, |&a, &b| pull(b).total_cmp(&pull(a)).then(a.cmp(&b)));
        outside.truncate(count);
    }
    // Neighbouring columns are often alike, and those settle fastest within one block.
    outside.sort_unstable();
    working.extend(outside.into_iter().map(|column| column as u32));
    pulling <= count
}
