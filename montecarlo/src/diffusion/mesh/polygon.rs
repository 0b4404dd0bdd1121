//! Faces cut into triangles. Every corner is kept, so that a closed surface stays closed.

use super::MOST_TRIANGLES;
use crate::vector::{Point, cross, dot, minus};

/// Cutting off ears takes time at least quadratic in the corners.
const MOST_CONCAVE_CORNERS: usize = 2000;

/// Twice the area of a triangle, along its normal.
fn area([a, b, c]: [Point; 3]) -> Point {
    cross(minus(b, a), minus(c, a))
}

/// Cuts a face into a fan from its first or second corner if no triangle of that is folded over, and otherwise into ears.
pub(super) fn add_polygon(triangles: &mut Vec<[Point; 3]>, corners: &[Point]) -> Result<(), String> {
    let count = corners.len();
    if count < 3 || triangles.len() + count > MOST_TRIANGLES + 2 {
        return Err(format!(
            "a face needs 3 corners or more, and a mesh may have {MOST_TRIANGLES} triangles"
        ));
    }
    let fan = |first: usize| {
        (first + 1..first + count - 1)
            .map(move |next| [first, next, next + 1].map(|corner| corners[corner % count]))
    };
    let whole =
        fan(0).map(area).fold([0.0; 3], |sum, part| std::array::from_fn(|axis| sum[axis] + part[axis]));
    let is_folded = |first| fan(first).any(|triangle| dot(area(triangle), whole) < -1e-4 * dot(whole, whole));
    match (0..2).find(|&first| !is_folded(first)).or((count == 4).then_some(0)) {
        Some(first) => triangles.extend(fan(first)),
        None if count > MOST_CONCAVE_CORNERS => {
            return Err(format!(
                "a concave face may have {MOST_CONCAVE_CORNERS} corners, not {count}; save the mesh as triangles"
            ));
        }
        None => triangles.extend(ears(corners.to_vec(), whole).ok_or_else(|| {
            format!("a face with {count} corners crosses itself; save the mesh as triangles")
        })?),
    }
    Ok(())
}

/// An ear is a convex corner whose triangle holds no other corner. A polygon that does not cross itself always has one,
/// and is still such a polygon without it. `whole` is the polygon's [`area`], along which it is seen.
fn ears(mut corners: Vec<Point>, whole: Point) -> Option<Vec<[Point; 3]>> {
    // Within this of 0, three corners are in line but for rounding.
    let flat = 1e-12 * dot(whole, whole);
    let turn = |triangle| dot(area(triangle), whole);
    let (mut triangles, mut next) = (Vec::new(), 0);
    while corners.len() > 2 {
        let count = corners.len();
        let at = |tip: usize| [tip + count - 1, tip, tip + 1].map(|corner| corners[corner % count]);
        let is_ear = |tip: &usize| {
            let triangle @ [a, b, c] = at(*tip);
            // The bridge to a hole passes its two corners twice.
            let holds = |point: &Point| {
                [[a, b], [b, c], [c, a]].iter().all(|&[from, to]| turn([from, to, *point]) >= -flat)
                    && !triangle.contains(point)
            };
            turn(triangle) > flat && !corners.iter().any(holds)
        };
        let tips = || (next..next + count).map(|tip| tip % count);
        let tip = tips().find(is_ear).or_else(|| tips().find(|&tip| turn(at(tip)).abs() <= flat))?;
        triangles.push(at(tip));
        corners.remove(tip);
        next = tip + 1;
    }
    Some(triangles)
}
