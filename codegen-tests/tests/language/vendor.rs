//! The worked examples of Huawei's AscendC API documentation (asc-devkit), which is the source of every number in
//! `vendor-examples.json`. They are values from the documentation, not from a device.

use asc_ir::Scalar;
use asc_kernel::prelude::*;
use asc_runtime::{Device, Tensor};
use serde_json::Value;

use crate::harness::devices;

/// The most elements of any operand but the one that is summed.
const ROOM: usize = 512;

/// The cases in the order in which [`example`] numbers them.
const CASES: [&str; 29] = [
    "sort_full_f16_128",
    "mrgsort_4x32_f16",
    "topk_normal_f32_smallest5",
    "topk_small_f32_largest8",
    "gathermask_pattern2_u32",
    "gather_reverse_f16",
    "compare_scalar_lt_f32",
    "compare_gt_first8",
    "compare_ge_first8",
    "compare_le_first8",
    "compare_eq_first8",
    "select_tensor_tensor_f32",
    "select_tensor_scalar_f32",
    "select_cmpmask_f32",
    "cast_f16_i32_ceil",
    "cast_f16_i32_rint",
    "cast_f16_i32_floor",
    "cast_f16_i32_round",
    "cast_f16_i32_trunc",
    "create_vec_index_i16",
    "duplicate_f16",
    "brcb_b16",
    "shift_left_i16",
    "shift_right_i16",
    "and_b16",
    "not_i16",
    "pair_reduce_sum_f16",
    "reduce_sum_f16_8320_ones",
    "transpose_16x16_f16",
];

#[device]
fn unpack<T: Score>(records: Records<T>, scores: Tile<u32>, indices: Tile<u32>) {
    scores.reinterpret().copy_from(records.scores());
    indices.reinterpret().copy_from(records.payloads());
}

/// Runs one case on the operands `a`, `b` and `c`, and gives the results `x` and `y`.
#[kernel(blocks = 1)]
fn example(#[shape(3, ROOM)] operands: Input<u32>, #[shape(2, ROOM)] results: Output<u32>, case: usize) {
    let [a, b, c] =
        [Tile::load(operands.row(0), ROOM), Tile::load(operands.row(1), ROOM), Tile::load(operands.row(2), ROOM)];
    let (x, y) = (Tile::filled(0, ROOM), Tile::filled(0, ROOM));
    let (floats, halves, shorts) = (a.reinterpret::<f32>(), a.reinterpret::<f16>(), a.reinterpret::<i16>());
    match case {
        0 => unpack(sort_descending(halves[..128], b.reinterpret()), x, y),
        1 => {
            // Each queue is sorted already, so `sort32` only interleaves.
            let (runs, merged) = (Tile::new(512), Records::<f16>::new(128));
            sort32(runs, halves, b, 4);
            let info = MrgSort4Info {
                element_lengths: [32; 4],
                is_exhausted_suspension: false,
                valid_bit: 15,
                repeat_times: 1,
            };
            mrg_sort(merged.raw(), MrgSortSrcList(runs, runs[128..], runs[256..], runs[384..]), info);
            unpack(merged, x, y);
        }
        2 => unpack(sort_descending(-floats[..32], b.reinterpret()), x, y),
        3 => {
            for row in (0..128).step_by(32) {
                unpack(sort_descending(floats[row..row + 17], b[row..].reinterpret()), x[row / 4..], y[row / 4..]);
            }
        }
        4 => {
            let params = GatherMaskParams { repeat_times: 4, ..GatherMaskParams::once() };
            let count = gather_mask(a, a, 2, false, 0, params);
            x.copy_from(a[..count]);
            y[0] = count as u32;
        }
        5 => gather(x.reinterpret(), halves, b, 0, 128),
        6 => compare_scalar(x.reinterpret(), floats, f32::from_bits(b[0]), CmpMode::LT, 256),
        7..=10 => {
            for (offset, mode) in [CmpMode::GT, CmpMode::GE, CmpMode::LE, CmpMode::EQ].enumerate().unrolled() {
                if case == 7 + offset {
                    compare(x.reinterpret(), floats, b.reinterpret(), mode, 64);
                }
            }
        }
        11 => select(x.reinterpret(), c.reinterpret(), floats, b.reinterpret(), SelMode::TENSOR_TENSOR_MODE, 256),
        12 => select_scalar(x.reinterpret(), c.reinterpret(), floats, f32::from_bits(b[0]), 256),
        13 => select(x.reinterpret(), c.reinterpret(), floats, b.reinterpret(), SelMode::CMPMASK_SPR, 256),
        14..=18 => {
            let modes = [RoundMode::CEIL, RoundMode::RINT, RoundMode::FLOOR, RoundMode::ROUND, RoundMode::TRUNC];
            for (offset, mode) in modes.enumerate().unrolled() {
                if case == 14 + offset {
                    cast(x.reinterpret::<i32>(), halves, mode, 6);
                }
            }
        }
        19 => create_vec_index(x.reinterpret::<i16>(), 0, 128),
        20 => duplicate(x.reinterpret(), halves[0], 256),
        21 => brcb(x.reinterpret(), shorts, 2, FillRepeatParams::contiguous()),
        22 => shift_left(x.reinterpret(), shorts, 2, 512),
        23 => shift_right(x.reinterpret(), shorts, 2, 512),
        24 => bitwise_and(x.reinterpret(), shorts, b.reinterpret(), 512),
        25 => bitwise_not(x.reinterpret(), shorts, 3),
        26 => pair_reduce_sum(x.reinterpret(), halves, ReduceParams::contiguous(128, 1)),
        27 => x.reinterpret::<f16>()[0] = Tile::filled(halves[0], 8320).sum(),
        _ => transpose(x.reinterpret(), halves),
    }
    results.row(0).store(x);
    results.row(1).store(y);
}

