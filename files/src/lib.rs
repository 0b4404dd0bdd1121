//! What several Astragal crates read and write: text as people save it, and results that are written whole or
//! not at all.
//!
//! ```
//! use astragal_files::{fields, numbered_lines, parse_count};
//!
//! let text = "# photons; layers\r\n1e8;\t3\r\n";
//! let (number, line) = numbered_lines(text).last().unwrap();
//! assert_eq!(number, 2);
//! assert_eq!(fields(line).map(parse_count).collect::<Result<Vec<_>, _>>(), Ok(vec![100_000_000, 3]));
//! ```

mod data;
mod error;
mod lines;
mod matrix_market;
mod saved;
mod table;
mod text;
mod write;

pub use data::{Data, DataReader, OtherColumn, read_array};
pub use error::{Error, Result};
pub use lines::Lines;
pub use matrix_market::MatrixMarket;
pub use saved::SavedFormat;
pub use table::{Row, Table, csv_cell};
pub use text::{ending, excerpt, fields, numbered_lines, parse_count, read_bytes, read_text};
pub use write::{NpyElement, prepare_folder, write_npy, write_npy_in_parts, write_whole};
