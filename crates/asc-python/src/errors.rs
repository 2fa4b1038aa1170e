//! Our errors as Python's usual exceptions.

use asc_runtime::Error;
use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};

pub fn launch_error(error: Error) -> PyErr {
    let message = error.to_string().trim_start_matches("error: ").to_owned();
    match error {
        Error::Argument(_) | Error::Refused(_) => PyValueError::new_err(message),
        Error::OutOfMemory(_) => PyMemoryError::new_err(message),
        Error::Framework(raised) | Error::Interrupted(raised) => {
            raised.downcast().map_or_else(|_| PyRuntimeError::new_err(message), |own| *own)
        }
        _ => PyRuntimeError::new_err(message),
    }
}

pub fn operator_error(error: asc_ops::Error) -> PyErr {
    match error {
        asc_ops::Error::Launch(error) => launch_error(error),
        asc_ops::Error::Dtype(_) => PyTypeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
