//! What a generated kernel means: every allocation is new memory, and nothing runs concurrently.

use std::collections::HashMap;

use asc_ir::{Dtype, Inst, Kernel, Op, Opcode, Operand, Scalar, Value, Var};

#[derive(Clone, Copy)]
enum Datum {
    Number(Operand),
    /// Which memory, and where in it.
    View(usize, usize),
}

/// One block of a launch.
#[derive(Default)]
pub struct Core {
    block: u64,
    values: HashMap<Value, Datum>,
    vars: HashMap<(Var, Option<usize>), Datum>,
    /// The numbers that it has printed.
    pub printed: Vec<Operand>,
    /// The messages of the checks that have failed. It goes on after one, so that a run can try many.
    pub failed: Vec<String>,
}

/// Runs `kernel` on `memory`, which starts as its tensors.
pub fn interpret(kernel: &Kernel, memory: &mut Vec<Vec<i32>>, scalars: &[Scalar], blocks: u64) -> Vec<Core> {
    let tensors = (0..memory.len()).map(|tensor| Datum::View(tensor, 0));
    let arguments = tensors.chain(scalars.iter().map(|&scalar| Datum::Number(Operand::Const(scalar))));
    let values: HashMap<_, _> = kernel.params.iter().map(|param| param.value).zip(arguments).collect();
    let mut cores: Vec<_> =
        (0..blocks).map(|block| Core { block, values: values.clone(), ..Core::default() }).collect();
    let mut running: Vec<_> = cores.iter_mut().collect();
    // Slabs change hands only at barriers that stand at the top level, so it is enough to keep in step there.
    for inst in &kernel.body {
        running.retain_mut(|core| core.step(kernel, inst, memory).is_ok());
    }
    cores
}

impl Core {
    fn region(&mut self, kernel: &Kernel, region: &[Inst], memory: &mut Vec<Vec<i32>>) -> Result<(), Op> {
        region.iter().try_for_each(|inst| self.step(kernel, inst, memory))
    }

    /// The error is the jump that is being taken.
    fn step(&mut self, kernel: &Kernel, inst: &Inst, memory: &mut Vec<Vec<i32>>) -> Result<(), Op> {
        let datum = |arg: &Operand| arg.as_value().map_or(Datum::Number(*arg), |value| self.values[&value]);
        let args: Vec<_> = inst.args.iter().map(datum).collect();
        let integer = |position: usize| args[position].number().as_int().unwrap();
        let number = |position: usize| integer(position) as usize;
        let dtype = || kernel.values[inst.results[0]].ty.dtype();
        let result = match inst.op {
            Op::Scalar(op) => {
                let scalars: Vec<_> = args.iter().map(|arg| arg.scalar()).collect();
                let result = op.evaluate(&scalars, dtype()).expect("no divisor is generated that traps");
                Some(Datum::Number(Operand::Const(result)))
            }
            Op::Select => Some(args[2 - number(0)]),
            Op::Pick => Some(args[1 + number(0)]),
            Op::BlockIndex => Some(Datum::Number(Operand::count(self.block))),
            Op::Alloc(buffer) => {
                memory.push(vec![0; kernel.buffers[buffer].capacity as usize]);
                Some(Datum::View(memory.len() - 1, 0))
            }
            Op::Slice => Some(Datum::View(args[0].view().0, args[0].view().1 + number(1))),
            Op::Load(var) => Some(self.vars[&(var, (args.len() == 1).then(|| number(0)))]),
            Op::Store(var) => self.vars.insert((var, (args.len() == 2).then(|| number(1))), args[0]).and(None),
            Op::Call(call) => instruction(call.opcode, &args, memory),
            Op::Print(_) => {
                self.printed.extend(args.iter().map(|arg| arg.number()));
                None
            }
            Op::Check(ref pieces) => {
                self.failed.extend((number(0) == 0).then(|| pieces.concat()));
                None
            }
            Op::If => return self.region(kernel, &inst.regions[1 - number(0)], memory),
            Op::For { label, .. } | Op::Loop(label) | Op::Block(label) => {
                let counters = match inst.op {
                    Op::For { .. } => (integer(0)..integer(1)).step_by(number(2)),
                    Op::Loop(_) => (0..i128::MAX).step_by(1),
                    _ => (0..1).step_by(1),
                };
                for counter in counters {
                    let counted = |&result| (result, Datum::Number(Operand::int(dtype(), counter)));
                    self.values.extend(inst.results.first().map(counted));
                    match self.region(kernel, &inst.regions[0], memory) {
                        Err(jump) if jump == Op::Break(label) => break,
                        Err(jump) if jump != Op::Continue(label) => return Err(jump),
                        _ => {}
                    }
                }
                return Ok(());
            }
            Op::Break(_) | Op::Continue(_) | Op::Return => return Err(inst.op.clone()),
            ref other => unreachable!("{other:?} is never generated"),
        };
        self.values.extend(inst.results.first().copied().zip(result));
        Ok(())
    }
}

impl Datum {
    fn number(self) -> Operand {
        let Self::Number(number) = self else { unreachable!("the IR is typed") };
        number
    }

    fn scalar(self) -> Scalar {
        let Operand::Const(scalar) = self.number() else { unreachable!("a number has been worked out") };
        scalar
    }

    fn view(self) -> (usize, usize) {
        let Self::View(memory, start) = self else { unreachable!("the IR is typed") };
        (memory, start)
    }
}

fn instruction(opcode: Opcode, args: &[Datum], memory: &mut [Vec<i32>]) -> Option<Datum> {
    let lane = |position: usize, lane: usize| match args[position] {
        Datum::Number(number) => number.as_int().unwrap() as i32,
        Datum::View(which, start) => memory[which][start + lane],
    };
    let number = |position| lane(position, 0) as usize;
    let (skipped, lanes): (_, Vec<_>) = match opcode {
        Opcode::SyncAll => return None,
        Opcode::GetLocal | Opcode::GetGlobal => {
            return Some(Datum::Number(Operand::int(Dtype::I32, lane(0, number(1)).into())));
        }
        Opcode::SetLocal | Opcode::SetGlobal => (number(1), vec![lane(2, 0)]),
        Opcode::DataCopyIn | Opcode::DataCopyOut | Opcode::Duplicate => {
            (0, (0..number(2)).map(|i| lane(1, i)).collect())
        }
        Opcode::DataCopyPadOut if number(2) == 2 => {
            let (len, gap) = (number(3) / 4, number(5) / 4);
            let (first, second) = ((0..len).map(|i| lane(1, i)), (len..2 * len).map(|i| lane(1, i)));
            (0, first.chain((len..len + gap).map(|i| lane(0, i))).chain(second).collect())
        }
        Opcode::DataCopyPadOut => (0, (0..number(3) / 4).map(|i| lane(1, i)).collect()),
        Opcode::CreateVecIndex => (0, (lane(1, 0)..).take(number(2)).collect()),
        Opcode::Add | Opcode::Adds => (0, (0..number(3)).map(|i| lane(1, i).wrapping_add(lane(2, i))).collect()),
        other => unreachable!("{other:?} is never generated"),
    };
    let (which, start) = args[0].view();
    memory[which][start + skipped..][..lanes.len()].copy_from_slice(&lanes);
    None
}
