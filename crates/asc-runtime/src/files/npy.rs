//! NumPy's `.npy` format.

use std::io::{self, Read, Write};

use asc_ir::Dtype;
use npyz::{DType, Endianness, NpyHeader, Order, WriterBuilder};

use super::invalid;
use crate::Tensor;

/// NumPy's codes for the element types, in the order of [`Dtype::ALL`]. `ml_dtypes` writes bfloat16 as two void bytes.
const CODES: [&str; 13] = ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "V2", "f4", "f8"];

/// NumPy's own reader refuses headers a tenth of this size.
const MAX_HEADER_BYTES: usize = 100_000;
const MAX_NESTING: i32 = 6;

const PICKLED: &str = "it holds pickled Python objects, which are never loaded; save the numbers with `numpy.save`";
const ARCHIVE: &str = "this is a zip archive; if `numpy.savez` wrote it, its name must end in .npz, and if \
    `torch.save` did, save the tensor as .npy or .safetensors";

/// Everything before the elements, once it is known that the parser can cope with it.
fn header_bytes(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(12).read_to_end(&mut bytes)?;
    let len = match *bytes {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, ..] => 10 + usize::from(u16::from_le_bytes([a, b])),
        [0x93, b'N', b'U', b'M', b'P', b'Y', 2 | 3, _, a, b, c, d] => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => 12,
        [0x80, 2..=5, ..] => return Err(invalid(PICKLED)),
        [b'P', b'K', 3, 4, ..] => return Err(invalid(ARCHIVE)),
        _ if !bytes.is_empty() && b"\x93NUMPY".starts_with(&bytes) => 12,
        [] => return Err(invalid("the file is empty")),
        _ => return Err(invalid(format!("this is not an .npy file, as `numpy.save` writes; {}", super::LAYOUT))),
    };
    if len > MAX_HEADER_BYTES {
        return Err(invalid("its header claims an impossible length"));
    }
    reader.take(len.saturating_sub(12) as u64).read_to_end(&mut bytes)?;
    if bytes.len() < len {
        return Err(invalid("the file is truncated within its header"));
    }
    // The parser takes exponential time over nested brackets, and multiplies the dimensions unchecked.
    let text = String::from_utf8_lossy(&bytes);
    let steps = text.chars().map(|letter| i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter)));
    if steps.scan(0, |depth, step| Some(std::mem::replace(depth, *depth + step))).any(|depth| depth > MAX_NESTING) {
        return Err(invalid("its header is damaged: its brackets nest too deeply"));
    }
    let shape = text.split_once("shape").map_or("", |(_, rest)| rest.split(')').next().unwrap_or(rest));
    let mut dims = shape.split(|letter: char| !letter.is_ascii_digit()).filter_map(|dim| dim.parse::<u64>().ok());
    match dims.try_fold(1u64, |product, dim| product.checked_mul(dim.max(1))) {
        Some(_) => Ok(bytes),
        None => Err(invalid("its header claims an impossible shape")),
    }
}

/// Reads a file of at most `size` bytes, in either byte order and either memory order.
pub fn read(mut reader: impl Read, size: Option<u64>) -> io::Result<Tensor> {
    let text = header_bytes(&mut reader)?;
    let available = size.map(|size| size.saturating_sub(text.len() as u64));
    let header =
        NpyHeader::from_reader(&text[..]).map_err(|error| invalid(format!("its header is damaged: {error}")))?;
    if header.uses_pickled_array() {
        return Err(invalid(PICKLED));
    }
    let unsupported =
        || invalid(format!("its element type {} is not an integer or a real float", header.dtype().descr()));
    let DType::Plain(ty) = header.dtype() else { return Err(unsupported()) };
    let dtype = Dtype::ALL[CODES.iter().position(|code| *code == &ty.to_string()[1..]).ok_or_else(unsupported)?];
    let shape: Vec<usize> = header.shape().iter().map(|&dim| dim as usize).collect();
    let mut tensor = super::read_elements(dtype, &shape, reader, available)?;
    if ty.endianness() == Endianness::Big {
        tensor.bytes_mut().chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    if header.order() == Order::Fortran { from_column_major(&tensor) } else { Ok(tensor) }
}

fn from_column_major(stored: &Tensor) -> io::Result<Tensor> {
    let (shape, size, stored_bytes) = (stored.shape(), stored.dtype().size(), stored.bytes());
    let mut tensor = Tensor::zeros(stored.dtype(), shape).map_err(io::Error::other)?;
    let strides: Vec<usize> =
        shape.iter().scan(size, |stride, &dim| Some(std::mem::replace(stride, stride.wrapping_mul(dim)))).collect();
    let (mut index, mut offset) = (vec![0; shape.len()], 0);
    for element in tensor.bytes_mut().chunks_exact_mut(size) {
        element.copy_from_slice(&stored_bytes[offset..][..size]);
        for axis in (0..shape.len()).rev() {
            (index[axis], offset) = (index[axis] + 1, offset + strides[axis]);
            if index[axis] < shape[axis] {
                break;
            }
            (index[axis], offset) = (0, offset - strides[axis] * shape[axis]);
        }
    }
    Ok(tensor)
}

/// Writes a tensor in `.npy` format.
pub fn write_npy(tensor: &Tensor, writer: impl Write) -> io::Result<()> {
    let bytes = tensor.try_bytes().map_err(io::Error::other)?;
    let order = if tensor.dtype().size() == 1 || tensor.dtype() == Dtype::BF16 { '|' } else { '<' };
    let dtype = DType::Plain(format!("{order}{}", CODES[tensor.dtype() as usize]).parse().map_err(io::Error::other)?);
    let shape: Vec<u64> = tensor.shape().iter().map(|&dim| dim as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(dtype)
        .shape(&shape)
        .writer(writer)
        .write_header_only()?
        .write_all(bytes)
}
