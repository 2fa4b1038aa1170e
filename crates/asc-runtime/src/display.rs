//! Prints a tensor as NumPy does: aligned, and with only the edges of a large one.

use std::fmt;

use asc_ir::{Dtype, Scalar};

use crate::Tensor;

/// NumPy's defaults.
const THRESHOLD: usize = 1000;
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("[]");
        }
        let mut printer = Printer { tensor: self, cells: Vec::new(), text: String::new() };
        printer.collect(0, 0);
        let width = |part: fn(&(String, String)) -> &String| {
            printer.cells.iter().map(|cell| part(cell).len()).max().unwrap_or(0)
        };
        let (whole, fraction) = (width(|cell| &cell.0), width(|cell| &cell.1));
        let cells = std::mem::take(&mut printer.cells);
        printer.lay_out(0, &mut cells.into_iter().map(|(left, right)| format!("{left:>whole$}{right:<fraction$}")));
        f.write_str(&printer.text)
    }
}

struct Printer<'a> {
    tensor: &'a Tensor,
    /// Each shown element, split before its decimal point.
    cells: Vec<(String, String)>,
    text: String,
}

fn cell(value: Scalar) -> (String, String) {
    let text = match value.dtype() {
        Dtype::Bool => if value.bits() == 0 { "False" } else { "True" }.to_owned(),
        // The fewest digits that give the value back, as for the wider floats.
        Dtype::F16 | Dtype::BF16 if value.as_float().is_finite() => {
            let rounded = (0..5).filter_map(|digits| format!("{:.digits$e}", value.as_float()).parse().ok());
            format!(
                "{:?}",
                { rounded }
                    .find(|&short| Scalar::from_float(value.dtype(), short) == value)
                    .unwrap_or(value.as_float())
            )
        }
        _ => value.to_string().to_lowercase(),
    };
    let text = text.strip_suffix(".0").map_or(text.clone(), |whole| format!("{whole}."));
    let (left, right) = text.split_at(text.find('.').unwrap_or(text.len()));
    (left.to_owned(), right.to_owned())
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
            None => self.cells.push(cell(self.tensor.get(position))),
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
        assert_eq!(Tensor::new(&[], &[7u8]).to_string(), "7");
        assert_eq!(Tensor::new::<u8>(&[2, 0], &[]).to_string(), "[]");
    }
}
