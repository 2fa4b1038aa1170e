//! `asc_ops._native`. It deals in addresses, which the package's Python takes from arrays and keeps alive, so it is no
//! interface for anybody else. `_native.pyi` has its signatures.

mod buffer;
mod calls;
mod device;
mod errors;
mod kernel;
mod plan;
mod reserve;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::calls::{after_fork, before_fork};
    #[pymodule_export]
    use crate::{buffer::Buffer, device::Device, kernel::Kernel, plan::Plan, plan::probability};

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::reserve::replenish()
    }

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "it is Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
