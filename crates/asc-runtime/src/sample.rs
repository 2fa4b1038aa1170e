//! Launches on tensors that the runtime makes: outputs of the contract's shapes, and seeded inputs.

use asc_ir::{Param, Role, Scalar};

use crate::{Arg, Device, Error, Program, Tensor};

/// The inputs of a sample launch, in parameter order. They are the same on every machine: floats from -4 to 4, and
/// integers from 0 to 63.
pub fn sample_tensors(device: &Device, program: &Program, scalars: &[Scalar]) -> Result<Vec<Tensor>, Error> {
    let shapes = device.plan(program, scalars)?.shapes;
    let inputs = program.kernel().params.iter().zip(shapes).filter(|(param, _)| param.role.is_initialised());
    (1..).zip(inputs).map(|(seed, (param, shape))| seeded(param, &shape, seed)).collect()
}

fn seeded(param: &Param, shape: &[usize], seed: u64) -> Result<Tensor, Error> {
    let (dtype, mut rng, mut tensor) =
        (param.dtype, fastrand::Rng::with_seed(seed), Tensor::zeros(param.dtype, shape)?);
    let draw = |rng: &mut fastrand::Rng| {
        if dtype.is_float() { f64::from(rng.i32(-1 << 22..1 << 22)) / f64::from(1 << 20) } else { rng.u8(..64).into() }
    };
    for row in tensor.bytes_mut().chunks_mut(shape.last().map_or(1, |&len| len.max(1)) * dtype.size()) {
        let mut values: Vec<f64> = (0..row.len() / dtype.size()).map(|_| draw(&mut rng)).collect();
        if param.samples_descend {
            values.sort_by(|a, b| b.total_cmp(a));
        }
        for (element, value) in row.chunks_exact_mut(dtype.size()).zip(values) {
            element.copy_from_slice(&Scalar::from_float(dtype, value).bits().to_le_bytes()[..dtype.size()]);
        }
    }
    Ok(tensor)
}

impl Device {
    /// Runs a kernel on its scalar arguments and its `Input` and `InOut` tensors, each in parameter order. Gives what
    /// it wrote, by name and in the host's memory.
    pub fn run_allocating(
        &self,
        program: &Program,
        scalars: &[Scalar],
        inputs: Vec<Tensor>,
    ) -> Result<Vec<(String, Tensor)>, Error> {
        let (shapes, mut inputs) = (self.plan(program, scalars)?.shapes, inputs.into_iter());
        let params = || program.kernel().params.iter().zip(&shapes).filter(|(param, _)| param.role != Role::Workspace);
        let tensors = params().map(|(param, shape)| match param.role {
            Role::Scalar => Ok(None),
            Role::Output => self.empty(param.dtype, shape).map(Some),
            Role::PartialOutput => self.blank(param.dtype, shape).map(Some),
            _ => inputs.next().map(Some).ok_or_else(|| Error::Argument(format!("`{}` is not given", param.name))),
        });
        let (mut tensors, mut scalars) = (tensors.collect::<Result<Vec<_>, _>>()?, scalars.iter());
        let args = params().zip(&mut tensors).filter_map(|((param, _), tensor)| match tensor {
            None => scalars.next().copied().map(Arg::Scalar),
            Some(tensor) => Some(tensor.as_arg(tensor.dtype(), param.role)),
        });
        self.run(program, args.collect())?;
        let written = params().zip(tensors).filter(|((param, _), _)| param.role.is_writable());
        written
            .filter_map(|((param, _), tensor)| Some(tensor?.into_host().map(|tensor| (param.name.to_string(), tensor))))
            .collect()
    }

    /// Runs one of the launches that a kernel declares with `sample(…)`.
    pub fn run_sample(&self, program: &Program, scalars: &[Scalar]) -> Result<Vec<(String, Tensor)>, Error> {
        self.run_allocating(program, scalars, sample_tensors(self, program, scalars)?)
    }
}
