//! The vocabulary in which the table describes parameters.

use std::ops::RangeInclusive;

pub(super) use super::spec::Elem::{BitsOfT, T, U};
pub(super) use super::spec::Strides;
use super::spec::{Access, Elem, Extent, Memory, Number, Param, ParamKind, Spec};
use crate::chip::{RECORD_BYTES, REPEAT_BYTES};
use crate::{Dtype, Form, Space};

#[expect(non_upper_case_globals, reason = "named as the dtype is")]
pub const Bool: Elem = Elem::Fixed(Dtype::Bool);
pub const U8: Elem = Elem::Fixed(Dtype::U8);
pub const U16: Elem = Elem::Fixed(Dtype::U16);
pub const U32: Elem = Elem::Fixed(Dtype::U32);
pub const U64: Elem = Elem::Fixed(Dtype::U64);
pub const U32_MAX: u64 = u32::MAX as u64;

/// Something that stands for one or more operands.
pub trait Description {
    fn add_to(self, spec: Spec, name: &'static str, form: Form) -> Spec;
}

impl<K: Into<ParamKind>> Description for K {
    fn add_to(self, mut spec: Spec, name: &'static str, _: Form) -> Spec {
        spec.params.push(Param { name, kind: self.into() });
        spec
    }
}

impl From<Memory> for ParamKind {
    fn from(memory: Memory) -> Self {
        Self::Memory(memory)
    }
}

impl From<Number> for ParamKind {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

/// The fields of a parameter struct, in order.
pub struct Fields(Vec<(&'static str, ParamKind)>);

impl Description for Fields {
    fn add_to(self, spec: Spec, _: &'static str, form: Form) -> Spec {
        self.0.into_iter().fold(spec, |spec, (name, kind)| kind.add_to(spec, name, form))
    }
}

macro_rules! fields {
    ($($name:ident: $kind:expr),* $(,)?) => { Fields(vec![$((stringify!($name), $kind.into())),*]) };
}

pub fn reads(elem: Elem) -> Memory {
    Memory::local(elem, Access::Read)
}

pub fn writes(elem: Elem) -> Memory {
    Memory::local(elem, Access::Write)
}

pub fn updates(elem: Elem) -> Memory {
    Memory::local(elem, Access::Update)
}

impl Memory {
    pub(super) fn global(self) -> Self {
        Self { space: Space::Global, ..self.element_aligned() }
    }

    pub(super) fn unaligned(self) -> Self {
        Self { align: (1, 0), ..self }
    }

    pub(super) fn element_aligned(self) -> Self {
        self.aligned_to_elements(1)
    }

    pub(super) fn aligned_to_elements(self, elements: u64) -> Self {
        Self { align: (1, elements), ..self }
    }

    pub(super) fn bytes(self, unit: u64, terms: &'static [&'static str]) -> Self {
        Self { extent: Some(Extent { unit, in_elements: false, terms, times: None, once: None, at: None }), ..self }
    }

    pub(super) fn elements(self, unit: u64, terms: &'static [&'static str]) -> Self {
        self.bytes(unit, terms).with_extent(|extent| extent.in_elements = true)
    }

    pub(super) fn at(self, index: &'static str) -> Self {
        self.elements(1, &[]).with_extent(|extent| extent.at = Some(index))
    }

    pub(super) fn times(self, factor: &'static str) -> Self {
        self.with_extent(|extent| extent.times = Some(factor))
    }

    pub(super) fn once(self, count: &'static str) -> Self {
        self.with_extent(|extent| extent.once = Some(count))
    }

    fn with_extent(mut self, change: impl FnOnce(&mut Extent)) -> Self {
        change(self.extent.as_mut().expect("the size comes first"));
        self
    }
}

pub fn value(elem: Elem) -> ParamKind {
    ParamKind::Value(elem)
}

pub fn choice(spellings: &'static [&'static str]) -> ParamKind {
    ParamKind::Choice(spellings)
}

pub fn typed(elem: Elem, range: RangeInclusive<u64>) -> Number {
    Number { elem, field: None, range, limit_bits: None, whole_bytes: 1, is_within_a_tile: false, help: None }
}

/// A `usize` that C++ takes as a plain argument.
pub fn count(range: RangeInclusive<u64>) -> Number {
    typed(U64, range)
}

/// A number of elements of a tile, or a position among them, which the vendor documents up to `max`.
pub fn in_tile(max: u64) -> Number {
    Number { is_within_a_tile: true, ..count(0..=max) }
}

/// A `usize` that C++ takes in braces, where it may not narrow silently.
fn field(dtype: Dtype, max: u64) -> Number {
    Number { field: Some(dtype), ..count(0..=max) }
}

pub fn shift_amount() -> Number {
    Number { limit_bits: Some(0), ..typed(T, 0..=32) }
}

impl Number {
    pub(super) fn or(self, help: &'static str) -> Self {
        Self { help: Some(help), ..self }
    }

