//! A validated option, and its job.

use super::choose_tilt::{self, TiltChooser};
use super::closed_forms::control_mean;
use super::contract::validate_steps;
use super::paths::{self, Plan};
use super::result::Reading;
use super::scenarios::Scenarios;
use super::tilt::{Gaussian, Tilt};
use super::{Contract, Market, OptionResult, Payoff, Style, standard};
use crate::{Error, Result};
use astragal_gpu_runtime::{Buffer, Device, Digest, Estimate, Hasher, Job, Precision, Seed};
use astragal_kernel::{Arguments, Float, Kernel, KernelJob};
use ndarray::Array2;
use std::fmt;
use std::sync::{Arc, OnceLock};

/// The solver's revision, which rises with each change to the bits of a result.
const REVISION: u64 = 2;

#[derive(Clone)]
enum Terms {
    Standard(Contract),
    Own(String, Arc<dyn Fn(Plan) -> Result<Kernel> + Send + Sync>),
}

/// An option in a market, and how to sample it.
#[derive(Clone)]
pub struct OptionProblem {
    market: Market,
    terms: Terms,
    maturity: f64,
    steps: u32,
    plan: Plan,
    precision: Precision,
    arguments: Arguments,
    /// Traced on first use, and kept while only numbers change.
    kernel: Arc<OnceLock<Kernel>>,
    /// The tilt of a payoff of one's own. It is found on first use, and kept while its paths and payoffs stay the same.
    tried_tilt: Arc<OnceLock<Tilt>>,
}

impl OptionProblem {
    /// A standard option, in `f64`.
    ///
    /// Amounts lie within 1e15 of 1, and the volatility times the root of the maturity is at most 4. An Asian option has
    /// a step for each fixing, at most 100,000. The others take one step, which is exact.
    pub fn new(market: Market, contract: Contract) -> Result<Self> {
        contract.validate()?;
        let steps = match contract.style {
            Style::Asian { fixings, from_spot, .. } => fixings - u32::from(from_spot),
            _ => 1,
        };
        Self::of(market, Terms::Standard(contract), contract.maturity, steps, Precision::F64)
    }

    /// An option with a payoff of one's own, in that payoff's precision, on paths of equal steps. It may use
    /// [parameters and arrays](Self::with_arguments). Saved runs know it by its name.
    pub fn from_payoff<F: Float>(
        name: &str,
        market: Market,
        maturity: f64,
        steps: u32,
        payoff: impl Payoff<F> + Send + Sync + 'static,
    ) -> Result<Self> {
        validate_steps("steps", steps, 1)?;
        let trace = move |plan| {
            Ok(Kernel::trace("option", |k| paths::score(k, plan, &payoff, |_, last| last, None))?)
        };
        let precision = if F::PRECISION == 24 { Precision::F32 } else { Precision::F64 };
        Self::of(market, Terms::Own(name.to_owned(), Arc::new(trace)), maturity, steps, precision)
    }

    fn of(market: Market, terms: Terms, maturity: f64, steps: u32, precision: Precision) -> Result<Self> {
        market.validate(maturity)?;
        let (plan, arguments, kernel, tried_tilt) = Default::default();
        Ok(Self { market, terms, maturity, steps, plan, precision, arguments, kernel, tried_tilt })
    }

    /// This option in another market. It needs no new trace or compile.
    pub fn with_market(self, market: Market) -> Result<Self> {
        market.validate(self.maturity).map(|()| Self { market, tried_tilt: Arc::default(), ..self })
    }

    /// This problem with 1 to 100,000 steps to a path. Those of an Asian option are its fixings, and cannot be changed.
    /// A European or barrier option whose price rests on rare paths is priced in one step all the same, which is exact.
    pub fn with_steps(self, steps: u32) -> Result<Self> {
        match self.contract() {
            Some(Contract { style: Style::Asian { .. }, .. }) => {
                Err(Error::Invalid("the steps of an Asian option are its fixings".into()))
            }
            _ => {
                validate_steps("steps", steps, 1).map(|()| Self { steps, tried_tilt: Arc::default(), ..self })
            }
        }
    }

    /// A standard option in another precision. That of a payoff of one's own cannot be changed.
    pub fn with_precision(self, precision: Precision) -> Result<Self> {
        match self.contract().is_some() || precision == self.precision {
            true => Ok(Self { precision, kernel: Arc::default(), ..self }),
            false => {
                Err(Error::Invalid("a payoff of one's own has the precision that it is written in".into()))
            }
        }
    }

