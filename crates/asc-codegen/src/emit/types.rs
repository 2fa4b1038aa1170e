//! The C++ types of the device's code.
//!
//! The scalar unit has no `double`. The vendor's compiler also reads a kernel for the host, where `bfloat16_t` may only
//! be a template's argument. Kernels compute with neither, so a scalar of either is held as its bits.

use asc_ir::{Dtype, Space, Type};

/// Whether a scalar of this type is an unsigned integer in C++.
pub fn is_held_as_bits(dtype: Dtype) -> bool {
    matches!(dtype, Dtype::BF16 | Dtype::F64)
}

/// The type of a scalar.
pub fn scalar_type(dtype: Dtype) -> &'static str {
    match dtype {
        Dtype::Bool => "bool",
        Dtype::U8 => "uint8_t",
        Dtype::I8 => "int8_t",
        Dtype::U16 | Dtype::BF16 => "uint16_t",
        Dtype::I16 => "int16_t",
        Dtype::U32 => "uint32_t",
        Dtype::I32 => "int32_t",
        Dtype::U64 | Dtype::F64 => "uint64_t",
        Dtype::I64 => "int64_t",
        Dtype::F16 => "half",
        Dtype::F32 => "float",
    }
}

/// The type of a tensor's elements, by which instructions know what to do.
pub fn element_type(dtype: Dtype) -> &'static str {
    if dtype == Dtype::BF16 { "bfloat16_t" } else { scalar_type(dtype) }
}

pub fn type_name(ty: Type) -> String {
    match ty {
        Type::Scalar(dtype) => scalar_type(dtype).to_owned(),
        Type::View(Space::Local, dtype) => format!("LocalTensor<{}>", element_type(dtype)),
        Type::View(Space::Global, dtype) => format!("GlobalTensor<{}>", element_type(dtype)),
    }
}
