//! Files of several named tensors.

use std::fs::File;
use std::io::{self, BufReader};

use asc_ir::Dtype;
use safetensors::SafeTensors;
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

pub fn read_safetensors(file: &File, wanted: Option<&str>) -> io::Result<Tensor> {
    // SAFETY: the map is only read, and only within this call; like every reader of the format, we take it that
    // nothing rewrites the file meanwhile. A checkpoint is too large to read whole for one tensor.
    let map = unsafe { memmap2::Mmap::map(file) }?;
    let damaged =
        |error| invalid(format!("this .safetensors file is truncated, damaged or of another format: {error}"));
    let tensors = SafeTensors::deserialize(&map).map_err(damaged)?;
    let view = tensors.tensor(choose(tensors.names(), wanted)?).map_err(damaged)?;
    // The format spells the types as Rust does, in capitals.
    let code = view.dtype().to_string();
    let dtype = Dtype::ALL.into_iter().find(|dtype| dtype.name().eq_ignore_ascii_case(&code));
    let dtype = dtype.ok_or_else(|| invalid(format!("its element type {code} is not supported")))?;
    read_elements(dtype, view.shape(), view.data(), None)
}
