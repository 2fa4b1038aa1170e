//! Branches, loops, jumps and the order of evaluation.

use asc_kernel::prelude::*;

use crate::harness::{SMALL, devices, edges};

const LIMIT: i32 = 7;

same_as_rust! {
    branches(a: i32, b: i32) in SMALL;
    [
        if a < b { a } else if a == b { 100 } else { b * 2 },
        if b != 0 { a / b } else { -1 },
        { let (x, y) = if a > 0 { (a, b) } else { (b, a) }; x * 100 + y },
        { let mut x = 1; if a > 0 { x = 2; } else if b > 0 { x += 5; } x },
        { let mut x = 1; if a > 0 { x = 2; } else { x = x * 3; } if b > 0 { x = 2; } x },
        { let mut x = a; if b > 0 { let mut x = x; x += 1; } x },
        match a { 0 => 10, 1 | 2 => 20, -7..=-1 => 30, LIMIT => 40, n @ 3..12 if n > b => n, other => other * b },
        match (a > 0, b) { (true, 0) => 1, (false, 1..) => 2, (_, n) if n % 2 == 0 => 3, (flag, _) => flag as i32 },
        match a as u8 { 0..=127 => 1, 128..=255 => 2 },
        match a { mut n if b > 0 => { n += 1; n } _ => 0 },
        matches!(a, 1..=3 | 12 if b > 1),
        b != 0 && a / b > 1,
        b == 0 || a % b == 0,
        { let mut n = 0; let r = (a > 0 && bump(&mut n) > 0) || (b > 0 && bump(&mut n) > 5); n * 2 + r as i32 },
        { let mut n = a; let r = bump(&mut n) > 2 || bump(&mut n) > 2 || bump(&mut n) > 2; n * 2 + r as i32 },
        { let mut n = 0; match a { 1 if bump(&mut n) > 5 => 0, _ if bump(&mut n) > b => n, _ => -n } },
        'found: { if a > 3 { break 'found 1; } if b > 3 { if a > 0 { break 'found 2; } } 3 },
        classify(a, b) + 1000,
        first_multiple(a, b),
        { let mut x = a; add_unless_negative(&mut x, b); x },
        { let mut x = a; leave_at_compile_time::<true>(&mut x); leave_at_compile_time::<false>(&mut x); x },
    ]
    fn bump(x: &mut i32) -> i32 { *x += 1; *x }
    fn classify(a: i32, b: i32) -> i32 {
        if a < 0 { return -1; }
        let c = if b == 0 { return 0 } else { a / b };
        match c { 0 => return 5, 1 => {} _ if a > 10 => return 6, _ => {} }
        if a == 1 { return 7; }
        if a == 2 { return 8; }
        c
    }
    fn first_multiple(a: i32, b: i32) -> i32 {
        for i in 1..5 { for j in 1..5 { if i * j == a + b { return i * 10 + j; } } }
        let mut n = a;
        loop { if n > b { return n; } n += 3; }
    }
    fn add_unless_negative(x: &mut i32, b: i32) { *x += 1; if b < 0 { return; } *x += b; }
    fn leave_at_compile_time<const EARLY: bool>(x: &mut i32) { *x *= 2; if EARLY { return; } *x = *x + 100; }
}

same_as_rust! {
    loops(a: i32, b: i32) in SMALL;
    [
        { let mut sum = 0; for i in 0..64 { if i == 7 { break; } if i % 2 == 1 { continue; } sum += i; } sum },
        { let mut h = 0; for i in a..b { mix(&mut h, i); } h },
        { let mut h = 0; for i in a..=b { mix(&mut h, i); } h },
        { let mut h = 0; for i in (a..b).rev() { mix(&mut h, i); } h },
        { let mut h = 0; for i in (a..=b).rev().step_by(3) { mix(&mut h, i); } h },
        { let mut h = 0; for i in (a..b).step_by(3).rev() { mix(&mut h, i); } h },
        { let mut h = 0; for i in (a..40).step_by((b + 8) as usize) { mix(&mut h, i); } h },
        { let mut h = 0; for i in (a..b).step_by(2).step_by(3) { mix(&mut h, i); } h },
        { let mut h = 0; for (n, i) in (a..b).enumerate().rev() { mix(&mut h, n as i32 * i); } h },
        { let mut h = 0; for x in [a, b, 5] { mix(&mut h, x); } h },
        { let mut h = 0; for mut i in a..b { i *= 2; mix(&mut h, i); } h },
        { let (mut end, mut n) = (b, 0); for _ in a..end { end -= 1; n += 1; } n * 100 + end },
        { let (mut n, mut count) = (a, 0); while n < b { n += 2; count += 1; } count },
        { let mut n = a; while { n += 1; n < b } { if n % 2 == 0 { continue; } n += 2; } n },
        { let mut n = a; while false { n = 0; } n },
        { let mut n = a; loop { n += 5; if n > b { break n * 2; } } },
        { let (mut x, mut y) = (0, 1); for _ in 0..a { (x, y) = (y, x + y); } x },
        { let (mut last, mut h) = (0, 0); for i in a..b { let old = last; last = i; mix(&mut h, old); } h },
        { let mut x = 5; for i in a..b { if i == 3 { x = 5; } else { x = i; } } x },
        { let mut h = 0; for i in 0..a { if b != 0 { mix(&mut h, 100 / b + i); } } h },
        { let mut h = 0; for _ in 0..b { mix(&mut h, a / b); } h },
        {
            let mut h = 0;
            'rows: for i in 0..a {
                'cols: for j in 0..5 {
                    for k in 0..3 {
                        if j + k == b { continue 'rows; }
                        if i + j + k == 9 { break 'rows; }
                        if k == i { continue 'cols; }
                        mix(&mut h, k);
                    }
                    mix(&mut h, j);
                }
                mix(&mut h, i);
            }
            h
        },
        { let mut n = 0; 'outer: loop { loop { n += 1; if n > a { break 'outer n; } if n > b { break; } } n += 10; } },
        {
            let mut h = 0;
            for i in 0..a { 'step: { if i == b { break 'step; } if i == 5 { break 'step; } h += i; } h *= -1; }
            h
        },
        { let mut h = 0; for i in 0..1 { if a > b { continue; } h = 3; if a == 0 { break; } h += i + 1; } h },
        {
            let mut h = 0;
            for i in (0..6).unrolled() { if i == a { break; } if i == b || i == 4 { continue; } mix(&mut h, i); }
            h
        }
            => {
                let mut h = 0;
                for i in 0..6 { if i == a { break; } if i == b || i == 4 { continue; } mix(&mut h, i); }
                h
            },
    ]
    fn mix(hash: &mut i32, value: i32) { *hash = hash.wrapping_mul(31).wrapping_add(value + 100); }
}

