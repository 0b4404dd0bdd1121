//! The tables of `recall`, and how their rows pair up.

use super::Recall;
use super::bearings::{Bearings, bearing, projections};
use crate::input::labels::{Class, arrange_columns};
use crate::input::table::{as_one_row, read, require_one_order, rows_in_file};
use crate::learn::COPIES;
use crate::prelude::*;
use astragal_files::{Data, DataReader, excerpt};
use astragal_learn::spiking::AssociativeMemory;
use ndarray::{Array2, ArrayView1};

/// The library's limit, checked here to name the file and its row.
const MOST_MAGNITUDE: f64 = 1e9;

/// Some rows of a file.
pub(super) struct Vectors {
    pub values: Array2<f32>,
    /// Their numbers in the file.
    pub rows: Vec<usize>,
    /// The numbers of the file's other rows.
    pub dropped: Vec<usize>,
    pub names: Option<Vec<String>>,
}

/// What a memory holds.
pub(super) struct Items {
    pub index: Vectors,
    pub stored: Vectors,
    /// The bearings of the stored vectors.
    pub bearings: Bearings,
    /// What the index's header calls its columns.
    columns: Option<Vec<String>>,
}

impl Vectors {
    /// Leaves out these rows of the file as well.
    fn new(path: &Path, data: &Data, dropped: &[usize], normalize: bool) -> Result<Self> {
        let is_kept = |(_, row): &(usize, usize)| dropped.binary_search(row).is_err();
        let (places, rows): (Vec<_>, Vec<_>) =
            data.row_numbers().into_iter().enumerate().filter(is_kept).unzip();
        let mut values = Array2::zeros((rows.len(), data.values.ncols()));
        for ((mut target, &place), row) in values.rows_mut().into_iter().zip(&places).zip(&rows) {
            let source = data.values.row(place);
            let divisor =
                Some(&source).filter(|_| normalize).map(length).filter(|&length| length > 0.0).unwrap_or(1.0);
            if let Some(entry) = source.iter().find(|entry| entry.abs() / divisor > MOST_MAGNITUDE) {
                fail!(
                    Input,
                    "{}: row {row} (counted from 0) has {entry:e}, and entries must lie within +-{MOST_MAGNITUDE:e}",
                    path.display()
                );
            }
            target.zip_mut_with(&source, |target, entry| *target = (entry / divisor) as f32);
        }
        let dropped = (0..rows_in_file(data)).filter(|row| rows.binary_search(row).is_err()).collect();
        let names = data
            .labels
            .as_ref()
            .or(data.row_names.as_ref())
            .map(|labels| places.iter().map(|&place| labels[place].clone()).collect());
        Ok(Self { values, rows, dropped, names })
    }

    pub(super) fn name(&self, place: usize) -> Option<&str> {
        self.names.as_ref().map(|names| names[place].as_str())
    }

    /// Where a row of the file is among these.
    pub(super) fn place_of(&self, row: usize) -> Option<usize> {
        self.rows.binary_search(&row).ok()
    }
}

fn length(row: &ArrayView1<'_, f64>) -> f64 {
    let largest = row.fold(f64::MIN_POSITIVE, |largest, entry| largest.max(entry.abs()));
    largest * row.iter().map(|entry| (entry / largest) * (entry / largest)).sum::<f64>().sqrt()
}

/// Whether a column is given by its place, and not by its name.
fn is_place(column: &str) -> bool {
    column == "last" || column.parse::<usize>().is_ok()
}

/// The first row of the files that the two tables name differently, with both names.
fn first_other_name<'d>(ours: &'d Data, theirs: &'d Data) -> Option<(usize, &'d str, &'d str)> {
    let (their_rows, their_names) = (theirs.row_numbers(), theirs.labels.as_ref()?);
    ours.row_numbers().into_iter().zip(ours.labels.as_ref()?).find_map(|(row, name)| {
        let other = &their_names[their_rows.binary_search(&row).ok()?];
        (Class::of(name) != Class::of(other)).then_some((row, name.as_str(), other.as_str()))
    })
}

impl Recall {
    fn reader(&self, session: &Session<'_>) -> Result<DataReader> {
        Ok(self.label.iter().fold(self.table.reader(session, COPIES)?, DataReader::label))
    }

