//! What the workspace's tests share. Whatever is missing on a machine is skipped with a notice,
//! unless a variable says that it must be there.
//!
//! | variable | effect |
//! | --- | --- |
//! | `ASTRAGAL_REQUIRE_GPU=1` | tests fail without a GPU |
//! | `ASTRAGAL_REQUIRE_NVRTC=1` | tests fail without NVRTC |
//! | `ASTRAGAL_DATA=FOLDER` | tests on third-party inputs run |

mod division;

pub use division::{Flaky, assert_divides, in_ranks};

use astragal_gpu_runtime::{Compiler, Device, Estimate, Seed};
use proptest::test_runner::{Config, RngSeed};
use std::collections::BTreeSet;
use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

/// Says once in this process that some tests were left out. It bypasses the capture of test output.
pub fn skip(what: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().expect("nothing panics here").insert(what.to_owned()) {
        std::io::stderr().write_all(format!("SKIPPED: {what}\n").as_bytes()).expect("stderr is writable");
    }
}

fn refuse_if_required(variable: &str, what: impl std::fmt::Display) {
    assert!(env::var(variable).as_deref() != Ok("1"), "{variable} is set, and cannot be met: {what}");
}

/// The other tests leave out in silence what this machine lacks.
#[test]
fn what_is_missing_is_said_once_unless_it_is_required() {
    let parts = [
        (gpus().is_empty(), "the GPU part of every test, since no GPU can be used"),
        (compilers().is_empty(), "compiling CUDA, since NVRTC was not found"),
        (data("").is_none(), "the tests on third-party files, since ASTRAGAL_DATA is not set"),
    ];
    parts.iter().filter(|part| part.0).for_each(|part| skip(part.1));
    assert_eq!(devices().len(), 1 + gpus().len());
}

/// Every usable GPU.
pub fn gpus() -> Vec<Device> {
    static GPUS: LazyLock<Result<Vec<Device>, astragal_gpu_runtime::Error>> =
        LazyLock::new(|| (0..Device::gpus()?.len().max(1)).map(Device::cuda).collect());
    GPUS.clone().unwrap_or_else(|reason| {
        refuse_if_required("ASTRAGAL_REQUIRE_GPU", reason);
        Vec::new()
    })
}

/// The CPU, then every usable GPU.
pub fn devices() -> Vec<Device> {
    [vec![Device::cpu()], gpus()].concat()
}

/// Runs one test body on every device present.
pub fn on_every_device(body: impl Fn(&Device)) {
    for device in devices() {
        println!("on {device}");
        body(&device);
    }
}

/// Runs `body` on every device present, asserts that all give one result, and returns it.
pub fn same_on_every_device<T: PartialEq + std::fmt::Debug>(body: impl Fn(&Device) -> T) -> T {
    let on_cpu = body(&Device::cpu());
    for gpu in gpus() {
        assert_eq!(body(&gpu), on_cpu, "{gpu} differs from the CPU");
    }
    on_cpu
}

/// Every NVRTC installed, without a cache.
pub fn compilers() -> Vec<Compiler> {
    let compilers: Vec<_> = Compiler::installed().map(|compiler| compiler.with_cache(None)).collect();
    if compilers.is_empty() {
        refuse_if_required("ASTRAGAL_REQUIRE_NVRTC", "NVRTC was not found");
    }
    compilers
}

/// Asserts that `source` compiles for the oldest and for the newest GPU that any installed NVRTC serves. With NVRTC 12
/// and 13 those are Maxwell and Blackwell.
pub fn assert_compiles(source: &str) {
    let compilers = compilers();
    let targets =
        || compilers.iter().flat_map(|it| it.capabilities().into_iter().map(move |target| (it, target)));
    let ends = [targets().min_by_key(|target| target.1), targets().max_by_key(|target| target.1)];
    for (compiler, capability) in ends.into_iter().flatten() {
        if let Err(error) = compiler.compile(source, capability) {
            panic!("{source}\n{compiler:?}, for {capability:?}: {error}");
        }
    }
}

/// Asserts that each NVRTC that is installed compiles a source that needs this compute capability.
pub fn assert_compiles_for(source: &str, capability: (u32, u32)) {
    for compiler in compilers() {
        if let Err(error) = compiler.compile(source, capability) {
            panic!("{source}\n{compiler:?}: {error}");
        }
    }
}

/// A third-party input file below `ASTRAGAL_DATA`.
pub fn data(path: &str) -> Option<PathBuf> {
    let folder = env::var_os("ASTRAGAL_DATA").filter(|folder| !folder.is_empty());
    Some(PathBuf::from(folder?).join(path))
}

/// Asserts that an estimate lies within `slack` plus four standard errors of the truth.
#[track_caller]
pub fn assert_agrees(what: &str, estimate: Estimate, truth: f64, slack: f64) {
    let miss = (estimate.value - truth).abs();
    assert!(miss <= slack + 4.0 * estimate.error, "{what}: got {estimate}, expected {truth}");
}

/// Settings for a property test that runs the same cases every time.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Arcs of a random graph whose degrees follow a power law with exponent 2.5 (Chung and Lu's model). A few are
/// self-loops or repeats.
pub fn power_law_arcs(nodes: u32, arcs: u64) -> impl Iterator<Item = (u32, u32)> {
    let node = move |word: u32| {
        let uniform = f64::from(word) / (1u64 << 32) as f64;
        let rank = (uniform * uniform * uniform * f64::from(nodes)) as u64;
        // A prime above any number of nodes, so that the hubs are scattered and every node can occur.
        (rank * 4_294_967_291 % u64::from(nodes)) as u32
    };
    (0..arcs)
        .map(|arc| Seed::new(1).child(arc).value())
        .map(move |word| (node(word as u32), node((word >> 32) as u32)))
}

/// Runs the examples of the manual as doctests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/kernels.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/tutorial.md")]
struct Tutorial;

#[cfg(doctest)]
#[doc = include_str!("../../docs/long-runs.md")]
struct LongRuns;
