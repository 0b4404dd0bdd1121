//! `astragal price`.

use crate::failure::Failure;
use crate::options::{Common, PrecisionFlag, name_of, positive_count, small_count};
use crate::plot::{Axes, Curves};
use crate::running::Task;
use crate::solving::{Report, Solving, estimate_cells};
use astragal_files::{write_npy, write_whole};
use astragal_gpu_runtime::{Device, Seed};
use astragal_montecarlo::option::{
    Average, Contract, Knock, Market, OptionProblem, OptionResult, Right, Style,
};
use clap::ValueEnum;
use serde_json::json;
use std::path::Path;

const PLOTTED_PATHS: usize = 24;
const PLOTTED_STEPS: u32 = 250;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Arguments {
    right: RightFlag,
    /// The asset's price now
    #[arg(long)]
    spot: f64,
    /// The price at which the option buys or sells
    #[arg(long)]
    strike: f64,
    /// The continuous interest rate a year: 0.05 for 5 %
    #[arg(long)]
    rate: f64,
    /// The volatility over a year: 0.2 for 20 %
    #[arg(long)]
    volatility: f64,
    /// In years
    #[arg(long)]
    maturity: f64,
    /// The continuous dividend yield a year
    #[arg(long, default_value = "0")]
    dividend: f64,
    /// Pay on this average of the fixings, in place of the last price
    #[arg(long, value_name = "AVERAGE", requires = "fixings", conflicts_with_all = ["barrier", "steps"])]
    asian: Option<AverageFlag>,
    /// The prices in the average, evenly spaced up to maturity
    #[arg(long, value_name = "N", value_parser = small_count, requires = "asian")]
    fixings: Option<u32>,
    /// Make the spot the first of the fixings
    #[arg(long, requires = "asian")]
    from_spot: bool,
    /// A level that is watched at every moment
    #[arg(long, value_name = "LEVEL", requires = "knock")]
    barrier: Option<f64>,
    /// What touching the barrier does
    #[arg(long, requires = "barrier")]
    knock: Option<KnockFlag>,
    /// Paid on a knock-out, or at maturity if there was no knock-in [default: 0]
    #[arg(long, requires = "barrier")]
    rebate: Option<f64>,
    /// Paths to follow, such as 1e8 [default: 1e6]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    paths: Option<u64>,
    /// Steps of a path. One is exact [default: 1]
    #[arg(long, value_name = "N", value_parser = small_count)]
    steps: Option<u32>,
    /// Follow the paths in mirrored pairs
    #[arg(long)]
    antithetic: bool,
    /// Correct the price by a payoff whose mean is known
    #[arg(long)]
    control_variate: bool,
    /// Leave out delta and vega, which saves time
    #[arg(long)]
    no_greeks: bool,
    /// Write the prices along the first N paths to paths.npy
    #[arg(long, value_name = "N", value_parser = small_count, requires = "out")]
    save_paths: Option<u32>,
    /// The float type that paths are followed in
    #[arg(long, default_value = "f64")]
    precision: PrecisionFlag,
    #[command(flatten)]
    common: Common,
}

/// A library's enum as the value of a flag.
macro_rules! flags {
    ($($flag:ident for $type:ident: $($variant:ident)*;)*) => {$(
        #[derive(Clone, Copy, ValueEnum)]
        enum $flag { $($variant),* }

        impl From<$flag> for $type {
            fn from(flag: $flag) -> Self {
                match flag { $($flag::$variant => Self::$variant),* }
            }
        }
    )*};
}

