//! The statements that use arrays, rows, tallies and records, as C.

use super::section::{Printer, assign};
use super::values::{c_type, mask_for, scalar, stored_type, word_type};
use crate::ir::{BufferDeclaration, ITEM, Memory, Operand, Source, Statement, Table, Type};
use crate::tally::Kind;

impl Printer<'_> {
    pub(super) fn access_memory(&mut self, statement: &Statement) {
        match *statement {
            Statement::Lookup { result, table, index } => self.look_up(result, table, index),
            Statement::Read { result, memory: Memory::Buffer(buffer), index } => {
                self.read_buffer(result, buffer, index)
            }
            Statement::Read { result, memory: Memory::Local(local), index } => {
                self.read_local(result, local, index)
            }
            Statement::Write { memory, index, value } if self.parts == 0 => {
                self.line(format!("{} = {};", self.element(memory, value.ty, index), scalar(value)));
            }
            Statement::Write { memory: Memory::Local(local), index, value }
                if !self.facts.is_varying(index) =>
            {
                self.write_local(local, index, value);
            }
            Statement::Write { memory, index, value } => self.scatter(memory, index, value),
            Statement::Clear { local } => {
                let ((ty, length), counter) = (self.layout.program.locals[local], Source::Value(usize::MAX));
                let index = Operand { ty: Type::U32, source: counter };
                self.line(format!("for (u32 {0} = 0; {0} < {length}; {0}++) {{", scalar(index)));
                let value = Operand::constant(ty, 0);
                self.access_memory(&Statement::Write { memory: Memory::Local(local), index, value });
                self.line("}");
            }
            Statement::Deposit { tally, slot, amount } => self.deposit(tally, slot, amount),
            Statement::Record { stream, ref fields } => self.record(stream, fields),
            _ => unreachable!("the printer has the other statements"),
        }
    }

    /// The first element of a local array, for the lane that is so far after the first.
    fn local(&self, local: usize, lane: usize) -> String {
        let (ty, length) = self.layout.program.locals[local];
        format!(
            "LOCAL({}, {}, {length}ull, first + {lane})",
            c_type(stored_type(ty)),
            self.layout.local_word(local)
        )
    }

    /// The element at an index that is the same in all lanes.
    fn element(&self, memory: Memory, ty: Type, index: Operand) -> String {
        match memory {
            Memory::Local(local) => format!("{}[16ull * {}]", self.local(local, 0), scalar(index)),
            Memory::Buffer(buffer) => {
                let ty = ["", "u8", "u16"]
                    .get(self.layout.program.buffers[buffer].element_bytes)
                    .copied()
                    .unwrap_or(c_type(ty));
                format!("(({ty} *)words[{}])[{}]", self.layout.buffer_word(buffer), scalar(index))
            }
        }
    }

    /// A part of a local array's element whose index is the same in all lanes.
    fn local_part(&self, local: usize, index: Operand, part: usize) -> String {
        let ty = stored_type(self.layout.program.locals[local].0);
        let first = self.local(local, (part * self.layout.lanes) >> u32::from(ty.is_wide()));
        format!("(*({}x *)({first} + 16ull * {}))", c_type(ty), scalar(index))
    }

    /// A part of a value of this type, from a function such as `gather_u32` and what it takes for each 32-bit part.
    fn gather(&self, function: &str, ty: Type, part: usize, place: impl Fn(usize) -> String) -> String {
        match ty.is_wide() {
            true => format!("{function}({}, {}, {})", place(part / 2), self.mask(part / 2), part % 2),
            false => format!("{function}({}, {})", place(part), self.mask(part)),
        }
    }

    /// The array and the indices for a part of a gather or a scatter.
    fn places(&self, memory: Memory, index: Operand, part: usize) -> String {
        let index = self.facts.part(index, part);
        match memory {
            Memory::Buffer(buffer) => format!("(void *)words[{}], {index}", self.layout.buffer_word(buffer)),
            Memory::Local(local) => format!(
                "(void *){}, 16 * {index} + LANE_NUMBERS",
                self.local(local, part * self.layout.lanes)
            ),
        }
    }

    /// Whether the elements of neighbouring lanes may be neighbours.
    fn may_run(&self, memory: Memory, index: Operand) -> bool {
        let Memory::Buffer(buffer) = memory else { return false };
        let BufferDeclaration { element_bytes, width, .. } = self.layout.program.buffers[buffer];
        element_bytes >= 4 && width.is_none_or(|width| width == 1) && self.facts.follows_item(index)
    }

    fn look_up(&mut self, result: Operand, table: Table, index: Operand) {
        let known = self.tables.iter().position(|&it| it == (table, result.ty));
        let id = known.unwrap_or(self.tables.len());
        self.tables.extend(known.is_none().then_some((table, result.ty)));
        let (last, ty) = (table.len() - 1, c_type(result.ty));
        self.define(
            result,
            || format!("from_word_{ty}(table{id}[lesser_u32({}, {last})])", scalar(index)),
            |it, part| {
                let place = |part| {
                    format!("table{id}, lesser_u32x({}, splat_u32({last}))", it.facts.part(index, part))
                };
                it.gather(&format!("gather_{}", word_type(result.ty)), result.ty, part, place)
            },
        );
    }

    fn read_buffer(&mut self, result: Operand, buffer: usize, index: Operand) {
        let (memory, bits) = (Memory::Buffer(buffer), 8 * self.layout.program.buffers[buffer].element_bytes);
        let (element, how) = (
            self.element(memory, result.ty, index),
            if self.may_run(memory, index) { "run" } else { "gather" },
        );
        self.define(
            result,
            || element,
            |it, part| {
                it.gather(&format!("{how}_u{bits}"), result.ty, part, |part| it.places(memory, index, part))
            },
        );
    }

    fn read_local(&mut self, result: Operand, local: usize, index: Operand) {
        let (memory, gather) = (Memory::Local(local), format!("gather_{}", word_type(result.ty)));
        let element = self.element(memory, result.ty, index);
        self.define(
            result,
            || element,
            |it, part| match it.facts.is_varying(index) {
                true => it.gather(&gather, result.ty, part, |part| it.places(memory, index, part)),
                false => it.local_part(local, index, part),
            },
        );
    }

    fn write_local(&mut self, local: usize, index: Operand, value: Operand) {
        self.each_part(value.ty, |it, part| {
            let mask = Some(mask_for(value.ty, part, |part| it.mask(part)));
            assign(
                stored_type(value.ty),
                &it.local_part(local, index, part),
                &it.facts.stored_part(value, part),
                mask,
            )
        });
    }

    /// The one or two vectors that hold the lanes of a 32-bit part of a value, as words.
    fn words_of(&self, value: Operand, part: usize) -> [String; 2] {
        let parts = if value.ty.is_wide() { [2 * part, 2 * part + 1] } else { [part; 2] };
        parts.map(|part| format!("({}x){}", word_type(value.ty), self.facts.stored_part(value, part)))
    }

    fn scatter(&mut self, memory: Memory, index: Operand, value: Operand) {
        self.each_part(Type::U32, |it, part| {
            let (places, words) = (it.places(memory, index, part), it.words_of(value, part).join(", "));
            format!(
                "scatter_{}({places}, {}, {}, {words});",
                word_type(value.ty),
                it.mask(part),
                u8::from(it.may_run(memory, index))
            )
        });
    }

    fn deposit(&mut self, tally: usize, slot: Operand, amount: Operand) {
        let queue = format!("queue, queued, &words[{}]", self.layout.span_word(tally));
        if self.parts == 0 {
            let (item, slot, amount) = (self.home(ITEM, None), scalar(slot), scalar(amount));
            self.line(format!("queued = deposit_lane({queue}, {item}, {slot}, {amount});"));
        }
        let is_total = matches!(self.layout.program.tallies[tally].kind, Kind::Total { .. });
        let is_contended = u8::from(is_total || !self.facts.is_varying(slot));
        self.each_part(Type::U32, |it, part| {
            let ([slot, amount], items) =
                ([slot, amount].map(|value| it.facts.part(value, part)), it.home(ITEM, Some(2 * part)));
            format!(
                "queued = deposit_lanes({queue}, &{items}, {slot}, {amount}, {}, {is_contended});",
                it.mask(part)
            )
        });
    }

    fn record(&mut self, list: usize, fields: &[Operand]) {
        let push = |lane: &str, values: Vec<String>| {
            let item = format!("((u64 *)&{})[{lane}]", self.home(ITEM, None));
            let words = [item]
                .into_iter()
                .chain(values)
                .enumerate()
                .map(|(place, word)| format!("record[{place}] = {word};\n"));
            format!(
                "{{\nu64 *record = call->record(call, {list}, {});\n{}}}",
                fields.len() + 1,
                String::from_iter(words)
            )
        };
        let (lanes, mut text) = (self.layout.lanes, String::new());
        for part in 0..self.parts {
            let value = |&field: &Operand| match (self.words_of(field, part), field.ty.is_wide()) {
                ([low, high], true) => format!("(lane < LANES / 2 ? {low} : {high})[lane % (LANES / 2)]"),
                ([words, _], false) => format!("({words})[lane]"),
            };
            let push = push(&format!("{} + lane", part * lanes), fields.iter().map(value).collect());
            text += &format!("EACH_BIT(lane, to_bits({})) {push}\n", self.mask(part));
        }
        if self.parts == 0 {
            text = push(
                "0",
                fields.iter().map(|&it| format!("to_word_{}({})", c_type(it.ty), scalar(it))).collect(),
            );
        }
        self.line(text);
    }
}
