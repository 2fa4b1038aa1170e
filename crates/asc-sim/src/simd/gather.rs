//! Gathering elements by byte offset.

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

fn gather_elements<T: bytemuck::Pod>(ub: &mut [u64; UB_WORDS], dst: usize, table: usize, offsets: usize, count: usize) {
    const GROUP: usize = 8;
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(ub);
    // The mask changes no valid address, and tells the compiler that the element is in bounds.
    let element = |bytes: &[u8], offset: u32| {
        super::load::<T>(bytes, table.wrapping_add(offset as usize) & (8 * UB_WORDS - size_of::<T>()))
    };
    for lane in (0..count / GROUP * GROUP).step_by(GROUP) {
        let elements = super::load::<[u32; GROUP]>(bytes, offsets + 4 * lane).map(|offset| element(bytes, offset));
        bytes[dst + lane * size_of::<T>()..][..size_of_val(&elements)].copy_from_slice(bytemuck::cast_slice(&elements));
    }
    for lane in count / GROUP * GROUP..count {
        super::store(bytes, dst + lane * size_of::<T>(), element(bytes, super::load(bytes, offsets + 4 * lane)));
    }
}
