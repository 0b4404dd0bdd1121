//! Which columns cover which rows.

use astragal_gpu_runtime::{Digest, Hasher};

pub(super) const MOST_LINES: usize = 1 << 24;
const MOST_ENTRIES: usize = 1 << 30;

/// Lists of distinct numbers in ascending order, one after the other.
#[derive(Debug, PartialEq)]
pub(super) struct Lists {
    /// Where each list starts, and where the last ends.
    pub starts: Vec<u32>,
    pub entries: Vec<u32>,
}

impl Lists {
    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn get(&self, list: usize) -> &[u32] {
        &self.entries[self.starts[list] as usize..self.starts[list + 1] as usize]
    }

    /// For each number below `count`, the lists that hold it.
    fn transposed(&self, count: usize) -> Self {
        let mut starts = vec![0; count + 1];
        self.entries.iter().for_each(|&entry| starts[entry as usize + 1] += 1);
        (0..count).for_each(|number| starts[number + 1] += starts[number]);
        let (mut next, mut entries) = (starts.clone(), vec![0; self.entries.len()]);
        for list in 0..self.len() {
            for &entry in self.get(list) {
                entries[next[entry as usize] as usize] = list as u32;
                next[entry as usize] += 1;
            }
        }
        Self { starts, entries }
    }
}

#[derive(Debug)]
pub(super) struct Instance {
    pub costs: Vec<f64>,
    /// The columns that cover each row. No list is empty.
    pub columns_of_row: Lists,
    pub rows_of_column: Lists,
    /// The columns, the dearest first.
    pub by_cost: Vec<u32>,
}

impl Instance {
    pub(super) fn new(costs: &[f64], rows: &[impl AsRef<[usize]>]) -> Result<Self, String> {
        check_size(rows.len() as u64, costs.len() as u64)?;
        (0..).zip(costs).try_for_each(|(column, &cost)| check_cost(column, cost))?;
        if rows.iter().map(|row| row.as_ref().len()).sum::<usize>() > MOST_ENTRIES {
            return Err(format!("the rows name more than {MOST_ENTRIES} columns in all"));
        }
        let mut lists = Lists { starts: vec![0], entries: Vec::new() };
        for (number, row) in (0..).zip(rows) {
            let mut columns = row.as_ref().to_vec();
            columns.sort_unstable();
            columns.dedup();
            match columns.last() {
                None => return Err(uncovered(number)),
                Some(last) if *last >= costs.len() => {
                    return Err(format!(
                        "row {number} names column {last}, and there are {}, which count from 0",
                        costs.len()
                    ));
                }
                _ => lists.entries.extend(columns.into_iter().map(|column| column as u32)),
            }
            lists.starts.push(lists.entries.len() as u32);
        }
        // Adding 0 makes -0 an ordinary zero, which sorts as one.
        let costs: Vec<_> = costs.iter().map(|cost| cost + 0.0).collect();
        let mut by_cost: Vec<_> = (0..costs.len() as u32).collect();
        by_cost.sort_by(|&one, &other| costs[other as usize].total_cmp(&costs[one as usize]));
        Ok(Self { rows_of_column: lists.transposed(costs.len()), columns_of_row: lists, costs, by_cost })
    }

    pub(super) fn digest(&self) -> Digest {
        let Lists { starts, entries } = &self.columns_of_row;
        Hasher::new()
            .bytes(bytemuck::cast_slice(&self.costs))
            .bytes(bytemuck::cast_slice(starts))
            .bytes(bytemuck::cast_slice(entries))
            .finish()
    }
}

pub(super) fn check_size(rows: u64, columns: u64) -> Result<(), String> {
    match [rows, columns].iter().all(|count| (1..=MOST_LINES as u64).contains(count)) {
        true => Ok(()),
        false => Err(format!(
            "there are {rows} rows and {columns} columns, and each number must be from 1 to {MOST_LINES}"
        )),
    }
}

pub(super) fn check_cost(column: usize, cost: f64) -> Result<(), String> {
    match (0.0..=1e300).contains(&cost) {
        true => Ok(()),
        false => Err(format!("column {column} costs {cost:?}, and a cost must be from 0 to 1e300")),
    }
}

pub(super) fn uncovered(row: usize) -> String {
    format!("no column covers row {row}, so there is no cover")
}
