//! The model of `examples/python/half_space.py` in Rust. It prints its digest and its seconds, for a number of photons and
//! a device: `half_space 1e6 cpu`.

use astragal_gpu_runtime::{Control, Device, Run, Seed};
use astragal_kernel::{Kernel, Val, Vec3};
use astragal_rng::{Random, Stream};

fn reflectance(cosine: Val<f32>, index: Val<f32>) -> Val<f32> {
    let sine_squared = index * index * (1.0 - cosine * cosine);
    let partial = || {
        let outside = (1.0 - sine_squared).sqrt();
        let across = (index * cosine - outside) / (index * cosine + outside);
        let along = (cosine - index * outside) / (cosine + index * outside);
        0.5 * (across * across + along * along)
    };
    sine_squared.ge(1.0).choose(|| Val::new(1.0), partial)
}

fn scatter(rng: Stream, old: Vec3, g: Val<f32>) -> Vec3 {
    let ratio = (1.0 - g * g) / (1.0 - g + 2.0 * g * rng.uniform::<f32>());
    let cosine = (1.0 + g * g - ratio * ratio) * (0.5 / g);
    let (sine, (x, y)) = ((1.0 - cosine * cosine).max(0.0).sqrt(), rng.unit_circle::<f32>());
    let (x, y) = (sine * x, sine * y);
    let along = x * old.x + y * old.y;
    let scale = cosine - along / (1.0 + old.z.abs());
    Vec3::new(old.x * scale + x, old.y * scale + y, old.z * cosine + old.z.lt(0.0).select(along, -along))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let photon = Kernel::trace("photon", |k| {
        let [mua, mus, g, index] =
            [("mua", 1f32), ("mus", 100.0), ("g", 0.9), ("index", 1.37)].map(|it| k.bind(it.0, it.1));
        let rng = Stream::for_item(k, "main");
        let (position, direction, weight) = (k.var(Vec3::ZERO), k.var(Vec3::new(0.0, 0.0, 1.0)), k.var(1f32));
        k.history(|| {
            let (here, heading) = (position.get(), direction.get());
            let ahead = here + heading * (rng.exponential::<f32>() * (1.0 / (mua + mus)));
            let collide = || {
                position.set(ahead);
                direction.set(scatter(rng, heading, g));
                weight.update(|weight| weight * (mus / (mua + mus)));
                k.when(weight.get().lt(1e-4), || {
                    k.when(rng.uniform::<f32>().ge(0.1), || {
                        weight.set(0.0);
                        k.finish();
                    });
                    weight.update(|weight| weight * 10.0);
                });
            };
            k.if_else(ahead.z.ge(0.0), collide, || {
                position.set(Vec3 { z: Val::ZERO, ..here - heading * (here.z / heading.z) });
                k.when(rng.uniform::<f32>().ge(reflectance(-heading.z, index)), || k.finish());
                direction.set(Vec3 { z: -heading.z, ..heading });
            });
        });
        k.total::<f32>("reflected").add(weight.get());
        let Vec3 { x, y, .. } = position.get();
        k.weights("by radius", 101)
            .add(((x * x + y * y).sqrt() * 100.0).min(100.0).cast::<u32>(), weight.get());
    })?;

    let mut words = std::env::args().skip(1);
    let photons: f64 = words.next().map_or(Ok(1e5), |count| count.parse())?;
    let device = if words.next().as_deref() == Some("cuda") { Device::cuda(0)? } else { Device::cpu() };
    let job = photon.job(Seed::new(1), 0..photons as u64).errors("by radius");
    let mut run = Run::new(&job);
    run.advance(&device, &Control::new())?;
    let seconds = run.seconds();
    println!("{} {seconds}", run.into_output()?.digest());
    Ok(())
}
