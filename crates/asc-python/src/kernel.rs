//! A user's own kernel, from the file that `asc-build build --emit kernel` wrote.

use asc_ir::Param;
use asc_runtime::{Arg, Dtype, Program, Role, Scalar, dtype_name, numbers};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::buffer::View;
use crate::calls::without_gil;
use crate::device::Device;
use crate::errors::launch_error;
use crate::reserve;

#[pyclass(frozen, module = "asc_ops._native")]
pub struct Kernel(Program);

/// A launch's scalar arguments, which have met the contract.
#[pyclass(frozen, module = "asc_ops._native")]
pub struct Scalars {
    values: Vec<Scalar>,
    blocks: u32,
}

/// Lists are in the order of the parameters: `scalars` of those that are numbers, `tensors` of the rest but the
/// workspaces, and `shapes` of all.
#[pymethods]
impl Kernel {
    #[new]
    fn new(file: &[u8]) -> PyResult<Self> {
        reserve::replenish()?;
        Program::from_stored(file).map(Self).map_err(|refusal| PyValueError::new_err(refusal.to_string()))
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
        Ok((Scalars { values: scalars, blocks: launch.blocks }, launch.shapes))
    }

    /// Whether [`Self::check_lines`] can refuse anything.
    #[getter]
    fn has_line_rules(&self) -> PyResult<bool> {
        Ok(!self.0.line_rules().map_err(launch_error)?.is_empty())
    }

    /// Refuses what a card would, given where each parameter's bytes would start and end there.
    fn check_lines(&self, scalars: &Scalars, spans: Vec<Option<[usize; 2]>>) -> PyResult<()> {
        let bytes = |position: usize| spans[position].map(|[start, end]| start..end);
        self.0.check_lines(scalars.blocks, bytes).map_err(launch_error)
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
        let (mut scalars, mut tensors) = (scalars.values.iter(), tensors.iter_mut());
        let args = passed().filter_map(|param| match param.role {
            Role::Scalar => scalars.next().copied().map(Arg::Scalar),
            role => tensors.next().map(|tensor| tensor.as_arg(tensor.dtype(), role)),
        });
        let args = args.collect();
        without_gil(py, || device.0.run(&self.0, args))?.map_err(launch_error)
    }
}

/// Python takes a `bool` for a number and NumPy a complex number for a real one, but neither fits.
fn scalar(param: &Param, value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    let (name, dtype) = (&param.name, param.dtype);
    let wrong_type =
        || PyTypeError::new_err(format!("`{name}` must be {}, not {:.60}", dtype_name(dtype), format!("{value:?}")));
    let converted = match (value.extract(), dtype) {
        (Ok(truth), Dtype::Bool) => return Ok(Scalar::bool(truth)),
        (Ok(_), _) | (_, Dtype::Bool) => return Err(wrong_type()),
        _ if dtype.is_float() && value.getattr_opt("imag")?.map_or(Ok(false), |part| part.is_truthy())? => {
            return Err(wrong_type());
        }
        // A wider type than `float` may overflow on its way to that.
        _ if dtype.is_float() => value.extract().and_then(|number: f64| {
            Ok(if number.is_infinite() && value.ne(number)? { None } else { numbers::from_float(dtype, number) })
        }),
        _ => value.extract().map(|number| numbers::from_int(dtype, number)),
    };
    match converted {
        Ok(Some(scalar)) => Ok(scalar),
        Err(error) if !error.is_instance_of::<PyOverflowError>(value.py()) => Err(wrong_type()),
        _ => Err(PyOverflowError::new_err(format!("`{name}` must be {}", numbers::describe(dtype)))),
    }
}
