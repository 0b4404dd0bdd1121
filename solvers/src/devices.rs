//! Which devices there are, and which a solve uses.

use crate::settings::Part;
use crate::{Front, Note, NoteKind, Parameter, Result, Settings, VERSION};
use astragal_gpu_runtime::{Device, DeviceInfo, Error, NoGpu};
use serde::Serialize;
use std::path::PathBuf;

/// A value of the setting `device`, with its text.
#[derive(Clone, PartialEq)]
pub(crate) struct Wanted(String, Choice);

#[derive(Clone, PartialEq)]
enum Choice {
    Auto,
    All,
    Named(Vec<Name>),
}

#[derive(Clone, Copy, PartialEq)]
enum Name {
    Cpu,
    /// Without a number it is the first GPU, or that of this rank.
    Cuda(Option<usize>),
}

setting!(Wanted, Text, |text| Ok(Self(text.to_owned(), parse(text)?)), |wanted| wanted.0.clone().into());

fn parse(text: &str) -> Result<Choice, &'static str> {
    let name = |text: &str| match text.trim() {
        "cpu" => Some(Name::Cpu),
        "cuda" => Some(Name::Cuda(None)),
        text => Some(Name::Cuda(Some(text.strip_prefix("cuda:")?.parse().ok()?))),
    };
    match text {
        "auto" => Ok(Choice::Auto),
        "all" => Ok(Choice::All),
        _ => (text.split(',').map(name).collect::<Option<_>>().map(Choice::Named))
            .ok_or("expected auto, cpu, cuda or cuda:N, all, or a list such as cuda:0,cuda:1,cpu"),
    }
}

settings! {
    pub(crate) struct DeviceSettings {
        /// auto takes a GPU where one works, unless the work is short. all, or a list such as cuda:0,cuda:1,cpu, takes several
        device: Wanted = Wanted("auto".into(), Choice::Auto) => shown("auto|cpu|cuda|cuda:N|all|LIST"),
        /// CPU threads [default: all]
        threads: Option<usize> => within(1.0, 4096.0),
    }
}

impl DeviceSettings {
    pub(crate) fn is_auto(&self) -> bool {
        self.device.1 == Choice::Auto
    }

    /// The GPU of a number, or the CPU.
    pub(crate) fn open_one(&self, front: &dyn Front, gpu: Option<usize>) -> Result<Device> {
        Ok(self.threads.into_iter().try_fold(front.open(gpu)?, Device::with_threads)?)
    }

    /// At least one device, each of which has passed the `trial`. A GPU that was named and cannot be used is an error.
    pub(crate) fn open(
        &self,
        front: &dyn Front,
        note: &dyn Fn(Note),
        trial: &dyn Fn(&Device) -> Result<()>,
    ) -> Result<Vec<Device>> {
        let ready = |gpu| self.open_one(front, gpu).and_then(|device| trial(&device).map(|()| device));
        let gpu = |ordinal| ready(Some(ordinal));
        // The ranks of a node take its GPUs in turn. Each has at least one, if only to say why that cannot be used.
        let (rank, ranks) = front.on_node();
        let own_gpus = || {
            let gpus = Device::gpus().map_or(0, |gpus| gpus.len()).max(1);
            Vec::from_iter((rank % gpus..gpus).step_by(ranks))
        };
        // A node without a driver says so once.
        let pass_over = |text: String| {
            if rank == 0 || Device::gpus() != Err(Error::NoGpu(NoGpu::NoDriver)) {
                note(Note::new(NoteKind::Device, text));
            }
        };
        match &self.device.1 {
            Choice::Named(names) => {
                let open = |name: &Name| match *name {
                    Name::Cpu => ready(None),
                    Name::Cuda(ordinal) => gpu(ordinal.unwrap_or_else(|| own_gpus()[0])),
                };
                names.iter().map(open).collect()
            }
            Choice::Auto => {
                let mut tries = own_gpus().into_iter().map(gpu);
                let first = tries.next().expect("there is one to try");
                let found = first.or_else(|reason| tries.find_map(Result::ok).ok_or(reason));
                match &found {
                    Ok(gpu) => note(Note::new(
                        NoteKind::Run,
                        format!("using {gpu}, {}: the first GPU that works", gpu.info().name),
                    )),
                    Err(reason) => pass_over(format!("using the CPU: {reason}")),
                }
                Ok(vec![found.or_else(|_| ready(None))?])
            }
            Choice::All => {
                let usable = |ordinal| {
                    gpu(ordinal)
                        .map_err(|reason| pass_over(format!("not using cuda:{ordinal}: {reason}")))
                        .ok()
                };
                own_gpus().into_iter().filter_map(usable).map(Ok).chain([ready(None)]).collect()
            }
        }
    }
}

