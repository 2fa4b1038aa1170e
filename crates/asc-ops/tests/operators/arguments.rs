//! What the operators ask of their callers' numbers and addresses.

use asc_ops::Order;
use asc_runtime::{Device, LineRule, Role, Tensor};

/// A caller's tensors are `Input`s and `InOut`s. The rest have allocations, and so cache lines, of their own.
#[test]
fn a_callers_views_may_start_anywhere() {
    let kernels = asc_kernel::definitions("asc_ops");
    assert!(kernels.len() > 50);
    for definition in kernels {
        let program = Device::simulator().load(definition).unwrap();
        let is_callers = |position: usize| matches!(program.kernel().params[position].role, Role::Input | Role::InOut);
        let binds_caller = |rule: &&LineRule| match **rule {
            LineRule::Starts(tensor) => is_callers(tensor),
            LineRule::Apart(first, second) => is_callers(first) && is_callers(second),
        };
        assert_eq!(program.line_rules().unwrap().iter().find(binds_caller), None, "{}", definition.name);
    }
}

#[test]
fn no_operator_is_planned_for_no_cores() {
    let (device, x) = (Device::simulator().cores(0), Tensor::vector(&[1; 5000]));
    let refusals = [
        asc_ops::topk(&device, &x, 3, 0, Order::Descending).err(),
        asc_ops::unique(&device, &x).err(),
        asc_ops::route(&device, &x, 0..4).err(),
        asc_ops::top_k_top_p(&device, &Tensor::vector(&[1f32; 5000]), None, None).err(),
    ];
    assert!(refusals.into_iter().all(|refusal| refusal.unwrap().to_string().contains("cores must be from 1")));
}

#[test]
fn one_p_for_all_rows_is_a_probability() {
    assert_eq!([0.0, 0.5, 1.0].map(|p| asc_ops::probability(p).unwrap()), [0.0, 0.5, 1.0]);
    for p in [90.0, 1.0 + 1e-12, -1e-300, f64::NAN, f64::INFINITY] {
        assert!(matches!(asc_ops::probability(p), Err(asc_ops::Error::P(_))), "{p}");
    }
}
