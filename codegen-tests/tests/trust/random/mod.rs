//! Random kernels mean the same after the passes as before, with no fault, and by either route.
//!
//! `ASC_CASES` sets how many are tried, and `ASC_SEED` which.

mod choices;
mod generate;
mod interpret;
mod memory;
mod rewrites;
mod scalars;
mod tiles;
