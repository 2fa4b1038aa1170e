//! Tensors in NumPy's `.npy` format.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use asc_ir::Dtype;
use npyz::{DType, Endianness, NpyHeader, Order, WriterBuilder};

use crate::{Tensor, dtype_name};

/// NumPy's codes for the element types, in the order of [`Dtype::ALL`]. `ml_dtypes` writes bfloat16 as two void bytes.
const CODES: [&str; 13] = ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "V2", "f4", "f8"];

/// Why a file does not give a tensor.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: io::Error,
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// Reads an `.npy` file, in either byte order and either memory order.
pub fn read(path: &Path) -> Result<Tensor, FileError> {
    let read = || {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        let mut reader = BufReader::new(file);
        let header = read_header(&mut reader)?;
        let remaining = size.saturating_sub(reader.stream_position()?);
        read_elements(&header, reader, remaining)
    };
    read().map_err(|cause| FileError { path: path.to_owned(), cause })
}

/// NumPy's own reader refuses headers a tenth of this size.
const MAX_HEADER_BYTES: u64 = 100_000;

fn read_header(reader: &mut BufReader<impl Read>) -> io::Result<NpyHeader> {
    use std::io::BufRead;
    match *reader.fill_buf()? {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 2 | 3, _, a, b, c, d, ..]
            if u64::from(u32::from_le_bytes([a, b, c, d])) > MAX_HEADER_BYTES =>
        {
            return Err(invalid("its header claims an impossible length"));
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {}
        [] => return Err(invalid("the file is empty")),
        _ => return Err(invalid("this is not an .npy file; write one with `numpy.save`")),
    }
    NpyHeader::from_reader(reader).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("the file is truncated within its header"),
        _ => invalid(format!("its header is damaged: {error}")),
    })
}

/// `available` is how many bytes follow the header. It is checked first, so that no claim makes us allocate.
fn read_elements(header: &NpyHeader, mut reader: impl Read, available: u64) -> io::Result<Tensor> {
    if header.uses_pickled_array() {
        return Err(invalid("it holds pickled Python objects, not numbers"));
    }
    let unsupported =
        || invalid(format!("its element type {} is not an integer or a real float", header.dtype().descr()));
    let DType::Plain(ty) = header.dtype() else { return Err(unsupported()) };
    let dtype = Dtype::ALL[CODES.iter().position(|code| *code == &ty.to_string()[1..]).ok_or_else(unsupported)?];
    let shape: Vec<usize> = header.shape().iter().map(|&dim| dim as usize).collect();
    let bytes = shape.iter().fold(dtype.size() as u128, |bytes, &dim| bytes.saturating_mul(dim as u128));
    if bytes > available.into() {
        let claim = format!("{} {shape:?} takes {bytes} bytes", dtype_name(dtype));
        return Err(invalid(format!("the file is truncated: {claim}, but only {available} follow the header")));
    }
    let mut tensor = Tensor::zeros(dtype, &shape).map_err(io::Error::other)?;
    reader.read_exact(tensor.bytes_mut())?;
    if ty.endianness() == Endianness::Big {
        tensor.bytes_mut().chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    Ok(if header.order() == Order::Fortran { from_column_major(&tensor) } else { tensor })
}

fn from_column_major(stored: &Tensor) -> Tensor {
    let (shape, size, mut tensor) = (stored.shape(), stored.dtype().size(), stored.clone());
    let strides: Vec<usize> =
        shape.iter().scan(size, |stride, &dim| Some(std::mem::replace(stride, stride.wrapping_mul(dim)))).collect();
    let (mut index, mut offset) = (vec![0; shape.len()], 0);
    for element in tensor.bytes_mut().chunks_exact_mut(size) {
        element.copy_from_slice(&stored.bytes()[offset..][..size]);
        for axis in (0..shape.len()).rev() {
            (index[axis], offset) = (index[axis] + 1, offset + strides[axis]);
            if index[axis] < shape[axis] {
                break;
            }
            (index[axis], offset) = (0, offset - strides[axis] * shape[axis]);
        }
    }
    tensor
}

/// Writes a tensor in `.npy` format.
pub fn write_npy(tensor: &Tensor, writer: impl Write) -> io::Result<()> {
    let order = if tensor.dtype().size() == 1 || tensor.dtype() == Dtype::BF16 { '|' } else { '<' };
    let dtype = DType::Plain(format!("{order}{}", CODES[tensor.dtype() as usize]).parse().map_err(io::Error::other)?);
    let shape: Vec<u64> = tensor.shape().iter().map(|&dim| dim as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(dtype)
        .shape(&shape)
        .writer(writer)
        .write_header_only()?
        .write_all(tensor.bytes())
}
