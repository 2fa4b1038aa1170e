//! Checks what the passes have made. A failure here is the compiler's fault, never the author's.
//!
//! Nothing here uses the passes' analyses, so that one mistake cannot hide in both.

mod flags;
mod hazards;
mod placement;

use asc_ir::{Diagnostic, Diagnostics, Kernel, Site};

/// Gives back a kernel that has been through [`crate::compile`], if it is well formed, no tile is used after another
/// has taken its memory, its flags balance on every path, and no two pipes plainly race on a tile.
pub fn verified(mut kernel: Kernel) -> Result<Kernel, Diagnostics> {
    let mut errors = asc_ir::verify(&kernel);
    if errors.is_empty() {
        let mut body = std::mem::take(&mut kernel.body);
        let flaws = [placement::check, flags::check, hazards::check].map(|check| check(&kernel, &mut body));
        errors.extend(flaws.into_iter().flatten().map(|flaw| flaw.into_error(&kernel)));
        kernel.body = body;
    }
    if errors.is_empty() { Ok(kernel) } else { Err(crate::report(errors)) }
}

/// The first thing that one check finds wrong.
struct Flaw {
    site: Site,
    message: String,
}

impl Flaw {
    fn into_error(self, kernel: &Kernel) -> Diagnostic {
        kernel.internal_error(self.site, self.message)
    }
}
