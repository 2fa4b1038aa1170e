//! Writes a kernel's launcher, which the vendor's compiler builds into a shared library, and the C header for it.
//!
//! The launcher starts the kernel with `<<<>>>`, so that the compiler does the registration, the packing of arguments
//! and the set-up of barriers across cores.

use asc_ir::chip::CACHE_LINE_BYTES;
use asc_ir::{Kernel, Param, Role};

use super::contract::{ContractWriter, helpers_of, host_type};
use super::names::{Names, symbol_name};
use super::text::{Text, comment, string_literal};
use super::{introduction, word_type};
use crate::{LineRule, line_rules};

/// The host's side of a kernel.
pub struct Launcher {
    /// `KERNEL.h`, for C and C++.
    pub header: String,
    /// `KERNEL.asc`, which includes that and `KERNEL.cpp`.
    pub source: String,
}

/// The launcher's function that checks nothing: `int (void* stream, uint32_t blocks, const uint64_t* words)`.
pub fn enqueue_symbol(kernel: &Kernel) -> String {
    symbol_name(kernel) + "_enqueue"
}

/// The launcher of a kernel that has been through [`crate::compile`].
pub fn emit_launcher(kernel: &Kernel) -> Launcher {
    let mut names = Names::default();
    let symbol = symbol_name(kernel);
    for suffix in ["", "_sizes", "_plan", "_launch", "_start", "_enqueue"] {
        names.declare(&format!("{symbol}{suffix}"));
    }
    kernel.params.iter().for_each(|param| _ = names.declare_value(param.value, &param.name));
    let [stream, cores, sizes, blocks, words] =
        ["stream", "cores", "sizes", "blocks", "words"].map(|name| names.declare(name));
    let mut writer = LauncherWriter { kernel, names, symbol, stream, cores, sizes, blocks, words };
    Launcher { header: writer.header(), source: writer.source() }
}

/// All but the first two fields are names in the C++, which give way to the author's.
struct LauncherWriter<'a> {
    kernel: &'a Kernel,
    names: Names,
    symbol: String,
    stream: String,
    cores: String,
    sizes: String,
    blocks: String,
    words: String,
}

