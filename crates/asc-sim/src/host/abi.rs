//! The one function that our headers call. It mirrors `include/asc_host.h`.

use std::ffi::{CStr, c_char, c_void};

use asc_ir::{Call, Dtype, Event, Form, Opcode, Pipe, Role};

use super::HostLibrary;
use crate::core::Core;
use crate::fault::{Result, fault};
use crate::memory::TENSOR_SHIFT;
use crate::step::{Action, Arg, Instruction, Step};

/// The arithmetic of compiled C++ cannot be seen from here, so the timing model is given a typical amount.
const OPERATIONS_IN_AN_ITERATION: u64 = 4;
const OPERATIONS_FOR_AN_INSTRUCTION: u64 = 2;

pub type Perform =
    unsafe extern "C" fn(*mut c_void, Request, *const [u32; 5], *mut Arg, usize, *const c_char, u32) -> u32;

#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(dead_code, reason = "C++ makes them")]
pub enum Request {
    Instruction,
    Alloc,
    SetFlag,
    WaitFlag,
    Barrier,
    Print,
    Fault,
    /// Turns a host pointer into a view of the tensor that it points into.
    Locate,
    Poll,
}

pub struct Context<'a, 'launch> {
    pub core: &'a mut Core<'launch>,
    pub library: &'a HostLibrary,
}

pub unsafe extern "C" fn perform(
    context: *mut c_void,
    request: Request,
    detail: *const [u32; 5],
    args: *mut Arg,
    count: usize,
    file: *const c_char,
    line: u32,
) -> u32 {
    // SAFETY: the header hands back our context, five words of detail, and `count` operands unless there are none.
    let (Context { core, library }, detail, args) = unsafe {
        (
            &mut *context.cast::<Context<'_, '_>>(),
            *detail,
            if count == 0 { &mut [] } else { std::slice::from_raw_parts_mut(args, count) },
        )
    };
    // SAFETY: `file` is a string literal of the library.
    let site = library.site(file.addr(), || unsafe { CStr::from_ptr(file) }.to_string_lossy().into_owned(), line);
    let text = |arg: Arg| {
        // SAFETY: for these requests the header passes the address and length of a string.
        String::from_utf8_lossy(unsafe {
            std::slice::from_raw_parts(std::ptr::with_exposed_provenance(arg.value as usize), arg.end as usize)
        })
    };
    let [a, b, c, d, iterations] = detail.map(|word| word as usize);
    core.scalar_operations += iterations as u64 * OPERATIONS_IN_AN_ITERATION;
    let action = match request {
        Request::Instruction => {
            let call = Call { opcode: Opcode::ALL[a], types: [Dtype::ALL[b], Dtype::ALL[c]], form: Form::ALL[d] };
            call.check_types()
                .map(|()| Some(Action::Instruction(Instruction::new(call, |_| None))))
                .map_err(|violation| (*violation).into())
        }
        Request::Alloc => Ok(Some(Action::Alloc(site))),
        Request::SetFlag => Ok(Some(Action::SetFlag(Event { from: Pipe::ALL[a], to: Pipe::ALL[b] }))),
        Request::WaitFlag => Ok(Some(Action::WaitFlag(Event { from: Pipe::ALL[a], to: Pipe::ALL[b] }))),
        Request::Barrier => Ok(Some(Action::Barrier(Pipe::ALL.get(a).copied()))),
        Request::Poll => Ok(Some(Action::Poll)),
        Request::Fault => Err(fault(text(args[0]))),
        Request::Locate => locate(core, &mut args[0]).map(|()| None),
        Request::Print => {
            core.print(&text(args[0]));
            Ok(None)
        }
    };
    match action {
        Ok(Some(action)) => {
            let scalar_operations = u64::from(request == Request::Instruction) * OPERATIONS_FOR_AN_INSTRUCTION;
            core.perform(&Step { action, site, arity: count, scalar_operations }, args);
        }
        Ok(None) => {}
        Err(fault) => core.stop(fault.at(site)),
    }
    core.is_running.into()
}

/// A pointer beyond every tensor is taken to come from the nearest below it, so that an access through it is reported.
fn locate(core: &Core<'_>, view: &mut Arg) -> Result {
    let tensors = core.launch.tensors.iter().enumerate().filter(|(_, tensor)| tensor.role != Role::Scalar);
    let below = tensors
        .filter(|(_, tensor)| tensor.data.addr() as u64 <= view.value)
        .max_by_key(|(_, tensor)| (tensor.data.addr(), tensor.len));
    let (position, tensor) =
        below.ok_or_else(|| fault("this pointer does not point into any of the kernel's tensors"))?;
    let (base, offset) = ((position as u64) << TENSOR_SHIFT, view.value - tensor.data.addr() as u64);
    *view = Arg { value: base + offset.min(1 << (TENSOR_SHIFT - 1)), end: base + tensor.len as u64 };
    Ok(())
}
