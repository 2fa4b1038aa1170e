//! Decides which values get a C++ variable and which are written out where they are used, and where each of the
//! author's variables is declared.

use asc_ir::{Inst, Kernel, Label, Op, Operand, ScalarOp, Value, Var};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The most operations in an expression that is written out once, and in one that is written out at several uses.
const MAX_NESTED: u32 = 12;
const MAX_REPEATED: u32 = 2;

/// How a value is used by the text. Positions number the operations in program order.
#[derive(Clone, Copy, Default)]
struct Uses {
    count: u32,
    /// The last point at which it is evaluated, counting a loop's later iterations.
    last: u32,
    /// Whether a loop that it is not defined in would evaluate it again and again.
    is_repeated: bool,
}

pub struct Plan<'a> {
    kernel: &'a Kernel,
    definitions: SecondaryMap<Value, Option<&'a Inst>>,
    positions: SecondaryMap<Value, u32>,
    sizes: SecondaryMap<Value, u32>,
    uses: SecondaryMap<Value, Uses>,
    inlined: EntitySet<Value>,
    /// The values that some store takes as they are.
    stored: EntitySet<Value>,
    /// What each value is first used as, which names it if the author did not.
    roles: SecondaryMap<Value, Option<&'static str>>,
    read_vars: EntitySet<Var>,
    /// The positions of each variable's stores, in order, with the element if it is known.
    stores: SecondaryMap<Var, Vec<(u32, Option<i128>)>>,
    loop_ends: SecondaryMap<Label, u32>,
    /// For each variable, the statements that enclose its first mention, as deep as they enclose every mention.
    scopes: SecondaryMap<Var, Option<SmallVec<[Step; 4]>>>,
    declarations: FxHashMap<*const Inst, SmallVec<[Var; 2]>>,
}

/// A statement, and the region that it stands in.
#[derive(Clone, Copy)]
struct Step {
    region: *const Inst,
    statement: *const Inst,
}

/// The operands that the text mentions: a C++ tensor does not know its length, and a check prints nothing.
fn mentioned(inst: &Inst) -> &[Operand] {
    match inst.op {
        Op::Slice => &inst.args[..2],
        Op::Check(_) => &inst.args[..1],
        _ => &inst.args,
    }
}

/// The position of an operand whose purpose has a name, and that name.
fn role_in(inst: &Inst) -> Option<(usize, &'static str)> {
    Some(match inst.op {
        Op::Slice => (1, "offset"),
        Op::For { .. } => (1, "end"),
        Op::If | Op::Select => (0, "condition"),
        Op::Load(_) | Op::Pick => (0, "index"),
        Op::Store(_) => (1, "index"),
        _ => return None,
    })
}

/// Whether it is a slice from the start, and so in C++ the tensor itself.
pub fn is_alias(inst: &Inst) -> bool {
    inst.op == Op::Slice && inst.args[1].as_int() == Some(0)
}

impl<'a> Plan<'a> {
    pub fn of(kernel: &'a Kernel) -> Self {
        let values = kernel.values.len();
        let (inlined, stored, roles, read_vars, stores, loop_ends, scopes, declarations) = Default::default();
        let (definitions, positions) = (SecondaryMap::with_capacity(values), SecondaryMap::with_capacity(values));
        let (sizes, uses) = (SecondaryMap::with_capacity(values), SecondaryMap::with_capacity(values));
        let mut plan = Self {
            kernel,
            definitions,
            positions,
            sizes,
            uses,
            inlined,
            stored,
            roles,
            read_vars,
            stores,
            loop_ends,
            scopes,
            declarations,
        };
        let mut end = 0;
        plan.number(&kernel.body, &mut Vec::new(), &mut end);
        // A variable that only holds a length is never read by the text, and neither are its stores' operands.
        loop {
            let known = plan.read_vars.iter().count();
            plan.uses.clear();
            plan.inlined.clear();
            plan.count_uses(&kernel.body, &mut Vec::new(), &mut end.clone());
            if plan.read_vars.iter().count() == known {
                break;
            }
        }
        for (var, scope) in plan.scopes.iter().filter(|(var, _)| plan.read_vars.contains(*var)) {
            let first = scope.as_ref().and_then(|path| path.last()).expect("it is mentioned");
            plan.declarations.entry(first.statement).or_default().push(var);
        }
        plan
    }

    fn number(&mut self, region: &'a [Inst], path: &mut Vec<Step>, position: &mut u32) {
        for inst in region {
            *position += 1;
            path.push(Step { region: region.as_ptr(), statement: inst });
            for &result in &inst.results {
                (self.definitions[result], self.positions[result]) = (Some(inst), *position);
                self.sizes[result] = self.size_of(inst);
            }
            if let Some((position, role)) = role_in(inst)
                && let Some(value) = inst.args.get(position).and_then(|arg| arg.as_value())
            {
                self.roles[value].get_or_insert(role);
            }
            if let Op::Load(var) | Op::Store(var) = inst.op {
                let scope = self.scopes[var].get_or_insert_with(|| path[..].into());
                scope.truncate(scope.iter().zip(&*path).take_while(|(a, b)| a.region == b.region).count());
            }
            if let Op::Store(var) = inst.op {
                self.stored.extend(inst.args[0].as_value());
                self.stores[var].push((*position, inst.args.get(1).and_then(|index| index.as_int())));
            }
            inst.regions.iter().for_each(|inner| self.number(inner, path, position));
            inst.loop_label().inspect(|&label| self.loop_ends[label] = *position);
            path.pop();
        }
    }

