//! How kernels travel from the author's crate to `asc-build`.

use crate::Kernel;

/// Both sides must agree on this. Raise it with any change to the IR's types or to the instruction table.
pub const FORMAT: u32 = 1;

/// The function that a kernel crate exports when it is built as a shared library.
pub const EXPORT_SYMBOL: &str = "asc_export_kernels";

/// Receives the encoded kernels.
pub type Sink = unsafe extern "C" fn(context: *mut std::ffi::c_void, bytes: *const u8, len: usize);

/// The type of [`EXPORT_SYMBOL`], which no version may change: it encodes the kernels of the crate with that name.
pub type Export = unsafe extern "C" fn(name: *const u8, name_len: usize, context: *mut std::ffi::c_void, sink: Sink);

/// Why kernels could not be read.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// The two sides were built from different versions.
    #[error(
        "the crate's asc-kernel writes IR format {0}, but this asc-build reads format {FORMAT}; \
         install the asc-build of the same version, or change the crate's dependency"
    )]
    Version(u32),
    /// The bytes are not what the version promises.
    #[error("the crate's IR cannot be read ({0}); use asc-build and asc-kernel from the same source")]
    Malformed(#[from] postcard::Error),
    /// The bytes are not those that were written.
    #[error("the IR is truncated or damaged")]
    Damaged,
}

/// Encodes kernels behind the format number, with a checksum: a file of them may be damaged on its way.
pub fn encode(kernels: &[Kernel]) -> Vec<u8> {
    let mut bytes = postcard::to_stdvec(&(FORMAT, kernels)).expect("every IR type can be serialised");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Reads what [`encode`] wrote.
pub fn decode(bytes: &[u8]) -> Result<Vec<Kernel>, DecodeError> {
    match postcard::take_from_bytes::<u32>(bytes)? {
        (FORMAT, rest) => match bytes.split_last_chunk() {
            Some((summed, &sum)) if crc32fast::hash(summed).to_le_bytes() == sum => Ok(postcard::from_bytes(rest)?),
            _ => Err(DecodeError::Damaged),
        },
        (other, _) => Err(DecodeError::Version(other)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_changed_bit_goes_unnoticed() {
        let whole = encode(&[Kernel { name: "sort".into(), ..Kernel::default() }]);
        for bit in 0..8 * whole.len() {
            let mut bytes = whole.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert!(decode(&bytes).is_err(), "bit {bit}");
        }
    }

    #[test]
    fn another_format_is_refused_with_the_remedy() {
        let mut bytes = encode(&[Kernel::default()]);
        assert_eq!(decode(&bytes).unwrap().len(), 1);
        bytes[0] += 1;
        assert!(decode(&bytes).unwrap_err().to_string().contains("install the asc-build of the same version"));
    }
}
