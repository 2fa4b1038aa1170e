//! Kernels in AscendC that came from elsewhere, and so have no launch contract.

use std::path::Path;

use asc_ir::{Diagnostic, Role, Scalar};
use asc_sim::{Argument, Executable, HostLibrary, HostParam, HostSource};

use crate::{Device, Error, Tensor, dtype_name};

/// A hand-written kernel, built for the simulator.
pub struct ForeignKernel(HostLibrary);

/// An argument of a [`ForeignKernel`].
pub enum ForeignArg {
    /// A number, of the parameter's type.
    Scalar(Scalar),
    /// A tensor, with its name for reports and what the kernel is meant to do with it.
    Tensor(String, Role, Tensor),
}

impl ForeignKernel {
    /// Its parameters.
    pub fn params(&self) -> &[HostParam] {
        self.0.params()
    }

    /// What the C++ compiler warned of.
    pub fn warnings(&self) -> &str {
        self.0.warnings()
    }
}

impl Device {
    /// Compiles the function `kernel` of a C++ file, and loads it into this process.
    ///
    /// # Safety
    /// The file's global constructors and destructors run, and must have no undefined behaviour.
    pub unsafe fn load_cpp(&self, file: &Path, kernel: &str) -> Result<ForeignKernel, Error> {
        // SAFETY: the caller vouches for the loading, and the caller of `run_cpp` for each launch.
        Ok(ForeignKernel(self.compiling(|| unsafe { HostLibrary::load(&HostSource::File(file), kernel) })?))
    }

    /// Runs a hand-written kernel on [`Self::core_count`] blocks.
    ///
    /// # Safety
    /// Only its AscendC calls are checked. The rest is host code, which must have no undefined behaviour with these
    /// arguments: no bad pointer or index, no write to an input, and no race between blocks on raw memory.
    pub unsafe fn run_cpp(&self, kernel: &ForeignKernel, args: &mut [ForeignArg]) -> Result<(), Error> {
        let blocks = self.usable_cores()?;
        if self.is_npu() {
            return Err(Error::Argument("a hand-written kernel runs only on the simulator".into()));
        }
        if args.len() != kernel.params().len() {
            return Err(Error::Argument(format!(
                "the kernel takes {} arguments, not {}",
                kernel.params().len(),
                args.len()
            )));
        }
        if blocks > self.chip_model().cores && kernel.0.syncs_cores() {
            let reason = crate::program::too_many_for_a_barrier(blocks, self.chip_model().cores);
            return Err(Error::Refused(Diagnostic::new(format!("cannot launch the kernel: {reason}")).into()));
        }
        let arguments = (1..).zip(args).zip(kernel.params()).map(|((position, arg), &param)| match (arg, param) {
            (ForeignArg::Scalar(scalar), HostParam::Scalar(dtype)) if scalar.dtype() == dtype => {
                Ok(Argument::Scalar(*scalar))
            }
            (ForeignArg::Tensor(name, _, tensor), _) if tensor.is_on_card() => {
                Err(Error::Argument(format!("`{name}` is on a card, but hand-written C++ runs only on the simulator")))
            }
            // Kernels take signed indices through unsigned pointers, and `GM_ADDR` stands for any type.
            (ForeignArg::Tensor(name, role, tensor), HostParam::Pointer(dtype))
                if dtype == asc_ir::Dtype::U8
                    || (dtype.size(), dtype.is_float()) == (tensor.dtype().size(), tensor.dtype().is_float()) =>
            {
                if tensor.is_on_card() || *role == Role::Scalar {
                    return Err(Error::Argument(format!(
                        "`{name}` must be in the host's memory, with a tensor's role"
                    )));
                }
                Ok(match *role {
                    Role::Input => Argument::Input(name, tensor.dtype(), tensor.bytes()),
                    role => Argument::Writable(name, tensor.dtype(), role, tensor.bytes_mut()),
                })
            }
            (_, HostParam::Scalar(dtype)) => {
                Err(Error::Argument(format!("argument {position} must be a number of type {}", dtype_name(dtype))))
            }
            (_, HostParam::Pointer(dtype)) => {
                Err(Error::Argument(format!("argument {position} must be a tensor of {}", dtype_name(dtype))))
            }
        });
        self.simulate(&kernel.0, blocks, &mut arguments.collect::<Result<Vec<_>, _>>()?)
    }
}
