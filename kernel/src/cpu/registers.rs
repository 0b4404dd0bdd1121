//! The wide registers of a machine.

use super::routines::Instruction;
use super::{BLOCK, LANES, Mask};
use crate::ir::Type;

/// A register: a 32-bit or 64-bit word for each lane. A bool takes 32 bits.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Register {
    /// In bytes, a multiple of 64.
    pub offset: u32,
    /// Bytes from one block of lanes to the next. It is 0 for a constant or a uniform, which has one block.
    pub stride: u16,
    pub wide: bool,
}

/// Hands out registers while a tape is lowered.
#[derive(Default)]
pub(super) struct Plan {
    pub bytes: u32,
}

impl Plan {
    pub(super) fn reserve(&mut self, ty: Type, uniform: bool) -> Register {
        let block_bytes = BLOCK * if ty.is_wide() { 8 } else { 4 };
        let stride = if uniform { 0 } else { block_bytes as u16 };
        let register = Register { offset: self.bytes, stride, wide: ty.is_wide() };
        self.bytes += (block_bytes * if uniform { 1 } else { LANES / BLOCK }) as u32;
        register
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

    /// Runs an instruction on the blocks whose bits are set.
    ///
    /// # Safety
    /// The instruction must come from the tape whose plan made these registers.
    #[inline(always)]
    pub(super) unsafe fn run(&mut self, instruction: &Instruction, blocks: u32) -> Mask {
        // SAFETY: the tape gave the instruction registers of its plan, of the types that its routine takes.
        unsafe { (instruction.routine)(self.0.as_mut_ptr().cast(), instruction, blocks) }
    }

    /// Reads the lanes of a 32-bit register.
    #[inline(always)]
    pub(super) fn narrow(&self, register: Register) -> impl Fn(usize) -> u32 {
        let last = if register.stride == 0 { 0 } else { LANES - 1 };
        let words = &bytemuck::cast_slice::<_, u32>(&self.0)[register.offset as usize / 4..][..=last];
        move |lane| words[lane & last]
    }

    #[inline(always)]
    pub(super) fn get(&self, register: Register, lane: usize) -> u64 {
        let lane = if register.stride == 0 { 0 } else { lane };
        match register.wide {
            true => bytemuck::cast_slice::<_, u64>(&self.0)[register.offset as usize / 8 + lane],
            false => bytemuck::cast_slice::<_, u32>(&self.0)[register.offset as usize / 4 + lane].into(),
        }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, register: Register, lane: usize, bits: u64) {
        match register.wide {
            true => bytemuck::cast_slice_mut(&mut self.0)[register.offset as usize / 8 + lane] = bits,
            false => bytemuck::cast_slice_mut(&mut self.0)[register.offset as usize / 4 + lane] = bits as u32,
        }
    }
}
