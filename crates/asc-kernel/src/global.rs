//! Tensors in global memory, and the blocks of a launch.

use std::marker::PhantomData;

use asc_ir::{Dtype, Op, Operand, Role, Space, Type};

use crate::instructions::{Argument, Arguments, DataCopyExtParams, data_copy_apart, data_copy_pad_out, get_global};
use crate::stage::{Visitor, build_here, check, check_at_most, lit, lt, with_builder};
use crate::view::{self, Extent, indexing};
use crate::{Element, Span, Staged, Tile, Val, device};

/// A tensor in global memory that can be read: an [`Input`] or an [`Output`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a tensor of `{T}` in global memory")]
pub trait Source<T: Element>: Staged + Argument {
    /// The same elements, for reading only.
    fn as_input(self) -> Input<T>;
}

/// What `#[kernel]` needs of a tensor parameter.
#[doc(hidden)]
pub trait TensorParameter: Sized {
    const DTYPE: Dtype;

    fn from_parts(view: Operand, len: Val<usize>, matrix: Matrix) -> Self;

    fn view(&self) -> Operand;
}

/// A parameter's shape as rows of its last dimension.
#[doc(hidden)]
#[derive(Clone, Copy, Default)]
pub struct Matrix {
    /// No part of the parameter has more, and so the offset of a row below this cannot wrap around.
    rows: Val<usize>,
    cols: Val<usize>,
}

