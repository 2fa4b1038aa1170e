//! The plans of the built-in operators.

use std::sync::Arc;

use asc_ops::{Order, Plan as Launches};
use pyo3::prelude::*;

use crate::buffer::{Buffer, Layout, View};
use crate::calls::without_gil;
use crate::device::Device;
use crate::errors::operator_error;

self_cell::self_cell!(
    struct OnDevice {
        owner: Arc<asc_runtime::Device>,
        #[covariant]
        dependent: Launches,
    }
);

#[pyclass(frozen, module = "asc_ops._native")]
pub struct Plan(OnDevice);

/// Planning compiles the kernels the first time, so other threads may run meanwhile.
fn plan(
    device: &Bound<'_, Device>,
    make: impl FnOnce(&asc_runtime::Device) -> Result<Launches<'_>, asc_ops::Error> + Send,
) -> PyResult<Plan> {
    let owner = device.get().0.clone();
    without_gil(device.py(), || OnDevice::try_new(owner, |device| make(device)))?.map(Plan).map_err(operator_error)
}

#[pyfunction]
pub fn probability(p: f64) -> PyResult<f32> {
    asc_ops::probability(p).map_err(operator_error)
}

fn order(descending: bool) -> Order {
    if descending { Order::Descending } else { Order::Ascending }
}

/// Each constructor takes the device, the layouts of the inputs, and the operator's options.
#[pymethods]
impl Plan {
    #[staticmethod]
    fn argsort(device: &Bound<'_, Device>, x: Layout, axis: isize, descending: bool) -> PyResult<Self> {
        plan(device, |device| Launches::argsort(device, x.0, &x.1, axis, order(descending)))
    }

    #[staticmethod]
    fn sort(device: &Bound<'_, Device>, x: Layout, axis: isize, descending: bool) -> PyResult<Self> {
        plan(device, |device| Launches::sort(device, x.0, &x.1, axis, order(descending)))
    }

    #[staticmethod]
    fn topk(device: &Bound<'_, Device>, x: Layout, k: usize, axis: isize, largest: bool) -> PyResult<Self> {
        plan(device, |device| Launches::topk(device, x.0, &x.1, k, axis, order(largest)))
    }

    #[staticmethod]
    fn unique(device: &Bound<'_, Device>, x: Layout) -> PyResult<Self> {
        plan(device, |device| Launches::unique(device, x.0, &x.1))
    }

    #[staticmethod]
    #[pyo3(signature = (device, *arrays))]
    fn unique_by_key(device: &Bound<'_, Device>, arrays: Vec<Layout>) -> PyResult<Self> {
        let layouts: Vec<_> = arrays.iter().map(|Layout(dtype, shape)| (*dtype, &shape[..])).collect();
        plan(device, |device| Launches::unique_by_key(device, &layouts))
    }

    #[staticmethod]
    fn top_k_top_p(
        device: &Bound<'_, Device>,
        logits: Layout,
        ks: Option<Layout>,
        ps: Option<Layout>,
    ) -> PyResult<Self> {
        plan(device, |device| Launches::top_k_top_p(device, logits.0, &logits.1, ks.map(|ks| ks.0), ps.is_some()))
    }

    #[staticmethod]
    fn route(device: &Bound<'_, Device>, ids: Layout, start: i32, end: i32) -> PyResult<Self> {
        plan(device, |device| Launches::route(device, ids.0, &ids.1, start..end))
    }

    fn run(&self, py: Python<'_>, inputs: Vec<View>) -> PyResult<Vec<Buffer>> {
        let inputs = inputs.iter().map(|view| view.tensor(self.0.borrow_owner())).collect::<PyResult<Vec<_>>>()?;
        let results = without_gil(py, || self.0.borrow_dependent().run(&inputs.iter().collect::<Vec<_>>()))?;
        Ok(results.map_err(operator_error)?.into_iter().map(Buffer).collect())
    }
}
