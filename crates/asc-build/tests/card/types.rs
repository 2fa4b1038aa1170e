//! `f64` and `bf16`, whose C++ types the stand-in compiler refuses where the vendor's would.

use asc_kernel::prelude::*;
use asc_ops::Order;
use asc_runtime::{Device, Tensor};

use crate::Turn;

#[test]
fn f64_scalars_keep_their_bits() {
    #[kernel(blocks = 1)]
    fn shuffle(#[shape(2)] x: Input<f64>, #[shape(5)] y: Output<f64>, given: f64, at: usize) {
        let mut kept = [x[0], given, -0.1f64];
        kept[at] = Tile::load(x, 4)[1];
        for i in 0..3 {
            y[i] = kept[i];
        }
        y[3] = if at == 0 { given } else { x[0] };
        y[4] = f64::from_bits(given.to_bits() ^ (1 << 63));
    }
    let (_turn, nan) = (Turn::take(), f64::from_bits(0x7FF0_0000_0000_0123));
    for device in [Device::npu(0).unwrap(), Device::simulator().via(asc_runtime::Via::Cpp)] {
        let mut y = [0.0; 5];
        device.launch(shuffle, (&[7.0, nan], &mut y, 1e-310, 0)).unwrap();
        assert_eq!(y.map(f64::to_bits), [nan, 1e-310, -0.1, 1e-310, -1e-310].map(f64::to_bits));
    }
}

#[test]
fn bf16_scalars_reach_and_leave_instructions() {
    #[kernel(blocks = 1)]
    fn shuffle(#[shape(2)] x: Input<bf16>, #[shape(5)] y: Output<bf16>, given: bf16, at: usize) {
        let (kept, tile) = ([x[0], given], Tile::filled(given, 16));
        tile[1] = kept[at];
        tile[2] = (Tile::load(x, 16)[1] as f32 * 3.0) as bf16;
        tile[3] = -1.5f32 as bf16;
        tile[4] = if at == 0 { x[1] } else { given };
        y.store(tile.with_len(5));
    }
    let _turn = Turn::take();
    for device in [Device::npu(0).unwrap(), Device::simulator().via(asc_runtime::Via::Cpp)] {
        let mut y = [bf16::ZERO; 5];
        device.launch(shuffle, (&[7.0, 0.25].map(bf16::from_f32), &mut y, bf16::from_f32(-300.0), 0)).unwrap();
        assert_eq!(y.map(bf16::to_f32), [-300.0, 7.0, 0.75, -1.5, 0.25]);
    }
}

#[test]
fn an_operator_sorts_both() {
    let (_turn, device) = (Turn::take(), Device::npu(0).unwrap());
    for x in [Tensor::vector(&[2.0, -1.0, 0.5]), Tensor::vector(&[2.0, -1.0, 0.5].map(bf16::from_f32))] {
        assert_eq!(asc_ops::argsort(&device, &x, -1, Order::Ascending).unwrap().as_slice::<i64>(), [1, 2, 0]);
    }
}
