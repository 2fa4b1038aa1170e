//! `route`, against the standard library's stable sort.

use asc_ops::Routing;
use asc_runtime::{Device, Dtype, Scalar, Tensor, Via};
use fastrand::Rng;

use crate::properties::{any_device, edge_length, thinned};
use crate::reference::tensor;

fn reference(ids: &[i64], shape: &[usize], experts: std::ops::Range<i32>) -> Routing {
    let place =
        |id: i64| i32::try_from(id).ok().filter(|id| experts.contains(id)).map(|id| (id - experts.start) as usize);
    let mut order: Vec<i64> = (0..ids.len() as i64).filter(|&slot| place(ids[slot as usize]).is_some()).collect();
    order.sort_by_key(|&slot| ids[slot as usize]);
    let (mut inverse, mut counts) = (vec![-1; ids.len()], vec![0i64; experts.len()]);
    (0i64..).zip(&order).for_each(|(at, &slot)| inverse[slot as usize] = at);
    ids.iter().filter_map(|&id| place(id)).for_each(|expert| counts[expert] += 1);
    order.resize(ids.len(), -1);
    Routing { order: Tensor::vector(&order), inverse: Tensor::new(shape, &inverse), counts: Tensor::vector(&counts) }
}

fn check(via: Via, cases: u64) {
    for seed in thinned(0..cases) {
        let rng = &mut Rng::with_seed(seed);
        let dtype = if rng.bool() { Dtype::I32 } else { Dtype::I64 };
        let len = if seed % 50 == 0 { 0 } else { edge_length(rng, 65536) + rng.usize(..2) * 160 };
        let (first, count) =
            (rng.choice([0, 0, 7, 1 << 28]).unwrap(), rng.choice([1, 8, 256, 1016, 1021, 1023, 1024, 10240]).unwrap());
        let (strays, skew, (least, most)) = (rng.choice([0.0, 0.01, 0.9]).unwrap(), rng.i32(1..6), dtype.limits());
        let draw = |_| match rng.f64() < strays {
            true => rng.choice([-1, first - 1, first + count, least as i64, most as i64]).unwrap(),
            false => first + (rng.f64().powi(skew) * count as f64) as i64,
        };
        let (ids, experts) = (Vec::from_iter((0..len).map(draw)), first as i32..(first + count) as i32);
        let shape = if len % 8 == 0 { vec![len / 8, 8] } else { vec![len] };
        let given = tensor(dtype, &shape, ids.iter().map(|&id| Scalar::from_int(dtype, id.into())));
        let case = format!("seed {seed}: {dtype} {shape:?} {experts:?}");
        let routed = asc_ops::route(&any_device(rng, via), &given, experts.clone()).expect(&case);
        assert!(routed == reference(&ids, &shape, experts), "{case}");
    }
}

#[test]
fn routing_matches_a_stable_sort() {
    check(Via::Ir, 200);
    check(Via::Cpp, 16);
}

#[test]
fn other_dtypes_and_empty_ranges_are_refused() {
    let refusal = |ids: Tensor, experts| asc_ops::route(&Device::simulator(), &ids, experts).unwrap_err().to_string();
    assert_eq!(refusal(Tensor::vector(&[1f32]), 0..4), "expert ids must be int32 or int64, not float32");
    assert!(refusal(Tensor::vector(&[1]), 4..4).contains("but are 4..4"));
    assert!(refusal(Tensor::vector(&[1]), 0..10241).contains("1 to 10240 ids"));
    assert!(refusal(Tensor::vector(&[1]), -1..4).contains("but are -1..4"));
}
