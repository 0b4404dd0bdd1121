//! A section of a program as a C function, for one lane or for a group of lanes under a mask.
//!
//! Each scope that diverges is a *region* with a mask of its own, `m3`, and a label at its end, `end3`. Lanes that break,
//! finish or fail are taken out of the masks at once. The code jumps to the end of a region that has no lanes left, so
//! that a statement always has a lane to run for.

use super::facts::Facts;
use super::source::Layout;
use super::values::{c_type, mask_for, scalar, scalar_expression, stored_type};
use crate::ir::{Block, Operand, Statement, Table, Type, walk};
use std::collections::BTreeSet;

/// A side of a branch with no more statements than this runs without asking whether any lane takes it.
const MOST_UNGUARDED: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::cpu) enum Section {
    Start,
    Step,
    End,
}

/// A scope around the statement that is being printed.
#[derive(Clone, Copy)]
struct Open {
    scope: usize,
    is_loop: bool,
    is_region: bool,
}

pub(super) struct Printer<'p> {
    pub layout: &'p Layout<'p>,
    pub facts: Facts,
    pub tables: &'p mut Vec<(Table, Type)>,
    section: Section,
    /// The parts of a 32-bit value, or 0 for one lane.
    pub parts: usize,
    /// The kept variables that the function holds in C variables. It uses the others where the machine has them.
    cached: BTreeSet<usize>,
    open: Vec<Open>,
    scopes: usize,
    text: String,
}

impl<'p> Printer<'p> {
    /// The body of the function. With 0 `parts` it is for one lane.
    pub(super) fn print(
        layout: &'p Layout<'p>,
        tables: &'p mut Vec<(Table, Type)>,
        (section, block): (Section, &Block),
        parts: usize,
    ) -> String {
        let facts = Facts::of(block, &layout.kept, parts > 0);
        let is_cached = |&(variable, in_loop): &_| layout.kept.contains(&variable) && (in_loop || parts == 0);
        let cached = facts.variables().filter(is_cached).map(|it| it.0).collect();
        let open = vec![Open { scope: 0, is_loop: false, is_region: parts > 0 }];
        let mut printer =
            Self { layout, facts, tables, section, parts, cached, open, scopes: 1, text: String::new() };
        printer.line("u64 queued = call->queued;");
        printer.declare_variables();
        if parts == 0 {
            printer.lane(block)
        } else {
            printer.group(block)
        }
        printer.text
    }

    /// Gives twice the steps taken, and 1 more if the lane has reached the end of the last.
    fn lane(&mut self, block: &Block) {
        self.line("u64 steps = 0, is_running = 0;\ndo {\nsteps++;");
        self.make_room(block);
        self.block(block);
        self.line(if self.section == Section::Step {
            "} while (steps < most && !*call->interrupt);"
        } else {
            "} while (0);"
        });
        self.line("is_running = 1;\nend0:");
        for variable in self.cached.clone() {
            self.line(format!("{} = v{variable};", self.home(variable, None)));
        }
        self.line("call->queued = queued;\nreturn 2 * steps + is_running;");
    }

    /// Gives the lanes that have reached the end.
    fn group(&mut self, block: &Block) {
        let lanes = self.layout.lanes;
        self.each_part(Type::Bool, |_, part| {
            format!("booleanx m0_{part} = from_bits(lanes >> {});", part * lanes)
        });
        self.make_room(block);
        self.line("{");
        self.block(block);
        self.line("}\nend0:");
        for variable in self.cached.clone() {
            let (ty, entered) = (self.layout.program.variables[variable], |part| {
                format!("from_bits(lanes >> {})", part * lanes)
            });
            self.each_part(ty, |printer, part| {
                let mask = mask_for(ty, part, entered);
                assign(
                    stored_type(ty),
                    &printer.home(variable, Some(part)),
                    &format!("v{variable}_{part}"),
                    Some(mask),
                )
            });
        }
        let bits =
            Vec::from_iter((0..self.parts).map(|part| format!("to_bits(m0_{part}) << {}", part * lanes)));
        self.line(format!("call->queued = queued;\nreturn {};", bits.join(" | ")));
    }

    fn declare_variables(&mut self) {
        for (variable, _) in Vec::from_iter(self.facts.variables()) {
            let (ty, is_cached) =
                (stored_type(self.layout.program.variables[variable]), self.cached.contains(&variable));
            let first =
                |printer: &Self, part| if is_cached { printer.home(variable, part) } else { "{0}".into() };
            if !self.facts.is_varying_variable(variable) {
                self.line(format!("{} v{variable} = {};", c_type(ty), first(self, None)));
            } else if is_cached || !self.layout.kept.contains(&variable) {
                self.each_part(ty, |it, part| {
                    format!("{}x v{variable}_{part} = {};", c_type(ty), first(it, Some(part)))
                });
            }
        }
    }

    pub(super) fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    /// Prints a line for each part of a value of this type.
    pub(super) fn each_part(&mut self, ty: Type, line: impl Fn(&Self, usize) -> String) {
        for part in 0..self.parts << u32::from(ty.is_wide()) {
            self.line(line(self, part));
        }
    }

