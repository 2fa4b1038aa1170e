//! `match`, as a chain of branches. rustc checks a copy of the patterns, so the last arm can be the final `else`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprMatch, Index, Pat, PatIdent, RangeLimits};

use super::bindings::{Keeper, is_constant_name};
use super::control::{LONGEST_CHAIN, Path, breaking};
use super::{Stager, bare};

/// One arm, with its guard apart.
pub struct Arm<'a> {
    pattern: &'a Pat,
    guard: Option<&'a Expr>,
    body: &'a Expr,
}

impl<'a> Arm<'a> {
    pub fn new(pattern: &'a Pat, body: &'a Expr) -> Self {
        match pattern {
            Pat::Guard(guarded) => Self { pattern: &guarded.pat, guard: Some(&guarded.guard), body },
            _ => Self { pattern, guard: None, body },
        }
    }
}

/// The names that a pattern binds, each with the part of the subject that it takes.
type Captures = Vec<(Pat, TokenStream)>;

/// A guard is staged once for each alternative of its pattern.
const MAX_ALTERNATIVES: usize = 256;

/// Whether `guard` is more than operators on names and literals.
fn may_have_effects(guard: &Expr) -> bool {
    match bare(guard) {
        Expr::Lit(_) | Expr::Path(_) => false,
        Expr::Field(field) => may_have_effects(&field.base),
        Expr::Cast(cast) => may_have_effects(&cast.expr),
        Expr::Unary(unary) => may_have_effects(&unary.expr),
        // A compound assignment has no value to test, so it could only stand in a block.
        Expr::Binary(binary) => may_have_effects(&binary.left) || may_have_effects(&binary.right),
        _ => true,
    }
}

impl Stager {
    pub(super) fn matching(&mut self, matching: &ExprMatch) -> TokenStream {
        if let Some(attr) = matching.arms.iter().flat_map(|arm| &arm.attrs).find(|attr| attr.path().is_ident("cfg")) {
            return self.reject(attr, "`#[cfg]` cannot remove an arm in a kernel; use a guard with `cfg!(…)`");
        }
        let arms: Vec<_> = matching.arms.iter().map(|arm| Arm::new(&arm.pat, &arm.body)).collect();
        self.match_arms(matching.match_token.span, &matching.expr, &arms)
    }

