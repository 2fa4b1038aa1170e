//! What stops a simulated launch.

use asc_ir::Diagnostic;

use crate::Executable;

/// A place in a program, as its [`Executable`] numbers them.
pub type SiteId = u32;

/// A diagnostic whose places are still numbers.
#[derive(Debug)]
pub struct Fault {
    pub diagnostic: Diagnostic,
    /// Filled in by whoever was executing, if it is not set.
    pub site: Option<SiteId>,
    pub block: Option<u32>,
    related: Vec<(String, SiteId)>,
}

pub type Result<T = ()> = std::result::Result<T, Box<Fault>>;

#[cold]
pub fn fault(message: impl Into<String>) -> Box<Fault> {
    Diagnostic::new(message).into()
}

impl From<Diagnostic> for Box<Fault> {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(Fault { diagnostic, site: None, block: None, related: Vec::new() })
    }
}

impl Fault {
    pub fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.diagnostic.help = Some(help.into());
        self
    }

    pub fn at(mut self: Box<Self>, site: SiteId) -> Box<Self> {
        self.site.get_or_insert(site);
        self
    }

    pub fn on(mut self: Box<Self>, block: u32) -> Box<Self> {
        self.block.get_or_insert(block);
        self
    }

    pub fn related(mut self: Box<Self>, message: impl Into<String>, site: SiteId) -> Box<Self> {
        self.related.push((message.into(), site));
        self
    }

    pub fn resolve(self, program: &dyn Executable, blocks: u32) -> Diagnostic {
        let mut diagnostic = self.diagnostic.at(self.site.map(|site| program.trace(site)).unwrap_or_default());
        if let Some(block) = self.block {
            diagnostic = diagnostic.note(format!("on core {block} of {blocks}"));
        }
        self.related
            .into_iter()
            .fold(diagnostic, |diagnostic, (message, site)| diagnostic.note_at(message, program.trace(site)))
    }
}