    /// How many operations it comes to if its unnamed operands are written out in it.
    fn size_of(&self, inst: &Inst) -> u32 {
        let own = match inst.op {
            _ if is_alias(inst) => 0,
            Op::Load(_) => 0,
            _ if inst.is_pure() => 1,
            _ => return 0,
        };
        let nested = mentioned(inst)
            .iter()
            .filter_map(|arg| arg.as_value())
            .filter(|&arg| !self.kernel.values[arg].is_named_by_author);
        nested.map(|arg| self.sizes[arg]).filter(|&size| size <= MAX_NESTED).sum::<u32>() + own
    }

    /// Walks backwards, so that it has seen every use of a value when it decides about it. Says whether anything is written.
    fn count_uses(&mut self, region: &[Inst], loops: &mut Vec<(u32, u32)>, position: &mut u32) -> bool {
        let mut any = false;
        for inst in region.iter().rev() {
            let outer = loops.len();
            if let Some(label) = inst.loop_label() {
                let mut first = *position;
                asc_ir::walk(&inst.regions[0], &mut |_| first -= 1);
                loops.push((first, self.loop_ends[label]));
            }
            let has_contents =
                inst.regions.iter().rev().fold(false, |any, inner| self.count_uses(inner, loops, position) | any);
            let mut here = Uses { count: 1, last: *position, is_repeated: false };
            *position -= 1;
            if has_contents || self.is_written_itself(inst) {
                if let Op::Load(var) = inst.op {
                    self.read_vars.insert(var);
                }
                if self.can_inline(inst) {
                    self.inlined.insert(inst.results[0]);
                    here = self.uses[inst.results[0]];
                } else {
                    any = true;
                }
                // A counted loop's header runs for each iteration, so its operands count as used inside.
                for value in mentioned(inst).iter().filter_map(|arg| arg.as_value()) {
                    let entered = loops.iter().find(|(first, _)| *first > self.positions[value]);
                    let uses = &mut self.uses[value];
                    *uses = Uses {
                        count: uses.count.saturating_add(here.count),
                        last: uses.last.max(here.last).max(entered.map_or(0, |(_, end)| end + 1)),
                        is_repeated: uses.is_repeated || here.is_repeated || entered.is_some(),
                    };
                }
            }
            loops.truncate(outer);
        }
        any
    }

    fn is_written_itself(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::If | Op::For { .. } => false,
            Op::Store(var) => self.read_vars.contains(var),
            Op::Load(_) | Op::Alloc(_) => self.is_used(inst.results[0]),
            _ => !inst.is_pure() || self.is_used(inst.results[0]),
        }
    }

    fn can_inline(&self, inst: &Inst) -> bool {
        let Some(&value) = inst.results.first() else { return false };
        let (info, uses, size) = (&self.kernel.values[value], self.uses[value], self.sizes[value]);
        match inst.op {
            Op::Load(var) => {
                let element = inst.args.first().and_then(|index| index.as_int());
                let stores = &self.stores[var];
                let later = &stores[stores.partition_point(|&(position, _)| position < self.positions[value])..];
                let mut between = later.iter().take_while(|&&(position, _)| position < uses.last);
                let is_own_name =
                    !info.is_named_by_author || info.name == self.kernel.vars[var].name || inst.args.is_empty();
                is_own_name && between.all(|&(_, stored)| stored.zip(element).is_some_and(|(a, b)| a != b))
            }
            _ if is_alias(inst) => true,
            // Within one expression, C++ may fuse a product and a sum, and round once where Rust rounds twice.
            Op::Scalar(ScalarOp::Mul) if info.ty.dtype().is_float() => false,
            Op::Pick => false,
            Op::Alloc(_) => uses.count == 1 && self.stored.contains(value),
            _ if !inst.is_pure() || info.is_named_by_author => false,
            // A test reads best where it is made, and costs no more there than a stored `bool`.
            Op::Scalar(op) if op.is_comparison() && uses.count == 1 => true,
            _ if uses.count == 1 => size <= if uses.is_repeated { MAX_REPEATED } else { MAX_NESTED },
            // A name from a tile function is worth a line only if it saves repeating a computation.
            _ => size <= MAX_REPEATED && (info.name.is_none() || size == 0 || inst.op == Op::Reinterpret),
        }
    }

    /// A name for a scalar that has none.
    pub fn role(&self, value: Value) -> &'static str {
        self.roles[value].unwrap_or("value")
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.uses[value].count > 0
    }

    /// The operation to write in place of `value`, if it has no variable.
    pub fn inlined(&self, value: Value) -> Option<&'a Inst> {
        self.definitions[value].filter(|_| self.inlined.contains(value))
    }

    /// Whether it becomes a statement.
    pub fn is_written(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::If | Op::For { .. } => inst.regions.iter().flatten().any(|inner| self.is_written(inner)),
            _ => {
                self.is_written_itself(inst) && !inst.results.first().is_some_and(|&value| self.inlined.contains(value))
            }
        }
    }

    /// The variables to declare at this statement.
    pub fn declarations(&self, inst: &Inst) -> &[Var] {
        self.declarations.get(&std::ptr::from_ref(inst)).map_or(&[], |vars| vars)
    }
}
