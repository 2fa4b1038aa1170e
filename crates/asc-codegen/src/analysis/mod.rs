//! What the passes know about a kernel's values: their definitions, their ranges, and what views may point into.

mod footprint;
mod polynomial;
mod ranges;

use asc_ir::{Args, Buffer, Inst, Kernel, Label, Op, Operand, Value, Var};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

pub use self::footprint::Footprint;
pub use self::polynomial::Polynomial;
pub use self::ranges::Ranges;

/// A piece of memory that views are taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Buffer(Buffer),
    /// The tensor parameter at this position. Two of them never overlap.
    Tensor(usize),
}

pub type Roots = SmallVec<[Root; 2]>;

/// Where a loop or variable lies among the operations, numbered in program order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub first: u32,
    pub last: u32,
}

impl Span {
    pub fn contains(self, other: Self) -> bool {
        self.first <= other.first && other.last <= self.last
    }

    pub fn covering(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

#[derive(Clone, Default)]
pub struct LoopInfo {
    pub parent: Option<Label>,
    pub span: Span,
    pub counter: Option<Value>,
}

pub struct Analysis {
    pub ranges: Ranges,
    pub loops: SecondaryMap<Label, LoopInfo>,
    /// The operation that defines each value, unless that is a hardware instruction.
    definitions: SecondaryMap<Value, Option<(Op, Args)>>,
    /// The innermost loop whose iterations each define it anew.
    homes: SecondaryMap<Value, Option<Label>>,
    roots: SecondaryMap<Value, Roots>,
    var_roots: SecondaryMap<Var, Roots>,
    var_spans: SecondaryMap<Var, Option<Span>>,
    /// The innermost loop that allocates each buffer.
    pub buffer_homes: SecondaryMap<Buffer, Option<Label>>,
    /// The outermost such loop out of whose iterations a variable carries the buffer.
    pub escapes: SecondaryMap<Buffer, Option<Label>>,
}

impl Analysis {
    pub fn of(kernel: &Kernel) -> Self {
        let mut analysis = Self {
            ranges: Ranges::of_parameters(kernel),
            loops: SecondaryMap::new(),
            definitions: SecondaryMap::with_capacity(kernel.values.len()),
            homes: SecondaryMap::with_capacity(kernel.values.len()),
            roots: SecondaryMap::with_capacity(kernel.values.len()),
            var_roots: SecondaryMap::new(),
            var_spans: SecondaryMap::new(),
            buffer_homes: SecondaryMap::new(),
            escapes: SecondaryMap::new(),
        };
        for (position, param) in
            kernel.params.iter().enumerate().filter(|(_, param)| kernel.values[param.value].ty.is_view())
        {
            analysis.roots[param.value].push(Root::Tensor(position));
        }
        analysis.record(kernel, &kernel.body, None, &mut 0);
        while analysis.follow_views(kernel) {}
        analysis.find_escapes();
        analysis
    }

    fn record(&mut self, kernel: &Kernel, region: &[Inst], home: Option<Label>, position: &mut u32) {
        for inst in region {
            *position += 1;
            let here = Span { first: *position, last: *position };
            let inner = inst.loop_label().or(home);
            self.ranges.define(kernel, inst);
            for &result in &inst.results {
                self.homes[result] = inner;
                self.definitions[result] =
                    (!matches!(inst.op, Op::Call(_))).then(|| (inst.op.clone(), inst.args.clone()));
            }
            match inst.op {
                Op::Load(var) | Op::Store(var) => {
                    self.var_spans[var] = Some(self.var_spans[var].unwrap_or(here).covering(here))
                }
                Op::Alloc(buffer) => self.buffer_homes[buffer] = home,
                _ => {}
            }
            inst.regions.iter().for_each(|body| self.record(kernel, body, inner, position));
            if let Some(label) = inst.loop_label() {
                let span = Span { last: *position, ..here };
                self.loops[label] = LoopInfo { parent: home, span, counter: inst.results.first().copied() };
            }
        }
    }

    /// Passes roots from each view to those made from it. Says whether a variable gained any.
    fn follow_views(&mut self, kernel: &Kernel) -> bool {
        fn include(roots: &mut Roots, more: &[Root]) -> bool {
            let before = roots.len();
            for root in more {
                if !roots.contains(root) {
                    roots.push(*root);
                }
            }
            roots.len() > before
        }
        let mut changed = false;
        asc_ir::walk(&kernel.body, &mut |inst| match (&inst.op, inst.results.first()) {
            (&Op::Store(var), _) if kernel.vars[var].ty.is_view() => {
                changed |= include(
                    &mut self.var_roots[var],
                    &self.roots[inst.used_values().next().expect("it stores a view")],
                );
            }
            (op, Some(&view)) if kernel.values[view].ty.is_view() => {
                let mut roots = match *op {
                    Op::Alloc(buffer) => smallvec::smallvec![Root::Buffer(buffer)],
                    Op::Load(var) => self.var_roots[var].clone(),
                    _ => Roots::new(),
                };
                inst.used_values().for_each(|parent| _ = include(&mut roots, &self.roots[parent]));
                self.roots[view] = roots;
            }
            _ => {}
        });
        changed
    }

    fn find_escapes(&mut self) {
        for (var, roots) in self.var_roots.iter() {
            for &root in roots {
                let (Root::Buffer(buffer), Some(span)) = (root, self.var_spans[var]) else { continue };
                let outlived =
                    self.enclosing(self.buffer_homes[buffer]).filter(|&label| !self.loops[label].span.contains(span));
                let escape = outlived.chain(self.escapes[buffer]).min_by_key(|&label| self.loops[label].span.first);
                self.escapes[buffer] = escape;
            }
        }
    }

    /// A loop and those around it, innermost first.
    pub fn enclosing(&self, innermost: Option<Label>) -> impl Iterator<Item = Label> {
        std::iter::successors(innermost, |&label| self.loops[label].parent)
    }

    /// Whether `value` may differ between iterations of a loop.
    pub fn varies_in(&self, value: Value, label: Label) -> bool {
        self.homes[value].is_some_and(|home| self.loops[label].span.contains(self.loops[home].span))
    }

    pub fn definition(&self, value: Value) -> Option<(&Op, &[Operand])> {
        self.definitions[value].as_ref().map(|(op, args)| (op, &args[..]))
    }

    /// Whether some variable may hold a view of `buffer`.
    pub fn is_held(&self, buffer: Buffer) -> bool {
        self.var_roots.values().any(|roots| roots.contains(&Root::Buffer(buffer)))
    }

    /// What a view may point into.
    pub fn roots(&self, view: Operand) -> &[Root] {
        view.as_value().map_or(&[], |value| &self.roots[value])
    }

    /// The buffers that a view may point into.
    pub fn buffers(&self, view: Operand) -> impl Iterator<Item = Buffer> {
        self.roots(view).iter().filter_map(|root| match root {
            Root::Buffer(buffer) => Some(*buffer),
            Root::Tensor(_) => None,
        })
    }

    /// The positions of the tensor parameters that a view may point into.
    pub fn tensors(&self, view: Operand) -> impl Iterator<Item = usize> {
        self.roots(view).iter().filter_map(|root| match root {
            Root::Tensor(position) => Some(*position),
            Root::Buffer(_) => None,
        })
    }
}
