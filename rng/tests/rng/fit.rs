//! Pearson's test, and the distributions to test against.

use libm::{erfc, exp, lgamma, log};

/// How many of its standard deviations the chi-square statistic lies from its mean. Rare cells are pooled.
pub(crate) fn misfit(cells: impl IntoIterator<Item = (u64, f64)>) -> f64 {
    let (mut pooled, mut open) = (Vec::new(), (0.0, 0.0));
    for (count, expected) in cells {
        open = (open.0 + count as f64, open.1 + expected);
        if open.1 >= 20.0 {
            pooled.push(std::mem::take(&mut open));
        }
    }
    let last = pooled.last_mut().unwrap();
    *last = (last.0 + open.0, last.1 + open.1);
    let statistic: f64 =
        pooled.iter().map(|(count, expected)| (count - expected) * (count - expected) / expected).sum();
    // Wilson and Hilferty's cube root makes it normal.
    let freedom = (pooled.len() - 1) as f64;
    (libm::cbrt(statistic / freedom) - 1.0 + 2.0 / (9.0 * freedom)) / (2.0 / (9.0 * freedom)).sqrt()
}

/// The misfit of values against a distribution function, in 60 equal cells with ever finer ones in the tails.
pub(crate) fn continuous_misfit(values: &[f64], below: impl Fn(f64) -> f64) -> f64 {
    let tail = (1..10).map(|halvings| 1.0 / f64::from(60 << halvings));
    let mut edges: Vec<_> =
        tail.flat_map(|p| [p, 1.0 - p]).chain((0..=60).map(|i| f64::from(i) / 60.0)).collect();
    edges.sort_by(f64::total_cmp);
    let mut counts = vec![0; edges.len() - 1];
    for &value in values {
        let probability = below(value);
        assert!((0.0..=1.0 + 1e-12).contains(&probability), "{value} is impossible");
        counts[edges[1..edges.len() - 1].partition_point(|&edge| edge <= probability)] += 1;
    }
    misfit(counts.into_iter().zip(edges.windows(2).map(|cell| (cell[1] - cell[0]) * values.len() as f64)))
}

/// The misfit of whole numbers up to `most` against their probabilities.
pub(crate) fn discrete_misfit(values: &[f64], most: usize, probability: impl Fn(f64) -> f64) -> f64 {
    let mut counts = vec![0; most + 1];
    values.iter().for_each(|&value| counts[value as usize] += 1);
    misfit(counts.into_iter().enumerate().map(|(value, count)| {
        let probability = probability(value as f64);
        assert!(count == 0 || probability > 1e-12, "{value} is impossible");
        (count, probability * values.len() as f64)
    }))
}

pub(crate) fn normal_below(x: f64) -> f64 {
    erfc(-x / 2f64.sqrt()) / 2.0
}

pub(crate) fn gamma_below(shape: f64, x: f64) -> f64 {
    let (mut term, mut sum, mut n) = (1.0, 1.0, shape);
    while term > 1e-13 * sum {
        n += 1.0;
        term *= x / n;
        sum += term;
    }
    sum * exp(shape * log(x) - x - lgamma(shape + 1.0))
}

pub(crate) fn poisson(mean: f64, k: f64) -> f64 {
    exp(k * log(mean) - mean - lgamma(k + 1.0))
}

pub(crate) fn binomial(n: f64, p: f64, k: f64) -> f64 {
    exp(lgamma(n + 1.0) - lgamma(k + 1.0) - lgamma(n - k + 1.0) + k * log(p) + (n - k) * libm::log1p(-p))
}

/// The misfit of outcomes that should be all alike, of which there are `possible`.
pub(crate) fn even_misfit<T: Ord>(outcomes: impl IntoIterator<Item = T>, possible: usize) -> f64 {
    let mut counts = std::collections::BTreeMap::new();
    outcomes.into_iter().for_each(|outcome| *counts.entry(outcome).or_insert(0) += 1);
    assert_eq!(counts.len(), possible);
    let expected = counts.values().sum::<u64>() as f64 / possible as f64;
    misfit(counts.into_values().map(|count| (count, expected)))
}

#[track_caller]
pub(crate) fn assert_fits(what: &str, misfit: f64) {
    assert!(misfit.abs() < 4.0, "{what}: chi-square is {misfit:.1} standard deviations off");
}
