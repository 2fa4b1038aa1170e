//! A kernel as a `.kernel` file, which is handed on to other machines.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use asc_ir::{Kernel, wire};

/// The file's bytes. They do not depend on the folders that the sources are in, and do not give those away.
pub fn file_of(kernel: &Kernel, workspace: &Path) -> Vec<u8> {
    let (mut kernel, mut renamed) = (kernel.clone(), HashMap::new());
    for frame in kernel.sites.values_mut().map(|site| &mut site.frame) {
        let portable = || portable(Path::new(&*frame.file), workspace).to_string_lossy().into_owned();
        frame.file = renamed.entry(frame.file.clone()).or_insert_with(portable).clone().into();
    }
    wire::encode(&[kernel])
}

/// rustc names a file of the workspace from its root, and any other in full. Those are named from their package's folder.
fn portable(file: &Path, workspace: &Path) -> PathBuf {
    if file.is_relative() {
        return file.to_owned();
    }
    let package = file.ancestors().find(|folder| folder.join("Cargo.toml").is_file());
    let base = if file.starts_with(workspace) { Some(workspace) } else { package.unwrap_or(file).parent() };
    base.and_then(|base| file.strip_prefix(base).ok()).unwrap_or(file).to_owned()
}
