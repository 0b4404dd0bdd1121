//! The life of one photon.
//!
//! Its weight is exp(-absorption * path), down to `FAINTEST`. From there on it keeps that weight, and dies at the rate
//! at which it would have faded: a roulette that needs one draw at the start, and nothing in each step.

use super::camera::SensorHit;
use super::planes::{Plane, Planes};
use super::{Column, ImagingProblem};
use crate::Result;
use crate::photon::compensated_sum::CompensatedSum;
use crate::photon::fresnel::fresnel;
use crate::photon::medium::LIGHT_SPEED;
use crate::photon::scatter::scatter;
use crate::vector::table;
use astragal_gpu_runtime::Buffer;
use astragal_kernel::{Array, Float, Kernel, Tracer, Val, Var, Vec3};
use astragal_rng::{Random, Stream};
use std::sync::Arc;

pub(super) const IMAGE: &str = "image";
pub(super) const SIGNAL: &str = "signal";
pub(super) const DETECTIONS: &str = "detections";

/// The tally of fates, and the bits of a fate.
pub(super) const FATES: &str = "fates";
pub(super) const DETECTED: u32 = 1;
pub(super) const HIT_TARGET: u32 = 2;
pub(super) const STOPPED: u32 = 4;

const FAINTEST: f64 = 1e-4;

/// No path is longer, so that squares stay finite; and the free path of a clear medium is far longer still.
const FARTHEST: f64 = 1e15;
const CLEAR: f64 = 1e28;

/// A photon that meets so many planes without scattering is caught between them, and is stopped.
const MOST_BOUNCES: u32 = 10_000;

pub(super) fn trace<F: Float>(problem: &ImagingProblem, counts_records: bool) -> Result<Kernel> {
    let planes = Planes::new(problem);
    let (regions, mask) = (
        table::<F, 4>(&planes.regions())?,
        problem.target.as_ref().map(|target| target.buffer()).transpose()?,
    );
    Ok(Kernel::trace("imaging photons", |k| {
        let photon = Photon::<F>::launch(problem, &planes, k, k.bind_table("regions", &regions));
        k.history(|| photon.step(mask.as_ref()));
        photon.score(counts_records);
    })?)
}

struct Photon<'a, F> {
    problem: &'a ImagingProblem,
    planes: &'a Planes,
    k: &'a Tracer,
    regions: Array<F, 2>,
    rng: Stream,
    position: Var<Vec3<F>>,
    direction: Var<Vec3<F>>,
    region: Var<Val<u32>>,
    /// The region's least and greatest z, and its mean free path.
    surroundings: Var<[Val<F>; 3]>,
    inside_path: CompensatedSum<F>,
    outside_path: Var<Val<F>>,
    /// The path in the medium at which it is absorbed.
    life: Val<F>,
    scatterings: Var<Val<u32>>,
    /// The planes met since the last scattering, and the scatterings at the last of them.
    bounces: Var<[Val<u32>; 2]>,
    hits: Var<Val<u32>>,
    /// The scatterings and the path at the first hit.
    first_hit: Var<(Val<u32>, Val<F>)>,
    fate: Var<Val<u32>>,
}

