//! Prints the validation of `docs/timing.md`: the model beside every whole-kernel time that the vendor has published.

mod kernels;

use asc_ir::{Bounds, Chip, Kernel, Op, Pipe, Scalar};
use asc_kernel::{Definition, Primitive};
use asc_runtime::{Device, Profile, Program};

/// One published measurement, in microseconds.
struct Row {
    what: &'static str,
    kernel: &'static Definition,
    cores: u32,
    scalars: Vec<Scalar>,
    total: f64,
    /// The busy time of the vector pipe, if it has work.
    vector: Option<f64>,
    is_fitted: bool,
    /// An effect that it shows, and that the model lacks.
    beyond: &'static str,
}

impl Row {
    fn fitted(self) -> Self {
        Self { is_fitted: true, ..self }
    }

    fn vector(self, busy: f64) -> Self {
        Self { vector: Some(busy), ..self }
    }

    fn beyond(self, effect: &'static str) -> Self {
        Self { beyond: effect, ..self }
    }
}

macro_rules! row {
    ($what:literal, $kernel:ident($($scalar:expr),*) on $cores:literal => $total:literal) => {{
        let (kernel, scalars) = (kernels::$kernel().definition(), vec![$(Primitive::to_scalar($scalar)),*]);
        Row { what: $what, kernel, cores: $cores, scalars, total: $total, vector: None, is_fitted: false, beyond: "" }
    }};
}

#[rustfmt::skip]
fn rows() -> Vec<Row> {
    let [n, m, short, rows, cols, one, four]: [usize; 7] = [8192, 12288, 12287, 6144, 512, 1, 4];
    let [narrow, wide, tall, conflicting, clear, k, half_k]: [usize; 7] = [64, 1024, 64, 144, 145, 1000, 1008];
    vec![
        row!("Add f16 8192², by scalars, 1 core", add_by_scalars(n, n) on 1 => 1239689.1).fitted(),
        row!("the same by vectors, 1 core", add_small(n, n) on 1 => 6909.6).vector(761.65).fitted(),
        row!("the same, 48 cores", add_small(n, n) on 48 => 306.58).vector(15.885),
        row!("with tiles of 32 KiB", add_large(n, n) on 48 => 268.5).vector(12.845),
        row!("and double buffering", add_buffered(n, n) on 48 => 264.02).vector(12.846),
        row!("and reads that bypass L2", add_buffered(n, n) on 48 => 187.68).vector(12.846).beyond("writes stay in L2"),
        row!("and no bank conflict", add_spread(n, n) on 48 => 184.52).vector(6.954).beyond("writes stay in L2"),
        row!("Read f16 12288², 128 B a copy", read_matrix(m, m, one, narrow, one, one) on 48 => 564.84).fitted(),
        row!("64 rows of 128 B a copy", read_matrix(m, m, tall, narrow, one, one) on 48 => 233.54),
        row!("64 rows of 2 KiB a copy", read_matrix(m, m, tall, wide, one, one) on 48 => 215.82).fitted(),
        row!("the same, 12287 columns", read_matrix(m, short, tall, wide, one, one) on 48 => 275.3).fitted(),
        row!("12288² four times over", read_matrix(m, m, tall, wide, one, four) on 48 => 828.06),
        row!("each quarter four times", read_matrix(m, m, tall, wide, four, four) on 48 => 365.74).beyond("L2 hits"),
        row!("All cores read 6144×512, in step", read_everywhere(rows, cols, false) on 48 => 539.42).beyond("cores share addresses"),
        row!("the same, staggered", read_everywhere(rows, cols, true) on 48 => 328.88).beyond("short rows that bypass L2"),
        row!("Relayout f16 8192², 8-way conflict", relayout(n, conflicting) on 48 => 151.42).vector(47.79).beyond("writes stay in L2"),
        row!("the same, no conflict", relayout(n, clear) on 48 => 144.0).vector(7.133).beyond("writes stay in L2"),
        row!("Row sort f32, 4800 rows of 1024", top_of_rows_f32(4800usize, k) on 48 => 324.106).vector(0.94 * 324.106).fitted(),
        row!("3456 rows", top_of_rows_f32(3456usize, k) on 48 => 238.819).vector(0.915 * 238.819),
        row!("2304 rows", top_of_rows_f32(2304usize, k) on 48 => 161.375).vector(0.887 * 161.375),
        row!("f16, 4800 rows", top_of_rows_f16(4800usize, half_k) on 48 => 326.886).vector(0.937 * 326.886),
    ]
}

/// The vendor's readers copy over one tile again and again, and never look at it. Our compiler would order those copies.
fn without_barriers_between_loads(mut kernel: Kernel) -> Kernel {
    asc_ir::walk_mut(&mut kernel.body, &mut |inst| {
        inst.regions.iter_mut().for_each(|region| region.retain(|inner| inner.op != Op::Barrier(Pipe::CopyIn)))
    });
    kernel
}

fn model(row: &Row) -> Profile {
    // The vendor's examples ran on 48 cores at 1.85 GHz.
    let device = Device::simulator().chip(Chip::named("Ascend910B1").unwrap()).cores(row.cores).sanitize(false);
    let (device, kernel) = (device.fuel(u64::MAX).profile(), asc_codegen::compile(row.kernel.build()).unwrap());
    let program = Program::new(without_barriers_between_loads(kernel));
    let shapes = device.plan(&program, &row.scalars).unwrap().shapes;
    let inputs = program.kernel().params.iter().zip(shapes).filter(|(param, _)| param.role.is_initialised());
    let inputs = inputs.map(|(param, shape)| asc_runtime::Tensor::zeros(param.dtype, &shape).unwrap());
    device.run_allocating(&program, &row.scalars, inputs.collect()).unwrap();
    device.take_profiles().remove(0)
}

fn median(mut errors: Vec<f64>) -> f64 {
    errors.sort_by(f64::total_cmp);
    (errors[errors.len() / 2] + errors[(errors.len() - 1) / 2]) / 2.0
}

fn main() {
    println!(
        "| Kernel | Measured | Modelled | Error | V measured | V modelled | Note |\n|---|--:|--:|--:|--:|--:|---|"
    );
    let (mut unfitted, mut without_sorts) = (Vec::new(), Vec::new());
    for row in rows() {
        let profile = model(&row);
        let Bounds { low, high } = profile.time;
        // The worse end would only restate the range of the sort unit.
        let has_sort = profile.sort_unit.high > 0.0;
        let error = 100.0 * (if has_sort { high } else { (low + high) / 2.0 } / row.total - 1.0);
        let vector = row.vector.map(|busy| format!("{busy:.1} | {:.1}", profile.busy[Pipe::Vector as usize]));
        let range = if has_sort && (low..=high).contains(&row.total) { "inside the range" } else { "" };
        let notes = [if row.is_fitted { "fitted" } else { "" }, row.beyond, range];
        let notes = Vec::from_iter(notes.into_iter().filter(|note| !note.is_empty())).join("; ");
        let vector = vector.unwrap_or("|".into());
        println!("| {} | {:.0} | {:.0} | {error:+.0}% | {vector} | {notes} |", row.what, row.total, profile.time);
        unfitted.extend((!row.is_fitted).then_some(error.abs()));
        without_sorts.extend((!row.is_fitted && !has_sort).then_some(error.abs()));
    }
    println!("\nThe median error of the {} rows not fitted is {:.0}%.", unfitted.len(), median(unfitted));
    println!("Without the sorts, that of the other {} is {:.0}%.", without_sorts.len(), median(without_sorts));
}
