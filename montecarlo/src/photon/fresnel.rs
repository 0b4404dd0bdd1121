//! Unpolarised light at a smooth face between two refractive indices.

use astragal_kernel::{Float, Mode, Val};

pub(super) struct Fresnel<F, M: Mode> {
    /// The probability of reflection.
    pub reflectance: Val<F, M>,
    /// The cosine of the angle of refraction; 0 in total reflection.
    pub refracted_cosine: Val<F, M>,
}

/// `cosine` is that of the angle of incidence, and `ratio` the index on this side over that on the other.
pub(super) fn fresnel<F: Float, M: Mode>(cosine: Val<F, M>, ratio: Val<F, M>) -> Fresnel<F, M> {
    // Snell's law, arranged so that equal indices leave the cosine exactly as it is.
    let refracted_cosine = ((ratio * cosine).square() + ratio.mul_add(-ratio, 1.0)).max(0.0).sqrt();
    let amplitude = |a: Val<F, M>, b: Val<F, M>| (a - b) / (a + b);
    let perpendicular = amplitude(ratio * cosine, refracted_cosine);
    let parallel = amplitude(cosine, ratio * refracted_cosine);
    Fresnel { reflectance: 0.5 * (perpendicular.square() + parallel.square()), refracted_cosine }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normal_brewster_total_and_matched() {
        let at = |cosine: f64, ratio: f64| {
            let face = fresnel(Val::native(cosine), ratio.into());
            (face.reflectance.get(), face.refracted_cosine.get())
        };
        assert!((at(1.0, 1.5).0 - 0.04).abs() < 1e-15);
        // At Brewster's angle only the perpendicular half reflects, and the rays are at a right angle.
        let (reflectance, refracted) = at(1.0 / 3.25f64.sqrt(), 1.0 / 1.5);
        assert!(
            (reflectance - 0.5 * 25.0 / 169.0).abs() < 1e-15
                && (refracted - 1.5 / 3.25f64.sqrt()).abs() < 1e-15
        );
        assert_eq!(at(0.745, 1.5), (1.0, 0.0));
        assert_eq!(at(0.3, 1.0), (0.0, 0.3));
    }
}
