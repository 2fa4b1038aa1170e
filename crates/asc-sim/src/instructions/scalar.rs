//! Single elements, which the scalar unit reads and writes.

use asc_ir::Opcode;

use super::{Issue, row};
use crate::fault::{Result, fault};
use crate::sanitizer::GlobalKind;

impl Issue<'_, '_> {
    /// The byte offset of the element. One too large to compute is out of bounds all the same.
    fn element_offset(&self) -> usize {
        self.number(1).saturating_mul(self.dtype().size())
    }

    pub(super) fn local_element(&mut self) -> Result {
        let (size, writes) = (self.dtype().size(), self.opcode() == Opcode::SetLocal);
        let address = self.touch(0, row(self.element_offset(), size), writes)?;
        if writes {
            let value = self.args[2].value;
            self.ub().set(address, size, value);
            self.define(address..address + size);
        } else {
            self.require_defined(8 * address..8 * (address + size), "as a scalar")?;
            self.args[0].value = self.ub().get(address, size);
        }
        Ok(())
    }

    pub(super) fn global_element(&mut self) -> Result {
        let (size, element, writes) = (self.dtype().size(), self.element_offset(), self.opcode() == Opcode::SetGlobal);
        let (tensor, offset) =
            self.touch_global(0, row(element, size), if writes { GlobalKind::Write } else { GlobalKind::Read })?;
        if let Some(sanitizer) = self.core.sanitizer.as_mut().filter(|_| tensor.role.is_writable()) {
            let start = self.args[0].value + element as u64;
            let line = sanitizer.cache.access(
                start..start + size as u64,
                writes.then_some(self.site),
                self.core.launch.tensors,
            )?;
            if writes {
                sanitizer.log(line, GlobalKind::Line);
                sanitizer.log(start..start + size as u64, GlobalKind::Define);
            }
        }
        if writes {
            tensor.write(offset, &self.args[2].value.to_le_bytes()[..size]);
            return Ok(());
        }
        if !self.undefined_global(0, tensor, element..element + size).is_empty() {
            let place = tensor.describe(offset as u64..(offset + size) as u64);
            let help = "what another core writes can be read only after `sync_all`, or in a later launch";
            return Err(
                fault(format!("uninitialised: {place} is read as a scalar, but nothing has written it")).help(help)
            );
        }
        let mut bytes = [0; 8];
        tensor.read(offset, &mut bytes[..size]);
        self.args[0].value = u64::from_le_bytes(bytes);
        Ok(())
    }

    /// Hand-written AscendC can flush a single line, which it says with a second operand.
    pub(super) fn flush_data_cache(&mut self) -> Result {
        let line = self.args.get(1).filter(|single| single.value != 0).map(|_| self.args[0].value);
        if let Some(sanitizer) = &mut self.core.sanitizer {
            sanitizer.flush_data_cache(&mut self.core.storage.logs, line);
        }
        Ok(())
    }
}
