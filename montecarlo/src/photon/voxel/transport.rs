//! The life of one photon. Lengths are in voxels.

use super::VoxelProblem;
use super::entry::{Volume, enter};
use super::ray::{Across, along, face_ahead, meet_face, on_face_behind, step_across};
use crate::Result;
use crate::photon::Medium;
use crate::photon::compensated_sum::CompensatedSum;
use crate::photon::detector::{self, Exit, PathLog};
use crate::photon::medium::LIGHT_SPEED;
use crate::photon::scatter::scatter;
use crate::photon::sweep;
use crate::photon::weight::Weight;
use crate::vector::table;
use astragal_gpu_runtime::Buffer;
use astragal_kernel::{Array, Bundle, Float, Kernel, Total, Tracer, Val, Var, Vec3, Weights, traced_struct};
use astragal_rng::{Random, Stream};
use std::sync::Arc;

/// The weighted path that a deposit of 1 stands for. One step adds less than 2 to what is held.
pub(super) const FULL_DEPOSIT: f64 = 16.0;

/// Fainter photons always play roulette, so that none is followed on with a weight of 0.
const FAINTEST: f64 = 1e-30;

traced_struct! {
    /// A row of the table of media.
    struct Optics<F: Float> {
        absorption: Val<F>,
        mean_free_path: Val<F>,
        anisotropy: Val<F>,
        index: Val<F>,
        inverse_index: Val<F>,
    }
}

// What has become of a photon.
const UNDER_WAY: u32 = 0;
const ESCAPED: u32 = 1;
const EXPIRED: u32 = 2;
const SPECULAR: u32 = 3;

pub(super) fn trace<F: Float>(problem: &VoxelProblem, sweep: Option<&[VoxelProblem]>) -> Result<Kernel> {
    let VoxelProblem { media, voxel_size, detectors, .. } = problem;
    let row = |medium: &Medium| {
        let mean_free_path = (1.0 / (medium.scattering * voxel_size)).min(1e25);
        [
            medium.absorption * voxel_size,
            mean_free_path,
            medium.anisotropy,
            medium.refractive_index,
            1.0 / medium.refractive_index,
        ]
    };
    let all_media = sweep.unwrap_or(std::slice::from_ref(problem)).iter().flat_map(|problem| &problem.media);
    let table = table::<F, 5>(&Vec::from_iter(all_media.map(row)))?;
    let detectors = detector::table(detectors, *voxel_size, |_| media[0].refractive_index)?;
    sweep::trace("voxel photons", sweep.is_some(), |k, case| {
        let first_row = sweep.map(|_| case * k.bind("media of a set", media.len() as u32));
        let photon = Photon::launch(k, problem, &table, first_row);
        k.history(|| photon.step());
        photon.end(&detectors);
    })
}

#[derive(Clone, Copy)]
struct Photon<'s, F> {
    k: &'s Tracer,
    problem: &'s VoxelProblem,
    rng: Stream,
    volume: Volume,
    media: Array<F, 2>,
    /// The first row of this photon's media, in a sweep.
    first_row: Option<Val<u32>>,
    fluence: Option<Weights>,
    absorbed: Total<F>,
    path_log: Option<PathLog<F>>,
    /// The voxel, and the point within it, which keeps its precision however large the volume is.
    place: Var<Val<u32>>,
    point: Var<Vec3<F>>,
    direction: Var<Vec3<F>>,
    label: Var<Val<u32>>,
    medium: Var<Optics<F>>,
    weight: Weight<F>,
    /// The distance to the next scattering.
    flight: Var<Val<F>>,
    /// The path so far, each part times its refractive index.
    optical_path: CompensatedSum<F>,
    /// The integral of the weight along the path in this voxel, since the last deposit.
    held: Var<Val<F>>,
    fate: Var<Val<u32>>,
    /// The cosine of the angle to the normal at which the photon has escaped.
    exit_cosine: Var<Val<F>>,
}

