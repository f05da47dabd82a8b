//! An rpm-md repository's packages: the signed `repomd.xml`, then the primary list that it names by hash.

use super::http;
use super::index::{self, Package};
use super::openpgp::{self, Signed};
use crate::error::{Context, Kind, Result};
use crate::profile::lock::{File, split_url};
use crate::profile::recipe::Repository;
use crate::session::Session;
use crate::util::hash::Sha256;
use serde::Deserialize;
use std::path::Path;

/// Any of the elements that are read; each has only some of these.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Leaf {
    #[serde(rename = "@type")]
    kind: String,
    #[serde(rename = "@href")]
    href: String,
    #[serde(rename = "@name")]
    name: String,
    #[serde(rename = "@epoch")]
    epoch: String,
    #[serde(rename = "@ver")]
    version: String,
    #[serde(rename = "@rel")]
    release: String,
    #[serde(rename = "@package")]
    size: Option<u64>,
    #[serde(rename = "$text")]
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed {
    #[serde(rename = "@type")]
    kind: String,
    name: String,
    arch: String,
    version: Leaf,
    checksum: Leaf,
    size: Leaf,
    location: Leaf,
    format: Format,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Format {
    provides: Provides,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Provides {
    entry: Vec<Leaf>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    data: Vec<Listed>,
    package: Vec<Listed>,
}

impl Listed {
    fn sha256(&self) -> Result<Sha256> {
        if self.checksum.kind != "sha256" {
            bail!("{} has a checksum of type `{}`; only sha256 can be locked", self.location.href, self.checksum.kind);
        }
        Sha256::parse(&self.checksum.text)
    }
}

/// A `.repo` file names the base address. Where it is missing or has variables, its own folder is taken.
fn base_address(session: &Session, url: &str) -> Result<String> {
    let Some((folder, _)) = url.rsplit_once('/').filter(|_| url.ends_with(".repo")) else {
        return Ok(url.trim_end_matches('/').into());
    };
    let content = match http::bytes(session, url, 1 << 20) {
        Err(absent) if absent.kind == Kind::NotOffered => Vec::new(),
        content => content?,
    };
    let content = String::from_utf8_lossy(&content);
    let named = content.lines().find_map(|line| line.trim().strip_prefix("baseurl")?.trim_start().strip_prefix('='));
    let named = named
        .map(|address| address.trim().trim_end_matches('/'))
        .filter(|address| !address.contains('$') && address.starts_with("http"));
    Ok(http::unmirrored(session, named.unwrap_or(folder)))
}

pub fn packages(session: &Session, repository: &Repository, folder: &Path) -> Result<Vec<Package>> {
    let base = base_address(session, &repository.url)?;
    split_url(&base)?;
    let get = |name| http::bytes(session, &format!("{base}/repodata/{name}"), 16 << 20);
    let signed =
        Signed::detached(get("repomd.xml")?, &get("repomd.xml.asc").context(|| "repomd.xml has no signature")?)?;
    openpgp::verify(session, repository, folder, &signed)?;
    let contents: Document = quick_xml::de::from_reader(signed.content.as_slice()).context(|| "repomd.xml")?;
    let Some(primary) = contents.data.iter().find(|data| data.kind == "primary") else {
        bail!("repomd.xml names no primary list")
    };
    let list = index::signed_list(session, &format!("{base}/{}", primary.location.href), &primary.sha256()?)?;
    let list: Document = quick_xml::de::from_str(&list).context(|| "the primary list")?;
    let package = |listed: Listed| {
        let (sha256, Leaf { epoch, version, release, .. }) = (listed.sha256()?, listed.version);
        let version = if ["", "0"].contains(&&*epoch) {
            format!("{version}-{release}")
        } else {
            format!("{epoch}:{version}-{release}")
        };
        let (source, path, size) = (base.clone(), listed.location.href, listed.size.size);
        let provides = listed.format.provides.entry.into_iter().map(|entry| entry.name).collect();
        let file = File { name: listed.name, version, source, path, size, sha256, repository: None };
        Ok(Package { file, depends: String::new(), provides, essential: false })
    };
    list.package.into_iter().filter(|listed| ["x86_64", "noarch"].contains(&&*listed.arch)).map(package).collect()
}
