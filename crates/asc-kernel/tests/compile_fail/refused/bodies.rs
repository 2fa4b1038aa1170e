#![allow(unused)]

use asc_kernel::prelude::*;

#[device]
fn bindings(n: u32) {
    let later;
    let 1 = n else { return };
    let ref borrowed = n;
    let LOUD = n;
    #[cfg(any())]
    let removed = n;
}

#[device]
fn expressions(n: u32) {
    "text";
    |x: u32| x;
    if let 1 = n {}
    n?;
    unsafe {}
    (#[cfg(any())] n, n);
    [bindings][0](n);
    break;
}

#[device]
fn places(mut n: u32, pairs: [(u32, u32); 2], exclusive: &mut u32) {
    &mut n;
    exclusive;
    pairs[0].0 = 1;
    std::mem::take(&mut pairs[0]);
    n + 1 = 2;
}

#[device]
fn matches(n: u32) {
    match n {}
    match n {
        #[cfg(any())]
        1 => {}
        _ => {}
    }
    match (n, n) {
        (x, 0) | (0, x) => {}
        (..) => {}
    }
}

#[device]
fn macros(n: u32) {
    vec![n];
    print!(n);
    print!("{");
    print!("{} {}", n);
    print!("{n:x}");
    print!("", n);
    assert!();
    require!(n > 1, "why");
}

fn main() {}
