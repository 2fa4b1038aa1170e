//! What a load is known to give.
//!
//! A variable that really changes across branches or iterations keeps its loads, so that the C++ mentions it by name.

use asc_ir::{Inst, Kernel, Op, Operand, Region, Value, ValueInfo, Var};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default, PartialEq)]
enum Only<T> {
    #[default]
    Nothing,
    Just(T),
    Several,
}

impl<T: Copy + PartialEq> Only<T> {
    /// Says whether that changed anything.
    fn include(&mut self, other: Self) -> bool {
        let before = *self;
        *self = match (before, other) {
            (only, Self::Nothing) | (Self::Nothing, only) => only,
            (a, b) if a == b => a,
            _ => Self::Several,
        };
        *self != before
    }
}

#[derive(Default)]
pub struct Variables {
    /// What each variable ever holds, counting copies between variables, as a swap makes, as nothing new.
    contents: SecondaryMap<Var, Only<Operand>>,
    /// Which regions store to it.
    regions: SecondaryMap<Var, Only<u32>>,
    /// What each element is known to hold at this point of the walk.
    present: SecondaryMap<Var, FxHashMap<i128, Operand>>,
    learned: Vec<(Var, i128)>,
}

/// The element that an access names, unless that is chosen at run time.
fn element(index: &[Operand]) -> Option<i128> {
    index.first().map_or(Some(0), |index| index.as_int())
}

impl Variables {
    pub fn of(kernel: &Kernel, body: &[Inst]) -> Self {
        let mut variables = Self::default();
        let mut copies = Vec::new();
        variables.survey(body, &mut 0, &mut SecondaryMap::with_capacity(kernel.values.len()), &mut copies);
        let contents = &mut variables.contents;
        while copies.iter().fold(false, |changed, &(to, from)| {
            let source = contents[from];
            contents[to].include(source) | changed
        }) {}
        variables
    }

    fn survey(
        &mut self,
        region: &[Inst],
        regions: &mut u32,
        sources: &mut SecondaryMap<Value, Option<Var>>,
        copies: &mut Vec<(Var, Var)>,
    ) {
        *regions += 1;
        let this = *regions;
        for inst in region {
            match inst.op {
                Op::Load(var) => sources[inst.results[0]] = Some(var),
                Op::Store(var) => {
                    self.regions[var].include(Only::Just(this));
                    match inst.args[0].as_value().and_then(|value| sources[value]) {
                        Some(source) => copies.push((var, source)),
                        None => _ = self.contents[var].include(Only::Just(inst.args[0])),
                    }
                }
                _ => inst.regions.iter().for_each(|inner| self.survey(inner, regions, sources, copies)),
            }
        }
    }

    /// Operands that equal what a load would give, if they are still in scope.
    pub fn known(&self, var: Var, index: &[Operand]) -> [Option<Operand>; 2] {
        let always = if let Only::Just(operand) = self.contents[var] { Some(operand) } else { None };
        [always.filter(|_| element(index).is_some()), self.present(var, index)]
    }

    /// What the walk has last seen an element given, or giving.
    pub fn present(&self, var: Var, index: &[Operand]) -> Option<Operand> {
        self.present[var].get(&element(index)?).copied()
    }

    pub fn loaded(&mut self, var: Var, index: &[Operand], value: Value) {
        element(index).inspect(|&element| self.learn(var, element, value.into()));
    }

    pub fn stored(&mut self, var: Var, args: &[Operand]) {
        let is_followed = args[0].as_value().is_none() || self.regions[var] != Only::Several;
        self.holds(var, &args[1..], is_followed.then_some(args[0]));
    }

    /// Notes a store, and what was stored if later loads are to know it.
    pub fn holds(&mut self, var: Var, index: &[Operand], stored: Option<Operand>) {
        match (element(index), stored) {
            (Some(element), Some(stored)) => self.learn(var, element, stored),
            (Some(element), None) => _ = self.present[var].remove(&element),
            (None, _) => self.present[var].clear(),
        }
    }

    fn learn(&mut self, var: Var, element: i128, operand: Operand) {
        self.present[var].insert(element, operand);
        self.learned.push((var, element));
    }

    pub fn mark(&self) -> usize {
        self.learned.len()
    }

    /// What was learned in a region need not hold after it.
    pub fn forget_since(&mut self, mark: usize) {
        for (var, element) in self.learned.drain(mark..) {
            self.present[var].remove(&element);
        }
    }

    /// What a loop stores need not hold at the start of its later iterations.
    pub fn forget_stored_in(&mut self, body: &[Inst]) {
        asc_ir::walk(body, &mut |inst| {
            if let Op::Store(var) = inst.op {
                self.present[var].clear();
            }
        });
    }
}

/// Where a variable's old value is still needed after a store, as in a swap, loads it again just before. Until then
/// the C++ can mention the variable itself. Says whether it added any load.
pub fn reload_before_stores(kernel: &mut Kernel) -> bool {
    fn visit(kernel: &mut Kernel, region: &mut Region, renamed: &mut SecondaryMap<Value, Option<Value>>) {
        let mut loaded: Vec<(Var, Value)> = Vec::new();
        for mut inst in std::mem::take(region) {
            for arg in &mut inst.args {
                *arg = arg.as_value().and_then(|value| renamed[value]).map_or(*arg, Operand::from);
            }
            inst.regions.iter_mut().for_each(|inner| visit(kernel, inner, renamed));
            match inst.op {
                Op::Load(var) if inst.args.is_empty() => loaded.push((var, inst.results[0])),
                Op::Store(var) => {
                    for (_, old) in loaded.extract_if(.., |(other, _)| *other == var) {
                        let info = &kernel.values[old];
                        let again = kernel
                            .values
                            .push(ValueInfo { name: info.name.clone().filter(|_| info.is_named_by_author), ..*info });
                        region.push(Inst::new(Op::Load(var), [], inst.site).defining(again));
                        renamed[old] = Some(again);
                    }
                }
                _ if !inst.regions.is_empty() => {
                    loaded.retain(|&(var, _)| !inst.any(&mut |inner| inner.op == Op::Store(var)))
                }
                _ => {}
            }
            region.push(inst);
        }
    }
    let (mut body, values) = (std::mem::take(&mut kernel.body), kernel.values.len());
    visit(kernel, &mut body, &mut SecondaryMap::new());
    kernel.body = body;
    kernel.values.len() > values
}
