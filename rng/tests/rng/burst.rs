//! Resampling a burst.

use super::fit::{assert_fits, discrete_misfit, even_misfit};
use astragal_gpu_runtime::{Buffer, Device, Seed};
use astragal_rng::burst;
use astragal_testing::same_on_every_device;
use ndarray::{Array5, s};

const SEED: Seed = Seed::new(1);

#[test]
fn a_pixel_takes_one_frame_for_all_images_and_colours() {
    let (frames, height, width) = (5, 71, 67);
    let place = |image: usize, colour: usize, y: usize, x: usize| {
        (((image * 3 + colour) * height + y) * width + x) as u32
    };
    let array = Array5::from_shape_fn((frames, 2, 3, height, width), |(frame, image, colour, y, x)| {
        10 * place(image, colour, y, x) + frame as u32
    });
    let resample = |device: &Device, samples| {
        burst::resample(&Buffer::<u32>::from_array(device, &array).unwrap(), SEED, samples)
            .unwrap()
            .to_array()
            .unwrap()
    };
    let out = same_on_every_device(|device| resample(device, 6));
    assert_eq!(out.shape(), [6, 2, 3, height, width]);
    let chosen = out.slice(s![.., 0, 0, .., ..]).map(|value| value % 10);
    for (index, &value) in out.indexed_iter() {
        assert_eq!(
            value,
            10 * place(index[1], index[2], index[3], index[4]) + chosen[[index[0], index[3], index[4]]]
        );
    }
    // Neighbouring samples and pixels are independent.
    let flat = chosen.as_slice().unwrap();
    let (pixels, later) =
        (flat.chunks_exact(2).take(height * width / 2), flat[height * width..].iter().step_by(2));
    assert_fits("frames", even_misfit(pixels.zip(later), 125));
    assert_eq!(resample(&Device::cpu(), 2), out.slice(s![..2, .., .., .., ..]).into_dyn());

    let bytes = same_on_every_device(|device| {
        burst::resample(&Buffer::<u8>::from_array(device, &(&array % 10)).unwrap(), SEED, 6)
            .unwrap()
            .to_vec()
            .unwrap()
    });
    assert!(bytes.into_iter().eq(out.iter().map(|value| (value % 10) as u8)));
}

#[test]
fn masks_take_every_set_of_frames_as_often() {
    let masks = same_on_every_device(|device| {
        burst::masks(device, SEED, [3, 7, 90, 101], 3).unwrap().to_array().unwrap()
    });
    let sets = masks.lanes(ndarray::Axis(1));
    assert!(masks.sum_axis(ndarray::Axis(1)).iter().all(|&count| count == 3));
    assert_fits("sets", even_misfit(sets.into_iter().map(|set| set.to_vec()), 35));
    for (chosen, value) in [(0, 0), (4, 1)] {
        assert_eq!(
            burst::masks(&Device::cpu(), SEED, [1, 4, 1, 2], chosen).unwrap().to_vec().unwrap(),
            [value; 8]
        );
    }
}

#[test]
fn bootstrap_subsets_have_their_weights() {
    let (counts, weights) = same_on_every_device(|device| {
        let subsets = burst::bootstrap::<f64>(device, SEED, 4, 50_000).unwrap();
        (subsets.counts.to_vec().unwrap(), subsets.weights.to_vec().unwrap())
    });
    let mut sizes = Vec::new();
    for (counts, weights) in counts.chunks(4).zip(weights.chunks(4)) {
        let size = counts.iter().filter(|&&count| count > 0).count() as f64;
        assert_eq!(counts.iter().sum::<u32>(), 4);
        assert!(
            counts
                .iter()
                .zip(weights)
                .all(|(&count, &weight)| weight == if count > 0 { 1.0 / size - 0.25 } else { -0.25 })
        );
        sizes.push(size);
    }
    // Of the 256 sequences of draws, so many have 1, 2, 3 and 4 different frames.
    assert_fits(
        "sizes",
        discrete_misfit(&sizes, 4, |size| [0.0, 4.0, 84.0, 144.0, 24.0][size as usize] / 256.0),
    );
}

#[test]
fn wrong_shapes_are_refused() {
    let cpu = Device::cpu();
    let resample = |shape: &[usize]| burst::resample(&Buffer::<f32>::zeros(&cpu, shape).unwrap(), SEED, 2);
    assert!(resample(&[2, 3, 4, 4]).unwrap_err().to_string().contains("[frame, image, colour, y, x]"));
    assert!(resample(&[0, 1, 3, 4, 4]).unwrap_err().to_string().contains("frames, not 0"));
    assert_eq!(resample(&[2, 1, 3, 0, 4]).unwrap().shape(), [2, 1, 3, 0, 4]);
    assert!(
        burst::masks(&cpu, SEED, [1, 3, 2, 2], 4)
            .unwrap_err()
            .to_string()
            .contains("4 frames cannot be chosen from 3")
    );
    assert!(burst::bootstrap::<f32>(&cpu, SEED, 0, 1).is_err());
}