    pub(super) fn read_items(&self, session: &Session<'_>) -> Result<Items> {
        let index = read(session, &self.index, self.reader(session)?)?;
        AssociativeMemory::check_items(index.values.nrows())
            .map_err(|error| Error::of_file(&self.index, error))?;
        let stored = self.read_stored(session, &index)?;
        let ([ours, theirs], [first, second]) =
            ([&*index, &*stored].map(rows_in_file), [&self.index, &self.stored].map(|path| path.display()));
        if ours != theirs {
            fail!(Input, "{first} has {ours} rows, and {second} has {theirs}: each item needs one of each");
        }
        require_one_order([(&self.index, &index), (&self.stored, &stored)])?;
        let mut lengths = index.values.rows().into_iter().map(|row| length(&row));
        if let Some(length) = lengths.find(|length| !self.normalize && !(0.8..=1.25).contains(length)) {
            session.note(NoteKind::Input, format!(
                "{first} has a vector of length {}, and the threshold is meant for lengths of 1; see ‹normalize›",
                rounded(length)
            ));
        }
        let (dropped, columns) = (index.dropped.clone(), index.names.clone());
        let index = Vectors::new(&self.index, { index }.as_ref(), &stored.dropped, self.normalize)?;
        if index.rows.is_empty() {
            fail!(Input, "every item has a missing cell in {first} or in {second}");
        }
        let points = projections(stored.values.ncols());
        let kept = stored.values.outer_iter().zip(stored.row_numbers());
        let bearings = kept.filter(|(_, row)| dropped.binary_search(row).is_err()).map(|(vector, _)| {
            Some(length(&vector))
                .filter(|&length| length > 0.0)
                .map(|length| bearing(vector, length, &points))
        });
        let bearings = Bearings::new(bearings.collect());
        Ok(Items { index, stored: Vectors::new(&self.stored, &stored, &dropped, false)?, bearings, columns })
    }

    /// Its width does not tell whether it has the column of names, so the names themselves must.
    fn read_stored(&self, session: &Session<'_>, index: &Data) -> Result<Arc<Data>> {
        // A column that is ignored by its place is the index's.
        let ignored =
            self.table.ignore.iter().filter(|column| self.stored == self.index || !is_place(column));
        let reader = ignored
            .fold(self.table.unrelated_reader(session, COPIES)?, DataReader::ignore)
            .optional_columns();
        let read = |label: Option<&String>| {
            read(session, &self.stored, label.into_iter().fold(reader.clone(), DataReader::label))
        };
        let stored = read(self.label.as_ref())?;
        let Some(label) = &self.label else { return Ok(stored) };
        let Some((row, ours, theirs)) = first_other_name(index, &stored) else { return Ok(stored) };
        if is_place(label) && matches!(Class::of(theirs), Class::Number(_)) {
            session.note(
                NoteKind::Input,
                format!(
                    "{}: column {label} does not repeat the names, and is read as numbers",
                    self.stored.display()
                ),
            );
            return read(None);
        }
        fail!(
            Input,
            "row {row} (counted from 0) is {} in {} and {} in {}: both must list the items in one order",
            excerpt(ours),
            self.index.display(),
            excerpt(theirs),
            self.stored.display()
        )
    }

    pub(super) fn read_queries(&self, session: &Session<'_>, items: &Items) -> Result<Vectors> {
        let columns = items.index.values.ncols();
        let mut queries =
            Arc::unwrap_or_clone(read(session, &self.queries, self.reader(session)?.features(columns))?);
        as_one_row(&mut queries, columns);
        arrange_columns(&self.queries, &mut queries, "the index", columns, items.columns.as_deref())?;
        Vectors::new(&self.queries, &queries, &[], self.normalize)
    }

    pub(super) fn read_decoders(&self, session: &Session<'_>, path: &Input) -> Result<Array2<f32>> {
        let reader = self.table.unrelated_reader(session, COPIES)?.drop_missing(false);
        let mut decoders = Arc::unwrap_or_clone(read(session, path, reader)?);
        as_one_row(&mut decoders, self.memory.neurons as usize);
        Ok(Vectors::new(path, &decoders, &[], false)?.values)
    }
}
