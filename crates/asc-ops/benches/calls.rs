//! Prints the seconds that each of some calls of an operator takes. `.ci/bench` runs it beside the peers.

use std::error::Error;
use std::time::Instant;

use asc_ops::Order;
use asc_runtime::{Device, Tensor, files, level_name, supported_levels};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [operator, path, option, threads, calls, simd @ ..] = arguments.as_slice() else {
        println!("usage: cargo bench --bench calls -- OPERATOR FILE AXIS|K|EXPERTS THREADS CALLS [SIMD]");
        return Ok(());
    };
    let (x, option) = (files::read(path.as_ref())?, option.parse::<i32>()?);
    let level = supported_levels().into_iter().find(|&level| simd.iter().all(|name| name == level_name(level)));
    let device = Device::simulator().threads(threads.parse()?).simd_level(level.ok_or("the host lacks that SIMD")?);
    let (ks, ps) = (Tensor::vector(&vec![option; x.shape()[0]]), Tensor::vector(&vec![0.9f32; x.shape()[0]]));
    for _ in 0..calls.parse()? {
        let start = Instant::now();
        match operator.as_str() {
            "argsort" => _ = asc_ops::argsort(&device, &x, option as isize, Order::Ascending)?,
            "sort" => _ = asc_ops::sort(&device, &x, option as isize, Order::Ascending)?,
            "topk" => _ = asc_ops::topk(&device, &x, option as usize, -1, Order::Descending)?,
            "top_k_top_p" => _ = asc_ops::top_k_top_p(&device, &x, Some(&ks), Some(&ps))?,
            "route" => _ = asc_ops::route(&device, &x, 0..option)?,
            "unique" => _ = asc_ops::unique(&device, &x)?,
            "unique_by_key" => _ = asc_ops::unique_by_key(&device, &x, &[&x])?,
            other => return Err(format!("there is no operator `{other}`").into()),
        }
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
