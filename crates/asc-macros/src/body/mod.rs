//! Stages a function body.
//!
//! A Rust variable holds handles to immutable IR values, so everything that Rust does with it (copying, swapping,
//! passing `&mut`) means what it always does. A `mut` variable also has an IR variable behind it. Staged code
//! *commits* to that after each expression that may change the variable, and *refreshes* the handles from it wherever
//! paths of control meet. To know where, this module tracks which bindings are mutable and which an expression touches.

mod bindings;
mod control;
mod expr;
mod macros;
mod matching;
mod place;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{Attribute, Block, Expr, Stmt, parse_quote};

use self::bindings::{Binding, Keeper};
use self::control::Target;
use crate::types::Types;

/// Lints that fire on the shape of staged code, not on anything that the author can change.
pub fn allowed_lints() -> Attribute {
    parse_quote!(#[allow(
        unreachable_code, unused_braces, unused_labels, unused_parens,
        clippy::blocks_in_conditions, clippy::borrow_deref_ref, clippy::deref_addrof, clippy::diverging_sub_expression,
        clippy::double_parens, clippy::explicit_auto_deref, clippy::let_and_return, clippy::let_unit_value,
        clippy::needless_late_init, clippy::never_loop, clippy::redundant_locals, clippy::should_implement_trait,
        clippy::unit_arg, clippy::unnecessary_cast, clippy::assign_op_pattern, clippy::needless_borrow,
        clippy::unnecessary_operation, clippy::no_effect, clippy::single_match, clippy::manual_range_patterns,
        clippy::unused_unit,
    )])
}

pub struct Stager {
    types: Types,
    /// The bindings in scope, innermost last.
    scope: Vec<Binding>,
    /// Positions in `scope` of the bindings that the code so far may change, in order of evaluation.
    touched: Vec<usize>,
    /// What `break`, `continue` and `return` can aim at, innermost last.
    targets: Vec<Target>,
    /// Labels of the Rust blocks that each hold one path of control. A jump is recorded, and then leaves the innermost.
    paths: Vec<syn::Lifetime>,
    names_given: usize,
    errors: Vec<syn::Error>,
}

impl Stager {
    pub fn new(types: Types) -> Self {
        let (scope, touched, targets, paths, errors) = Default::default();
        Self { types, scope, touched, targets, paths, names_given: 0, errors }
    }

    pub fn into_errors(self) -> TokenStream {
        self.errors.into_iter().map(syn::Error::into_compile_error).collect()
    }

    fn stage(&self, span: Span) -> TokenStream {
        self.types.library.stage(span)
    }

    /// A name that the author's code cannot see or shadow.
    fn temporary(&mut self, span: Span) -> Ident {
        self.names_given += 1;
        format_ident!("_staged{}", self.names_given, span = Span::mixed_site().located_at(span))
    }

    fn reject(&mut self, tokens: impl ToTokens, message: &str) -> TokenStream {
        self.record(syn::Error::new_spanned(tokens, message))
    }

    /// Records an error, and gives it as an expression too, so that rustc checks the rest and reports nothing that
    /// follows from it. rustc shows the two copies once.
    fn record(&mut self, error: syn::Error) -> TokenStream {
        let tokens = error.to_compile_error();
        self.errors.push(error);
        quote!((#tokens))
    }

    fn block(&mut self, block: &Block) -> TokenStream {
        let (outer, mut keeper) = (self.scope.len(), Keeper::default());
        let statements: Vec<_> = block.stmts.iter().map(|statement| self.statement(statement, &mut keeper)).collect();
        self.leave_scope(outer);
        let mut tokens = TokenStream::new();
        block.brace_token.surround(&mut tokens, |inner| inner.extend(statements));
        tokens
    }

    fn statement(&mut self, statement: &Stmt, keeper: &mut Keeper) -> TokenStream {
        match statement {
            Stmt::Local(local) => self.local(local, keeper),
            Stmt::Item(item) => item.to_token_stream(),
            Stmt::Macro(call) => {
                let (attrs, staged, semi) = (&call.attrs, self.macro_call(&call.mac), call.semi_token);
                quote!(#(#attrs)* { #staged } #semi)
            }
            Stmt::Expr(expr, semi) => {
                let (attrs, staged) = (attributes(expr), self.expr(expr));
                // Braces keep a branch or loop a statement, which needs no semicolon.
                let is_block = matches!(
                    expr,
                    Expr::If(_)
                        | Expr::Match(_)
                        | Expr::ForLoop(_)
                        | Expr::While(_)
                        | Expr::Loop(_)
                        | Expr::Block(_)
                        | Expr::Const(_)
                );
                if is_block || !attrs.is_empty() {
                    quote::quote_spanned!(expr.span()=> #(#attrs)* { #staged } #semi)
                } else {
                    quote!(#staged #semi)
                }
            }
        }
    }
}

/// The attributes of an expression statement, such as `#[cfg]`, which must stay on it.
fn attributes(expr: &Expr) -> Vec<Attribute> {
    let leading = |input: syn::parse::ParseStream| {
        let attrs = input.call(Attribute::parse_outer)?;
        input.parse::<TokenStream>()?;
        Ok(attrs)
    };
    syn::parse::Parser::parse2(leading, expr.to_token_stream()).unwrap_or_default()
}

/// Looks through parentheses, and the invisible groups that `macro_rules!` leaves.
fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}
