//! Keeps the scalar unit's data cache in step with global memory.
//!
//! The cache is coherent with neither copies nor other cores, and whether it is written back when a kernel ends is
//! undocumented. So it is flushed before a copy, a barrier or the end could otherwise see, or leave, something stale.

use asc_ir::instruction::Access;
use asc_ir::{Call, Dtype, Form, Inst, Kernel, Op, Opcode, Pipe};

use crate::analysis::Analysis;
use crate::flow::{self, Flow};

pub fn insert_flushes(kernel: &mut Kernel, analysis: &Analysis) {
    let is_cached =
        |inst: &Inst| matches!(inst.op, Op::Call(call) if matches!(call.opcode, Opcode::GetGlobal | Opcode::SetGlobal));
    if !kernel.body.iter().any(|inst| inst.any(&mut |inner| is_cached(inner))) {
        return;
    }
    let mut body = std::mem::take(&mut kernel.body);
    let mut cache = Cache { kernel, analysis };
    if let Some(mut lines) = flow::run(&mut cache, &mut body, vec![Lines::default(); kernel.params.len()]) {
        body.extend(cache.step(&Inst::new(Op::Return, [], Kernel::ORIGIN), &mut lines));
    }
    kernel.body = body;
}

/// What the cache may hold of one tensor.
#[derive(Clone, Copy, Default, PartialEq)]
struct Lines {
    present: bool,
    dirty: bool,
}

struct Cache<'a> {
    kernel: &'a Kernel,
    analysis: &'a Analysis,
}

impl Flow for Cache<'_> {
    type State = Vec<Lines>;

    fn join(state: &mut Self::State, other: &Self::State) {
        for (ours, theirs) in state.iter_mut().zip(other) {
            *ours = Lines { present: ours.present | theirs.present, dirty: ours.dirty | theirs.dirty };
        }
    }

    fn step(&mut self, inst: &Inst, state: &mut Self::State) -> Option<Inst> {
        let stale = match inst.op {
            Op::Return => state.iter().position(|lines| lines.dirty),
            Op::Call(call) if call.opcode == Opcode::SyncAll => state.iter().position(|lines| lines.present),
            Op::Call(call) if call.opcode == Opcode::FlushDataCache => {
                state.fill(Lines::default());
                None
            }
            Op::Call(call) => call.spec().views().find_map(|(position, view)| {
                let writes = view.access != Access::Read;
                self.analysis
                    .views
                    .tensors(inst.args[position])
                    .filter(|&tensor| self.kernel.params[tensor].role.is_writable())
                    .find(|&tensor| {
                        let lines = &mut state[tensor];
                        if call.spec().pipe == Pipe::Scalar {
                            *lines = Lines { present: true, dirty: lines.dirty | writes };
                            return false;
                        }
                        lines.dirty || (lines.present && writes)
                    })
            }),
            _ => None,
        };
        let param = &self.kernel.params[stale?];
        let call = Call { opcode: Opcode::FlushDataCache, types: [param.dtype, Dtype::U8], form: Form::Count };
        Some(Inst::new(Op::Call(call), [param.value.into()], inst.site))
    }
}
