//! `snapshot`.

use asc_test::Review;
use serde_json::json;

use crate::cli::SnapshotArgs;
use crate::failure::{Failure, Result};
use crate::output::Console;
use crate::package::Package;

pub fn snapshot(args: &SnapshotArgs, console: Console) -> Result {
    let mut package = Package::load(&args.package)?;
    let review = Review::new(&package.compile()?, &package.dir)?;
    let changed: Vec<_> = review.changes().iter().map(|change| &change.name).collect();
    if args.accept {
        review.accept()?;
        changed.iter().for_each(|name| console.status("Accepted", name));
    } else if !args.check {
        review.leave_pending()?;
    }
    console.report(json!({ "snapshots": review.snapshot_count(), "changed": changed }))?;
    if !changed.is_empty() && !args.accept {
        return Err(Failure::Fault(review.to_string()));
    }
    console.status("Current", format!("{} snapshots in `{}`", review.snapshot_count(), package.name));
    Ok(())
}
