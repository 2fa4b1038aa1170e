//! The snapshot of what a kernel costs: a line of `what: figure` for each thing that a reviewer should watch.

use asc_ir::{Chip, Kernel, Op, Opcode};
use asc_runtime::{Device, Error, Program};

/// It runs the kernel's samples on the default chip, whatever chip the caller is working with.
pub fn describe(kernel: &Kernel) -> Result<String, Error> {
    let (mut flags, mut barriers, mut across_cores) = (0, 0, 0);
    asc_ir::walk(&kernel.body, &mut |inst| match inst.op {
        Op::SetFlag(..) => flags += 1,
        Op::Barrier(_) => barriers += 1,
        Op::Call(call) if call.opcode == Opcode::SyncAll => across_cores += 1,
        _ => {}
    });
    let mut lines =
        vec![format!("UB bytes: {}", kernel.ub_bytes()), format!("flags: {flags}"), format!("barriers: {barriers}")];
    lines.extend((across_cores > 0).then(|| format!("barriers across cores: {across_cores}")));
    let (device, program) = (Device::simulator().profile().capture_printed(), Program::new(kernel.clone()));
    for sample in &kernel.samples {
        device.run_sample(&program, sample)?;
        let (chip, arguments) = (Chip::default().name, kernel.describe_arguments(sample));
        let launch = if arguments.is_empty() { arguments } else { format!(" ({arguments})") };
        lines.push(format!("modelled µs on {chip}{launch}: {}", device.take_modelled_us()));
    }
    Ok(lines.join("\n"))
}

/// The lines of such a snapshot.
pub fn figures(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.rsplit_once(": "))
}
