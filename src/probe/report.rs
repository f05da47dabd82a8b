//! The lines by which the probe tells its parent what it is doing. `smoke/transcript.rs` reads them.

use crate::runtime;
use alloc::{format, string::String};
use core::sync::atomic::{AtomicBool, Ordering};

/// Why a case ended early.
pub enum Stop {
    Fail(String),
    Skip(String),
}

pub type Outcome<T = ()> = Result<T, Stop>;

impl Stop {
    pub fn report(&self) {
        match self {
            Stop::Fail(why) => line("fail", why),
            Stop::Skip(why) => line("skip", why),
        }
    }
}

static QUIET: AtomicBool = AtomicBool::new(false);

pub fn line(kind: &str, text: &str) {
    // The stack prints to the same pipe, and may have left its own line open.
    runtime::print(&format!("\n@probe {kind} {}\n", text.replace('\n', " ")));
}

/// Announces a call before it is made, so that the parent knows where a crash or hang happened.
pub fn call(name: &str) {
    if !QUIET.load(Ordering::Relaxed) {
        line("call", name);
    }
}

/// Times `work`, in seconds, without the cost of announcing its calls.
pub fn timed(what: &str, work: impl FnOnce() -> Outcome) -> Outcome<f64> {
    call(what);
    QUIET.store(true, Ordering::Relaxed);
    let start = runtime::seconds();
    let outcome = work();
    let taken = runtime::seconds() - start;
    QUIET.store(false, Ordering::Relaxed);
    outcome.map(|()| taken)
}

/// Lists the files that are mapped as code right now.
pub fn mapped_files() {
    for entry in String::from_utf8_lossy(&runtime::read_file(c"/proc/self/maps")).lines() {
        if let (true, Some(at)) = (entry.contains(" r-xp "), entry.find('/')) {
            line("map", &entry[at..]);
        }
    }
}
