//! Tuples, structs, traits, generics, arrays and views.

use asc_kernel::prelude::*;

use crate::harness::{SMALL, devices};

const PRIMES: [i32; 5] = [2, 3, 5, 7, 11];
const GRID: [[i32; 2]; 2] = [[1, 2], [3, 4]];

same_as_rust! {
    structs_and_generics(a: i32, b: i32) in SMALL;
    [
        { let mut t = (a, (b, true)); if a > b { t.1.0 += 5; t.1.1 = false; } t.0 + t.1.0 * 10 + t.1.1 as i32 },
        { let (mut x, mut y) = (0, 0); [x, y] = [a, b]; (x, _) = (y, x); x - y * 3 },
        { let Rect { width, height: mut h } = Rect::square(a); h += b; width * h },
        Rect { width: b, ..Rect::square(a) }.area(),
        { let mut r = Rect::square(2); for i in 0..a { if i > b { r.widen(i); } } r.area() },
        { let r = if a > b { Rect::square(a) } else { Rect { width: 1, height: b } }; r.flipped().width },
        (Rect::square(a) + Rect::square(b)).area(),
        total(Rect::square(a), Line(b)),
        { let (x, y) = swapped_if(a > 0, (a, 1u8), (b, 2u8)); x.0 * y.1 as i32 },
        dot([a, b, 3], [b, 2, a]),
        {
            let mut s = Stack::<3> { items: [0; 3], len: 0 };
            for i in a..b { s.push(i); }
            s.items[2] * 10 + s.len as i32
        },
        power(a, 5),
        { let r = Rect::square(a); let shared = &r; width_of(shared) + b },
    ]
    #[derive(Clone, Copy)]
    struct Rect { width: i32, height: i32 }
    #[derive(Clone, Copy)]
    struct Line(i32);
    #[derive(Clone, Copy)]
    struct Stack<const N: usize> { items: [i32; N], len: usize }
    trait Shape: Copy {
        const SIDES: i32;
        fn area(self) -> i32;
        fn score(self) -> i32 where Self: Value { self.area() + Self::SIDES }
    }
    impl Shape for Rect { const SIDES: i32 = 4; fn area(self) -> i32 { self.width * self.height } }
    impl Shape for Line { const SIDES: i32 = 1; fn area(self) -> i32 { self.0 } }
    impl Rect {
        fn square(side: i32) -> Self { Self { width: side, height: side } }
        fn widen(&mut self, by: i32) { self.width += by; }
        fn flipped(mut self) -> Self {
            if self.width < self.height { (self.width, self.height) = (self.height, self.width); }
            self
        }
    }
    impl std::ops::Add for Rect {
        type Output = Self;
        fn add(self, other: Self) -> Self { Self { width: self.width + other.width, ..self } }
    }
    impl<const N: usize> Stack<N> {
        fn push(&mut self, item: i32) { if self.len == N { return; } self.items[self.len] = item; self.len += 1; }
    }
    fn total<A: Shape + Value>(a: A, b: impl Shape + Value) -> i32 { a.score() * 100 + b.score() }
    fn swapped_if<T: Value>(swap: bool, a: T, b: T) -> (T, T) { if swap { (b, a) } else { (a, b) } }
    fn dot<const N: usize>(a: [i32; N], b: [i32; N]) -> i32 {
        let mut sum = 0;
        for i in 0..N { sum += a[i] * b[i]; }
        sum
    }
    fn power(base: i32, exponent: u32) -> i32 { if exponent == 0 { return 1; } base * power(base, exponent - 1) }
    fn width_of(rect: &Rect) -> i32 { rect.width }
}

same_as_rust! {
    arrays(a: u8, b: u8) in SMALL;
    [
        PRIMES[a as usize % 5],
        GRID[a as usize % 2][b as usize % 2],
        { let mut v = [1, 2, 3]; v[a as usize % 3] = 9; v[b as usize % 3] * 10 + v[0] },
        { let mut v = [1, 2, 3]; let old = v; v[a as usize % 3] = 9; old[b as usize % 3] * 10 + v[1] },
        { let mut v = [1, 2, 3]; let old = v[a as usize % 3]; v[b as usize % 3] = 9; old * 10 + v[2] },
        { let mut v = [5]; v[a as usize / 256] += 1; v[0] },
        { let mut v = [1, 2, 3]; for _ in 0..a % 5 { v = [v[1], v[2], v[0]]; } v[b as usize % 3] },
        {
            let mut g = [[0; 3]; 2];
            g[a as usize % 2][b as usize % 3] = 7;
            g[1][0] += 1;
            g[1][b as usize % 2] + g[0][2] * 10
        },
        { let mut g = GRID; g[a as usize % 2] = [8, 9]; g[b as usize % 2][1] },
        {
            let mut v = [(0, [1u8, 2]); 3];
            v[a as usize % 3].1[b as usize % 2] = 7;
            v[a as usize % 2].0 += 20;
            v[1].1[0] + v[0].0
        },
        { let mut g = GRID; set(&mut g[a as usize % 2], b as usize % 2); g[0][0] + g[1][1] * 100 },
        { let mut t = ([1, 2], [3, 4]); set(&mut t.1, b as usize % 2); if a > 2 { t.0 = t.1; } t.0[0] + t.1[1] * 100 },
        { let mut counts = [0; 4]; for i in 0..a { counts[(i ^ b) as usize % 4] += 1; } counts[1] * 100 + counts[3] },
        { let mut v = [a, b, 3, 200]; sort(&mut v); v[1] as i32 * 256 + v[2] as i32 },
        { let mut v = [1, 2, 3]; let mut sum = 0; for x in v { v[2] = a as i32; sum += x; } sum + v[2] },
        { let mut flags = [false; 3]; flags[a as usize % 3] = true; flags[b as usize % 3] },
        { let v = [a, b, 1]; let mut sum = 0; for i in 0..v.len() { sum += v[i] as usize; } sum },
        { let mut v = [a, b, 1]; v.swap(a as usize % 3, b as usize % 3); v[0] },
    ]
    fn set(row: &mut [i32; 2], at: usize) { row[at] = 50; }
    fn sort(v: &mut [u8; 4]) {
        for i in 1..4 { let mut j = i; while j > 0 && v[j - 1] > v[j] { (v[j - 1], v[j]) = (v[j], v[j - 1]); j -= 1; } }
    }
}

