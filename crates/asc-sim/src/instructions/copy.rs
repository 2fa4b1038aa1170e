//! Copies between global memory and the Unified Buffer, and within it.

use asc_ir::instruction::AtomicMode;
use asc_ir::timing::Timing;
use asc_ir::{Opcode, Pipe, Role, Scalar};

use super::{BLOCK, Issue, REPEAT};
use crate::fault::{Result, fault};
use crate::memory::TENSOR_SHIFT;
use crate::sanitizer::{GlobalKind, Strided};
use crate::simd::lanewise::{nan_max, nan_min};

/// From this many rows, a copy is quicker to check as a whole.
const MANY_ROWS: usize = 4;

/// Every form of copy, in bytes.
struct Rows {
    count: usize,
    len: usize,
    dst_pitch: usize,
    src_pitch: usize,
    /// What a copy into the Unified Buffer writes before each row, and in all for each row.
    left: usize,
    filled: usize,
    /// The element that pads, if that is defined.
    padding: Option<u64>,
}

impl Issue<'_, '_> {
    fn rows(&self) -> Rows {
        use Opcode::*;
        let size = self.dtype().size();
        let plain = |count, len, dst_pitch, src_pitch| Rows {
            count,
            len,
            dst_pitch,
            src_pitch,
            left: 0,
            filled: len,
            padding: None,
        };
        if matches!(self.opcode(), DataCopyIn | DataCopyOut | DataCopyLocal) {
            return plain(1, self.number(2) * size, 0, 0);
        }
        let [count, len, src_gap, dst_gap] = [2, 3, 4, 5].map(|position| self.number(position));
        match self.opcode() {
            DataCopyPadIn => {
                let (left, right) = (self.number(7) * size, self.number(8) * size);
                let filled = (left + len + right).next_multiple_of(BLOCK);
                let padding = (self.number(6) != 0 && left + right > 0).then_some(self.args[9].value);
                Rows {
                    count,
                    len,
                    dst_pitch: filled + dst_gap * BLOCK,
                    src_pitch: len + src_gap,
                    left,
                    filled,
                    padding,
                }
            }
            DataCopyPadOut | DataCopyApart | DataCopyAtomic => {
                plain(count, len, len + dst_gap, len.next_multiple_of(BLOCK) + src_gap * BLOCK)
            }
            _ => plain(count, len * BLOCK, (len + dst_gap) * BLOCK, (len + src_gap) * BLOCK),
        }
    }

    /// The rows, as one if nothing lies between them, and none if they are empty.
    fn joined_rows(&self) -> Rows {
        let rows = self.rows();
        if rows.len == 0 {
            Rows { count: 0, ..rows }
        } else if rows.count > 1 && [rows.dst_pitch, rows.src_pitch, rows.filled] == [rows.len; 3] {
            Rows { count: 1, len: rows.len * rows.count, filled: rows.len * rows.count, ..rows }
        } else {
            rows
        }
    }

    /// How many repeats a copy within the Unified Buffer comes to.
    pub(super) fn copied_repeats(&self) -> usize {
        let rows = self.joined_rows();
        rows.count * rows.len.div_ceil(REPEAT)
    }

    /// How many bytes a copy to or from global memory moves over the bus. Tensors are taken to be well aligned.
    pub(super) fn bus_bytes(&self, timing: &Timing) -> u64 {
        let (rows, request) = (self.joined_rows(), timing.bus_request_bytes);
        let is_load = self.instruction.spec.pipe == Pipe::CopyIn;
        let (first, pitch) = if is_load { (self.number(1), rows.src_pitch) } else { (self.number(0), rows.dst_pitch) };
        let moved = |row: usize| {
            let (start, len) = ((first + row * pitch) as u64, rows.len as u64);
            let offset = start & (request - 1);
            let unit = if offset == 0 || offset + len <= request { request } else { timing.misaligned_request_bytes };
            let start = if unit == request { offset } else { start & (unit - 1) };
            (start + len + unit - 1) & !(unit - 1)
        };
        (0..rows.count).map(moved).sum()
    }

    pub(super) fn copy(&mut self) -> Result {
        let rows = self.joined_rows();
        if rows.count >= MANY_ROWS {
            self.announce(&rows);
        }
        (0..rows.count).try_for_each(|row| {
            let (dst, src) = (row * rows.dst_pitch, row * rows.src_pitch);
            match self.instruction.spec.pipe {
                Pipe::CopyIn => self.copy_in(dst, src, &rows),
                Pipe::CopyOut => self.copy_out(dst, src, rows.len),
                _ => self.copy_local(dst, src, &rows),
            }
        })
    }

    /// Tells the sanitizer of all the rows at once.
    fn announce(&mut self, rows: &Rows) {
        let Some(sanitizer) = &mut self.core.sanitizer else { return };
        let (pipe, count) = (self.instruction.spec.pipe, rows.count as u64);
        let sides = [(rows.filled, rows.dst_pitch, Pipe::CopyOut), (rows.len, rows.src_pitch, Pipe::CopyIn)];
        for (position, (len, pitch, global_for)) in sides.into_iter().enumerate() {
            let (view, writes) = (self.args[position], position == 0);
            let side = Strided { start: view.value, len: len as u64, pitch: pitch as u64, count };
            if view.value > view.end || side.hull().end > view.end {
                continue;
            }
            if pipe != global_for {
                sanitizer.expect_local(side, writes);
            } else if self.core.launch.tensors[(view.end >> TENSOR_SHIFT) as usize].role.is_writable() {
                sanitizer.expect_global(side, writes);
            }
        }
    }

