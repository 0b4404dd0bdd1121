//! A program as runs of SIMD instructions, between the points where lanes part ways.

use super::liveness::Liveness;
use super::registers::{Plan, Register};
use super::routines::{Below, Expand, Instruction, primitive};
use super::{LANES, Simd};
use crate::ir::{Block, ITEM, Memory, Op, Operand, Program, Source, Statement, Table, Type};
use std::collections::HashMap;

/// A statement of the program with registers for operands, or a run of instructions.
pub(super) enum Node {
    /// `stores` says that some of them write variables, and so need the mask as a register.
    Run {
        instructions: Vec<Instruction>,
        stores: bool,
    },
    Lookup {
        result: Register,
        table: Table,
        ty: Type,
        index: Register,
    },
    Read {
        result: Register,
        memory: Memory,
        index: Register,
    },
    Write {
        memory: Memory,
        index: Register,
        value: Register,
    },
    Clear {
        local: usize,
    },
    /// `test` gives the lanes that pass.
    Check {
        index: Register,
        test: Instruction,
        site: usize,
    },
    Deposit {
        tally: usize,
        slot: Register,
        amount: Register,
    },
    Record {
        stream: usize,
        fields: Vec<Register>,
    },
    /// `test` gives the lanes where the condition is false.
    If {
        test: Instruction,
        then: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Loop {
        body: Vec<Node>,
        site: Option<usize>,
    },
    Break,
    Finish,
}

pub(crate) struct Tape {
    pub(super) plan: Plan,
    /// The registers that hold constants and uniforms.
    pub(super) fills: Vec<(Register, Operand)>,
    pub(super) item: Register,
    /// Holds a mask's bits, from which `expand` makes the register that stores are masked by.
    pub(super) mask_bits: Register,
    pub(super) expand: Instruction,
    pub(super) start: Vec<Node>,
    pub(super) step: Option<(Vec<Node>, usize)>,
    pub(super) end: Vec<Node>,
    pub(super) patience: usize,
}

impl Tape {
    pub(crate) fn lower(program: &Program, simd: Simd) -> Self {
        let mut plan = Plan::default();
        let (result, bits) = (plan.vector(Type::Bool), plan.vector(Type::U32));
        let expand = Instruction {
            routine: simd.compile::<Expand>(),
            result: result.offset,
            operands: [bits.offset; 3],
        };
        let mut lowering = Lowering {
            program,
            simd,
            plan,
            mask: result,
            fills: Vec::new(),
            places: HashMap::new(),
            variables: HashMap::new(),
            held: Vec::new(),
            free: Vec::new(),
            liveness: Liveness::default(),
            position: 0,
        };
        let item = lowering.variable(ITEM);
        let step = program.step.as_ref().map(|(step, site)| (lowering.section(step), *site));
        let (start, end) = (lowering.section(&program.start), lowering.section(&program.end));
        Self {
            plan: lowering.plan,
            fills: lowering.fills,
            item,
            mask_bits: bits,
            expand,
            start,
            step,
            end,
            patience: program.patience(LANES),
        }
    }
}

struct Lowering<'p> {
    program: &'p Program,
    simd: Simd,
    plan: Plan,
    mask: Register,
    fills: Vec<(Register, Operand)>,
    /// Where each operand is, by source, width, and whether as a single word.
    places: HashMap<(Source, bool, bool), Register>,
    variables: HashMap<usize, Register>,
    /// Registers of live values, with their last use.
    held: Vec<(usize, Register)>,
    /// The most recently freed is last, and is taken first.
    free: Vec<Register>,
    liveness: Liveness,
    position: usize,
}

