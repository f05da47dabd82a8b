//! Runs other programs: to their end, or under a time limit with nothing left behind.

use crate::error::{Context, Result};
use crate::util::text;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// How much of the end of a program's output is kept.
const KEPT_OUTPUT: u64 = 4 << 20;

/// The program's standard output; if it fails, an error with the end of what it said.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let ended = command.stdin(Stdio::null()).output().context(|| format!("cannot start {program}"))?;
    let [out, err] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !ended.status.success() {
        let said = text::tail(if err.trim().is_empty() { &out } else { &err }, 8);
        return Err(error!("{program} {}", describe(ended.status)).detail(said));
    }
    Ok(out.into_owned())
}

pub fn describe(status: ExitStatus) -> String {
    let names = [(4, "SIGILL"), (6, "SIGABRT"), (7, "SIGBUS"), (8, "SIGFPE"), (9, "SIGKILL"), (11, "SIGSEGV")];
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        (_, signal) => match names.iter().find(|name| Some(name.0) == signal) {
            Some((_, name)) => format!("crashed with {name}"),
            None => format!("was ended by signal {}", signal.unwrap_or_default()),
        },
    }
}

pub struct Ended {
    /// `None` if the time limit ended it.
    pub status: Option<ExitStatus>,
    /// Standard output and standard error together.
    pub output: String,
}

/// Runs a command in a process group of its own, which is killed when the command ends, when `limit` has
/// passed, or when envforge itself dies. `tick` is called about 20 times a second.
pub fn supervise(command: &mut Command, limit: Duration, tick: &dyn Fn()) -> std::io::Result<Ended> {
    // The group's leader waits for its input to close, which happens even if this process is killed outright.
    let mut guard = Command::new("/bin/sh");
    guard.args(["-c", "read line; kill -s KILL 0"]).env_clear().process_group(0);
    let mut guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let ended = run_in_group(command, Pid::from_child(&guard), limit, tick);
    guard.wait()?;
    ended
}

fn run_in_group(command: &mut Command, group: Pid, limit: Duration, tick: &dyn Fn()) -> std::io::Result<Ended> {
    // A file and not a pipe, which a stray grandchild could hold open.
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command.process_group(group.as_raw_nonzero().get()).spawn()?;
    let (start, pid) = (Instant::now(), Pid::from_child(&child));
    let (sender, receiver) = std::sync::mpsc::channel();
    let in_time = std::thread::scope(|scope| {
        // NOWAIT leaves the child unreaped, so that its id cannot pass to another process before the kill.
        scope.spawn(move || {
            sender
                .send(rustix::process::waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).is_ok())
        });
        let in_time = loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(_) => break true,
                Err(_) if start.elapsed() > limit => break false,
                Err(_) => tick(),
            }
        };
        // Either may be gone already.
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
        let _ = rustix::process::kill_process(pid, Signal::KILL);
        in_time
    });
    let (status, mut output) = (child.wait()?, Vec::new());
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(KEPT_OUTPUT)))?;
    log.take(KEPT_OUTPUT).read_to_end(&mut output)?;
    Ok(Ended { status: in_time.then_some(status), output: String::from_utf8_lossy(&output).into_owned() })
}