#[test]
fn tiles_are_chosen_and_swapped_at_run_time() {
    #[kernel(blocks = 1)]
    fn rotate(#[shape(3, 8)] out: Output<i32>, chosen: usize, swaps: u32) {
        let mut tiles = [Tile::filled(1, 8), Tile::filled(2, 8), Tile::filled(3, 8)];
        tiles[chosen].fill(10);
        let mut spare = Tile::filled(20, 8);
        for _ in 0..swaps {
            adds(spare, tiles[chosen], 1, 8);
            std::mem::swap(&mut tiles[chosen], &mut spare);
        }
        for (row, tile) in tiles.enumerate() {
            out.row(row).store(tile);
        }
    }
    for device in devices() {
        for (chosen, swaps) in [(0, 0), (1, 1), (2, 4)] {
            let (mut out, mut expected) = ([0; 24], [1, 2, 3]);
            device.launch(rotate, (&mut out, chosen, swaps)).unwrap();
            expected[chosen] = 10 + swaps as i32;
            assert_eq!(out, *expected.map(|value| [value; 8]).as_flattened());
        }
    }
}

#[test]
fn reinterpreting_keeps_the_bytes_and_rescales_the_length() {
    #[kernel(blocks = 1)]
    fn split(#[shape(3)] x: Input<u32>, #[shape(12)] bytes: Output<u8>, #[shape(2)] halves: Output<u16>) {
        let tile = Tile::load(x, 8);
        bytes.store(tile.reinterpret());
        halves[0] = tile.reinterpret::<u16>()[3];
        halves[1] = x[2..].reinterpret::<u16>()[1];
    }
    let x = [0x0403_0201, 0x0807_0605, 0x0C0B_0A09];
    for device in devices() {
        let (mut bytes, mut halves) = ([0; 12], [0; 2]);
        device.launch(split, (&x, &mut bytes, &mut halves)).unwrap();
        assert_eq!((&bytes[..], halves), (x.map(u32::to_le_bytes).as_flattened(), [0x0807, 0x0C0B]));
    }
}

#[test]
fn scalar_parameters_of_every_kind_arrive() {
    #[kernel(blocks = 1)]
    fn echo(#[shape(6)] out: Output<f32>, a: bool, b: i8, mut c: u32, d: i64, e: f16, f: f32) {
        c += 1;
        [out[0], out[1], out[2], out[3], out[4], out[5]] = [a as u8 as f32, b as f32, c as f32, d as f32, e as f32, f];
    }
    for device in devices() {
        let mut out = [0.0; 6];
        device.launch(echo, (&mut out, true, -2, 2, -4, f16::from_f32(0.5), -0.25)).unwrap();
        assert_eq!(out, [1.0, -2.0, 3.0, -4.0, 0.5, -0.25]);
    }
}

#[test]
fn pipelining_changes_no_result_whichever_way_an_iteration_ends() {
    #[kernel(blocks = 1)]
    fn running_sums(#[shape(6, 8)] x: Input<i32>, #[shape(6, 8)] y: InOut<i32>, skip: usize, stop: usize, quit: usize) {
        let mut sum = Tile::filled(0, 8);
        for row in (0..6).pipelined(3) {
            let tile = Tile::load(x.row(row), 8);
            if row == skip {
                continue;
            } else if row == stop {
                break;
            } else if row == quit {
                return;
            }
            sum = sum.copy_from(sum + tile);
            y.row(row).store(sum * 1);
        }
        y.row(5).store(-sum);
    }
    for device in devices() {
        for (exits, expected) in
            [((1, 9, 9), [1, 0, 2, 3, 4, -5]), ((0, 3, 9), [0, 1, 2, 0, 0, -2]), ((9, 9, 2), [1, 2, 0, 0, 0, 0])]
        {
            let mut y = [0; 48];
            device.launch(running_sums, (&[1; 48], &mut y, exits.0, exits.1, exits.2)).unwrap();
            assert_eq!(y, *expected.map(|value| [value; 8]).as_flattened());
        }
    }
}
