//! Forward dataflow over structured regions, to a fixed point.

use asc_ir::{Inst, Label, Op, Region};
use rustc_hash::FxHashMap;

/// A forward analysis, which may insert operations as it goes.
pub trait Flow {
    type State: Clone + PartialEq;

    /// Widens `state` to cover `other` too.
    fn join(state: &mut Self::State, other: &Self::State);

    /// Applies an operation that has no regions. May instead give one to insert before it, after which it is asked again.
    fn step(&mut self, inst: &Inst, state: &mut Self::State) -> Option<Inst>;
}

/// Runs `flow` over a kernel's body. Gives the state at its end, if control can get there.
pub fn run<F: Flow>(flow: &mut F, body: &mut Region, entry: F::State) -> Option<F::State> {
    Driver { flow, heads: FxHashMap::default(), jumps: Vec::new() }.region(body, entry)
}

struct Driver<'a, F: Flow> {
    flow: &'a mut F,
    /// Kept between visits, so that nested loops do not take exponential time.
    heads: FxHashMap<Label, F::State>,
    /// For each enclosing loop, the states at its `break`s and at its `continue`s.
    jumps: Vec<[Option<F::State>; 2]>,
}

fn merge<F: Flow>(into: &mut Option<F::State>, state: Option<F::State>) {
    match (into.as_mut(), state) {
        (Some(into), Some(state)) => F::join(into, &state),
        (None, state) => *into = state,
        (Some(_), None) => {}
    }
}

impl<F: Flow> Driver<'_, F> {
    fn region(&mut self, region: &mut Region, mut state: F::State) -> Option<F::State> {
        let mut position = 0;
        while let Some(inst) = region.get_mut(position) {
            if let Some(label) = inst.loop_label() {
                state = self.repeat(label, inst, state)?;
            } else if inst.op == Op::If {
                let mut joined = self.region(&mut inst.regions[0], state.clone());
                merge::<F>(&mut joined, self.region(&mut inst.regions[1], state));
                state = joined?;
            } else if let Some(inserted) = self.flow.step(inst, &mut state) {
                region.insert(position, inserted);
                continue;
            } else if inst.diverges() {
                if let (Op::Break(_) | Op::Continue(_), Some(jumps)) = (&inst.op, self.jumps.last_mut()) {
                    merge::<F>(&mut jumps[usize::from(matches!(inst.op, Op::Continue(_)))], Some(state));
                }
                return None;
            }
            position += 1;
        }
        Some(state)
    }

    fn repeat(&mut self, label: Label, inst: &mut Inst, mut head: F::State) -> Option<F::State> {
        self.heads.get(&label).inspect(|earlier| F::join(&mut head, earlier));
        loop {
            self.jumps.push([None, None]);
            let mut next = self.region(&mut inst.regions[0], head.clone());
            let [mut exit, continued] = self.jumps.pop().expect("it was just pushed");
            merge::<F>(&mut next, continued);
            merge::<F>(&mut next, Some(head.clone()));
            let next = next.expect("the head was merged in");
            if next == head {
                merge::<F>(&mut exit, matches!(inst.op, Op::For { .. }).then_some(next));
                self.heads.insert(label, head);
                return exit;
            }
            head = next;
        }
    }
}