    pub(super) fn match_arms(&mut self, span: Span, subject: &Expr, arms: &[Arm]) -> TokenStream {
        if arms.is_empty() {
            return self.reject(subject, "this `match` has no arms");
        }
        let (stage, name, value) = (self.stage(subject.span()), self.temporary(subject.span()), self.expr(subject));
        let patterns = arms.iter().map(|Arm { pattern, guard, .. }| {
            let guard = guard.map(|_| quote!(if true));
            quote!(#pattern #guard => {})
        });
        let plain = quote_spanned!(subject.span()=> #stage::plain(#name));
        let check = quote!(#[allow(unused, clippy::all)] if false { match #plain { #(#patterns)* } });
        let chain = match arms.len() {
            ..=LONGEST_CHAIN => self.arm_chain(span, &name.to_token_stream(), arms).tokens,
            _ => self.listed_arms(span, &name.to_token_stream(), arms),
        };
        quote_spanned!(span=> ({ let #name = #value; #check #chain }))
    }

    /// The arms as a block that each but the last breaks out of.
    fn listed_arms(&mut self, span: Span, subject: &TokenStream, arms: &[Arm]) -> TokenStream {
        let name = self.fresh_label(span);
        let (any, nothing): (Pat, Expr) = (syn::parse_quote!(_), syn::parse_quote!(()));
        let (last, earlier) = arms.split_last().expect("a match has an arm");
        self.escapable(span, &Some(syn::parse_quote!(#name:)), "block", |stager| {
            let mut list = TokenStream::new();
            for arm in earlier {
                let pair = [Arm { body: &breaking(&name, arm.body), ..*arm }, Arm::new(&any, &nothing)];
                let tried = stager.arm_chain(span, subject, &pair).tokens;
                list.extend(quote!(#tried;));
            }
            let Path { tokens, diverges } = stager.arm_chain(span, subject, std::slice::from_ref(last));
            Path { tokens: quote!({ #list #tokens }), diverges }
        })
    }

    fn arm_chain(&mut self, span: Span, subject: &TokenStream, arms: &[Arm]) -> Path {
        let (arm, rest) = arms.split_first().expect("a match has an arm");
        let mut captures = Captures::new();
        let mut condition = self.test(arm.pattern, subject, &mut captures);
        if rest.is_empty() {
            return self.with_captures(&captures, arm.body, arm.guard.is_some());
        }
        if let Some(guard) = arm.guard {
            // Rust asks the guard again for each alternative that matches, which only its effects can show.
            let tests = if may_have_effects(guard) { self.alternatives(arm.pattern, subject) } else { vec![condition] };
            condition = self.guarded(span, &tests, guard, &captures);
        }
        let body = |stager: &mut Self| stager.with_captures(&captures, arm.body, arm.guard.is_some());
        self.branch(arm.pattern.span(), condition, body, |stager| stager.arm_chain(span, subject, rest))
    }

    /// Whether any of `tests` holds, and then `guard`.
    fn guarded(&mut self, span: Span, tests: &[TokenStream], guard: &Expr, captures: &Captures) -> TokenStream {
        if let [test] = tests {
            return self.lazily(span, test.clone(), false, |stager| stager.with_captures(captures, guard, true));
        }
        let (earlier, later) = tests.split_at(tests.len() / 2);
        let earlier = self.guarded(span, earlier, guard, captures);
        self.lazily(span, earlier, true, |stager| Path {
            tokens: stager.guarded(span, later, guard, captures),
            diverges: false,
        })
    }

    /// A test for each way in which `subject` can match, at least one.
    fn alternatives(&mut self, pattern: &Pat, subject: &TokenStream) -> Vec<TokenStream> {
        let tests = match pattern {
            Pat::Paren(inner) => self.alternatives(&inner.pat, subject),
            Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => self.alternatives(inner, subject),
            Pat::Or(choices) => choices.cases.iter().flat_map(|case| self.alternatives(case, subject)).collect(),
            Pat::Tuple(tuple) if !tuple.elems.is_empty() => {
                let parts = tuple.elems.iter().enumerate().map(|(position, part)| {
                    let position = Index::from(position);
                    self.alternatives(part, &quote!(#subject.#position))
                });
                let combine = |earlier: Vec<_>, later: Vec<_>| {
                    let pairs = earlier.iter().flat_map(|a| later.iter().map(move |b| quote!((#a & #b))));
                    pairs.take(MAX_ALTERNATIVES + 1).collect()
                };
                parts.reduce(combine).expect("the tuple has a part")
            }
            _ => vec![self.test(pattern, subject, &mut Captures::new())],
        };
        if tests.len() > MAX_ALTERNATIVES {
            let message = format!(
                "this arm's guard would be asked for each of more than {MAX_ALTERNATIVES} alternatives; \
                 work it out with `let` before the `match`"
            );
            return vec![self.reject(pattern, &message)];
        }
        tests
    }

    /// Stages `expr` with the captures bound. A guarded arm binds them twice, and may use each in one place only.
    fn with_captures(&mut self, captures: &Captures, expr: &Expr, may_be_unused: bool) -> Path {
        let outer = self.scope.len();
        let attrs: Vec<syn::Attribute> =
            may_be_unused.then(|| syn::parse_quote!(#[allow(unused_variables)])).into_iter().collect();
        let bindings: TokenStream = captures
            .iter()
            .map(|(name, part)| self.bind(name, None, part.clone(), "named", &attrs, &mut Keeper::default()))
            .collect();
        let Path { tokens, diverges } = self.expr_path(expr);
        self.leave_scope(outer);
        Path { tokens: quote!({ #bindings #tokens }), diverges }
    }

    /// A staged `bool` that says whether `subject` matches.
    fn test(&mut self, pattern: &Pat, subject: &TokenStream, captures: &mut Captures) -> TokenStream {
        let span = pattern.span();
        let stage = self.stage(span);
        let always = quote_spanned!(span=> #stage::lit(true));
        match pattern {
            Pat::Wild(_) => always,
            Pat::Paren(inner) => self.test(&inner.pat, subject, captures),
            Pat::Ident(PatIdent { ident, .. }) if is_constant_name(ident) => {
                quote_spanned!(span=> #stage::eq(#subject, #stage::constant(#ident)))
            }
            Pat::Ident(binding) => {
                captures.push((Pat::Ident(PatIdent { subpat: None, ..binding.clone() }), subject.clone()));
                binding.subpat.as_ref().map_or(always, |(_, inner)| self.test(inner, subject, captures))
            }
            Pat::Lit(_) => quote_spanned!(span=> #stage::eq(#subject, #stage::lit(#pattern))),
            Pat::Path(_) => quote_spanned!(span=> #stage::eq(#subject, #stage::constant(#pattern))),
            Pat::Range(range) => {
                let below = if matches!(range.limits, RangeLimits::Closed(_)) { quote!(le) } else { quote!(lt) };
                let start =
                    range.start.iter().map(|start| quote_spanned!(span=> #stage::ge(#subject, #stage::lit(#start))));
                let end =
                    range.end.iter().map(|end| quote_spanned!(span=> #stage::#below(#subject, #stage::lit(#end))));
                quote_spanned!(span=> (#always #(& #start)* #(& #end)*))
            }
            Pat::Or(choices) => {
                let mut inner = Captures::new();
                let tests: Vec<_> = choices.cases.iter().map(|case| self.test(case, subject, &mut inner)).collect();
                match inner.first() {
                    Some((name, _)) => {
                        self.reject(name, "a kernel cannot bind a name inside `|`; write `name @ (a | b)`")
                    }
                    None => quote_spanned!(span=> (#(#tests)|*)),
                }
            }
            Pat::Tuple(tuple) => {
                let parts = tuple.elems.iter().enumerate().map(|(position, part)| {
                    let position = Index::from(position);
                    self.test(part, &quote!(#subject.#position), captures)
                });
                let parts: Vec<_> = parts.collect();
                quote_spanned!(span=> (#always #(& #parts)*))
            }
            _ => self.reject(pattern, "a kernel matches on numbers, `bool`s, ranges and tuples of them"),
        }
    }
}
