//! Dense algebra and nearest neighbours. A GPU has the sizes of the comparison with PyTorch and cuBLAS, and the CPU
//! smaller ones. Each sample waits for the device.
#![allow(missing_docs, reason = "criterion's macro makes an undocumented function")]

mod common;

use astragal_blas::*;
use astragal_gpu_runtime::{Buffer, Device, Seed};
use common::Group;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use std::cell::LazyCell;
use std::time::Instant;

/// Roughly normal, from the sum of four uniforms.
fn noise(index: usize) -> f64 {
    let word = Seed::new(1).child(index as u64).value();
    ((0..4).map(|part| (word >> (16 * part)) & 0xFFFF).sum::<u64>() as f64 - 131_070.0) / 37_837.0
}

fn random<T: Real + std::convert::From<f32>>(device: &Device, shape: &[usize], start: usize) -> Buffer<T> {
    let mut buffer = Buffer::zeros(device, shape).unwrap();
    for first in (0..buffer.len()).step_by(1 << 24) {
        let indices = first..buffer.len().min(first + (1 << 24));
        buffer
            .write(first, &indices.map(|index| (noise(start + index) as f32).into()).collect::<Vec<T>>())
            .unwrap();
    }
    buffer
}

fn square(device: &Device, size: usize) -> Matrix<f64> {
    Matrix::from_buffer(random(device, &[size, size], 0)).unwrap()
}

/// Times `work` on data that is made only if the case is run.
fn case<D>(
    group: &mut Group<'_>,
    device: &Device,
    name: String,
    elements: usize,
    make: impl FnOnce() -> D,
    work: impl Fn(&mut D),
) {
    let mut data = LazyCell::new(|| std::cell::RefCell::new(make()));
    group.throughput(Throughput::Elements(elements as u64)).bench_function(name, |bencher| {
        let data = LazyCell::force_mut(&mut data).get_mut();
        bencher.iter(|| {
            work(data);
            device.stream().synchronize().unwrap();
        })
    });
}

/// Times the products, as bytes or operations a second.
fn products(group: &mut Group<'_>, device: &Device) {
    let (length, size): (usize, usize) = if device.is_gpu() { (1 << 28, 8192) } else { (1 << 24, 1024) };
    let vectors = || {
        let x = Vector::<f64>::from_buffer(random(device, &[length], 0));
        (x.to_device(device).unwrap(), x.to_device(device).unwrap(), x)
    };
    case(group, device, "axpy".into(), 24 * length, vectors, |(x, y, _)| axpy(0.5, &*x, y).unwrap());
    case(group, device, "axpy_into".into(), 24 * length, vectors, |(x, y, z)| {
        axpy_into(0.5, &*x, &*y, z).unwrap()
    });
    let product = |a: &mut Matrix<f64>| drop(matmul(&*a, &*a).unwrap());
    case(group, device, format!("gemm {size}"), 2 * size.pow(3), || square(device, size), product);
}

/// Times the LU factorisations, as operations a second.
fn factors(group: &mut Group<'_>, device: &Device) {
    let sizes: &[usize] = if device.is_gpu() { &[1024, 4096, 8192, 16384] } else { &[2048] };
    let textbook = [(LuMethod::Kij, 1024), (LuMethod::Jki, 1024)];
    for (method, size) in sizes.iter().map(|&size| (LuMethod::Blocked, size)).chain(textbook) {
        let factor = |a: &mut Matrix<f64>| drop(Lu::new(&*a, method).unwrap());
        case(
            group,
            device,
            format!("lu {method:?} {size}"),
            2 * size.pow(3) / 3,
            || square(device, size),
            factor,
        );
    }
    if !device.is_gpu() {
        let (size, entry) = (2048, |row: usize, column: usize| noise(row * 2048 + column));
        let operations = 2 * size * size * size / 3;
        let ours = || square(device, size).transposed();
        case(group, device, "lu Blocked 2048 column-major".into(), operations, ours, |a| {
            drop(Lu::new(&*a, LuMethod::Blocked))
        });
        let directly = |a: &mut faer::Mat<f64>| {
            use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
            let threads =
                if device.threads() == 1 { faer::Par::Seq } else { faer::Par::rayon(device.threads()) };
            let mut memory = faer::dyn_stack::MemBuffer::new(lu_in_place_scratch::<u32, f64>(
                size,
                size,
                threads,
                Default::default(),
            ));
            let (mut copy, stack, [mut rows, mut places]) =
                (a.clone(), faer::dyn_stack::MemStack::new(&mut memory), [0, 1].map(|_| vec![0u32; size]));
            device.install(|| {
                lu_in_place(copy.as_mut(), &mut rows, &mut places, threads, stack, Default::default()).0
            });
        };
        case(
            group,
            device,
            "lu faer 2048".into(),
            operations,
            || faer::Mat::from_fn(size, size, entry),
            directly,
        );
        if device.threads() == 1 {
            let theirs = || nalgebra::DMatrix::from_fn(size, size, entry);
            case(group, device, "lu nalgebra 2048".into(), operations, theirs, |a| drop(a.clone().lu()));
        }
    }
}

