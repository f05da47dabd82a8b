//! `envforge env`, and the hidden step by which a shell puts the environment back in front.

use super::output;
use super::target::Target;
use crate::enter::formats::{self, Format};
use crate::enter::settings::Settings;
use crate::enter::{self, activate, shell};
use crate::error::Result;
use crate::session::{Session, Vars};
use crate::util::quote;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// What to write for [default: the shell in $SHELL]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Take the active environment off again
    #[arg(long, conflicts_with_all = ["profile", "with", "simulate", "use_adapter"])]
    undo: bool,
    /// Write to this file, and keep the environment from `gc` while the file exists
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Give programs a simulated device
    #[arg(long, value_name = "GPU")]
    simulate: Option<String>,
    /// Put the environment's adapter in front of a program's own
    #[arg(long)]
    use_adapter: bool,
}

#[derive(clap::Args)]
pub struct ReassertArgs {
    format: Format,
}

/// Every variable of the environment, even one that the caller has already, and those that must go.
fn script(format: Format, caller: &Vars, vars: &Vars, settings: &Settings, more: serde_json::Value) -> Result<String> {
    let mut changes = formats::changes(caller, vars);
    changes.extend(
        settings
            .set
            .keys()
            .chain(settings.prepend.keys())
            .filter_map(|name| Some((name.as_str(), Some(vars.get(name)?.as_str())))),
    );
    if format != Format::Json {
        return Ok(formats::script(format, &changes));
    }
    let (set, unset): (Vec<_>, Vec<_>) = changes.into_iter().partition(|(_, value)| value.is_some());
    let mut document = json!({ "set": set.into_iter().collect::<std::collections::BTreeMap<_, _>>(), "unset": unset.iter().map(|change| change.0).collect::<Vec<_>>() });
    more.as_object().into_iter().flatten().for_each(|(key, value)| document[key] = value.clone());
    Ok(serde_json::to_string_pretty(&document)? + "\n")
}

pub fn run(session: &Session, args: Args, as_json: bool) -> Result {
    let usual = if as_json {
        Format::Json
    } else if session.var("SHELL").is_some_and(|shell| shell.ends_with("fish")) {
        Format::Fish
    } else {
        Format::Bash
    };
    let format = args.format.unwrap_or(usual);
    if as_json && format != Format::Json {
        bail!("--json does not go with another --format");
    } else if !as_json && args.format.is_none() && session.var("SHELL").is_some_and(|shell| shell.ends_with("csh")) {
        return Err(error!("there is no format for csh")
            .hint("load a module file from --format tcl or lmod, or use `envforge shell`"));
    }
    let (is_module, write) = (matches!(format, Format::Lmod | Format::Tcl), |text: String| match &args.output {
        Some(file) => output::to_file(file, &text, as_json),
        None => output::print(text),
    });
    if args.undo && is_module {
        bail!("a module is undone by `module unload`");
    } else if args.undo {
        return write(script(format, &session.vars, &activate::undo(&session.vars), &Settings::default(), json!({}))?);
    }
    let environment = args.target.build(session)?;
    let (pinned, options) = (
        &environment.pinned,
        enter::Options { simulate: args.simulate, use_adapter: args.use_adapter, ..Default::default() },
    );
    let (settings, lacking) =
        (Settings::of(session, &environment, &options)?, enter::host_lacks(&environment).join(", "));
    let warning = (!lacking.is_empty()).then(|| {
        let name = if session.installed.is_some() { String::new() } else { format!(" {}", quote::sh(&pinned.profile.argument())) };
        format!("this profile needs the overlay, which variables alone cannot give: the host lacks {lacking}. Use `envforge shell{name}` or `envforge run{name} -- COMMAND`")
    });
    warning.iter().for_each(|warning| session.ui.warn(warning));
    let entry = environment.about.digest.short();
    if is_module {
        write(formats::module(format, &settings, &entry, &pinned.lock.summary(), warning.as_deref())?)?;
    } else {
        settings.make_kernel_cache();
        let (vars, notes) = activate::apply(&session.vars, &settings);
        notes.iter().for_each(|note| session.ui.say(note));
        let watched = [&pinned.path].into_iter().chain(&pinned.profile.file).filter(|_| format == Format::Direnv);
        let watches: String = watched.map(|file| format!("watch_file {};\n", quote::sh_path(file))).collect();
        write(
            script(
                format,
                &session.vars,
                &vars,
                &settings,
                json!({ "path": environment.path, "needs_overlay": warning.is_some() }),
            )? + &watches,
        )?;
    }
    let redirected = || std::fs::read_link("/proc/self/fd/1").ok().filter(|file| is_module && file.is_file());
    let parts = options.simulate.map(|_| crate::forge::parts::folder(session)).transpose()?;
    let entries: Vec<_> =
        [entry].into_iter().chain(parts.map(|folder| crate::linker::root::file_name(&folder).into())).collect();
    // What a shell exports later does not show in /proc, so the shell that reads this is itself the root.
    let shell = rustix::process::getppid().filter(|_| matches!(format, Format::Bash | Format::Zsh | Format::Fish));
    if let Some(shell) = shell.filter(|_| args.output.is_none()) {
        // A read-only store is not this user's to collect.
        let _ =
            session.store.add_root(format!("/proc/{}", shell.as_raw_nonzero()).as_ref(), entries.clone(), Vec::new());
    }
    match args.output.clone().or_else(redirected).map(|file| session.store.add_root(&file, entries, Vec::new())) {
        Some(Err(error)) => session.ui.warn(&format!("`gc` will not know of this file: {}", error.message)),
        None if is_module => session.ui.say("write a module file with -o FILE, so that `gc` spares its environment"),
        _ => {}
    }
    Ok(())
}

pub fn reassert(session: &Session, args: ReassertArgs) -> Result {
    let settings: Settings = serde_json::from_str(session.var(shell::SETTINGS).unwrap_or_default())?;
    let (mut vars, _) = activate::apply(&session.vars, &settings);
    let differing = formats::changes(&session.vars, &vars)
        .into_keys()
        .filter(|name| ![activate::UNDO, "PATH"].contains(name))
        .collect::<Vec<_>>();
    if !differing.is_empty() {
        session.ui.say(&format!("your rc files changed {}; the environment is in front again", differing.join(", ")));
    }
    vars.retain(|name, _| {
        ![shell::SETTINGS, "ENVFORGE_USER_RC", "ENVFORGE_RC", "ENVFORGE_PROGRAM"].contains(&name.as_str())
    });
    output::print(formats::script(args.format, &formats::changes(&session.vars, &vars)))
}
