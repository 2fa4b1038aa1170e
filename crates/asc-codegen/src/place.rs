//! Places buffers in the Unified Buffer.
//!
//! Buffers share addresses when their lives do not overlap. Where there is room, two things are kept apart that cost
//! time: a copied tile from every other tile of its loop, since sharing would make one pipe wait for another; and the
//! two sources of an instruction, by half a bank period. Other tiles start on a whole period, since a repeat would
//! otherwise read the banks that the one before it is writing.

use asc_ir::chip::{BANK_PERIOD, BLOCK_BYTES, REPEAT_BYTES, UB_BUDGET};
use asc_ir::instruction::Access;
use asc_ir::{Buffer, Call, Diagnostic, Inst, Kernel, Op, Opcode, Pipe};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::analysis::{Analysis, Span};

#[derive(Clone)]
struct Life {
    buffer: Buffer,
    bytes: u64,
    /// When its contents matter.
    span: Span,
    /// When it would rather have its address to itself.
    roomy_span: Span,
    /// The newest pages on the sort unit ask for more than block alignment; whether that binds is unknown.
    is_sorted: bool,
    /// Buffers that an instruction reads along with it.
    partners: SmallVec<[Buffer; 2]>,
}

#[derive(Clone, Copy)]
struct Strategy {
    span: fn(&Life) -> Span,
    spreads_banks: bool,
    largest_first: bool,
}

pub fn place(kernel: &mut Kernel, analysis: &Analysis, reuse: bool) -> Result<(), Box<Diagnostic>> {
    let (lives, indices, loops, barriers) = Default::default();
    let mut survey = Survey { kernel, analysis, lives, indices, loops, barriers, position: 0 };
    survey.region(&kernel.body);
    let Survey { lives, barriers, .. } = survey;
    let [apart, roomy, tight]: [fn(&Life) -> Span; 3] =
        [|_| Span { first: 0, last: u32::MAX }, |life| life.roomy_span, |life| life.span];
    let strategies = [
        (apart, false, false),
        (roomy, true, false),
        (roomy, true, true),
        (roomy, false, true),
        (tight, true, false),
        (tight, false, false),
        (tight, false, true),
    ];
    let mut layouts = strategies
        .into_iter()
        .skip(reuse.into())
        .map(|(span, spreads_banks, largest_first)| lay_out(&lives, Strategy { span, spreads_banks, largest_first }));
    let mut least = u64::MAX;
    let Some((offsets, _)) = layouts.find(|&(_, end)| {
        least = least.min(end);
        end <= UB_BUDGET
    }) else {
        return Err(Box::new(overflow(kernel, &lives, least)));
    };
    for life in &lives {
        let info = &mut kernel.buffers[life.buffer];
        info.offset = offsets[life.buffer].map(|offset| offset as u32);
        let next_barrier = barriers.get(barriers.partition_point(|&position| position < life.span.first));
        info.spans_barrier = next_barrier.is_some_and(|&position| position <= life.span.last);
    }
    Ok(())
}

struct Survey<'a> {
    kernel: &'a Kernel,
    analysis: &'a Analysis,
    lives: Vec<Life>,
    indices: SecondaryMap<Buffer, Option<usize>>,
    /// The spans of the enclosing loops. Passes have added operations since the analysis numbered them.
    loops: Vec<(asc_ir::Label, Span)>,
    /// The position of each `sync_all`.
    barriers: Vec<u32>,
    position: u32,
}

