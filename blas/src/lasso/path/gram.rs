//! The products of all columns with each other. With them, a step on a tall matrix no longer depends on its rows.

use crate::lasso::design::Design;
use crate::lasso::vectors::dot;
use crate::{Layout, Matrix, Result, gemm};
use astragal_gpu_runtime::Device;
use std::ops::Range;

/// The columns and the rows of the pieces that are multiplied. Only the pieces of one triangle are.
const STRIP: usize = 128;
const PANEL: usize = 512;

/// A fold's products are those of all rows less those of the held-out rows, unless that leaves a column less than this share of
/// its squares.
const LEAST_SHARE: f64 = 1.0 / 64.0;

/// A symmetric matrix with a row and a column for each column of a design, and last for the response.
pub(super) struct Gram {
    size: usize,
    values: Vec<f64>,
}

impl Gram {
    /// Whether a path of so many penalties is quicker with the products.
    pub(super) fn pays(design: &Design, penalties: usize) -> bool {
        let (rows, columns) = (design.rows(), design.columns());
        columns <= rows.min(100 * penalties).min(4096) && design.data.stored() >= rows * columns / 8
    }

    pub(super) fn new(design: &Design, device: &Device) -> Result<Self> {
        Self::over(design, design, &design.parts(), device)
    }

    /// The products of a fold's design, from those of the design with all rows. Where those over the held-out rows come on the way,
    /// they are given too, in the fold's units.
    pub(super) fn of_fold(
        fold: &Design,
        (whole, all): (&Design, &Self),
        device: &Device,
    ) -> Result<(Self, Option<Self>)> {
        let pairs = || fold.terms.iter().zip(&whole.terms);
        // How much larger a column is in the fold's units than in those of the whole.
        let ratios = Vec::from_iter(
            pairs().map(|(own, whole)| if own.factor == 0.0 { 0.0 } else { own.factor / whole.factor }),
        );
        let keeps_digits = pairs()
            .zip(&ratios)
            .all(|((own, whole), ratio)| own.squares >= LEAST_SHARE * whole.squares * ratio * ratio);
        if !keeps_digits {
            return Ok((Self::new(fold, device)?, None));
        }
        let shifts = Vec::from_iter(pairs().map(|(own, whole)| (own.mean - whole.mean) * whole.factor));
        let mut held_out = Self::over(fold, whole, std::slice::from_ref(&fold.held_out), device)?;
        let (size, rows, all_rows) = (all.size, fold.rows() as f64, whole.rows() as f64);
        let mut values = Vec::with_capacity(size * size);
        for (i, line) in held_out.values.chunks_mut(size).enumerate() {
            for (j, (held_out, all)) in line.iter_mut().zip(all.column(i)).enumerate() {
                // A column sums to `rows shift` over the fitted rows, and so to minus that over the others.
                let (shift, ratio) = (shifts[i] * shifts[j], ratios[i] * ratios[j]);
                values.push((all - *held_out - rows * shift) * ratio);
                *held_out = (*held_out + (rows + all_rows) * shift) * ratio;
            }
        }
        Ok((Self { size, values }, (ratios[size - 1] != 0.0).then_some(held_out)))
    }

    /// The products over some rows of one design's data, centred and scaled as another design does it.
    fn over(source: &Design, units: &Design, parts: &[Range<usize>], device: &Device) -> Result<Self> {
        let (size, cpu) = (source.terms.len(), Device::cpu());
        let strips = Vec::from_iter((0..size).step_by(STRIP).map(|first| first..size.min(first + STRIP)));
        let pairs = || (0..strips.len()).flat_map(|i| (0..=i).map(move |j| (i, j)));
        let zeros = |(i, j): (usize, usize)| {
            Matrix::zeros(&cpu, strips[i].len(), strips[j].len(), Layout::ColumnMajor)
        };
        let mut blocks = pairs().map(zeros).collect::<Result<Vec<_>, _>>()?;
        // A short last panel is filled with zeros.
        let height = parts.iter().map(Range::len).fold(1, usize::max).min(PANEL);
        let pieces = strips.iter().map(|strip| Matrix::zeros(&cpu, height, strip.len(), Layout::ColumnMajor));
        let (mut pieces, mut values) = (pieces.collect::<Result<Vec<_>, _>>()?, vec![0.0; height]);
        for rows in parts
            .iter()
            .flat_map(|part| part.clone().step_by(PANEL).map(|top| top..part.end.min(top + PANEL)))
        {
            device.check_interrupt()?;
            for (column, term) in units.terms.iter().enumerate() {
                values.fill(0.0);
                source.data.all[column].add_rows(
                    rows.clone(),
                    term.mean,
                    term.factor,
                    &mut values[..rows.len()],
                );
                pieces[column / STRIP].write(column % STRIP * height, &values)?;
            }
            for ((i, j), block) in pairs().zip(&mut blocks) {
                gemm(1.0, pieces[i].t(), &pieces[j], 1.0, block)?;
            }
        }
        let mut values = vec![0.0; size * size];
        for ((i, j), block) in pairs().zip(blocks) {
            for ((row, column), &value) in block.to_array()?.indexed_iter() {
                let (row, column) = (strips[i].start + row, strips[j].start + column);
                (values[row * size + column], values[column * size + row]) = (value, value);
            }
        }
        Ok(Self { size, values })
    }

    /// The squared length of the sum of these multiples of columns, unless too many digits cancel in it.
    pub(super) fn squares(&self, multiples: &[(usize, f64)]) -> Option<f64> {
        let mut all = vec![0.0; self.size];
        multiples.iter().for_each(|&(column, multiple)| all[column] = multiple);
        let squares: f64 = multiples.iter().map(|&(column, x)| x * dot(self.column(column), &all)).sum();
        let lengths: f64 =
            multiples.iter().map(|&(column, x)| x.abs() * self.column(column)[column].sqrt()).sum();
        (squares >= 1e-5 * lengths * lengths).then_some(squares)
    }

    /// The products of one column with all.
    pub(super) fn column(&self, column: usize) -> &[f64] {
        &self.values[column * self.size..][..self.size]
    }
}
