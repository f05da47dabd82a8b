//! `manifest.json`: every file of a store entry, and the one way in which files get into an entry.

use crate::error::{Context, Result};
use crate::profile::Component;
use crate::util::hash::Sha256;
use crate::util::text;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub const NAME: &str = "manifest.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<Sha256>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soname: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component: Option<Component>,
    /// Absent from a file that envforge wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// How it differs from the file as released.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
}

/// `T` is whatever else this kind of entry records.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest<T = Plain> {
    pub format: u32,
    pub about: T,
    pub files: Vec<Item>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Plain {}

impl<T: DeserializeOwned> Manifest<T> {
    pub fn read(entry: &Path) -> Result<Self> {
        let path = entry.join(NAME);
        let damaged = |cause| error!("{} is damaged: {cause}", path.display()).hint("run `envforge verify --repair`");
        let manifest: Self = serde_json::from_slice(&fs_err::read(&path)?).map_err(damaged)?;
        text::check_format(&path.display().to_string(), manifest.format, super::FORMAT).map(|()| manifest)
    }
}

/// Fills a staged entry, and keeps its manifest in step.
pub struct Builder {
    root: PathBuf,
    pub items: BTreeMap<String, Item>,
}

impl Builder {
    pub fn new(root: &Path) -> Self {
        Builder { root: root.to_owned(), items: BTreeMap::new() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn has(&self, path: &str) -> bool {
        self.items.contains_key(path)
    }

    fn place(&mut self, item: Item) -> Result<PathBuf> {
        let path = self.root.join(&item.path);
        fs_err::create_dir_all(path.parent().unwrap_or(&self.root))?;
        self.items.insert(item.path.clone(), item);
        Ok(path)
    }

    pub fn write(&mut self, item: Item, content: impl AsRef<[u8]>) -> Result {
        let mode = if item.executable { 0o555 } else { 0o444 };
        let path = self.place(Item { sha256: Some(Sha256::of(&content)), ..item })?;
        fs_err::write(&path, content)?;
        Ok(fs_err::set_permissions(path, PermissionsExt::from_mode(mode))?)
    }

    pub fn link(&mut self, item: Item, target: &str) -> Result {
        Ok(fs_err::os::unix::fs::symlink(target, self.place(Item { link: Some(target.into()), ..item })?)?)
    }

    /// Shares a file of another entry, or copies it where the file system has no hard links.
    pub fn share(&mut self, item: Item, from: &Path) -> Result {
        let path = self.place(item)?;
        std::fs::hard_link(from, &path).or_else(|_| fs_err::copy(from, &path).map(drop)).map_err(Into::into)
    }

    pub fn finish(self, about: impl Serialize) -> Result {
        let manifest = Manifest { format: super::FORMAT, about, files: self.items.into_values().collect() };
        fs_err::write(self.root.join(NAME), serde_json::to_string_pretty(&manifest)? + "\n").context(|| "cannot write a manifest")
    }
}

impl Item {
    pub fn at(path: impl Into<String>) -> Item {
        Item { path: path.into(), ..Item::default() }
    }

    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}
