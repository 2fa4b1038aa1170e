//! Each job by our operators and by a baseline, on seeded data. The two must agree, or no time is given.

use std::path::Path;
use std::process::Command;

use asc_ops::Order;
use asc_runtime::{Bounds, Device, Dtype, ForeignArg, Role, Scalar, Tensor};

use crate::vendor;

/// Modelled microseconds: ours, and the baseline's.
pub type Times = [Bounds; 2];

fn device() -> Device {
    Device::simulator().profile()
}

/// Normal, with a deviation of 2, as logits roughly are.
pub fn floats(shape: &[usize]) -> Tensor {
    let mut rng = fastrand::Rng::with_seed(1);
    let draw = |_| (-8.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
    Tensor::new(shape, &Vec::from_iter((0..shape.iter().product::<usize>()).map(draw).map(|value| value as f32)))
}

fn zeros(dtype: Dtype, len: usize) -> Tensor {
    Tensor::zeros(dtype, &[len]).unwrap()
}

fn timed<R>(work: impl FnOnce(&Device) -> R) -> (R, Bounds) {
    let device = device();
    (work(&device), device.take_modelled_us())
}

/// The library's sort where a row fits its tile, and the merge tree beyond. With a `k` below `cols` it is a top-k.
fn vendor_sort(device: &Device, x: &Tensor, [rows, cols]: [usize; 2], k: usize) -> Tensor {
    let (mut values, mut indices) = (zeros(Dtype::F32, rows * k * usize::from(k < cols)), zeros(Dtype::I64, rows * k));
    let arguments = (x, &mut values, &mut indices, rows, cols, k);
    match cols {
        ..=2048 => device.launch(vendor::copy_back_short, arguments),
        2049..=4096 => device.launch(vendor::copy_back_medium, arguments),
        4097..=8160 => device.launch(vendor::copy_back_long, arguments),
        _ => device
            .launch(vendor::tree_sort, (x, &mut values, &mut indices, &mut zeros(Dtype::I32, 0), rows, cols, false)),
    }
    .unwrap();
    indices
}

pub fn argsort(shape: [usize; 2]) -> Times {
    argsort_of(floats(&shape), shape)
}

pub fn argsort_sorted(shape: [usize; 2]) -> Times {
    argsort_of(Tensor::new(&shape, &Vec::from_iter((0..shape[0] * shape[1]).map(|at| at as f32))), shape)
}

fn argsort_of(x: Tensor, shape: [usize; 2]) -> Times {
    let (ours, our_time) = timed(|device| asc_ops::argsort(device, &x, -1, Order::Ascending).unwrap());
    let (theirs, their_time) = timed(|device| vendor_sort(device, &x, shape, shape[1]));
    assert!(ours.bytes() == theirs.bytes(), "argsort {shape:?}");
    [our_time, their_time]
}

/// The baseline gets our own transposes, around its sort of rows.
pub fn argsort_columns([rows, cols]: [usize; 2]) -> Times {
    let device = device();
    asc_ops::argsort(&device, &floats(&[rows, cols]), 0, Order::Ascending).unwrap();
    let profiles = device.take_profiles();
    let transposes = profiles.iter().filter(|profile| profile.kernel.starts_with("transpose"));
    let baseline = transposes.map(|profile| profile.time).sum::<Bounds>() + argsort([cols, rows])[1];
    [profiles.iter().map(|profile| profile.time).sum(), baseline]
}

/// Against the library's sort of each row.
pub fn topk_of_short_rows(shape: [usize; 2], k: usize) -> Times {
    let x = floats(&shape);
    let (ours, our_time) = timed(|device| asc_ops::topk(device, &x, k, -1, Order::Descending).unwrap());
    let (theirs, their_time) = timed(|device| vendor_sort(device, &x, shape, k));
    assert!(ours.indices.bytes() == theirs.bytes(), "topk {shape:?}");
    [our_time, their_time]
}

/// Against our own full sort.
pub fn topk(shape: [usize; 2], k: usize) -> Times {
    let x = floats(&shape);
    let (best, selecting) = timed(|device| asc_ops::topk(device, &x, k, -1, Order::Descending).unwrap());
    let (all, sorting) = timed(|device| asc_ops::sort(device, &x, -1, Order::Descending).unwrap());
    let prefixes = all.indices.as_slice::<i64>().chunks(shape[1]).flat_map(|row| &row[..k]);
    assert!(prefixes.eq(best.indices.as_slice::<i64>()), "topk {shape:?}");
    [selecting, sorting]
}

fn filter(device: &Device, logits: &Tensor, ks: &[i32], p: f32) -> Tensor {
    asc_ops::top_k_top_p(device, logits, Some(&Tensor::vector(ks)), Some(&Tensor::vector(&vec![p; ks.len()]))).unwrap()
}

pub fn sampler([rows, cols]: [usize; 2], k: usize, p: f32) -> Times {
    let logits = floats(&[rows, cols]);
    let (ours, our_time) = timed(|device| filter(device, &logits, &vec![k as i32; rows], p));
    let (theirs, their_time) = timed(|device| {
        let [mut values, mut indices, mut filtered] =
            [Dtype::F32, Dtype::I32, Dtype::F32].map(|dtype| zeros(dtype, rows * cols));
        device
            .launch(
                vendor::tree_sort,
                (&logits, &mut values, &mut zeros(Dtype::I64, 0), &mut indices, rows, cols, true),
            )
            .unwrap();
        device.launch(vendor::mask_sorted, (&values, &indices, &mut filtered, rows, cols, k, p)).unwrap();
        filtered
    });
    assert!(ours.bytes() == theirs.bytes(), "sampler [{rows}, {cols}]");
    [our_time, their_time]
}

/// The sampler with these ks, against our own full sort.
pub fn sampler_by_row(cols: usize, ks: &[i32], p: f32) -> Times {
    let logits = floats(&[ks.len(), cols]);
    [
        timed(|device| filter(device, &logits, ks, p)).1,
        timed(|device| asc_ops::sort(device, &logits, -1, Order::Descending).unwrap()).1,
    ]
}

pub fn routing(len: usize, experts: usize) -> Times {
    let mut rng = fastrand::Rng::with_seed(1);
    let ids = Tensor::vector(&Vec::from_iter((0..len).map(|_| rng.i32(0..experts as i32))));
    let (ours, our_time) = timed(|device| asc_ops::route(device, &ids, 0..experts as i32).unwrap());
    let vendor = |is_at_once: bool| {
        let (mut order, mut inverse, mut counts) = (vec![0; len], vec![0; len], zeros(Dtype::I64, experts));
        let arguments = (&ids, &mut order, &mut inverse, &mut counts, len, experts);
        let (outcome, time) = timed(|device| match is_at_once {
            true => device.launch(vendor::init_routing_at_once, arguments),
            false => device.launch(vendor::init_routing, arguments),
        });
        outcome.unwrap();
        let agrees = |ours: &Tensor, theirs: Vec<i32>| {
            ours.as_slice::<i64>().iter().copied().eq(theirs.into_iter().map(i64::from))
        };
        assert!(agrees(&ours.order, order) && agrees(&ours.inverse, inverse) && ours.counts == counts, "routing {len}");
        time
    };
    let ways = [false, true].into_iter().filter(|&is_at_once| !is_at_once || len <= 4096).map(vendor);
    [our_time, ways.min_by(|a, b| a.high.total_cmp(&b.high)).unwrap()]
}

/// Keys of so many bits, against our own `float32`.
pub fn argsort_int64(len: usize, bits: u32) -> Times {
    let mut rng = fastrand::Rng::with_seed(1);
    let keys = Vec::from_iter((0..len).map(|_| (rng.u64(..) >> (64 - bits)) as i64));
    let sort = |x: Tensor| timed(|device| asc_ops::argsort(device, &x, -1, Order::Ascending).unwrap());
    let (order, time) = sort(Tensor::vector(&keys));
    assert!(order.as_slice::<i64>().is_sorted_by(|&a, &b| (keys[a as usize], a) < (keys[b as usize], b)));
    [time, sort(floats(&[len])).1]
}

/// Every key differs from the one before, so all are kept, which moves the most.
pub fn unique_by_key(len: usize) -> Times {
    let keys = Tensor::vector(&Vec::from_iter(0..len as i32));
    let (kept, our_time) = timed(|device| asc_ops::unique_by_key(device, &keys, &[&keys]).unwrap());
    let [mut first, mut second] = [(); 2].map(|()| zeros(Dtype::I32, len));
    let ((), copying) =
        timed(|device| device.launch(vendor::copy_both, (&keys, &keys, &mut first, &mut second, len)).unwrap());
    assert!(kept.keys == first && kept.values == [second]);
    [our_time, copying]
}

/// Against the C++ that pyasc emits for its own descending argsort, whose indices have 32 bits.
pub fn argsort_by_pyasc(python: &Path, [rows, cols]: [usize; 2]) -> Times {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../asc-build/benches/peers/pyasc_compile.py");
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pyasc_modelled.cpp");
    assert!(
        Command::new(python)
            .arg(script)
            .args(["--emit", "argsort", "-o"])
            .arg(&file)
            .output()
            .unwrap()
            .status
            .success()
    );
    let x = floats(&[rows, cols]);
    let (ours, our_time) = timed(|device| asc_ops::argsort(device, &x, -1, Order::Descending).unwrap());
    let count = |value: usize| ForeignArg::Scalar(Scalar::from_int(Dtype::I32, value as i128));
    let mut args = [
        ForeignArg::Tensor("x".into(), Role::Input, x),
        ForeignArg::Tensor("order".into(), Role::Output, zeros(Dtype::U32, rows * cols)),
        count(rows),
        count(cols),
        ForeignArg::Tensor("ffts_addr".into(), Role::Input, zeros(Dtype::U64, 1)),
    ];
    // SAFETY: pyasc's kernel reaches memory only through AscendC.
    let ((), their_time) =
        timed(|device| unsafe { device.run_cpp(&device.load_cpp(&file, "argsort").unwrap(), &mut args) }.unwrap());
    let ForeignArg::Tensor(.., theirs) = &args[1] else { unreachable!() };
    assert!(theirs.as_slice::<u32>().iter().map(|&index| i64::from(index)).eq(ours.as_slice::<i64>().iter().copied()));
    [our_time, their_time]
}
