//! Stored states, against Numba 0.68 and against our own streams.

use astragal_gpu_runtime::{Buffer, Device, Job, Module, RngStates, Seed};
use astragal_kernel::{Kernel, Mode, Val};
use astragal_rng::{Generator, HostNumbaStream, HostStream, NumbaStream, Random, Stream};
use astragal_testing::{assert_compiles, devices, gpus, on_every_device};

fn words(states: &RngStates) -> Vec<u64> {
    states.buffer().to_vec().unwrap()
}

/// From `init_xoroshiro128p_states_cpu`.
#[test]
fn states_are_numbas() {
    on_every_device(|device| {
        let states =
            |seed, streams| words(&Generator::Numba.states(device, Seed::new(seed), streams).unwrap());
        let first = [
            0x910a2dec89025cc1,
            0x910a2dec89025cc1,
            0x73c19a5348fc9098,
            0x6c96c932f21d71ee,
            0xb3d0cd6ddfa7a4c,
            0xd3c2c33e9b8e707a,
        ];
        assert_eq!(states(1, 0..3), first);
        assert_eq!(
            states(u64::MAX, 1001..1003),
            [0xf38172f623debb6a, 0x86187a16a5bf903, 0x17c94a2ad8fac85, 0xe314c170d7e6979a]
        );
        let many = states(7, 5..100_005);
        assert_eq!(many[199_998..], [0xce1155161199438b, 0xcc069ef6b7f0c2cb]);
        assert_eq!(many.into_iter().fold(0, u64::wrapping_add), 0x510ecf2a63563f15);
    });
}

/// From `xoroshiro128p_next`, `_uniform_float32`, `_uniform_float64`, `_normal_float32` and `_normal_float64` in turn.
#[test]
fn draws_are_numbas() {
    let known = [
        (
            1,
            2,
            0xdeffd0157988eac6,
            [0.4541151821613312, 0.8666136625394562, 0.3560832738876343, 0.6168423117293171],
        ),
        (
            u64::MAX,
            1002,
            0xe49156138576441f,
            [0.36010974645614624, 0.7451205837525677, 0.2982800304889679, 0.31008577280633803],
        ),
    ];
    for (seed, stream, word, [single, double, normal_single, normal_double]) in known {
        let rng = HostNumbaStream::new(Seed::new(seed), stream);
        assert_eq!(
            (rng.next_u64().get(), f64::from(rng.uniform::<f32>().get()), rng.uniform::<f64>().get()),
            (word, single, double)
        );
        assert!((f64::from(rng.normal::<f32>().get()) - normal_single).abs() < 1e-7);
        assert!((rng.normal::<f64>().get() - normal_double).abs() < 1e-7);
    }
}

const DRAWS: &str = "double(rng.next_u32()), double(rng.next_u64()), double(rng.below(3000000000u)), double(rng.poisson(3.0)),
    double(rng.binomial(100, 0.4)), rng.uniform_f32(), rng.uniform_f64(), rng.normal_f32(), rng.normal_f64(),
    rng.exponential_f32(), rng.exponential_f64(), rng.gamma_f32(0.5f), rng.gamma_f64(2.0)";

fn draws<M: Mode>(rng: &impl Random<M>) -> Vec<Val<f64, M>> {
    vec![
        rng.next_u32().cast(),
        rng.next_u64().cast(),
        rng.below(3_000_000_000u32).cast(),
        rng.poisson(3.0).cast(),
        rng.binomial(100u64, 0.4).cast(),
        rng.uniform::<f32>().cast(),
        rng.uniform(),
        rng.normal::<f32>().cast(),
        rng.normal(),
        rng.exponential::<f32>().cast(),
        rng.exponential(),
        rng.gamma::<f32>(0.5).cast(),
        rng.gamma(2.0),
    ]
}

/// What the host's streams 10 to 73 give in each of two turns.
fn expected(generator: Generator) -> [Vec<f64>; 2] {
    let mut turns = [Vec::new(), Vec::new()];
    for stream in 10..74 {
        let (ours, numbas) = (
            HostStream::for_item(Seed::new(3), "states", stream),
            HostNumbaStream::new(Seed::new(3), stream),
        );
        for turn in &mut turns {
            turn.extend(
                if generator == Generator::Numba { draws(&numbas) } else { draws(&ours) }
                    .into_iter()
                    .map(Val::get),
            );
        }
    }
    turns
}

