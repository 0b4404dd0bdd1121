//! A graph as the search sees it.

/// A symmetric graph with whole weights, whose nodes have lengths. A link runs between the middles of its ends.
#[derive(Debug, Clone, Default)]
pub(super) struct Level {
    pub offsets: Vec<u32>,
    pub targets: Vec<u32>,
    pub weights: Vec<i64>,
    pub lengths: Vec<u32>,
}

impl Level {
    pub(super) fn nodes(&self) -> usize {
        self.lengths.len()
    }

    pub(super) fn links(&self, node: u32) -> impl Iterator<Item = (u32, i64)> + Clone {
        let span = self.offsets[node as usize] as usize..self.offsets[node as usize + 1] as usize;
        self.targets[span.clone()].iter().copied().zip(self.weights[span].iter().copied())
    }

    /// Twice the coordinate of each node's middle.
    pub(super) fn middles(&self, order: &[u32]) -> Vec<u32> {
        let (mut middles, mut end) = (vec![0; order.len()], 0);
        for &node in order {
            let length = self.lengths[node as usize];
            (middles[node as usize], end) = (2 * end + length, end + length);
        }
        middles
    }

    /// Twice an order's cost.
    pub(super) fn cost(&self, order: &[u32]) -> i64 {
        let middles = self.middles(order);
        let back = |node: u32| {
            self.links(node)
                .map(|(other, weight)| {
                    weight * i64::from(middles[node as usize].saturating_sub(middles[other as usize]))
                })
                .sum::<i64>()
        };
        (0..self.nodes() as u32).map(back).sum()
    }
}

/// The place of each node.
pub(super) fn places(order: &[u32]) -> Vec<u32> {
    let mut places = vec![0; order.len()];
    (0..).zip(order).for_each(|(place, &node)| places[node as usize] = place);
    places
}
