//! The kernels that a package's source declares, whether or not `cfg` lets them into a build.
//!
//! A build cannot tell a kernel that was deleted from one behind a feature that is off, so the source's tokens are read.
//! In doubt a name counts as declared, since that only keeps a snapshot.

use std::collections::BTreeSet;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

#[derive(Default)]
pub struct Declared {
    /// Of `#[kernel]` functions, and of their instances.
    names: BTreeSet<String>,
    /// What is passed to macros outside functions, which may make kernels of it.
    macro_arguments: BTreeSet<String>,
    /// Whether a kernel's name is put together from pieces, as by `paste!`.
    joins_names: bool,
    /// Whether a build script writes kernels, which may then have any name.
    generates_kernels: bool,
    /// Whether anything depends on a `cfg`, other than tests.
    is_configurable: bool,
    /// Whether a module comes from elsewhere than the files that are read, by `#[path]` or a link.
    has_foreign_modules: bool,
    /// The macros that are called outside functions, and those that are defined here. Any other may make a kernel.
    called_macros: BTreeSet<String>,
    defined_macros: BTreeSet<String>,
}

/// Macros of the standard library that make no item.
const HARMLESS_MACROS: [&str; 8] =
    ["assert", "cfg", "compile_error", "concat", "env", "include_bytes", "include_str", "stringify"];

impl Declared {
    /// Reads the library of the package in this folder.
    pub fn in_package(package: &Path) -> std::io::Result<Self> {
        let build_script = std::fs::read_to_string(package.join("build.rs")).unwrap_or_default();
        let mut declared = Self { generates_kernels: build_script.contains("#[kernel"), ..Self::default() };
        declared.read_folder(package, &["target", "tests", "benches", "examples"])?;
        Ok(declared)
    }

    pub fn contains(&self, kernel: &str) -> bool {
        let is_foreign = |name: &String| !self.defined_macros.contains(name) && !HARMLESS_MACROS.contains(&&**name);
        let has_unread_code = self.has_foreign_modules || self.called_macros.iter().any(is_foreign);
        self.generates_kernels
            || (self.is_configurable && has_unread_code)
            || self.names.contains(kernel)
            || self.macro_arguments.contains(kernel)
            || (self.joins_names && kernel.split('_').any(|piece| self.macro_arguments.contains(piece)))
    }

    fn read_folder(&mut self, folder: &Path, skipped: &[&str]) -> std::io::Result<()> {
        for entry in std::fs::read_dir(folder)? {
            let entry = entry?;
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            if entry.file_type()?.is_dir() {
                let is_foreign = ["Cargo.toml", "CACHEDIR.TAG"].iter().any(|mark| path.join(mark).exists());
                if !is_foreign && !name.starts_with('.') && !skipped.contains(&&*name) {
                    self.read_folder(&path, &[])?;
                }
            } else if path.is_dir() {
                self.has_foreign_modules |= !name.starts_with('.') && !skipped.contains(&&*name);
            } else if name.ends_with(".rs") && path.is_file() {
                self.read_source(&String::from_utf8_lossy(&std::fs::read(&path)?));
            }
        }
        Ok(())
    }

