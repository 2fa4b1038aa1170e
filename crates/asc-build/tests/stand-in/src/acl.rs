//! The exported functions. Handles and device addresses are taken as numbers, and results are written through references.
#![allow(non_snake_case, reason = "the names are the vendor's")]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_char};
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};

use asc_ir::Chip;

use crate::card::{CHIP, CORES, Cards, Failure, Launch, StreamWatcher, Task, bad_parameter, setting};
use crate::streams::{Event, Stream, Work};

type Out<'a, T> = &'a mut MaybeUninit<T>;

static CARDS: LazyLock<Mutex<Cards>> = LazyLock::new(Mutex::default);
const DEVICES: i32 = 3;

thread_local! {
    static CONTEXT: Cell<Option<usize>> = const { Cell::new(None) };
    static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
    /// The message that has not been asked for yet, and the one that was given out last.
    static MESSAGES: RefCell<[CString; 2]> = RefCell::default();
}

/// Counts and logs a call, and makes it unless it is the one to fail.
fn call<T>(name: &str, body: impl FnOnce(&mut Cards) -> Result<T, Failure>) -> i32 {
    let mut cards = CARDS.lock().unwrap();
    cards.calls += 1;
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    let is_chosen = setting::<String>("FAIL_CALL").is_some_and(|call| call == name || call == cards.calls.to_string());
    let (code, message) = match is_chosen && !HAS_FAILED.swap(true, Ordering::Relaxed) {
        true => (507899, "injected failure".to_owned()),
        false => body(&mut cards).err().unwrap_or((0, "ok".to_owned())),
    };
    if let Some(path) = setting::<String>("LOG") {
        let mut log = std::fs::File::options().create(true).append(true).open(path).unwrap();
        log.write_all(format!("{name} {}\n", message.replace('\n', " ")).as_bytes()).unwrap();
    }
    if code != 0 {
        LAST_ERROR.set(code);
        MESSAGES.with_borrow_mut(|[pending, _]| *pending = CString::new(message).unwrap());
    }
    code
}

fn call_in_context<T>(name: &str, body: impl FnOnce(&mut Cards, usize) -> Result<T, Failure>) -> i32 {
    call(name, |cards| body(cards, CONTEXT.get().ok_or((107002, "this thread has no context".to_owned()))?))
}

fn make_current(cards: &mut Cards, context: usize, device: i32) -> Result<usize, Failure> {
    if !cards.is_initialised || !(0..DEVICES).contains(&device) {
        return Err((107001, format!("device {device} is not available")));
    }
    cards.contexts.insert(context, device);
    cards.streams.entry(context).or_insert(Stream { context, ..Stream::default() });
    CONTEXT.set(Some(context));
    Ok(context)
}