    /// Whether paths come in pairs with opposite normals. An odd number of paths is then rounded up.
    #[must_use]
    pub fn with_antithetic(self, antithetic: bool) -> Self {
        Self {
            plan: Plan { antithetic, ..self.plan },
            tried_tilt: Arc::default(),
            kernel: Arc::default(),
            ..self
        }
    }

    /// Whether to correct the price by something whose mean is known: an arithmetic Asian option by the geometric one, a
    /// barrier option by the European one, and any other by the last price. The factor is fitted to the same paths.
    #[must_use]
    pub fn with_control_variate(self, control_variate: bool) -> Self {
        Self { plan: Plan { control_variate, ..self.plan }, kernel: Arc::default(), ..self }
    }

    /// Whether to find delta and vega, as differences along the same paths. The price stays the same.
    #[must_use]
    pub fn with_greeks(self, greeks: bool) -> Self {
        Self { plan: Plan { greeks, ..self.plan }, kernel: Arc::default(), ..self }
    }

    /// This problem with these values for the parameters and arrays of its payoff.
    #[must_use]
    pub fn with_arguments(self, arguments: Arguments) -> Self {
        Self { arguments, tried_tilt: Arc::default(), ..self }
    }

    /// Prices the option along this many paths.
    pub fn solve(&self, device: &Device, seed: Seed, paths: u64) -> Result<OptionResult> {
        self.job(seed, paths)?.solve(device)
    }

    /// [`solve`](Self::solve) as a job, for a [`Run`](astragal_gpu_runtime::Run) with progress, cancelling and saved state.
    pub fn job(
        &self,
        seed: Seed,
        paths: u64,
    ) -> Result<impl Job<Output = OptionResult, Error = Error> + use<>> {
        if !(1..=1 << 62).contains(&paths) {
            return Err(Error::Invalid(format!("there must be 1 to 2^62 paths, not {paths}")));
        }
        let chooser =
            self.contract().map(|contract| TiltChooser { market: &self.market, contract, plan: self.plan });
        let tilt = chooser.as_ref().map_or_else(|| self.tilt_by_trial(), |chooser| Ok(chooser.tilt()))?;
        let is_single = chooser.is_some_and(|chooser| chooser.needs_single_step(&tilt));
        let (steps, scenarios) = (if is_single { 1 } else { self.steps }, self.scenarios(tilt.reach()));
        let job = self.kernel()?.job(seed, 0..paths.div_ceil(self.plan.signs().len() as u64));
        let job = self.tilted(self.supply(job.arguments(&self.arguments), &scenarios, steps), &tilt)?;
        let (job, revision) = match (self.contract(), self.precision) {
            (Some(contract), Precision::F32) => (standard::supply::<f32>(job, contract), REVISION),
            (Some(contract), Precision::F64) => (standard::supply::<f64>(job, contract), REVISION),
            (None, _) => {
                let revision = job.revision().wrapping_add(REVISION);
                (job, revision)
            }
        };
        let reading = Reading {
            plan: self.plan,
            units: scenarios.units,
            distances: self
                .contract()
                .is_none()
                .then(|| [scenarios.spots, scenarios.volatilities].map(|it| it[2] - it[1])),
            is_rare: tilt.is_active() && tilt.typical[0] == 0.0 && self.contract().is_some(),
            discount: libm::exp(-self.market.rate * self.maturity),
            control_mean: control_mean(&self.market, self.maturity, self.contract()),
            steps,
        };
        Ok(job.into_solver(revision, self.fingerprint()?, move |tallies| reading.result(&tallies)))
    }

    /// The prices along the first paths of a solve with this seed, in shape `[path, step]`. Column 0 is the spot.
    ///
    /// They are the market's own, without the drift that importance sampling may add.
    pub fn paths(&self, device: &Device, seed: Seed, count: usize) -> Result<Array2<f64>> {
        let record =
            if self.precision == Precision::F32 { paths::record::<f32> } else { paths::record::<f64> };
        let kernel = Kernel::trace("paths", |k| record(k, self.plan))?;
        let (together, columns) = (self.plan.signs().len(), self.steps as usize + 1);
        let mut prices = Buffer::<f64>::zeros(device, &[count.div_ceil(together), together * columns])?;
        self.supply(kernel.job(seed, 0..count.div_ceil(together) as u64), &self.scenarios(0.0), self.steps)
            .round(0)
            .rows("prices", &mut prices)
            .solve(device)?;
        Ok(Array2::from_shape_vec((count, columns), prices.read(0..count * columns)?)
            .expect("the length fits"))
    }

