//! `#[device]` on functions, structs, traits and `impl` blocks.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, Block, Error, FnArg, ImplItem, Item, ItemStruct, Member, Pat, ReturnType, Signature, TraitItem, Type,
    parse_quote,
};

use crate::body::{Stager, allowed_lints};
use crate::types::Types;

pub fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    if !options.is_empty() {
        return Err(Error::new_spanned(options, "`#[device]` takes no options"));
    }
    let types = Types::new();
    let mut item: Item = syn::parse2(item)?;
    let mut errors = TokenStream::new();
    match &mut item {
        Item::Fn(item) => stage_function(&types, &mut item.attrs, &mut item.sig, Some(&mut item.block), &mut errors),
        Item::Struct(item) => return Ok(stage_struct(&types, item)),
        Item::Impl(block) => {
            let types = types.within(&block.generics);
            let mut has_receiver = false;
            for item in &mut block.items {
                if let ImplItem::Fn(item) = item {
                    has_receiver |= item.sig.receiver().is_some();
                    stage_function(&types, &mut item.attrs, &mut item.sig, Some(&mut item.block), &mut errors);
                }
            }
            // Methods on a scalar belong to its handle; associated functions alone belong to the element type.
            if has_receiver {
                types.stage(&mut block.self_ty);
            }
        }
        Item::Trait(definition) => {
            let types = types.within(&definition.generics);
            for item in &mut definition.items {
                if let TraitItem::Fn(item) = item {
                    stage_function(&types, &mut item.attrs, &mut item.sig, item.default.as_mut(), &mut errors);
                }
            }
        }
        other => {
            let message = "`#[device]` applies to a function, struct, trait or `impl` block";
            errors.extend(Error::new(other.span(), message).into_compile_error());
        }
    }
    Ok(quote!(#errors #item))
}

/// Rejects the qualifiers that make no sense on a staged function.
pub fn check_signature(signature: &Signature) -> syn::Result<()> {
    let qualifier = (signature.constness.map(|token| ("const", token.span)))
        .or(signature.asyncness.map(|token| ("async", token.span)))
        .or(signature.abi.as_ref().map(|abi| ("extern", abi.span())));
    match qualifier {
        Some((word, span)) => Err(Error::new(span, format!("a device function cannot be `{word}`"))),
        None => Ok(()),
    }
}

fn stage_function(
    types: &Types,
    attrs: &mut Vec<Attribute>,
    signature: &mut Signature,
    block: Option<&mut Block>,
    errors: &mut TokenStream,
) {
    errors.extend(check_signature(signature).err().map(Error::into_compile_error));
    signature.constness = None;
    let types = types.within(&signature.generics);
    let mut stager = Stager::new(types.clone());
    let mut prelude = TokenStream::new();
    for (position, input) in signature.inputs.iter_mut().enumerate() {
        match input {
            FnArg::Receiver(receiver) => prelude.extend(stager.receiver(receiver)),
            FnArg::Typed(input) => {
                types.stage(&mut input.ty);
                let argument = match &*input.pat {
                    Pat::Ident(pattern) => pattern.ident.clone(),
                    _ => format_ident!("argument{position}", span = Span::mixed_site()),
                };
                prelude.extend(stager.parameter(&input.pat, &input.ty, &argument));
                *input.pat = parse_quote!(#argument);
            }
        }
    }
    let result: Type = match &mut signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => {
            types.stage(ty);
            if matches!(**ty, Type::ImplTrait(_)) { parse_quote!(_) } else { (**ty).clone() }
        }
    };
    let Some(block) = block else { return errors.extend(stager.into_errors()) };
    let body = stager.function_body(block, false);
    errors.extend(stager.into_errors());
    let (stage, name) = (types.library.stage(Span::call_site()), signature.ident.unraw().to_string());
    // The closure ends the reach of `#[track_caller]`, so that each line of the body reports its own place.
    *block = Block {
        brace_token: block.brace_token,
        stmts: vec![syn::Stmt::Expr(
            syn::Expr::Verbatim(
                quote!(#stage::call(#name, ::core::module_path!(), move || -> #result { #prelude #body })),
            ),
            None,
        )],
    };
    attrs.extend([parse_quote!(#[track_caller]), allowed_lints()]);
}

fn stage_struct(types: &Types, item: &mut ItemStruct) -> TokenStream {
    let types = types.within(&item.generics);
    item.fields.iter_mut().for_each(|field| types.stage(&mut field.ty));
    let stage = types.library.stage(Span::call_site());
    let members: Vec<Member> = item.fields.members().collect();
    let names = members.iter().map(|member| match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.to_token_stream().to_string(),
    });
    let mut generics = item.generics.clone();
    // Bounds on the fields make a field that is not a device value an error at its own type.
    for ty in item.fields.iter().map(|field| &field.ty) {
        generics.make_where_clause().predicates.push(syn::parse_quote_spanned!(ty.span()=> #ty: #stage::Staged));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let name = &item.ident;
    let derives_copy = item.attrs.iter().any(|attr| {
        attr.path().is_ident("derive")
            && attr.to_token_stream().to_string().split(|c: char| !c.is_alphanumeric()).any(|word| word == "Copy")
    });
    let copy = (!derives_copy).then(|| {
        quote! {
            #[automatically_derived]
            impl #parameters ::core::marker::Copy for #name #arguments #bounds {}
            #[automatically_derived]
            impl #parameters ::core::clone::Clone for #name #arguments #bounds {
                fn clone(&self) -> Self { *self }
            }
        }
    });
    quote! {
        #item
        #copy
        #[automatically_derived]
        impl #parameters #stage::Staged for #name #arguments #bounds {
            fn visit(&mut self, _visitor: &mut #stage::Visitor<'_>) {
                #(_visitor.field(#names, &mut self.#members);)*
            }

            fn placeholder() -> Self {
                Self { #(#members: #stage::Staged::placeholder(),)* }
            }
        }
    }
}