flags! {
    RightFlag for Right: Call Put;
    AverageFlag for Average: Arithmetic Geometric;
    KnockFlag for Knock: DownAndOut DownAndIn UpAndOut UpAndIn;
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments {
        spot, strike, rate, volatility, maturity, dividend, paths, from_spot, ref common, ..
    } = *arguments;
    let paths = common.run.samples(paths).unwrap_or(1_000_000);
    let style = match (arguments.asian.zip(arguments.fixings), arguments.knock.zip(arguments.barrier)) {
        (Some((average, fixings)), _) => Style::Asian { average: average.into(), fixings, from_spot },
        (_, Some((knock, level))) => {
            Style::Barrier { knock: knock.into(), level, rebate: arguments.rebate.unwrap_or(0.0) }
        }
        _ => Style::European,
    };
    let contract = Contract { right: arguments.right.into(), strike, maturity, style };
    let problem = OptionProblem::new(Market { spot, rate, dividend, volatility }, contract)?
        .with_precision(arguments.precision.precision())?
        .with_antithetic(arguments.antithetic)
        .with_control_variate(arguments.control_variate)
        .with_greeks(!arguments.no_greeks);
    let problem = arguments.steps.into_iter().try_fold(problem, OptionProblem::with_steps)?;
    if let Some(saved) = arguments.save_paths.filter(|&saved| u64::from(saved) > paths) {
        return Err(Failure::Input(format!(
            "--save-paths {saved} is more than the {paths} paths that are followed"
        )));
    }
    let job = problem.job(Seed::new(common.seed), paths)?;

    let mut solving = Solving::start(common)?;
    let (result, _) =
        solving.solve(&job, Task::new("price").judged_by(|result: &OptionResult| vec![result.price]))?;
    let mut lines: Vec<_> = estimates(&result).map(|(name, estimate)| (name, estimate.to_string())).collect();
    lines.push((
        "paths",
        format!("{}, of {} step{}", result.paths, result.steps, if result.steps == 1 { "" } else { "s" }),
    ));
    let report = Report {
        settings: json!({
            "right": name_of(arguments.right),
            "spot": spot,
            "strike": strike,
            "rate": rate,
            "volatility": volatility,
            "maturity": maturity,
            "dividend": dividend,
            "asian": arguments.asian.map(name_of),
            "fixings": arguments.fixings,
            "from_spot": from_spot,
            "barrier": arguments.barrier,
            "knock": arguments.knock.map(name_of),
            "rebate": arguments.barrier.map(|_| arguments.rebate.unwrap_or(0.0)),
            "paths": paths,
            "steps": result.steps,
            "antithetic": arguments.antithetic,
            "control_variate": arguments.control_variate,
            "greeks": !arguments.no_greeks,
            "precision": arguments.precision.name(),
        }),
        results: json!({ "price": result.price, "delta": result.delta, "vega": result.vega, "paths": result.paths }),
        digest: result.digest(),
        lines,
    };
    let device = solving.device().clone();
    solving.conclude(report, |folder| arguments.write(folder, &device, &problem, &result))
}

fn estimates(result: &OptionResult) -> impl Iterator<Item = (&'static str, astragal_gpu_runtime::Estimate)> {
    let all = [("price", Some(result.price)), ("delta", result.delta), ("vega", result.vega)];
    all.into_iter().filter_map(|(name, estimate)| Some((name, estimate?)))
}

impl Arguments {
    fn write(
        &self,
        folder: &Path,
        device: &Device,
        problem: &OptionProblem,
        result: &OptionResult,
    ) -> Result<(), Failure> {
        write_whole(folder.join("price.csv"), |file| {
            writeln!(file, "quantity,value,error")?;
            estimates(result)
                .try_for_each(|(name, estimate)| writeln!(file, "{name},{}", estimate_cells(Some(estimate))))
        })?;
        let seed = Seed::new(self.common.seed);
        if let Some(count) = self.save_paths {
            write_npy(&folder.join("paths.npy"), &problem.paths(device, seed, count as usize)?)?;
        }

        // Paths of a single step would be straight lines.
        let detailed = if self.steps.or(self.fixings).is_none() {
            problem.clone().with_steps(PLOTTED_STEPS)?
        } else {
            problem.clone()
        };
        let prices = detailed.paths(&Device::cpu(), seed, PLOTTED_PATHS)?;
        let time = |step: usize| self.maturity * step as f64 / (prices.ncols() - 1) as f64;
        let paths = prices
            .rows()
            .into_iter()
            .map(|path| (String::new(), (0..).map(time).zip(path.iter().copied()).collect()));
        let levels = [("strike", Some(self.strike)), ("barrier", self.barrier)];
        let levels = levels.into_iter().filter_map(|(name, level)| {
            Some((name.to_owned(), vec![(0.0, level?), (self.maturity, level?)]))
        });
        let plot = Curves {
            title: &format!("Some paths; the {} is worth {}", name_of(self.right), result.price),
            across: "time (years)",
            up: "price of the asset",
            axes: Axes::Fitted,
            curves: paths.chain(levels).collect(),
        };
        plot.write(&folder.join("paths.png"))
    }
}
