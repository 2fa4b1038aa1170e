//! Branches, loops and jumps.
//!
//! Staging runs every path once, in turn. Each path is a labelled Rust block; a jump records itself and then leaves
//! the innermost of those, so it has the type `!` as it does in Rust.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    BinOp, Block, Expr, ExprBinary, ExprBlock, ExprForLoop, ExprIf, Label, Lifetime, Stmt, parse_quote,
    parse_quote_spanned,
};

use super::bindings::Keeper;
use super::{Stager, bare};

/// Something that a jump can aim at.
pub struct Target {
    label: Option<Ident>,
    is_loop: bool,
    /// The variable that records jumps to it.
    recorder: Ident,
    is_left: bool,
}

/// The staged code of one path of control.
pub struct Path {
    pub tokens: TokenStream,
    pub diverges: bool,
}

/// Whether `expr` certainly jumps, so that it has no type of its own.
pub fn diverges(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => true,
        Expr::Macro(call) => super::macros::diverges(&call.mac),
        Expr::Block(block) => block.label.is_none() && block_diverges(&block.block),
        Expr::If(branch) => {
            block_diverges(&branch.then_branch) && branch.else_branch.as_ref().is_some_and(|(_, other)| diverges(other))
        }
        Expr::Match(matching) => matching.arms.iter().all(|arm| diverges(&arm.body)),
        _ => false,
    }
}

