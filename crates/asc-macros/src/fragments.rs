//! Expressions that `macro_rules!` has put into a kernel.
//!
//! Each comes in invisible brackets, which rustc ignores in what a procedural macro gives back. So `3 * $sum` with
//! `1 + 1` would be 4 wherever the tokens are passed on as they are: in literals, `const` blocks, shapes and lengths.

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};
use syn::Expr;

/// Turns the invisible brackets that decide the order of operations into parentheses.
pub fn parenthesised(tokens: TokenStream) -> TokenStream {
    let mut tokens = tokens.into_iter().peekable();
    let mut result = TokenStream::new();
    while let Some(mut token) = tokens.next() {
        if let TokenTree::Group(group) = &token {
            let is_operation = group.delimiter() == Delimiter::None && needs_parentheses(group, tokens.peek());
            let delimiter = if is_operation { Delimiter::Parenthesis } else { group.delimiter() };
            let mut visible = Group::new(delimiter, parenthesised(group.stream()));
            visible.set_span(group.span());
            token = visible.into();
        }
        result.extend([token]);
    }
    result
}

fn needs_parentheses(fragment: &Group, next: Option<&TokenTree>) -> bool {
    match syn::parse2(fragment.stream()) {
        Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Range(_)) => true,
        // Only a method, a field or an index binds tighter, and a pattern such as `$low..=$high` takes no parentheses.
        Ok(Expr::Unary(_)) => match next {
            Some(TokenTree::Punct(dot)) => dot.as_char() == '.' && dot.spacing() == Spacing::Alone,
            Some(TokenTree::Group(index)) => index.delimiter() == Delimiter::Bracket,
            _ => false,
        },
        _ => false,
    }
}
