//! NumPy's archives of arrays, and SciPy's sparse matrices in them.

use super::sparse::{SparseMatrix, check_part, spans, whole};
use super::{Limits, Stored, choose, element_count, npy};
use crate::excerpt;
use crate::text::Source;
use ndarray::{ArrayD, Axis, Ix2, Ix3};
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek};
use std::path::Path;
use zip::ZipArchive;

/// An archive's directory is at its end, so one that comes through a pipe or through gzip is held in memory.
const MOST_HELD_BYTES: u64 = 1 << 30;

trait Seekable: Read + Seek {}
impl<T: Read + Seek> Seekable for T {}

struct Archive<'l> {
    zip: ZipArchive<Box<dyn Seekable>>,
    /// The names of its .npy files, without that ending.
    names: Vec<String>,
    limits: Limits<'l>,
}

pub(super) fn read(
    path: &Path,
    bytes: Source,
    name: Option<&str>,
    limits: Limits<'_>,
) -> Result<Stored, String> {
    let zip = ZipArchive::new(seekable(path, bytes)?).map_err(damaged)?;
    let files = zip.file_names().collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    let names = Vec::from_iter(files.iter().filter_map(|file| file.strip_suffix(".npy")).map(str::to_owned));
    if names.is_empty() {
        return Err("it is a ZIP archive without .npy files; unpack it first".into());
    }
    let mut archive = Archive { zip, names, limits };
    if name.is_none() && ["format", "shape", "data"].iter().all(|part| archive.has(part)) {
        return archive.sparse_matrix().map(Stored::Sparse);
    }
    let name = archive.names[choose(&archive.names, name)?].clone();
    npy::read(&mut archive.open(&name)?, limits.stored).map(Stored::Dense)
}

fn seekable(path: &Path, bytes: Source) -> Result<Box<dyn Seekable>, String> {
    if path.is_file() {
        let mut file = BufReader::new(File::open(path).map_err(damaged)?);
        if file.fill_buf().map_err(damaged)?.starts_with(b"PK") {
            return Ok(Box::new(file));
        }
    }
    let mut held = Vec::new();
    match bytes.take(MOST_HELD_BYTES + 1).read_to_end(&mut held).map_err(damaged)? as u64 > MOST_HELD_BYTES {
        true => {
            Err(format!("an archive of over {MOST_HELD_BYTES} bytes must be a plain file, and not gzipped"))
        }
        false => Ok(Box::new(Cursor::new(held))),
    }
}

fn damaged(error: impl Display) -> String {
    format!("its ZIP archive cannot be read: {error}")
}

impl Archive<'_> {
    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|other| other == name)
    }

    fn open(&mut self, name: &str) -> Result<impl Read, String> {
        self.zip
            .by_name(&format!("{name}.npy"))
            .map_err(|error| damaged(format_args!("{}: {error}", excerpt(name))))
    }

    /// One of the arrays of a sparse matrix.
    fn part(&mut self, name: &str) -> Result<ArrayD<f64>, String> {
        let limit = self.limits.stored;
        let limit = |shape: &[usize]| check_part(element_count(shape).unwrap_or(usize::MAX), limit);
        npy::read(&mut self.open(name)?, &limit).map_err(|problem| format!("its array {name:?}: {problem}"))
    }

    fn list(&mut self, name: &str) -> Result<Vec<f64>, String> {
        Ok(self.part(name)?.into_iter().collect())
    }

    /// The name of the sparse form, which is saved as bytes or as UTF-32.
    fn form(&mut self) -> Result<String, String> {
        let (mut file, mut text) = (self.open("format")?, Vec::new());
        npy::header(&mut file)?;
        file.take(64).read_to_end(&mut text).map_err(damaged)?;
        Ok(text.into_iter().filter(|&byte| byte != 0).map(char::from).collect())
    }

    /// A matrix as `scipy.sparse.save_npz` writes it.
    fn sparse_matrix(&mut self) -> Result<SparseMatrix, String> {
        let shape = self.list("shape")?.into_iter().map(whole).collect::<Result<Vec<_>, _>>()?;
        let (form, mut matrix) = (self.form()?, SparseMatrix::new(&shape)?);
        (self.limits.sparse)(&shape)?;
        let values = self.part("data")?;
        let misfit = || format!("the arrays of its {form} matrix do not fit together");
        match form.as_str() {
            "coo" => {
                let places = match self.has("coords") {
                    true => self.list("coords")?,
                    false => [self.list("row")?, self.list("col")?].concat(),
                };
                let (rows, columns) = places.split_at(places.len() / 2);
                if places.len() != 2 * values.len() {
                    return Err(misfit());
                }
                for ((&row, &column), &value) in rows.iter().zip(columns).zip(&values) {
                    matrix.add(row, column, value)?;
                }
            }
            "csr" | "csc" | "bsr" => {
                // A single entry is a block of 1 x 1.
                let blocks = if form == "bsr" {
                    values
                } else {
                    values.insert_axis(Axis(0)).insert_axis(Axis(0)).reversed_axes()
                };
                let blocks = blocks.into_dimensionality::<Ix3>().map_err(|_| misfit())?;
                let ((stored, height, width), indices) = (blocks.dim(), self.list("indices")?);
                let lines = shape[usize::from(form == "csc")].checked_div(height).filter(|_| width > 0);
                let lines = lines.filter(|_| indices.len() == stored).ok_or_else(misfit)?;
                for (line, span) in spans(&self.list("indptr")?, lines, stored)? {
                    for place in span {
                        let (row, column) =
                            if form == "csc" { (indices[place], line) } else { (line, indices[place]) };
                        for ((down, across), &value) in blocks.index_axis(Axis(0), place).indexed_iter() {
                            matrix.add(
                                row * height as f64 + down as f64,
                                column * width as f64 + across as f64,
                                value,
                            )?;
                        }
                    }
                }
            }
            "dia" => {
                let (offsets, diagonals) = (self.list("offsets")?, values.into_dimensionality::<Ix2>().ok());
                let diagonals = diagonals.filter(|it| it.nrows() == offsets.len()).ok_or_else(misfit)?;
                for ((diagonal, column), &value) in diagonals.indexed_iter() {
                    // A diagonal is stored by column, and padded where it runs outside the matrix.
                    let row = column as f64 - offsets[diagonal];
                    if (0.0..shape[0] as f64).contains(&row) && column < shape[1] {
                        matrix.add(row, column as f64, value)?;
                    }
                }
            }
            _ => {
                return Err(format!(
                    "its sparse form {} is none of csr, csc, coo, bsr and dia",
                    excerpt(&form)
                ));
            }
        }
        // Blocks and diagonals are filled up with zeros.
        matrix.entries.retain(|entry| entry.1 != 0.0 || !["bsr", "dia"].contains(&&*form));
        Ok(matrix)
    }
}