#[unsafe(no_mangle)]
extern "C" fn aclInit(_config: usize) -> i32 {
    call("aclInit", |cards| match std::mem::replace(&mut cards.is_initialised, true) {
        true => Err((100002, "repeated".into())),
        false => Ok(()),
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclFinalize() -> i32 {
    call("aclFinalize", |cards| match std::mem::take(&mut cards.is_initialised) {
        true => Ok(()),
        false => Err((100037, "repeated".into())),
    })
}

fn default_context(device: i32) -> usize {
    0x100 + device.unsigned_abs() as usize
}

#[unsafe(no_mangle)]
extern "C" fn aclrtSetDevice(device: i32) -> i32 {
    call("aclrtSetDevice", |cards| {
        make_current(cards, default_context(device), device).map(|_| *cards.uses.entry(device).or_default() += 1)
    })
}

/// Only the last user's reset takes the default context down. The device's events go with its last context.
#[unsafe(no_mangle)]
extern "C" fn aclrtResetDevice(device: i32) -> i32 {
    let (context, cards) = (default_context(device), CARDS.lock().unwrap());
    let ending = cards.streams.iter().filter(|(_, stream)| stream.context == context && cards.uses[&device] == 1);
    let streams: Vec<_> = ending.map(|(&handle, _)| handle).collect();
    drop(cards);
    streams.iter().copied().for_each(announce_end_of);
    call("aclrtResetDevice", |cards| {
        let uses = cards.uses.get_mut(&device).filter(|uses| **uses > 0).ok_or(bad_parameter("it is not set"))?;
        *uses -= 1;
        if *uses == 0 {
            cards.streams.retain(|handle, _| !streams.contains(handle));
            cards.contexts.remove(&context);
            cards.events.retain(|_, event| cards.contexts.values().any(|&device| device == event.device));
            CONTEXT.take();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetDevice(device: Out<i32>) -> i32 {
    call_in_context("aclrtGetDevice", |cards, context| Ok(device.write(cards.contexts[&context])))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtCreateContext(context: Out<usize>, device: i32) -> i32 {
    call("aclrtCreateContext", |cards| {
        let handle = cards.new_handle();
        Ok(context.write(make_current(cards, handle, device)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetCurrentContext(out: Out<usize>) -> i32 {
    call_in_context("aclrtGetCurrentContext", |_, context| Ok(out.write(context)))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtSetCurrentContext(context: usize) -> i32 {
    call("aclrtSetCurrentContext", |cards| {
        let device = *cards.contexts.get(&context).ok_or(bad_parameter("there is no such context"))?;
        make_current(cards, context, device)
    })
}

/// It reads the description of the chip's model, and never asks the device.
#[unsafe(no_mangle)]
extern "C" fn aclGetDeviceCapability(_device: u32, what: i32, value: Out<i64>) -> i32 {
    let cores = Chip::named(CHIP).expect("it is a model").cores;
    call("aclGetDeviceCapability", |_| Ok(value.write((if what == 1 { cores } else { cores / 2 }).into())))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetDeviceInfo(_device: u32, attribute: u32, value: Out<i64>) -> i32 {
    call("aclrtGetDeviceInfo", |_| match attribute {
        101 | 102 => Ok(value.write((CORES / 2).into())),
        201 => Ok(value.write(CORES.into())),
        _ => Err(bad_parameter("there is no such attribute")),
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetSocName() -> *const c_char {
    static NAME: LazyLock<CString> = LazyLock::new(|| CString::new(setting("SOC").unwrap_or(CHIP.to_owned())).unwrap());
    if call("aclrtGetSocName", |_| Ok(())) == 0 { NAME.as_ptr() } else { std::ptr::null() }
}

#[unsafe(no_mangle)]
extern "C" fn aclGetRecentErrMsg() -> *const c_char {
    MESSAGES.with_borrow_mut(|[pending, given]| {
        *given = std::mem::take(pending);
        if given.is_empty() { std::ptr::null() } else { given.as_ptr() }
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetLastError(_level: u32) -> i32 {
    LAST_ERROR.take()
}

#[unsafe(no_mangle)]
extern "C" fn aclrtCreateStream(stream: Out<usize>) -> i32 {
    call_in_context("aclrtCreateStream", |cards, context| {
        let handle = *stream.write(cards.new_handle());
        Ok(cards.streams.insert(handle, Stream { context, ..Stream::default() }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtSynchronizeStream(stream: usize) -> i32 {
    call_in_context("aclrtSynchronizeStream", |cards, context| cards.synchronize(stream, context))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtCtxGetCurrentDefaultStream(stream: Out<usize>) -> i32 {
    call_in_context("aclrtCtxGetCurrentDefaultStream", |_, context| Ok(stream.write(context)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclrtRegStreamStateCallback(
    name: *const c_char,
    callback: extern "C" fn(usize, u32, usize),
    context: usize,
) -> i32 {
    // SAFETY: the caller passes a string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned();
    call("aclrtRegStreamStateCallback", |cards| match cards.stream_watchers.contains_key(&name) {
        true => Err(bad_parameter("the name has already been registered")),
        false => Ok(cards.stream_watchers.insert(name, StreamWatcher { callback, context })),
    })
}

/// Tells the watchers, which may call the runtime, that a stream is about to be destroyed.
fn announce_end_of(stream: usize) {
    const DESTROY_PRE: u32 = 2;
    let watchers: Vec<_> = CARDS.lock().unwrap().stream_watchers.values().copied().collect();
    watchers.iter().for_each(|watcher| (watcher.callback)(stream, DESTROY_PRE, watcher.context));
}

#[unsafe(no_mangle)]
extern "C" fn aclmdlRICaptureBegin(stream: usize, _mode: u32) -> i32 {
    call_in_context("aclmdlRICaptureBegin", |cards, context| {
        cards.stream(stream, context).map(|stream| stream.is_capturing = true)
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclmdlRICaptureGetInfo(stream: usize, status: Out<u32>, _graph: usize) -> i32 {
    call_in_context("aclmdlRICaptureGetInfo", |cards, context| match stream {
        0 => Err(bad_parameter("the stream is null")),
        _ => Ok(status.write(cards.stream(stream, context)?.is_capturing.into())),
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtDestroyStream(stream: usize) -> i32 {
    announce_end_of(stream);
    call_in_context("aclrtDestroyStream", |cards, context| {
        cards.stream(stream, context)?;
        Ok(cards.streams.remove(&stream))
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtMalloc(address: Out<usize>, bytes: usize, _policy: u32) -> i32 {
    call_in_context("aclrtMalloc", |cards, _| {
        let free = setting("MEMORY").unwrap_or(1 << 30) - cards.memory.values().map(Vec::len).sum::<usize>();
        if bytes == 0 || bytes > free {
            return Err(if bytes == 0 { bad_parameter("the size is 0") } else { (207001, "out of memory".into()) });
        }
        let handle = *address.write(cards.new_handle());
        Ok(cards.memory.insert(handle, vec![0xA5; bytes]))
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtFree(address: usize) -> i32 {
    call_in_context("aclrtFree", |cards, _| cards.memory.remove(&address).ok_or(bad_parameter("it is not allocated")))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclrtMemcpy(to: *mut u8, room: usize, from: *const u8, len: usize, kind: u32) -> i32 {
    let is_upload = kind == 1;
    call_in_context(if is_upload { "aclrtMemcpy up" } else { "aclrtMemcpy down" }, |cards, _| {
        let device = cards.at(if is_upload { to.addr() } else { from.addr() })?;
        if len == 0 || len > room.min(device.len()) {
            return Err(bad_parameter("the size is wrong"));
        }
        let (from, to) = if is_upload { (from, device.as_mut_ptr()) } else { (device.as_ptr(), to) };
        // SAFETY: the caller vouches for the host's side, and the device's was checked.
        unsafe { from.copy_to_nonoverlapping(to, len) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtCreateEvent(event: Out<usize>) -> i32 {
    call_in_context("aclrtCreateEvent", |cards, context| {
        let handle = *event.write(cards.new_handle());
        Ok(cards.events.insert(handle, Event { device: cards.contexts[&context], mark: None }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtCreateEventExWithFlag(event: Out<usize>, _flags: u32) -> i32 {
    aclrtCreateEvent(event)
}

fn event_of(cards: &mut Cards, event: usize, context: usize) -> Result<&mut Event, Failure> {
    let found = cards.events.get_mut(&event).filter(|event| event.device == cards.contexts[&context]);
    found.ok_or(bad_parameter("the device has no such event"))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtRecordEvent(event: usize, stream: usize) -> i32 {
    call_in_context("aclrtRecordEvent", |cards, context| {
        let mark = cards.new_handle();
        cards.stream(stream, context)?.queue.push_back(Work::Record(mark));
        event_of(cards, event, context).map(|event| event.mark = Some(mark))
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtStreamWaitEvent(stream: usize, event: usize) -> i32 {
    call_in_context("aclrtStreamWaitEvent", |cards, context| {
        let mark = event_of(cards, event, context)?.mark;
        match cards.stream(stream, context)? {
            stream if stream.is_capturing => Err((107024, "a capture may not depend on work outside it".into())),
            stream => Ok(mark.map(|mark| stream.queue.push_back(Work::Wait(mark)))),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtEventElapsedTime(milliseconds: Out<f32>, start: usize, end: usize) -> i32 {
    call_in_context("aclrtEventElapsedTime", |cards, _| {
        let time = |event| cards.reached.get(&cards.events.get(&event)?.mark?);
        let (start, end) = time(start).zip(time(end)).ok_or(bad_parameter("it has not been reached"))?;
        Ok(milliseconds.write((end - start) as f32 / 1e3))
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtDestroyEvent(event: usize) -> i32 {
    call("aclrtDestroyEvent", |cards| cards.events.remove(&event).ok_or(bad_parameter("no such event")))
}

#[unsafe(no_mangle)]
extern "C" fn standInRegister() -> i32 {
    call_in_context("register", |_, _| Ok(()))
}

/// What the stand-in compiler makes of `<<<>>>`.
#[unsafe(no_mangle)]
unsafe extern "C" fn standInLaunch(
    name: *const c_char,
    text: *const c_char,
    task: Task,
    blocks: u32,
    stream: usize,
    words: *const u64,
    count: usize,
) {
    // SAFETY: `launch.h` passes two string literals, and an array of that many words.
    let ([name, text], words) = unsafe {
        (
            [name, text].map(|text| CStr::from_ptr(text).to_string_lossy().into_owned()),
            std::slice::from_raw_parts(words, count),
        )
    };
    call_in_context(&format!("launch {name} on {stream:#x}"), |cards, context| {
        if blocks == 0 {
            return Err(bad_parameter("a launch needs a block"));
        }
        let launch = Launch { name, text, blocks, words: words.to_vec(), task };
        let stream = cards.stream(stream, context)?;
        stream.queue.extend((!stream.is_capturing).then_some(Work::Launch(launch)));
        Ok(())
    });
}
