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
    /// `test` gives the lanes that pass, and its first operand is the index.
    Check {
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
    /// Makes the register that stores are masked by, from the bits in its first operand.
    pub(super) expand: Instruction,
    pub(super) start: Vec<Node>,
    pub(super) step: Option<(Vec<Node>, usize)>,
    pub(super) end: Vec<Node>,
    pub(super) patience: usize,
}

impl Tape {
    pub(crate) fn lower(program: &Program, simd: Simd) -> Self {
        let mut plan = Plan::default();
        let (result, bits) = (plan.reserve(Type::Bool, false), plan.reserve(Type::U32, true));
        let expand = Instruction { routine: simd.compile::<Expand>(), result, operands: [bits; 3] };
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
    /// Where each operand is, by source and width.
    places: HashMap<(Source, bool), Register>,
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
        *self
            .variables
            .entry(variable)
            .or_insert_with(|| self.plan.reserve(self.program.variables[variable], false))
    }

    fn operand(&mut self, operand: Operand) -> Register {
        let operand = self.liveness.origin(operand);
        // A value has its place from its definition, so only constants and uniforms are new here.
        *self.places.entry((operand.source, operand.ty.is_wide())).or_insert_with(|| {
            let register = self.plan.reserve(operand.ty, true);
            self.fills.push((register, operand));
            register
        })
    }

    /// A register for a new value. It may be that of an operand which the same statement uses last.
    fn result(&mut self, result: Operand) -> Register {
        self.free.extend(self.held.extract_if(.., |held| held.0 <= self.position).map(|held| held.1));
        let register = match self.free.iter().rposition(|register| register.wide == result.ty.is_wide()) {
            Some(index) => self.free.remove(index),
            None => self.plan.reserve(result.ty, false),
        };
        self.held.extend(result.value().map(|value| (self.liveness.last_use(value), register)));
        self.places.insert((result.source, register.wide), register);
        register
    }

    fn instruction(
        &self,
        op: Op,
        (from, to): (Type, Type),
        result: Register,
        operands: &[Register],
    ) -> Instruction {
        let operands = std::array::from_fn(|index| operands.get(index).copied().unwrap_or_default());
        Instruction { routine: primitive(self.simd, op, from, to), result, operands }
    }

    fn below(&self, a: Register, b: Register) -> Instruction {
        Instruction {
            routine: self.simd.compile::<Below>(),
            result: Register::default(),
            operands: [a, b, b],
        }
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
        let run = |instruction, stores| Node::Run { instructions: vec![instruction], stores };
        let used: Vec<_> = statement.operands().into_iter().map(|operand| self.operand(operand)).collect();
        Some(match *statement {
            Statement::Compute { expression, .. } if expression.op == Op::Reinterpret => return None,
            Statement::Compute { result, expression } => {
                let (types, result) = ((expression.operands[0].ty, expression.ty), self.result(result));
                run(self.instruction(expression.op, types, result, &used), false)
            }
            Statement::Load { result, variable } => {
                let home = self.variable(variable);
                if result.value().is_some_and(|value| self.liveness.outlasts(variable, value)) {
                    self.places.insert((result.source, home.wide), home);
                    return None;
                }
                let copy = self.result(result);
                run(self.instruction(Op::Reinterpret, (result.ty, result.ty), copy, &[home]), false)
            }
            Statement::Store { variable, value } => {
                let home = self.variable(variable);
                run(
                    self.instruction(Op::Select, (value.ty, value.ty), home, &[used[0], home, self.mask]),
                    true,
                )
            }
            Statement::Lookup { result, table, .. } => {
                Node::Lookup { result: self.result(result), table, ty: result.ty, index: used[0] }
            }
            Statement::Read { result, memory, .. } => {
                Node::Read { result: self.result(result), memory, index: used[0] }
            }
            Statement::Write { memory, .. } => Node::Write { memory, index: used[0], value: used[1] },
            Statement::Clear { local } => Node::Clear { local },
            Statement::Check { site, .. } => Node::Check { test: self.below(used[0], used[1]), site },
            Statement::Deposit { tally, .. } => Node::Deposit { tally, slot: used[0], amount: used[1] },
            Statement::Record { stream, .. } => Node::Record { stream, fields: used },
            Statement::If { ref then, ref otherwise, .. } => {
                let zero = self.operand(Operand::constant(Type::U32, 0));
                Node::If {
                    test: self.below(zero, used[0]),
                    then: self.block(then),
                    otherwise: self.block(otherwise),
                }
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