impl<'s, F: Float> Photon<'s, F> {
    fn launch(
        k: &'s Tracer,
        problem: &'s VoxelProblem,
        table: &Arc<Buffer<F>>,
        first_row: Option<Val<u32>>,
    ) -> Self {
        let volume = Volume::new(k, problem);
        let rng = Stream::for_item(k, "photon");
        let entry = enter::<F>(k, problem, volume, &rng);
        k.total::<f32>("misses").add(entry.misses.cast::<f32>());
        let outside = k.bind_float::<F>("outside index", problem.media[0].refractive_index);
        let photon = Self {
            k,
            problem,
            rng,
            volume,
            media: k.bind_table("media", table),
            first_row,
            fluence: problem.fluence.then(|| {
                k.weights("fluence", volume.labels.extent(0) * k.bind("gates", problem.gates.count as u32))
            }),
            absorbed: k.total("absorbed"),
            path_log: (!problem.detectors.is_empty()).then(|| PathLog::new(k, problem.media.len() - 1)),
            place: k.var(entry.place),
            point: k.var(entry.point),
            direction: k.var(entry.direction),
            label: k.var(0u32),
            medium: k.var(Optics::zero()),
            weight: Weight::new(k),
            flight: k.var(Val::ZERO),
            optical_path: CompensatedSum::new(k, entry.distance * outside),
            held: k.var(Val::ZERO),
            fate: k.var(UNDER_WAY),
            exit_cosine: k.var(Val::ZERO),
        };
        photon.enter_medium(volume.labels.get([entry.place]));
        let [x, y, z] = entry.across;
        k.when((x | y | z) & k.bind("specular", problem.specular), || {
            let (crosses, direction) =
                meet_face(entry.across, entry.direction, outside / photon.medium.get().index, &rng);
            photon.direction.set(direction);
            // Its time is up at once, so its one step leaves no trace.
            k.when(!crosses, || {
                photon.fate.set(SPECULAR);
                photon.optical_path.set(photon.last_path());
            });
        });
        photon
    }

    fn optics(self, label: Val<u32>) -> Optics<F> {
        self.media.row(self.first_row.map_or(label, |first| first + label))
    }

    fn enter_medium(self, label: Val<u32>) {
        self.label.set(label);
        self.medium.set(self.optics(label));
        // What was left of the flight is dropped, which the exponential distribution allows.
        self.draw_flight();
    }

    fn draw_flight(self) {
        self.flight.set(self.rng.exponential::<F>().max(1e-10) * self.medium.get().mean_free_path);
    }

    /// The optical path at the end of the last gate.
    fn last_path(self) -> Val<F> {
        let VoxelProblem { gates, voxel_size, .. } = self.problem;
        self.k.bind_float(
            "last path",
            (gates.start + gates.step * gates.count as f64) * LIGHT_SPEED / voxel_size,
        )
    }

    fn step(self) {
        let Self { k, problem, .. } = self;
        let (to_face, across) = face_ahead(self.point.get(), self.direction.get());
        let (scatters, wanted) = (self.flight.get().lt(to_face), self.flight.get().min(to_face));
        let in_time = (self.last_path() - self.optical_path.get()) * self.medium.get().inverse_index;
        self.fly(wanted.min(in_time).max(0.0));
        k.when(wanted.ge(in_time), || {
            self.fate.update(|fate| fate.max(EXPIRED));
            k.finish();
        });
        let threshold = k.bind_float::<F>("roulette", problem.roulette.max(FAINTEST));
        let plays = self.weight.get().lt(threshold);
        if let Some(fluence) = self.fluence {
            k.when(!scatters | plays | self.held.get().gt(FULL_DEPOSIT - 2.0), || self.deposit(fluence));
        }
        self.weight
            .play_roulette_below(k, threshold, self.rng, || self.absorbed.add(self.weight.take_absorbed()));
        k.if_else(scatters, || self.scatter(), || self.reach_face(across));
    }

    fn fly(self, distance: Val<F>) {
        let medium = self.medium.get();
        let depth = medium.absorption * distance;
        let mean = mean_transmission(depth);
        self.held.update(|held| (self.weight.get() * distance).mul_add(mean, held));
        self.weight.absorb((depth * mean).min(1.0));
        self.point.update(|point| self.direction.get().mul_add(distance, point));
        self.flight.update(|flight| flight - distance);
        self.optical_path.advance(distance, medium.index);
        self.path_log.iter().for_each(|path_log| path_log.fly(distance));
    }

    fn deposit(self, fluence: Weights) {
        let (k, VoxelProblem { gates, voxel_size, .. }) = (self.k, self.problem);
        let per_path = k.bind_float::<F>("gates per path", voxel_size / (LIGHT_SPEED * gates.step));
        let gate = self
            .optical_path
            .get()
            .mul_add(per_path, k.bind_float::<F>("first gate", -gates.start / gates.step));
        let (places, busiest) =
            (self.volume.labels.extent(0), self.k.bind("busiest place", self.problem.busiest_place() as u32));
        // The subtraction wraps for the places before the busiest, and the sum then wraps back.
        let place = self.place.get() - busiest;
        let bin = gate.cast::<u32>().min(k.bind("gates", gates.count as u32) - 1) * places
            + place.min(place + places);
        self.k.when(gate.ge(0.0), || fluence.add(bin, (self.held.get() * (1.0 / FULL_DEPOSIT)).max(0.0)));
        self.held.set(Val::ZERO);
    }