/// Leaves the block with this label, with the value of `expr` if it has one.
pub fn breaking(label: &Lifetime, expr: &Expr) -> Expr {
    if diverges(expr) { expr.clone() } else { parse_quote_spanned!(expr.span()=> break #label (#expr)) }
}

fn block_diverges(block: &Block) -> bool {
    block.stmts.iter().any(|statement| match statement {
        Stmt::Expr(expr, _) => diverges(expr) && super::attributes(expr).is_empty(),
        Stmt::Macro(call) => super::macros::diverges(&call.mac) && call.attrs.is_empty(),
        _ => false,
    })
}

/// A longer chain of arms is staged as a list of them, because rustc overflows its stack on deeply nested code.
pub const LONGEST_CHAIN: usize = 32;
/// Beyond this, rustc may overflow its stack before the builder can say that a kernel nests too deeply.
const MAX_NESTED_PATHS: usize = 180;

impl Stager {
    /// Stages `code` as one path, whose value goes to `recorder`.
    fn path_to(&mut self, span: Span, recorder: &Ident, code: impl FnOnce(&mut Self) -> Path) -> Path {
        if self.paths.len() == MAX_NESTED_PATHS {
            let message = format!("branches and loops nest more than {MAX_NESTED_PATHS} deep here");
            return Path { tokens: self.record(syn::Error::new(span, message)), diverges: false };
        }
        let label = self.fresh_label(span);
        self.paths.push(label.clone());
        let Path { tokens, diverges } = code(self);
        self.paths.pop();
        let value = self.temporary(span);
        let body = if diverges {
            quote!(#tokens;)
        } else {
            quote_spanned!(span=> let #value = #tokens; #recorder.arrive(#value);)
        };
        Path { tokens: quote!(#label: { #body }), diverges }
    }

    pub(super) fn fresh_label(&mut self, span: Span) -> Lifetime {
        Lifetime::new(&format!("'{}", self.temporary(span)), Span::mixed_site())
    }

    /// Leaves the Rust block of the current path.
    pub(super) fn leave_path(&self, span: Span) -> TokenStream {
        match self.paths.last() {
            Some(label) => quote!(break #label),
            None => quote_spanned!(span=> ::core::compile_error!("a launch contract cannot jump or panic")),
        }
    }

    /// Reloads the variables that were touched since `start`, as far as `recorder` finds them stale.
    fn refresh(&self, span: Span, recorder: &Ident, start: usize) -> TokenStream {
        let (stage, borrows) = (self.stage(span), self.touched_since(start).map(|binding| binding.borrow()));
        quote_spanned!(span=> #(#stage::refresh(#recorder.staleness(), #borrows);)*)
    }

    fn block_path(&mut self, block: &Block) -> Path {
        Path { tokens: self.block(block), diverges: block_diverges(block) }
    }

    pub(super) fn expr_path(&mut self, expr: &Expr) -> Path {
        Path { tokens: self.expr(expr), diverges: diverges(expr) }
    }

    /// Runs `then` if the staged `condition` holds, and else `otherwise`.
    pub(super) fn branch(
        &mut self,
        span: Span,
        condition: TokenStream,
        then: impl FnOnce(&mut Self) -> Path,
        otherwise: impl FnOnce(&mut Self) -> Path,
    ) -> Path {
        let (stage, recorder, result, start) =
            (self.stage(span), self.temporary(span), self.temporary(span), self.touched.len());
        let then = self.path_to(span, &recorder, then);
        let otherwise = self.path_to(span, &recorder, otherwise);
        let diverges = then.diverges && otherwise.diverges;
        let (ty, end) = if diverges { (quote!(()), self.leave_path(span)) } else { (quote!(_), quote!(#result)) };
        let (then, otherwise, refresh) = (then.tokens, otherwise.tokens, self.refresh(span, &recorder, start));
        let tokens = quote_spanned!(span=> ({
            let mut #recorder = #stage::Branch::<#ty>::new(#condition);
            if #recorder.then() { #then }
            if #recorder.otherwise() { #refresh #otherwise }
            let #result = #recorder.finish();
            #refresh
            #end
        }));
        Path { tokens, diverges }
    }

    pub(super) fn if_else(&mut self, branch: &ExprIf) -> TokenStream {
        let links: Vec<_> = std::iter::successors(Some(branch), |link| match link.else_branch.as_ref()?.1.as_ref() {
            Expr::If(next) => Some(next),
            _ => None,
        })
        .collect();
        if links.len() > LONGEST_CHAIN {
            return self.listed_branches(&links);
        }
        let condition = self.expr(&branch.cond);
        let otherwise = |stager: &mut Self| match &branch.else_branch {
            Some((_, otherwise)) => stager.expr_path(otherwise),
            None => Path { tokens: quote!(()), diverges: false },
        };
        self.branch(branch.if_token.span, condition, |stager| stager.block_path(&branch.then_branch), otherwise).tokens
    }

    /// A chain of `else if`s, as a block that each arm breaks out of.
    fn listed_branches(&mut self, links: &[&ExprIf]) -> TokenStream {
        let span = links[0].if_token.span;
        let label = self.fresh_label(span);
        let arms = links.iter().map(|ExprIf { cond, then_branch, .. }| {
            let exit = breaking(&label, &parse_quote!(#then_branch));
            quote_spanned!(span=> if #cond { #exit; })
        });
        let last = links.last().and_then(|link| link.else_branch.as_ref()).map(|(_, otherwise)| otherwise);
        self.labelled_block(&parse_quote_spanned!(span=> #label: { #(#arms)* #last }))
    }

    pub(super) fn short_circuit(&mut self, binary: &ExprBinary) -> TokenStream {
        let left = self.expr(&binary.left);
        self.lazily(binary.op.span(), left, matches!(binary.op, BinOp::Or(_)), |stager| stager.expr_path(&binary.right))
    }

    /// `left || right` if `settled_by` is true, and otherwise `left && right`.
    pub(super) fn lazily(
        &mut self,
        span: Span,
        left: TokenStream,
        settled_by: bool,
        right: impl FnOnce(&mut Self) -> Path,
    ) -> TokenStream {
        let stage = self.stage(span);
        let settled = |_: &mut Self| Path { tokens: quote_spanned!(span=> #stage::lit(#settled_by)), diverges: false };
        if settled_by { self.branch(span, left, settled, right) } else { self.branch(span, left, right, settled) }
            .tokens
    }

    /// Stages `code` as the one path of a construct that jumps can aim at. Says whether any leaves it.
    fn targeted(
        &mut self,
        span: Span,
        label: &Option<Label>,
        is_loop: bool,
        recorder: &Ident,
        code: impl FnOnce(&mut Self) -> Path,
    ) -> (Path, bool) {
        let label = label.as_ref().map(|label| label.name.ident.clone());
        self.targets.push(Target { label, is_loop, recorder: recorder.clone(), is_left: false });
        let path = self.path_to(span, recorder, code);
        (path, self.targets.pop().is_some_and(|target| target.is_left))
    }

    /// A block that `break` or `return` can leave early.
    pub(super) fn escapable(
        &mut self,
        span: Span,
        label: &Option<Label>,
        constructor: &str,
        code: impl FnOnce(&mut Self) -> Path,
    ) -> TokenStream {
        let constructor = Ident::new(constructor, span);
        let (stage, recorder, result, start) =
            (self.stage(span), self.temporary(span), self.temporary(span), self.touched.len());
        let (path, is_left) = self.targeted(span, label, false, &recorder, code);
        let never_ends = label.is_some() && path.diverges && !is_left;
        let (ty, end) = if never_ends { (quote!(()), self.leave_path(span)) } else { (quote!(_), quote!(#result)) };
        let (body, refresh) = (path.tokens, self.refresh(span, &recorder, start));
        quote_spanned!(span=> {
            let mut #recorder = #stage::Escapable::<#ty>::#constructor();
            #body
            let #result = #recorder.finish();
            #refresh
            #end
        })
    }

    pub fn function_body(&mut self, block: &Block, is_kernel: bool) -> TokenStream {
        let (stage, constructor) = (self.stage(Span::call_site()), if is_kernel { "kernel" } else { "block" });
        let body = self.escapable(block.span(), &None, constructor, |stager| stager.block_path(block));
        quote!(#[allow(unused_imports)] use #stage::{Array as _, Indexed as _, IndexedMut as _}; #body)
    }

    pub(super) fn labelled_block(&mut self, block: &ExprBlock) -> TokenStream {
        let tokens = if block.label.is_some() {
            self.escapable(block.block.span(), &block.label, "block", |stager| stager.block_path(&block.block))
        } else {
            self.block(&block.block)
        };
        quote_spanned!(block.span()=> (#tokens))
    }

    pub(super) fn for_loop(&mut self, repetition: &ExprForLoop) -> TokenStream {
        let span = repetition.for_token.span;
        let sequence = self.expr(&repetition.expr);
        let (stage, recorder, item, start) =
            (self.stage(span), self.temporary(span), self.temporary(span), self.touched.len());
        let (path, _) = self.targeted(span, &repetition.label, true, &recorder, |stager| {
            let outer = stager.scope.len();
            let binding = stager.bind(&repetition.pat, None, quote!(#item), "named", &[], &mut Keeper::default());
            let Path { tokens, diverges } = stager.block_path(&repetition.body);
            stager.leave_scope(outer);
            Path { tokens: quote!({ #binding #tokens }), diverges }
        });
        let (body, refresh) = (path.tokens, self.refresh(span, &recorder, start));
        quote_spanned!(span=> ({
            let mut #recorder = #stage::ForLoop::new(#sequence);
            while let ::core::option::Option::Some(#item) = #recorder.advance() { #refresh #body }
            #refresh
        }))
    }

    /// `loop`, or `while` if there is a condition.
    pub(super) fn endless_loop(
        &mut self,
        span: Span,
        label: &Option<Label>,
        condition: Option<&Expr>,
        block: &Block,
    ) -> TokenStream {
        let (stage, recorder, result, start) =
            (self.stage(span), self.temporary(span), self.temporary(span), self.touched.len());
        let (path, is_left) = self.targeted(span, label, true, &recorder, |stager| {
            let condition = condition.map(|condition| stager.expr(condition)).into_iter();
            let test = condition
                .map(|condition| quote_spanned!(span=> let #result = #condition; #recorder.leave_unless(#result);));
            let (test, body) = (test.collect::<TokenStream>(), stager.block(block));
            Path { tokens: quote!({ #test #body }), diverges: false }
        });
        let never_ends = condition.is_none() && !is_left;
        let (ty, end) = if never_ends { (quote!(()), self.leave_path(span)) } else { (quote!(_), quote!(#result)) };
        let (body, refresh) = (path.tokens, self.refresh(span, &recorder, start));
        quote_spanned!(span=> ({
            let mut #recorder = #stage::Loop::<#ty>::open();
            #refresh
            #body
            let #result = #recorder.finish();
            #refresh
            #end
        }))
    }

    pub(super) fn jump(&mut self, jump: &Expr) -> TokenStream {
        let span = jump.span();
        let find = |targets: &[Target], label: &Option<Lifetime>| match label {
            Some(label) => targets.iter().rposition(|target| target.label.as_ref() == Some(&label.ident)),
            None => targets.iter().rposition(|target| target.is_loop),
        };
        let (target, value) = match jump {
            Expr::Break(exit) => (find(&self.targets, &exit.label), Some(&exit.expr)),
            Expr::Continue(next) => (find(&self.targets, &next.label), None),
            Expr::Return(exit) => ((!self.targets.is_empty()).then_some(0), Some(&exit.expr)),
            _ => unreachable!("only jumps are passed"),
        };
        let Some(target) = target else {
            return self.reject(jump, "this is not inside a loop, or a block with that label");
        };
        let mut recorder = self.targets[target].recorder.clone();
        recorder.set_span(recorder.span().located_at(span));
        let record = match value {
            None => quote_spanned!(span=> #recorder.skip();),
            Some(value) => {
                self.targets[target].is_left = true;
                let (temporary, value) =
                    (self.temporary(span), value.as_ref().map_or(quote!(()), |value| self.expr(value)));
                quote_spanned!(span=> let #temporary = #value; #recorder.leave(#temporary);)
            }
        };
        let leave = self.leave_path(span);
        quote_spanned!(span=> ({ #record #leave }))
    }
}
