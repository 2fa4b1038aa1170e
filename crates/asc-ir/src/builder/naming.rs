//! Gives values, variables and buffers the author's names. A caller's name replaces a helper's; at the same depth the
//! first name stays.

use super::Builder;
use crate::{Name, Op, Operand, Value, Var};

impl Builder {
    /// Names `operand`, if it has no better name.
    pub fn name(&mut self, operand: Operand, name: impl FnOnce() -> Name) {
        let Operand::Value(value) = operand else { return };
        let depth = self.calls.len();
        if self.describe(value).is_some() && self.facts[value].name_depth <= depth {
            return;
        }
        let name = name();
        match self.facts[value].source {
            // A variable that holds the result of a branch is named by what the result is bound to.
            Some((Op::Load(var), ..))
                if self.kernel.vars[var].name.is_none() || self.var_facts[var].name_depth > depth =>
            {
                self.kernel.vars[var].name = Some(name.clone());
                self.var_facts[var].name_depth = depth;
            }
            _ => self.name_buffer(value, depth, || name.clone()),
        }
        self.kernel.values[value].name = Some(name);
        self.kernel.values[value].is_named_by_author = self.calls.last().is_some_and(|call| !call.in_library);
        self.facts[value].name_depth = depth;
    }

    /// Names the buffer that `operand` views, where the operand itself goes into a variable or an array.
    pub fn name_buffer_of(&mut self, operand: Operand, name: impl FnOnce() -> Name) {
        if let Operand::Value(view) = operand {
            self.name_buffer(view, self.calls.len(), name);
        }
    }

    fn name_buffer(&mut self, view: Value, depth: usize, name: impl FnOnce() -> Name) {
        if self.describe(view).is_some() && self.facts[view].name_depth <= depth {
            return;
        }
        match self.facts[view].source {
            Some((Op::Alloc(buffer), ..)) => {
                let name = name();
                self.kernel.buffers[buffer].name = name.clone();
                self.kernel.values[view].name = Some(name);
                self.facts[view].name_depth = depth;
            }
            Some((Op::Reinterpret, ref args, _)) => {
                self.name_buffer(args[0].as_value().expect("a view is never a constant"), depth, name);
            }
            _ => {}
        }
    }

    /// Names a variable that the author declared.
    pub fn name_var(&mut self, var: Var, name: Name) {
        self.kernel.vars[var].name = Some(name);
    }
}
