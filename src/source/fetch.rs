//! Finds or downloads locked files, and hands each over only once its hash matches.

use super::{clients, http, index, pypi};
use crate::archive::Verified;
use crate::error::{Context, Error, Kind, Result};
use crate::profile::Profile;
use crate::profile::lock::{CONDA, DEBIAN, File, LOCAL, PYPI};
use crate::session::Session;
use crate::store::{self, Shelf};
use crate::util::hash::Sha256;
use crate::util::{parallel, text, version};
use std::path::{Path, PathBuf};

const DOWNLOADS_AT_ONCE: usize = 6;

pub struct Fetcher<'a> {
    session: &'a Session,
    /// For its folder and its repositories.
    profile: &'a Profile,
    /// The files under `--find`, with their sizes.
    findable: Vec<(PathBuf, u64)>,
}

fn mismatch(file: &File, (received, size): (Sha256, u64)) -> Error {
    let name = file.file_name();
    let error = match file.size.filter(|pinned| size < *pinned) {
        Some(pinned) => {
            error!("`{name}` differs from its pin: it is cut off or replaced, with {size} of {pinned} bytes")
        }
        None => error!("`{name}` differs from its pin"),
    };
    let hint = match file.source.as_str() {
        LOCAL => "if the change is meant, put the new sha256 in the profile; nothing was installed",
        _ => "the mirror may be stale, or the pin wrong; nothing was installed",
    };
    error.detail(format!("pinned    {}\nreceived  {received}", file.sha256)).hint(hint)
}

impl<'a> Fetcher<'a> {
    pub fn new(session: &'a Session, profile: &'a Profile) -> Result<Self> {
        let mut findable = Vec::new();
        for folder in &session.network.find {
            fs_err::read_dir(folder).context(|| "--find")?;
            let sized = |(path, _): (PathBuf, _)| {
                path.metadata().ok().filter(|about| about.is_file()).map(|about| (path, about.len()))
            };
            findable.extend(store::walk(folder).into_iter().filter_map(sized));
        }
        Ok(Fetcher { session, profile, findable })
    }

    /// Where the file may be on this machine, most likely first.
    fn places(&self, file: &File) -> Vec<PathBuf> {
        let name = file.file_name();
        let mut found: Vec<_> =
            self.findable.iter().filter(|(_, size)| file.size.is_none_or(|pinned| pinned == *size)).collect();
        found.sort_by_key(|(path, _)| !path.ends_with(&name));
        let own = (file.source == LOCAL).then(|| self.profile.folder.join(&file.path));
        let kept = self.session.store.path(Shelf::Downloads, &file.sha256);
        found
            .into_iter()
            .map(|(path, _)| path.clone())
            .chain(own.into_iter().chain([kept]).filter(|path| path.is_file()))
            .collect()
    }

    /// The file, if this machine has it.
    pub fn at_hand(&self, file: &File) -> Option<Verified> {
        self.places(file).iter().find_map(|path| Verified::open(path, &file.sha256).ok()?.ok())
    }

