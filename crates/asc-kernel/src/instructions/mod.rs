//! The hardware's instructions, one to one with AscendC. Each has the vendor's name as a search alias.
//!
//! They keep the hardware's limits, which the compiler checks where it can and the simulator always does. Vector
//! operands start on a 32-byte boundary. An elementwise instruction ends with its [`Lanes`], and may work in place.

mod params;

use asc_ir::{Call, Dtype, Form, Opcode, Operand, Value};
use smallvec::SmallVec;

pub use self::params::*;
use crate::element::*;
use crate::stage::{Constant, Visitor, build_here, leaves, lit};
use crate::{Output, Source, Staged, Tile, Val, device};

type Count = Val<usize>;

/// The operands of an instruction that is being built.
#[doc(hidden)]
pub struct Arguments {
    operands: SmallVec<[Operand; 16]>,
    form: Form,
}

impl Arguments {
    fn new() -> Self {
        Self { operands: SmallVec::new(), form: Form::Count }
    }

    pub(crate) fn push(&mut self, operand: Operand) {
        self.operands.push(operand);
    }

    #[track_caller]
    fn issue(&self, opcode: Opcode, types: &[Dtype]) -> SmallVec<[Value; 4]> {
        let types = [0, 1].map(|position| types.get(position).copied().unwrap_or(Dtype::U8));
        build_here(|builder| builder.call(Call { opcode, types, form: self.form }, &self.operands))
    }
}

/// Something that an instruction takes.
#[doc(hidden)]
pub trait Argument {
    fn pass(self, arguments: &mut Arguments);
}

impl<T> Argument for Val<T> {
    fn pass(self, arguments: &mut Arguments) {
        arguments.push(self.operand);
    }
}

/// Something that an instruction returns.
trait Results {
    fn from_values(values: &[Value]) -> Self;
}

impl Results for () {
    fn from_values(_: &[Value]) {}
}

impl<T> Results for Val<T> {
    fn from_values(values: &[Value]) -> Self {
        Self::new(values[0].into())
    }
}

impl<T> Results for [Val<T>; 4] {
    fn from_values(values: &[Value]) -> Self {
        std::array::from_fn(|position| Val::new(values[position].into()))
    }
}

/// Which lanes an elementwise instruction works on: a count, or [`MaskedLanes`] with strides of type `P`.
#[diagnostic::on_unimplemented(message = "expected a `usize` count, or `(mask, repeats, {P})`, not `{Self}`")]
pub trait Lanes<P>: Argument {}

/// `(mask, repeats, strides)`, where `mask` is either a `usize` that selects the first lanes of each 256-byte repeat,
/// or a `[u64; 2]` with a bit for each lane. Other lanes of the destination keep their values.
#[diagnostic::on_unimplemented(message = "expected `(mask, repeats, {P})`, not `{Self}`")]
pub trait MaskedLanes<P>: Argument {}

impl<P> Lanes<P> for Count {}

macro_rules! masked_lanes {
    ($($mask:ty => $form:ident),*) => {$(
        impl<P: Staged> Lanes<P> for ($mask, Count, P) {}
        impl<P: Staged> MaskedLanes<P> for ($mask, Count, P) {}

        impl<P: Staged> Argument for ($mask, Count, P) {
            fn pass(self, arguments: &mut Arguments) {
                arguments.form = Form::$form;
                arguments.operands.extend(leaves(self));
            }
        }
    )*};
}
masked_lanes!(Count => Prefix, [Val<u64>; 2] => Bits);

macro_rules! define_modes {
    ($($(#[$doc:meta])* $mode:ident { $($(#[$variant_doc:meta])* $variant:ident $(= $cpp:literal)?,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $mode(Operand);

        impl $mode {
            $($(#[$variant_doc])* pub const $variant: Self = Self::from_ir(asc_ir::instruction::$mode::$variant);)*

            pub(crate) const fn from_ir(mode: asc_ir::instruction::$mode) -> Self {
                Self(Operand::Const(asc_ir::Scalar::from_bits(Dtype::U8, mode as u64)))
            }
        }

        impl Constant for $mode {
            type Staged = Self;

            fn stage(self) -> Self {
                self
            }
        }

        impl Staged for $mode {
            fn visit(&mut self, visitor: &mut Visitor<'_>) {
                visitor.leaf(&mut self.0);
            }

            fn placeholder() -> Self {
                Self(lit(0u8).operand)
            }
        }

        impl Argument for $mode {
            fn pass(self, arguments: &mut Arguments) {
                arguments.push(self.0);
            }
        }
    )*};
}
asc_ir::mode_table!(define_modes);

macro_rules! define_instructions {
    ($(
        $(#[$doc:meta])*
        $opcode:ident $vendor:literal $vis:vis fn $name:ident<$($generic:ident: $class:ident $(+ $extra:path)?),*>(
            $($param:ident: $rust:ty = $description:expr,)*
        ) $(-> $result:ty = $results:expr,)? on($pipe:ident) $(.$modifier:ident($($setting:expr)?))* => $cpp:literal;
    )*) => {$(
        $(#[$doc])*
        #[doc(alias = $vendor)]
        #[track_caller]
        $vis fn $name<$($generic: $class $(+ $extra)?),*>($($param: $rust),*) $(-> $result)? {
            #[allow(unused_mut, reason = "some instructions take nothing")]
            let mut arguments = Arguments::new();
            $($param.pass(&mut arguments);)*
            Results::from_values(&arguments.issue(Opcode::$opcode, &[$($generic::DTYPE),*]))
        }
    )*};
}
asc_ir::instruction_table!(define_instructions);

/// The other form of [`mrg_sort`], which takes the fields of [`MrgSort4Info`] one by one.
///
/// With exhausted suspension, `sorted_num` receives how many records each queue gave. Without, it is left alone.
#[device]
#[doc(alias = "MrgSort")]
pub fn mrg_sort_counted<T: Score>(
    dst: Tile<T>,
    src: MrgSortSrcList<T>,
    element_count_list: [u16; 4],
    sorted_num: &mut [u32; 4],
    valid_bit: u16,
    repeat_time: usize,
    is_exhausted_suspension: bool,
) {
    let [a, b, c, d] = element_count_list;
    let element_lengths = [a as usize, b as usize, c as usize, d as usize];
    mrg_sort(dst, src, MrgSort4Info { element_lengths, is_exhausted_suspension, valid_bit, repeat_times: repeat_time });
    if is_exhausted_suspension {
        let [taken1, taken2, taken3, taken4] = get_mrg_sort_result();
        *sorted_num = [taken1 as u32, taken2 as u32, taken3 as u32, taken4 as u32];
    }
}
