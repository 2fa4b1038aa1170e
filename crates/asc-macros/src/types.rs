//! Rewrites the types that the author wrote: a scalar `T` becomes the handle `Val<T>`.

use proc_macro2::Ident;
use syn::spanned::Spanned;
use syn::{Generics, Type, TypeParamBound, WherePredicate, parse_quote_spanned};

use crate::Library;

/// The scalars that Rust's own `as` converts between.
pub const BUILT_IN: [&str; 13] =
    ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "usize", "isize", "f32", "f64"];

/// A type parameter with one of these bounds is a scalar.
const SCALAR_BOUNDS: [&str; 17] = [
    "Primitive",
    "Element",
    "Number",
    "Integer",
    "Signed",
    "Unsigned",
    "Score",
    "VectorFloat",
    "VectorNumber",
    "VectorInteger",
    "Rectifiable",
    "Comparable",
    "Bitwise",
    "Transposable",
    "Atomic",
    "Lane",
    "Payload",
];

/// Knows which type names are scalars.
#[derive(Clone)]
pub struct Types {
    pub library: Library,
    scalar_parameters: Vec<Ident>,
}

impl Types {
    pub fn new() -> Self {
        Self { library: Library::find(), scalar_parameters: Vec::new() }
    }

    /// The types in the scope of `generics`.
    pub fn within(&self, generics: &Generics) -> Self {
        let is_scalar = |bound: &TypeParamBound| match bound {
            TypeParamBound::Trait(bound) => {
                bound.path.segments.last().is_some_and(|last| SCALAR_BOUNDS.iter().any(|name| last.ident == name))
            }
            _ => false,
        };
        let mut types = self.clone();
        let declared = generics.type_params().filter(|param| param.bounds.iter().any(is_scalar));
        types.scalar_parameters.extend(declared.map(|param| param.ident.clone()));
        for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
            if let WherePredicate::Type(predicate) = predicate
                && predicate.bounds.iter().any(is_scalar)
            {
                types.scalar_parameters.extend(plain_name(&predicate.bounded_ty).cloned());
            }
        }
        types
    }

    pub fn is_scalar_name(&self, name: &Ident) -> bool {
        BUILT_IN.iter().chain(&["f16", "bf16"]).any(|scalar| name == scalar) || self.scalar_parameters.contains(name)
    }

    /// Generic arguments are left alone: the `f32` of `Tile<f32>` is an element type, not a value.
    pub fn stage(&self, ty: &mut Type) {
        match ty {
            Type::Array(array) => self.stage(&mut array.elem),
            Type::Group(group) => self.stage(&mut group.elem),
            Type::Paren(paren) => self.stage(&mut paren.elem),
            Type::Reference(reference) => self.stage(&mut reference.elem),
            Type::Tuple(tuple) => tuple.elems.iter_mut().for_each(|elem| self.stage(elem)),
            _ if plain_name(ty).is_some_and(|name| self.is_scalar_name(name)) => {
                let stage = self.library.stage(ty.span());
                *ty = parse_quote_spanned!(ty.span()=> #stage::Val<#ty>);
            }
            _ => {}
        }
    }

    pub fn staged(&self, ty: &Type) -> Type {
        let mut ty = ty.clone();
        self.stage(&mut ty);
        ty
    }
}

/// The name of a type that is one identifier.
pub fn plain_name(ty: &Type) -> Option<&Ident> {
    match ty {
        Type::Group(group) => plain_name(&group.elem),
        Type::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}
