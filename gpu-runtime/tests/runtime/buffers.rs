use astragal_gpu_runtime::{Buffer, Device, Element, Error, PinnedBuffer};
use astragal_testing::{devices, on_every_device, seeded};
use ndarray::{Array, array, s};
use proptest::prelude::*;

#[test]
fn every_element_type_round_trips() {
    fn check<T: Element>(device: &Device, values: [T; 3]) {
        let mut buffer = Buffer::from_slice(device, &values).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), values);
        buffer.set(0, values[2]).unwrap();
        buffer.write(1, &values[..2]).unwrap();
        assert_eq!(buffer.get(0).unwrap(), values[2]);
        assert_eq!(buffer.read(1..3).unwrap(), values[..2]);
    }
    on_every_device(|device| {
        check(device, [1u8, 0, 255]);
        check(device, [1u16, 0, 65535]);
        check(device, [-1, i32::MIN, i32::MAX]);
        check(device, [1, 0, u32::MAX]);
        check(device, [-1, i64::MIN, i64::MAX]);
        check(device, [1, 0, u64::MAX]);
        check(device, [1.5, 1e-45, f32::INFINITY]);
        check(device, [1.5, 5e-324, f64::MAX]);
    });
}

#[test]
fn strided_views_upload_in_logical_order() {
    let devices = devices();
    let whole = Array::from_shape_fn((5, 6, 7), |(i, j, k)| (100 * i + 10 * j + k) as i32);
    let step = || prop_oneof![-3isize..0, 1isize..4];
    proptest!(seeded(40), |(a in step(), b in step(), c in step(), start in 0isize..6, transpose: bool)| {
        let view = whole.slice(s![..;a, start..;b, ..;c]);
        let view = if transpose { view.reversed_axes() } else { view };
        for device in &devices {
            let buffer = Buffer::<f64>::from_array(device, view).unwrap();
            prop_assert_eq!(buffer.to_array().unwrap(), view.mapv(f64::from).into_dyn());
        }
    });
}

#[test]
fn a_view_larger_than_one_chunk_converts_whole() {
    let values = Array::from_shape_fn((1500, 1001), |(i, j)| (i * 1001 + j) as u64);
    on_every_device(|device| {
        let buffer = Buffer::<u32>::from_array(device, values.t()).unwrap();
        assert_eq!(buffer.to_array().unwrap(), values.t().mapv(|value| value as u32).into_dyn());
    });
}

#[test]
fn conversions_that_lose_the_value_are_refused() {
    on_every_device(|device| {
        let error = Buffer::<u8>::from_array(device, &array![1, 255, 256]).unwrap_err();
        assert_eq!(error.to_string(), "element 2 is 256, which does not fit in u8");
        for bad in [0.5, -1.0, f64::NAN, f64::INFINITY, 1e20] {
            assert!(
                matches!(Buffer::<u64>::from_array(device, &[bad]), Err(Error::Conversion { .. })),
                "{bad}"
            );
        }
        assert!(Buffer::<f32>::from_array(device, &[1e39f64]).is_err());
        let rounded = Buffer::<f32>::from_array(device, &[0.1, f64::NEG_INFINITY]).unwrap();
        assert_eq!(rounded.to_vec().unwrap(), [0.1, f32::NEG_INFINITY]);
    });
}

#[test]
fn ranges_are_checked() {
    on_every_device(|device| {
        let mut buffer = Buffer::<u32>::zeros(device, &[2, 2]).unwrap();
        assert!(
            buffer.get(4).is_err() && buffer.get(usize::MAX).is_err() && buffer.read(0..usize::MAX).is_err()
        );
        assert!(buffer.read(std::ops::Range { start: 3, end: 2 }).is_err());
        let error = buffer.write(3, &[1, 2]).unwrap_err();
        assert_eq!(error.to_string(), "2 elements from index 3 do not lie in a buffer of 4");
        assert_eq!(buffer.to_vec().unwrap(), [0; 4]);

        let empty = Buffer::<f32>::zeros(device, &[3, 0]).unwrap();
        assert_eq!(empty.to_device(device).unwrap().to_array().unwrap().shape(), [3, 0]);
    });
}

#[test]
fn copies_go_between_any_two_devices() {
    let devices = devices();
    for from in &devices {
        let source = Buffer::from_slice(from, &[1, 2, 3, 4]).unwrap();
        for to in &devices {
            let mut copy = source.to_device(to).unwrap();
            copy.copy_from(0, &source, 2..4).unwrap();
            assert_eq!(copy.to_vec().unwrap(), [3, 4, 3, 4]);
        }
    }
}

#[test]
fn out_of_memory_gives_the_sizes_and_leaves_the_device_usable() {
    on_every_device(|device| {
        let error = Buffer::<f64>::zeros(device, &[1 << 20, 1 << 20]).unwrap_err();
        assert!(
            matches!(error, Error::OutOfMemory { requested, available, .. } if requested == 1 << 43 && available > 0)
        );
        assert!(error.to_string().contains("8192.0 GiB"), "{error}");
        // Neither the byte count nor the element count may wrap around.
        assert!(matches!(Buffer::<f64>::zeros(device, &[1 << 61]), Err(Error::OutOfMemory { .. })));
        assert!(Buffer::<u8>::zeros(device, &[1 << 32, 1 << 32]).is_err());
        assert!(PinnedBuffer::<f64>::zeros(device, 1 << 61).is_err());
        assert_eq!(Buffer::<u8>::zeros(device, &[2]).unwrap().to_vec().unwrap(), [0, 0]);
    });
}

#[test]
fn dropping_frees_gpu_memory() {
    for gpu in astragal_testing::gpus() {
        // Three times the GPU's memory in all.
        let length = gpu.info().memory as usize / 16;
        for _ in 0..48 {
            assert_eq!(Buffer::<u8>::zeros(&gpu, &[length]).unwrap().get(length - 1).unwrap(), 0);
        }
    }
}

#[test]
fn a_buffer_keeps_its_order_across_streams() {
    const LENGTH: usize = 1 << 22;
    on_every_device(|device| {
        let (up, down) = (device.new_stream().unwrap(), device.new_stream().unwrap());
        let [mut source, mut target] = [(); 2].map(|()| PinnedBuffer::<u32>::zeros(device, LENGTH).unwrap());
        let mut buffer = Buffer::zeros(device, &[LENGTH]).unwrap();
        let start = up.record().unwrap();
        for pass in 1..5 {
            source.contents().unwrap().fill(pass);
            up.upload(&mut source, &mut buffer).unwrap();
            down.download(&buffer, &mut target).unwrap();
            assert!(target.contents().unwrap().iter().all(|&value| value == pass));
        }
        let end = down.record().unwrap();
        assert!(end.seconds_since(&start).unwrap() > 0.0 && end.is_reached().unwrap());
        assert!(up.upload(&mut source, &mut Buffer::zeros(device, &[3]).unwrap()).is_err());
    });
}