    /// The kernel that follows the paths, for reading its [CUDA](Kernel::cuda).
    pub fn kernel(&self) -> Result<Kernel> {
        let kernel = match (self.kernel.get(), &self.terms, self.precision) {
            (Some(kernel), ..) => return Ok(kernel.clone()),
            (_, Terms::Own(_, trace), _) => trace(self.plan),
            (_, Terms::Standard(contract), Precision::F32) => {
                standard::kernel::<f32>(contract.style, self.plan)
            }
            (_, Terms::Standard(contract), Precision::F64) => {
                standard::kernel::<f64>(contract.style, self.plan)
            }
        }?;
        Ok(self.kernel.get_or_init(|| kernel).clone())
    }

    fn contract(&self) -> Option<&Contract> {
        if let Terms::Standard(contract) = &self.terms { Some(contract) } else { None }
    }

    fn supply<'a>(&self, job: KernelJob<'a>, scenarios: &Scenarios, steps: u32) -> KernelJob<'a> {
        let supply =
            if self.precision == Precision::F32 { paths::supply::<f32> } else { paths::supply::<f64> };
        supply(job, &self.market, scenarios, self.maturity, steps)
    }

    fn tilted<'a>(&self, job: KernelJob<'a>, tilt: &Tilt) -> Result<KernelJob<'a>> {
        if self.precision == Precision::F32 { tilt.supply::<f32>(job) } else { tilt.supply::<f64>(job) }
    }

    /// A payoff of one's own is tried on a few paths at each of many drifts, which are the same for every seed.
    fn tilt_by_trial(&self) -> Result<Tilt> {
        if let Some(tilt) = self.tried_tilt.get() {
            return Ok(tilt.clone());
        }
        let (cpu, kernel) = (Device::cpu(), self.kernel()?);
        let (arguments, items) =
            (self.arguments.to_device(&cpu)?, (65_536 / u64::from(self.steps)).clamp(16, 128));
        let mut trials = Vec::new();
        for shift in choose_tilt::TRIED.map(f64::from) {
            let job = self.supply(
                kernel.job(Seed::new(0), 0..items).arguments(&arguments),
                &self.scenarios(0.0),
                self.steps,
            );
            // A payoff may overflow on paths this far out. If it fails on those that count, the solve says so.
            if let Ok(tallies) =
                self.tilted(job, &Tilt::level(vec![Gaussian::at(shift, 1.0)], self.steps))?.solve(&cpu)
            {
                let mean = tallies.total(paths::PAYOFF)?;
                trials.push((shift, Estimate { error: mean.error * (items as f64).sqrt(), ..mean }));
            }
        }
        Ok(self.tried_tilt.get_or_init(|| choose_tilt::from_trials(&trials, self.steps)).clone())
    }

    fn scenarios(&self, reach: f64) -> Scenarios {
        Scenarios::new(&self.market, self.maturity, self.contract(), self.precision, reach)
    }

    fn fingerprint(&self) -> Result<Digest> {
        let (Market { spot, rate, dividend, volatility }, mut hasher) = (self.market, Hasher::new());
        hasher
            .float(spot)
            .float(rate)
            .float(dividend)
            .float(volatility)
            .float(self.maturity)
            .integer(self.steps.into());
        hasher.integer(self.plan.antithetic.into()).digest(self.arguments.digest()?);
        match self.terms {
            Terms::Own(ref name, _) => hasher.bytes("own").bytes(name),
            Terms::Standard(Contract { right, strike, style, .. }) => {
                match (style, hasher.float(right.sign()).float(strike)) {
                    (Style::European, hasher) => hasher.bytes("european"),
                    (Style::Asian { average, fixings, .. }, hasher) => {
                        hasher.bytes("asian").integer(average as u64).integer(fixings.into())
                    }
                    (Style::Barrier { knock, level, rebate }, hasher) => {
                        hasher.bytes("barrier").integer(knock as u64).float(level).float(rebate)
                    }
                }
            }
        };
        Ok(hasher.finish())
    }
}

impl fmt::Debug for OptionProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut problem = f.debug_struct("OptionProblem");
        problem
            .field("market", &self.market)
            .field("contract", &self.contract())
            .field("steps", &self.steps)
            .finish_non_exhaustive()
    }
}
