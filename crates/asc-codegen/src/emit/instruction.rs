//! Hardware instructions, from the templates in the table.

use asc_ir::instruction::{ParamKind, Strides};
use asc_ir::{Call, Dtype, Form, Inst, Opcode};

use super::helpers::Helper;
use super::{Emitter, element_type, scalar_type, type_name};

impl Emitter<'_> {
    pub(super) fn instruction(&mut self, inst: &Inst, call: Call) {
        let spec = call.spec();
        let mut template = spec.template;
        let mut line = String::new();
        // A result is either the call's value, or a variable that the call fills in.
        if let Some(rest) = template.strip_prefix("%0 = ") {
            template = rest;
        }
        let is_value = template.len() < spec.template.len();
        let mut fresh = String::new();
        let results = if is_value { Vec::new() } else { self.declare_results(inst, call) };
        while let Some(marker) = template.find(['$', '@', '%', '\n']) {
            line.push_str(&template[..marker]);
            let (sigil, rest) = (template.as_bytes()[marker], &template[marker + 1..]);
            let word = if sigil == b'\n' {
                ""
            } else {
                rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or("")
            };
            template = &rest[word.len()..];
            match sigil {
                b'\n' => self.text.line(&std::mem::take(&mut line)),
                b'%' => line.push_str(&results[word.parse::<usize>().expect("a result is numbered")]),
                b'@' => {
                    if fresh.is_empty() {
                        fresh = self.names.declare(word);
                    }
                    line.push_str(&fresh);
                }
                _ => line.push_str(&match word {
                    "T" => element_type(call.types[0]).to_owned(),
                    "lanes" => self.lanes(inst, call),
                    _ => self.argument(inst, call, spec.position(word).expect("a template names its own parameters")),
                }),
            }
        }
        line.push_str(template);
        match inst.results.first() {
            Some(&result) if is_value && self.plan.is_used(result) => {
                let mut element = line.trim_end_matches(';').to_owned();
                if self.kernel.values[result].ty.dtype() == Dtype::BF16 {
                    element = self.bit_cast(scalar_type(Dtype::BF16), &element);
                }
                self.define(result, "element", &element)
            }
            _ => self.text.line(&line),
        }
    }

    fn bit_cast(&mut self, to: &str, value: &str) -> String {
        format!("{}<{to}>({value})", self.helper(Helper::BitCast))
    }

    fn declare_results(&mut self, inst: &Inst, call: Call) -> Vec<String> {
        let fallback = if call.opcode == Opcode::GetMrgSortResult { "taken" } else { "kept" };
        let info = |result| &self.kernel.values[result];
        let names: Vec<_> = inst
            .results
            .iter()
            .map(|&result| self.names.declare_value(result, info(result).name.as_deref().unwrap_or(fallback)))
            .collect();
        if let Some(&first) = inst.results.first() {
            self.text.line(&format!("{} {} = 0;", type_name(info(first).ty), names.join(" = 0, ")));
        }
        names
    }

    fn argument(&mut self, inst: &Inst, call: Call, position: usize) -> String {
        let operand = inst.args[position];
        match &call.spec().params[position].kind {
            ParamKind::Memory(_) => self.exact(operand).bracketed(),
            ParamKind::Value(_) if self.kernel.type_of(operand).dtype() == Dtype::BF16 => {
                let bits = self.exact(operand).text;
                self.bit_cast(element_type(Dtype::BF16), &bits)
            }
            ParamKind::Choice(spellings) => {
                spellings[operand.as_int().expect("the verifier saw to it") as usize].to_owned()
            }
            ParamKind::Number(number) if number.field.is_some() => {
                self.narrowed_to(number.field.unwrap_or(call.types[0]), operand)
            }
            // A template deduces its type from these, and a bare 0 could be taken for a null pointer.
            ParamKind::Number(number) if number.elem == asc_ir::instruction::Elem::T => self.exact(operand).text,
            ParamKind::Value(asc_ir::instruction::Elem::T) if call.spec().pipe == asc_ir::Pipe::Vector => {
                self.exact(operand).text
            }
            ParamKind::Number(_) if call.spec().params[position].name == "mask" && operand.as_int() == Some(0) => {
                self.exact(operand).text
            }
            ParamKind::Number(_) | ParamKind::Value(_) => self.loose(operand).text,
        }
    }

    /// The trailing arguments of an elementwise instruction: a count, or a mask, repeats and strides.
    fn lanes(&mut self, inst: &Inst, call: Call) -> String {
        let (first, strides) = call.spec().lanes.expect("only elementwise templates have lanes");
        let mut args: Vec<String> =
            (first..inst.args.len()).map(|position| self.argument(inst, call, position)).collect();
        if call.form == Form::Bits {
            let name = self.names.declare("mask");
            self.text.line(&format!("uint64_t {name}[2] = {{{}, {}}};", args[0], args[1]));
            args.splice(..2, [name]);
        }
        if call.form == Form::Count || strides == Strides::Fill {
            return args.join(", ");
        }
        format!("{}, {strides:?}RepeatParams{{{}}}", args[..2].join(", "), args[2..].join(", "))
    }
}
