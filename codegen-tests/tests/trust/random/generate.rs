//! Kernels that are right as written, and awkward for the passes.
//!
//! Every tile is filled when it is allocated, and each core keeps to one slab of each tensor between barriers.

use std::panic::Location;

use asc_ir::builder::Builder;
use asc_ir::{Call, Dtype, Form, Inst, Kernel, Label, Op, Opcode, Operand, Region, Role, ScalarOp, Space, Type, Var};

use super::choices::Choices;

pub const CORES: u64 = 3;
/// Elements of each tensor for one core.
pub const SLAB: u64 = 4 * TILE;
const TILE: u64 = 4 * BLOCK;
pub const BLOCK: u64 = 8;
const MAX_DEPTH: usize = 4;

const fn count(value: u64) -> Operand {
    Operand::count(value)
}

/// What the next statement can use.
#[derive(Clone, Default)]
struct Scope {
    tiles: Vec<Operand>,
    tile_vars: Vec<Var>,
    /// Each of four tiles.
    tile_arrays: Vec<Var>,
    elements: Vec<Operand>,
    element_vars: Vec<Var>,
    /// Numbers below 4.
    indices: Vec<Operand>,
    /// This core's part of each tensor. The first is read-only.
    slabs: Vec<Operand>,
    jumps: Vec<Op>,
    depth: usize,
    /// Whether the cores may get here different numbers of times.
    is_divergent: bool,
}

struct Generator {
    builder: Builder,
    choices: Choices,
    /// A parameter that is minus a block, by wrapping.
    back: Operand,
    scope: Scope,
    /// Statements still to make.
    budget: u64,
    /// The kinds of statement that this kernel draws from. A few kinds at a time meet more often than all at once.
    kinds: Vec<fn(&mut Self)>,
}

/// A kernel over four `i32` tensors: an input, one changed in place, an output and a workspace.
pub fn generate(mut choices: Choices) -> Kernel {
    let mut kinds = Generator::KINDS.to_vec();
    kinds.retain(|_| choices.below(3) > 0);
    kinds.extend([Generator::new_tile, Generator::store, Generator::counted_loop]);
    let builder = Builder::new("random", "random", "", Location::caller());
    let mut generator = Generator { builder, choices, back: count(0), scope: Scope::default(), budget: 0, kinds };
    generator.kernel();
    generator.builder.finish()
}

impl Generator {
    const KINDS: [fn(&mut Self); 21] = [
        Self::new_tile,
        Self::load,
        Self::store,
        Self::store_rows,
        Self::compute,
        Self::read_element,
        Self::write_element,
        Self::accumulate,
        Self::alias,
        Self::carry,
        Self::swap,
        Self::use_array,
        Self::round_trip,
        Self::chunk_loop,
        Self::branch,
        Self::counted_loop,
        Self::open_loop,
        Self::block,
        Self::jump,
        Self::jump,
        Self::barrier_loop,
    ];

    fn kernel(&mut self) {
        let roles = [("x", Role::Input), ("data", Role::InOut), ("y", Role::Output), ("spare", Role::Workspace)];
        let tensors = roles.map(|(name, role)| self.builder.param(name, Dtype::I32, role));
        tensors.iter().for_each(|&tensor| self.builder.set_shape(tensor, &[count(CORES * SLAB)]));
        let n = self.builder.param("n", Dtype::U64, Role::Scalar);
        self.back = self.builder.param("back", Dtype::U64, Role::Scalar);
        let block = self.builder.compute(Op::BlockIndex, &[], Type::Scalar(Dtype::U64));
        let sum = self.index_op(ScalarOp::Add, n, block);
        self.scope.indices = vec![self.index_op(ScalarOp::Rem, sum, count(4))];
        self.scope.elements = vec![Operand::Const(self.choices.extreme(Dtype::I32))];
        let phases = if self.choices.one_in(4) { 3 } else { 1 };
        for phase in 0..phases {
            // After each barrier a core takes over its neighbour's slabs.
            let turned = self.index_op(ScalarOp::Add, block, count(phase));
            let owner = self.index_op(ScalarOp::Rem, turned, count(CORES));
            let start = self.index_op(ScalarOp::Mul, owner, count(SLAB));
            self.scope.slabs = tensors.map(|tensor| self.builder.slice(tensor, start, count(SLAB))).into();
            if phase == 0 {
                self.fill_slabs();
            } else {
                self.call(Opcode::SyncAll, &[]);
            }
            self.budget = self.choices.among(3..=39) / phases;
            while self.budget > 0 {
                self.statement();
            }
        }
        self.scope.jumps.push(Op::Return);
        self.scope.is_divergent = true;
        self.budget = self.choices.among(0..=11);
        while self.budget > 0 {
            self.statement();
        }
        self.store();
    }

