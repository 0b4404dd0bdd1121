//! One point's orbit: followed once to see whether it escapes, and if so again to draw it.

use super::Window;
use astragal_kernel::{Float, Kernel, KernelJob, Result, Tracer, Val};
use astragal_rng::{Random, Stream};

/// An image for each of the three bands of escape times that the limits make.
pub(super) const VISITS: &str = "visits";
/// The points in each band.
pub(super) const ORBITS: &str = "orbits";

const LIMITS: [&str; 3] = ["lowest limit", "middle limit", "highest limit"];

type Complex<F> = (Val<F>, Val<F>);

/// Whether a point lies in the main cardioid or the largest bulb, where most of those that never escape are.
fn is_surely_inside<F: Float>((x, y): Complex<F>) -> Val<bool> {
    let distance = (x - 0.25).square() + y.square();
    (distance * (distance + (x - 0.25))).lt(0.25 * y.square())
        | ((x + 1.0).square() + y.square()).lt(1.0 / 16.0)
}

pub(super) fn trace<F: Float>() -> Result<Kernel> {
    Kernel::trace("buddhabrot", |k| {
        let [lowest, middle, highest] = LIMITS.map(|name| k.param::<u32>(name));
        let [width, height, least] = ["width", "height", "least"].map(|name| k.param::<u32>(name));
        let (visits, orbits) = (k.histogram(VISITS, 3 * width * height), k.histogram(ORBITS, 3));
        let rng = Stream::for_item(k, "buddhabrot");
        let [x, y] = [(); 2].map(|()| rng.uniform_open::<F>().mul_add(4.0, -2.0));

        let origin = (Val::<F>::ZERO, Val::<F>::ZERO);
        let (z, landmark, count) = (k.var(origin), k.var(origin), k.var(0u32));
        let limit = is_surely_inside((x, y)).select(Val::new(1), highest);
        // The first bin of the band's image, once the orbit is being drawn.
        let image = k.var(u32::MAX);
        k.history(|| {
            let (re, im) = z.get();
            let next = (re.square() - im.square() + x, 2.0 * re * im + y);
            let (escaped, drawing) = ((next.0.square() + next.1.square()).gt(4.0), image.get().ne(u32::MAX));
            let steps = count.get() + 1;
            // An orbit that comes back to a point repeats for ever (Brent's method).
            let repeats = next.0.eq(landmark.get().0) & next.1.eq(landmark.get().1);
            landmark.set((steps & (steps - 1)).eq(0).select(next, landmark.get()));
            z.set(next);
            count.set(steps);
            k.when(
                escaped
                    .select(drawing | steps.lt(least) | steps.eq(1), !drawing & (repeats | steps.ge(limit))),
                || k.finish(),
            );
            k.when(escaped, || {
                let band = steps.gt(lowest).cast::<u32>() + steps.gt(middle).cast::<u32>();
                orbits.count(band);
                image.set(band * width * height);
                z.set(origin);
            });
            k.when(drawing, || draw(k, next, [width, height], |pixel| visits.count(image.get() + pixel)));
        });
    })
}

fn draw<F: Float>(
    k: &Tracer,
    (re, im): Complex<F>,
    [width, height]: [Val<u32>; 2],
    visit: impl Fn(Val<u32>),
) {
    let [left, top, across, down] = ["left", "top", "across", "down"].map(|name| k.param::<F>(name));
    let (column, row) = ((re - left) * across, (top - im) * down);
    let inside = column.ge(0.0) & column.lt(width.cast::<F>()) & row.ge(0.0) & row.lt(height.cast::<F>());
    k.when(inside, || visit(row.cast::<u32>() * width + column.cast::<u32>()));
}

/// `limits` are in ascending order.
pub(super) fn supply<F: Float>(
    job: KernelJob<'static>,
    window: Window,
    [width, height]: [u32; 2],
    limits: [u32; 3],
    least: u32,
) -> KernelJob<'static> {
    let Window { real: (left, right), imaginary: (bottom, top) } = window;
    let floats = [
        ("left", left),
        ("top", top),
        ("across", f64::from(width) / (right - left)),
        ("down", f64::from(height) / (top - bottom)),
    ];
    let counts =
        LIMITS.into_iter().zip(limits).chain([("width", width), ("height", height), ("least", least)]);
    let job = floats.into_iter().fold(job, |job, (name, value)| job.param(name, F::from_f64(value)));
    counts.fold(job, |job, (name, value)| job.param(name, value)).step_limit(2 * limits[2] + 2)
}
