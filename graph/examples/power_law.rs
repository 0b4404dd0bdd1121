//! Prints a random power-law graph as an edge list, to try the solvers at scale:
//!
//! ```sh
//! cargo run --release -p astragal-graph --example power_law 5e6 1e8 > graph.txt
//! ```

use astragal_files::parse_count;
use std::error::Error;
use std::io::{BufWriter, Write};

fn main() -> Result<(), Box<dyn Error>> {
    let counts = std::env::args().skip(1).map(|count| parse_count(&count)).collect::<Result<Vec<_>, _>>()?;
    let [nodes @ (1..), arcs] = counts[..] else {
        return Err("expected the numbers of nodes and of arcs".into());
    };
    let mut out = BufWriter::new(std::io::stdout().lock());
    for (from, to) in astragal_testing::power_law_arcs(nodes.try_into()?, arcs) {
        writeln!(out, "{from}\t{to}")?;
    }
    Ok(out.flush()?)
}