impl Survey<'_> {
    fn region(&mut self, region: &[Inst]) {
        for inst in region {
            self.position += 1;
            match inst.op {
                Op::Alloc(buffer) => self.allocation(buffer),
                Op::Call(call) if call.opcode == Opcode::SyncAll => self.barriers.push(self.position),
                Op::Call(call) => self.instruction(inst, call),
                _ => {}
            }
            let outer = self.loops.len();
            if let Some(label) = inst.loop_label() {
                let mut last = self.position;
                asc_ir::walk(&inst.regions[0], &mut |_| last += 1);
                self.loops.push((label, Span { first: self.position, last }));
            }
            inst.regions.iter().for_each(|inner| self.region(inner));
            self.loops.truncate(outer);
        }
    }

    fn allocation(&mut self, buffer: Buffer) {
        let info = &self.kernel.buffers[buffer];
        // What outlives an iteration, or is in flight during others, needs its address for the whole loop.
        let held_in = self.analysis.escapes[buffer].or(info.ring.map(|ring| ring.label));
        let here = Span { first: self.position, last: self.position };
        let span = self.loops.iter().find(|(label, _)| Some(*label) == held_in).map_or(here, |&(_, span)| span);
        self.indices[buffer] = Some(self.lives.len());
        self.lives.push(Life {
            buffer,
            bytes: info.bytes(),
            span,
            roomy_span: span,
            is_sorted: false,
            partners: SmallVec::new(),
        });
    }

    fn instruction(&mut self, inst: &Inst, call: Call) {
        let spec = call.spec();
        let is_source = |position| {
            spec.lanes.is_some() && spec.views().any(|(other, view)| other == position && view.access == Access::Read)
        };
        let sources: SmallVec<[Buffer; 4]> = (0..inst.args.len().min(3))
            .filter(|&position| is_source(position))
            .flat_map(|position| self.analysis.views.buffers(inst.args[position]))
            .collect();
        for buffer in inst.args.iter().flat_map(|&arg| self.analysis.views.buffers(arg)) {
            // A use that comes before the allocation is of an earlier iteration's tile, which escapes.
            let Some(life) = self.indices[buffer].map(|index| &mut self.lives[index]) else { continue };
            let entered_later = self.loops.iter().map(|&(_, span)| span).find(|span| span.first > life.span.first);
            life.span = life.span.covering(entered_later.unwrap_or(Span { first: self.position, last: self.position }));
            life.roomy_span = life.roomy_span.covering(life.span);
            if let (Pipe::CopyIn | Pipe::CopyOut, Some(&(_, outermost))) = (spec.pipe, self.loops.first()) {
                life.roomy_span = life.roomy_span.covering(outermost);
            }
            life.is_sorted |= call.opcode == Opcode::Sort32;
            if sources.contains(&buffer) {
                life.partners.extend(sources.iter().copied().filter(|&other| other != buffer));
            }
        }
    }
}

/// Gives each buffer in turn the lowest address that suits it. Returns the addresses, and where the last buffer ends.
fn lay_out(lives: &[Life], strategy: Strategy) -> (SecondaryMap<Buffer, Option<u64>>, u64) {
    let mut order: Vec<&Life> = lives.iter().collect();
    if strategy.largest_first {
        order.sort_by_key(|life| std::cmp::Reverse(life.bytes));
    } else {
        order.sort_by_key(|life| (strategy.span)(life).first);
    }
    let (mut offsets, mut end) = (SecondaryMap::<Buffer, Option<u64>>::new(), 0);
    // In order of address.
    let mut placed: Vec<(u64, &Life)> = Vec::new();
    for life in order {
        let span = (strategy.span)(life);
        if !strategy.largest_first {
            placed.retain(|(_, other)| (strategy.span)(other).last >= span.first);
        }
        let is_spread = strategy.spreads_banks && life.bytes > REPEAT_BYTES;
        let (modulus, residue) = match life.partners.iter().find_map(|&partner| offsets[partner]) {
            Some(partner) if is_spread => (BANK_PERIOD, (partner / REPEAT_BYTES + 1) * REPEAT_BYTES % BANK_PERIOD),
            _ if is_spread => (BANK_PERIOD, 0),
            _ => (if life.is_sorted { REPEAT_BYTES } else { BLOCK_BYTES }, 0),
        };
        let mut offset = residue;
        for (start, other) in &placed {
            let other_span = (strategy.span)(other);
            if other_span.first <= span.last && span.first <= other_span.last && *start < offset + life.bytes {
                offset = offset.max((start + other.bytes).saturating_sub(residue).next_multiple_of(modulus) + residue);
            }
        }
        offsets[life.buffer] = Some(offset);
        end = end.max(offset + life.bytes);
        placed.insert(placed.partition_point(|(start, _)| *start < offset), (offset, life));
    }
    (offsets, end)
}

fn overflow(kernel: &Kernel, lives: &[Life], needed: u64) -> Diagnostic {
    let live_at = |moment: u32| lives.iter().filter(move |life| life.span.first <= moment && moment <= life.span.last);
    let bytes_at = |life: &&Life| live_at(life.span.first).map(|other| other.bytes).sum::<u64>();
    let last = lives.iter().max_by_key(bytes_at).expect("something overflowed");
    let live = bytes_at(&last);
    let message = if live > UB_BUDGET {
        format!("{live} bytes of tiles are live here, but the Unified Buffer holds {UB_BUDGET}")
    } else {
        format!(
            "{live} bytes of tiles are live here, and with the gaps between them need {needed}, but the Unified Buffer holds {UB_BUDGET}"
        )
    };
    let error =
        live_at(last.span.first).fold(kernel.error(kernel.buffers[last.buffer].site, message), |error, life| {
            let info = &kernel.buffers[life.buffer];
            let slots = if info.slots > 1 { format!(" in each of {} slots", info.slots) } else { String::new() };
            let place =
                kernel.error(info.site, "").location().map(|frame| format!(", from {}:{}", frame.file, frame.line));
            error.note(format!(
                "`{}` takes {} bytes: {} {}{slots}{}",
                info.name,
                life.bytes,
                info.capacity,
                info.dtype,
                place.unwrap_or_default()
            ))
        });
    error.help("use smaller tiles, a lower pipelining depth, or an instruction that works in place")
}
