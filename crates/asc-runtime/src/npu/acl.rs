//! The functions of `libascendcl` that we call. It is loaded at run time, so that nothing links to CANN.
#![allow(non_snake_case, non_camel_case_types, reason = "the names are the vendor's")]

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;

use super::NpuError;

/// A context, a stream, an event or device memory.
pub type Handle = *mut c_void;

pub type aclrtMemMallocPolicy = u32;
pub type aclrtMemcpyKind = u32;
pub type aclrtDevAttr = u32;

/// Each table is also given to the test that compares it with the vendor's header.
macro_rules! constants {
    ($($name:ident: $ty:ident = $value:literal;)*) => {
        $(pub const $name: $ty = $value;)*

        #[cfg(test)]
        const CONSTANTS: &[(&str, i64, &str, usize)] =
            &[$((stringify!($name), $value, stringify!($ty), size_of::<$ty>())),*];
    };
}

constants! {
    ACL_SUCCESS: i32 = 0;
    ACL_ERROR_REPEAT_INITIALIZE: i32 = 100002;
    ACL_ERROR_RT_MEMORY_ALLOCATION: i32 = 207001;
    ACL_MEM_MALLOC_HUGE_FIRST: aclrtMemMallocPolicy = 0;
    ACL_MEMCPY_HOST_TO_DEVICE: aclrtMemcpyKind = 1;
    ACL_MEMCPY_DEVICE_TO_HOST: aclrtMemcpyKind = 2;
    ACL_DEV_ATTR_VECTOR_CORE_NUM: aclrtDevAttr = 201;
}

macro_rules! functions {
    ($(fn $name:ident($($param:ident: $ty:ty),*);)* texts: $($text:ident),*) => {
        /// The loaded library. A method fails with the runtime's own message.
        #[derive(Clone)]
        pub struct Acl {
            $($name: unsafe extern "C" fn($($ty),*) -> i32,)*
            $($text: unsafe extern "C" fn() -> *const c_char,)*
        }

        impl Acl {
            pub fn load(path: &Path) -> Result<Self, NpuError> {
                let library = &load_for_good(path)?;
                // SAFETY: the types are those of the vendor's header.
                unsafe {
                    Ok(Self {
                        $($name: function(library, path, stringify!($name))?,)*
                        $($text: function(library, path, stringify!($text))?,)*
                    })
                }
            }

            $(pub unsafe fn $name(&self, $($param: $ty),*) -> Result<(), NpuError> {
                // SAFETY: the caller keeps the function's contract.
                self.check(stringify!($name), unsafe { (self.$name)($($param),*) })
            })*

            $(pub fn $text(&self) -> String {
                // SAFETY: it gives null, or a string that lasts until this thread's next call.
                let text = unsafe { (self.$text)().as_ref().map(|start| CStr::from_ptr(start)) };
                text.map(|text| text.to_string_lossy().trim().to_owned()).unwrap_or_default()
            })*
        }

        #[cfg(test)]
        const FUNCTIONS: &[(&str, &str, &[&str])] = &[
            $(("i32", stringify!($name), &[$(stringify!($ty)),*]),)*
            $(("*const c_char", stringify!($text), &[]),)*
        ];
    };
}

functions! {
    fn aclInit(config: *const c_char);
    fn aclFinalize();
    fn aclrtGetDevice(index: *mut i32);
    fn aclrtSetDevice(index: i32);
    fn aclrtResetDevice(index: i32);
    fn aclrtGetCurrentContext(context: *mut Handle);
    fn aclrtSetCurrentContext(context: Handle);
    fn aclrtGetDeviceInfo(index: u32, what: aclrtDevAttr, value: *mut i64);
    fn aclrtCreateStream(stream: *mut Handle);
    fn aclrtSynchronizeStream(stream: Handle);
    fn aclrtDestroyStream(stream: Handle);
    fn aclrtMalloc(memory: *mut Handle, bytes: usize, policy: aclrtMemMallocPolicy);
    fn aclrtFree(memory: Handle);
    fn aclrtMemcpy(to: Handle, room: usize, from: *const c_void, bytes: usize, kind: aclrtMemcpyKind);
    fn aclrtCreateEvent(event: *mut Handle);
    fn aclrtRecordEvent(event: Handle, stream: Handle);
    fn aclrtEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    fn aclrtDestroyEvent(event: Handle);
    texts: aclrtGetSocName, aclGetRecentErrMsg
}

impl Acl {
    pub fn check(&self, call: &str, code: i32) -> Result<(), NpuError> {
        match code {
            ACL_SUCCESS => Ok(()),
            _ => Err(NpuError::Call { call: call.to_owned(), code, message: self.aclGetRecentErrMsg() }),
        }
    }
}

/// A library that is never unloaded: the runtime keeps threads, and pointers to the kernels that were registered with it.
pub struct Resident(std::mem::ManuallyDrop<libloading::Library>);

pub fn load_for_good(path: &Path) -> Result<Resident, NpuError> {
    // SAFETY: the library is part of the user's CANN install, or its compiler built it from our launcher.
    let library = unsafe { libloading::Library::new(path) };
    Ok(Resident(std::mem::ManuallyDrop::new(library.map_err(|error| NpuError::load(path, &error))?)))
}

/// # Safety
/// `F` must be the function's type.
pub unsafe fn function<F: Copy>(library: &Resident, path: &Path, name: &str) -> Result<F, NpuError> {
    // SAFETY: the caller vouches for the type, and the library stays loaded.
    unsafe { library.0.get::<F>(name) }.map(|symbol| *symbol).map_err(|error| NpuError::load(path, &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_c(rust: &str) -> String {
        match rust.split_once(' ') {
            Some(("*mut", pointee)) => in_c(pointee) + "*",
            Some((_, pointee)) => format!("const {}*", in_c(pointee)),
            None => match rust {
                "Handle" => "void*",
                "i32" => "int32_t",
                "u32" => "uint32_t",
                "i64" => "int64_t",
                "f32" => "float",
                "usize" => "size_t",
                other => other.trim_start_matches("c_"),
            }
            .to_owned(),
        }
    }

    #[test]
    #[ignore = "needs the vendor's headers, whose folder `.ci/full` puts in ACL_INCLUDE_DIR"]
    fn declarations_are_those_of_the_vendors_header() {
        let mut source = "#include <type_traits>\n#include \"acl/acl_rt.h\"\n".to_owned();
        for (result, name, params) in FUNCTIONS {
            let params = params.iter().map(|param| in_c(param)).collect::<Vec<_>>().join(", ");
            source += &format!("static_assert(std::is_same_v<decltype({name}), {}({params})>);\n", in_c(result));
        }
        for (name, value, ty, size) in CONSTANTS {
            source += &format!("static_assert({name} == {value} && sizeof({}) == {size});\n", in_c(ty));
        }
        let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
        std::fs::write(&file, source).unwrap();
        let mut compiler = std::process::Command::new(crate::host_compiler().unwrap());
        compiler.args(["-std=c++17", "-fsyntax-only", "-I"]).arg(std::env::var_os("ACL_INCLUDE_DIR").unwrap());
        let output = compiler.arg(file.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
