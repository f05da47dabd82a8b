//! The PROFILE argument and `--with`, which most verbs share.

use crate::error::Result;
use crate::forge::{self, Environment};
use crate::host::fit::Host;
use crate::linker::Root;
use crate::profile::{BUILT_IN, Profile, With};
use crate::session::Session;
use crate::source::locking::{self, Pinned};
use std::path::Path;

pub const DEFAULT_FILE: &str = "envforge.toml";

#[derive(clap::Args)]
pub struct Target {
    /// A built-in name, a name under ./profiles/, or a .toml file [default: ./envforge.toml, or else the best fit]
    pub profile: Option<String>,
    /// Replace one component, or the base; `loader=conda:1.24.3` names the source
    #[arg(long, value_name = "COMPONENT=VERSION")]
    pub with: Vec<String>,
}

pub fn host(session: &Session) -> Host {
    Host::read(&Root::new(&session.host_root), crate::source::has_debian_source(session))
}

/// In an image, its own profile is the default and answers to its name.
pub fn load(session: &Session, argument: Option<&str>) -> Result<Profile> {
    let installed = session
        .installed
        .iter()
        .flat_map(|folder| crate::store::list(folder))
        .find(|file| file.extension().is_some_and(|ending| ending == "toml"));
    let local = argument.is_none() && Path::new(DEFAULT_FILE).exists();
    if let Some(file) =
        installed.filter(|file| !local && argument.is_none_or(|name| file.file_stem().is_some_and(|stem| stem == name)))
    {
        return Profile::load(&file.to_string_lossy());
    }
    if let Some(argument) = argument {
        let local = || crate::util::text::read(Path::new(&format!("profiles/{argument}.toml"))).ok();
        if BUILT_IN.iter().any(|(name, content)| *name == argument && local().is_some_and(|local| local != *content)) {
            session.ui.warn(&format!(
                "{argument} is the built-in profile; to use yours, name it as profiles/{argument}.toml"
            ));
        }
        return Profile::load(argument);
    }
    let (name, why) =
        if local { (DEFAULT_FILE, "it is in the working directory".into()) } else { host(session).default_profile() };
    session.ui.say(&format!("using {name}: {why}"));
    Profile::load(name)
}

impl Target {
    /// `update` renews the variant's lock if there is a `--with`, and else the profile's.
    pub fn pin_anew(&self, session: &Session, update: bool) -> Result<Pinned> {
        let (with, profile) = (With::parse(&self.with)?, load(session, self.profile.as_deref())?);
        let parent = locking::pin(session, profile, update && with.is_empty())?;
        let pinned = if with.is_empty() { parent } else { parent.with(session, &with, update)? };
        if pinned.fresh {
            pinned.known_issues(session).iter().for_each(|issue| session.ui.warn(issue));
        }
        Ok(pinned)
    }

    pub fn pin(&self, session: &Session) -> Result<Pinned> {
        self.pin_anew(session, false)
    }

    pub fn build(&self, session: &Session) -> Result<Environment> {
        forge::build(session, &self.pin(session)?)
    }
}
