//! What the table says about one instruction.

use std::ops::RangeInclusive;

use crate::chip::BLOCK_BYTES;
use crate::{Call, Dtype, DtypeSet, Pipe, Space, Type};

/// An element type, in terms of the instruction's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elem {
    /// The first type parameter.
    T,
    /// The second.
    U,
    /// The unsigned integer as wide as the first.
    BitsOfT,
    /// Always this.
    Fixed(Dtype),
}

impl Elem {
    /// The type in a given call.
    pub fn resolve(self, call: Call) -> Dtype {
        match self {
            Self::T => call.types[0],
            Self::U => call.types[1],
            Self::BitsOfT => call.types[0].unsigned(),
            Self::Fixed(dtype) => dtype,
        }
    }
}

/// What an instruction does to an operand's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reads it.
    Read,
    /// Writes it.
    Write,
    /// Reads and writes it.
    Update,
}

/// The bytes that an instruction touches from the start of a view, in terms of its other parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The size of one unit, in bytes or in elements.
    pub unit: u64,
    /// Whether `unit` counts elements.
    pub in_elements: bool,
    /// The parameters whose sum is the number of units; one unit if there are none.
    pub terms: &'static [&'static str],
    /// A parameter that multiplies the sum.
    pub times: Option<&'static str>,
    /// A parameter that must be 1 for this to hold. Otherwise the whole view may be touched.
    pub once: Option<&'static str>,
    /// A parameter that gives the first element touched.
    pub at: Option<&'static str>,
}

/// An operand that is a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Memory {
    /// Where it lives.
    pub space: Space,
    /// Its element type.
    pub elem: Elem,
    /// What is done to it.
    pub access: Access,
    /// What its address must be a multiple of: so many bytes, and so many elements.
    pub(super) align: (u64, u64),
    /// How much of it is touched; the whole view if unset.
    pub extent: Option<Extent>,
}

impl Memory {
    pub(super) fn local(elem: Elem, access: Access) -> Self {
        Self { space: Space::Local, elem, access, align: (BLOCK_BYTES, 0), extent: None }
    }

    /// What its address must be a multiple of, in bytes.
    pub fn alignment(&self, call: Call) -> u64 {
        self.align.0.max(self.align.1 * self.elem.resolve(call).size() as u64)
    }
}

/// An operand that is a number with a documented range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number {
    /// Its type in the IR.
    pub elem: Elem,
    /// The narrower type that C++ needs it converted to by hand.
    pub field: Option<Dtype>,
    pub(super) range: RangeInclusive<u64>,
    /// A further upper limit: this many bits' worth of `T`, or `T`'s width if zero.
    pub(super) limit_bits: Option<u64>,
    /// As a count of `T`, it must fill a multiple of this many bytes.
    pub(super) whole_bytes: u64,
    /// Whether it counts elements of one tile, and so cannot rightly exceed the size of the Unified Buffer.
    pub(super) is_within_a_tile: bool,
    pub(super) help: Option<&'static str>,
}

/// What kind of operand a parameter is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParamKind {
    /// A view.
    Memory(Memory),
    /// Any scalar of the type.
    Value(Elem),
    /// A count, stride or the like.
    Number(Number),
    /// A constant index into these C++ spellings.
    Choice(&'static [&'static str]),
}

/// One operand of an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    /// Its name in messages and in the C++ template.
    pub name: &'static str,
    /// What it is.
    pub kind: ParamKind,
}

impl Param {
    /// The operand's type in a given call.
    pub fn ty(&self, call: Call) -> Type {
        match &self.kind {
            ParamKind::Memory(memory) => Type::View(memory.space, memory.elem.resolve(call)),
            ParamKind::Value(elem) | ParamKind::Number(Number { elem, .. }) => Type::Scalar(elem.resolve(call)),
            ParamKind::Choice(_) => Type::Scalar(Dtype::U8),
        }
    }
}

/// Which struct carries an elementwise instruction's strides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strides {
    /// None: a destination's two strides stand alone.
    Fill,
    /// `UnaryRepeatParams`.
    Unary,
    /// `BinaryRepeatParams`.
    Binary,
    /// `CopyRepeatParams`.
    Copy,
}

/// How a destination may overlap a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// Not at all.
    Forbidden,
    /// They may start at the same address.
    InPlace,
    /// As `InPlace`, and the second source may be a destination that every repeat adds into.
    Accumulating,
}

/// The table entry of an instruction, in one of its forms.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The function in `asc-kernel`.
    pub name: &'static str,
    /// The vendor's name.
    pub vendor_name: &'static str,
    /// The C++ statements, one a line.
    pub template: &'static str,
    /// The pipe that finishes it.
    pub pipe: Pipe,
    /// The pipe that first touches its operands; another one only for software routines.
    pub first_pipe: Pipe,
    /// What `T` and `U` may be.
    pub classes: Vec<DtypeSet>,
    /// Its operands.
    pub params: Vec<Param>,
    /// Its results.
    pub results: Vec<Elem>,
    /// If it is elementwise, the position of the first operand that selects lanes, and its strides.
    pub lanes: Option<(usize, Strides)>,
    /// How its destination may overlap its sources.
    pub overlap: Overlap,
    /// What it does to the register that holds a merge's counts.
    pub merge_counts: Option<Access>,
    /// Whether it writes the vendor's scratch area at the top of the Unified Buffer.
    pub uses_scratch: bool,
}

impl Spec {
    pub(super) fn new(
        name: &'static str,
        vendor_name: &'static str,
        template: &'static str,
        pipe: Pipe,
        classes: Vec<DtypeSet>,
    ) -> Self {
        Self {
            name,
            vendor_name,
            template,
            pipe,
            first_pipe: pipe,
            classes,
            params: Vec::new(),
            results: Vec::new(),
            lanes: None,
            overlap: Overlap::Forbidden,
            merge_counts: None,
            uses_scratch: false,
        }
    }

    pub(super) fn in_place(self) -> Self {
        Self { overlap: Overlap::InPlace, ..self }
    }

    pub(super) fn accumulating(self) -> Self {
        Self { overlap: Overlap::Accumulating, ..self }
    }

    pub(super) fn starting_on(self, first_pipe: Pipe) -> Self {
        Self { first_pipe, ..self }
    }

    pub(super) fn setting_merge_counts(self) -> Self {
        Self { merge_counts: Some(Access::Write), ..self }
    }

    pub(super) fn reading_merge_counts(self) -> Self {
        Self { merge_counts: Some(Access::Read), ..self }
    }

    pub(super) fn using_scratch(self) -> Self {
        Self { uses_scratch: true, ..self }
    }

    /// The position of the parameter with this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.params.iter().position(|param| param.name == name)
    }

    /// The operands that are views, with their positions.
    pub fn views(&self) -> impl Iterator<Item = (usize, &Memory)> {
        self.params.iter().enumerate().filter_map(|(position, param)| match &param.kind {
            ParamKind::Memory(memory) => Some((position, memory)),
            _ => None,
        })
    }
}
