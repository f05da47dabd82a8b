//! The settings that make the real driver pretend to have a GPU. Nothing executes in that mode.

use crate::error::Result;
use crate::forge::{Environment, parts};
use crate::linker::process::System;
use crate::linker::{Root, stack};
use crate::profile::Component;
use crate::profile::knowledge::{DRIVERS, Simulation, first_driver_for, simulated_gpu};
use crate::session::{Session, Vars};
use crate::util::version;

/// Settings with which the driver is not on hardware, whatever else is set.
pub const SWITCHES: [&str; 3] = ["SetCommandStreamReceiver", "ProductFamilyOverride", "HardwareInfoOverride"];

/// The driver's place in `stack::DRIVERS`, and the version in its own file.
pub fn driver(session: &Session, environment: &Environment) -> Result<(usize, Option<String>)> {
    if environment.has(Component::Driver) {
        let which =
            stack::DRIVERS.iter().position(|name| environment.about.drivers.first().is_some_and(|own| own == name));
        return Ok((which.unwrap_or(0), environment.about.driver_build.clone()));
    }
    let root = Root::host();
    let host = System::new(&root, session.var("LD_LIBRARY_PATH").unwrap_or(""), "");
    let found = stack::DRIVERS
        .iter()
        .enumerate()
        .find_map(|(which, name)| Some((which, crate::host::runtime::library(&host, name)?.1)));
    let absent = || {
        error!("the profile uses the host's driver, and the host has no {}", stack::DRIVERS[0])
            .hint("install it, or pin one with `driver`")
    };
    found.map(|(which, elf)| (which, stack::driver_version(&elf))).ok_or_else(absent)
}

fn recipe(version: Option<&str>) -> &'static Simulation {
    DRIVERS
        .simulation
        .iter()
        .find(|recipe| version.is_none_or(|version| recipe.drivers.holds(version)))
        .unwrap_or(&DRIVERS.simulation[0])
}

pub fn default_gpu(session: &Session, environment: &Environment) -> Result<String> {
    Ok(match driver(session, environment)? {
        (0, version) => recipe(version.as_deref()).default_gpu.clone(),
        _ => DRIVERS.legacy_gpu.clone(),
    })
}

pub fn variables(session: &Session, environment: &Environment, gpu: &str) -> Result<Vars> {
    let (gpu, (which, version)) = (simulated_gpu(gpu)?, driver(session, environment)?);
    let (legacy_gpu, split) = (
        DRIVERS.legacy.contains(&gpu.family),
        version.as_deref().is_some_and(|version| !version::older(version, &DRIVERS.legacy_from)),
    );
    let too_new = version
        .as_deref()
        .zip(first_driver_for(&gpu.family))
        .is_some_and(|(version, first)| !version::matches(first, version) && version::older(version, first));
    if too_new || ((which == 1 || split) && (which == 1) != legacy_gpu) {
        let error =
            error!("driver {} cannot simulate {}", version.as_deref().unwrap_or(stack::DRIVERS[which]), gpu.name);
        return Err(error
            .hint(format!("try --simulate {}", default_gpu(session, environment)?))
            .kind(crate::error::Kind::Unfit));
    }
    let pass_through = parts::folder(session)?.join(parts::PASS_THROUGH[which]);
    let common = [
        ("NEOReadDebugKeys", "1"),
        ("ProductFamilyOverride", &gpu.name),
        ("HardwareInfoOverride", &gpu.shape),
        ("NEO_CACHE_PERSISTENT", "0"),
        ("ZE_ENABLE_ALT_DRIVERS", &pass_through.to_string_lossy()),
    ];
    Ok(common
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()))
        .chain(recipe(version.as_deref()).env.clone())
        .collect())
}