    fn fill_slabs(&mut self) {
        let whole = self.builder.alloc(Dtype::I32, count(SLAB));
        self.call(Opcode::DataCopyIn, &[whole, self.scope.slabs[0], count(SLAB)]);
        for slab in 2..4 {
            self.call(Opcode::DataCopyOut, &[self.scope.slabs[slab], whole, count(SLAB)]);
        }
        self.new_tile();
        for _ in 0..2 {
            let (tile, element) = (self.tile(), self.element());
            let vars = (self.variable(tile), self.variable(element));
            self.scope.tile_vars.push(vars.0);
            self.scope.element_vars.push(vars.1);
            self.new_tile();
        }
    }

    fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        self.choices.pick(&self.kinds)(self);
    }

    fn call(&mut self, opcode: Opcode, args: &[Operand]) -> Option<Operand> {
        let dtype = if opcode == Opcode::SyncAll { Dtype::U8 } else { Dtype::I32 };
        let results = self.builder.call(Call { opcode, types: [dtype, Dtype::U8], form: Form::Count }, args);
        // The pass knows an instruction by its operands, so exact repeats are a case of their own.
        if opcode != Opcode::SyncAll && self.choices.one_in(12) {
            return self.call(opcode, args);
        }
        results.first().map(|&result| result.into())
    }

    fn index_op(&mut self, op: ScalarOp, a: Operand, b: Operand) -> Operand {
        self.builder.scalar(op, &[a, b], Dtype::U64)
    }

    fn variable(&mut self, first: Operand) -> Var {
        let var = self.builder.new_var(self.builder.kernel().type_of(first), None);
        self.builder.store(var, None, first);
        var
    }

    /// One of some things in scope, more often a recent one.
    fn choose<T: Clone>(&mut self, among: fn(&Scope) -> &[T]) -> T {
        let among = among(&self.scope);
        among[self.choices.below(among.len()).max(self.choices.below(among.len()))].clone()
    }

    fn tile(&mut self) -> Operand {
        if self.scope.tile_vars.is_empty() || !self.choices.one_in(4) {
            return self.choose(|scope| &scope.tiles);
        }
        let var = self.choose(|scope| &scope.tile_vars);
        self.builder.load(var, None)
    }

    fn element(&mut self) -> Operand {
        if self.scope.element_vars.is_empty() || self.choices.bool() {
            return self.choose(|scope| &scope.elements);
        }
        let var = self.choose(|scope| &scope.element_vars);
        self.builder.load(var, None)
    }

    /// A number below 4.
    fn index(&mut self) -> Operand {
        match self.choices.below(8) {
            0 | 1 => count(self.choices.among(0..=3)),
            2 => {
                let element = self.element();
                let wide = self.builder.scalar(ScalarOp::Cast, &[element], Dtype::U64);
                self.index_op(ScalarOp::And, wide, count(3))
            }
            3 => {
                let index = self.choose(|scope| &scope.indices);
                self.index_op(ScalarOp::Sub, count(3), index)
            }
            _ => self.choose(|scope| &scope.indices),
        }
    }

    fn condition(&mut self) -> Operand {
        let args = [self.choose(|scope| &scope.indices), self.index()];
        self.builder.scalar(self.choices.pick(&[ScalarOp::Lt, ScalarOp::Ge, ScalarOp::Ne]), &args, Dtype::Bool)
    }

    /// The same multiple of 4, by way of arithmetic that wraps.
    fn by_wrapping(&mut self, offset: Operand) -> Operand {
        let extreme = self.choices.extreme(Dtype::U64).bits();
        let [(first, a), (second, b)] = self.choices.pick(&[
            [(ScalarOp::Add, count(BLOCK)), (ScalarOp::Add, self.back)],
            [(ScalarOp::Sub, self.back), (ScalarOp::Sub, count(BLOCK))],
            [(ScalarOp::Sub, count(extreme)), (ScalarOp::Sub, count(extreme.wrapping_neg()))],
            [(ScalarOp::Div, count(2)), (ScalarOp::Mul, count((1 << 63) + 2))],
        ]);
        let halfway = self.index_op(first, offset, a);
        self.index_op(second, halfway, b)
    }

    /// One of the first four stretches of `len` elements.
    fn quarter(&mut self, view: Operand, len: u64) -> Operand {
        let index = self.index();
        let start = self.index_op(ScalarOp::Mul, index, count(len));
        let start = if self.choices.one_in(4) { self.by_wrapping(start) } else { start };
        let reach = if self.choices.one_in(4) && len == BLOCK { u64::MAX } else { len };
        self.builder.slice(view, start, count(reach))
    }

    fn length(&mut self) -> u64 {
        if self.choices.bool() { TILE } else { BLOCK }
    }

    /// Any two of one length are the same or apart, as the vector unit needs.
    fn local(&mut self, len: u64) -> Operand {
        let tile = self.tile();
        if len == TILE { tile } else { self.quarter(tile, len) }
    }

    fn global(&mut self, len: u64, writes: bool) -> Operand {
        let slab = self.choices.pick(&self.scope.slabs[usize::from(writes)..]);
        self.quarter(slab, len)
    }

    fn new_tile(&mut self) {
        let tile = self.builder.alloc(Dtype::I32, count(TILE));
        let (opcode, operands) = match self.choices.below(8) {
            0 => (Opcode::Duplicate, vec![self.element()]),
            1 => (Opcode::CreateVecIndex, vec![Operand::int(Dtype::I32, self.choices.among(0..=99).into())]),
            2 | 3 if !self.scope.tiles.is_empty() => (Opcode::Add, vec![self.tile(), self.tile()]),
            _ => (Opcode::DataCopyIn, vec![self.global(TILE, false)]),
        };
        self.call(opcode, &[&[tile], &*operands, &[count(TILE)]].concat());
        self.scope.tiles.push(tile);
    }

    fn load(&mut self) {
        let len = self.length();
        let args = [self.local(len), self.global(len, false), count(len)];
        self.call(Opcode::DataCopyIn, &args);
    }

    fn store(&mut self) {
        let len = self.length();
        let (dst, src) = (self.global(len, true), self.local(len));
        if self.choices.bool() {
            self.call(Opcode::DataCopyOut, &[dst, src, count(len)]);
        } else {
            // As in a loop over chunks, where the last is shorter.
            let index = self.index();
            let (done, total) =
                (self.index_op(ScalarOp::Mul, index, count(len)), count(self.choices.among(3 * len..=5 * len)));
            let rest = self.index_op(ScalarOp::Sub, total, done);
            let elements = self.index_op(ScalarOp::Min, rest, count(len));
            let bytes = self.index_op(ScalarOp::Mul, elements, count(4));
            self.call(Opcode::DataCopyPadOut, &[dst, src, count(1), bytes, count(0), count(0)]);
        }
    }

    /// Two rows with a gap, whose footprint the table does not give.
    fn store_rows(&mut self) {
        let (dst, src, gap) = (self.global(TILE, true), self.tile(), count(4 * self.choices.among(0..=2 * BLOCK)));
        self.call(Opcode::DataCopyPadOut, &[dst, src, count(2), count(4 * BLOCK), count(0), gap]);
    }

    fn compute(&mut self) {
        let len = self.length();
        let (opcode, last) =
            if self.choices.bool() { (Opcode::Add, self.local(len)) } else { (Opcode::Adds, self.element()) };
        let args = [self.local(len), self.local(len), last, count(len)];
        self.call(opcode, &args);
    }

    fn read_element(&mut self) {
        let (opcode, view) = match self.choices.bool() {
            true => (Opcode::GetLocal, self.local(BLOCK)),
            false => (Opcode::GetGlobal, self.global(BLOCK, false)),
        };
        let index = self.index();
        let element = self.call(opcode, &[view, index]);
        self.scope.elements.extend(element);
    }

    fn write_element(&mut self) {
        let (opcode, view) = match self.choices.bool() {
            true => (Opcode::SetLocal, self.local(BLOCK)),
            false => (Opcode::SetGlobal, self.global(BLOCK, true)),
        };
        let args = [view, self.index(), self.element()];
        self.call(opcode, &args);
    }

    fn accumulate(&mut self) {
        let (var, args) = (self.choose(|scope| &scope.element_vars), [self.element(), self.element()]);
        let op = self.choices.pick(&[ScalarOp::Add, ScalarOp::Mul, ScalarOp::Xor]);
        let result = self.builder.scalar(op, &args, Dtype::I32);
        self.builder.store(var, None, result);
    }

    fn alias(&mut self) {
        let (condition, index, tiles) = (self.condition(), self.index(), [(); 4].map(|()| self.tile()));
        let alias = if self.choices.bool() {
            self.builder.select(condition, tiles[0], tiles[1])
        } else {
            self.builder.pick(index, &tiles)
        };
        self.scope.tiles.push(alias);
    }

    fn carry(&mut self) {
        let tile = self.tile();
        if self.choices.bool() {
            let var = self.variable(tile);
            self.scope.tile_vars.push(var);
        } else {
            let var = self.choose(|scope| &scope.tile_vars);
            let old = self.builder.load(var, None);
            self.scope.tiles.push(old);
            self.builder.store(var, None, tile);
        }
    }

    fn swap(&mut self) {
        let vars = [(); 2].map(|()| self.choose(|scope| &scope.tile_vars));
        let tiles = vars.map(|var| self.builder.load(var, None));
        self.builder.store(vars[0], None, tiles[1]);
        self.builder.store(vars[1], None, tiles[0]);
    }

    fn use_array(&mut self) {
        if self.scope.tile_arrays.is_empty() {
            let array = self.builder.new_var(Type::View(Space::Local, Dtype::I32), Some(4));
            for index in 0..4 {
                let tile = self.tile();
                self.builder.store(array, Some(count(index)), tile);
            }
            self.scope.tile_arrays.push(array);
        }
        let (array, read, written, tile) =
            (self.choose(|scope| &scope.tile_arrays), self.index(), self.index(), self.tile());
        let old = self.builder.load(array, Some(read));
        self.scope.tiles.push(old);
        if self.choices.bool() {
            self.builder.store(array, Some(written), tile);
        }
    }

    /// A load, a computation, a look at the result and a store, as a pipelined loop's body has them.
    fn round_trip(&mut self) {
        for step in [Self::new_tile, Self::compute, Self::new_tile, Self::compute, Self::read_element, Self::store] {
            step(self);
        }
    }

    /// Steps through a slab, so that the pass must reason about what earlier iterations touched.
    fn chunk_loop(&mut self) {
        let (step, reach) = (BLOCK * self.choices.among(1..=4), BLOCK * self.choices.among(1..=4));
        let slabs = [(); 2].map(|()| 1 + self.choices.below(3));
        let shift =
            self.choices.pick(&[count(0), count(BLOCK), count(2 * BLOCK), count(BLOCK.wrapping_neg()), self.back]);
        let end = count(self.choices.among(0..=2 * TILE));
        self.for_loop([count(BLOCK), end, count(step)], |this, _| {
            let at = this.scope.indices.pop().expect("it is the counter");
            let rest = this.index_op(ScalarOp::Sub, end, at);
            let (len, shifted) =
                (this.index_op(ScalarOp::Min, rest, count(reach)), this.index_op(ScalarOp::Add, at, shift));
            let (tile, bytes) =
                (this.builder.alloc(Dtype::I32, count(TILE)), this.index_op(ScalarOp::Mul, len, count(4)));
            let src = this.builder.slice(this.scope.slabs[slabs[0]], shifted, count(TILE));
            let dst = this.builder.slice(this.scope.slabs[slabs[1]], at, len);
            this.call(Opcode::DataCopyIn, &[tile, src, count(TILE)]);
            this.call(Opcode::DataCopyPadOut, &[dst, tile, count(1), bytes, count(0), count(0)]);
        });
    }

    /// A region that `begin` starts and random statements fill.
    fn region(&mut self, begin: impl FnOnce(&mut Self)) -> Region {
        let outer = self.scope.clone();
        self.scope.depth += 1;
        self.scope.is_divergent = true;
        self.builder.open();
        begin(self);
        for _ in 0..self.choices.among(1..=8) {
            if self.budget > 0 && self.scope.depth <= MAX_DEPTH {
                self.statement();
            }
        }
        self.scope = outer;
        self.builder.close().insts
    }

    fn push(&mut self, op: Op, args: &[Operand], counter: Option<asc_ir::Value>, regions: Vec<Region>) {
        let mut inst = Inst::new(op, args.iter().copied(), self.builder.site()).containing(regions);
        inst.results.extend(counter);
        self.builder.push(inst);
    }

    fn branch(&mut self) {
        let condition = self.condition();
        let arms = vec![self.region(|_| {}), if self.choices.bool() { self.region(|_| {}) } else { Region::new() }];
        self.push(Op::If, &[condition], None, arms);
    }

    fn jump_if(&mut self, condition: Operand, jump: Op) {
        let jump = Inst::new(jump, [], self.builder.site());
        let mut arm = if self.choices.one_in(3) { self.region(|_| {}) } else { Region::new() };
        arm.push(jump);
        self.push(Op::If, &[condition], None, vec![arm, Region::new()]);
    }

    fn jump(&mut self) {
        if !self.scope.jumps.is_empty() {
            let (condition, jump) = (self.condition(), self.choose(|scope| &scope.jumps));
            self.jump_if(condition, jump);
        }
    }

    fn for_loop(&mut self, bounds: [Operand; 3], begin: impl FnOnce(&mut Self, Label)) {
        let (label, counter) = (self.builder.new_label(), self.builder.new_value(Type::Scalar(Dtype::U64)));
        let body = self.region(|this| {
            this.scope.indices.push(counter.into());
            begin(this, label);
        });
        let depth = self.choices.pick(&[1, 1, 2, 2, 3]);
        self.push(Op::For { label, depth }, &bounds, Some(counter), vec![body]);
    }

    fn counted_loop(&mut self) {
        let start = if self.choices.one_in(4) { self.index() } else { count(0) };
        let end = if self.choices.bool() { self.index() } else { count(4) };
        let step = count(self.choices.pick(&[1, 1, 1, 2]));
        self.for_loop([start, end, step], |this, label| {
            this.scope.jumps.extend([Op::Break(label), Op::Continue(label)]);
        });
    }

    fn barrier_loop(&mut self) {
        if !self.scope.is_divergent {
            self.for_loop([0, 3, 1].map(count), |this, label| {
                this.new_tile();
                this.call(Opcode::SyncAll, &[]);
                this.scope.jumps.push(Op::Continue(label));
            });
        }
    }

    fn open_loop(&mut self) {
        let (label, limit, var) = (self.builder.new_label(), self.index(), self.variable(count(0)));
        let body = self.region(|this| {
            let round = this.builder.load(var, None);
            let next = this.index_op(ScalarOp::Add, round, count(1));
            this.builder.store(var, None, next);
            let is_done = this.builder.scalar(ScalarOp::Ge, &[round, limit], Dtype::Bool);
            this.jump_if(is_done, Op::Break(label));
            this.scope.indices.push(round);
            this.scope.jumps.extend([Op::Break(label), Op::Continue(label)]);
        });
        self.push(Op::Loop(label), &[], None, vec![body]);
    }

    fn block(&mut self) {
        let label = self.builder.new_label();
        let body = self.region(|this| this.scope.jumps.push(Op::Break(label)));
        self.push(Op::Block(label), &[], None, vec![body]);
    }
}