    /// The machine's place for a kept variable: for the one lane, or for a part.
    pub(super) fn home(&self, variable: usize, part: Option<usize>) -> String {
        let (ty, offset) =
            (stored_type(self.layout.program.variables[variable]), self.layout.offset(variable));
        let (bytes, vector) = (if ty.is_wide() { 8 } else { 4 }, if part.is_some() { "x" } else { "" });
        let offset = offset + part.unwrap_or(0) * 4 * self.layout.lanes;
        format!("VARIABLE({}{vector}, {bytes}, {offset})", c_type(ty))
    }

    fn variable(&self, variable: usize, part: usize) -> String {
        match self.layout.kept.contains(&variable) && !self.cached.contains(&variable) {
            true => self.home(variable, Some(part)),
            false => format!("v{variable}_{part}"),
        }
    }

    /// The regions around the statement, from the outermost.
    fn regions(&self) -> Vec<usize> {
        self.open.iter().filter(|open| open.is_region).map(|open| open.scope).collect()
    }

    /// A part of the mask of the lanes that run the statement.
    pub(super) fn mask(&self, part: usize) -> String {
        format!("m{}_{part}", self.regions().last().expect("the section is one"))
    }

    /// A condition that holds if a mask has a lane.
    fn any(&self, mask: &str) -> String {
        let parts = (0..self.parts).map(|part| format!("{mask}_{part}"));
        format!(
            "to_bits({})",
            parts.reduce(|all, part| format!("bit_or_booleanx({all}, {part})")).unwrap_or_default()
        )
    }

    /// Defines a value from what memory holds: as one C expression, or one for each part.
    pub(super) fn define(
        &mut self,
        result: Operand,
        whole: impl FnOnce() -> String,
        part: impl Fn(&Self, usize) -> String,
    ) {
        let (ty, name) = (c_type(result.ty), scalar(result));
        match (self.facts.is_varying(result), result.ty) {
            (false, _) => self.line(format!("const {ty} {name} = {};", whole())),
            (true, Type::Bool) => self.each_part(result.ty, |printer, index| {
                format!("const booleanx {name}_{index} = ne_u32x({}, splat_u32(0));", part(printer, index))
            }),
            (true, _) => self.each_part(result.ty, |it, index| {
                format!("const {ty}x {name}_{index} = ({ty}x){};", part(it, index))
            }),
        }
    }

    /// Leaves room in the queue for a pass over a block.
    fn make_room(&mut self, block: &Block) {
        let mut deposits = false;
        walk(block, &mut |statement| deposits |= matches!(statement, Statement::Deposit { .. }));
        if deposits {
            self.line("MAKE_ROOM;");
        }
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    /// Prints the next scope. Its label has to follow.
    fn scope(&mut self, is_loop: bool, print: impl FnOnce(&mut Self)) {
        self.open.push(Open { scope: self.scopes, is_loop, is_region: self.facts.diverges(self.scopes) });
        self.scopes += 1;
        print(self);
        self.open.pop();
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Compute { result, expression } if self.facts.is_varying(result) => {
                self.each_part(result.ty, |it, part| {
                    let value = it.facts.vector_expression(expression, part);
                    format!("const {}x {}_{part} = {value};", c_type(result.ty), scalar(result))
                });
            }
            Statement::Compute { result, expression } => {
                self.line(format!(
                    "const {} {} = {};",
                    c_type(result.ty),
                    scalar(result),
                    scalar_expression(expression)
                ));
            }
            Statement::Load { result, variable } => {
                self.define(result, || format!("v{variable}"), |it, part| it.variable(variable, part));
            }
            Statement::Store { variable, value } => self.store(variable, value),
            Statement::Check { index, limit, site } => self.check(index, limit, site),
            Statement::If { condition, ref then, ref otherwise } => self.branch(condition, then, otherwise),
            Statement::Loop { ref body, site, .. } => self.repeat(body, site),
            Statement::Break => {
                self.leave(self.open.iter().rposition(|open| open.is_loop).expect("it is in a loop"))
            }
            Statement::Finish => self.leave(0),
            _ => self.access_memory(statement),
        }
    }

    fn store(&mut self, variable: usize, value: Operand) {
        if !self.facts.is_varying_variable(variable) {
            return self.line(format!("v{variable} = {};", scalar(value)));
        }
        // Beside the lanes of a step are only idle ones, and finished ones that wait for the end. Beside those of the
        // start and the end are lanes in mid-history.
        let is_shared = match self.section {
            Section::Step => self.layout.read_at_end.contains(&variable),
            _ => self.layout.kept.contains(&variable) && !self.cached.contains(&variable),
        };
        let is_masked = is_shared || self.facts.needs_mask(variable, self.open[self.open.len() - 1].scope);
        self.each_part(value.ty, |it, part| {
            let mask = is_masked.then(|| mask_for(value.ty, part, |part| it.mask(part)));
            assign(
                stored_type(value.ty),
                &it.variable(variable, part),
                &it.facts.stored_part(value, part),
                mask,
            )
        });
    }

