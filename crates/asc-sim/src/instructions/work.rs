//! What each instruction asks of its pipe, for the timing model.

use asc_ir::timing::Timing;
use asc_ir::{Dtype, Form, Opcode, Pipe};

use super::{BLOCK, Issue, REPEAT};
use crate::timing::{Sweep, Work, slowdown};

impl Issue<'_, '_> {
    /// Puts the instruction, which has just run, on the core's clock. Its first operand was `first`.
    pub(super) fn time(&mut self, first: u64) {
        let Some(timing) = self.core.clock.as_ref().map(|clock| clock.timing()) else { return };
        let (spec, work) = (self.instruction.spec, self.work(first, timing));
        let sets_mask = spec.lanes.is_some() && self.instruction.call.form == Form::Count;
        let own = u64::from(spec.pipe != Pipe::Scalar) + u64::from(if sets_mask { timing.mask_operations } else { 0 });
        let operations = std::mem::take(&mut self.core.scalar_operations) + own;
        if let Some(clock) = &mut self.core.clock {
            clock.instruction(self.site, self.instruction.call.opcode, spec.pipe, operations, work);
        }
    }

    fn work(&self, first: u64, timing: &Timing) -> Work {
        use Opcode::*;
        let size = self.dtype().size();
        let repeats_of = |position: usize| (self.number(position) * size).div_ceil(REPEAT) as u64;
        let whole = |position: usize| Sweep::contiguous(self.args[position].value, (REPEAT / BLOCK) as u64);
        let banked = |dst, sources: &[Sweep], repeats: u64| {
            Work::Vector(repeats as f64 * timing.repeat * slowdown(dst, sources, repeats, timing.read_write_conflict))
        };
        match self.opcode() {
            opcode if self.instruction.lane_fn.is_some() => {
                let (sweeps, operands, repeats) = self.sweeps();
                let is_slow = matches!(opcode, Div | Exp | Ln | Sqrt);
                let repeat = if is_slow { timing.slow_lane * (REPEAT / size) as f64 } else { timing.repeat };
                let conflicts = slowdown(Some(sweeps[0]), &sweeps[1..operands], repeats, timing.read_write_conflict);
                Work::Vector(repeats as f64 * repeat * conflicts)
            }
            Sort32 => Work::Sort(32 * self.args[3].value),
            MrgSort => Work::Sort(match self.core.merge_counts {
                Some(counts) => counts.into_iter().map(u64::from).sum(),
                None => {
                    let lens = &self.args[5..][..self.args[10].value.count_ones() as usize];
                    lens.iter().map(|len| len.value).sum::<u64>() * self.args[11].value
                }
            }),
            DataCopyLocal | DataCopyRowsLocal => Work::Vector(self.copied_repeats() as f64 * timing.repeat),
            _ if self.instruction.spec.pipe >= Pipe::CopyIn => Work::Copy(self.bus_bytes(timing)),
            CreateVecIndex => {
                // The rest of the first repeat is made block by block.
                let (blocks, stores) = ((self.number(2) * size).div_ceil(BLOCK), self.number(2).min(BLOCK / size));
                let instructions = (blocks.min(REPEAT / BLOCK) as u64 + repeats_of(2)).saturating_sub(2);
                Work::Chain { stores: stores as u64, instructions }
            }
            Compare => banked(None, &[whole(1), whole(2)], repeats_of(4)),
            CompareScalar => banked(None, &[whole(1)], repeats_of(4)),
            Select => banked(Some(whole(0)), &[whole(2), whole(3)], repeats_of(5)),
            SelectScalar => banked(Some(whole(0)), &[whole(2)], repeats_of(4)),
            opcode @ (GatherMask | GatherMaskBits) => {
                let repeats = if self.number(3) != 0 { repeats_of(4) } else { 1 } * self.args[6].value;
                // The count of a built-in pattern is known, so nothing need wait for it.
                (if opcode == GatherMask { Work::Vector } else { Work::Counted })(
                    repeats as f64 * timing.gather_mask_repeat,
                )
            }
            Gather => Work::Vector(self.number(4) as f64 * timing.gather_lane),
            Brcb => Work::Vector(self.number(2) as f64 * timing.repeat),
            Transpose => Work::Vector(2.0 * timing.repeat),
            opcode @ (WholeReduceSum | WholeReduceMax | WholeReduceMin | BlockReduceSum | BlockReduceMax
            | BlockReduceMin | PairReduceSum) => {
                let is_slow =
                    self.dtype() == Dtype::F16 || !matches!(opcode, BlockReduceSum | BlockReduceMax | BlockReduceMin);
                Work::Vector(self.number(3) as f64 * if is_slow { timing.reduction_repeat } else { timing.repeat })
            }
            GetLocal | SetLocal => Work::LocalElement,
            GetGlobal | SetGlobal => Work::GlobalElement(first + self.args[1].value * size as u64),
            FlushDataCache => Work::Flush,
            GetMrgSortResult => Work::Register,
            other => unreachable!("{other:?} has no cost"),
        }
    }
}
