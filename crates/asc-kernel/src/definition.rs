//! What `#[kernel]` leaves behind: a typed handle, and an entry that `asc-build` can find.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::panic::Location;

use asc_ir::builder::Builder;
use asc_ir::wire;

/// One kernel, or one instance of a generic kernel.
#[derive(Debug)]
pub struct Definition {
    /// Its name.
    pub name: &'static str,
    /// The name of the function that defines it.
    pub family: &'static str,
    /// Its doc comment.
    pub doc: &'static str,
    /// The path of its module.
    pub module: &'static str,
    /// Where it is defined.
    pub location: &'static Location<'static>,
    /// Whether it is reviewed as a snapshot.
    pub is_reviewed: bool,
    #[doc(hidden)]
    pub stage: fn(),
}

impl Definition {
    /// Runs the staged body, and returns the IR that it built.
    pub fn build(&self) -> asc_ir::Kernel {
        let kernel = crate::stage::build(Builder::new(self.name, self.family, self.doc, self.location), self.stage);
        asc_ir::Kernel { is_reviewed: self.is_reviewed, ..kernel }
    }
}

/// The entry by which [`definitions`] finds a kernel.
#[doc(hidden)]
pub struct Registered(pub &'static Definition);

inventory::collect!(Registered);

/// The kernels that the crate `crate_name` defines, by name.
pub fn definitions(crate_name: &str) -> Vec<&'static Definition> {
    let all = inventory::iter::<Registered>.into_iter().map(|registered| registered.0);
    let mut found: Vec<_> = all.filter(|definition| definition.module.split("::").next() == Some(crate_name)).collect();
    found.sort_by_key(|definition| (definition.name, definition.module));
    found
}

/// A kernel whose launches take the tuple `Args`: [`Reads`] or [`Writes`] for each tensor, and the scalars as they are.
/// Workspaces are left out, because the runtime allocates them.
pub struct Kernel<Args> {
    definition: &'static Definition,
    args: PhantomData<fn(Args)>,
}

impl<Args> Kernel<Args> {
    #[doc(hidden)]
    pub const fn new(definition: &'static Definition) -> Self {
        Self { definition, args: PhantomData }
    }

    /// The kernel, without its types.
    pub fn definition(&self) -> &'static Definition {
        self.definition
    }
}

/// Stands for an `Input<T>` among a [`Kernel`]'s arguments.
pub struct Reads<T>(PhantomData<T>);

/// Stands for an `Output<T>` or `InOut<T>` among a [`Kernel`]'s arguments.
pub struct Writes<T>(PhantomData<T>);

/// How `asc-build` gets the IR, once it has built the author's crate as a shared library. See [`wire::Export`].
///
/// # Safety
/// `name` must point to `name_len` bytes, and `sink` must be safe to call with `context`.
#[unsafe(no_mangle)]
unsafe extern "C" fn asc_export_kernels(name: *const u8, name_len: usize, context: *mut c_void, sink: wire::Sink) {
    // SAFETY: the caller promises that the bytes are there.
    let name = String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(name, name_len) });
    let kernels: Vec<_> = definitions(&name).into_iter().map(Definition::build).collect();
    let bytes = wire::encode(&kernels);
    // SAFETY: the caller vouches for `sink` and `context`, and the bytes outlive the call.
    unsafe { sink(context, bytes.as_ptr(), bytes.len()) }
}

const _: wire::Export = asc_export_kernels;
