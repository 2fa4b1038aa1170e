//! Against a stable sort, on records that are fit to be keys and on ones that are unfit in a single place.

use fastrand::Rng;

use super::*;
use crate::simd::supported_levels;

const ORDINARY: [f32; 8] = [0.0, 1.0, -1.0, 1e-42, -1e-42, f32::MAX, f32::INFINITY, f32::NEG_INFINITY];
const AWKWARD: [u32; 6] = [0x8000_0000, 0x7F80_0001, 0x7FFF_FFFF, 0xFF80_0001, 0xFFC0_0000, 0xFFFF_FFFF];

/// Scores and payloads.
fn records(rng: &mut Rng, len: usize) -> Vec<[u32; 2]> {
    let (tie_odds, middle, step) = (1 << rng.u32(..8), rng.f32() * 1.5, rng.u32(1..4));
    let mut payload = *rng.choice(&[0, 0, 0, 77, 77, 0x7F7F_FF00, 0x7FFF_FF00]).unwrap();
    let mut record = |_| {
        let score = if rng.u8(..tie_odds) == 0 { ORDINARY[rng.usize(..8)] } else { rng.f32() - middle };
        payload += rng.u32(..=step);
        [score.to_bits(), payload]
    };
    let mut records: Vec<_> = (0..len).map(&mut record).collect();
    let (place, other) = (rng.usize(..len), rng.usize(..len));
    match rng.u8(..5) {
        0 => records[place][0] = AWKWARD[rng.usize(..6)],
        1 => records[place] = [records[other][0], rng.u32(..) >> rng.u32(..32)],
        2 => records[place..].iter_mut().for_each(|record| record[1] = record[1].wrapping_sub(100)),
        _ => {}
    }
    records
}

/// NaN first, and the zeros tie.
fn sort(records: &mut [[u32; 2]]) {
    records.sort_by(|a, b| {
        let (a, b) = (f32::from_bits(a[0]), f32::from_bits(b[0]));
        b.partial_cmp(&a).unwrap_or(b.is_nan().cmp(&a.is_nan()))
    });
}

fn units() -> impl Iterator<Item = SortUnit> {
    supported_levels().into_iter().map(|level| SortUnit { level, score_bytes: 4, ordering: Ordering::default() })
}

#[test]
fn groups_are_sorted_stably_and_nothing_else_is_written() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let groups = rng.usize(1..20);
        let mut records = records(&mut rng, 32 * groups);
        let mut before = vec![7; 4096];
        records.iter().enumerate().for_each(|(lane, record)| [before[lane], before[1024 + lane]] = *record);
        records.chunks_mut(32).for_each(sort);
        let mut expected = before.clone();
        expected[2056..][..64 * groups].copy_from_slice(records.as_flattened());
        for unit in units() {
            let mut ub = before.clone();
            unit.sort_groups(bytemuck::cast_slice_mut(&mut ub), 4 * 2056, 0, 4 * 1024, groups);
            assert!(ub == expected, "{:?}", unit.level);
        }
    }
}

#[test]
fn queues_are_merged_stably_or_found_unsorted() {
    let (mut rng, mut scratch, mut ub) = (Rng::with_seed(2), Vec::new(), Box::new([0; UB_WORDS]));
    for _ in 0..6000 {
        let longest = 1 << rng.u32(1..9);
        let lens: Vec<_> =
            (0..rng.usize(2..=4)).map(|_| if rng.bool() { longest } else { rng.usize(1..=longest) }).collect();
        let mut records = records(&mut rng, lens.iter().sum());
        let (mut before, mut queues, mut start) = (vec![[7; 2]; 3000], Vec::new(), 0);
        for (index, &len) in lens.iter().enumerate() {
            sort(&mut records[start..start + len]);
            before[300 * index..][..len].copy_from_slice(&records[start..start + len]);
            queues.push(Queue { address: 8 * 300 * index, len });
            start += len;
        }
        let mut outcome = Ok(std::array::from_fn(|queue| lens.get(queue).copied().unwrap_or(0)));
        let (queue, record) = (rng.usize(..lens.len()), rng.usize(..longest));
        let pair = &mut before[300 * queue + record..][..2];
        if rng.u8(..4) == 0 && record + 1 < lens[queue] && f32::from_bits(pair[0][0]) > f32::from_bits(pair[1][0]) {
            pair.swap(0, 1);
            outcome = Err((queue, record));
        }
        let mut expected = before.clone();
        if outcome.is_ok() {
            sort(&mut records);
            expected[1500..][..records.len()].copy_from_slice(&records);
        }
        let merge =
            Merge { dst: 8 * 1500, queues: &queues, later_queue_wins: false, stops_early: None, notes_sources: false };
        for unit in units() {
            ub[..3000].copy_from_slice(&bytemuck::pod_collect_to_vec(&before));
            assert_eq!(unit.merge(&mut ub, &mut scratch, &merge), outcome);
            assert!(bytemuck::cast_slice::<_, [u32; 2]>(&ub[..3000]) == expected, "{:?} {lens:?}", unit.level);
        }
    }
}