    /// Runs `job` on each file as it arrives, several at once.
    pub fn each(&self, files: &[&File], job: &(dyn Fn(&File, &Verified) -> Result + Sync)) -> Result {
        let mut files = files.to_vec();
        files.sort_by_key(|file| (std::cmp::Reverse(file.size), file.sha256));
        files.dedup_by_key(|file| file.sha256);
        let (near, far): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| !self.places(file).is_empty());
        let (wheels, single): (Vec<_>, Vec<_>) = far.into_iter().partition(|file| file.source == PYPI);
        let threads = if wheels.is_empty() && single.is_empty() {
            parallel::cores().min(DOWNLOADS_AT_ONCE)
        } else {
            DOWNLOADS_AT_ONCE
        };
        let batches: Vec<_> =
            [wheels].into_iter().chain(single.into_iter().chain(near).map(|file| vec![file])).collect();
        let work = |batch: &Vec<&File>| {
            let verified = match batch.as_slice() {
                [] => Vec::new(),
                [file] => vec![self.one(file)?],
                _ => self.download(batch)?,
            };
            batch
                .iter()
                .zip(verified)
                .try_for_each(|(file, verified)| job(file, &verified).context(|| file.file_name()))
        };
        parallel::map(&batches, threads, work).map(drop)
    }

    pub fn one(&self, file: &File) -> Result<Verified> {
        if let Some(verified) = self.at_hand(file) {
            return Ok(verified);
        }
        if file.source == LOCAL {
            let opened = Verified::open(&self.profile.folder.join(&file.path), &file.sha256)
                .map_err(|error| error.kind(Kind::Other));
            return opened?.map_err(|found| mismatch(file, found));
        }
        Ok(self.download(&[file])?.remove(0))
    }

    /// All of `files` have one source.
    fn download(&self, files: &[&File]) -> Result<Vec<Verified>> {
        let (session, first) = (self.session, files[0]);
        let label = text::join(files.iter().map(|file| file.file_name()), ", ");
        let address = http::address_of(session, &first.source);
        if !http::mirrored(session, address.unwrap_or(&first.url())).starts_with("file:") {
            http::require_network(session, &format!("`{label}`"))?;
        }
        let staged = session.store.stage(Shelf::Downloads)?;
        let short = if files.len() > 1 {
            format!("{} wheels", files.len())
        } else {
            format!("{} {}", first.name, first.version)
        };
        let progress = session.ui.progress(&short, files.iter().map(|file| file.size).sum());
        let by_name = || files.iter().map(|file| downloaded(staged.path(), file)).collect();
        let paths: Result<Vec<_>> = match (first.source.as_str(), address) {
            (DEBIAN, None) => clients::apt_download(session, first, staged.path(), &progress).map(|path| vec![path]),
            (CONDA, None) => clients::conda_download(session, files, staged.path(), &progress).and_then(|()| by_name()),
            (PYPI, None) => {
                let pins: Vec<_> = files.iter().map(|file| format!("{}=={}", file.name, file.version)).collect();
                clients::pip_download(session, &pins, staged.path(), &progress).and_then(|()| by_name())
            }
            _ => files.iter().map(|file| self.by_http(file, address, staged.path(), &progress)).collect(),
        };
        let paths = paths.map_err(|error| self.explain(first, &label, error))?;
        let keep = |(file, path): (&&File, PathBuf)| {
            let mut verified = Verified::open(&path, &file.sha256)?.map_err(|found| mismatch(file, found))?;
            session.store.keep_download(&path, &file.sha256)?;
            verified.path = session.store.path(Shelf::Downloads, &file.sha256);
            Ok(verified)
        };
        files.iter().zip(paths).map(keep).collect()
    }

    fn by_http(&self, file: &File, address: Option<&str>, folder: &Path, progress: &dyn Fn(u64)) -> Result<PathBuf> {
        let url = match address {
            Some(index) if file.source == PYPI => pypi::address_of(self.session, index, file)?,
            Some(address) => format!("{address}/{}", file.path),
            None => file.url(),
        };
        // A file that is somewhat larger is still fetched, so that the error can give both hashes.
        let limit = file.size.map_or(http::LARGEST_DOWNLOAD, |size| size.saturating_mul(2).saturating_add(1 << 20));
        let path = folder.join(file.sha256.hex());
        http::download(
            self.session,
            &http::Request { url: &url, limit, token: None },
            fs_err::File::create(&path)?.file_mut(),
            progress,
        )?;
        Ok(path)
    }

    fn explain(&self, file: &File, label: &str, error: Error) -> Error {
        if error.kind != Kind::NotOffered {
            return Error { message: format!("`{label}`: {}", error.message), ..error };
        }
        let offered = match (&file.repository, file.source.as_str()) {
            (Some(repository), _) => {
                index::open(self.session, self.profile, repository).map(|index| index.versions(&file.name))
            }
            (None, CONDA) => clients::conda_search(self.session, &file.name)
                .map(|all| all.into_iter().map(|one| one.version).collect()),
            (None, _) => super::github::assets_beside(self.session, file),
        };
        let offered = offered.ok().map(version::sorted).filter(|offered| !offered.is_empty());
        let error = error!("the pinned `{label}` is no longer offered by {}", file.source)
            .kind(Kind::NotOffered)
            .detail(error.brief());
        error.detail(offered.map(|offered| format!("offered now: {}", offered.join(", "))).unwrap_or_default())
            .hint("`envforge lock --update` moves to what is offered; --find, --mirror or a bundle can still supply the old file")
    }
}

fn downloaded(folder: &Path, file: &File) -> Result<PathBuf> {
    let name = file.file_name();
    let found = store::walk(folder).into_iter().find(|(path, about)| about.is_file() && path.ends_with(&name));
    found.map(|(path, _)| path).ok_or_else(|| error!("the client did not bring {name}").kind(Kind::NotOffered))
}

/// Downloads a file whose hash is not known yet into the store, and gives its hash and size.
pub fn first_use(session: &Session, url: &str) -> Result<(Sha256, u64)> {
    let staged = session.store.stage(Shelf::Downloads)?;
    let (path, progress) =
        (staged.path().join("file"), session.ui.progress(url.rsplit('/').next().unwrap_or(url), None));
    let request = http::Request { url, limit: http::LARGEST_DOWNLOAD, token: None };
    http::download(session, &request, fs_err::File::create(&path)?.file_mut(), &progress)?;
    adopt(session, &path)
}

/// Moves a staged file into the store.
pub fn adopt(session: &Session, path: &Path) -> Result<(Sha256, u64)> {
    let (hash, size) = Sha256::of_file(path)?;
    session.store.keep_download(path, &hash).map(|()| (hash, size))
}