    fn scatter(self) {
        self.direction.update(|direction| scatter(direction, self.medium.get().anisotropy, &self.rng));
        self.draw_flight();
        self.path_log.iter().for_each(|path_log| path_log.scatter(Val::new(true)));
    }

    fn reach_face(self, across: Across) {
        let (k, direction) = (self.k, self.direction.get());
        let next = self.place.get() + step_across(across, direction, self.volume.strides);
        let label = self.volume.labels.get([next]);
        let go_on = || {
            self.place.set(next);
            self.point.update(|point| on_face_behind(across, point, direction));
        };
        k.if_else(label.eq(self.label.get()), go_on, || {
            let ratio = self.medium.get().index / self.optics(label).index;
            let bends = self.k.bind("fresnel", self.problem.fresnel) & ratio.ne(1.0);
            let (crosses, after) = bends
                .choose(|| meet_face(across, direction, ratio, &self.rng), || (Val::new(true), direction));
            self.direction.set(after);
            let cross = || {
                go_on();
                self.path_log.iter().for_each(|path_log| path_log.close(self.label.get() - 1));
                k.when(label.eq(0), || {
                    self.fate.set(ESCAPED);
                    self.exit_cosine.set(along(across, after).abs());
                    k.finish();
                });
                self.enter_medium(label);
            };
            k.if_else(crosses, cross, || self.point.update(|point| on_face_behind(across, point, after)));
        });
    }

    fn end(self, detectors: &Arc<Buffer<f64>>) {
        let (k, weight) = (self.k, self.weight.get());
        self.fluence
            .into_iter()
            .for_each(|fluence| k.when(self.fate.get().eq(EXPIRED), || self.deposit(fluence)));
        if let Some(fluence) = self.fluence.filter(|_| self.problem.exits) {
            k.when(self.fate.get().eq(ESCAPED), || {
                self.held.set(weight);
                self.deposit(fluence);
            });
        }
        self.absorbed.add(self.weight.take_absorbed());
        for (name, fate) in [("escaped", ESCAPED), ("expired", EXPIRED), ("specular", SPECULAR)] {
            k.total::<F>(name).add(self.fate.get().eq(fate).select(weight, 0.0));
        }
        if let Some(path_log) = self.path_log {
            k.when(self.fate.get().eq(ESCAPED), || {
                let position = self.volume.corner(self.place.get()) + self.point.get();
                let (direction, cosine, optical_path) =
                    (self.direction.get(), self.exit_cosine.get(), self.optical_path.get());
                path_log.offer(
                    self.k,
                    detectors,
                    &Exit { position, direction, cosine, optical_path, weight },
                );
            });
        }
    }
}

/// (1 - exp(-x)) / x: the mean of the transmission along a path of this optical depth.
fn mean_transmission<F: Float>(depth: Val<F>) -> Val<F> {
    // Below these depths, five terms of the series are right to the last digit.
    let shallow = depth.lt(if F::PRECISION == 24 { 0.125 } else { 0.002 });
    let series = || {
        [24.0, -6.0, 2.0, -1.0]
            .iter()
            .fold(Val::from(1.0 / 120.0), |sum, divisor| sum.mul_add(depth, -1.0 / divisor))
    };
    shallow.choose(series, || -(-depth).exp_m1() / depth)
}

#[test]
fn the_kernel_that_saves_reflectance_compiles() {
    use crate::photon::{Beam, Gates, Source};
    let air = Medium { absorption: 0.0, scattering: 0.0, anisotropy: 0.0, refractive_index: 1.0 };
    let media = [air, Medium { absorption: 1.0, scattering: 10.0, anisotropy: 0.5, refractive_index: 1.4 }];
    let source = Source::new([0.1, 0.1, 0.0], [0.0, 0.0, 1.0], Beam::Pencil).unwrap();
    let (labels, gates) = (ndarray::Array3::ones((2, 2, 2)), Gates { start: 0.0, step: 100.0, count: 2 });
    let problem = VoxelProblem::new(&labels, 0.1, &media, source, gates).unwrap();
    let code = |exits| trace::<f32>(&problem.clone().with_exits(exits), None).unwrap().cuda().to_owned();
    assert_ne!(code(true), code(false));
    astragal_testing::assert_compiles(&code(true));
}
