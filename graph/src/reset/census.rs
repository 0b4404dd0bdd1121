//! All maps of the states to themselves, in classes that renaming the states cannot tell apart.
//!
//! Renaming states, or swapping letters, changes no length. So a census needs just one first letter from each class, and
//! as second letters the maps of that class and of the smaller ones.

use std::ops::Range;

pub(super) const MOST_CENSUS_STATES: usize = 8;

pub(super) struct Classes {
    /// With three bits for the image of each state, and the smallest class first.
    pub maps: Vec<u32>,
    pub classes: Vec<Range<usize>>,
}

pub(super) fn image(map: u32, state: usize) -> u8 {
    (map >> (3 * state)) as u8 & 7
}

fn permutations(states: usize) -> Vec<[u8; MOST_CENSUS_STATES]> {
    (0..states).fold(vec![[0, 1, 2, 3, 4, 5, 6, 7]], |shorter, last| {
        let swapped = |mut permutation: [u8; MOST_CENSUS_STATES], other| {
            permutation.swap(last, other);
            permutation
        };
        shorter
            .into_iter()
            .flat_map(|permutation| (0..=last).map(move |other| swapped(permutation, other)))
            .collect()
    })
}

impl Classes {
    pub(super) fn new(states: usize) -> Self {
        let (renamings, mut is_seen, mut classes) =
            (permutations(states), vec![false; 1 << (3 * states)], Vec::new());
        for map in 0..is_seen.len() as u32 {
            if !is_seen[map as usize] && (0..states).all(|state| usize::from(image(map, state)) < states) {
                let renamed = |names: &[u8; MOST_CENSUS_STATES]| {
                    (0..states).fold(0, |new, state| {
                        new | u32::from(names[usize::from(image(map, state))]) << (3 * names[state])
                    })
                };
                classes.push(Vec::from_iter(
                    renamings
                        .iter()
                        .map(renamed)
                        .filter(|&map| !std::mem::replace(&mut is_seen[map as usize], true)),
                ));
            }
        }
        classes.sort_by_key(Vec::len);
        let spans = classes.iter().scan(0, |end, class| {
            *end += class.len();
            Some(*end - class.len()..*end)
        });
        Self { classes: spans.collect(), maps: classes.concat() }
    }
}

#[cfg(test)]
mod tests {
    /// Sequence A001372 of the OEIS.
    #[test]
    fn there_are_as_many_classes_as_unlabelled_maps() {
        assert_eq!(
            [1, 2, 3, 4, 5, 6].map(|states| super::Classes::new(states).classes.len()),
            [1, 3, 7, 19, 47, 130]
        );
    }
}
