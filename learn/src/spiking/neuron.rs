//! The leaky integrate-and-fire neuron: its rate, and one time step of it for every device.

use super::{MOST_MAGNITUDE, check_time_step};
use crate::Result;
use crate::error::require;
use astragal_kernel::{Mode, Native, Val};

/// In a longer time constant, a step's change of the voltage would drown in its rounding.
const MOST_STEPS_IN_A_CONSTANT: f64 = 1e4;

/// At its maximum rate a neuron's current is at least so far above the threshold, for `f32` to resolve it.
const LEAST_EXCESS: f64 = 1e-3;

/// The time constants of leaky integrate-and-fire neurons, in seconds.
///
/// The voltage follows `membrane_time dv/dt = current - v`, and stays at or above 0. When it passes 1 the neuron spikes,
/// and the voltage is held at 0 for the refractory time.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Lif {
    /// The length of a step in seconds: 0.001 by default. A neuron spikes at most once in a step, at a time that is
    /// solved for within it.
    pub time_step: f64,
    /// tau_rc: 0.1 to 10,000 steps, and 0.02 by default.
    pub membrane_time: f64,
    /// tau_ref: 0 to 10,000 steps, and 0.002 by default.
    pub refractory_time: f64,
}

impl Default for Lif {
    fn default() -> Self {
        Self { time_step: 0.001, membrane_time: 0.02, refractory_time: 0.002 }
    }
}

impl Lif {
    /// The rate in hertz at a steady current, which is in units of the threshold.
    pub fn rate(&self, current: f64) -> f64 {
        match current > 1.0 {
            true => 1.0 / (self.refractory_time + self.membrane_time * libm::log1p(1.0 / (current - 1.0))),
            false => 0.0,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        check_time_step(self.time_step)?;
        let most = MOST_STEPS_IN_A_CONSTANT * self.time_step;
        for (name, time, least) in [
            ("membrane", self.membrane_time, 0.1 * self.time_step),
            ("refractory", self.refractory_time, 0.0),
        ] {
            require!(
                (least..=most).contains(&time),
                "at this time step the {name} time must be {least} to {most} s, not {time}"
            );
        }
        Ok(())
    }

    /// The gain and the bias of a neuron that starts to fire where its input is `intercept`, and has `max_rate` where it is 1.
    pub(super) fn gain_and_bias(&self, max_rate: f64, intercept: f64) -> Result<(f32, f32)> {
        let (least, most) = (self.rate(1.0 + LEAST_EXCESS), 1.0 / self.time_step);
        require!(max_rate >= least, "a maximum rate must be at least {least:.3} Hz, not {max_rate}");
        require!(
            max_rate * self.refractory_time < 1.0,
            "a maximum rate must be below 1 / refractory time = {} Hz, not {max_rate}",
            1.0 / self.refractory_time
        );
        require!(
            max_rate <= most,
            "a maximum rate must be at most 1 / time step = {most} Hz, not {max_rate}"
        );
        require!((-1.0..1.0).contains(&intercept), "an intercept must be -1 to below 1, not {intercept}");
        let excess = 1.0 / libm::expm1((1.0 / max_rate - self.refractory_time) / self.membrane_time);
        let gain = excess / (1.0 - intercept);
        require!(
            (0.0..=MOST_MAGNITUDE.into()).contains(&gain),
            "a maximum rate of {max_rate} Hz with the intercept {intercept} needs a gain beyond {MOST_MAGNITUDE:e}"
        );
        Ok((gain as f32, (1.0 - gain * intercept) as f32))
    }

    /// What [`advance`] needs: the step over the membrane time, its inverse, and the refractory time in steps.
    pub(super) fn constants(&self) -> [f32; 3] {
        let Self { time_step, membrane_time, refractory_time } = *self;
        [time_step / membrane_time, membrane_time / time_step, refractory_time / time_step].map(|x| x as f32)
    }
}

/// The share of the way to its input that a first-order synapse goes in one step.
pub(super) fn smoothing(synapse: f64, time_step: f64) -> Result<f64> {
    let most = MOST_STEPS_IN_A_CONSTANT * time_step;
    require!(
        (0.0..=most).contains(&synapse),
        "at this time step the synapse's time constant must be 0 to {most} s, not {synapse}"
    );
    Ok(-libm::expm1(-time_step / synapse.abs()))
}

/// One step of a synapse on the host. A value that has died away becomes 0, since subnormal numbers are slow.
#[inline]
pub(super) fn smooth(value: f64, input: f64, smoothing: f64) -> f64 {
    let next = value + smoothing * (input - value);
    if next.abs() < 1e-100 { 0.0 } else { next }
}

/// A neuron's voltage, and the steps that are left of its refractory time. At rest both are 0, and a current of 0 or less
/// leaves them so.
pub(super) type State<M> = [Val<f32, M>; 2];

/// One step at a steady current, which is solved exactly. It also tells whether the neuron has spiked.
#[inline(always)]
pub(super) fn advance<M: Mode>(
    [leak, membrane, refractory]: [Val<f32, M>; 3],
    current: Val<f32, M>,
    [voltage, waiting]: State<M>,
) -> (State<M>, Val<bool, M>) {
    // A refractory time that ended within the step of its spike has left `waiting` negative. This step makes up for that.
    let awake = (1.0 - waiting).max(0.0);
    let voltage = (voltage - current).mul_add((-awake * leak).exp_m1(), voltage);
    let spiked = voltage.gt(1.0) & current.gt(1.0);
    let overshoot = spiked.select((voltage - 1.0) / (current - 1.0), 0.0);
    let after_spike = membrane.mul_add((-overshoot).ln_1p(), refractory).max(-1.0);
    (
        [spiked.select(Val::ZERO, voltage.max(0.0)), spiked.select(after_spike, (waiting - 1.0).max(0.0))],
        spiked,
    )
}

/// [`advance`] on plain numbers.
#[inline(always)]
pub(super) fn advance_on_host(
    constants: [f32; 3],
    current: f32,
    voltage: &mut f32,
    waiting: &mut f32,
) -> bool {
    let constants = [constants[0].into(), constants[1].into(), constants[2].into()];
    let (state, spiked) =
        advance::<Native>(constants, current.into(), [(*voltage).into(), (*waiting).into()]);
    (*voltage, *waiting) = (state[0].get(), state[1].get());
    spiked.get()
}