    fn check(&mut self, index: Operand, limit: Operand, site: usize) {
        if !self.facts.is_varying(index) {
            return self.fail_all(&format!("{} >= {}", scalar(index), scalar(limit)), site, &scalar(index));
        }
        self.line("{");
        self.each_part(Type::Bool, |it, part| {
            let [index, limit] = [index, limit].map(|operand| it.facts.part(operand, part));
            format!(
                "const booleanx bad_{part} = without_booleanx({}, lt_u32x({index}, {limit}));",
                it.mask(part)
            )
        });
        self.line(format!("if (RARE({})) {{", self.any("bad")));
        self.each_part(Type::Bool, |it, part| {
            format!(
                "fail_lanes(call, first + {}, {site}, {}, bad_{part});",
                part * it.layout.lanes,
                it.facts.part(index, part)
            )
        });
        self.remove("bad", &self.regions());
        self.line("}\n}");
    }

    /// Makes all lanes that run the statement fail, if a condition holds.
    fn fail_all(&mut self, condition: &str, site: usize, index: &str) {
        self.line(format!("if (RARE({condition})) {{"));
        if self.parts == 0 {
            self.line(format!("fail_lane(call, first, {site}, {index});"));
        }
        self.each_part(Type::Bool, |it, part| {
            format!(
                "fail_lanes(call, first + {}, {site}, splat_u32({index}), {});",
                part * it.layout.lanes,
                it.mask(part)
            )
        });
        self.leave(0);
        self.line("}");
    }

    /// Takes the lanes of a mask out of some regions, and goes to the end of the outermost that is left without lanes.
    fn remove(&mut self, mask: &str, regions: &[usize]) {
        for region in regions {
            self.each_part(Type::Bool, |_, part| {
                format!("m{region}_{part} = without_booleanx(m{region}_{part}, {mask}_{part});")
            });
        }
        for region in regions {
            self.line(format!("if (!{}) goto end{region};", self.any(&format!("m{region}"))));
        }
    }

    /// The lanes that run the statement go to the end of the open scope at this depth.
    fn leave(&mut self, depth: usize) {
        let left =
            Vec::from_iter(self.open[depth..].iter().filter(|open| open.is_region).map(|open| open.scope));
        let Some((&own, outer)) = left.split_last() else {
            return self.line(format!("goto end{};", self.open[depth].scope));
        };
        self.remove(&format!("m{own}"), outer);
        self.each_part(Type::Bool, |_, part| format!("m{own}_{part} = from_bits(0);"));
        self.line(format!("goto end{own};"));
    }

    fn branch(&mut self, condition: Operand, then: &Block, otherwise: &Block) {
        for (side, keep, sign) in [(then, "bit_and", ""), (otherwise, "without", "!")] {
            let scope = self.scopes;
            if side.is_empty() {
                self.scopes += 1;
                continue;
            } else if !self.facts.diverges(scope) {
                self.line(format!("if ({sign}{}) {{", scalar(condition)));
            } else {
                self.each_part(Type::Bool, |it, part| {
                    format!(
                        "booleanx m{scope}_{part} = {keep}_booleanx({}, {});",
                        it.mask(part),
                        it.facts.part(condition, part)
                    )
                });
                let guard = format!("if ({}) {{", self.any(&format!("m{scope}")));
                self.line(if self.can_run_without_lanes(side) { "{" } else { &guard });
            }
            self.scope(false, |printer| printer.block(side));
            self.line(format!("}}\nend{scope}:;"));
        }
    }

    /// Whether a block is short, and does nothing where its mask has no lane.
    fn can_run_without_lanes(&self, block: &Block) -> bool {
        let mut cost = 0;
        walk(block, &mut |statement| {
            cost += match statement {
                Statement::Compute { .. }
                | Statement::Load { .. }
                | Statement::Store { .. }
                | Statement::If { .. } => 1,
                Statement::Break | Statement::Finish => 1,
                _ => MOST_UNGUARDED + 1,
            }
        });
        cost <= MOST_UNGUARDED
    }

    fn repeat(&mut self, body: &Block, site: Option<usize>) {
        let scope = self.scopes;
        if self.facts.diverges(scope) {
            self.each_part(Type::Bool, |it, part| format!("booleanx m{scope}_{part} = {};", it.mask(part)));
        }
        self.line("for (u32 passes = 1;; passes++) {\nif (RARE(*call->interrupt)) goto end0;");
        self.scope(true, |printer| {
            printer.make_room(body);
            printer.block(body);
            if let Some(site) = site {
                printer.fail_all(
                    &format!("passes == words[{}]", printer.layout.step_limit_word()),
                    site,
                    "0",
                );
            }
        });
        self.line(format!("}}\nend{scope}:;"));
    }
}

/// Sets a vector, or only the lanes of a mask.
pub(super) fn assign(ty: Type, place: &str, value: &str, mask: Option<String>) -> String {
    match mask {
        Some(mask) => format!("{place} = choose_{}x({value}, {place}, {mask});", c_type(ty)),
        None => format!("{place} = {value};"),
    }
}
