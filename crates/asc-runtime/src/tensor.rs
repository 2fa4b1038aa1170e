//! Tensors in the host's memory.

use asc_ir::{Dtype, Scalar};
use asc_kernel::Element;

use crate::Error;
use crate::storage::Storage;

/// NumPy's names for the element types, in the order of [`Dtype::ALL`].
const NAMES: [&str; 13] = [
    "bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "bfloat16", "float32",
    "float64",
];

/// NumPy's name for an element type.
pub fn dtype_name(dtype: Dtype) -> &'static str {
    NAMES[dtype as usize]
}

/// The element type with this name, in NumPy or in Rust.
pub fn parse_dtype(name: &str) -> Option<Dtype> {
    Dtype::ALL.into_iter().find(|&dtype| name == dtype_name(dtype) || name == dtype.name())
}

/// Elements of one type, in row-major order.
pub struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    storage: Storage,
}

pub(crate) fn byte_count(dtype: Dtype, shape: &[usize]) -> u128 {
    shape.iter().fold(dtype.size() as u128, |bytes, &dim| bytes.saturating_mul(dim as u128))
}

impl Tensor {
    /// A tensor of zeros.
    pub fn zeros(dtype: Dtype, shape: &[usize]) -> Result<Self, Error> {
        let bytes = byte_count(dtype, shape);
        let storage = usize::try_from(bytes).ok().and_then(Storage::zeroed).ok_or(Error::OutOfMemory(bytes))?;
        Ok(Self { dtype, shape: shape.to_vec(), storage })
    }

    /// A copy of `elements`.
    ///
    /// # Panics
    /// If `shape` has another number of elements.
    pub fn new<T: Element>(shape: &[usize], elements: &[T]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), elements.len(), "the shape {shape:?} does not fit the elements");
        Self::from_bytes(T::DTYPE, shape, bytemuck::cast_slice(elements))
    }

    fn from_bytes(dtype: Dtype, shape: &[usize], bytes: &[u8]) -> Self {
        let mut tensor = Self::zeros(dtype, shape).expect("there is memory for a copy");
        tensor.bytes_mut().copy_from_slice(bytes);
        tensor
    }

    /// A copy of `elements`, with one dimension.
    pub fn vector<T: Element>(elements: &[T]) -> Self {
        Self::new(&[elements.len()], elements)
    }

    /// The element type.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// The dimensions.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        if self.is_empty() { 0 } else { self.shape.iter().product() }
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The elements' bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.storage.bytes()[..self.len() * self.dtype.size()]
    }

    /// The elements' bytes, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let len = self.len() * self.dtype.size();
        &mut self.storage.bytes_mut()[..len]
    }

    /// The elements.
    ///
    /// # Panics
    /// If they are not of type `T`.
    pub fn as_slice<T: Element>(&self) -> &[T] {
        assert_eq!(self.dtype, T::DTYPE, "the tensor holds another type");
        bytemuck::cast_slice(self.bytes())
    }

    /// The element at a position in row-major order.
    pub fn get(&self, position: usize) -> Scalar {
        let bytes = &self.bytes()[position * self.dtype.size()..][..self.dtype.size()];
        Scalar::from_bits(self.dtype, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// The same bits as another type of the same size.
    ///
    /// # Panics
    /// If the sizes differ.
    pub fn reinterpreted(self, dtype: Dtype) -> Self {
        assert_eq!(self.dtype.size(), dtype.size(), "the types differ in size");
        Self { dtype, ..self }
    }

    /// The first elements, as many as `shape` has.
    ///
    /// # Panics
    /// If that is more than there are.
    pub fn reshaped(self, shape: &[usize]) -> Self {
        let available = self.len();
        let reshaped = Self { shape: shape.to_vec(), ..self };
        assert!(reshaped.len() <= available, "the shape {shape:?} has more than {available} elements");
        reshaped
    }
}

impl Clone for Tensor {
    fn clone(&self) -> Self {
        Self::from_bytes(self.dtype, &self.shape, self.bytes())
    }
}

/// Equal type, shape and bits, so that a NaN equals itself.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        (self.dtype, &self.shape, self.bytes()) == (other.dtype, &other.shape, other.bytes())
    }
}

impl std::fmt::Debug for Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?}\n{self}", dtype_name(self.dtype), self.shape)
    }
}
