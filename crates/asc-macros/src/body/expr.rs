//! Expressions without control flow. Arithmetic and calls stay as written; what Rust cannot overload becomes a call.

use proc_macro2::{Ident, Punct, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprBinary, ExprCall, ExprCast, ExprPath, ExprRange, ExprStruct, Lit, RangeLimits, UnOp};

use super::bindings::{Kind, is_constant_name};
use super::{Stager, bare};
use crate::types::{BUILT_IN, plain_name};

/// Staging recurses over an expression, on rustc's stack.
const MAX_CHAINED: usize = 1200;

fn first_operand(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Binary(binary) => Some(&binary.left),
        Expr::MethodCall(call) => Some(&call.receiver),
        _ => None,
    }
}

fn innermost(expr: &Expr) -> &Expr {
    std::iter::successors(Some(expr), |expr| first_operand(expr)).last().unwrap_or(expr)
}

/// Whether `expr` is made of literals alone. It is then left to rustc, which refuses an overflow such as `1 << 40`.
fn is_literal(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(literal) => matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_)),
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        Expr::Binary(binary) => is_literal(&binary.left) && is_literal(&binary.right),
        _ => false,
    }
}

impl Stager {
    pub fn expr(&mut self, expr: &Expr) -> TokenStream {
        if let Some(last) = std::iter::successors(Some(expr), |expr| first_operand(expr)).nth(MAX_CHAINED) {
            let message = format!("more than {MAX_CHAINED} operations are chained here; split them with `let`");
            return self.record(syn::Error::new(innermost(last).span(), message));
        }
        let span = expr.span();
        let stage = self.stage(span);
        match expr {
            _ if is_literal(expr) => quote_spanned!(span=> #stage::lit(#expr)),
            Expr::Lit(_) => self.reject(expr, "a kernel has numbers and `bool`, but no text or characters"),
            Expr::Const(_) => quote_spanned!(span=> #stage::constant(#expr)),
            Expr::Path(path) => self.path(path),
            Expr::Paren(syn::ExprParen { expr: inner, .. }) | Expr::Group(syn::ExprGroup { expr: inner, .. }) => {
                let inner = self.expr(inner);
                quote_spanned!(span=> (#inner))
            }
            Expr::Field(_) | Expr::Index(_) | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. }) => self.read(expr),
            Expr::Unary(unary) => {
                let (op, operand) = (unary.op, self.expr(&unary.expr));
                quote!(#op #operand)
            }
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Assign(assign) => self.assignment(span, &assign.left, None, &assign.right),
            Expr::Call(call) => self.function_call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Reference(reference) if reference.mutability.is_none() => {
                let referent = self.expr(&reference.expr);
                // It refers to a copy, because a variable cannot be committed while it is lent.
                quote_spanned!(span=> &{ #referent })
            }
            Expr::Reference(_) => self.reject(expr, "in a kernel, `&mut` can only be passed straight to a call"),
            Expr::Range(range) => self.range(range),
            Expr::Tuple(tuple) => {
                let elems: Vec<_> = tuple.elems.iter().map(|elem| self.element(elem)).collect();
                quote_spanned!(span=> (#(#elems,)*))
            }
            Expr::Array(array) => {
                let elems: Vec<_> = array.elems.iter().map(|elem| self.element(elem)).collect();
                quote_spanned!(span=> [#(#elems),*])
            }
            Expr::Repeat(repeat) => {
                let (elem, len) = (self.expr(&repeat.expr), &repeat.len);
                quote_spanned!(span=> #stage::repeat::<_, { #len }>(#elem))
            }
            Expr::Struct(literal) => self.struct_literal(literal),
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Block(block) => self.labelled_block(block),
            Expr::If(branch) => self.if_else(branch),
            Expr::Match(matching) => self.matching(matching),
            Expr::ForLoop(repetition) => self.for_loop(repetition),
            Expr::While(repetition) => {
                self.endless_loop(span, &repetition.label, Some(&repetition.cond), &repetition.body)
            }
            Expr::Loop(repetition) => self.endless_loop(span, &repetition.label, None, &repetition.body),
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => self.jump(expr),
            Expr::Closure(_) => self.reject(expr, "a kernel cannot have closures; use a `#[device]` function or trait"),
            Expr::Let(_) => self.reject(expr, "`if let` and `while let` are not supported in a kernel; use `match`"),
            Expr::Try(_) => self.reject(expr, "`?` is not supported in a kernel, which has no `Option` or `Result`"),
            _ => self.reject(expr, "this kind of expression is not supported in a kernel"),
        }
    }

    /// An element of a list, which `#[cfg]` could otherwise seem to remove while its effects stayed.
    fn element(&mut self, expr: &Expr) -> TokenStream {
        match super::attributes(expr).first() {
            Some(attr) => self.reject(attr, "an attribute cannot stand inside an expression in a kernel"),
            None => self.expr(expr),
        }
    }

    fn path(&mut self, path: &ExprPath) -> TokenStream {
        let expr = Expr::Path(path.clone());
        if self.changeable(&expr).is_some_and(|position| self.scope[position].kind == Kind::Borrowed) {
            return self
                .reject(path, "in a kernel, a `&mut` parameter can only be dereferenced or passed straight to a call");
        }
        let stage = self.stage(path.span());
        match path.path.segments.last() {
            Some(last) if is_constant_name(&last.ident) => quote_spanned!(path.span()=> #stage::constant(#path)),
            _ => path.to_token_stream(),
        }
    }

    fn binary(&mut self, binary: &ExprBinary) -> TokenStream {
        let (span, op) = (binary.span(), binary.op);
        let spelling = op.to_token_stream().to_string();
        let comparison = match op {
            BinOp::And(_) | BinOp::Or(_) => return self.short_circuit(binary),
            BinOp::Eq(_) => Some("eq"),
            BinOp::Ne(_) => Some("ne"),
            BinOp::Lt(_) => Some("lt"),
            BinOp::Le(_) => Some("le"),
            BinOp::Gt(_) => Some("gt"),
            BinOp::Ge(_) => Some("ge"),
            _ => None,
        };
        if let (None, Some(operator)) = (comparison, spelling.strip_suffix('=')) {
            let tokens = operator.char_indices().map(|(position, symbol)| {
                let mut punct =
                    Punct::new(symbol, if position + 1 < operator.len() { Spacing::Joint } else { Spacing::Alone });
                punct.set_span(op.span());
                TokenTree::from(punct)
            });
            return self.assignment(span, &binary.left, Some(tokens.collect()), &binary.right);
        }
        let (left, right) = (self.expr(&binary.left), self.expr(&binary.right));
        match comparison {
            Some(name) => {
                let (stage, name) = (self.stage(op.span()), Ident::new(name, op.span()));
                quote_spanned!(op.span()=> #stage::#name(#left, #right))
            }
            None => quote!(#left #op #right),
        }
    }

    fn cast(&mut self, cast: &ExprCast) -> TokenStream {
        let (span, ty) = (cast.span(), &cast.ty);
        let stage = self.stage(span);
        // Rust gives a literal the type that it is cast to, as in `0xFFFF_FFFF as u64`.
        if is_literal(&cast.expr) && plain_name(ty).is_some_and(|name| BUILT_IN.iter().any(|built_in| name == built_in))
        {
            return quote_spanned!(span=> #stage::lit(#cast));
        }
        let value = self.expr(&cast.expr);
        quote_spanned!(span=> #stage::cast::<#ty, _>(#value))
    }

    fn function_call(&mut self, call: &ExprCall) -> TokenStream {
        let span = call.span();
        let stage = self.stage(span);
        let Expr::Path(path) = bare(&call.func) else {
            return self.reject(&call.func, "a kernel can only call a function by its name");
        };
        let callee = match path.path.segments.iter().collect::<Vec<_>>()[..] {
            [.., last] if last.ident == "size_of" => return quote_spanned!(span=> #stage::constant(#call)),
            [ty, function] if self.types.is_scalar_name(&ty.ident) && is_scalar_function(&function.ident) => {
                quote_spanned!(span=> #stage::Val::<#ty>::#function)
            }
            _ => path.to_token_stream(),
        };
        self.call(span, callee, &call.args)
    }

    fn range(&mut self, range: &ExprRange) -> TokenStream {
        let span = range.span();
        let stage = self.stage(span);
        let [start, end] = [&range.start, &range.end].map(|bound| bound.as_ref().map(|bound| self.expr(bound)));
        match (start, end, range.limits) {
            (Some(start), Some(end), RangeLimits::HalfOpen(_)) => quote_spanned!(span=> #stage::range(#start, #end)),
            (Some(start), Some(end), RangeLimits::Closed(_)) => {
                quote_spanned!(span=> #stage::range_inclusive(#start, #end))
            }
            (start, end, limits) => quote_spanned!(span=> (#start #limits #end)),
        }
    }

    fn struct_literal(&mut self, literal: &ExprStruct) -> TokenStream {
        let mut literal = literal.clone();
        for field in &mut literal.fields {
            let value = self.expr(&field.expr);
            // The parentheses keep clippy from asking for the shorthand that the author may have written.
            field.expr = Expr::Verbatim(quote_spanned!(field.expr.span()=> ({ #value })));
            field.colon_token.get_or_insert_default();
        }
        if let Some(rest) = &mut literal.rest {
            **rest = Expr::Verbatim(self.expr(rest));
        }
        literal.into_token_stream()
    }
}

/// Whether `u32::name(…)` is a function of the scalar itself, rather than of a trait that the element type has.
fn is_scalar_function(name: &Ident) -> bool {
    ["from", "from_bits", "from_f32", "to_bits", "min", "max", "clamp", "abs", "div_ceil", "default"]
        .iter()
        .any(|known| name == known)
}
