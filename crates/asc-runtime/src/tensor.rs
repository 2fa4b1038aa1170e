//! Tensors, in the host's memory or on a card.

use asc_ir::{Dtype, Role, Scalar};
use asc_kernel::Element;

use crate::arguments::CardSpan;
use crate::host_memory::HostMemory;
use crate::npu::OnFault;
use crate::storage::Storage;
use crate::{Arg, Error, Memory};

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
///
/// Reading a tensor that is on a card waits for the card and copies it. If that fails, [`Self::into_host`] and
/// [`Self::try_bytes`] give the error, and the methods that have no way to give one panic. Cloning, comparing and printing
/// never panic, and leave a kernel's fault for the next wait to report.
pub struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    storage: Storage,
}

pub(crate) fn byte_count(dtype: Dtype, shape: &[usize]) -> u128 {
    shape.iter().fold(dtype.size() as u128, |bytes, &dim| bytes.saturating_mul(dim as u128))
}

impl Tensor {
    /// A tensor of zeros, in the host's memory.
    pub fn zeros(dtype: Dtype, shape: &[usize]) -> Result<Self, Error> {
        Self::on_host(dtype, shape, true)
    }

    pub(crate) fn on_host(dtype: Dtype, shape: &[usize], clears: bool) -> Result<Self, Error> {
        Self::stored(dtype, shape, |len| {
            HostMemory::new(len, clears).map(Storage::Host).ok_or(Error::OutOfMemory(len as u128))
        })
    }

    /// `store` is given the size in bytes.
    pub(crate) fn stored(
        dtype: Dtype,
        shape: &[usize],
        store: impl FnOnce(usize) -> Result<Storage, Error>,
    ) -> Result<Self, Error> {
        let bytes = byte_count(dtype, shape);
        let storage = store(usize::try_from(bytes).map_err(|_| Error::OutOfMemory(bytes))?)?;
        Ok(Self { dtype, shape: shape.to_vec(), storage })
    }

    /// A copy of `elements`.
    ///
    /// # Panics
    /// If `shape` has another number of elements.
    pub fn new<T: Element>(shape: &[usize], elements: &[T]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), elements.len(), "the shape {shape:?} does not fit the elements");
        Self::from_bytes(T::DTYPE, shape, bytemuck::cast_slice(elements)).expect("there is memory for a copy")
    }

    fn from_bytes(dtype: Dtype, shape: &[usize], bytes: &[u8]) -> Result<Self, Error> {
        let mut tensor = Self::zeros(dtype, shape)?;
        tensor.bytes_mut().copy_from_slice(bytes);
        Ok(tensor)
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

    fn byte_len(&self) -> usize {
        self.len() * self.dtype.size()
    }

    /// The elements' bytes.
    pub fn bytes(&self) -> &[u8] {
        self.try_bytes().expect("the card gives the tensor")
    }

    /// [`Self::bytes`], or why a card did not give them. Once it has, no method that reads the tensor can fail.
    pub fn try_bytes(&self) -> Result<&[u8], Error> {
        self.storage.read(self.byte_len(), OnFault::Report)
    }

    /// [`Self::try_bytes`] for a caller that cannot pass an error on.
    pub(crate) fn peek(&self) -> Result<&[u8], Error> {
        self.storage.read(self.byte_len(), OnFault::Keep)
    }

    /// The elements' bytes, to change.
    ///
    /// # Panics
    /// If it is on a card.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.storage.host_bytes_mut(self.byte_len()).expect("a tensor on a card is changed only by kernels")
    }

    /// Whether it is on a card.
    pub fn is_on_card(&self) -> bool {
        matches!(self.storage, Storage::Card { .. })
    }

    /// The memory that it is in, unless that is the host's and its own.
    pub fn memory(&self) -> Option<&Memory> {
        match &self.storage {
            Storage::Host(_) => None,
            Storage::Lent(memory) | Storage::Card { memory, .. } => Some(memory),
        }
    }

    /// The same tensor in the host's memory. For one on a card, that waits for the launches so far, and reports their faults.
    pub fn into_host(mut self) -> Result<Self, Error> {
        self.try_bytes()?;
        if let Storage::Card { copy, .. } = &mut self.storage {
            self.storage = Storage::Host(copy.take().expect("it was just read"));
        }
        Ok(self)
    }

    /// Its bits, for an `Input` of this type.
    pub fn as_input(&self, dtype: Dtype) -> Arg<'_> {
        match &self.storage {
            Storage::Card { memory, card, contents, .. } => Arg::OnCard(
                dtype,
                CardSpan { card, address: memory.address(), len: self.byte_len(), is_writable: false, contents },
            ),
            _ => Arg::Reads(dtype, self.bytes()),
        }
    }

    /// Its bits, for a parameter of this type and role.
    pub fn as_arg(&mut self, dtype: Dtype, role: Role) -> Arg<'_> {
        let len = self.byte_len();
        if !role.is_writable() {
            return self.as_input(dtype);
        }
        match &mut self.storage {
            Storage::Card { memory, card, contents, copy } => {
                copy.take();
                Arg::OnCard(dtype, CardSpan { card, address: memory.address(), len, is_writable: true, contents })
            }
            host => Arg::Writes(dtype, host.host_bytes_mut(len).expect("it is not on a card")),
        }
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

/// The copy is in the host's memory. That of a tensor that a card does not give fails wherever it is used, and says why.
impl Clone for Tensor {
    fn clone(&self) -> Self {
        let copy = self.peek().and_then(|bytes| Self::from_bytes(self.dtype, &self.shape, bytes));
        match (copy, &self.storage) {
            (Err(why), Storage::Card { card, .. }) => {
                Self { dtype: self.dtype, shape: self.shape.clone(), storage: Storage::not_cloned(card, &why) }
            }
            (copy, _) => copy.expect("there is memory for a copy"),
        }
    }
}

/// Equal type, shape and bits, so that a NaN equals itself. A tensor that a card does not give equals none.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        (self.dtype, &self.shape) == (other.dtype, &other.shape)
            && matches!((self.peek(), other.peek()), (Ok(ours), Ok(theirs)) if ours == theirs)
    }
}

impl std::fmt::Debug for Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?}\n{self}", dtype_name(self.dtype), self.shape)
    }
}
