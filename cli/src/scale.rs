//! `--scale`.

use crate::console::note;
use astragal_files::{Data, excerpt};
use astragal_learn::Scaling;
use clap::ValueEnum;
use ndarray::Axis;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ScaleFlag {
    None,
    Standard,
    Range,
}

impl ScaleFlag {
    pub(crate) fn scaling(self) -> Scaling {
        match self {
            Self::None => Scaling::None,
            Self::Standard => Scaling::Standard,
            Self::Range => Scaling::Range,
        }
    }

    /// Tells the user where distances come down to one column.
    pub(crate) fn note_dominance(self, data: &Data) {
        let (Self::None, 2..) = (self, data.values.ncols()) else { return };
        let variances = data.values.var_axis(Axis(0), 0.0);
        let total = variances.sum();
        if let Some(column) = variances.iter().position(|&variance| variance > 0.95 * total) {
            let number = data.places[column] + 1;
            let name = data.names.as_ref().map_or(number.to_string(), |names| excerpt(&names[column]));
            note(format!("column {name} makes over 95 % of the squared distances; see --scale and --ignore"));
        }
    }
}
