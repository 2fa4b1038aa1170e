//! Removes what has no effect: unused values, variables that are never read, and branches and loops left empty.

use asc_ir::instruction::Access;
use asc_ir::{Inst, Kernel, Op, Region, Value, Var};
use cranelift_entity::EntitySet;

pub fn remove_dead_code(kernel: &mut Kernel) {
    let mut live =
        Live { values: EntitySet::with_capacity(kernel.values.len()), vars: EntitySet::new(), found_var: true };
    // A backward walk meets each use before its definition. Only a variable can carry a use the other way.
    while std::mem::take(&mut live.found_var) {
        live.mark(&kernel.body);
    }
    live.sweep(&mut kernel.body);
}

struct Live {
    values: EntitySet<Value>,
    vars: EntitySet<Var>,
    found_var: bool,
}

impl Live {
    /// Whether it matters, apart from what it contains.
    fn is_needed(&self, inst: &Inst) -> bool {
        let is_used = || inst.results.iter().any(|&result| self.values.contains(result));
        match inst.op {
            Op::Store(var) => self.vars.contains(var),
            Op::If | Op::For { .. } => false,
            Op::Load(_) | Op::Alloc(_) => is_used(),
            Op::Call(call)
                if !inst.results.is_empty() && call.spec().views().all(|(_, view)| view.access == Access::Read) =>
            {
                is_used()
            }
            _ => !inst.is_pure() || is_used(),
        }
    }

    fn mark(&mut self, region: &[Inst]) -> bool {
        let mut any = false;
        for inst in region.iter().rev() {
            if inst.regions.iter().fold(false, |any, inner| self.mark(inner) | any) || self.is_needed(inst) {
                any = true;
                inst.used_values().for_each(|value| _ = self.values.insert(value));
                if let Op::Load(var) = inst.op {
                    self.found_var |= self.vars.insert(var);
                }
            }
        }
        any
    }

    fn sweep(&self, region: &mut Region) {
        region.retain_mut(|inst| {
            inst.regions.iter_mut().for_each(|inner| self.sweep(inner));
            self.is_needed(inst) || inst.regions.iter().any(|inner| !inner.is_empty())
        });
    }
}
