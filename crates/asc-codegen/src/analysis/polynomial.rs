//! Offsets as polynomials over `usize` values, and a small prover that one is never negative.
//!
//! It takes address arithmetic as exact. An offset that lies in its tensor only because a 64-bit product wrapped
//! could fool it; the sanitizer, which sees real addresses, would report the race.

use asc_ir::{Op, Operand, ScalarOp, Value};
use smallvec::SmallVec;

use super::Analysis;

/// Values multiplied together, in order.
type Monomial = SmallVec<[Value; 2]>;

/// A sum of terms, in the order of their monomials, none with a zero coefficient.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Polynomial(SmallVec<[(Monomial, i128); 2]>);

/// How far definitions are expanded, and how many bounds one proof may chain. Both keep the cost of a query constant.
const EXPANSION_DEPTH: u32 = 6;
const PROOF_DEPTH: u32 = 3;
const MAX_TERMS: usize = 8;

impl Polynomial {
    pub fn constant(value: i128) -> Self {
        Self::term(Monomial::new(), value)
    }

    fn atom(value: Value) -> Self {
        Self::term(smallvec::smallvec![value], 1)
    }

    fn term(monomial: Monomial, coefficient: i128) -> Self {
        Self::default().with(monomial, coefficient)
    }

    fn with(mut self, monomial: Monomial, coefficient: i128) -> Self {
        match self.0.binary_search_by(|(other, _)| other.cmp(&monomial)) {
            Ok(position) if self.0[position].1.saturating_add(coefficient) == 0 => _ = self.0.remove(position),
            Ok(position) => self.0[position].1 = self.0[position].1.saturating_add(coefficient),
            Err(position) if coefficient != 0 => self.0.insert(position, (monomial, coefficient)),
            Err(_) => {}
        }
        self
    }

    /// `self + factor * other`.
    pub fn plus(self, factor: i128, other: &Self) -> Self {
        other
            .0
            .iter()
            .fold(self, |sum, (monomial, coefficient)| sum.with(monomial.clone(), coefficient.saturating_mul(factor)))
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::default();
        for (left, a) in &self.0 {
            for (right, b) in &other.0 {
                let mut monomial: Monomial = left.iter().chain(right).copied().collect();
                monomial.sort_unstable();
                product = product.with(monomial, a.saturating_mul(*b));
            }
        }
        product
    }

    pub fn as_constant(&self) -> Option<i128> {
        match &self.0[..] {
            [] => Some(0),
            [(monomial, value)] if monomial.is_empty() => Some(*value),
            _ => None,
        }
    }

    /// Its remainder on division by `modulus`, if that is the same whatever the values are.
    pub fn residue(&self, modulus: i128) -> Option<i128> {
        self.0.iter().try_fold(0, |residue, (monomial, coefficient)| match coefficient.rem_euclid(modulus) {
            0 => Some(residue),
            rest => monomial.is_empty().then_some(rest),
        })
    }

    pub fn atoms(&self) -> impl Iterator<Item = Value> + '_ {
        self.0.iter().flat_map(|(monomial, _)| monomial.iter().copied())
    }

    /// Whether it never falls as `atom` rises.
    pub fn rises_with(&self, atom: Value) -> bool {
        self.0.iter().all(|(monomial, coefficient)| *coefficient > 0 || !monomial.contains(&atom))
    }

    pub fn substitute(&self, atom: Value, replacement: &Self) -> Self {
        self.0.iter().fold(Self::default(), |sum, (monomial, coefficient)| {
            let others = Self::term(monomial.iter().copied().filter(|&other| other != atom).collect(), 1);
            sum.plus(
                *coefficient,
                &monomial.iter().filter(|&&other| other == atom).fold(others, |product, _| product.times(replacement)),
            )
        })
    }

    /// Replaces `divisor` times one factor of one term.
    fn replace_factor(&self, term: usize, factor: usize, divisor: i128, replacement: &Self) -> Self {
        let mut rest = self.clone();
        let (mut monomial, coefficient) = rest.0.remove(term);
        monomial.remove(factor);
        rest.plus(coefficient / divisor, &Self::term(monomial, 1).times(replacement))
    }
}

impl Analysis {
    /// A `usize` operand, with its sums and products multiplied out.
    pub fn polynomial(&self, operand: Operand) -> Polynomial {
        self.expand(operand, EXPANSION_DEPTH)
    }

