//! The twin of `anneal.cu`.

use super::super::level::{Level, places};
use super::{Annealer, Pass, SLACK, STRETCH, Schedule, draw_move};
use crate::Result;
use astragal_gpu_runtime::Device;
use rayon::prelude::*;

pub(super) struct CpuAnnealer(pub Device);

impl Annealer for CpuAnnealer {
    fn anneal(&self, level: &Level, schedule: &Schedule, orders: &mut [Vec<u32>]) -> Result<()> {
        let work = |(index, order): (usize, &mut Vec<u32>)| {
            for pass in &schedule.passes {
                self.0.check_interrupt()?;
                let (places, first) = (places(order), (STRETCH - pass.shift as usize).min(order.len()));
                let (head, rest) = order.split_at_mut(first);
                rayon::iter::once(head).chain(rest.par_chunks_mut(STRETCH)).enumerate().for_each(
                    |(number, nodes)| {
                        let stretch = Stretch::new(level, nodes, &places);
                        stretch.anneal(
                            nodes,
                            pass,
                            [schedule.first_chain + index as u32, number as u32],
                            schedule.temperatures[index] * pass.cooling,
                        );
                    },
                );
            }
            Ok(())
        };
        self.0.install(|| orders.par_iter_mut().enumerate().try_for_each(work))
    }
}

#[derive(Clone, Copy)]
struct Slot {
    pull: i64,
    length: u32,
    /// The node's place in the stretch at the start of the pass.
    id: u8,
}

struct Stretch {
    slots: Vec<Slot>,
    /// The links within it, by id.
    offsets: Vec<usize>,
    links: Vec<(u8, i64)>,
}

impl Stretch {
    fn new(level: &Level, nodes: &[u32], places: &[u32]) -> Self {
        let (start, mut stretch) =
            (places[nodes[0] as usize], Self { slots: Vec::new(), offsets: vec![0], links: Vec::new() });
        for (id, &node) in (0..).zip(nodes) {
            let mut pull = 0;
            for (other, weight) in level.links(node) {
                let place = places[other as usize];
                pull += if place < start + id { weight } else { -weight };
                stretch.links.extend(
                    (place.wrapping_sub(start) < nodes.len() as u32).then(|| ((place - start) as u8, weight)),
                );
            }
            stretch.offsets.push(stretch.links.len());
            stretch.slots.push(Slot { pull, length: level.lengths[node as usize], id: id as u8 });
        }
        stretch
    }

    fn anneal(mut self, nodes: &mut [u32], pass: &Pass, [chain, number]: [u32; 2], temperature: f64) {
        let (count, mut ties) = (nodes.len() as u32, [0; STRETCH]);
        let slack = (temperature * SLACK) as i64;
        for index in 0..pass.sweeps * count {
            let [choice, rise] = draw_move(pass.key, chain.into(), number.into(), index.into(), count.into())
                .map(|word| word.get());
            let (place, allowed) = (choice as usize / 2, (temperature * f64::from(rise)) as i64 - 1);
            let id = usize::from(self.slots[place].id);
            let links = &self.links[self.offsets[id]..self.offsets[id + 1]];
            links.iter().for_each(|&(other, weight)| ties[usize::from(other)] = weight);
            match choice % 2 {
                0 => advance::<1>(&mut self.slots, place, &ties, allowed, slack),
                _ => advance::<-1>(&mut self.slots, place, &ties, allowed, slack),
            }
            links.iter().for_each(|&(other, _)| ties[usize::from(other)] = 0);
        }
        let before = nodes.to_vec();
        nodes.iter_mut().zip(self.slots).for_each(|(node, slot)| *node = before[usize::from(slot.id)]);
    }
}

/// `ties` has the weight between the node and each id. The search ends where the cost has risen by `slack` more than is allowed.
#[inline(always)]
fn advance<const SIGN: i64>(
    slots: &mut [Slot],
    place: usize,
    ties: &[i64; STRETCH],
    allowed: i64,
    slack: i64,
) {
    let (mut mover, room) = (slots[place], if SIGN > 0 { slots.len() - 1 - place } else { place });
    let ahead = |steps: usize| if SIGN > 0 { place + steps } else { place - steps };
    let (mut pull, mut change, mut farthest) = (SIGN * mover.pull, 0, 0);
    for steps in 1..=room {
        let other = slots[ahead(steps)];
        let tie = ties[usize::from(other.id)];
        change +=
            i64::from(other.length) * (pull + tie) - i64::from(mover.length) * (SIGN * other.pull - tie);
        pull += 2 * tie;
        farthest = if change <= allowed { steps } else { farthest };
        if change > allowed + slack {
            break;
        }
    }
    for steps in 1..=farthest {
        let other = slots[ahead(steps)];
        let turn = 2 * SIGN * ties[usize::from(other.id)];
        mover.pull += turn;
        slots[ahead(steps - 1)] = Slot { pull: other.pull - turn, ..other };
    }
    slots[ahead(farthest)] = mover;
}
