//! The macros that a kernel may use. Any other would hide its code from staging, so it is an error.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, Lit, Macro, Pat, Token, parse_quote, parse_quote_spanned};

use super::control::Path;
use super::matching::Arm;
use super::{Stager, bare};

fn name_of(call: &Macro) -> String {
    call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

pub fn diverges(call: &Macro) -> bool {
    matches!(&*name_of(call), "panic" | "unreachable" | "todo" | "unimplemented")
}

/// Text, and the expressions that go between its pieces.
struct Message {
    pieces: Vec<String>,
    values: Vec<Expr>,
}

impl Message {
    /// Reads a format string and its arguments, or else takes `fallback` as it is.
    fn parse(args: &[Expr], fallback: &str) -> syn::Result<Self> {
        let Some((format, args)) = args.split_first() else {
            return Ok(Self { pieces: vec![fallback.into()], values: Vec::new() });
        };
        let Expr::Lit(syn::ExprLit { lit: Lit::Str(format), .. }) = bare(format) else {
            return Err(Error::new_spanned(format, "expected a format string"));
        };
        let error = |message| Error::new(format.span(), message);
        let (text, mut args) = (format.value(), args.iter());
        let (mut rest, mut pieces, mut values) = (text.as_str(), vec![String::new()], Vec::new());
        while let Some(brace) = rest.find(['{', '}']) {
            let is_escape = rest[brace..].starts_with("{{") || rest[brace..].starts_with("}}");
            pieces.last_mut().expect("there is always a piece").push_str(&rest[..brace + usize::from(is_escape)]);
            if is_escape {
                rest = &rest[brace + 2..];
                continue;
            }
            let field = rest[brace..].strip_prefix('{').and_then(|open| open.split_once('}'));
            let (field, after) = field.ok_or_else(|| error("a brace in this format string has no partner"))?;
            values.push(match field.strip_suffix(":?").unwrap_or(field) {
                "" => args.next().ok_or_else(|| error("this format string has more `{}` than arguments"))?.clone(),
                name => {
                    let mut name: Ident = syn::parse_str(name)
                        .map_err(|_| error("a kernel's format string takes only `{}` and `{name}`"))?;
                    name.set_span(format.span());
                    parse_quote!(#name)
                }
            });
            pieces.push(String::new());
            rest = after;
        }
        pieces.last_mut().expect("there is always a piece").push_str(rest);
        match args.next() {
            Some(extra) => Err(Error::new_spanned(extra, "the format string has no `{}` for this argument")),
            None => Ok(Self { pieces, values }),
        }
    }
}

/// The expression as the author wrote it, on one line.
fn source_text(expr: &Expr) -> String {
    let (mut text, mut after_prefix) = (String::new(), true);
    for word in expr.to_token_stream().to_string().split_whitespace() {
        // Printed tokens have a space after a prefix operator, as in `- 1`.
        let expects_operand = !text.ends_with(|last: char| last.is_alphanumeric() || "_.)]}".contains(last));
        text.extend([if after_prefix { "" } else { " " }, word]);
        after_prefix = word
            .strip_suffix(['-', '!', '*', '&'])
            .is_some_and(|before| if before.is_empty() { expects_operand } else { before.ends_with(['(', '[']) });
    }
    let text = text.replace(" :: ", "::");
    let mut parts = text.split("::< ");
    let head = parts.next().unwrap_or_default().to_owned();
    parts.fold(head, |text, arguments| text + "::<" + &arguments.replacen(" > (", ">(", 1))
}

impl Stager {
    pub(super) fn macro_call(&mut self, call: &Macro) -> TokenStream {
        self.known_macro(call).unwrap_or_else(|error| self.record(error))
    }

    fn known_macro(&mut self, call: &Macro) -> syn::Result<TokenStream> {
        let (span, name) = (call.span(), name_of(call));
        let stage = self.stage(span);
        let args =
            || Ok::<_, Error>(Vec::from_iter(call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?));
        let too_few = || Error::new(span, format!("`{name}!` needs more arguments"));
        Ok(match name.strip_prefix("debug_").unwrap_or(&name) {
            "cfg" => quote_spanned!(span=> #stage::lit(#call)),
            "require" => match &args()?[..] {
                [condition] => self.require(condition),
                _ => return Err(Error::new(span, "`require!` takes one condition, whose text becomes the message")),
            },
            "print" | "println" => {
                let mut message = Message::parse(&args()?, "")?;
                message.pieces.last_mut().expect("there is always a piece").push_str(if name == "println" {
                    "\n"
                } else {
                    ""
                });
                self.output(span, "print", &message)
            }
            "assert" => {
                let args = args()?;
                let (condition, rest) = args.split_first().ok_or_else(too_few)?;
                let message = Message::parse(rest, &format!("assertion failed: {}", source_text(condition)))?;
                let condition = self.expr(condition);
                self.assert(span, condition, &message)
            }
            kind @ ("assert_eq" | "assert_ne") => {
                let args = args()?;
                let [left, right, rest @ ..] = &args[..] else { return Err(too_few()) };
                let (test, symbol) = if kind == "assert_eq" { (quote!(eq), "==") } else { (quote!(ne), "!=") };
                let (a, b) = (self.temporary(span), self.temporary(span));
                let mut message = Message::parse(
                    rest,
                    &format!("assertion failed: {} {symbol} {}", source_text(left), source_text(right)),
                )?;
                message.pieces.last_mut().expect("there is always a piece").push_str(" (left: ");
                message.pieces.extend([", right: ".into(), ")".into()]);
                message.values.extend([parse_quote!(#a), parse_quote!(#b)]);
                let (left, right) = (self.expr(left), self.expr(right));
                let check = self.assert(span, quote_spanned!(span=> #stage::#test(#a, #b)), &message);
                quote_spanned!(span=> ({ let (#a, #b) = (#left, #right); #check }))
            }
            "matches" => {
                let (subject, pattern) = call.parse_body_with(subject_and_pattern)?;
                let (yes, no, any) =
                    (parse_quote_spanned!(span=> true), parse_quote_spanned!(span=> false), parse_quote!(_));
                self.match_arms(span, &subject, &[Arm::new(&pattern, &yes), Arm::new(&any, &no)])
            }
            _ if diverges(call) => self.panic(span, &Message::parse(&args()?, &format!("`{name}!` was reached"))?),
            _ => {
                let message = "this macro cannot be used in a kernel; use a `#[device]` function, or `const { … }` for a constant";
                return Err(Error::new_spanned(&call.path, message));
            }
        })
    }

    /// Each side of `&&` is a condition of its own, so that a refusal names the one that failed.
    fn require(&mut self, condition: &Expr) -> TokenStream {
        let span = condition.span();
        if let Expr::Binary(syn::ExprBinary { left, op: BinOp::And(_), right, .. }) = bare(condition) {
            let (left, right) = (self.require(left), self.require(right));
            return quote_spanned!(span=> ({ #left; #right }));
        }
        let (stage, text, condition) = (self.stage(span), source_text(condition), self.expr(condition));
        quote_spanned!(span=> #stage::require(#condition, #text))
    }

    fn output(&mut self, span: Span, function: &str, Message { pieces, values }: &Message) -> TokenStream {
        let (stage, function) = (self.stage(span), Ident::new(function, span));
        let values: Vec<_> = values.iter().map(|value| self.expr(value)).collect();
        quote_spanned!(span=> #stage::#function(&[#(#pieces),*], &[#(#stage::printable(#values)),*]))
    }

    fn panic(&mut self, span: Span, message: &Message) -> TokenStream {
        let (record, leave) = (self.output(span, "panic", message), self.leave_path(span));
        quote_spanned!(span=> ({ #record; #leave }))
    }

    fn assert(&mut self, span: Span, condition: TokenStream, message: &Message) -> TokenStream {
        let holds = |_: &mut Self| Path { tokens: quote!(()), diverges: false };
        self.branch(span, condition, holds, |stager| Path { tokens: stager.panic(span, message), diverges: true })
            .tokens
    }
}

fn subject_and_pattern(input: ParseStream) -> syn::Result<(Expr, Pat)> {
    let subject = input.parse()?;
    input.parse::<Token![,]>()?;
    let mut pattern = Pat::parse_multi_with_leading_vert(input)?;
    if let Some(if_token) = input.parse()? {
        pattern =
            Pat::Guard(syn::PatGuard { attrs: Vec::new(), pat: Box::new(pattern), if_token, guard: input.parse()? });
    }
    input.parse::<Option<Token![,]>>()?;
    Ok((subject, pattern))
}
