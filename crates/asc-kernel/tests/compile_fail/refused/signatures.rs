use asc_kernel::prelude::*;

#[kernel(threads = 4)]
fn unknown_option() {}

#[kernel]
fn returns() -> u32 {}

#[kernel]
async fn asynchronous() {}

#[kernel]
fn no_instances<T: Element>() {}

#[kernel(floats = <f32>, snapshot(halves))]
fn unknown_instance<T: Element>() {}

#[kernel]
fn method(self) {}

#[kernel]
fn nameless((a, b): (u32, u32)) {}

#[kernel]
fn shapeless(x: Input<f32>) {}

#[kernel]
fn shaped_scalar(#[shape(1)] n: usize) {}

#[kernel]
fn partial_input(#[shape(1)] #[partial] x: Input<f32>) {}

#[kernel]
fn removed_parameter(#[cfg(any())] n: usize) {}

#[kernel]
fn unknown_order(#[shape(1)] #[sample(ascending)] x: Input<f32>) {}

#[kernel(sample(m = 1))]
fn unknown_sample(n: usize) {}

#[kernel(sample())]
fn short_sample(n: usize) {}

#[kernel]
fn jumping_contract(#[shape(panic!())] _x: Input<f32>) {}

#[device(inline)]
fn with_option() {}

#[device]
enum Choice {}

#[device]
const fn constant() {}

#[device]
trait Boxed {
    fn take(self: Box<Self>);
}

fn main() {
    require!(true);
}