impl<'a, F: Float> Photon<'a, F> {
    fn launch(problem: &'a ImagingProblem, planes: &'a Planes, k: &'a Tracer, regions: Array<F, 2>) -> Self {
        let (k, rng, mut source) = (k, Stream::for_item(k, "photon"), problem.source.clone());
        source.position = planes.relative(source.position);
        let (mut position, direction) = source.emit::<F>(k, 1.0, &rng);
        // Half of a tilted beam on a face would start behind it, so its rays start where they cross it.
        if source.is_tilted() && problem.faces.contains(&problem.source.position[2]) {
            let crossing = direction.mul_add(-position.z / direction.z, position);
            position = Vec3::new(crossing.x, crossing.y, 0.0);
        }
        let absorption_length =
            k.bind_float::<F>("absorption length", (1.0 / problem.medium.absorption).min(CLEAR));
        let photon = Self {
            problem,
            planes,
            k,
            regions,
            rng,
            position: k.var(position),
            direction: k.var(direction),
            region: k.var(0u32),
            surroundings: k.var([Val::ZERO; 3]),
            inside_path: CompensatedSum::new(k, Val::ZERO),
            outside_path: k.var(Val::ZERO),
            life: ((rng.exponential::<F>() - libm::log(FAINTEST)) * absorption_length).min(FARTHEST),
            scatterings: k.var(0u32),
            bounces: k.var([Val::ZERO; 2]),
            hits: k.var(0u32),
            first_hit: k.var((Val::ZERO, Val::ZERO)),
            fate: k.var(0u32),
        };
        // A photon that starts on a plane has that plane before it.
        let is_below = |(index, &(z, _)): (usize, &(f64, Plane))| {
            let z = k.bind_float::<F>(&format!("plane {index}"), z);
            (z.lt(position.z) | (z.eq(position.z) & direction.z.lt(0.0))).cast::<u32>()
        };
        photon
            .enter(planes.sorted.iter().enumerate().map(is_below).fold(Val::ZERO, |count, one| count + one));
        photon
    }

    fn enter(&self, region: Val<u32>) {
        let [low, high, inside] = [0, 1, 2].map(|column| self.regions.get([region, Val::new(column)]));
        let free_path =
            self.k.bind_float::<F>("free path", (1.0 / self.problem.medium.scattering).min(CLEAR));
        self.region.set(region);
        self.surroundings.set([low, high, inside.gt(0.0).select(free_path, Val::from(CLEAR))]);
    }

    fn end(&self, condition: Val<bool>, fate: impl Into<Val<u32>>) {
        let fate = fate.into();
        self.k.when(condition, || {
            self.fate.set(fate);
            self.k.finish();
        });
    }

    fn path(&self) -> Val<F> {
        self.inside_path.get() + self.outside_path.get()
    }

    /// How much farther the limit on its path lets it go.
    fn allowance(&self) -> Option<Val<F>> {
        self.problem.limits.path.map(|limit| self.k.bind_float::<F>("longest path", limit) - self.path())
    }

    fn offset_from(&self, name: &str, point: [f64; 3]) -> Vec3<F> {
        self.position.get() - self.k.bind_vector(name, self.planes.relative(point))
    }

    fn offset_from_camera(&self) -> Vec3<F> {
        self.offset_from("camera", self.problem.camera.position)
    }

    fn step(&self, mask: Option<&Arc<Buffer<u8>>>) {
        let [low, high, free_path] = self.surroundings.get();
        let flight = self.rng.exponential::<F>().max(1e-10) * free_path;
        let (next, left) =
            (self.direction.get().mul_add(flight, self.position.get()), self.life - self.inside_path.get());
        let left = self.allowance().map_or(left, |allowance| allowance.min(left));
        // A flight that a plane cuts short is drawn anew, which the exponential distribution allows.
        self.k.if_else(
            next.z.ge(low) & next.z.le(high) & flight.lt(left),
            || self.scatter_at(next, flight),
            || self.reach_plane(mask),
        );
    }

    fn scatter_at(&self, position: Vec3<F>, flight: Val<F>) {
        let (k, limits) = (self.k, self.problem.limits);
        self.position.set(position);
        self.inside_path.advance(flight, 1.0);
        let too_often =
            limits.scatterings.map(|most| self.scatterings.get().ge(k.bind("most scatterings", most)));
        let too_far = limits.distance.map(|most| {
            let offset = self.offset_from_camera();
            offset.dot(offset).gt(k.bind_float::<F>("farthest squared", most * most))
        });
        if let Some(is_past_limit) = too_often.into_iter().chain(too_far).reduce(|one, other| one | other) {
            self.end(is_past_limit, STOPPED);
        }
        self.scatterings.update(|count| count + 1);
        let anisotropy = k.bind_float::<F>("anisotropy", self.problem.medium.anisotropy);
        self.direction.update(|direction| scatter(direction, anisotropy, &self.rng));
    }

