//! A round aperture, bare or with a lens and a sensor.

use crate::photon::Gates;
use crate::photon::medium::{require_lengths, require_size};
use astragal_gpu_runtime::Hasher;
use astragal_kernel::{Float, Tracer, Val, Vec3};

/// The way that a camera looks along z.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Facing {
    /// Toward greater z, so that it catches light whose z is falling.
    PlusZ,
    /// The camera looks toward lesser z.
    MinusZ,
}

/// A round aperture across z. It casts no shadow: light from behind goes through it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Camera {
    /// The aperture's centre, in cm.
    pub position: [f64; 3],
    /// The direction in which the camera looks.
    pub facing: Facing,
    /// The aperture's radius, in cm.
    pub radius: f64,
    /// The camera's lens. Without one, the aperture is a single pixel.
    pub lens: Option<Lens>,
    /// The frames of a time-resolved image. A photon's time is that at the aperture.
    pub gates: Option<Gates>,
}

/// An ideal thin lens that fills the aperture, and a sensor on its axis. Light that misses the sensor is lost.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Lens {
    /// The focal length, in cm.
    pub focal_length: f64,
    /// The distance from the lens to the sensor, in cm. What is sharp lies at 1 / (1 / `focal_length` - 1 / `sensor_distance`).
    pub sensor_distance: f64,
    /// The sensor's rows, which follow each other along y, and columns.
    pub pixels: (usize, usize),
    /// The side of a pixel, in cm.
    pub pixel_size: f64,
}

/// Where a ray through the aperture ends.
pub(super) struct SensorHit<F> {
    /// The position, from the axis.
    pub position: [Val<F>; 2],
    pub is_on_sensor: Val<bool>,
    /// The pixel, in the upright image.
    pub pixel: Val<u32>,
}

impl Camera {
    /// A bare aperture without gates.
    pub fn new(position: [f64; 3], facing: Facing, radius: f64) -> Self {
        Self { position, facing, radius, lens: None, gates: None }
    }

    /// The rows, columns and frames of its image.
    pub(super) fn shape(&self) -> (usize, usize, usize) {
        let (rows, columns) = self.lens.map_or((1, 1), |lens| lens.pixels);
        (rows, columns, self.gates.map_or(0, |gates| gates.count))
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        require_lengths("a coordinate", &self.position)?;
        require_size("the radius", self.radius)?;
        self.gates.iter().try_for_each(Gates::validate)?;
        if let Some(lens) = self.lens {
            require_size("the focal length", lens.focal_length)?;
            require_size("the sensor's distance", lens.sensor_distance)?;
            require_size("the size of a pixel", lens.pixel_size)?;
        }
        match self.shape() {
            (0, ..) | (_, 0, _) => Err("the sensor has no pixels".into()),
            (.., 0) if self.gates.is_some() => Err("there must be at least 1 gate".into()),
            _ => Ok(()),
        }
    }

    /// `offset` is from the aperture's centre.
    pub(super) fn admits<F: Float>(&self, k: &Tracer, offset: Vec3<F>, direction: Vec3<F>) -> Val<bool> {
        let inward = k.bind_float::<F>("inward", if self.facing == Facing::PlusZ { -1.0 } else { 1.0 });
        let radius = k.bind_float::<F>("aperture", self.radius);
        (direction.z * inward).gt(0.0) & (offset.x.square() + offset.y.square()).lt(radius.square())
    }

    pub(super) fn project<F: Float>(&self, k: &Tracer, offset: Vec3<F>, direction: Vec3<F>) -> SensorHit<F> {
        let Some(Lens { focal_length, sensor_distance, pixels: (rows, columns), pixel_size }) = self.lens
        else {
            return SensorHit {
                position: [offset.x, offset.y],
                is_on_sensor: Val::new(true),
                pixel: Val::ZERO,
            };
        };
        // The lens takes offset / focal length from the ray's slope.
        let defocus = k.bind_float::<F>("defocus", 1.0 - sensor_distance / focal_length);
        let run = k.bind_float::<F>("sensor distance", sensor_distance) / direction.z.abs().max(1e-15);
        let position =
            [offset.x.mul_add(defocus, direction.x * run), offset.y.mul_add(defocus, direction.y * run)];
        let (is_on_sensor, pixel) =
            pixel_at(k, "sensor", (rows, columns), pixel_size, position.map(|part| -part));
        SensorHit { position, is_on_sensor, pixel }
    }

    pub(super) fn hash(&self, hasher: &mut Hasher) {
        let (rows, columns, frames) = self.shape();
        let lens =
            self.lens.map_or([0.0; 3], |lens| [lens.focal_length, lens.sensor_distance, lens.pixel_size]);
        let gates = self.gates.map_or([0.0; 2], |gates| [gates.start, gates.step]);
        [&self.position[..], &[self.radius], &lens, &gates]
            .concat()
            .into_iter()
            .for_each(|number| _ = hasher.float(number));
        [rows, columns, frames, self.facing as usize]
            .into_iter()
            .for_each(|count| _ = hasher.integer(count as u64));
    }
}

/// Whether a point, given from the centre of a grid, is on it; and its pixel, counted row by row.
pub(super) fn pixel_at<F: Float>(
    k: &Tracer,
    name: &str,
    (rows, columns): (usize, usize),
    size: f64,
    [x, y]: [Val<F>; 2],
) -> (Val<bool>, Val<u32>) {
    let scale = k.bind_float::<F>(&format!("{name} pixels per cm"), 1.0 / size);
    let along = |axis: &str, count: usize, offset: Val<F>| {
        let count = k.bind(&format!("{name} {axis}"), count as u32);
        let place = offset.mul_add(scale, 0.5 * count.cast::<F>());
        (place.ge(0.0) & place.lt(count.cast::<F>()), place.cast::<u32>().min(count - 1), count)
    };
    let ((in_x, column, columns), (in_y, row, _)) = (along("columns", columns, x), along("rows", rows, y));
    (in_x & in_y, row * columns + column)
}
