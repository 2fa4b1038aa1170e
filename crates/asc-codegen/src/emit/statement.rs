//! Statements and control flow.

use asc_ir::{Dtype, Event, Inst, Label, Op, Operand, ScalarOp, Site, Value, Var};

use super::helpers::Helper;
use super::{Emitter, event_name, text, type_name};

/// An inlined call gets a comment with its name if it comes to this many instructions.
const COMMENTED_CALL: usize = 2;

impl<'a> Emitter<'a> {
    /// `depth` is how many calls deep the statement that owns the region is.
    pub(super) fn region(&mut self, region: &'a [Inst], depth: usize) {
        let statements = self.statements(region);
        self.block(&statements, depth);
    }

    fn statements(&self, region: &'a [Inst]) -> Vec<&'a Inst> {
        region.iter().filter(|inst| self.plan.is_written(inst) || !self.plan.declarations(inst).is_empty()).collect()
    }

    fn block(&mut self, statements: &[&'a Inst], depth: usize) {
        let outer = self.names.enter();
        let calls: Vec<_> = statements.iter().map(|inst| self.inlined_call(inst.site, depth)).collect();
        let mut rest = statements;
        for call in calls.chunk_by(|a, b| a.map(|(site, _)| site) == b.map(|(site, _)| site)) {
            let group = rest.split_off(..call.len()).expect("there is a call for each statement");
            let mut size = 0;
            group.iter().for_each(|&inst| {
                asc_ir::walk(std::slice::from_ref(inst), &mut |inner| {
                    size += usize::from(matches!(inner.op, Op::Call(_)))
                })
            });
            let name = call[0].map(|(_, name)| name).filter(|_| size >= COMMENTED_CALL);
            if let Some(name) = name {
                self.text.blank();
                self.text.line(&text::comment(name));
            }
            self.sequence(group);
            name.inspect(|_| self.text.blank());
        }
        self.names.leave(outer);
    }

    /// The call, made `depth` calls deep, inside which `site` lies, and the function that it calls.
    fn inlined_call(&self, site: Site, depth: usize) -> Option<(Site, &'a str)> {
        let chain: smallvec::SmallVec<[Site; 8]> = self.kernel.call_chain(site).collect();
        let callee = chain.len().checked_sub(depth + 2)?;
        Some((chain[callee + 1], &self.kernel.sites[chain[callee]].frame.function))
    }

    fn depth_of(&self, inst: &Inst) -> usize {
        self.kernel.call_chain(inst.site).count() - 1
    }

    fn sequence(&mut self, mut statements: &[&'a Inst]) {
        while let Some(&inst) = statements.first() {
            self.attribute_to(inst.site);
            let mut initialisers = 0;
            for var in self.plan.declarations(inst).to_vec() {
                initialisers = initialisers.max(self.declare(var, statements));
            }
            if initialisers == 0 && self.plan.is_written(inst) {
                self.statement(inst);
            }
            statements = &statements[initialisers.max(1)..];
        }
    }

    /// Declares a variable. Returns how many of the statements that follow became its initialiser.
    fn declare(&mut self, var: Var, following: &[&Inst]) -> usize {
        let info = &self.kernel.vars[var];
        let len = info.len.unwrap_or(1) as usize;
        let sets_element = |(position, inst): (usize, &&Inst)| {
            inst.op == Op::Store(var) && inst.args.get(1).is_none_or(|index| index.as_int() == Some(position as i128))
        };
        let stores = following.get(..len).filter(|stores| stores.iter().enumerate().all(sets_element)).unwrap_or(&[]);
        let values: Vec<_> = stores.iter().map(|store| self.loose(store.args[0]).text).collect();
        let (ty, name) = (type_name(info.ty), self.names.declare_var(var, info.name.as_deref().unwrap_or("result")));
        self.text.line(&match (info.len, &values[..]) {
            (Some(len), []) if info.ty.is_view() => format!("{ty} {name}[{len}];"),
            (Some(len), values) if values.iter().all(|value| value == "0") => format!("{ty} {name}[{len}] = {{}};"),
            (Some(len), values) => format!("{ty} {name}[{len}] = {{{}}};", values.join(", ")),
            (None, [value]) => format!("{ty} {name} = {value};"),
            (None, _) if info.ty.is_view() => format!("{ty} {name};"),
            (None, _) => format!("{ty} {name}{{}};"),
        });
        stores.len()
    }

    pub(super) fn define(&mut self, value: Value, fallback: &str, initialiser: &str) {
        let info = &self.kernel.values[value];
        let name = self.names.declare_value(value, info.name.as_deref().unwrap_or(fallback));
        self.text.line(&format!(
            "{}{} {name} = {initialiser};",
            if info.ty.is_view() { "" } else { "const " },
            type_name(info.ty)
        ));
    }

    fn statement(&mut self, inst: &'a Inst) {
        match &inst.op {
            &Op::Call(call) => self.instruction(inst, call),
            &Op::Store(var) => self.store(var, inst),
            Op::Pick => self.pick(inst),
            Op::If => {
                let condition = self.exact(inst.args[0]).text;
                self.text.open(&format!("if ({condition})"));
                self.branch(inst);
            }
            Op::For { .. } => self.counted_loop(inst),
            &Op::Loop(label) => self.endless_loop(label, inst),
            Op::Break(_) => self.text.line("break;"),
            Op::Continue(_) => self.text.line("continue;"),
            Op::Return => self.text.line("return;"),
            Op::Print(pieces) => self.print(pieces, &inst.args, ""),
            Op::Panic(pieces) => {
                self.print(pieces, &inst.args, "\\n");
                self.text.line("Trap();");
            }
            Op::Check(_) | Op::Guard => {
                let fails = self.negated(inst.args[0]).text;
                self.text.line(&format!("if ({fails}) Trap();"));
            }
            &Op::SetFlag(event, _) => self.flag("SetFlag", event, inst.args[0]),
            &Op::WaitFlag(event, _) => self.flag("WaitFlag", event, inst.args[0]),
            Op::Barrier(pipe) => self.text.line(&format!("PipeBarrier<PIPE_{pipe}>();")),
            op => {
                let fallback = match *op {
                    Op::Load(var) => format!("old_{}", self.kernel.vars[var].name.as_deref().unwrap_or("result")),
                    Op::Alloc(buffer) => self.kernel.buffers[buffer].name.to_string(),
                    Op::Scalar(ScalarOp::Mul) if self.kernel.values[inst.results[0]].ty.dtype().is_float() => {
                        "product".into()
                    }
                    _ if self.kernel.values[inst.results[0]].ty.is_view() => "view".into(),
                    _ => self.plan.role(inst.results[0]).into(),
                };
                let value = self.expression(inst).text;
                self.define(inst.results[0], &fallback, &value);
            }
        }
    }

    fn flag(&mut self, function: &str, event: Event, id: Operand) {
        let index =
            if self.kernel.event_ids[&event] > 1 { format!("[{}]", self.loose(id).text) } else { String::new() };
        self.text.line(&format!("{function}<HardEvent::{event}>({}{index});", event_name(event)));
    }

    fn store(&mut self, var: Var, inst: &Inst) {
        let (target, value) = (self.element(var, inst.args.get(1)), self.promoted(inst.args[0]).text);
        // `x = x + y` reads better as `x += y`, where the operator is the outermost one.
        let operation = inst.args[0]
            .as_value()
            .and_then(|value| self.plan.inlined(value))
            .filter(|operation| operation.args.len() == 2);
        let compound = operation.filter(|operation| matches!(operation.op, Op::Scalar(_))).and_then(|operation| {
            let (symbol, rest) = value.strip_prefix(&target)?.strip_prefix(' ')?.split_once(' ')?;
            let right = match symbol {
                "<<" | ">>" | "/" | "%" => rest.to_owned(),
                "+" | "-" | "*" | "&" | "|" | "^" => self.promoted(operation.args[1]).text,
                _ => return None,
            };
            (self.exact(operation.args[0]).text == target).then(|| format!("{target} {symbol}= {right};"))
        });
        // An element at a run-time index is assigned even to itself, or nothing might use the index.
        if target != value || inst.args.get(1).is_some_and(|index| index.as_value().is_some()) {
            self.text.line(&compound.unwrap_or_else(|| format!("{target} = {value};")));
        }
    }

    fn pick(&mut self, inst: &Inst) {
        let values: Vec<_> = inst.args[1..].iter().map(|&choice| self.loose(choice).text).collect();
        let (ty, table) = (type_name(self.kernel.values[inst.results[0]].ty), self.names.declare("table"));
        self.text.line(&format!("const {ty} {table}[{}] = {{{}}};", values.len(), values.join(", ")));
        let index = self.index(inst.args[0], values.len());
        self.define(inst.results[0], "element", &format!("{table}[{index}]"));
    }

    /// The rest of an `if` whose heading is written.
    fn branch(&mut self, inst: &'a Inst) {
        self.region(&inst.regions[0], self.depth_of(inst));
        match self.statements(&inst.regions[1])[..] {
            [] => {}
            [next] if next.op == Op::If && self.plan.declarations(next).is_empty() => {
                let condition = self.exact(next.args[0]).text;
                self.text.reopen(&format!("else if ({condition})"));
                return self.branch(next);
            }
            ref otherwise => {
                self.text.reopen("else");
                self.block(otherwise, self.depth_of(inst));
            }
        }
        self.text.close("}");
    }

    fn counted_loop(&mut self, inst: &'a Inst) {
        let (counter, outer) = (inst.results[0], self.names.enter());
        let (info, [start, end, step]) = (&self.kernel.values[counter], [0, 1, 2].map(|position| inst.args[position]));
        let (first, limit) = (self.loose(start).text, self.loose(end).comparand());
        let name = self.names.declare_value(counter, info.name.as_deref().unwrap_or("i"));
        let may_overflow = self.ranges.get(end).most - 1 + self.ranges.get(step).most > info.ty.dtype().limits().1;
        let advance = match step.as_int() {
            Some(1) => format!("++{name}"),
            _ if may_overflow => format!(
                "{name} = {}",
                self.call_helper(Helper::NextStep, info.ty.dtype(), &[counter.into(), step, end]).text
            ),
            _ => format!("{name} += {}", self.loose(step).text),
        };
        self.text.open(&format!("for ({} {name} = {first}; {name} < {limit}; {advance})", type_name(info.ty)));
        self.region(&inst.regions[0], self.depth_of(inst));
        self.text.close("}");
        self.names.leave(outer);
    }

    fn endless_loop(&mut self, label: Label, inst: &'a Inst) {
        let statements = self.statements(&inst.regions[0]);
        let only_breaks = |test: &'a Inst| {
            let arms = [0, 1].map(|arm| self.statements(&test.regions[arm]));
            matches!(&arms.each_ref().map(Vec::as_slice), [[exit], []] if exit.op == Op::Break(label))
                && self.plan.declarations(test).is_empty()
        };
        let (heading, body, ending) = match &statements[..] {
            [body @ .., last]
                if last.op == Op::Break(label) && !inst.any(&mut |inner| inner.op == Op::Continue(label)) =>
            {
                ("do".to_owned(), body, "} while (false);")
            }
            [test, body @ ..] if test.op == Op::If && only_breaks(test) => {
                (format!("while ({})", self.negated(test.args[0]).text), body, "}")
            }
            body => ("while (true)".to_owned(), body, "}"),
        };
        self.text.open(&heading);
        self.block(body, self.depth_of(inst));
        self.text.close(ending);
    }

    fn print(&mut self, pieces: &[String], values: &[Operand], ending: &str) {
        let (mut format, mut args) = (text::format_literal(&pieces[0]), String::new());
        for (&value, piece) in values.iter().zip(&pieces[1..]) {
            let dtype = self.kernel.type_of(value).dtype();
            let (specifier, argument) = match dtype {
                Dtype::Bool => ("%s", format!("{} ? \"true\" : \"false\"", self.exact(value).bracketed())),
                Dtype::F32 => ("%f", self.exact(value).text),
                Dtype::F16 | Dtype::BF16 => ("%f", self.cast(value, dtype, Dtype::F32).text),
                Dtype::I64 => ("%ld", self.exact(value).text),
                Dtype::U64 => ("%lu", self.exact(value).text),
                _ => (if dtype.is_signed() { "%d" } else { "%u" }, self.exact(value).text),
            };
            format.extend([specifier, &text::format_literal(piece)]);
            args.extend([", ", &argument]);
        }
        self.text.line(&format!("AscendC::printf(\"{format}{ending}\"{args});"));
    }
}