impl Lowering<'_> {
    fn section(&mut self, block: &Block) -> Vec<Node> {
        self.free.extend(self.held.drain(..).map(|held| held.1));
        (self.liveness, self.position) = (Liveness::of(block), 0);
        self.block(block)
    }

    fn variable(&mut self, variable: usize) -> Register {
        *self.variables.entry(variable).or_insert_with(|| self.plan.vector(self.program.variables[variable]))
    }

    fn place(&mut self, operand: Operand, scalar: bool) -> Register {
        let operand = self.liveness.origin(operand);
        // A value has its place from its definition, so only constants and uniforms are new here.
        *self.places.entry((operand.source, operand.ty.is_wide(), scalar)).or_insert_with(|| {
            let register = if scalar { self.plan.scalar(operand.ty) } else { self.plan.vector(operand.ty) };
            self.fills.push((register, operand));
            register
        })
    }

    fn vector(&mut self, operand: Operand) -> Register {
        self.place(operand, false)
    }

    /// A register for a new value. It may be that of an operand which the same statement uses last.
    fn result(&mut self, result: Operand) -> Register {
        self.free.extend(self.held.extract_if(.., |held| held.0 <= self.position).map(|held| held.1));
        let register = match self.free.iter().rposition(|register| register.wide == result.ty.is_wide()) {
            Some(index) => self.free.remove(index),
            None => self.plan.vector(result.ty),
        };
        self.held.extend(result.value().map(|value| (self.liveness.last_use(value), register)));
        self.places.insert((result.source, register.wide, false), register);
        register
    }

    /// The instruction for a primitive, whose result the caller has yet to place.
    fn instruction(&mut self, op: Op, to: Type, operands: &[Operand]) -> Instruction {
        let mut operands = operands.to_vec();
        if op.commutes() && operands[0].value().is_none() {
            operands.swap(0, 1);
        }
        let uniform =
            operands.iter().rev().fold(0, |bits, operand| bits << 1 | u8::from(operand.value().is_none()));
        let (routine, scalars) = primitive(self.simd, op, (operands[0].ty, to), uniform);
        let offset = |index| {
            operands.get(index).map_or(0, |&operand| self.place(operand, scalars >> index & 1 != 0).offset)
        };
        Instruction { routine, result: 0, operands: std::array::from_fn(offset) }
    }

    /// Copies one register to another, in all lanes or in the active ones.
    fn copy(&self, ty: Type, source: Register, target: Register, masked: bool) -> Node {
        let op = if masked { Op::Select } else { Op::Reinterpret };
        let (routine, _) = primitive(self.simd, op, (ty, ty), u8::from(source.words == 1));
        let operands = [source, target, self.mask].map(|register| register.offset);
        Node::Run {
            instructions: vec![Instruction { routine, result: target.offset, operands }],
            stores: masked,
        }
    }

    /// `limit` is a constant or a uniform.
    fn below(&mut self, value: Operand, limit: Operand) -> Instruction {
        let operands = [self.vector(value).offset, self.place(limit, true).offset, 0];
        Instruction { routine: self.simd.compile::<Below>(), result: 0, operands }
    }

    fn block(&mut self, block: &Block) -> Vec<Node> {
        let mut nodes = Vec::new();
        for statement in block {
            self.position += 1;
            match (self.statement(statement), nodes.last_mut()) {
                (
                    Some(Node::Run { instructions, stores }),
                    Some(Node::Run { instructions: run, stores: run_stores }),
                ) => {
                    run.extend(instructions);
                    *run_stores |= stores;
                }
                (node, _) => nodes.extend(node),
            }
        }
        nodes
    }

    fn statement(&mut self, statement: &Statement) -> Option<Node> {
        Some(match *statement {
            Statement::Compute { expression, .. } if expression.op == Op::Reinterpret => return None,
            Statement::Compute { result, expression } => {
                let instruction = self.instruction(expression.op, expression.ty, expression.operands());
                Node::Run {
                    instructions: vec![Instruction { result: self.result(result).offset, ..instruction }],
                    stores: false,
                }
            }
            Statement::Load { result, variable } => {
                let home = self.variable(variable);
                if result.value().is_some_and(|value| self.liveness.outlasts(variable, value)) {
                    self.places.insert((result.source, home.wide, false), home);
                    return None;
                }
                let copy = self.result(result);
                self.copy(result.ty, home, copy, false)
            }
            Statement::Store { variable, value } => {
                let (source, home) = (self.place(value, value.value().is_none()), self.variable(variable));
                self.copy(value.ty, source, home, true)
            }
            Statement::Lookup { result, table, index } => {
                Node::Lookup { index: self.vector(index), result: self.result(result), table, ty: result.ty }
            }
            Statement::Read { result, memory, index } => {
                Node::Read { index: self.vector(index), result: self.result(result), memory }
            }
            Statement::Write { memory, index, value } => {
                Node::Write { memory, index: self.vector(index), value: self.vector(value) }
            }
            Statement::Clear { local } => Node::Clear { local },
            Statement::Check { index, limit, site } => {
                Node::Check { index: self.vector(index), test: self.below(index, limit), site }
            }
            Statement::Deposit { tally, slot, amount } => {
                Node::Deposit { tally, slot: self.vector(slot), amount: self.vector(amount) }
            }
            Statement::Record { stream, ref fields } => {
                Node::Record { stream, fields: fields.iter().map(|&field| self.vector(field)).collect() }
            }
            Statement::If { condition, ref then, ref otherwise } => {
                let test = self.below(condition, Operand::constant(Type::U32, 1));
                Node::If { test, then: self.block(then), otherwise: self.block(otherwise) }
            }
            Statement::Loop { ref body, site } => {
                let body = self.block(body);
                self.position += 1;
                Node::Loop { body, site }
            }
            Statement::Break => Node::Break,
            Statement::Finish => Node::Finish,
        })
    }
}
