//! Places (`a.b[i]`), and the expressions that may change them: assignments and calls.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, ExprMethodCall, Token, UnOp};

use super::bindings::Kind;
use super::{Stager, bare};

/// What must happen around an expression that may change places.
///
/// An element at a run-time index is no Rust place, so it is copied out to a temporary, and written back if it changed.
#[derive(Default)]
pub struct Changes {
    declarations: TokenStream,
    write_backs: Vec<TokenStream>,
    /// Positions in the scope of the variables to commit.
    roots: Vec<usize>,
}

fn root_of(place: &Expr) -> &Expr {
    match bare(place) {
        Expr::Field(field) => root_of(&field.base),
        Expr::Index(index) => root_of(&index.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => root_of(&unary.expr),
        root => root,
    }
}

impl Stager {
    /// Reads a field, an element or through a reference. Like Rust, it works out every index before it reads.
    pub(super) fn read(&mut self, place: &Expr) -> TokenStream {
        let mut indices = TokenStream::new();
        let value = self.place(place, &mut indices, None);
        if indices.is_empty() { value } else { quote_spanned!(place.span()=> ({ #indices #value })) }
    }

    /// Evaluates the indices of a place into `indices`, and gives an expression for the place.
    /// With `copies`, that expression can be changed, once the statements added to `copies.0` have run.
    fn place(
        &mut self,
        place: &Expr,
        indices: &mut TokenStream,
        mut copies: Option<(&mut TokenStream, &mut Changes)>,
    ) -> TokenStream {
        let span = place.span();
        let mut inner = |stager: &mut Self, base: &Expr, indices: &mut TokenStream| {
            stager.place(
                base,
                indices,
                copies.as_mut().map(|(statements, changes)| (&mut **statements, &mut **changes)),
            )
        };
        match bare(place) {
            Expr::Field(field) => {
                let (base, member) = (inner(self, &field.base, indices), &field.member);
                quote_spanned!(span=> #base.#member)
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let base = inner(self, &unary.expr, indices);
                quote_spanned!(span=> (*#base))
            }
            Expr::Index(index) => {
                let base = inner(self, &index.expr, indices);
                let (position, value) = (self.temporary(span), self.expr(&index.index));
                let Some((statements, changes)) = copies else {
                    indices.extend(quote_spanned!(span=> let #position = #value;));
                    return quote_spanned!(span=> #base.__get(#position));
                };
                let (before, element) = (self.temporary(span), self.temporary(span));
                changes.declarations.extend(quote!(let (#position, #before); #[allow(unused_mut)] let mut #element;));
                indices.extend(quote_spanned!(span=> #position = #value;));
                statements.extend(quote_spanned!(span=> #before = #base.__get(#position); #element = #before;));
                changes.write_backs.push(quote_spanned!(span=> #base.__update(#position, #before, #element);));
                element.into_token_stream()
            }
            root if self.changeable(root).is_some() => root.to_token_stream(),
            root @ Expr::Path(_) => self.expr(root),
            // Whatever makes the value runs before the indices do.
            root => {
                let (temporary, value) = (self.temporary(span), self.expr(root));
                indices.extend(quote_spanned!(span=> let #temporary = #value;));
                quote_spanned!(span=> (#temporary))
            }
        }
    }

    /// A place that may be changed: statements that must run first, and the place.
    fn changed_place(&mut self, place: &Expr, changes: &mut Changes) -> (TokenStream, TokenStream) {
        let Some(root) = self.changeable(root_of(place)) else { return (TokenStream::new(), self.expr(place)) };
        changes.roots.push(root);
        let (mut indices, mut copies) = (TokenStream::new(), TokenStream::new());
        let place = self.place(place, &mut indices, Some((&mut copies, changes)));
        (quote!(#indices #copies), place)
    }

    /// Evaluates `expr`, then writes back and commits what it may have changed.
    fn commit(&mut self, span: Span, expr: TokenStream, mut changes: Changes) -> TokenStream {
        if changes.roots.is_empty() {
            return expr;
        }
        changes.roots.sort_unstable();
        changes.roots.dedup();
        self.touched.extend(&changes.roots);
        let (stage, result) = (self.stage(span), self.temporary(span));
        let (declarations, write_backs) = (changes.declarations, changes.write_backs.iter().rev());
        let borrows = changes.roots.iter().map(|&root| self.scope[root].borrow());
        quote_spanned!(span=> ({ #declarations let #result = #expr; #(#write_backs)* #(#stage::commit(#borrows);)* #result }))
    }

    /// `target = value`, or `target = target operator value`. As for Rust's own numbers, the value comes first.
    pub(super) fn assignment(
        &mut self,
        span: Span,
        target: &Expr,
        operator: Option<TokenStream>,
        value: &Expr,
    ) -> TokenStream {
        let (temporary, value) = (self.temporary(span), self.expr(value));
        let store = self.store(span, target, operator, &temporary);
        quote_spanned!(span=> ({ let #temporary = #value; #store; }))
    }

    fn store(&mut self, span: Span, target: &Expr, operator: Option<TokenStream>, value: &Ident) -> TokenStream {
        let mut changes = Changes::default();
        let statements = match bare(target) {
            Expr::Infer(_) => return quote!(let _ = #value),
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. })
                if operator.is_none() =>
            {
                let parts: Vec<_> = elems.iter().map(|elem| self.temporary(elem.span())).collect();
                let stores: Vec<_> =
                    elems.iter().zip(&parts).map(|(elem, part)| self.store(span, elem, None, part)).collect();
                let pattern =
                    if matches!(bare(target), Expr::Tuple(_)) { quote!((#(#parts,)*)) } else { quote!([#(#parts),*]) };
                return quote_spanned!(span=> let #pattern = #value; #(#stores);*);
            }
            Expr::Index(index) => {
                let (position, at) = (self.temporary(span), self.temporary(span));
                let is_variable = self.changeable(root_of(target)).is_some();
                let (mut indices, mut copies) = (TokenStream::new(), TokenStream::new());
                let base = if let Some(root) = self.changeable(root_of(target)) {
                    changes.roots.push(root);
                    self.place(&index.expr, &mut indices, Some((&mut copies, &mut changes)))
                } else {
                    let base = self.expr(&index.expr);
                    indices.extend(quote_spanned!(span=> let #at = &#base;));
                    quote_spanned!(span=> (*#at))
                };
                let (index, stage) = (self.expr(&index.index), self.stage(span));
                let new = match operator {
                    Some(operator) => quote_spanned!(span=> (#base.__get(#position)) #operator #value),
                    None => value.to_token_stream(),
                };
                let write = if is_variable {
                    quote_spanned!(span=> (#base).__set(#position, #value))
                } else {
                    quote_spanned!(span=> #stage::store(&#base, #position, #value))
                };
                quote_spanned!(span=> #indices let #position = #index; #copies let #value = #new; #write;)
            }
            Expr::Path(_) | Expr::Field(_) | Expr::Unary(_) if matches!(root_of(target), Expr::Path(_)) => {
                if self.changeable(root_of(target)).is_none() && contains_index(target) {
                    return self.reject(root_of(target), "this must be declared `mut` before a part of it is assigned");
                }
                let (before, place) = self.changed_place(target, &mut changes);
                let current = operator.map(|operator| quote_spanned!(span=> (#place) #operator));
                quote_spanned!(span=> #before #place = #current #value;)
            }
            other => {
                return self
                    .reject(other, "a kernel can assign only to a variable, a field, an element or a tuple of them");
            }
        };
        self.commit(span, quote_spanned!(span=> { #statements }), changes)
    }

    pub(super) fn call(&mut self, span: Span, callee: TokenStream, args: &Punctuated<Expr, Token![,]>) -> TokenStream {
        let mut changes = Changes::default();
        let args: Vec<_> = args.iter().map(|arg| self.argument(arg, &mut changes)).collect();
        self.commit(span, quote_spanned!(span=> #callee(#(#args),*)), changes)
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> TokenStream {
        let (span, method, turbofish) = (call.span(), &call.method, &call.turbofish);
        let mut changes = Changes::default();
        // The method may take `&mut self`; only rustc knows. A commit costs nothing if it did not.
        let (mut before, mut place) = self.changed_place(&call.receiver, &mut changes);
        let (root, start) = (changes.roots.first().copied(), self.touched.len());
        let args: Vec<_> = call.args.iter().map(|arg| self.argument(arg, &mut changes)).collect();
        // In `s.push(s.len())` the argument commits `s`, which it cannot while `s` is lent. So the method gets a copy.
        if let Some(root) = root.filter(|root| self.touched[start..].contains(root)) {
            if self.changeable(&call.receiver).is_some() && self.scope[root].kind == Kind::Borrowed {
                place = quote_spanned!(span=> *#place);
            }
            let (stage, old, copy) = (self.stage(span), self.temporary(span), self.temporary(span));
            changes.declarations.extend(quote!(let #old; #[allow(unused_mut)] let mut #copy;));
            before.extend(quote_spanned!(span=> #old = #place; #copy = #old;));
            changes.write_backs.push(quote_spanned!(span=> #stage::update(&mut #place, #old, #copy);));
            place = copy.into_token_stream();
        }
        let mut invocation = quote_spanned!(method.span()=> #place.#method #turbofish(#(#args),*));
        if !before.is_empty() {
            invocation = quote_spanned!(span=> { #before #invocation });
        }
        self.commit(span, invocation, changes)
    }

    /// The only place where an exclusive reference may stand, since the call then bounds how long it lives.
    fn argument(&mut self, arg: &Expr, changes: &mut Changes) -> TokenStream {
        match bare(arg) {
            Expr::Reference(reference) if reference.mutability.is_some() => {
                if self.changeable(root_of(&reference.expr)).is_none() && contains_index(&reference.expr) {
                    return self.reject(reference, "only an element of a `mut` array can be borrowed as `&mut`");
                }
                let (before, place) = self.changed_place(&reference.expr, changes);
                let borrow = quote_spanned!(arg.span()=> &mut #place);
                if before.is_empty() { borrow } else { quote_spanned!(arg.span()=> { #before #borrow }) }
            }
            path => match self.changeable(path).filter(|&root| self.scope[root].kind == Kind::Borrowed) {
                Some(root) => {
                    changes.roots.push(root);
                    arg.to_token_stream()
                }
                None => self.expr(arg),
            },
        }
    }
}

fn contains_index(place: &Expr) -> bool {
    match bare(place) {
        Expr::Field(field) => contains_index(&field.base),
        Expr::Unary(unary) => contains_index(&unary.expr),
        other => matches!(other, Expr::Index(_)),
    }
}
