//! The simulator, or a card whose stream and memory are a Python framework's.

use std::ffi::c_void;
use std::sync::Arc;

use asc_runtime::{Error, Framework, Memory};
use pyo3::prelude::*;

use crate::calls;
use crate::errors::launch_error;

#[pyclass(frozen, module = "asc_ops._native")]
pub struct Device(pub Arc<asc_runtime::Device>);

#[pymethods]
impl Device {
    #[staticmethod]
    #[pyo3(signature = (threads, sanitize, hostile))]
    fn simulator(threads: Option<usize>, sanitize: bool, hostile: Option<u64>) -> Self {
        let device =
            asc_runtime::Device::simulator().sanitize(sanitize).hostile(hostile).interruptible(calls::checkpoint);
        Self(Arc::new(threads.into_iter().fold(device, asc_runtime::Device::threads)))
    }

    #[staticmethod]
    fn npu(index: u16, stream: Py<PyAny>, allocate: Py<PyAny>) -> PyResult<Self> {
        let device = asc_runtime::Device::npu_within(Callbacks { stream, allocate }, index);
        Ok(Self(Arc::new(device.map_err(launch_error)?)))
    }
}

struct Callbacks {
    stream: Py<PyAny>,
    allocate: Py<PyAny>,
}

fn in_python<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, Error> {
    calls::in_python(call).map_err(|raised| Error::Framework(Box::new(raised)))
}

// SAFETY: the package gives PyTorch's current stream and its caching allocator, for the same device.
unsafe impl Framework for Callbacks {
    fn stream(&self) -> Result<*mut c_void, Error> {
        in_python(|py| self.stream.call0(py)?.extract(py)).map(std::ptr::with_exposed_provenance_mut)
    }

    fn allocate(&self, bytes: usize) -> Result<Memory, Error> {
        let (address, owner): (usize, Py<PyAny>) = in_python(|py| self.allocate.call1(py, (bytes,))?.extract(py))?;
        Ok(Memory::new(address, owner))
    }
}
