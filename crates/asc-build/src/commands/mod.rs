//! One module for each command.

mod build;
mod doctor;
mod foreign;
mod launch;
mod new;
mod op;
mod profile;
mod run;
mod selftest;
mod snapshot;

pub use self::build::{build, check};
pub use self::doctor::doctor;
pub use self::new::new;
pub use self::op::op;
pub use self::run::run;
pub use self::selftest::{KEY_DTYPES, selftest};
pub use self::snapshot::snapshot;
