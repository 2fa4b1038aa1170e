//! Tensors in files.

mod collections;
mod npy;

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use asc_ir::Dtype;

pub use self::npy::write_npy;
use crate::tensor::byte_count;
use crate::{Tensor, dtype_name, parse_dtype};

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

/// Reads the tensor that `path` names:
///
/// - `FILE`, in NumPy's `.npy` format;
/// - `FILE.npz:NAME` or `FILE.safetensors:NAME`, without the name if the file has only one tensor;
/// - `FILE:DTYPE[DIMS]`, bare little-endian elements, as in `x.bin:float16[8,2048]`.
pub fn read(path: &Path) -> Result<Tensor, FileError> {
    let (path, selector) = split_selector(path);
    let read = || {
        let mut file = File::open(path)?;
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("npz") => collections::read_npz(file, selector),
            Some("safetensors") => collections::read_safetensors(&file, selector),
            Some("bin") if selector.is_none() => Err(invalid(LAYOUT)),
            _ if file.metadata()?.is_file() => read_single(BufReader::new(&file), file.metadata()?.len(), selector),
            // A pipe does not know its size.
            _ => {
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes)?;
                read_single(&bytes[..], bytes.len() as u64, selector)
            }
        }
    };
    read().map_err(|cause| FileError { path: path.to_owned(), cause })
}

const LAYOUT: &str = "bare elements need a type and a shape after the file's name, as in `x.bin:float32[4,64]`";

/// A colon may also be part of a file's name.
fn split_selector(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists()).unwrap_or("");
    let mut splits = text.match_indices(':').map(|(colon, _)| (Path::new(&text[..colon]), Some(&text[colon + 1..])));
    splits.find(|(file, _)| file.exists()).unwrap_or((path, None))
}

fn read_single(reader: impl Read, size: u64, layout: Option<&str>) -> io::Result<Tensor> {
    let Some(layout) = layout else { return npy::read(reader, size) };
    let (dtype, shape) = parse_layout(layout).ok_or_else(|| invalid(LAYOUT))?;
    match byte_count(dtype, &shape) {
        bytes if bytes == size.into() => read_elements(dtype, &shape, reader, size),
        bytes => Err(invalid(format!("{layout} takes {bytes} bytes, but the file has {size}"))),
    }
}

/// The type and shape in `float32[4,64]`.
pub fn parse_layout(text: &str) -> Option<(Dtype, Vec<usize>)> {
    let (dtype, dims) = text.strip_suffix(']')?.split_once('[')?;
    Some((parse_dtype(dtype)?, dims.split_terminator(',').map(|dim| dim.trim().parse().ok()).collect::<Option<_>>()?))
}

/// `available` is how many bytes `reader` has. It is checked first, so that no claim makes us allocate.
fn read_elements(dtype: Dtype, shape: &[usize], mut reader: impl Read, available: u64) -> io::Result<Tensor> {
    let bytes = byte_count(dtype, shape);
    if bytes > available.into() {
        let claim = format!("{} {shape:?} takes {bytes} bytes", dtype_name(dtype));
        return Err(invalid(format!("the file is truncated: {claim}, but only {available} follow the header")));
    }
    let mut tensor = Tensor::zeros(dtype, shape).map_err(io::Error::other)?;
    reader.read_exact(tensor.bytes_mut())?;
    Ok(tensor)
}
