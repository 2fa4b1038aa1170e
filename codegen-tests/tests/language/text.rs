//! Names, comments and messages: the author's text on its way through C++.

use asc_kernel::prelude::*;
use asc_runtime::Error;

use crate::harness::devices;

#[test]
#[allow(non_snake_case, clippy::just_underscores_and_digits)]
fn any_identifier_and_comment_is_safe() {
    /// */ #error out of the comment \
    /// a trigraph ??/
    #[doc = "a return\r#error out of the line\n#error on the next\0\u{202e}"]
    #[kernel(blocks = 1)]
    fn main(#[shape(1)] int: Output<u32>, #[shape(1)] pipe: Input<u32>, int_addr: u32, r#while: u32) {
        let (class, template, mut r#return, mut new) = (pipe[0] + 1, int_addr + 2, r#while, 0);
        let (ub, rs, uint32_t, errno) = (class * 2, template * 3, class ^ template, class.min(template));
        let (größe, 长度, __x, _1, x, GetValue) = (ub + 1, rs + 1, uint32_t + 1, errno + 1, ub + rs, ub * rs);
        let half = Tile::filled(x, 8);
        for unsigned in 0..r#while {
            let (v_s, x_2, x) = (half[0] + unsigned, x + unsigned, x * unsigned);
            r#return += v_s + x_2 + x;
            new += größe + 长度 + __x + _1 + GetValue;
        }
        int[0] = r#return + new;
    }
    for device in devices() {
        let mut out = [0];
        device.launch(main, (&mut out, &[1], 1, 2)).unwrap();
        assert_eq!(out, [2 + (13 + 13) + (14 + 14 + 13) + 2 * (5 + 10 + 2 + 3 + 36)]);
    }
}

#[test]
fn print_and_assert_say_what_rust_would() {
    #[kernel(blocks = 1)]
    fn report(n: i8, big: u64) {
        print!("{n} {} {:?} ", big, n < 0);
        println!("\"); %s %n 100% \\ ??/ {{é}}\t*/");
        assert!(n != 1, "n is {n}");
        assert_eq!(n / 2, -1);
        if big == 0 {
            unreachable!();
        }
    }
    for device in devices() {
        let device = device.capture_printed();
        device.launch(report, (-3, u64::MAX)).unwrap();
        assert_eq!(device.take_printed(), format!("-3 {} true \"); %s %n 100% \\ ??/ {{é}}\t*/\n", u64::MAX));
        for (n, big, message) in [(1, 1, "n is 1"), (8, 1, "n / 2 == -1 (left: 4, right: -1)"), (-2, 0, "unreachable")]
        {
            let said = device.launch(report, (n, big)).unwrap_err().to_string() + &device.take_printed();
            assert!(said.contains(message), "{said}");
        }
    }
}

#[test]
fn require_names_the_condition_that_fails() {
    #[kernel(blocks = 1)]
    fn bounded(k: usize, n: usize) {
        require!(k <= n && n.is_multiple_of(8));
    }
    let device = devices().remove(0);
    device.launch(bounded, (8, 8)).unwrap();
    for (arguments, condition) in [((9, 8), "`k <= n`"), ((1, 9), "`n.is_multiple_of(8)`")] {
        let error = device.launch(bounded, arguments).unwrap_err();
        assert!(matches!(error, Error::Refused(_)) && error.to_string().contains(condition), "{error}");
    }
}

#[test]
fn what_panics_in_rust_stops_the_simulator() {
    #[kernel(blocks = 1)]
    fn risky(#[shape(1)] out: Output<i32>, case: u8, n: i32) {
        let mut grid = [[1, 2], [3, 4]];
        out[0] = match case {
            0 => 1 / (n - 2),
            1 => i32::MIN % (1 - n),
            2 => grid[0][n as usize],
            3 => {
                grid[0][n as usize] = 5;
                grid[1][0]
            }
            4 => n.clamp(n, 0),
            _ => (2 - n).ilog2() as i32,
        };
    }
    let device = devices().remove(0);
    for (case, message) in (0..).zip(["by zero", "overflows", "out of range", "out of range", "clamp", "ilog2"]) {
        let error = device.launch(risky, (&mut [0], case, 2)).unwrap_err();
        assert!(matches!(error, Error::Fault(_)) && error.to_string().contains(message), "{error}");
    }
}