impl LauncherWriter<'_> {
    fn declaration(&self, param: &Param) -> String {
        let (ty, name) = (host_type(param.dtype), self.names.value(param.value));
        match param.role {
            Role::Scalar => format!("{ty} {name}"),
            Role::Input => format!("const {ty}* {name}"),
            Role::Workspace => format!("void* {name}"),
            _ => format!("{ty}* {name}"),
        }
    }

    fn plan_signature(&self) -> String {
        let Self { symbol, cores, sizes, .. } = self;
        let scalars: String = self.kernel.scalar_params().map(|param| self.declaration(param) + ", ").collect();
        format!("const char* {symbol}_plan({scalars}uint32_t {cores}, {symbol}_sizes* {sizes})")
    }

    fn launch_signature(&self) -> String {
        let params: String = self.kernel.params.iter().map(|param| format!(", {}", self.declaration(param))).collect();
        format!("const char* {}_launch(void* {}{params})", self.symbol, self.stream)
    }

    fn enqueue_parameters(&self) -> String {
        let Self { stream, blocks, words, .. } = self;
        format!("(void* {stream}, uint32_t {blocks}, const uint64_t* {words})")
    }

    fn enqueue_signature(&self) -> String {
        format!("int {}{}", enqueue_symbol(self.kernel), self.enqueue_parameters())
    }

    fn tensors(&self) -> impl Iterator<Item = &Param> {
        self.kernel.params.iter().filter(|param| param.role != Role::Scalar)
    }

    fn header(&self) -> String {
        let mut out: String = introduction(self.kernel).iter().map(|line| comment(line) + "\n").collect();
        out += "\n#pragma once\n\n#include <stdbool.h>\n#include <stdint.h>\n\n";
        out += "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n";
        let mut text = Text::default();
        text.line("// What a launch comes to.");
        text.open("typedef struct");
        text.line("uint32_t blocks;");
        for param in self.tensors() {
            let role = match param.role {
                Role::Input => "read",
                Role::Output => "written",
                Role::PartialOutput => "written in part; the rest keeps what it held",
                Role::InOut => "changed in place",
                _ => "scratch space",
            };
            text.line(&format!("uint64_t {}_bytes;  // {}, {role}", self.names.value(param.value), param.dtype));
        }
        text.close(&format!("}} {}_sizes;", self.symbol));
        let functions = [
            (
                "Works out a launch on a chip with this many vector cores, or on the current device if that is 0.\n\
                 Returns NULL, or why the launch is refused.",
                self.plan_signature(),
            ),
            (
                "Checks a launch, and queues it on an aclrtStream of the current device. Each tensor is contiguous\n\
                 device memory of the planned size, and a 16-bit float is passed as its bits.\n\
                 Returns NULL, or why nothing was queued. A fault of the kernel shows when the stream is synchronised.",
                self.launch_signature(),
            ),
            (
                "Queues a launch with no checks. A word is an argument's address or bits. Returns an aclError.\n\
                 The first launch registers the kernel. If that fails, so does every later launch in the process.",
                self.enqueue_signature(),
            ),
        ];
        for (purpose, signature) in functions {
            text.blank();
            purpose.lines().for_each(|line| text.line(&comment(line)));
            text.line(&(signature + ";"));
        }
        out + text.as_str() + "\n#ifdef __cplusplus\n}\n#endif\n"
    }

    fn source(&mut self) -> String {
        let mut text = Text::default();
        self.plan(&mut text);
        text.blank();
        self.launch(&mut text);
        text.blank();
        self.start(&mut text);
        text.blank();
        self.enqueue(&mut text);
        let name = &self.kernel.name;
        let turns = if self.kernel.syncs_cores() { concat!(include_str!("turns.h"), "\n") } else { "" };
        let registration = include_str!("registration.h");
        format!(
            "{}\n\n#include \"{name}.h\"\n\n#include \"acl/acl.h\"\n#include \"{name}.cpp\"\n\n{turns}{registration}\n{}{}",
            comment(&introduction(self.kernel)[0]),
            helpers_of(text.as_str()),
            text.as_str()
        )
    }

    /// The statement that gives up because the runtime failed.
    fn runtime_failed(&self, doing: &str) -> String {
        let message =
            format!("cannot launch `{}`: the runtime did not {doing}; aclGetRecentErrMsg says why", self.kernel.name);
        format!("return \"{}\";", string_literal(&message))
    }

    fn plan(&mut self, text: &mut Text) {
        text.line(&self.plan_signature());
        text.open("");
        let (outer, cores) = (self.names.enter(), &self.cores);
        let [device, count] = ["device", "count"].map(|name| self.names.declare(name));
        text.open(&format!("if ({cores} == 0)"));
        text.line(&format!("int32_t {device} = 0;"));
        text.line(&format!("int64_t {count} = 0;"));
        text.open(&format!(
            "if (aclrtGetDevice(&{device}) != ACL_SUCCESS || \
             aclrtGetDeviceInfo({device}, ACL_DEV_ATTR_VECTOR_CORE_NUM, &{count}) != ACL_SUCCESS)"
        ));
        text.line(&self.runtime_failed("count the cores"));
        text.close("}");
        text.line(&format!("{cores} = static_cast<uint32_t>({count});"));
        text.close("}");
        self.names.leave(outer);
        ContractWriter::new(self.kernel, &mut self.names, text, cores).write(&self.sizes);
        self.names.leave(outer);
        text.close("}");
    }

    fn launch(&mut self, text: &mut Text) {
        let refusal = self.names.declare("refusal");
        let Self { kernel, names, symbol, stream, sizes, words, .. } = &*self;
        text.line(&self.launch_signature());
        text.open("");
        text.line(&format!("{symbol}_sizes {sizes};"));
        let scalars: String = kernel.scalar_params().map(|param| format!("{}, ", names.value(param.value))).collect();
        text.line(&format!("const char* {refusal} = {symbol}_plan({scalars}0, &{sizes});"));
        text.line(&format!("if ({refusal} != nullptr || {sizes}.blocks == 0) return {refusal};"));
        for param in self.tensors() {
            let name = names.value(param.value);
            let message = string_literal(&format!("cannot launch `{}`: `{}` is null", kernel.name, param.name));
            text.line(&format!("if ({name} == nullptr && {sizes}.{name}_bytes != 0) return \"{message}\";"));
        }
        for rule in line_rules(kernel) {
            let message = string_literal(&rule.complaint(kernel));
            text.line(&format!("if ({}) return \"{message}\";", self.breaks(rule)));
        }
        let bits = kernel.params.iter().map(|param| format!("SameBits<uint64_t>({})", names.value(param.value)));
        let bits = bits.collect::<Vec<_>>();
        text.line(&format!("const uint64_t {words}[{}] = {{{}}};", bits.len().max(1), bits.join(", ")));
        text.open(&format!("if ({}({stream}, {sizes}.blocks, {words}) != ACL_SUCCESS)", enqueue_symbol(kernel)));
        text.line(&self.runtime_failed("take it"));
        text.close("}");
        text.line("return nullptr;");
        text.close("}");
    }

    /// The condition under which a launch breaks `rule`.
    fn breaks(&self, rule: LineRule) -> String {
        let name = |tensor: usize| self.names.value(self.kernel.params[tensor].value);
        let start = |tensor| format!("SameBits<uint64_t>({})", name(tensor));
        let bytes = |tensor| format!("{}.{}_bytes", self.sizes, name(tensor));
        let reaches = |tensor, other| {
            let (start, bytes, other) = (start(tensor), bytes(tensor), start(other));
            format!("{bytes} != 0 && ({start} + {bytes} - 1) / {CACHE_LINE_BYTES} >= {other} / {CACHE_LINE_BYTES}")
        };
        match rule {
            LineRule::Starts(tensor) => {
                format!(
                    "{}.blocks > 1 && {} != 0 && {} % {CACHE_LINE_BYTES} != 0",
                    self.sizes,
                    bytes(tensor),
                    start(tensor)
                )
            }
            LineRule::Apart(first, second) => format!("{} && {}", reaches(first, second), reaches(second, first)),
        }
    }

    fn start(&self, text: &mut Text) {
        let Self { kernel, symbol, stream, blocks, words, .. } = self;
        let argument = |(position, param): (usize, &Param)| match word_type(param) {
            "uint64_t" => format!("{words}[{position}]"),
            "GM_ADDR" => format!("reinterpret_cast<uint8_t*>({words}[{position}])"),
            signed => format!("static_cast<{signed}>({words}[{position}])"),
        };
        let arguments = kernel.params.iter().enumerate().map(argument).collect::<Vec<_>>().join(", ");
        text.line(&format!("static int {symbol}_start{}", self.enqueue_parameters()));
        text.open("");
        text.line("// A launch returns nothing. Its failure shows as the thread's last error, which reading clears.");
        text.line("aclrtGetLastError(ACL_RT_THREAD_LEVEL);");
        text.line(&format!("{symbol}<<<{blocks}, nullptr, {stream}>>>("));
        text.line(&format!("    {arguments});"));
        text.line("return aclrtGetLastError(ACL_RT_THREAD_LEVEL);");
        text.close("}");
    }

    fn enqueue(&self, text: &mut Text) {
        let Self { kernel, symbol, stream, blocks, words, .. } = self;
        let (start, arguments) = (format!("StartIfRegistered<{symbol}_start>"), format!("{stream}, {blocks}, {words}"));
        text.line(&self.enqueue_signature());
        text.open("");
        text.line(&match kernel.syncs_cores() {
            true => format!("return StartInTurn({start}, {arguments});"),
            false => format!("return {start}({arguments});"),
        });
        text.close("}");
    }
}