same_as_rust! {
    counters_at_their_limits(a: u8, b: i8) in edges();
    [
        { let mut n = 0; for i in a..=255 { n += i as i32; } n },
        { let mut n = 0; for i in (a..255).step_by(100) { n += i as i32; } n },
        { let mut n = 0; for i in (0..=a).rev() { n = n % 1000 * 3 + i as i32; } n },
        { let mut n = 0; for i in (b..127).step_by(127) { n += i as i32 + 1000; } n },
        { let mut n = 0; for i in (b..127).step_by(200) { n += i as i32 + 1000; } n },
        { let mut n = 0; for i in (-128..=b).step_by(50).rev() { n = n * 3 + i as i32; } n },
        { let mut n = 0; for i in (i64::MAX - a as i64..i64::MAX).step_by(90) { n ^= i; } n },
        { let mut n = 0; for i in u64::MAX - a as u64..=u64::MAX { n ^= i; } n },
        { let mut n = 0; for i in (a as usize..usize::MAX).step_by((usize::MAX / 2) - a as usize) { n ^= i; } n },
    ]
}

same_as_rust! {
    order_of_evaluation(a: i32, b: i32) in SMALL;
    [
        { let mut x = a; x.min(bump(&mut x)) },
        { let mut x = a; x * 100 + bump(&mut x) * 10 + x },
        { let mut x = a; x + if b > 0 { x = 50; 1 } else { 2 } + x },
        { let mut x = a; x += bump(&mut x); x },
        { let mut x = a; digits(bump(&mut x), x, bump(&mut x)) },
        { let mut x = a; let t = (x, bump(&mut x), x); digits(t.0, t.1, t.2) },
        { let mut x = a; (x < bump(&mut x)) as i32 },
        { let (mut x, mut v) = (0, [0; 4]); v[bump(&mut x) as usize] = bump(&mut x); digits(v[1], v[2], v[3]) },
        { let (mut x, mut v) = (0, [a; 4]); v[bump(&mut x) as usize] -= bump(&mut x); digits(v[1], v[2], v[3]) },
        { let mut v = [a, b]; v[{ v[1] = 9; 1 }] },
        { let mut v = [a, b]; v[(a & 1) as usize].max(bump(&mut v[(b & 1) as usize])) * 100 + v[0] },
        { let mut x = a; let p = Pair { second: bump(&mut x), first: bump(&mut x) }; p.first * 100 + p.second },
        { let (mut x, mut y) = (a, b); if a > b { std::mem::swap(&mut x, &mut y); } x * 100 + y },
        { let (mut x, mut y) = (a, b); for _ in 0..a { std::mem::swap(&mut x, &mut y); x += 1; } x * 100 + y },
        {
            let mut x = a;
            let old = if b > 0 { std::mem::replace(&mut x, 9) } else { std::mem::take(&mut x) };
            old * 100 + x
        },
        { let mut x = a; if b > 0 { bump(&mut x); } x },
        { let (mut x, mut y) = (a, b); order(&mut x, &mut y); x * 100 + y },
        { let mut p = Pair { first: a, second: b }; order(&mut p.first, &mut p.second); p.sum() + p.first * 100 },
        { let mut p = Pair { first: a, second: b }; p.grow(p.sum()); p.grow(if a > 0 { p.sum() } else { 1 }); p.first },
        { let mut p = Pair { first: a, second: b }; for _ in 0..a.min(5) { p.double(); } p.first },
        { let mut p = Pair { first: a, second: b }; p.grow(1); Pair::plus(&p, p.sum()) },
    ]
    #[derive(Clone, Copy)]
    struct Pair { first: i32, second: i32 }
    impl Pair {
        fn sum(&self) -> i32 { self.first + self.second }
        fn plus(&self, more: i32) -> i32 { self.first + more }
        fn grow(&mut self, by: i32) { if by > 0 { self.first += by; } }
        fn double(&mut self) { self.grow(self.sum()); }
    }
    fn bump(x: &mut i32) -> i32 { *x += 1; *x }
    fn digits(a: i32, b: i32, c: i32) -> i32 { a * 10000 + b * 100 + c }
    fn order(x: &mut i32, y: &mut i32) { if *x > *y { std::mem::swap(x, y); bump(x); } }
}