macro_rules! global_tensor {
    ($(#[$doc:meta])* $tensor:ident $(, $set:ident)?) => {
        $(#[$doc])*
        ///
        /// It is a `Copy` handle. Indexing by a range gives a part of it, and by a `usize` one element.
        #[derive(Clone, Copy)]
        pub struct $tensor<T> {
            view: Operand,
            len: Val<usize>,
            matrix: Matrix,
            element: PhantomData<T>,
        }

        impl<T: Element> $tensor<T> {
            /// One row, where a row is the last dimension of the parameter's shape.
            #[track_caller]
            pub fn row(self, row: Val<usize>) -> Self {
                let Matrix { rows, cols } = self.matrix;
                check(lt(row, rows), "out of bounds: this is row {row} of {rows}", &[("row", row), ("rows", rows)]);
                self.slice(row * cols, cols)
            }

            /// `count` rows from `first`.
            #[track_caller]
            pub fn rows(self, first: Val<usize>, count: Val<usize>) -> Self {
                let Matrix { rows, cols } = self.matrix;
                check_at_most(first, rows, "out of bounds: these rows start at {lower} of {upper}");
                check_at_most(count, rows - first, "out of bounds: these are {lower} rows, but {upper} are left");
                self.slice(first * cols, count * cols)
            }

            /// The same bytes as elements of another type.
            #[track_caller]
            pub fn reinterpret<U: Element>(self) -> $tensor<U> {
                let len = view::rescale(self.len, T::DTYPE, U::DTYPE);
                let cols = view::rescale(self.matrix.cols, T::DTYPE, U::DTYPE);
                $tensor::from_parts(view::reinterpret(self.view, U::DTYPE), len, Matrix { cols, ..self.matrix })
            }

            fn extent(self) -> Extent {
                Extent { len: self.len, bound: self.len }
            }

            #[track_caller]
            fn part(self, Span { start, len }: Span) -> Self {
                Self { view: view::slice(self.view, start, len), len, ..self }
            }

            #[track_caller]
            fn element(self, index: Val<usize>) -> Val<T> {
                get_global(self, index)
            }
        }

        indexing!($tensor $(, $set)?);

        impl<T: Element> TensorParameter for $tensor<T> {
            const DTYPE: Dtype = T::DTYPE;

            fn from_parts(view: Operand, len: Val<usize>, matrix: Matrix) -> Self {
                Self { view, len, matrix, element: PhantomData }
            }

            fn view(&self) -> Operand {
                self.view
            }
        }

        impl<T: Element> Source<T> for $tensor<T> {
            fn as_input(self) -> Input<T> {
                Input::from_parts(self.view, self.len, self.matrix)
            }
        }

        impl<T: Element> Argument for $tensor<T> {
            fn pass(self, arguments: &mut Arguments) {
                arguments.push(self.view);
            }
        }

        impl<T: Element> Staged for $tensor<T> {
            fn visit(&mut self, visitor: &mut Visitor<'_>) {
                visitor.leaf(&mut self.view);
                visitor.field("len", &mut self.len);
                visitor.field("rows", &mut self.matrix.rows);
                visitor.field("cols", &mut self.matrix.cols);
            }

            fn placeholder() -> Self {
                Self::from_parts(view::nowhere(Space::Global, T::DTYPE), lit(0), Matrix::default())
            }
        }
    };
}

global_tensor! {
    /// A tensor in global memory that the kernel only reads.
    Input
}

global_tensor! {
    /// A tensor in global memory that the kernel writes: all of it, unless the parameter is `#[partial]`.
    /// The rest of such a one keeps what it held.
    Output, set_global
}

/// A tensor that the caller fills and the kernel changes in place.
pub type InOut<T> = Output<T>;

/// Scratch space in global memory. The runtime allocates it, and it starts with no defined contents.
pub type Workspace<T> = Output<T>;

#[device]
impl<T: Element> Output<T> {
    /// Copies `tile` to the start of this tensor. Nothing beyond the tile's length is written.
    pub fn store(self, tile: Tile<T>) {
        data_copy_pad_out(self, tile, self.row_for(tile));
    }

    /// [`Self::store`] for scattering. Where the compiler cannot tell that two stores are apart, it makes the second wait.
    /// This promises that no two of its calls write the same element, which the simulator checks.
    pub fn store_apart(self, tile: Tile<T>) {
        data_copy_apart(self, tile, self.row_for(tile));
    }
}

impl<T: Element> Output<T> {
    #[track_caller]
    fn row_for(self, tile: Tile<T>) -> DataCopyExtParams {
        check_at_most(tile.len(), self.len, "out of bounds: this stores {lower} elements where there are {upper}");
        DataCopyExtParams::contiguous(tile.len() * lit(size_of::<T>()))
    }
}

#[doc(hidden)]
pub fn tensor_parameter<P: TensorParameter>(name: &'static str, role: Role) -> P {
    P::from_parts(with_builder(|builder| builder.param(name, P::DTYPE, role)), lit(0), Matrix::default())
}

#[doc(hidden)]
#[track_caller]
pub fn shaped<P: TensorParameter>(tensor: P, shape: &[Val<usize>]) -> P {
    let matrix = declare_shape(tensor.view(), shape);
    P::from_parts(tensor.view(), matrix.rows * matrix.cols, matrix)
}

#[track_caller]
fn declare_shape(view: Operand, shape: &[Val<usize>]) -> Matrix {
    build_here(|builder| builder.set_shape(view, &shape.iter().map(|dim| dim.operand).collect::<Vec<_>>()));
    let mut matrix = Matrix { rows: lit(1), cols: lit(1) };
    for &dim in shape {
        matrix = Matrix { rows: matrix.rows * matrix.cols, cols: dim };
    }
    matrix
}

#[track_caller]
fn launch_fact(op: Op) -> Val<usize> {
    Val::new(build_here(|builder| builder.compute(op, &[], Type::Scalar(Dtype::U64))))
}

/// Which block of the launch this is, from 0.
#[doc(alias = "GetBlockIdx", alias = "get_block_idx")]
#[track_caller]
pub fn block_index() -> Val<usize> {
    launch_fact(Op::BlockIndex)
}

/// How many blocks the launch has. Shapes and `require!` may use it too.
#[doc(alias = "GetBlockNum", alias = "get_block_num")]
#[track_caller]
pub fn block_count() -> Val<usize> {
    launch_fact(Op::BlockCount)
}

/// How many vector cores the chip has. Only the launch contract may use it, as in `blocks = rows.min(core_count())`.
#[track_caller]
pub fn core_count() -> Val<usize> {
    launch_fact(Op::CoreCount)
}
