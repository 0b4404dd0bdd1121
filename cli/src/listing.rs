//! `astragal devices`.

use crate::terminal::Terminal;
use astragal_solvers::{DeviceEntry, Inventory, Result};

pub(crate) fn run(terminal: &Terminal<'_>) -> Result<()> {
    let inventory = Inventory::take();
    if terminal.is_json {
        return terminal.print_json(&serde_json::json!(inventory));
    }
    let no_gpu = inventory.no_gpu.map(|reason| format!("no GPU  {reason}"));
    inventory.devices.into_iter().map(describe).chain(no_gpu).try_for_each(|line| terminal.print(line))
}

fn describe(entry: DeviceEntry) -> String {
    let DeviceEntry { device, name, memory, processors, .. } = entry;
    let start = format!("{device:<7} {name}, {:.1} GiB, {processors}", memory as f64 / f64::from(1 << 30));
    let Some(capability) = entry.compute_capability else {
        let code = match entry.compiler {
            Some(compiler) => format!("compiled by {compiler}"),
            None => format!("interpreted: {}", entry.no_compiler.unwrap_or_default()),
        };
        return format!("{start} threads, {}\n        kernels are {code}", entry.simd.unwrap_or_default());
    };
    let state = match entry.nvrtc.zip(entry.nvrtc_library) {
        Some((version, library)) => format!("NVRTC {version}, from {}", library.display()),
        None => format!("cannot be used: {}", entry.problem.unwrap_or_default()),
    };
    format!("{start} multiprocessors, compute capability {capability}\n        {state}")
}
