//! A user's own kernel, from the file that `asc-build build --emit kernel` wrote.

use asc_ir::{Param, wire};
use asc_runtime::{Arg, Dtype, Program, Role, Scalar, dtype_name};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::buffer::View;
use crate::device::Device;
use crate::errors::launch_error;

#[pyclass(frozen, module = "asc_ops._native")]
pub struct Kernel(Program);

/// A launch's scalar arguments, which have met the contract.
#[pyclass(frozen, module = "asc_ops._native")]
pub struct Scalars(Vec<Scalar>);

/// Lists are in the order of the parameters: `scalars` of those that are numbers, `tensors` of the rest but the
/// workspaces, and `shapes` of all.
#[pymethods]
impl Kernel {
    #[new]
    fn new(file: &[u8]) -> PyResult<Self> {
        let decoded = wire::decode(file).ok().and_then(|kernels| <[_; 1]>::try_from(kernels).ok());
        // Its name goes into the names of files.
        let is_plain = |name: &str| name.chars().all(|letter| letter == '_' || letter.is_alphanumeric());
        let kernel = decoded.filter(|[kernel]| is_plain(&kernel.name) && asc_ir::verify(kernel).is_empty());
        let refusal =
            concat!("it is not a kernel that `asc-build build --emit kernel` ", env!("CARGO_PKG_VERSION"), " wrote");
        kernel.map(|[kernel]| Self(Program::new(kernel))).ok_or_else(|| PyValueError::new_err(refusal))
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.kernel().name
    }

    #[getter]
    fn doc(&self) -> &str {
        &self.0.kernel().doc
    }

    /// The name, role and dtype of each.
    #[getter]
    fn params(&self) -> Vec<(&str, String, &str)> {
        let params = self.0.kernel().params.iter();
        params.map(|param| (&*param.name, format!("{:?}", param.role), dtype_name(param.dtype))).collect()
    }

    /// Completes the scalars from the shapes that are given, and checks both. Gives the scalars, and every shape.
    fn bind(
        &self,
        device: &Device,
        scalars: Vec<Option<Bound<'_, PyAny>>>,
        shapes: Vec<Option<Vec<usize>>>,
    ) -> PyResult<(Scalars, Vec<Vec<usize>>)> {
        let (kernel, shapes) = (self.0.kernel(), shapes.iter().map(Option::as_deref).collect::<Vec<_>>());
        for (param, shape) in kernel.params.iter().zip(&shapes).filter(|(param, _)| param.shape.len() > 1) {
            if let Some(shape) = shape.filter(|shape| shape.len() != param.shape.len()) {
                let (name, rank) = (&param.name, param.shape.len());
                return Err(PyValueError::new_err(format!(
                    "`{name}` has shape {shape:?}, but must have {rank} dimensions"
                )));
            }
        }
        let choices = kernel.scalar_params().zip(scalars).zip(self.0.scalars_from_shapes(&shapes));
        let scalars = choices.map(|((param, given), dimension)| match given {
            Some(value) => scalar(param, &value),
            None => dimension.ok_or_else(|| PyTypeError::new_err(format!("`{}` needs `{}`", kernel.name, param.name))),
        });
        let scalars = scalars.collect::<PyResult<Vec<_>>>()?;
        let launch = device.0.plan_with_shapes(&self.0, &scalars, &shapes).map_err(launch_error)?;
        Ok((Scalars(scalars), launch.shapes))
    }

    fn run(&self, py: Python<'_>, device: &Device, scalars: &Scalars, tensors: Vec<View>) -> PyResult<()> {
        let passed = || self.0.kernel().params.iter().filter(|param| param.role != Role::Workspace);
        let views: Vec<_> = passed().filter(|param| param.role != Role::Scalar).zip(&tensors).collect();
        for (written, view) in views.iter().filter(|(param, _)| param.role.is_writable()) {
            if let Some((other, _)) =
                views.iter().find(|(param, other)| param.value != written.value && view.overlaps(other))
            {
                let message = format!("`{}` is written, so it may not overlap `{}`", written.name, other.name);
                return Err(PyValueError::new_err(message));
            }
        }
        let mut tensors = tensors.iter().map(|view| view.tensor(&device.0)).collect::<PyResult<Vec<_>>>()?;
        let (mut scalars, mut tensors) = (scalars.0.iter(), tensors.iter_mut());
        let args = passed().filter_map(|param| match param.role {
            Role::Scalar => scalars.next().copied().map(Arg::Scalar),
            role => tensors.next().map(|tensor| tensor.as_arg(tensor.dtype(), role)),
        });
        let args = args.collect();
        py.detach(|| device.0.run(&self.0, args)).map_err(launch_error)
    }
}

fn scalar(param: &Param, value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    let (name, dtype) = (&param.name, param.dtype);
    let wrong_type =
        |_| PyTypeError::new_err(format!("`{name}` must be {}, not {:.60}", dtype_name(dtype), format!("{value:?}")));
    match dtype {
        Dtype::Bool => value.extract().map(Scalar::bool).map_err(wrong_type),
        _ if dtype.is_float() => value.extract().map(|number| Scalar::from_float(dtype, number)).map_err(wrong_type),
        _ => match (value.extract().map_err(wrong_type)?, dtype.limits()) {
            (number, (least, most)) if (least..=most).contains(&number) => Ok(Scalar::from_int(dtype, number)),
            (_, (least, most)) => Err(PyOverflowError::new_err(format!("`{name}` must be from {least} to {most}"))),
        },
    }
}
