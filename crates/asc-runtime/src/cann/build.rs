//! Builds a kernel's device object or launch library, or finds it in the cache.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use asc_cache::{build_once, cache_dir, digest, publish};
use asc_ir::{Kernel, Op};

use super::{Cann, CannError};

/// What the vendor's compiler made.
pub struct Built {
    /// The file, in the cache.
    pub path: PathBuf,
    /// What the tools said on the way.
    pub warnings: String,
}

/// Auto-sync stays on, as in the vendor's builds, because its headers read `GatherMask`'s count with no flag of their
/// own. Dumping is off, because it needs a buffer that only the vendor's launch code passes. The kernel
/// is declared as for CANN 8.5, since `__vector__` is documented only for `.asc` files.
const OBJECT_FLAGS: &str = "-O3 -std=c++17 --cce-aicore-arch=dav-c220-vec --cce-aicore-only --cce-auto-sync \
    --cce-disable-kernel-global-attr-check \
    -mllvm -cce-aicore-stack-size=0x8000 -mllvm -cce-aicore-function-stack-size=0x8000 \
    -mllvm -cce-aicore-dcci-insert-for-scalar=false -DASCENDC_DUMP=0 -D__NPU_TILING__ -DTILING_KEY_VAR=0 \
    -DRS_CANN_RELEASE=0";

/// Below the tools' folder. Releases differ in which of them exist.
const INCLUDE_DIRS: &str = "tikcpp/tikcfw tikcpp/tikcfw/impl tikcpp/tikcfw/interface asc asc/include asc/include/basic_api \
    asc/include/adv_api asc/include/c_api asc/include/simt_api asc/include/utils asc/impl/basic_api asc/impl/adv_api \
    asc/impl/c_api asc/impl/simt_api asc/impl/utils";

/// For a `.asc` file the compiler finds the AscendC headers itself, and has auto-sync on.
const LIBRARY_FLAGS: &str = "-shared -fPIC -O2 -std=c++17 --npu-arch=dav-2201";

impl Cann {
    /// Compiles and links `cpp`, the text of `kernel`, to an ELF file for a vector core.
    pub fn build_object(&self, kernel: &Kernel, cpp: &str) -> Result<Built, CannError> {
        // A distribution's linker does not know the target.
        let linker = self.part(self.compiler.with_file_name("ld.lld"), "`ld.lld` beside its compiler")?;
        let flags: Vec<_> = OBJECT_FLAGS.split_whitespace().map(OsString::from).chain(self.includes()).collect();
        let sources = [(format!("{}.cpp", kernel.name), cpp)];
        self.cached(&sources, &flags, &format!("{}.o", kernel.name), |source, linked| {
            let compiled = linked.with_extension("unlinked.o");
            let (mut compile, mut link) = (Command::new(&self.compiler), Command::new(linker));
            compile.args(["-c", "-x", "cce"]).arg(source).arg("-o").arg(&compiled).args(&flags);
            link.args(["-m", "aicorelinux", "-Ttext=0"]).arg(&compiled).args(["-static", "-o"]).arg(linked);
            Ok(run(&mut compile, source.display())? + &run(&mut link, source.display())?)
        })
    }

    /// Builds `cpp`, the text of `kernel`, and its launcher to a shared library for this host.
    pub fn build_library(&self, kernel: &Kernel, cpp: &str) -> Result<Built, CannError> {
        let (name, launcher) = (&kernel.name, asc_codegen::emit_launcher(kernel));
        let mut flags: Vec<_> = LIBRARY_FLAGS.split(' ').map(OsString::from).collect();
        // With dumping on, the vendor's launch code allocates a buffer, and waits to print it, at every launch.
        let prints = kernel.body.iter().any(|inst| inst.any(&mut |inner| matches!(inner.op, Op::Print(_))));
        flags.extend((!prints).then(|| "-DASCENDC_DUMP=0".into()));
        flags.extend(["-I".into(), self.root.join("include").into(), "-L".into(), self.root.join("lib64").into()]);
        flags.push("-lascendcl".into());
        let sources = [
            (format!("{name}.asc"), &*launcher.source),
            (format!("{name}.h"), &launcher.header),
            (format!("{name}.cpp"), cpp),
        ];
        self.cached(&sources, &flags, &format!("lib{name}.so"), |source, library| {
            run(Command::new(&self.compiler).arg(source).arg("-o").arg(library).args(&flags), source.display())
        })
    }

    /// What the compiler says of itself.
    pub fn compiler_version(&self) -> Result<&str, CannError> {
        if let Some(known) = self.compiler_version.get() {
            return Ok(known);
        }
        let said = run(Command::new(&self.compiler).arg("--version"), "`--version`")?;
        Ok(self.compiler_version.get_or_init(|| said))
    }

    /// `build` is given the first source and where to write. It reads the cache's own copies of the sources, so that
    /// nothing can change between the digest and the compiler.
    fn cached(
        &self,
        sources: &[(String, &str)],
        flags: &[OsString],
        output: &str,
        build: impl FnOnce(&Path, &Path) -> Result<String, CannError>,
    ) -> Result<Built, CannError> {
        // The release stands for the headers, and a shared home folder may serve hosts of both architectures.
        let release = self.version().unwrap_or_default();
        let toolchain = [self.compiler_version()?, &release, std::env::consts::ARCH].map(str::as_bytes);
        let texts = sources.iter().flat_map(|(name, text)| [name.as_bytes(), text.as_bytes()]);
        let parts = toolchain.into_iter().chain(flags.iter().map(|flag| flag.as_encoded_bytes())).chain(texts);
        let folder = cache_dir().join("npu").join(digest(&parts.collect::<Vec<_>>()));
        sources.iter().try_for_each(|(name, text)| publish(&folder.join(name), text))?;
        let path = folder.join(output);
        let warnings = build_once(&path, |partial| build(&folder.join(&sources[0].0), partial))?;
        Ok(Built { path, warnings })
    }

    fn includes(&self) -> Vec<OsString> {
        let versions = ["version/asc_devkit_version.h", "version/cann_version.h", "ascendc/asc_devkit_version.h"]
            .map(|name| self.root.join("include").join(name));
        let version = versions.into_iter().find(|header| header.is_file()).map(|header| ("-include", header));
        let bases = [self.tools.clone(), self.root.join("compiler")];
        let base =
            bases.iter().find(|base| base.join("tikcpp").is_dir() || base.join("asc").is_dir()).unwrap_or(&self.tools);
        let dirs =
            INCLUDE_DIRS.split_whitespace().map(|dir| base.join(dir)).filter(|dir| dir.is_dir()).map(|dir| ("-I", dir));
        version.into_iter().chain(dirs).flat_map(|(flag, path)| [flag.into(), path.into()]).collect()
    }
}

/// Gives what the tool said.
fn run(command: &mut Command, input: impl ToString) -> Result<String, CannError> {
    let tool = PathBuf::from(command.get_program());
    let result = command.output().map_err(|source| CannError::Io { path: tool.clone(), source })?;
    let output = String::from_utf8_lossy(&[result.stdout, result.stderr].concat()).into_owned();
    if result.status.success() {
        Ok(output)
    } else {
        Err(CannError::Failed { tool, input: input.to_string(), status: result.status, output })
    }
}