    pub(super) fn in_whole(self, whole_bytes: u64) -> Self {
        Self { whole_bytes, ..self }
    }

    pub(super) fn up_to_255_repeats(self) -> Self {
        self.up_to_bytes(255 * REPEAT_BYTES)
    }

    fn up_to_bytes(self, bytes: u64) -> Self {
        Self { limit_bits: Some(8 * bytes), ..self }
    }
}

pub fn merge_queues() -> Fields {
    let queue = |len| Memory { align: (RECORD_BYTES, 0), ..reads(T) }.bytes(RECORD_BYTES, len).once("repeat_times");
    fields![src1: queue(&["len1"]), src2: queue(&["len2"]), src3: queue(&["len3"]), src4: queue(&["len4"])]
}

pub fn merge_info() -> Fields {
    let len = || field(Dtype::U16, 4095).or("split the queue, or use `merge`, which takes any length");
    fields![
        len1: len(), len2: len(), len3: len(), len4: len(),
        is_exhausted_suspension: value(Bool), valid_bit: typed(U16, 0..=15), repeat_times: count(1..=255),
    ]
}

pub fn block_rows() -> Fields {
    let blocks = || field(Dtype::U16, 65535);
    fields![block_count: field(Dtype::U16, 4095), block_len: blocks(), src_gap: blocks(), dst_gap: blocks()]
}

pub fn byte_rows() -> Fields {
    let gap = || field(Dtype::U32, U32_MAX);
    let block_len = field(Dtype::U32, (1 << 21) - 1);
    fields![block_count: field(Dtype::U16, 4095), block_len: block_len, src_stride: gap(), dst_stride: gap()]
}

pub fn padding() -> Fields {
    let pad = || field(Dtype::U8, 32).up_to_bytes(32);
    fields![is_pad: value(Bool), left_padding: pad(), right_padding: pad(), padding_value: value(T)]
}

pub fn gather_mask_params() -> Fields {
    fields![
        src0_block_stride: field(Dtype::U8, 255), repeat_times: field(Dtype::U16, 65535),
        src0_repeat_stride: field(Dtype::U16, 65535), src1_repeat_stride: field(Dtype::U8, 255),
    ]
}

pub fn broadcast_strides() -> Fields {
    fields![dst_block_stride: Number { range: 1..=65535, ..field(Dtype::U16, 65535) }, dst_repeat_stride: field(Dtype::U16, 4095)]
}

pub fn reduction() -> Fields {
    fields![
        mask: count(0..=128).up_to_bytes(REPEAT_BYTES), repeats: count(0..=255),
        dst_repeat_stride: count(0..=65535), src_block_stride: count(0..=65535), src_repeat_stride: count(0..=65535),
    ]
}

/// The operands that select an elementwise instruction's lanes.
pub struct Lanes(Strides);

pub fn lanes(strides: Strides) -> Lanes {
    Lanes(strides)
}

impl Description for Lanes {
    fn add_to(self, mut spec: Spec, name: &'static str, form: Form) -> Spec {
        spec.lanes = Some((spec.params.len(), self.0));
        let spec = match form {
            Form::Count => {
                for param in &mut spec.params {
                    if let ParamKind::Memory(memory) = &mut param.kind {
                        *memory = memory.clone().elements(1, &["count"]);
                    }
                }
                return in_tile(i32::MAX as u64).add_to(spec, "count", form);
            }
            Form::Prefix => count(0..=128).up_to_bytes(REPEAT_BYTES).add_to(spec, "mask", form),
            Form::Bits => fields![mask_low: value(U64), mask_high: value(U64)].add_to(spec, name, form),
        };
        let spec = count(0..=255).or("pass a plain count, which has no such limit").add_to(spec, "repeats", form);
        let (narrow, wide) = (|| field(Dtype::U8, 255), |max| field(Dtype::U16, max));
        let unary = |repeat: Number| {
            fields![
                dst_block_stride: wide(65535), src_block_stride: wide(65535),
                dst_repeat_stride: repeat.clone(), src_repeat_stride: repeat,
            ]
        };
        let strides = match self.0 {
            Strides::Fill => fields![dst_block_stride: count(0..=65535), dst_repeat_stride: count(0..=255)],
            Strides::Unary => unary(narrow()),
            Strides::Copy => unary(wide(4095)),
            Strides::Binary => fields![
                dst_block_stride: narrow(), src0_block_stride: narrow(), src1_block_stride: narrow(),
                dst_repeat_stride: narrow(), src0_repeat_stride: narrow(), src1_repeat_stride: narrow(),
            ],
        };
        strides.add_to(spec, name, form)
    }
}
