//! Tensors in files.

mod collections;
mod npy;

use std::fs::{File, Metadata};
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
        let file = File::open(path)?;
        let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        // A pipe does not know its size.
        let size = Some(file.metadata()?).filter(Metadata::is_file).map(|metadata| metadata.len());
        match (extension.as_deref(), selector.filter(|selector| !selector.is_empty())) {
            (Some("npz"), _) => collections::read_npz(file, selector),
            (Some("safetensors"), _) => collections::read_safetensors(&file, selector),
            (Some("bin"), None) => Err(invalid(LAYOUT)),
            (_, None) => npy::read(BufReader::new(file), size),
            (Some("npy"), Some(name)) => {
                Err(invalid(format!("a `.npy` file holds one tensor, with its type and shape, so leave out `:{name}`")))
            }
            (_, Some(name)) if !name.contains('[') => {
                Err(invalid(format!("only `.npz` and `.safetensors` files name their tensors; {LAYOUT}")))
            }
            (_, Some(layout)) => read_bare(file, size, layout),
        }
    };
    read().map_err(|cause| FileError { path: path.to_owned(), cause })
}

const LAYOUT: &str = "bare elements need a type and a shape after the file's name, as in `x.bin:float32[4,64]`";

/// The file that [`read`] opens for `path`.
pub fn file_of(path: &Path) -> &Path {
    split_selector(path).0
}

/// A colon may also be part of a file's name.
fn split_selector(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists()).unwrap_or("");
    let mut splits = text.match_indices(':').map(|(colon, _)| (Path::new(&text[..colon]), Some(&text[colon + 1..])));
    splits.find(|(file, _)| file.exists()).unwrap_or((path, None))
}

fn read_bare(mut file: File, size: Option<u64>, layout: &str) -> io::Result<Tensor> {
    let (dtype, shape) = parse_layout(layout).map_err(invalid)?;
    let bytes = byte_count(dtype, &shape);
    let mismatch = |found: &str| invalid(format!("{layout} takes {bytes} bytes, but the file has {found}"));
    if let Some(size) = size.filter(|&size| bytes != size.into()) {
        return Err(mismatch(&size.to_string()));
    }
    let tensor = read_elements(dtype, &shape, &mut file, size)?;
    if file.read(&mut [0])? == 0 { Ok(tensor) } else { Err(mismatch("more")) }
}

/// The type and shape in `float32[4,64]`.
pub fn parse_layout(text: &str) -> Result<(Dtype, Vec<usize>), String> {
    let parts = text.strip_suffix(']').and_then(|text| text.split_once('['));
    let (dtype, dims) = parts.ok_or_else(|| format!("`{text}` is not a type and a shape, as `float32[4,64]` is"))?;
    let names = || Dtype::ALL.map(dtype_name).join(", ");
    let dtype = parse_dtype(dtype).ok_or_else(|| format!("`{text}` must start with one of the types {}", names()))?;
    let parse_dim =
        |dim: &str| dim.parse().map_err(|_| format!("each dimension must be a number from 0 up, but one is `{dim}`"));
    Ok((dtype, dims.split_terminator(',').map(str::trim).map(parse_dim).collect::<Result<_, _>>()?))
}

/// `reader` has at most `available` bytes, if that is known. It is checked first, so that no claim makes us allocate.
fn read_elements(dtype: Dtype, shape: &[usize], mut reader: impl Read, available: Option<u64>) -> io::Result<Tensor> {
    let bytes = byte_count(dtype, shape);
    let claim = || format!("{} {shape:?} takes {bytes} bytes", dtype_name(dtype));
    let truncated = |found: &str| invalid(format!("the file is truncated: {}, but {found} follow", claim()));
    if let Some(available) = available.filter(|&available| bytes > available.into()) {
        return Err(truncated(&format!("only {available}")));
    }
    let too_large = |_| io::Error::new(io::ErrorKind::OutOfMemory, format!("{}, more than can be allocated", claim()));
    let mut tensor = Tensor::zeros(dtype, shape).map_err(too_large)?;
    match reader.read_exact(tensor.bytes_mut()) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(truncated("fewer")),
        read => read.map(|()| tensor),
    }
}
