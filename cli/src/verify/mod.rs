//! `astragal verify`: a known answer for every solver, held against outside truth and against the release's digest.
//!
//! `case` says what passes and `report` shows it. Each other module has the cases of one crate. Their inputs must have the
//! same bits on every platform.

mod blas;
mod case;
mod evo;
mod graph;
mod learn;
mod montecarlo;
mod report;
mod rng;

use crate::console::print;
use crate::failure::Failure;
use crate::running::DeviceChoice;
use astragal_gpu_runtime::Device;
use case::{Case, Verdict};
use clap::builder::PossibleValuesParser;
use serde_json::json;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The cases to run [default: all]
    #[arg(value_name = "CASE", value_parser = PossibleValuesParser::new(cases().map(|case| case.name)))]
    names: Vec<String>,
    /// auto takes a GPU where one works, else the CPU. all, or a list such as cuda:0,cpu, checks each in turn
    #[arg(long, default_value = "auto", value_name = "auto|cpu|cuda|cuda:N|all|LIST")]
    device: DeviceChoice,
    /// CPU threads [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// Print one JSON object in place of the table
    #[arg(long)]
    json: bool,
}

fn cases() -> impl Iterator<Item = &'static Case> {
    [montecarlo::CASES, rng::CASES, graph::CASES, blas::CASES, evo::CASES, learn::CASES].into_iter().flatten()
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { names, device, threads, json } = arguments;
    let devices = device.open(|device| {
        Ok(threads.iter().try_fold(device, |device, &count| device.with_threads(count.into()))?)
    })?;
    let is_chosen = |case: &&Case| names.is_empty() || names.iter().any(|name| name == case.name);
    check(&Vec::from_iter(cases().filter(is_chosen)), &devices, *json)
}

/// Runs all the cases on all the devices, whatever fails on the way.
fn check(cases: &[&Case], devices: &[Device], as_json: bool) -> Result<(), Failure> {
    let show = |text: String| if as_json { Ok(()) } else { print(text) };
    let (mut reports, mut failed) = (Vec::new(), Vec::new());
    for device in devices {
        show(report::heading(device))?;
        let mut trials = Vec::new();
        for case in cases {
            let trial = case.run(device);
            show(report::row(&trial))?;
            if trial.verdict() == Verdict::Failed {
                failed.push(format!("{} on {device}", case.name));
            }
            trials.push(trial);
        }
        show(report::footing(&trials))?;
        reports.push(report::device_json(device, &trials));
    }
    if as_json {
        let version = env!("CARGO_PKG_VERSION");
        print(format!(
            "{:#}",
            json!({ "version": version, "passed": failed.is_empty(), "devices": reports })
        ))?;
    }
    if failed.is_empty() { Ok(()) } else { Err(Failure::Other(format!("failed: {}", failed.join(", ")))) }
}

#[cfg(test)]
mod tests {
    use super::case::Solved;
    use super::*;

    /// It is not looked for among all cases, which would compile every solver once more for this test.
    fn sobol() -> &'static Case {
        rng::CASES.iter().find(|case| case.name == "sobol").unwrap()
    }

    fn off_by_one(device: &Device) -> Solved {
        let mut finding = (sobol().solve)(device)?;
        finding.value.value += 1.0;
        Ok(finding)
    }

    #[test]
    fn a_wrong_value_a_wrong_digest_and_an_error_each_fail_and_stop_nothing() {
        let wrong_value = Case { name: "value", solve: off_by_one, ..*sobol() };
        let wrong_digest =
            Case { name: "digest", pinned: Some("0123456789abcdef0123456789abcdef"), ..*sobol() };
        let broken = Case { name: "broken", solve: |_| Err("out of memory".into()), ..*sobol() };
        let devices = [Device::cpu()];
        for (case, verdicts, remark) in [
            (sobol(), (Some(true), Some(true)), "right  same"),
            (&wrong_value, (Some(false), Some(true)), "WRONG  same"),
            (&wrong_digest, (Some(true), Some(false)), "this release has 0123456789abcdef"),
            (&broken, (None, None), "FAILED: out of memory"),
        ] {
            let trial = case.run(&devices[0]);
            assert_eq!((trial.finding().map(|finding| finding.is_true()), trial.has_same_bits()), verdicts);
            assert!(report::row(&trial).contains(remark), "{}", report::row(&trial));
        }
        let failure = check(&[&wrong_value, &broken, sobol(), &wrong_digest], &devices, false).unwrap_err();
        assert_eq!(failure.status(), 1);
        assert_eq!(failure.to_string(), "failed: value on cpu, broken on cpu, digest on cpu");
    }
}
