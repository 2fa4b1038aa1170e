//! Gathering elements by byte offset.

use std::cell::Cell;

use fearless_simd::{Level, dispatch};

use crate::memory::UB_WORDS;

/// The least and greatest of `offsets`, and all of them joined by `|`.
pub fn survey(level: Level, offsets: &[u32]) -> (usize, usize, usize) {
    dispatch!(level, _ => {
        let (mut least, mut most, mut bits) = (u32::MAX, 0, 0);
        for &offset in offsets {
            (least, most, bits) = (least.min(offset), most.max(offset), bits | offset);
        }
        (least as usize, most as usize, bits as usize)
    })
}

pub fn any_within(level: Level, offsets: &[u32], range: std::ops::Range<usize>) -> bool {
    let (start, len) = (range.start as u32, range.len() as u32);
    dispatch!(level, _ => offsets.iter().fold(u32::MAX, |nearest, offset| nearest.min(offset.wrapping_sub(start))) < len)
}

pub fn gather(ub: &mut [u64; UB_WORDS], size: usize, dst: usize, table: usize, offsets: usize, count: usize) {
    match size {
        2 => gather_elements::<u16>(ub, dst, table, offsets, count),
        _ => gather_elements::<u32>(ub, dst, table, offsets, count),
    }
}

fn gather_elements<T>(ub: &mut [u64; UB_WORDS], dst: usize, table: usize, offsets: usize, count: usize)
where
    T: bytemuck::Pod + Into<u32>,
{
    let size = size_of::<T>();
    let cells = Cell::from_mut(bytemuck::cast_slice_mut::<u64, T>(ub)).as_slice_of_cells();
    let offsets = cells[offsets / size..][..4 * count / size].chunks_exact(4 / size);
    for (element, parts) in cells[dst / size..][..count].iter().zip(offsets) {
        let offset = parts.iter().rfold(0, |offset, part| offset << 16 | part.get().into());
        // The mask changes no valid address, and tells the compiler that the element is in bounds.
        element.set(cells[(table.wrapping_add(offset as usize) / size) & (cells.len() - 1)].get());
    }
}
