//! Arrays on their way in and out, neither of which is copied.

use asc_runtime::{Dtype, Memory, Tensor, dtype_name, parse_dtype};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::launch_error;

/// An array's dtype, by NumPy's name, and its shape.
pub struct Layout(pub Dtype, pub Vec<usize>);

impl FromPyObject<'_, '_> for Layout {
    type Error = PyErr;

    fn extract(pair: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (name, shape): (String, _) = pair.extract()?;
        let dtype = parse_dtype(&name).ok_or_else(|| PyTypeError::new_err(format!("{name} is not supported")))?;
        Ok(Self(dtype, shape))
    }
}

/// A contiguous, aligned array, and its address.
#[derive(FromPyObject)]
pub struct View(pub Layout, pub usize);

impl View {
    pub fn tensor(&self, device: &asc_runtime::Device) -> PyResult<Tensor> {
        let Self(Layout(dtype, shape), address) = self;
        // SAFETY: the package's Python holds the array for the length of the call, and has checked that one which is
        // written may be. On a card, PyTorch reuses its memory only in the order of the stream.
        unsafe { device.borrow(*dtype, shape, Memory::new(*address, ())) }.map_err(launch_error)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let end = |Self(Layout(dtype, shape), start): &Self| start + dtype.size() * shape.iter().product::<usize>();
        self.1.max(other.1) < end(self).min(end(other))
    }
}

/// A result.
#[pyclass(module = "asc_ops._native")]
pub struct Buffer(pub Tensor);

#[pymethods]
impl Buffer {
    #[getter]
    fn dtype(&self) -> &'static str {
        dtype_name(self.0.dtype())
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// On a card, the framework's tensor at whose start it lies.
    #[getter]
    fn owner(&self) -> Option<&Py<PyAny>> {
        self.0.memory()?.owner()
    }

    /// On the host, its bytes. NumPy keeps the buffer for as long as it uses them.
    #[getter]
    fn __array_interface__<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (bytes, interface) = (self.0.bytes_mut(), PyDict::new(py));
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (bytes.len(),))?;
        interface.set_item("data", (bytes.as_mut_ptr().expose_provenance(), false))?;
        Ok(interface)
    }
}