#[test]
fn cuda_of_ones_own_draws_what_the_host_does() {
    let mut source = Generator::Xoshiro.header().unwrap() + &Generator::Numba.header().unwrap();
    for state in ["RngState", "NumbaState"] {
        source += &format!(
            "extern \"C\" __global__ void draw{state}(astragal::{state}* states, double* out) {{
                astragal::{state}& rng = states[threadIdx.x];
                const double draws[] = {{{DRAWS}}};
                for (int i = 0; i < 13; i++) out[13 * threadIdx.x + i] = draws[i];
            }}"
        );
    }
    assert_compiles(&source);
    for gpu in gpus() {
        for (generator, name) in [(Generator::Xoshiro, "drawRngState"), (Generator::Numba, "drawNumbaState")]
        {
            let function = Module::compile(&gpu, &source).unwrap().function(name).unwrap();
            let mut states = generator.states(&gpu, Seed::new(3), 10..74).unwrap();
            for expected in expected(generator) {
                let mut out = Buffer::<f64>::zeros(&gpu, &[64 * 13]).unwrap();
                let config = astragal_gpu_runtime::LaunchConfig::covering(&[64], 64).unwrap();
                // SAFETY: the arguments match the parameters, and there are 64 threads.
                unsafe {
                    function
                        .launch(&gpu.stream(), config, &[(&mut states).into(), (&mut out).into()])
                        .unwrap()
                };
                assert_eq!(out.to_vec().unwrap(), expected);
            }
        }
    }
}

#[test]
fn states_grow_and_move_without_disturbing_a_stream() {
    let devices = devices();
    for generator in [Generator::Xoshiro, Generator::Numba] {
        let kernel = Kernel::trace("draws", |k| {
            let (states, out) = (k.rows("states"), k.records::<f64>("draws", 13));
            if generator == Generator::Numba {
                let rng = NumbaStream::load(k, states);
                out.push(&draws(&rng));
                rng.store(states);
            } else {
                let rng = Stream::load(k, states);
                out.push(&draws(&rng));
                rng.store(states);
            }
        })
        .unwrap();
        let turn = |states: &mut RngStates| {
            let (device, count) = (states.buffer().device().clone(), states.len() as u64);
            let tallies = kernel
                .job(Seed::default(), 0..count)
                .rows("states", states.buffer_mut())
                .solve(&device)
                .unwrap();
            tallies.records::<f64>("draws").unwrap().fields.into_raw_vec_and_offset().0
        };
        let [first, second] = expected(generator);
        for (here, there) in devices.iter().zip(devices.iter().rev()) {
            let mut states = generator.states(here, Seed::new(3), 10..30).unwrap();
            assert_eq!(turn(&mut states), first[..20 * 13]);
            let mut states = RngStates::from_bytes(there, &states.to_bytes().unwrap()).unwrap();
            [64, 5].into_iter().for_each(|length| generator.grow(&mut states, length).unwrap());
            assert_eq!(turn(&mut states), [&second[..20 * 13], &first[20 * 13..]].concat());
        }
    }
}

#[test]
fn saved_states_keep_their_format_and_damage_is_refused() {
    let (cpu, saved) = (Device::cpu(), include_bytes!("numba_states.bin"));
    let mut states = RngStates::from_bytes(&cpu, saved).unwrap();
    assert_eq!(words(&states), words(&Generator::Numba.states(&cpu, Seed::new(1), 1..3).unwrap()));
    assert_eq!(
        (states.seed(), states.first(), states.to_bytes().unwrap()),
        (Seed::new(1), 1, saved.to_vec())
    );
    assert!(Generator::Xoshiro.grow(&mut states, 9).unwrap_err().to_string().contains("xoroshiro128+"));
    assert!(
        RngStates::from_bytes(&cpu, &saved[..saved.len() - 1]).unwrap_err().to_string().contains("damaged")
    );
}

#[test]
fn host_streams_serve_rand() {
    use rand::{RngExt, SeedableRng};
    let (mut ours, mut bytes) = (HostStream::seed_from_u64(3), [0u8; 11]);
    let twin = HostStream::for_item(Seed::new(3), "states", 0);
    ours.fill(&mut bytes);
    assert_eq!(bytes, [(); 2].map(|()| twin.next_u64().get().to_le_bytes()).as_flattened()[..11]);
    assert_eq!(ours.random::<u32>(), twin.next_u32().get());
    assert_eq!(HostNumbaStream::seed_from_u64(1).random::<u64>(), 0x910a2dec89025cc1u64.wrapping_mul(2));
}
