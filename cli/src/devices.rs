//! `astragal devices`.

use crate::console::print;
use crate::failure::Failure;
use astragal_gpu_runtime::{Device, DeviceInfo};
use astragal_kernel::Simd;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print one JSON object in place of the list
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (gpus, no_gpu) = match Device::gpus() {
        Ok(gpus) => (gpus, None),
        Err(reason) => (Vec::new(), Some(reason.to_string())),
    };
    let entries: Vec<_> = [cpu()].into_iter().chain(gpus.iter().enumerate().map(gpu)).collect();
    if arguments.json {
        let devices: Vec<_> = entries.into_iter().map(|entry| entry.1).collect();
        return print(format!(
            "{:#}",
            json!({ "version": env!("CARGO_PKG_VERSION"), "devices": devices, "no_gpu": no_gpu })
        ));
    }
    entries.iter().try_for_each(|entry| print(&entry.0))?;
    no_gpu.map_or(Ok(()), |reason| print(format!("no GPU  {reason}")))
}

/// The start of a device's line, and of its JSON.
fn describe(device: &str, info: &DeviceInfo) -> (String, Value) {
    let line = format!("{device:<7} {}, {:.1} GiB", info.name, info.memory as f64 / f64::from(1 << 30));
    (
        line,
        json!({ "device": device, "name": info.name, "memory": info.memory, "processors": info.processors, "problem": null }),
    )
}

fn cpu() -> (String, Value) {
    let info = Device::cpu().info();
    let (line, mut entry) = describe("cpu", &info);
    entry["simd"] = Simd::best().to_string().into();
    (format!("{line}, {} threads, {}", info.processors, Simd::best()), entry)
}

fn gpu((ordinal, info): (usize, &DeviceInfo)) -> (String, Value) {
    let (line, mut entry) = describe(&format!("cuda:{ordinal}"), info);
    let (major, minor) = info.compute_capability.unwrap_or_default();
    entry["compute_capability"] = format!("{major}.{minor}").into();
    let state = match Device::cuda(ordinal).map(|device| device.compiler().cloned()) {
        Ok(compiler) => compiler.map_or_else(String::new, |compiler| {
            let (major, minor) = compiler.version();
            entry["nvrtc"] = format!("{major}.{minor}").into();
            format!("NVRTC {major}.{minor}, from {}", compiler.library().display())
        }),
        Err(problem) => {
            entry["problem"] = problem.to_string().into();
            format!("cannot be used: {problem}")
        }
    };
    (
        format!(
            "{line}, {} multiprocessors, compute capability {major}.{minor}\n        {state}",
            info.processors
        ),
        entry,
    )
}