/// Times batches of LUs, as matrices a second. The copy that each sample factors is not timed.
fn batches(group: &mut Group<'_>, device: &Device) {
    for size in [4, 8, 16, 32] {
        let count = (if device.is_gpu() { 1 << 27 } else { 1 << 21 }) / (size * size);
        let matrices = LazyCell::new(|| random::<f64>(device, &[count, size, size], 0));
        group.throughput(Throughput::Elements(count as u64)).bench_function(
            format!("batched lu {size}"),
            |bencher| {
                let mut work = Some(matrices.to_device(device).unwrap());
                let mut once = || {
                    let mut copy = work.take().unwrap();
                    copy.copy_from(0, &matrices, 0..matrices.len()).unwrap();
                    device.stream().synchronize().unwrap();
                    let started = Instant::now();
                    let lu = BatchLu::new(Batch::from_buffer(copy).unwrap()).unwrap();
                    device.stream().synchronize().unwrap();
                    let took = started.elapsed();
                    work = Some(lu.into_factors().into_buffer());
                    took
                };
                bencher.iter_custom(|samples| (0..samples).map(|_| once()).sum())
            },
        );
    }
}

/// Times the neighbour search, as pairs a second. A sample prepares the points, searches, and fetches the result.
fn neighbors(group: &mut Group<'_>, device: &Device) {
    let (points, queries) = if device.is_gpu() { (1 << 20, 8192) } else { (1 << 16, 1024) };
    for dimensions in [16, 128] {
        let matrix =
            |rows, start| Matrix::<f32>::from_buffer(random(device, &[rows, dimensions], start)).unwrap();
        let make = || (matrix(points, 0), matrix(queries, 1 << 40));
        case(
            group,
            device,
            format!("neighbors {dimensions}"),
            points * queries,
            make,
            |(points, queries)| {
                NeighborSearch::new(&*points, Metric::Euclidean).unwrap().nearest(&*queries, 10).unwrap();
            },
        );
    }
}

/// Times the pseudo-inverse, as entries a second.
fn pseudo_inverse(group: &mut Group<'_>, device: &Device) {
    let make = || Matrix::<f64>::from_buffer(random(device, &[2048, 512], 0)).unwrap();
    case(group, device, "pseudo-inverse".into(), 2048 * 512, make, |a| {
        Svd::new(&*a).unwrap().pseudo_inverse(Truncation::new()).unwrap();
    });
}

/// Times the lasso, as entries a second.
fn lasso(group: &mut Group<'_>, device: &Device) {
    let (rows, columns) = (2000, 4000);
    let make = || {
        let a = Matrix::<f64>::from_buffer(random(device, &[rows, columns], 0)).unwrap();
        let lasso = LassoProblem::new(a, &Vector::from_buffer(random(device, &[rows], 1 << 40))).unwrap();
        (lasso.largest_penalty().unwrap() / 5.0, lasso)
    };
    case(group, device, "lasso".into(), rows * columns, make, |(penalty, lasso)| {
        assert!(lasso.solve(*penalty).unwrap().converged)
    });
}

fn blas(criterion: &mut Criterion) {
    for device in common::devices().chain([Device::cpu()].into_iter().filter(|cpu| cpu.threads() > 1)) {
        let mut group = common::group(criterion, "blas", &device);
        for cases in [products, factors, batches, neighbors, pseudo_inverse, lasso] {
            cases(&mut group, &device);
        }
    }
}

criterion_group!(benches, blas);
criterion_main!(benches);