#[test]
fn return_leaves_the_kernel_from_inside_loops() {
    #[kernel(blocks = 1)]
    fn count_until(#[shape(9)] seen: InOut<u32>, stop: usize) {
        for i in 0..3 {
            for j in 0..3 {
                if 3 * i + j == stop {
                    return;
                }
                seen[3 * i + j] += 1;
            }
        }
    }
    for device in devices() {
        for stop in [0, 4, 9] {
            let mut seen = [0; 9];
            device.launch(count_until, (&mut seen, stop)).unwrap();
            assert_eq!(seen, std::array::from_fn(|position| u32::from(position < stop)));
        }
    }
}

#[test]
fn variables_of_one_name_from_different_macros_stay_apart() {
    macro_rules! define {
        ($theirs:ident) => {
            #[kernel(blocks = 1)]
            fn count(#[shape(2)] out: Output<u32>, n: u32) {
                let mut $theirs = 0;
                let mut total = 100;
                for _ in 0..n {
                    $theirs += 1;
                    total += 2;
                }
                (out[0], out[1]) = ($theirs, total);
            }
        };
    }
    define!(total);
    let mut out = [0; 2];
    devices()[0].launch(count, (&mut out, 3)).unwrap();
    assert_eq!(out, [3, 106]);
}

same_as_rust! {
    jumps_in_odd_places(a: i32, b: i32) in SMALL;
    [
        { let mut h = 0; for i in 0..5 { h = h * 3 + if i == a { continue } else if i == b { break } else { i }; } h },
        { let mut h = 0; for i in 0..5 { let _ = i != a || { h += 100; continue }; h += 1; } h },
        { let mut h = 0; for i in 0..5 { add(&mut h, if i == a { break } else { i }); } h },
        { let mut h = 0; 'w: while if h == a { break 'w } else { h < b } { h += 1; } h },
        { let mut h = 0; 'o: for i in 0..3 { for j in 0..if i == a { continue 'o } else { 2 } { h += j + i; } } h },
        { let mut h = 0; for i in 0..4 { match i { _ if i == a && { continue } => h = -1, _ => h += i } } h },
        { let mut h = 1; let v = 'v: { h += 1; if a > 0 { h *= 2; break 'v h; } h += 10; h + 1 }; v * 100 + h },
        { let mut h = 1; 'v: { if LIMIT > 0 { break 'v; } h = 50; } h + a },
        { let mut h = a; loop { if LIMIT > 0 { h += 1; break; } h = 50; } h },
        { let mut h = a; for _ in 0..b { if LIMIT > 0 { continue; } h = 50; } h },
        { let mut h = a; if b > 0 { 'v: { if LIMIT > 0 { h = 3; break 'v; } h = 50; } } h },
        {
            let mut h = 0;
            let t = loop { h += 1; if h > a { break (h, [b, h]); } if h > b { break (0, [1, 2]); } };
            t.0 + t.1[1]
        },
        { let mut h = 0; for i in 0..3 { let mut k = 5; if i == a { k = 1; } h = h * 7 + k; } h },
        { let mut h = 0; for i in 0..3 { let mut v = [0; 3]; v[i] = a; h = h * 7 + v[1]; } h },
        { let mut h = 0; for i in 0..3 { h = h * 7 + search(i + a, b); } h },
        { let mut h = a; let before = h; while h < b { h += 4; } before * 100 + h },
        { let (mut x, mut y) = (a, a); for _ in 0..b { y = x; x += 1; } x * 100 + y },
        {
            let (mut x, mut y) = (a, b);
            for _ in 0..3 { let sum = x + y; x = y; if sum > 9 { break; } y = sum; }
            x * 100 + y
        },
    ]
    fn add(x: &mut i32, y: i32) { *x += y; }
    fn search(mut n: i32, b: i32) -> i32 {
        if n == 0 { return 9; }
        while n < 9 { if n == b { return 1; } if n % 4 == 3 { break; } n += 1; }
        if n == 3 { return 2; }
        n
    }
}

same_as_rust! {
    guards_on_alternatives(a: i32, b: i32) in SMALL;
    [
        { let mut asked = 0; match a { 1 | 1..=2 if { asked += 1; asked == b } => asked += 100, _ => {} } asked },
        { let mut asked = 0; match (a, b) { (0..=3 | 2, 1 | _) if { asked += 1; false } => {} _ => {} } asked },
        { let mut asked = 0; match a { n @ (2 | (0..=4 | 2)) if is_third(&mut asked, n) => asked += 100, _ => {} } asked },
        { let mut asked = 0; let is_met = matches!(a, _ | _ if is_third(&mut asked, b)); asked + 100 * is_met as i32 },
    ]
    fn is_third(asked: &mut i32, step: i32) -> bool {
        *asked += step;
        *asked == 3 * step
    }
}
