//! Prints the seconds that each of some calls of `argsort` takes. `compare.py` runs it beside NumPy.

use std::time::Instant;

use asc_ops::{Order, argsort};
use asc_runtime::{Device, files};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [path, axis, threads, sanitize, calls] = arguments.as_slice() else {
        println!("usage: cargo bench --bench argsort -- FILE AXIS THREADS SANITIZE CALLS");
        return Ok(());
    };
    let x = files::read(path.as_ref())?;
    let device = Device::simulator().threads(threads.parse()?).sanitize(sanitize.parse()?);
    for _ in 0..calls.parse()? {
        let start = Instant::now();
        argsort(&device, &x, axis.parse()?, Order::Ascending)?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