    fn expand(&self, operand: Operand, depth: u32) -> Polynomial {
        let Operand::Value(value) = operand else { return Polynomial::constant(operand.as_int().unwrap_or(0)) };
        // A constant this large stands for a negative number, and works only by wrapping.
        let is_plain = |args: &[Operand]| args.iter().all(|arg| arg.as_int().is_none_or(|known| known < 1 << 48));
        let expanded = match self.definition(value) {
            Some((&Op::Scalar(op @ (ScalarOp::Add | ScalarOp::Sub | ScalarOp::Mul)), args))
                if depth > 0 && is_plain(args) =>
            {
                let (a, b) = (self.expand(args[0], depth - 1), self.expand(args[1], depth - 1));
                if op == ScalarOp::Mul { a.times(&b) } else { a.plus(if op == ScalarOp::Add { 1 } else { -1 }, &b) }
            }
            _ => return Polynomial::atom(value),
        };
        let is_small = expanded.0.len() <= MAX_TERMS
            && expanded.0.iter().all(|(atoms, factor)| atoms.len() <= 3 && factor.abs() < 1 << 48);
        if is_small { expanded } else { Polynomial::atom(value) }
    }

    /// Whether `lower <= upper` can be shown.
    pub fn is_at_most(&self, lower: &Polynomial, upper: &Polynomial) -> bool {
        self.is_natural(&upper.clone().plus(-1, lower), PROOF_DEPTH)
    }

    fn is_natural(&self, polynomial: &Polynomial, depth: u32) -> bool {
        let least_of = |(monomial, coefficient): &(Monomial, i128)| {
            let ends = monomial.iter().map(|&atom| self.ranges.get(atom.into()));
            ends.fold(*coefficient, |product, range| {
                product.saturating_mul(if *coefficient > 0 { range.least.max(0) } else { range.most })
            })
        };
        if polynomial.0.iter().map(least_of).fold(0, i128::saturating_add) >= 0 {
            return true;
        }
        // The newest value is defined in terms of the others, so it is the one to bound.
        let factors = polynomial.0.iter().enumerate().flat_map(|(term, (monomial, coefficient))| {
            monomial.iter().enumerate().map(move |(factor, &atom)| (atom, term, factor, *coefficient))
        });
        let Some((atom, term, factor, coefficient)) = factors.max().filter(|_| depth > 0) else { return false };
        self.bounds(atom, coefficient, depth - 1).into_iter().any(|(divisor, bound)| {
            self.is_natural(&polynomial.replace_factor(term, factor, divisor, &bound), depth - 1)
        })
    }

    /// Pairs `(d, p)` such that `d * atom` is at most `p` if `coefficient` is negative, and else at least `p`.
    fn bounds(&self, atom: Value, coefficient: i128, depth: u32) -> SmallVec<[(i128, Polynomial); 2]> {
        use ScalarOp::{Div, Max, Min, Rem};
        let whole = |operand: &Operand| (1, self.polynomial(*operand));
        let below = |operand: Operand| (1, self.polynomial(operand).plus(-1, &Polynomial::constant(1)));
        let mut bounds = SmallVec::new();
        match (self.definition(atom), coefficient < 0) {
            (Some((Op::Scalar(Min), args)), true) | (Some((Op::Scalar(Max), args)), false) => {
                bounds.extend(args.iter().map(whole))
            }
            (Some((Op::For { .. } | Op::Scalar(Rem), args)), true) => bounds.push(below(args[1])),
            (Some((Op::For { .. }, args)), false) => bounds.push(whole(&args[0])),
            (Some((Op::Scalar(Div), args)), true) => {
                let divisor = args[1].as_int().filter(|&divisor| divisor > 0 && coefficient % divisor == 0);
                bounds.push((divisor.unwrap_or(1), self.polynomial(args[0])));
            }
            _ => {}
        }
        // A difference that wrapped is far above its polynomial, and so is no upper bound.
        let may_wrap = |bound: &Polynomial| {
            bound.0.iter().any(|(monomial, factor)| *factor < 0 && (!monomial.is_empty() || *factor < -1))
        };
        let is_strict = matches!(self.definition(atom), Some((Op::For { .. } | Op::Scalar(Rem), _)));
        bounds.retain(|(_, bound): &mut (i128, Polynomial)| {
            coefficient > 0 || (is_strict && !may_wrap(bound)) || self.is_natural(bound, depth)
        });
        bounds
    }
}
