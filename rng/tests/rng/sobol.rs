//! Scrambled Sobol points.

use super::fit::{assert_fits, even_misfit};
use astragal_gpu_runtime::{Buffer, Device, Digest, Job, Seed};
use astragal_kernel::{Kernel, Val};
use astragal_rng::{Sobol, SobolPoint};
use astragal_testing::{assert_compiles, on_every_device, same_on_every_device};
use std::collections::HashSet;

#[test]
fn scrambling_keeps_the_points_even() {
    let sobol = Sobol::new(1024).unwrap();
    let points = same_on_every_device(|device| {
        sobol.sample::<f32>(device, Seed::new(3), 256).unwrap().to_array().unwrap()
    });
    for column in points.columns() {
        assert_eq!(column.iter().map(|x| (x * 256.0) as u32).collect::<HashSet<_>>().len(), 256);
        assert!(column.iter().all(|&x| x > 0.0 && x < 1.0));
    }
    // The first two axes have one point in every box of area 1/256.
    for across in (0..=8).map(|power| (1 << power) as f32) {
        let cell =
            |row: usize| ((points[[row, 0]] * across) as u32, (points[[row, 1]] * 256.0 / across) as u32);
        assert_eq!((0..256).map(cell).collect::<HashSet<_>>().len(), 256);
    }
}

#[test]
fn one_point_is_uniform_over_the_scramblings() {
    let kernel = Kernel::trace("one point", |k| {
        let point = SobolPoint::open(k, "sobol", k.item().cast::<u32>(), 5);
        let [x, y] = [(); 2].map(|()| point.next::<f64>());
        k.records::<u32>("cells", 3).push(
            &[x * 8.0, y * 8.0, (x * 4294967296.0).floor() - (x * 1073741824.0).floor() * 4.0].map(Val::cast),
        );
    })
    .unwrap();
    assert_compiles(kernel.cuda());
    let job = |dimensions| {
        kernel.job(Seed::new(1), 0..50_000).array("sobol", Sobol::new(dimensions).unwrap().table())
    };
    let cells = job(2).solve(&Device::cpu()).unwrap().records::<u32>("cells").unwrap().fields;
    assert_fits("cells", even_misfit(cells.rows().into_iter().map(|row| row.to_vec()), 256));
    assert!(job(1).solve(&Device::cpu()).unwrap_err().to_string().contains("out of range"));
}

/// The digest may never change.
#[test]
fn a_split_or_more_dimensions_change_nothing() {
    let part = |device: &Device, dimensions, first, count| {
        let mut buffer = Buffer::<f64>::zeros(device, &[count, dimensions]).unwrap();
        Sobol::new(dimensions)
            .unwrap()
            .fill(&mut buffer, Seed::new(1), first)
            .map(|()| buffer.to_vec().unwrap())
    };
    on_every_device(|device| {
        let whole = part(device, 5, (1 << 32) - 1000, 1000).unwrap();
        assert_eq!(Digest::of(bytemuck::cast_slice(&whole)).short() as u32, 4028005863);
        assert_eq!(part(device, 3, (1 << 32) - 1, 1).unwrap(), whole[4995..4998]);
        assert!(part(device, 3, (1 << 32) - 1, 2).unwrap_err().to_string().contains("2^32"));
    });
    assert!(Sobol::new(0).is_err() && Sobol::new(1025).is_err());
}
