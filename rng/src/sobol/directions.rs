//! Joe and Kuo's direction numbers, and tables of their sums.

const INITIAL_NUMBERS: &str = include_str!("joe_kuo.txt");

pub(super) const MOST_DIMENSIONS: usize = 1024;

/// An index is looked up in parts of this many bits.
pub(super) const PART_BITS: u32 = 11;
pub(super) const PARTS: u32 = 3;

/// For each dimension, each part of the index and each value of that part, the exclusive or of the direction numbers
/// that its bits select. Their own bits are reversed, as the scrambling wants them.
pub(super) fn fill_table(table: &mut [u32]) {
    let parts = table.as_chunks_mut::<{ 1 << PART_BITS }>().0;
    for (parts, numbers) in parts.chunks_mut(PARTS as usize).zip(direction_numbers()) {
        for (sums, numbers) in parts.iter_mut().zip(numbers.chunks(PART_BITS as usize)) {
            for value in 1usize..1 << numbers.len() {
                sums[value] =
                    sums[value & (value - 1)] ^ numbers[value.trailing_zeros() as usize].reverse_bits();
            }
        }
    }
}

/// Each dimension's numbers as binary fractions, by the recurrence of its primitive polynomial.
fn direction_numbers() -> impl Iterator<Item = [u32; 32]> {
    let later = INITIAL_NUMBERS.lines().filter(|line| !line.starts_with('#')).map(|line| {
        let fields: Vec<u32> =
            line.split(' ').map(|field| field.parse().expect("the table has numbers")).collect();
        let (polynomial, degree, mut numbers) = (fields[0], fields.len() - 1, [0; 32]);
        for bit in 0..32 {
            numbers[bit] = match bit < degree {
                true => fields[1 + bit] << (31 - bit),
                false => (1..=degree)
                    .filter(|back| polynomial >> (degree - back) & 1 == 1)
                    .fold(numbers[bit - degree] >> degree, |sum, back| sum ^ numbers[bit - back]),
            };
        }
        numbers
    });
    [std::array::from_fn(|bit| 1 << (31 - bit))].into_iter().chain(later)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `scipy.stats.qmc.Sobol(1024, scramble=False)` of SciPy 1.17.1, times 2^32.
    #[test]
    fn unscrambled_points_are_scipys() {
        let mut table = vec![0; (MOST_DIMENSIONS * PARTS as usize) << PART_BITS];
        fill_table(&mut table);
        let coordinate = |index: u32, dimension: u32| {
            let code = index ^ (index >> 1);
            let entry = |part: u32| {
                ((dimension * PARTS + part) << PART_BITS) + (code >> (part * PART_BITS)) % (1 << PART_BITS)
            };
            (0..PARTS).fold(0, |sum, part| sum ^ table[entry(part) as usize]).reverse_bits()
        };
        let known = [
            (5, [3758096384, 3758096384, 3758096384, 536870912, 1610612736]),
            (1000, [943718400, 415236096, 197132288, 3300917248, 3066036224]),
            (5000001, [2272679424, 3119928832, 1041488384, 1165311488, 36314624]),
        ];
        for (index, expected) in known {
            assert_eq!([0, 1, 6, 100, 1023].map(|dimension| coordinate(index, dimension)), expected);
        }
    }
}
