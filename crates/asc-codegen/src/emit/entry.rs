//! How a kernel is declared, which differs between releases of CANN. One text serves them all, so that a snapshot does
//! not depend on the machine.
//!
//! The launcher's `turns.h` takes over where `__schedmode__` is missing, so the two must test for the same release.

use asc_ir::Kernel;

use super::text::Text;

/// Defines `RS_CANN_RELEASE`, in which 90100000 is 9.1.0. Without it, a kernel takes the form that every release knows.
pub const FIND_RELEASE: &str = "\
#if !defined(RS_CANN_RELEASE) && __has_include(\"version/asc_devkit_version.h\")
#include \"version/asc_devkit_version.h\"
#define RS_CANN_RELEASE ASC_DEVKIT_VERSION_NUM
#endif
";

/// Writes a kernel's heading, and opens its body.
pub fn open(text: &mut Text, kernel: &Kernel, signature: &str) {
    // A barrier across cores needs the scheduler of a mixed task, even with no cube half. It also needs all its cores at
    // once, or two kernels could each hold some and wait for the rest.
    let (qualifiers, task) = if kernel.syncs_cores() {
        let qualifiers = "\
#if RS_CANN_RELEASE >= 90100000
extern \"C\" __schedmode__(1) __global__ __mix__(0, 1)
#elif RS_CANN_RELEASE >= 90000000
extern \"C\" __global__ __mix__(0, 1)";
        (qualifiers, "KERNEL_TYPE_MIX_AIV_1_0")
    } else {
        ("#if RS_CANN_RELEASE >= 90000000\nextern \"C\" __global__ __vector__", "KERNEL_TYPE_AIV_ONLY")
    };
    text.unindented(qualifiers);
    text.unindented("#else\nextern \"C\" __global__ __aicore__\n#endif");
    text.line(signature);
    text.open("");
    text.unindented("#if RS_CANN_RELEASE < 90000000");
    text.line(&format!("KERNEL_TASK_TYPE_DEFAULT({task});"));
    text.unindented("#endif");
}
