//! The setting `scale`.

use crate::prelude::*;
use astragal_files::{Data, excerpt};
use astragal_learn::Scaling;

choices!(Scaling { None, Standard, Range });

/// Tells the user where distances come down to one column.
pub(crate) fn note_dominance(session: &Session<'_>, scaling: Scaling, data: &Data) {
    let (Scaling::None, 2..) = (scaling, data.values.ncols()) else { return };
    let variances = data.values.var_axis(ndarray::Axis(0), 0.0);
    let total = variances.sum();
    if let Some(column) = variances.iter().position(|&variance| variance > 0.95 * total) {
        let number = data.places[column] + 1;
        let name = data.names.as_ref().map_or(number.to_string(), |names| excerpt(&names[column]));
        let note =
            format!("column {name} makes over 95 % of the squared distances; see ‹scale› and ‹ignore›");
        session.note(NoteKind::Input, note);
    }
}
