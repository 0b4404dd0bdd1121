//! The matrix, the response and the folds of a lasso.

use super::Lasso;
use crate::input::labels::Class;
use crate::input::matrix::COPIES;
use crate::input::table::{
    self, TableSettings, read_fitting, read_with_sides, require_one_order, rows_in_file,
};
use crate::prelude::*;
use crate::session::identity;
use astragal_blas::{Folds, LassoPathProblem};
use astragal_files::{Data, Width, excerpt};

choices!(
    pub(crate) enum FoldOrder {
        /// Rows are dealt at random, by the seed
        Shuffled,
        /// Each fold is a run of rows, as in scikit-learn's KFold
        Contiguous,
    }
);

settings! {
    pub(crate) struct FoldSettings {
        /// Choose the penalty by cross-validation with so many folds
        folds: Option<usize> => shown("K"),
        /// How rows are divided among the folds
        fold_order: FoldOrder = FoldOrder::Shuffled,
        /// Cross-validate with folds of your own: a file with a number for each row, which is the same within a fold
        fold_ids: Option<Input> => excludes("folds").excludes("fold_order"),
        /// Choose the largest penalty whose error is within one standard error of the least
        one_se: bool,
    }
}

impl FoldSettings {
    pub(super) fn are_given(&self) -> bool {
        self.folds.is_some() || self.fold_ids.is_some()
    }

    /// The folds of the rows that are left of a matrix's file, if any are asked for.
    pub(super) fn divide(
        &self,
        session: &Session<'_>,
        (path, data): (&Path, &Data),
        table: &TableSettings,
    ) -> Result<Option<Folds>> {
        let (rows, in_file) = (data.values.nrows(), rows_in_file(data));
        let Some(input) = &self.fold_ids else {
            let divide = |count| match self.fold_order {
                FoldOrder::Shuffled => Folds::shuffled(rows, count, session.seed()),
                FoldOrder::Contiguous => Folds::contiguous(rows, count),
            };
            return Ok(self.folds.map(divide).transpose()?);
        };
        let reader =
            table::reader(session, COPIES, &table.dialect)?.width(Width::List).keep_ids(table.keep_ids);
        let fits = |ids: &Data| [(in_file, 1), (1, in_file)].contains(&ids.values.dim());
        let ids = read_fitting(session, input, (reader.keep_missing(), &table.dialect), fits)?;
        if !fits(&ids) {
            let (length, width) = ids.values.dim();
            let problem = format!(
                "it has {length} x {width} numbers, and the folds take one for each of the {in_file} rows"
            );
            return Err(Error::of_file(input, problem));
        }
        let mut ids = Arc::unwrap_or_clone(ids);
        if ids.values.ncols() > 1 {
            ids.values.swap_axes(0, 1);
            ids.row_names = None;
        }
        ids.drop_rows(&data.dropped);
        require_one_order([(path, data), (input, &ids)])?;
        if let Some(row) = ids.values.iter().position(|id| id.is_nan()) {
            return Err(Error::of_file(input, format!("row {} has no fold", ids.row_numbers()[row] + 1)));
        }
        if let Some(id) = ids.values.iter().find(|id| id.abs() >= (1u64 << 53) as f64) {
            return Err(Error::of_file(
                input,
                format!("ids as large as {id:.0e} cannot be told apart; number the folds from 1"),
            ));
        }
        let labels = Vec::from_iter(ids.values.iter().copied().map(Class::of_number));
        Folds::from_labels(&labels).map(Some).map_err(|error| Error::from(error).in_file(input))
    }
}

impl Lasso {
    /// The matrix, and the response as one column.
    pub(super) fn read(&self, session: &Session<'_>) -> Result<[Arc<Data>; 2]> {
        let reader = self.table.reader(session, COPIES)?.keep_sparse(!self.dense);
        if let Some(rhs) = &self.rhs {
            let [data, side] = read_with_sides(session, [&self.matrix, rhs], (reader, &self.table))?;
            if side.values.ncols() > 1 {
                fail!(
                    Input,
                    "{} has {} columns, and the lasso takes one",
                    rhs.display(),
                    side.values.ncols()
                );
            }
            return Ok([data, side]);
        }
        let wanted = self.response.clone().unwrap_or_default();
        let is_name = wanted != "last" && wanted.parse::<usize>().is_err();
        let all = table::read(session, &self.matrix, reader.names(is_name.then_some(&wanted)))?;
        let parts = session.keep((identity(&all), wanted.clone()), || {
            let column =
                find_response(&all, &wanted).map_err(|problem| Error::of_file(&self.matrix, problem))?;
            let others = Vec::from_iter((0..all.places.len()).filter(|&other| other != column));
            Ok([all.select_columns(&others), all.select_columns(&[column]).into_dense()].map(Arc::new))
        })?;
        Ok(Arc::unwrap_or_clone(parts))
    }
}

/// The place of the response among the columns of values.
fn find_response(data: &Data, wanted: &str) -> Result<usize, String> {
    let named = |is_same: fn(&str, &str) -> bool| {
        let names = data.names.iter().flatten().enumerate();
        Vec::from_iter(names.filter(|name| is_same(name.1, wanted)).map(|name| name.0))
    };
    let numbered = data.places.iter().position(|place| Ok(place + 1) == wanted.parse());
    let last = (wanted == "last").then(|| data.places.len() - 1);
    let readings = [
        Vec::from_iter(numbered),
        named(|a, b| a == b),
        named(str::eq_ignore_ascii_case),
        Vec::from_iter(last),
    ];
    match readings.iter().find(|found| !found.is_empty()).map(Vec::as_slice) {
        Some([_]) if data.places.len() == 1 => Err("there is no column beside the response".into()),
        Some(&[column]) => Ok(column),
        Some(_) => {
            Err(format!("several columns are called {}; give ‹response› a number from 1", excerpt(wanted)))
        }
        None => Err(format!(
            "‹response› names {}, which is not among its {} columns of values; numbers count from 1",
            excerpt(wanted),
            data.places.len()
        )),
    }
}

pub(super) fn copy_to_host(data: &Data, side: &Data) -> astragal_blas::Result<LassoPathProblem> {
    let Some(matrix) = &data.sparse else {
        return LassoPathProblem::new(&data.values, side.values.column(0));
    };
    let entries = matrix.entries.iter().map(|&([row, column], value)| (row as usize, column as usize, value));
    LassoPathProblem::from_entries((data.values.nrows(), data.places.len()), entries, side.values.column(0))
}
