//! The wide registers of a machine.

use super::interpreter::routines::Instruction;
use super::{BLOCK, LANES, Mask, for_lanes};
use crate::ir::Type;
use bytemuck::{cast_slice, cast_slice_mut};

/// A 32-bit or 64-bit word for each lane, or one word for all. A bool takes 32 bits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Register {
    /// In bytes: a multiple of 64, or of 8 for one word.
    pub offset: u32,
    pub wide: bool,
    /// [`LANES`], or 1.
    pub words: usize,
}

impl Register {
    /// One of this width at the start of the memory, which is how a local array is seen.
    pub(super) fn at_start(self) -> Self {
        Self { offset: 0, ..self }
    }
}

/// Where a lane has an element of a local array. The arrays of 16 lanes lie together, element by element.
#[inline(always)]
pub(super) fn local_place(lane: usize, length: usize, element: u64) -> usize {
    (lane / 16 * length + element as usize) * 16 + lane % 16
}

/// Hands out registers while a tape is lowered.
#[derive(Default)]
pub(super) struct Plan {
    bytes: u32,
    /// The next place for a single word. They are packed into cache lines of their own.
    next_word: u32,
}

impl Plan {
    pub(super) fn vector(&mut self, ty: Type) -> Register {
        let register = Register { offset: self.bytes, wide: ty.is_wide(), words: LANES };
        self.bytes += LANES as u32 * if register.wide { 8 } else { 4 };
        register
    }

    pub(super) fn scalar(&mut self, ty: Type) -> Register {
        if self.next_word.is_multiple_of(64) {
            self.next_word = self.bytes;
            self.bytes += 64;
        }
        self.next_word += 8;
        Register { offset: self.next_word - 8, wide: ty.is_wide(), words: 1 }
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

// SAFETY: it is bytes without padding.
unsafe impl bytemuck::Zeroable for CacheLine {}
// SAFETY: as for `Zeroable`.
unsafe impl bytemuck::Pod for CacheLine {}

pub(super) struct Registers(Vec<CacheLine>);

impl Registers {
    pub(super) fn new(plan: &Plan) -> Self {
        Self(vec![CacheLine([0; 64]); plan.bytes as usize / 64])
    }

    /// The memory of a local array of this type and length, for all lanes.
    pub(super) fn for_local((ty, length): (Type, usize)) -> Self {
        Self(vec![CacheLine([0; 64]); (length * LANES / 16) << u32::from(ty.is_wide())])
    }

    pub(super) fn clear_local(&mut self, (ty, length): (Type, usize), mask: Mask) {
        let words = Register { offset: 0, wide: ty.is_wide(), words: LANES };
        for_lanes(mask, |lane| {
            (0..length as u64).for_each(|at| self.set(words, local_place(lane, length, at), 0))
        });
    }

    pub(super) fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }

    /// Sets all words of a register.
    pub(super) fn fill(&mut self, Register { offset, wide, words }: Register, bits: u64) {
        match wide {
            true => cast_slice_mut(&mut self.0)[offset as usize / 8..][..words].fill(bits),
            false => cast_slice_mut(&mut self.0)[offset as usize / 4..][..words].fill(bits as u32),
        }
    }

    /// Runs instructions on the blocks whose bits are set, and gives what the last one returns.
    ///
    /// # Safety
    /// The instructions must come from the tape whose plan made these registers.
    #[inline(always)]
    pub(super) unsafe fn run(&mut self, instructions: &[Instruction], blocks: u32) -> Mask {
        let memory = self.0.as_mut_ptr().cast();
        // SAFETY: the tape gave each instruction registers of its plan, of the kinds that its routine takes.
        instructions
            .iter()
            .fold(0, |_, instruction| unsafe { (instruction.routine)(memory, instruction, blocks) })
    }

    /// The lanes of a 32-bit register.
    #[inline(always)]
    pub(super) fn narrow(&self, register: Register) -> &[u32; LANES] {
        cast_slice(&self.0)[register.offset as usize / 4..]
            .first_chunk()
            .expect("the register is in the plan")
    }

    /// The lanes of a 64-bit register.
    #[inline(always)]
    pub(super) fn wide(&self, register: Register) -> &[u64; LANES] {
        cast_slice(&self.0)[register.offset as usize / 8..]
            .first_chunk()
            .expect("the register is in the plan")
    }

    #[inline(always)]
    pub(super) fn wide_mut(&mut self, register: Register) -> &mut [u64; LANES] {
        cast_slice_mut(&mut self.0)[register.offset as usize / 8..]
            .first_chunk_mut()
            .expect("the register is in the plan")
    }

    /// Sets the lanes of `mask` to what `read` makes of each lane and its 64-bit index.
    #[inline(always)]
    pub(super) fn gather(
        &mut self,
        mask: Mask,
        result: Register,
        index: Register,
        read: impl Fn(usize, u64) -> u64,
    ) {
        let (_, _) = (self.wide(index), self.get(result, LANES - 1));
        let memory = self.0.as_mut_ptr().cast::<u8>();
        // SAFETY: both registers lie in the memory, as the line above has checked. They may be the same one.
        unsafe {
            let (indices, words) =
                (memory.add(index.offset as usize).cast::<u64>(), memory.add(result.offset as usize));
            let bits = |lane: usize| read(lane, indices.add(lane).read());
            match result.wide {
                true => for_lanes(mask, |lane| words.cast::<u64>().add(lane).write(bits(lane))),
                false => for_lanes(mask, |lane| words.cast::<u32>().add(lane).write(bits(lane) as u32)),
            }
        }
    }

    /// A word for each block, at the start of a 32-bit register.
    #[inline(always)]
    pub(super) fn first_words(&mut self, register: Register) -> &mut [u32; LANES / BLOCK] {
        cast_slice_mut(&mut self.0)[register.offset as usize / 4..]
            .first_chunk_mut()
            .expect("the register is in the plan")
    }

    #[inline(always)]
    pub(super) fn get(&self, register: Register, lane: usize) -> u64 {
        match register.wide {
            true => cast_slice(&self.0)[register.offset as usize / 8 + lane],
            false => cast_slice::<_, u32>(&self.0)[register.offset as usize / 4 + lane].into(),
        }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, register: Register, lane: usize, bits: u64) {
        match register.wide {
            true => cast_slice_mut(&mut self.0)[register.offset as usize / 8 + lane] = bits,
            false => cast_slice_mut(&mut self.0)[register.offset as usize / 4 + lane] = bits as u32,
        }
    }
}
