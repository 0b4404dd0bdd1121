//! Beside other GPU code, which here is cudarc's safe layer, as in candle.

use crate::{download, random, upload};
use astragal_blas::{Layout, Lu, LuMethod, Matrix, gemm, matmul};
use astragal_gpu_runtime::{Buffer, Device};
use astragal_testing::{gpus, on_every_device};
use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut, result};

#[test]
fn memory_and_a_stream_are_shared_with_cudarc() {
    for gpu in gpus() {
        let context = CudaContext::new(gpu.info().ordinal.unwrap()).unwrap();
        for stream in [context.new_stream().unwrap(), context.default_stream()] {
            let theirs = stream.clone_htod(&[0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
            let mut product = stream.alloc_zeros::<f32>(4).unwrap();
            let (source, target) = (theirs.device_ptr(&stream).0, product.device_ptr_mut(&stream).0);
            // SAFETY: the stream and both allocations outlive their use, and all work is on that stream.
            unsafe {
                let shared = gpu.with_raw_stream(stream.cu_stream().cast()).unwrap();
                let borrow = |address, shape: &[usize]| Buffer::<f32>::from_raw(&shared, address, shape);
                let a = Matrix::from_buffer(borrow(source + 4, &[2, 3]).unwrap()).unwrap();
                gemm(
                    1.0,
                    &a,
                    a.t(),
                    0.0,
                    &mut Matrix::from_buffer(borrow(target, &[2, 2]).unwrap()).unwrap(),
                )
                .unwrap();
                assert_eq!(stream.clone_dtoh(&product).unwrap(), [14.0, 32.0, 32.0, 77.0]);

                let ours = matmul(a.t(), &a).unwrap();
                let lent = ours.buffer().raw(&shared.stream()).unwrap();
                result::memcpy_dtod_async(target, lent, 16, stream.cu_stream()).unwrap();
                drop((ours, a));
                assert_eq!(stream.clone_dtoh(&product).unwrap(), [17.0, 22.0, 27.0, 22.0]);

                assert!(borrow(source + 2, &[1]).unwrap_err().to_string().contains("not aligned"));
                assert!(
                    borrow([0f32].as_ptr() as u64, &[1])
                        .unwrap_err()
                        .to_string()
                        .contains("no address on cuda")
                );
            }
            assert_eq!(stream.clone_dtoh(&theirs).unwrap()[6], 6.0);
        }
    }
}

#[test]
fn the_cpu_has_no_raw_handles() {
    let cpu = Device::cpu();
    assert!(
        Buffer::<f32>::zeros(&cpu, &[1]).unwrap().raw(&cpu.stream()).is_err() && cpu.stream().raw().is_err()
    );
    // SAFETY: both are refused before anything is used.
    unsafe {
        assert!(
            cpu.with_raw_stream(std::ptr::null_mut()).is_err()
                && Buffer::<f32>::from_raw(&cpu, 8, &[1]).is_err()
        )
    };
}

#[test]
fn threads_share_a_device() {
    on_every_device(|device| {
        let matrix = upload::<f64>(device, &random(100, 100, 1), Layout::RowMajor);
        let invert = |method| download(&Lu::new(&matrix, method).unwrap().inverse().unwrap());
        std::thread::scope(|scope| {
            for method in [LuMethod::Blocked, LuMethod::Kij, LuMethod::Jki].repeat(2) {
                let expected = invert(method);
                scope.spawn(move || {
                    (0..5).for_each(|_| crate::assert_close::<f64>(&invert(method), &expected, 1e4))
                });
            }
        });
    });
}
