//! The life of one photon.

use super::scoring::Scores;
use super::stack::{Property, Stack};
use crate::Result;
use crate::photon::fresnel::fresnel;
use crate::photon::scatter::scatter;
use crate::photon::weight::Weight;
use astragal_gpu_runtime::{Buffer, Device};
use astragal_kernel::{Array, Float, Kernel, KernelJob, Stored, Tracer, Val, Var, Vec3};
use astragal_rng::{Random, Stream};

/// The properties that each step needs, which a photon keeps at hand.
const CARRIED: usize = Property::LastSlice as usize + 1;

pub(super) fn trace<F: Float + Stored<Value = F>>() -> astragal_kernel::Result<Kernel> {
    Kernel::trace("layered photons", |k| {
        let photon = Photon::<F>::launch(k);
        k.history(|| {
            let flight = photon.rng.exponential::<F>() * photon.local(Property::MeanFreePath);
            let depth = photon.direction.get().z.mul_add(flight, photon.position.get().z);
            let inside = depth.ge(0.0) & depth.le(photon.local(Property::Thickness));
            k.if_else(inside, || photon.collide_after(flight), || photon.meet_face());
        });
        // What comes after the history runs for several finished photons at once.
        photon.settle();
        k.when(photon.escaped.get(), || {
            let (position, direction) = (photon.position.get(), photon.direction.get());
            photon.scores.escape(position, direction, photon.optical_path.get(), photon.weight.get());
        });
    })
}

pub(super) fn supply<F: Float + Stored>(
    job: KernelJob<'static>,
    stack: &Stack,
) -> Result<KernelJob<'static>> {
    let table = Buffer::<F>::from_array(&Device::cpu(), &stack.table)?;
    Ok(job.array("layers", table).param("window", stack.window as u32))
}

#[derive(Clone, Copy)]
struct Photon<'k, F> {
    k: &'k Tracer,
    rng: Stream,
    table: Array<F, 2>,
    scores: Scores<F>,
    /// z is the depth below the top of the present layer, so a thin layer keeps its precision however deep it lies.
    position: Var<Vec3<F>>,
    direction: Var<Vec3<F>>,
    weight: Weight<F>,
    /// The path so far, each part times its refractive index.
    optical_path: Var<Val<F>>,
    /// The row of the table: layers count from 1.
    layer: Var<Val<u32>>,
    properties: Var<[Val<F>; CARRIED]>,
    /// Whether it has been below the clear layers on top.
    past_window: Var<Val<bool>>,
    escaped: Var<Val<bool>>,
}

impl<'k, F: Float + Stored<Value = F>> Photon<'k, F> {
    fn launch(k: &'k Tracer) -> Self {
        let photon = Self {
            k,
            rng: Stream::for_item(k, "photon"),
            table: k.array("layers"),
            scores: Scores::declare(k),
            position: k.var(Vec3::ZERO),
            direction: k.var(Vec3::new(0.0, 0.0, 1.0)),
            weight: Weight::new(k),
            optical_path: k.var(Val::ZERO),
            layer: k.var(0u32),
            properties: k.var([Val::ZERO; CARRIED]),
            past_window: k.var(false),
            escaped: k.var(false),
        };
        photon.enter(Val::new(1));
        photon
    }

    fn property(self, layer: Val<u32>, property: Property) -> Val<F> {
        self.table.get([layer, Val::new(property as u32)])
    }

    /// A property of the present layer.
    fn local(self, property: Property) -> Val<F> {
        self.properties.get()[property as usize]
    }

    fn enter(self, layer: Val<u32>) {
        self.layer.set(layer);
        self.properties.set(std::array::from_fn(|column| self.table.get([layer, Val::new(column as u32)])));
        self.past_window.update(|past| past | layer.gt(self.k.param::<u32>("window")));
    }

    fn fly(self, distance: Val<F>) {
        self.position.update(|position| self.direction.get().mul_add(distance, position));
        self.optical_path.update(|path| distance.mul_add(self.local(Property::RefractiveIndex), path));
    }

    /// Scores what has been absorbed since the last call, all of it in the present layer.
    fn settle(self) {
        self.scores.absorption(self.layer.get() - 1, self.weight.take_absorbed());
    }

    fn collide_after(self, flight: Val<F>) {
        self.fly(flight);
        let slices = (self.local(Property::FirstSlice), self.local(Property::LastSlice));
        self.scores.collision(self.position.get(), slices, self.weight.get());
        self.weight.absorb(self.local(Property::AbsorbedFraction));
        self.direction.update(|direction| scatter(direction, self.anisotropy(), &self.rng));
        self.weight.play_roulette(self.k, self.rng, || self.settle());
    }

    /// That of the present collision: 1, straight ahead, for those added to a thin layer.
    fn anisotropy(self) -> Val<F> {
        let real = self.local(Property::Anisotropy);
        let thin = self.local(Property::MeanFreePath).ge(self.local(Property::Thickness));
        let deflects = || {
            self.rng.uniform_positive::<F>().le(self.property(self.layer.get(), Property::DeflectedFraction))
        };
        let anisotropy = self.k.var(real);
        self.k.when(thin, || anisotropy.set(deflects().select(real, 1.0)));
        anisotropy.get()
    }

    /// Flies to the face ahead, and reflects or crosses. The rest of the flight is dropped, which the
    /// exponential distribution allows.
    fn meet_face(self) {
        let (direction, layer) = (self.direction.get(), self.layer.get());
        let down = direction.z.gt(0.0);
        let face = down.select(self.local(Property::Thickness), 0.0);
        self.fly((face - self.position.get().z) / direction.z);

        let beyond = down.select(layer + 1, layer - 1);
        let ratio = self.local(Property::RefractiveIndex) / self.property(beyond, Property::RefractiveIndex);
        let cosine = direction.z.abs().max(self.property(layer, Property::LeastCosine));
        let light = fresnel(cosine, ratio);
        let crosses = self.rng.uniform_open::<F>().ge(light.reflectance);
        // Light that comes back out of the window is the specular reflection, which is known exactly and left out
        // of the launched weight. Such a photon is launched again.
        let specular = crosses & beyond.eq(0) & !self.past_window.get();
        self.optical_path.update(|path| specular.select(Val::ZERO, path));

        let heading = |down: Val<bool>, cosine: Val<F>| down.select(cosine, -cosine);
        self.k.if_else(
            crosses & !specular,
            || {
                self.direction.set(Vec3 { z: heading(down, light.refracted_cosine), ..direction * ratio });
                self.cross_into(beyond, down);
            },
            || {
                self.direction.set(Vec3 { z: heading(!down, cosine), ..direction });
                self.position.update(|position| Vec3 { z: face, ..position });
            },
        );
    }

    fn cross_into(self, layer: Val<u32>, down: Val<bool>) {
        self.k.when(layer.eq(0) | layer.eq(self.table.extent(0) - 1), || {
            self.escaped.set(true);
            self.k.finish();
        });
        self.settle();
        self.enter(layer);
        let depth = down.select(Val::ZERO, self.local(Property::Thickness));
        self.position.update(|position| Vec3 { z: depth, ..position });
    }
}