    fn copy_in(&mut self, dst: usize, src: usize, &Rows { len, left, filled, padding, .. }: &Rows) -> Result {
        let (tensor, offset) = self.touch_global(1, src, len, GlobalKind::Read)?;
        let row = self.write(0, dst, filled)?;
        let data = row + left;
        tensor.read(offset, &mut self.ub().bytes()[data..data + len]);
        let (gaps, site, size) = (self.undefined_global(1, tensor, src, len), self.site, self.dtype().size());
        if let Some(undefined) = self.undefined() {
            undefined.define(8 * row..8 * (row + filled));
            gaps.into_iter().for_each(|gap| undefined.mark(8 * (data + gap.start)..8 * (data + gap.end), site));
        }
        for pad in [row..data, data + len..row + filled].into_iter().filter(|pad| !pad.is_empty()) {
            let value = padding.unwrap_or_else(|| self.ub().get(data, size));
            pad.clone().step_by(size).for_each(|address| self.ub().set(address, size, value));
            if padding.is_none() {
                self.core.spoil(pad, site);
            }
        }
        Ok(())
    }

    fn copy_out(&mut self, dst: usize, src: usize, len: usize) -> Result {
        let address = self.read(1, src, len)?;
        if self.opcode() == Opcode::DataCopyAtomic {
            return self.copy_atomically(dst, address, len);
        }
        let (tensor, offset) = self.touch_global(0, dst, len, GlobalKind::Write)?;
        if tensor.role != Role::Workspace {
            self.require_defined(8 * address..8 * (address + len), "for an output")?;
        }
        tensor.write(offset, &self.ub().bytes()[address..address + len]);
        if let Some(sanitizer) = self.core.sanitizer.as_mut().filter(|_| !tensor.role.is_initialised()) {
            // A workspace may take padding along, which stays undefined.
            let (mut start, end) = (address as u64, (address + len) as u64);
            let gaps: smallvec::SmallVec<[_; 2]> =
                sanitizer.undefined.within(8 * address..8 * (address + len)).map(|gap| gap.bytes()).collect();
            let global = |local: u64| self.args[0].value + dst as u64 + (local - address as u64);
            for gap in gaps.into_iter().chain(std::iter::once(end..end)) {
                if start < gap.start {
                    sanitizer.log(global(start)..global(gap.start), GlobalKind::Define);
                }
                start = gap.end;
            }
        }
        Ok(())
    }

    fn copy_atomically(&mut self, dst: usize, address: usize, len: usize) -> Result {
        let (dtype, mode) = (self.dtype(), AtomicMode::ALL[self.number(6)]);
        let kind = [GlobalKind::AtomicAdd, GlobalKind::AtomicMax, GlobalKind::AtomicMin][mode as usize];
        let (tensor, offset) = self.touch_global(0, dst, len, kind)?;
        self.require_defined(8 * address..8 * (address + len), "for an output")?;
        if let Some(gap) = self.undefined_global(0, tensor, dst, len).first() {
            let place = tensor.describe((offset + gap.start) as u64..(offset + gap.end) as u64);
            let help =
                "an atomic copy does not clear its destination; take it as `InOut`, or write it before a barrier";
            return Err(fault(format!("uninitialised: `data_copy_atomic` updates {place}, which nothing has written"))
                .help(help));
        }
        let mut row = vec![0; len];
        let _others_wait = self.core.launch.atomics.lock();
        tensor.read(offset, &mut row);
        for (element, address) in row.chunks_exact_mut(dtype.size()).zip((address..).step_by(dtype.size())) {
            let old = Scalar::from_bits(dtype, element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
            let new = Scalar::from_bits(dtype, self.core.storage.ub.get(address, dtype.size()));
            let (a, b) = (old.as_float() as f32, new.as_float() as f32);
            let combined = match (mode, dtype.is_float()) {
                (AtomicMode::ADD, true) => Scalar::from_float(dtype, (a + b).into()),
                (AtomicMode::MAX, true) => Scalar::from_float(dtype, nan_max(a, b).into()),
                (AtomicMode::MIN, true) => Scalar::from_float(dtype, nan_min(a, b).into()),
                (AtomicMode::ADD, false) => Scalar::from_int(dtype, old.as_int() + new.as_int()),
                (AtomicMode::MAX, false) => Scalar::from_int(dtype, old.as_int().max(new.as_int())),
                (AtomicMode::MIN, false) => Scalar::from_int(dtype, old.as_int().min(new.as_int())),
            };
            element.copy_from_slice(&combined.bits().to_le_bytes()[..dtype.size()]);
        }
        tensor.write(offset, &row);
        Ok(())
    }

    fn copy_local(&mut self, dst: usize, src: usize, rows: &Rows) -> Result {
        let (from, to) = (self.read(1, src, rows.len)?, self.write(0, dst, rows.len)?);
        // The source row that starts last before this row's end is the only one that can reach into it.
        let nearest = ((to + rows.len - 1).saturating_sub(self.number(1)) / rows.src_pitch.max(1)).min(rows.count - 1);
        let source = self.number(1) + nearest * rows.src_pitch;
        self.require_apart(&(to..to + rows.len), 1, &(source..source + rows.len))?;
        self.ub().bytes().copy_within(from..from + rows.len, to);
        if let Some(undefined) = self.undefined() {
            undefined.carry((8 * to, 1), &[(8 * from, 1)], 8 * rows.len)
        }
        Ok(())
    }
}