    fn read_source(&mut self, text: &str) {
        match text.parse() {
            Ok(tokens) => self.scan(tokens, Within::Module),
            // rustc does not read a module that is left out, so it may be half written.
            Err(_) => self.names.extend(text.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned)),
        }
    }

    fn scan(&mut self, tokens: TokenStream, within: Within) {
        use TokenTree::{Group, Ident, Punct};
        let tokens: Vec<_> = tokens.into_iter().collect();
        let (mut is_kernel, mut next_group) = (false, within);
        for at in 0..tokens.len() {
            match &tokens[at..] {
                [Punct(hash), Group(attribute), ..] if hash.as_char() == '#' && words(attribute).contains("kernel") => {
                    is_kernel = true;
                    self.add_instances(attribute);
                }
                [Punct(hash), Group(attribute), ..] | [Punct(hash), Punct(_), Group(attribute), ..]
                    if hash.as_char() == '#' =>
                {
                    self.read_attribute(&words(attribute));
                }
                [Ident(keyword), Punct(_), Ident(name), ..] if keyword == "macro_rules" => {
                    self.defined_macros.insert(unraw(name));
                }
                [Ident(keyword), name, ..] if keyword == "fn" => {
                    next_group = Within::Function;
                    match (std::mem::take(&mut is_kernel), name) {
                        (true, Ident(name)) => _ = self.names.insert(unraw(name)),
                        (true, Group(_)) => self.joins_names = true,
                        _ => {}
                    }
                }
                [Ident(name), Punct(bang), Group(arguments), ..]
                    if bang.as_char() == '!' && within == Within::Module =>
                {
                    self.called_macros.insert(unraw(name));
                    self.macro_arguments.extend(words(arguments));
                }
                [Group(group), ..] => {
                    self.scan(group.stream(), next_group);
                    if group.delimiter() == Delimiter::Brace {
                        next_group = within;
                    }
                }
                _ => {}
            }
        }
    }

    fn read_attribute(&mut self, words: &BTreeSet<String>) {
        let is_of_tests = |word: &String| ["cfg", "test", "doctest"].contains(&&**word);
        self.is_configurable |= (words.contains("cfg") || words.contains("cfg_attr")) && !words.iter().all(is_of_tests);
        self.has_foreign_modules |= words.contains("path");
    }

    /// An instance is written `NAME = <TYPES>`.
    fn add_instances(&mut self, group: &proc_macro2::Group) {
        use TokenTree::{Group, Ident, Punct};
        let tokens: Vec<_> = group.stream().into_iter().collect();
        for at in 0..tokens.len() {
            match &tokens[at..] {
                [Ident(name), Punct(a), Punct(b), ..] if (a.as_char(), b.as_char()) == ('=', '<') => {
                    self.names.insert(unraw(name));
                }
                [Group(inner), ..] => self.add_instances(inner),
                _ => {}
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Module,
    Function,
}

fn unraw(name: &proc_macro2::Ident) -> String {
    name.to_string().trim_start_matches("r#").to_owned()
}

/// The identifiers and literals at any depth.
fn words(group: &proc_macro2::Group) -> BTreeSet<String> {
    let of_token = |token| match token {
        TokenTree::Group(inner) => words(&inner),
        TokenTree::Ident(name) => [unraw(&name)].into(),
        TokenTree::Literal(literal) => [literal.to_string()].into(),
        TokenTree::Punct(_) => BTreeSet::new(),
    };
    group.stream().into_iter().flat_map(of_token).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declares_top_k(source: &str) -> bool {
        let mut declared = Declared::default();
        declared.read_source(source);
        declared.contains("top_k")
    }

    #[test]
    fn a_kernel_is_found_however_it_is_declared() {
        for source in [
            "#[cfg(unix)] #[kernel] pub fn top_k() {}",
            "fn f() {} mod inner { #[asc_kernel::kernel(blocks = 1)] #[doc = \"\"] pub(crate) fn r#top_k() {} }",
            "#[cfg_attr(unix, kernel(top_k = <f32>))] fn generic<T>() {}",
            "macro_rules! make { () => { #[kernel] fn top_k() {} } }",
            "fn f() {} make!(top_k, f32);",
            "macro_rules! make { ($n:ident) => { paste! { #[kernel] fn [<$n _ k>]() {} } } } make!(top);",
            "#[kernel] fn top_k() { half written",
            "#[cfg(feature = \"more\")] #[path = \"../../more.rs\"] mod more;",
            "#[cfg(feature = \"more\")] include!(\"more.in\");",
            "#[cfg(feature = \"more\")] mod more { dependency::make_kernels!(); }",
        ] {
            assert!(declares_top_k(source), "{source}");
        }
    }

    #[test]
    fn other_uses_of_a_name_declare_no_kernel() {
        for source in [
            "// #[kernel] fn top_k() {}",
            "#[kernel] fn other() {} #[device] fn top_k() {}",
            "#[kernel(sample(top_k = 8))] fn other(top_k: usize) { require!(top_k > 0); }",
            "make!(top, k);",
            "#[cfg(test)] mod tests; dependency::make_kernels!();",
            "#[cfg(unix)] make!(); macro_rules! make { () => { #[kernel] fn other() {} } }",
        ] {
            assert!(!declares_top_k(source), "{source}");
        }
    }
}
