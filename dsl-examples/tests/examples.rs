//! Each example against a plain reference, on every way of running it.

use std::path::Path;

use asc_runtime::{Device, Error, Via, files, supported_levels};
use dsl_examples::*;

/// Both routes, hostile seeds, counts of threads and cores, and each SIMD level of this machine.
fn devices() -> Vec<Device> {
    let plain = Device::simulator;
    let mut devices = vec![plain(), plain().via(Via::Cpp), plain().via(Via::Cpp).hostile(1), plain().sanitize(false)];
    devices.extend((0..4).map(|seed| plain().hostile(seed)));
    devices.extend([(1, 1), (3, 5)].map(|(threads, cores)| plain().threads(threads).cores(cores)));
    devices.extend(supported_levels().into_iter().map(|level| plain().simd_level(level)));
    devices
}

/// Quarters from -25 to 25, so with many ties, and no negative zero.
fn scores(len: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| rng.i16(-100..=100) as f32 / 4.0).collect()
}

fn assert_argsorts(scores: &[f32], cols: usize) {
    let sort_row = |row: &[f32]| {
        let mut order: Vec<i64> = (0..cols as i64).collect();
        order.sort_by(|&a, &b| row[b as usize].partial_cmp(&row[a as usize]).unwrap());
        order
    };
    let expected: Vec<i64> = scores.chunks(cols).flat_map(sort_row).collect();
    for (number, device) in devices().iter().enumerate() {
        let mut order = vec![-1; scores.len()];
        device.launch(argsort_rows, (scores, &mut order, scores.len() / cols, cols)).unwrap();
        assert!(order == expected, "rows of {cols} on device {number}");
    }
}

#[test]
fn argsort_rows_is_a_stable_descending_sort() {
    for cols in [1, 2, 31, 32, 33, 64, 65, 127, 129, 500, 513, 2048, 2049, 4095, 4096] {
        let mut scores = scores(7 * cols);
        (scores[0], scores[3 * cols / 2], scores[7 * cols - 1]) = (f32::NEG_INFINITY, f32::INFINITY, f32::NEG_INFINITY);
        assert_argsorts(&scores, cols);
    }
}

#[test]
fn argsort_rows_orders_real_attention_scores() {
    let scores = files::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("data/attention_scores.npy")).unwrap();
    assert_argsorts(scores.as_slice(), *scores.shape().last().unwrap());
}

#[test]
fn argsort_rows_refuses_a_row_that_is_too_long() {
    let refusal = Device::simulator().launch(argsort_rows, (&[0.0; 4097], &mut [0; 4097], 1, 4097)).unwrap_err();
    assert!(matches!(refusal, Error::Refused(_)) && refusal.to_string().contains("cols <= MAX_COLS"), "{refusal}");
}

#[test]
fn vector_add_adds_with_and_without_pipelining() {
    for n in [0, 1, 7, 4096, 4097, 100_003] {
        let (x, y) = (scores(n), &scores(n + 1)[1..]);
        let expected: Vec<f32> = x.iter().zip(y).map(|(x, y)| x + y).collect();
        for (number, device) in devices().iter().enumerate() {
            for kernel in [vector_add, vector_add_pipelined] {
                let mut z = vec![f32::NAN; n];
                device.launch(kernel, (&x, y, &mut z, n)).unwrap();
                assert!(z == expected, "{n} elements on device {number}");
            }
        }
    }
}

#[test]
fn softmax_rows_is_close_to_f64_and_the_same_everywhere() {
    for cols in [1, 9, 64, 65, 1000, 4096] {
        let scores = scores(11 * cols);
        let run = |device: &Device| {
            let mut weights = vec![f32::NAN; scores.len()];
            device.launch(softmax_rows, (&scores, &mut weights, 11, cols)).unwrap();
            weights
        };
        let results: Vec<_> = devices().iter().map(run).collect();
        assert!(results.iter().all(|weights| *weights == results[0]), "rows of {cols}");
        for (row, weights) in scores.chunks(cols).zip(results[0].chunks(cols)) {
            let total: f64 = row.iter().map(|&score| f64::from(score).exp()).sum();
            for (&score, &weight) in row.iter().zip(weights) {
                let ratio = f64::from(weight) * total / f64::from(score).exp();
                assert!((ratio - 1.0).abs() < 1e-5, "{score} in a row of {cols} weighs {weight}");
            }
        }
    }
}

/// A score and its payload, which here is its position in the input.
type Record = [f32; 2];

fn merged(records: &[Record]) -> Vec<Record> {
    let mut records = records.to_vec();
    records.sort_by(|a, b| b[0].total_cmp(&a[0]));
    records
}

fn four_runs(len: usize) -> Vec<Record> {
    let mut scores = scores(4 * len);
    scores.chunks_mut(len).for_each(|run| run.sort_by(|a, b| b.total_cmp(a)));
    scores.into_iter().enumerate().map(|(position, score)| [score, position as f32]).collect()
}

/// What a suspending merge promises: these records, by descending score, with ties in any order.
fn assert_merge_of(output: &[Record], input: &[Record]) {
    assert!(output.is_sorted_by(|a, b| a[0] >= b[0]));
    let mut output = output.to_vec();
    output.sort_by(|a, b| a[1].total_cmp(&b[1]));
    assert!(output == input);
}

#[test]
fn merge_four_queues_merges_in_both_forms() {
    let queues = four_runs(16);
    for device in devices() {
        let (mut all, mut head, mut taken) = ([[0.0; 2]; 64], [[-99.0; 2]; 64], [0; 4]);
        let arguments = (queues.as_flattened(), all.as_flattened_mut(), head.as_flattened_mut(), &mut taken);
        device.launch(merge_four_queues, arguments).unwrap();
        assert_eq!(all[..], merged(&queues));
        let given: Vec<_> =
            queues.chunks(16).zip(taken).flat_map(|(run, taken)| &run[..taken as usize]).copied().collect();
        let (head, rest) = head.split_at(given.len());
        assert_merge_of(head, &given);
        assert!(!head.is_empty() && head.iter().zip(all).all(|(a, b)| a[0] == b[0]));
        assert!(rest.iter().all(|record| *record == [-99.0; 2]));
    }
}

#[test]
fn a_suspending_merge_stops_when_a_queue_runs_out() {
    let queues: Vec<f32> = (0..64).flat_map(|position| [-((position % 16 * 4 + position / 16) as f32), 0.0]).collect();
    for via in [Via::Ir, Via::Cpp] {
        let mut taken = [0; 4];
        let arguments = (&queues, &mut [0.0; 128], &mut [0.0; 128], &mut taken);
        Device::simulator().via(via).launch(merge_four_queues, arguments).unwrap();
        assert_eq!(taken, [16, 15, 15, 15]);
    }
}

#[test]
fn streaming_merge_keeps_every_record_in_order() {
    for len in [1, 5, 1024, 1025, 3000] {
        let runs = four_runs(len);
        for device in devices() {
            let mut output = vec![[0.0; 2]; 4 * len];
            device.launch(streaming_merge, (runs.as_flattened(), output.as_flattened_mut(), len)).unwrap();
            assert_merge_of(&output, &runs);
        }
    }
}
