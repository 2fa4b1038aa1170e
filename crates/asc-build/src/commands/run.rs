//! `run`: binds the command line to a kernel's parameters.

use std::path::Path;

use asc_ir::{Chip, Kernel, Param, Role, Scalar};
use asc_runtime::{Program, Tensor, dims_for_rank, dtype_name, files, sample_tensors};
use asc_test::Staging;

use super::launch::{deliver, files_of_run, not_for_a_card, open_device, parse_scalar, watch};
use crate::cli::{DeviceKind, RunArgs};
use crate::failure::{Failure, Result};
use crate::output::{Console, shown};
use crate::package::{Package, listed};

pub fn run(args: &RunArgs, chip: Chip, console: Console) -> Result {
    let mut names: Vec<_> = args.arguments.iter().map(|(name, _)| name).collect();
    names.sort();
    if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(Failure::Usage(format!("`{}` is given twice", pair[0])));
    }
    if args.cpp.is_some() && args.device.device == DeviceKind::Npu {
        return Err(not_for_a_card("--cpp"));
    }
    let device = open_device(&args.device, chip)?.assume_auto_sync(args.auto_sync);
    if let Some(file) = &args.cpp {
        let (inputs, results) = super::foreign::inputs_and_results(file, &args.arguments);
        files_of_run(inputs, &results, &args.device, console).check()?;
        let results = super::foreign::run(&device, file, &args.kernel, &args.arguments, console)?;
        return deliver(&results, None, &device, &args.device, console);
    }
    let mut package = Package::load(&args.package)?;
    package.narrow_to(&args.kernel)?;
    if package.kernels.len() > 1 {
        let instances = listed(package.kernels.iter().map(|kernel| &*kernel.name));
        return Err(Failure::Usage(format!("`{}` is generic; run one of {instances}", args.kernel)));
    }
    let program = Program::new(package.compile()?.remove(0));
    let kernel = program.kernel();
    let cpp = package.out_dir.join(format!("{}.cpp", kernel.name));
    let tensor_files =
        args.arguments.iter().map(|(_, value)| files::file_of(value.as_ref())).filter(|file| file.exists());
    let inputs = tensor_files.map(Path::to_owned).chain(package.sources.iter().cloned()).collect();
    let results = kernel.params.iter().filter(|param| param.role.is_writable() && param.role != Role::Workspace);
    let results: Vec<_> = results.map(|param| param.name.to_string()).collect();
    let mut touched = files_of_run(inputs, &results, &args.device, console);
    touched.outputs.push(cpp.clone());
    touched.check()?;
    let located = |error: asc_runtime::Error| Failure::from(error).within(&package.workspace);
    // Someone who wants results, and not times, has more likely forgotten a file than wants made-up data.
    let may_sample = args.arguments.is_empty() || args.device.profile || args.device.trace.is_some();
    let (scalars, inputs) = match sampled_scalars(kernel, &args.arguments)?.filter(|_| may_sample) {
        Some(scalars) => {
            console.status("Sampling", format!("seeded data for ({})", kernel.describe_arguments(&scalars)));
            (scalars.clone(), sample_tensors(&device, &program, &scalars).map_err(located)?)
        }
        None => bind(&program, &args.arguments)?,
    };
    device.plan_with_shapes(&program, &scalars, &shapes_of(kernel, &inputs)).map_err(located)?;

    let mut staging = Staging::default();
    staging.add_bytes(&cpp, asc_codegen::emit_cpp(kernel).as_bytes())?;
    staging.commit()?;
    console.status("Compiled", format!("`{}` to {}", kernel.name, shown(&cpp)));
    let results = watch(&device, console, || device.run_allocating(&program, &scalars, inputs)).map_err(located)?;
    deliver(&results, None, &device, &args.device, console)
}

/// The kernel's first sample, with the numbers that are given in place of its own; none if anything else is given.
fn sampled_scalars(kernel: &Kernel, arguments: &[(String, String)]) -> Result<Option<Vec<Scalar>>> {
    let Some(mut scalars) = kernel.samples.first().cloned() else { return Ok(None) };
    for (name, text) in arguments {
        match kernel.scalar_params().zip(&mut scalars).find(|(param, _)| param.name == *name) {
            Some((param, scalar)) => *scalar = parse_scalar(name, param.dtype, text)?,
            None => return Ok(None),
        }
    }
    Ok(Some(scalars))
}

/// For each parameter, the shape of its input tensor.
fn shapes_of<'a>(kernel: &Kernel, inputs: &'a [Tensor]) -> Vec<Option<&'a [usize]>> {
    let mut shapes = inputs.iter().map(Tensor::shape);
    kernel.params.iter().map(|param| param.role.is_initialised().then(|| shapes.next()).flatten()).collect()
}

/// The scalar arguments and the input tensors, each in parameter order.
fn bind(program: &Program, arguments: &[(String, String)]) -> Result<(Vec<Scalar>, Vec<Tensor>)> {
    let kernel = program.kernel();
    let is_taken = |param: &&Param| param.role == Role::Scalar || param.role.is_initialised();
    if let Some((name, _)) =
        arguments.iter().find(|(name, _)| !kernel.params.iter().filter(is_taken).any(|param| param.name == *name))
    {
        let known = listed(kernel.params.iter().filter(is_taken).map(|param| &*param.name));
        let problem =
            if kernel.params.iter().any(|param| param.name == *name) { "allocates" } else { "has no parameter" };
        return Err(Failure::Usage(format!("`{}` {problem} `{name}`; it takes {known}", kernel.name)));
    }
    let given = |param: &Param| arguments.iter().find(|(name, _)| param.name == *name).map(|(_, value)| value);
    let missing =
        |param: &Param, value: &str| Failure::Usage(format!("`{}` needs `{}={value}`", kernel.name, param.name));
    let explicit = kernel
        .scalar_params()
        .map(|param| given(param).map(|text| parse_scalar(&param.name, param.dtype, text)).transpose());
    let explicit = explicit.collect::<Result<Vec<_>>>()?;
    let inputs: Vec<_> = kernel.params.iter().filter(|param| param.role.is_initialised()).collect();
    let paths = inputs
        .iter()
        .map(|param| given(param).ok_or_else(|| missing(param, "FILE.npy")))
        .collect::<Result<Vec<_>>>()?;
    let tensors =
        inputs.iter().zip(paths).map(|(param, path)| read_input(param, Path::new(path))).collect::<Result<Vec<_>>>()?;
    let choices = explicit.into_iter().zip(program.scalars_from_shapes(&shapes_of(kernel, &tensors)));
    let scalars = kernel
        .scalar_params()
        .zip(choices)
        .map(|(param, (explicit, from_files))| explicit.or(from_files).ok_or_else(|| missing(param, "NUMBER")));
    Ok((scalars.collect::<Result<_>>()?, tensors))
}

fn read_input(param: &Param, path: &Path) -> Result<Tensor> {
    let tensor = files::read(path)?;
    let (name, path, rank) = (&param.name, path.display(), param.shape.len());
    if tensor.dtype() != param.dtype {
        return Err(Failure::Fault(format!(
            "{path} holds {}, but `{name}` must be {}",
            dtype_name(tensor.dtype()),
            dtype_name(param.dtype)
        )));
    }
    if dims_for_rank(tensor.shape(), rank).len() != rank {
        return Err(Failure::Fault(format!(
            "{path} has shape {:?}, but `{name}` must have {rank} dimensions",
            tensor.shape()
        )));
    }
    Ok(tensor)
}