    /// Flies to the plane ahead and does what that does, unless the photon ends on the way.
    fn reach_plane(&self, mask: Option<&Arc<Buffer<u8>>>) {
        let (k, [low, high, _], region) = (self.k, self.surroundings.get(), self.region.get());
        let (position, direction) = (self.position.get(), self.direction.get());
        let (is_inside, is_rising) = (self.regions.get([region, Val::new(2)]).gt(0.0), direction.z.gt(0.0));
        let z = is_rising.select(high, low);
        let gap = direction.z.eq(0.0).select(Val::from(CLEAR), ((z - position.z) / direction.z).min(CLEAR));
        let left = is_inside.select(self.life - self.inside_path.get(), Val::from(FARTHEST));
        if let Some(allowance) = self.allowance() {
            // A photon that is leaving for good has not met the limit.
            self.end(allowance.lt(gap.min(left)) & (is_inside | gap.lt(left)), STOPPED);
        }
        self.end(gap.ge(left), 0u32);
        self.position.set(Vec3::new(
            direction.x.mul_add(gap, position.x),
            direction.y.mul_add(gap, position.y),
            z,
        ));
        self.inside_path.advance(is_inside.select(gap, Val::ZERO), 1.0);
        self.outside_path.update(|path| is_inside.select(path, path + gap));
        self.bounces.update(|[bounces, then]| {
            [then.eq(self.scatterings.get()).select(bounces + 1, Val::ZERO), self.scatterings.get()]
        });
        self.end(self.bounces.get()[0].gt(MOST_BOUNCES), STOPPED);

        let plane = self.regions.get([is_rising.select(region, region - 1), Val::new(3)]).cast::<u32>();
        let is = |kind: Plane| plane.eq(kind as u32);
        let is_turned_back = k.var(false);
        k.when(is(Plane::LowFace) | is(Plane::HighFace), || is_turned_back.set(self.meet_face(is_inside)));
        if let Some(mask) = mask {
            k.when(is(Plane::Target), || is_turned_back.set(self.meet_target(mask)));
        }
        k.when(is(Plane::LowAperture) | is(Plane::HighAperture), || {
            let is_admitted = self.problem.camera.admits(self.k, self.offset_from_camera(), direction);
            self.end(is_admitted & self.path().gt(0.0), DETECTED);
        });
        k.when(!is_turned_back.get(), || self.enter(is_rising.select(region + 1, region - 1)));
    }

    /// Meets a face, and says whether the photon is reflected.
    fn meet_face(&self, is_inside: Val<bool>) -> Val<bool> {
        let (outward, direction) =
            (self.problem.medium.refractive_index / self.problem.outside_index, self.direction.get());
        let ratio = is_inside.select(
            self.k.bind_float::<F>("outward ratio", outward),
            self.k.bind_float::<F>("inward ratio", 1.0 / outward),
        );
        let face = fresnel(direction.z.abs(), ratio);
        let is_reflected = self.rng.uniform::<F>().lt(face.reflectance);
        let z = direction.z.gt(0.0).select(face.refracted_cosine, -face.refracted_cosine);
        self.direction.set(is_reflected.select(
            Vec3::new(direction.x, direction.y, -direction.z),
            Vec3::new(direction.x * ratio, direction.y * ratio, z),
        ));
        is_reflected
    }

    /// Meets the target, and says whether the photon is reflected.
    fn meet_target(&self, mask: &Arc<Buffer<u8>>) -> Val<bool> {
        let target = self.problem.target.as_ref().expect("a mask is a target's");
        let met = target.meet(
            self.k,
            mask,
            self.offset_from("target", target.position),
            self.direction.get(),
            &self.rng,
        );
        self.first_hit
            .update(|first| self.hits.get().eq(0).select((self.scatterings.get(), self.path()), first));
        self.hits.update(|hits| hits + met.is_hit.cast::<u32>());
        self.end(met.is_absorbed, 0u32);
        self.direction.set(met.direction);
        met.is_reflected
    }

