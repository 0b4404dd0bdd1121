//! The neck between cylinders that limits the flow through a box.

/// The space between two circles that are near each other.
pub(super) struct Neck {
    pub circles: [usize; 2],
    /// The gap times the harmonic mean of the two radii. It is 0 if they touch.
    pub size: f64,
}

/// Joins circles across their necks, the narrowest first, until a chain of them reaches across the box. All flow past that
/// chain goes through necks no wider than the last one joined, whose size this gives. Narrower necks can be bypassed, and
/// a chain of touching circles has no flow.
pub(super) fn limiting_neck(circles: &[[f64; 3]], mut necks: Vec<Neck>, size: [f64; 2]) -> Option<f64> {
    necks.sort_by(|one, other| one.size.total_cmp(&other.size));
    let across = |axis: usize| {
        let mut parents = Vec::from_iter(0..circles.len());
        let touched = |circle: &[f64; 3]| [circle[axis] <= circle[2], circle[axis] + circle[2] >= size[axis]];
        let mut faces = Vec::from_iter(circles.iter().map(touched));
        let last = necks.iter().find(|neck| {
            let [one, other] = neck.circles.map(|circle| root(&mut parents, circle));
            parents[other] = one;
            faces[one] = [0, 1].map(|face| faces[one][face] || faces[other][face]);
            faces[one] == [true; 2]
        });
        last.map(|neck| neck.size).filter(|&size| size > 0.0)
    };
    [0, 1].into_iter().filter_map(across).min_by(f64::total_cmp)
}

fn root(parents: &mut [usize], mut circle: usize) -> usize {
    while parents[circle] != circle {
        parents[circle] = parents[parents[circle]];
        circle = parents[circle];
    }
    circle
}
