//! Starts the probe in the environment, once for each case.

use super::transcript::Transcript;
use super::{Options, cases};
use crate::enter::{self, Launch, simulation};
use crate::error::{Context, Result};
use crate::forge::{Environment, base, parts};
use crate::linker::stack;
use crate::profile::Api;
use crate::sandbox::View;
use crate::session::Session;
use crate::util::process;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub struct Probe {
    pub launch: Launch,
    pub timeout: Duration,
    /// The probe's path, after the base's ld.so and its options where the overlay is forbidden.
    start: Vec<OsString>,
    by_interpreter: bool,
    adapters: PathBuf,
    check: bool,
    /// The working directory and the kernel cache, so that no settings file and no cached kernel takes part.
    scratch: tempfile::TempDir,
}

impl Probe {
    pub fn new(
        session: &Session,
        environment: &Environment,
        options: &Options,
        simulate: Option<String>,
    ) -> Result<Probe> {
        let (scratch, check) = (tempfile::tempdir()?, simulate.is_none());
        let entering =
            enter::Options { simulate, kernel_cache: Some(scratch.path().into()), ..enter::Options::default() };
        let mut launch = Launch::new(session, environment, &entering)?;
        let stray = simulation::SWITCHES.iter().filter(|name| check && launch.vars.remove(**name).is_some());
        let stray: Vec<_> =
            stray.map(|name| format!("dropped {name}: with it the driver would not use the GPU")).collect();
        launch.notes.iter().chain(&stray).for_each(|note| session.ui.say(note));
        // These select for SYCL programs. The probe chooses its adapter and device itself.
        launch.vars.retain(|name, _| {
            !["ONEAPI_DEVICE_SELECTOR", "UR_LOADER_USE_LEVEL_ZERO_V2", "SYCL_UR_USE_LEVEL_ZERO_V2"]
                .contains(&name.as_str())
        });
        launch.vars.extend(options.mask.clone().map(|mask| ("ZE_AFFINITY_MASK".into(), mask)));
        launch.vars.entry("UR_LOG_LOADER".into()).or_insert("level:info;output:stdout;flush:info".into());
        launch.vars.entry("UR_LOG_LEVEL_ZERO".into()).or_insert("level:error;output:stdout".into());
        // The adapter under test must get its own UMF and support libraries, whatever toolkit the caller has on the path.
        let lib = environment.lib().display().to_string();
        let path = launch.vars.entry("LD_LIBRARY_PATH".into()).or_default();
        *path = format!("{lib}:{lib}/adapter:{lib}/private:{path}");
        let (mut start, by_interpreter) =
            (vec![parts::folder(session)?.join(parts::PROBE).into()], launch.check().is_err());
        if by_interpreter {
            session.ui.say("user namespaces are forbidden here, so the probe starts through the base's ld.so");
            let runtime = base::runtime(session, &environment.pinned)?;
            let path = format!("{0}/glibc:{0}/gcc:{1}", runtime.display(), launch.vars["LD_LIBRARY_PATH"]);
            start.splice(
                0..0,
                [runtime.join("glibc/ld-linux-x86-64.so.2").into(), "--library-path".into(), path.into()],
            );
        }
        Ok(Probe {
            launch,
            timeout: options.timeout,
            start,
            by_interpreter,
            adapters: environment.path.join("lib/adapter"),
            check,
            scratch,
        })
    }

    pub fn run(&self, case: &cases::Kind, api: Api, device: usize) -> Result<Transcript> {
        let direct = self.by_interpreter.then(|| Launch { view: View::Host, ..self.launch.clone() });
        let mut command = direct.as_ref().unwrap_or(&self.launch).command(&self.start[0]);
        command.args(&self.start[1..]).args([
            case.name,
            &device.to_string(),
            if self.check { "check" } else { "blind" },
        ]);
        command.envs(case.vars.iter().map(|name| (name, "1"))).current_dir(self.scratch.path());
        if api != Api::L0 {
            // Unified Runtime splits this variable at `:`, `;` and `,` unless the value is quoted; a store's path has none.
            command
                .arg(self.adapters.join(stack::UR_LOADER))
                .env("UR_ADAPTERS_FORCE_LOAD", self.adapters.join(stack::ADAPTERS[api as usize - 1]));
        }
        let started = Instant::now();
        let ended = process::supervise(&mut command, self.timeout, &|| {}).context(|| "cannot start the probe")?;
        Ok(Transcript::parse(ended, started.elapsed().as_secs_f64()))
    }
}