    fn score(&self, counts_records: bool) {
        let (k, ImagingProblem { camera, medium, columns, .. }) = (self.k, self.problem);
        let (rows, across, frames) = camera.shape();
        let frames = k.bind("frames", frames as u32);
        let image = k.weights(IMAGE, k.bind("pixels", (rows * across) as u32) * (frames + 1));
        let (signal, fates) = (k.total::<F>(SIGNAL), k.histogram(FATES, 8));
        let width = columns.iter().map(|column| column.headings().len()).sum::<usize>();
        let records = (width > 0 || counts_records).then(|| k.records::<f64>(DETECTIONS, width.max(1)));

        k.when(self.fate.get().eq(DETECTED), || {
            let sensor_hit = camera.project(k, self.offset_from_camera(), self.direction.get());
            self.fate.set(sensor_hit.is_on_sensor.cast::<u32>() * DETECTED);
            k.when(sensor_hit.is_on_sensor, || {
                let weight = (self.inside_path.get() * k.bind_float::<F>("fading", -medium.absorption))
                    .exp()
                    .max(FAINTEST);
                // The last bin of a pixel has what the gates leave out.
                let frame = camera.gates.map_or(Val::ZERO, |gates| {
                    let place =
                        (self.time() - k.bind("gates open", gates.start)) / k.bind("gate", gates.step);
                    place.ge(0.0).select(place.cast::<u32>().min(frames), frames)
                });
                image.add(sensor_hit.pixel * (frames + 1) + frame, weight);
                signal.add(weight);
                let mut fields = Vec::from_iter(
                    columns.iter().flat_map(|&column| self.fields(column, weight, &sensor_hit)),
                );
                fields.resize(width.max(1), Val::ZERO);
                records.iter().for_each(|records| records.push(&fields));
            });
        });
        fates.count(self.fate.get() + self.hits.get().min(1) * HIT_TARGET);
    }

    fn time(&self) -> Val<f64> {
        let delay =
            |name, path: Val<F>, index: f64| path.cast::<f64>() * self.k.bind(name, index / LIGHT_SPEED);
        delay("inside delay", self.inside_path.get(), self.problem.medium.refractive_index)
            + delay("outside delay", self.outside_path.get(), self.problem.outside_index)
    }

    fn fields(&self, column: Column, weight: Val<F>, sensor_hit: &SensorHit<F>) -> Vec<Val<f64>> {
        let wide = |vector: Vec3<F>| [vector.x, vector.y, vector.z].map(Val::cast::<f64>);
        let if_hit = |value: Val<f64>| vec![self.hits.get().gt(0).select(value, Val::new(f64::NAN))];
        match column {
            Column::Scatterings => vec![self.scatterings.get().cast()],
            Column::Path => {
                vec![self.inside_path.get().cast::<f64>() + self.outside_path.get().cast::<f64>()]
            }
            Column::Time => vec![self.time()],
            Column::Position => {
                let ([x, y, _], centre) = (
                    wide(self.offset_from_camera()),
                    self.k.bind_vector::<f64>("aperture centre", self.problem.camera.position),
                );
                vec![centre.x + x, centre.y + y, centre.z]
            }
            Column::Direction => wide(self.direction.get()).to_vec(),
            Column::Weight => vec![weight.cast()],
            Column::SensorPosition => sensor_hit.position.map(Val::cast).to_vec(),
            Column::TargetScatterings => if_hit(self.first_hit.get().0.cast()),
            Column::TargetPath => if_hit(self.first_hit.get().1.cast()),
            Column::TargetHits => vec![self.hits.get().cast()],
        }
    }
}
