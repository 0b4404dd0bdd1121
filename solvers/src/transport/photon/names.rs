//! File names for runs, from the output names in an input file.

use std::collections::HashSet;

/// This leaves room for the suffixes within the usual limit of 255 bytes.
const MOST_BYTES: usize = 180;

/// A distinct stem for each name: its last component without `.mco`, in characters that mean nothing to a file
/// system or a shell. So no name can lead out of the output folder, or overwrite another run's files.
pub(super) fn stems<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = HashSet::new();
    let stem = |(number, name): (usize, &str)| {
        let name = name.rsplit(['/', '\\']).next().unwrap_or(name);
        let name = name.strip_suffix(".mco").or(name.strip_suffix(".MCO")).unwrap_or(name);
        let mut stem = name
            .trim_start_matches(['.', '-'])
            .replace(|c: char| !c.is_alphanumeric() && !"._-+".contains(c), "_");
        stem.truncate(stem.floor_char_boundary(MOST_BYTES));
        if stem.is_empty() {
            stem = format!("run{number}");
        }
        // Some file systems ignore case.
        while !taken.insert(stem.to_lowercase()) {
            stem += &format!("-run{number}");
        }
        stem
    };
    (1..).zip(names).map(stem).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn stems_are_plain_and_distinct() {
        let names = [
            "a.mco",
            "../../b.mco",
            "/etc/c",
            "C:\\out\\d.MCO",
            "..",
            "A.mco",
            "a",
            "x y;$(z).mco",
            "-rf",
            "häut_0.5.mco",
        ];
        let stems = ["a", "b", "c", "d", "run5", "A-run6", "a-run7", "x_y___z_", "rf", "häut_0.5"];
        assert_eq!(super::stems(names.into_iter()), stems);
    }
}