fn flatten(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(flatten).collect(),
        Value::String(infinity) => vec![infinity.parse().unwrap()],
        number => vec![number.as_f64().unwrap()],
    }
}

/// A field's row among the operands or results, and its element type.
fn place_of(case: &Value, field: &str, is_result: bool) -> (usize, asc_ir::Dtype) {
    let params = &case["params"];
    let usual = params[if is_result { "to" } else { "from" }].as_str().or(params["dtype"].as_str()).unwrap_or("i16");
    let (row, dtype) = match field.trim_end_matches("_prefix") {
        "index" | "byte_offset" => (1, "u32"),
        "count" => (if is_result { 1 } else { 2 }, "u32"),
        "mask_bytes" => (if is_result { 0 } else { 2 }, "u8"),
        "src1" => (1, usual),
        "scalar" if case["input"].as_object().unwrap().len() > 1 => (1, usual),
        _ => (0, usual),
    };
    (row, asc_runtime::parse_dtype(dtype).unwrap())
}

fn encode(numbers: &[f64], dtype: asc_ir::Dtype) -> Vec<u8> {
    numbers
        .iter()
        .flat_map(|&x| Scalar::from_float(dtype, x).bits().to_le_bytes().into_iter().take(dtype.size()))
        .collect()
}

fn check(device: &Device, case: &Value) {
    let id = case["id"].as_str().unwrap();
    let [mut operands, mut results] = [3, 2].map(|rows| Tensor::new(&[rows, ROOM], &vec![0u32; rows * ROOM]));
    for (field, value) in case["input"].as_object().unwrap() {
        let (row, dtype) = place_of(case, field, false);
        let bytes = encode(&flatten(value), dtype);
        operands.bytes_mut()[row * 4 * ROOM..][..bytes.len()].copy_from_slice(&bytes);
    }
    device.launch(example, (&operands, &mut results, CASES.iter().position(|&known| known == id).unwrap())).unwrap();
    for (field, value) in case["expect"].as_object().unwrap() {
        let (row, dtype) = place_of(case, field, true);
        let numbers = match (id, &**field) {
            // The kernel sorts the negated scores of the first row. The second is "finished", which only `TopK` knows.
            ("topk_normal_f32_smallest5", "value") => flatten(&value[0]).iter().map(|score| -score).collect(),
            ("topk_normal_f32_smallest5", _) => flatten(&value[0]),
            _ => flatten(value),
        };
        let (start, bytes) = (if field == "dst_last" { ROOM - 1 } else { 0 }, encode(&numbers, dtype));
        assert_eq!(results.bytes()[row * 4 * ROOM + start * dtype.size()..][..bytes.len()], bytes, "`{field}` of {id}");
    }
}

#[test]
fn every_undisputed_example_gives_the_documented_numbers() {
    let examples: Value = serde_json::from_str(include_str!("../vendor-examples.json")).unwrap();
    let cases = examples["cases"].as_array().unwrap();
    assert_eq!(cases.len(), CASES.len());
    for device in devices() {
        cases.iter().for_each(|case| check(&device, case));
    }
}
