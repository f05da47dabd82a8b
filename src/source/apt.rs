//! An apt repository's packages: InRelease, then the lists that it names by hash.

use super::index::{self, Package};
use super::openpgp::{self, Signed};
use super::{clients, http};
use crate::error::{Context, Kind, Result};
use crate::profile::lock::{DEBIAN, File, split_url};
use crate::profile::recipe::Repository;
use crate::session::Session;
use crate::util::hash::Sha256;
use deb822_fast::borrowed::iter_paragraphs_borrowed;
use std::path::Path;

const LARGEST_RELEASE: u64 = 64 << 20;

pub fn packages(session: &Session, repository: &Repository, folder: &Path) -> Result<Vec<Package>> {
    let source = repository.url.trim_end_matches('/');
    let components = if repository.components.is_empty() { &["main".to_owned()] } else { &repository.components[..] };
    if repository.suite.is_empty()
        || components.iter().chain([&repository.suite]).any(|word| word.contains(char::is_whitespace))
    {
        bail!("an apt repository needs a `suite`, and neither it nor a component has spaces");
    }
    let lists = match (source, http::address_of(session, source)) {
        (DEBIAN, None) => {
            http::require_network(session, "it")?;
            clients::apt_lists(
                session,
                &repository.suite,
                components,
                &session.ui.progress(&format!("index {}", repository.suite), None),
            )?
        }
        (DEBIAN, Some(address)) => native_lists(session, repository, address, components, folder)?,
        _ => split_url(source).and_then(|_| native_lists(session, repository, source, components, folder))?,
    };
    Ok(lists.iter().map(|list| parse(list, source)).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn native_lists(
    session: &Session,
    repository: &Repository,
    address: &str,
    components: &[String],
    folder: &Path,
) -> Result<Vec<String>> {
    let dist = format!("{address}/dists/{}", repository.suite);
    let get = |name: &str| http::bytes(session, &format!("{dist}/{name}"), LARGEST_RELEASE);
    let signed = match get("InRelease") {
        Err(absent) if absent.kind == Kind::NotOffered => match (get("Release"), get("Release.gpg")) {
            (Ok(release), Ok(signature)) => Signed::detached(release, &signature)?,
            _ => return Err(absent),
        },
        inline => Signed::inline(&inline?).context(|| "InRelease")?,
    };
    openpgp::verify(session, repository, folder, &signed)?;
    let content = String::from_utf8_lossy(&signed.content).replace("\r\n", "\n") + "\n";
    let Some(release) = iter_paragraphs_borrowed(&content).next().transpose()? else { bail!("InRelease is empty") };
    if let Some(until) = release.get_single("Valid-Until").filter(|_| !session.network.allow_expired) {
        let end = jiff::fmt::rfc2822::DateTimeParser::new()
            .relaxed_weekday(true)
            .parse_timestamp(until.replace("UTC", "GMT"));
        if end.context(|| "Valid-Until")? < jiff::Timestamp::now() {
            return Err(error!("it expired at {until}").hint("for a frozen or snapshot mirror, pass --allow-expired"));
        }
    }
    let rows = release.get("SHA256").unwrap_or_default().iter().map(|row| row.split_whitespace().collect::<Vec<_>>());
    let hashes: Vec<_> = rows.filter(|row| row.len() == 3).collect();
    let mut lists = Vec::new();
    for component in components {
        let names = [".xz", ".gz", ".zst", ".bz2", ""].map(|end| format!("{component}/binary-amd64/Packages{end}"));
        let mut outcome = None;
        // A release also lists forms of a list that the server does not keep.
        for row in names.iter().filter_map(|name| hashes.iter().find(|row| row[2] == name)) {
            let list =
                outcome.insert(index::signed_list(session, &format!("{dist}/{}", row[2]), &Sha256::parse(row[0])?));
            if !list.as_ref().is_err_and(|error| error.kind == Kind::NotOffered) {
                break;
            }
        }
        lists.extend(outcome.transpose()?);
    }
    if lists.is_empty() {
        bail!("InRelease has no SHA256 of an amd64 list for {}", components.join(" or "));
    }
    Ok(lists)
}

fn parse(list: &str, source: &str) -> Result<Vec<Package>> {
    let mut packages = Vec::new();
    for paragraph in iter_paragraphs_borrowed(list) {
        let paragraph = paragraph?;
        let joined = |name| paragraph.get(name).unwrap_or_default().join(" ");
        let fields =
            ["Package", "Version", "Filename", "SHA256", "Architecture"].map(|name| paragraph.get_single(name));
        let [Some(name), Some(version), Some(path), Some(hash), Some("amd64" | "all") | None] = fields else {
            continue;
        };
        let (name, version, path) = (name.to_owned(), version.to_owned(), path.trim_start_matches("./").to_owned());
        let (size, sha256) = (joined("Size").parse().ok(), Sha256::parse(hash)?);
        packages.push(Package {
            file: File { name, version, source: source.into(), path, size, sha256, repository: None },
            depends: format!("{},{}", joined("Pre-Depends"), joined("Depends")),
            provides: joined("Provides")
                .split(',')
                .filter_map(|item| item.split_whitespace().next())
                .map(Into::into)
                .collect(),
            essential: paragraph.get_single("Essential") == Some("yes"),
        });
    }
    Ok(packages)
}
