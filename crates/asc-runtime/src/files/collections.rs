//! Files of several named tensors.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use asc_ir::Dtype;
use safetensors::SafeTensorError;
use safetensors::tensor::Metadata;
use zip::ZipArchive;

use super::{invalid, npy, read_elements};
use crate::Tensor;

/// The name that is asked for, or else the only one.
fn choose<'a>(mut names: Vec<&'a str>, wanted: Option<&'a str>) -> io::Result<&'a str> {
    const MAX_LISTED: usize = 20;
    let problem = match (wanted, &names[..]) {
        (Some(wanted), _) if names.contains(&wanted) => return Ok(wanted),
        (None, &[only]) => return Ok(only),
        (_, []) => return Err(invalid("it holds no tensor")),
        (Some(wanted), _) => format!("it has no tensor `{wanted}`"),
        (None, _) => "choose a tensor, as in FILE:NAME".to_owned(),
    };
    names.sort_unstable();
    let more = if names.len() > MAX_LISTED { format!(" and {} more", names.len() - MAX_LISTED) } else { String::new() };
    names.truncate(MAX_LISTED);
    Err(invalid(format!("{problem}; it has `{}`{more}", names.join("`, `"))))
}

pub fn read_npz(file: File, wanted: Option<&str>) -> io::Result<Tensor> {
    let damaged = |error| invalid(format!("this .npz file is truncated, damaged or of another format: {error}"));
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let name = choose(archive.file_names().filter_map(|member| member.strip_suffix(".npy")).collect(), wanted)?;
    let name = format!("{name}.npy");
    let mut member = archive.by_name(&name).map_err(damaged)?;
    let size = member.size();
    let tensor = npy::read(&mut member, Some(size))?;
    // The checksum is compared at the member's end.
    io::copy(&mut member, &mut io::sink())?;
    Ok(tensor)
}

/// Reads the header of a `.safetensors` file, and stops where the tensors start.
fn read_header(mut file: &File) -> Result<Metadata, SafeTensorError> {
    /// The format's own limit.
    const LONGEST_HEADER: u64 = 100_000_000;
    let mut len = [0; 8];
    file.read_exact(&mut len).map_err(|_| SafeTensorError::HeaderTooSmall)?;
    let len =
        Some(u64::from_le_bytes(len)).filter(|&len| len <= LONGEST_HEADER).ok_or(SafeTensorError::HeaderTooLarge)?;
    let header: Metadata = serde_json::from_reader(BufReader::new(file.take(len)))?;
    let is_whole = file.metadata()?.len().checked_sub(8 + len) == Some(header.data_len() as u64);
    if is_whole { Ok(header) } else { Err(SafeTensorError::MetadataIncompleteBuffer) }
}

/// A checkpoint is too large to read whole for one tensor, and a map of it would fault if the file were cut meanwhile.
pub fn read_safetensors(mut file: &File, wanted: Option<&str>) -> io::Result<Tensor> {
    let damaged =
        |error| invalid(format!("this .safetensors file is truncated, damaged or of another format: {error}"));
    let header = read_header(file).map_err(damaged)?;
    let tensors = header.tensors();
    let info = tensors[choose(tensors.keys().map(String::as_str).collect(), wanted)?];
    // The format spells the types as Rust does, in capitals.
    let code = info.dtype.to_string();
    let dtype = Dtype::ALL.into_iter().find(|dtype| dtype.name().eq_ignore_ascii_case(&code));
    let dtype = dtype.ok_or_else(|| invalid(format!("its element type {code} is not supported")))?;
    file.seek_relative(info.data_offsets.0 as i64)?;
    read_elements(dtype, &info.shape, file, None)
}
