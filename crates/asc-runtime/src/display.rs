//! Prints a tensor as NumPy does: aligned, and with only the edges of a large one.

use std::fmt;

use asc_ir::{Dtype, Scalar};

use crate::Tensor;

/// NumPy's defaults.
const THRESHOLD: usize = 1000;
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;
const PRECISION: usize = 8;

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Err(why) = self.peek() {
            return write!(f, "<unreadable: {why}>");
        }
        if self.is_empty() {
            return f.write_str("[]");
        }
        let mut printer = Printer { tensor: self, values: Vec::new(), text: String::new() };
        printer.collect(0, 0);
        let cells = match self.dtype() {
            Dtype::Bool => {
                printer.values.iter().map(|value| ["False", " True"][usize::from(value.bits() != 0)].into()).collect()
            }
            dtype if dtype.is_float() => floats(&printer.values, dtype),
            _ => printer.values.iter().map(Scalar::to_string).collect(),
        };
        let width = cells.iter().map(String::len).max().unwrap_or(0);
        printer.lay_out(0, &mut cells.into_iter().map(|cell| format!("{cell:>width$}")));
        f.write_str(&printer.text)
    }
}

struct Printer<'a> {
    tensor: &'a Tensor,
    /// The elements that are shown.
    values: Vec<Scalar>,
    text: String,
}

/// Floats in one notation, with their decimal points in line once they are right-aligned.
fn floats(values: &[Scalar], dtype: Dtype) -> Vec<String> {
    let finite = || values.iter().map(|value| value.as_float()).filter(|value| value.is_finite());
    let sizes = finite().map(f64::abs).filter(|&size| size > 0.0);
    let (least, most) = sizes.fold((f64::INFINITY, 0.0), |(least, most), size| (size.min(least), size.max(most)));
    let cutoff = match dtype {
        Dtype::F64 => 1e8,
        Dtype::F32 => 1e6,
        _ => 1e3,
    };
    let is_scientific = most >= cutoff || least < Scalar::from_float(dtype, 1e-4).as_float() || most / least > 1e3;
    let text =
        |value: f64, digits| if is_scientific { format!("{value:.digits$e}") } else { format!("{value:.digits$}") };
    let exponent = |text: &str| text.split_once('e').map_or(0, |(_, power)| power.parse::<i32>().unwrap_or(0));
    // The fewest digits that give the value back, or else say as much as the most would.
    let digits = |value: f64| {
        let parsed = |digits| Scalar::from_float(dtype, text(value, digits).parse().unwrap_or(value));
        (0..PRECISION).find(|&digits| parsed(digits) == parsed(PRECISION)).unwrap_or(PRECISION)
    };
    let most_digits = finite().map(digits).max().unwrap_or(0);
    let power_width = if finite().any(|value| exponent(&text(value, most_digits)).abs() > 99) { 4 } else { 3 };
    let cell = |value: f64| {
        let digits = if is_scientific { most_digits } else { digits(value) };
        let (text, point) = (text(value, digits), if digits == 0 { "." } else { "" });
        match text.split_once('e') {
            _ if !value.is_finite() => text.to_lowercase(),
            Some((mantissa, _)) => format!("{mantissa}{point}e{:+0power_width$}", exponent(&text)),
            None => format!("{text}{point}{}", " ".repeat(most_digits - digits)),
        }
    };
    values.iter().map(|value| cell(value.as_float())).collect()
}

impl Printer<'_> {
    /// The indices shown along an axis; none stands for the ellipsis.
    fn shown(&self, axis: usize) -> Vec<Option<usize>> {
        let len = self.tensor.shape()[axis];
        if self.tensor.len() > THRESHOLD && len > 2 * EDGE {
            (0..EDGE).map(Some).chain([None]).chain((len - EDGE..len).map(Some)).collect()
        } else {
            (0..len).map(Some).collect()
        }
    }

    fn collect(&mut self, axis: usize, position: usize) {
        match self.tensor.shape().get(axis) {
            None => self.values.push(self.tensor.get(position)),
            Some(len) => {
                self.shown(axis).into_iter().flatten().for_each(|index| self.collect(axis + 1, position * len + index))
            }
        }
    }

    fn lay_out(&mut self, axis: usize, cells: &mut dyn Iterator<Item = String>) {
        let rank = self.tensor.shape().len();
        if axis == rank {
            return self.text.extend(cells.next());
        }
        self.text.push('[');
        for (count, index) in self.shown(axis).into_iter().enumerate() {
            let leaf = (axis + 1 == rank).then(|| index.and_then(|_| cells.next()).unwrap_or("...".into()));
            let column = self.text.len() - self.text.rfind('\n').map_or(0, |end| end + 1);
            match &leaf {
                _ if count == 0 => {}
                Some(leaf) if column + 1 + leaf.len() + rank <= LINE_WIDTH => self.text.push(' '),
                _ => {
                    self.text.truncate(self.text.trim_end().len());
                    self.text.extend(["\n".repeat((rank - axis - 1).max(1)), " ".repeat(axis + 1)]);
                }
            }
            match (leaf, index) {
                (Some(leaf), _) => self.text.push_str(&leaf),
                (None, Some(_)) => self.lay_out(axis + 1, cells),
                (None, None) => self.text.push_str("..."),
            }
        }
        self.text.push(']');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected texts are what NumPy 2 prints.
    #[test]
    fn prints_as_numpy_does() {
        assert_eq!(Tensor::new(&[2, 1, 2], &[1, -20, 3, 4]).to_string(), "[[[  1 -20]]\n\n [[  3   4]]]");
        assert_eq!(Tensor::vector(&[0.5f32, -2.0, 10.25]).to_string(), "[ 0.5  -2.   10.25]");
        assert_eq!(Tensor::vector(&(0..2000).collect::<Vec<i64>>()).to_string(), "[   0    1    2 ... 1997 1998 1999]");
        assert_eq!(Tensor::vector(&[f32::NEG_INFINITY, 0.5, 10.0, f32::NAN]).to_string(), "[-inf  0.5 10.   nan]");
        assert_eq!(Tensor::vector(&[1e-7, 1.0, f32::INFINITY]).to_string(), "[1.e-07 1.e+00    inf]");
        assert_eq!(Tensor::vector(&[1.0f32 / 3.0, 2000.0]).to_string(), "[3.3333334e-01 2.0000000e+03]");
        assert_eq!(Tensor::vector(&[1.0f64 / 3.0, 2.5]).to_string(), "[0.33333333 2.5       ]");
        assert_eq!(Tensor::new(&[], &[7u8]).to_string(), "7");
        assert_eq!(Tensor::new::<u8>(&[2, 0], &[]).to_string(), "[]");
    }
}
