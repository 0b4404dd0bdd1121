//! The table and the JSON.

use super::case::{Case, Outcome, Trial, Verdict};
use crate::text::{extend, rounded};
use astragal_gpu_runtime::Device;
use serde_json::{Value, json};

const VERDICTS: [(Verdict, &str); 3] =
    [(Verdict::Passed, "passed"), (Verdict::Failed, "failed"), (Verdict::Skipped, "skipped")];

/// The widths are fixed, so that each row can be printed as its case ends.
fn columns([name, value, truth, is_true, bits, about]: [&str; 6]) -> String {
    format!("{name:<14} {value:<22} {truth:<11} {is_true:<6} {bits:<8} {about}")
}

/// A count has no decimals.
fn number(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < 1e9 { value.to_string() } else { rounded(value) }
}

pub(super) fn heading(device: &Device) -> String {
    let titles = columns(["case", "value", "truth", "answer", "digest", "quantity; source of the truth"]);
    format!("{device}: {}\n{titles}", device.info().name)
}

pub(super) fn row(trial: &Trial<'_>) -> String {
    let Case { name, quantity, source, pinned, .. } = *trial.case;
    let finding = match &trial.outcome {
        Outcome::Found(finding) => finding,
        Outcome::Skipped(reason) => return format!("{name:<14} skipped: {reason}"),
        Outcome::Broken(error) => return format!("{name:<14} FAILED: {error}"),
    };
    let value =
        if finding.value.error == 0.0 { number(finding.value.value) } else { finding.value.to_string() };
    let is_true = if finding.is_true() { "right" } else { "WRONG" };
    let bits = trial.has_same_bits().map_or("none", |is_same| if is_same { "same" } else { "DIFFERS" });
    let mut row =
        columns([name, &value, &number(finding.truth), is_true, bits, &format!("{quantity}; {source}")]);
    if !finding.is_true() {
        row += &format!("\n  the value may be off by {}", number(finding.allowance()));
    }
    if let (Some(false), Some(digest), Some(pinned)) = (trial.has_same_bits(), trial.digest(), pinned) {
        row += &format!("\n  the digest is {digest}, and this release has {pinned}");
    }
    row
}

pub(super) fn footing(trials: &[Trial<'_>]) -> String {
    let counts = VERDICTS.map(|(verdict, word)| {
        format!("{} {word}", trials.iter().filter(|trial| trial.verdict() == verdict).count())
    });
    format!("{} in {:.1} s", counts.join(", "), trials.iter().map(|trial| trial.seconds).sum::<f64>())
}

fn trial_json(trial: &Trial<'_>) -> Value {
    let Case { name, quantity, source, pinned, .. } = *trial.case;
    let verdict = VERDICTS.iter().find(|(verdict, _)| *verdict == trial.verdict()).map(|(_, word)| word);
    let about = json!({
        "name": name, "verdict": verdict, "quantity": quantity, "source": source, "seconds": trial.seconds,
    });
    let outcome = match &trial.outcome {
        Outcome::Found(finding) => json!({
            "result": finding.value,
            "truth": finding.truth,
            "allowance": finding.allowance(),
            "agrees_with_truth": finding.is_true(),
            "digest": trial.digest(),
            "pinned_digest": pinned,
            "same_digest": trial.has_same_bits(),
        }),
        Outcome::Skipped(reason) | Outcome::Broken(reason) => json!({ "reason": reason }),
    };
    extend(about, outcome)
}

pub(super) fn device_json(device: &Device, trials: &[Trial<'_>]) -> Value {
    json!({
        "device": device.to_string(),
        "name": device.info().name,
        "threads": device.threads(),
        "cases": Vec::from_iter(trials.iter().map(trial_json)),
    })
}