/// The settings `device` and `threads`, for work that is no solver's.
pub struct Devices;

impl Devices {
    /// Their schema.
    pub fn parameters() -> Vec<Parameter> {
        DeviceSettings::parameters()
    }

    /// Opens the devices that they ask for, which are at least one.
    pub fn open(settings: &Settings, front: &dyn Front) -> Result<Vec<Device>> {
        let settings = DeviceSettings::of(&settings.checked("a device", &Self::parameters())?)?;
        settings.open(front, &|note| front.note(&note), &|_| Ok(()))
    }
}

/// The devices of this machine.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Inventory {
    /// Astragal's release.
    pub version: &'static str,
    /// The CPU, and then the GPUs.
    pub devices: Vec<DeviceEntry>,
    /// Why no GPU was found, if none was.
    pub no_gpu: Option<String>,
}

/// One device of an [`Inventory`].
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct DeviceEntry {
    /// Its value of the setting `device`, such as `cuda:0`.
    pub device: String,
    /// Its maker's name for it.
    pub name: String,
    /// Its memory, in bytes.
    pub memory: u64,
    /// The CPU's threads, or a GPU's multiprocessors.
    pub processors: usize,
    /// Why a GPU cannot be used, if it cannot.
    pub problem: Option<String>,
    /// The vector instructions that the CPU uses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simd: Option<String>,
    /// The C compiler that makes the CPU's code of a kernel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
    /// Why the CPU interprets kernels, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_compiler: Option<String>,
    /// A GPU's compute capability, such as `9.0`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compute_capability: Option<String>,
    /// The version of the NVRTC that compiles for a GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nvrtc: Option<String>,
    /// The file of that NVRTC.
    #[serde(skip)]
    pub nvrtc_library: Option<PathBuf>,
}

impl Inventory {
    /// Looks at the CPU, and tries each GPU.
    pub fn take() -> Self {
        let version = |(major, minor)| format!("{major}.{minor}");
        let entry = |device: String, DeviceInfo { name, memory, processors, compute_capability, .. }| {
            let compute_capability = compute_capability.map(version);
            DeviceEntry { device, name, memory, processors, compute_capability, ..DeviceEntry::default() }
        };
        let gpu = |(ordinal, info)| {
            let (mut entry, device) = (entry(format!("cuda:{ordinal}"), info), Device::cuda(ordinal));
            let compiler = device.as_ref().ok().and_then(Device::compiler);
            entry.nvrtc = compiler.map(|compiler| version(compiler.version()));
            entry.nvrtc_library = compiler.map(|compiler| compiler.library().to_owned());
            DeviceEntry { problem: device.err().map(|problem| problem.to_string()), ..entry }
        };
        let simd = Some(astragal_kernel::Simd::best().to_string());
        let found = astragal_kernel::cpu_compiler();
        let (compiler, no_compiler) = (found.clone().ok(), found.err());
        let (cpu, gpus) = (
            DeviceEntry { simd, compiler, no_compiler, ..entry("cpu".into(), Device::cpu().info()) },
            Device::gpus(),
        );
        let no_gpu = gpus.as_ref().err().map(Error::to_string);
        let devices = [cpu].into_iter().chain(gpus.into_iter().flatten().enumerate().map(gpu)).collect();
        Self { version: VERSION, devices, no_gpu }
    }
}
