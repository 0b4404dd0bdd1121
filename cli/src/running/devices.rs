//! `--device`.

use super::cluster;
use crate::console::{note, shout};
use crate::failure::Failure;
use astragal_gpu_runtime::{Device, Error, NoGpu};
use std::str::FromStr;

#[derive(Clone)]
pub(crate) enum DeviceChoice {
    Auto,
    All,
    Named(Vec<Name>),
}

#[derive(Clone, Copy)]
pub(crate) enum Name {
    Cpu,
    /// Without a number it is the first GPU, or that of this rank.
    Cuda(Option<usize>),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = |text: &str| match text.trim() {
            "cpu" => Some(Name::Cpu),
            "cuda" => Some(Name::Cuda(None)),
            text => Some(Name::Cuda(Some(text.strip_prefix("cuda:")?.parse().ok()?))),
        };
        match text {
            "auto" => Ok(Self::Auto),
            "all" => Ok(Self::All),
            _ => text
                .split(',')
                .map(name)
                .collect::<Option<_>>()
                .map(Self::Named)
                .ok_or("expected auto, cpu, cuda or cuda:N, all, or a list such as cuda:0,cuda:1,cpu"),
        }
    }
}

/// The ranks of a node take its GPUs in turn. Each has at least one, if only to say why that cannot be used.
fn own_gpus() -> Vec<usize> {
    let ((rank, ranks), gpus) = (cluster::on_node(), Device::gpus().map_or(0, |gpus| gpus.len()).max(1));
    (rank % gpus..gpus).step_by(ranks).collect()
}

/// Says from any rank that a GPU is passed over. A node without a driver says so once.
fn tell(text: String) {
    match cluster::current().map_or(0, |cluster| cluster.rank()) {
        0 => note(text),
        _ if cluster::on_node().0 > 0 && Device::gpus() == Err(Error::NoGpu(NoGpu::NoDriver)) => {}
        rank => shout(format!("rank {rank}: {text}")),
    }
}

impl DeviceChoice {
    /// At least one device, each as `ready` leaves it. A GPU that was named and cannot be used is an error.
    pub(crate) fn open(
        &self,
        ready: impl Fn(Device) -> Result<Device, Failure>,
    ) -> Result<Vec<Device>, Failure> {
        let gpu = |ordinal| ready(Device::cuda(ordinal)?);
        match self {
            Self::Named(names) => {
                let open = |name: &Name| match *name {
                    Name::Cpu => ready(Device::cpu()),
                    Name::Cuda(ordinal) => gpu(ordinal.unwrap_or_else(|| own_gpus()[0])),
                };
                names.iter().map(open).collect()
            }
            Self::Auto => {
                let mut tries = own_gpus().into_iter().map(gpu);
                let first = tries.next().expect("there is one to try");
                let found = first.or_else(|reason| tries.find_map(Result::ok).ok_or(reason));
                match &found {
                    Ok(gpu) => note(format!("using {gpu}, {}: the first GPU that works", gpu.info().name)),
                    Err(reason) => tell(format!("using the CPU: {reason}")),
                }
                Ok(vec![found.or_else(|_| ready(Device::cpu()))?])
            }
            Self::All => {
                let usable = |ordinal| {
                    gpu(ordinal).map_err(|reason| tell(format!("not using cuda:{ordinal}: {reason}"))).ok()
                };
                own_gpus().into_iter().filter_map(usable).map(Ok).chain([ready(Device::cpu())]).collect()
            }
        }
    }
}
