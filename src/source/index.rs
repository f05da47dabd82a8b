//! A repository's verified list of packages, whether apt or rpm, and the following of dependencies in it.

use super::{apt, http, rpm};
use crate::error::{Context, Result};
use crate::profile::Profile;
use crate::profile::catalog::CATALOG;
use crate::profile::lock::File;
use crate::profile::recipe::RepositoryKind;
use crate::session::Session;
use crate::util::hash::Sha256;
use crate::util::{text, version};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

/// The most that one list may expand to. Debian's is 65 MB.
pub const LARGEST: u64 = 1 << 30;

pub struct Package {
    pub file: File,
    /// In apt's syntax; empty for an rpm.
    pub depends: String,
    pub provides: Vec<String>,
    pub essential: bool,
}

#[derive(Default)]
pub struct Index {
    packages: Vec<Package>,
    by_name: HashMap<String, Vec<usize>>,
}

/// One side of an `a (>= 1) | b` in a Depends field.
#[derive(Clone, Copy)]
pub struct Relation<'a> {
    pub name: &'a str,
    bound: Option<(&'a str, &'a str)>,
}

impl<'a> Relation<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (name, condition) = text.split_once('(').unwrap_or((text, ""));
        let condition = condition.trim().trim_end_matches(')');
        let bound = condition.trim_start_matches(['<', '>', '=']);
        let operator = &condition[..condition.len() - bound.len()];
        Relation {
            name: name.split(':').next().unwrap_or(name).trim(),
            bound: (!operator.is_empty()).then_some((operator, bound.trim())),
        }
    }

    pub fn allows(&self, candidate: &str) -> bool {
        self.bound.is_none_or(|(operator, bound)| match (operator, version::compare(candidate, bound)) {
            ("<<", order) => order.is_lt(),
            ("<=" | "<", order) => order.is_le(),
            (">>", order) => order.is_gt(),
            (">=" | ">", order) => order.is_ge(),
            (_, order) => order.is_eq(),
        })
    }
}

impl Package {
    /// Each item is a list of alternatives.
    pub fn relations(&self) -> impl Iterator<Item = Vec<Relation<'_>>> {
        self.depends
            .split(',')
            .filter(|item| !item.trim().is_empty())
            .map(|item| item.split('|').map(Relation::parse).collect())
    }
}

impl Index {
    pub fn named(&self, name: &str) -> Vec<&Package> {
        self.by_name.get(name).into_iter().flatten().map(|&at| &self.packages[at]).collect()
    }

    /// The packages of this name, or else those that provide it.
    pub fn offering(&self, name: &str) -> Vec<&Package> {
        let providers = || {
            self.packages.iter().filter(|package| package.provides.iter().any(|provided| provided == name)).collect()
        };
        Some(self.named(name)).filter(|named| !named.is_empty()).unwrap_or_else(providers)
    }

    pub fn versions(&self, name: &str) -> Vec<String> {
        version::sorted(self.offering(name).iter().map(|package| package.file.version.clone()))
    }

    pub fn packages(&self) -> &[Package] {
        &self.packages
    }
}

pub fn newest<'a>(packages: impl IntoIterator<Item = &'a Package>) -> Option<&'a Package> {
    packages
        .into_iter()
        .max_by(|a, b| version::compare(&a.file.version, &b.file.version).then(b.file.name.cmp(&a.file.name)))
}

/// The index of one of the profile's repositories, or of the catalog's.
pub fn open(session: &Session, profile: &Profile, name: &str) -> Result<Arc<Index>> {
    let Some(repository) = profile.repositories.get(name).or_else(|| CATALOG.repositories.get(name)) else {
        let known = profile.repositories.keys().chain(CATALOG.repositories.keys()).filter(|name| !name.contains('{'));
        return Err(error!("there is no repository `{name}`").hint(text::suggest(name, known.map(String::as_str))));
    };
    let mut indexes = session.connections.indexes.lock().expect("no holder panics");
    let key = Sha256::of_json(&(name, repository)).hex();
    if let Some(index) = indexes.get(&key) {
        return Ok(index.clone());
    }
    let packages = match repository.kind {
        RepositoryKind::Apt => apt::packages(session, repository, &profile.folder),
        RepositoryKind::Rpm => rpm::packages(session, repository, &profile.folder),
    };
    let mut index = Index { packages: packages.context(|| format!("the index of {name}"))?, ..Index::default() };
    for (at, package) in index.packages.iter_mut().enumerate() {
        package.file.repository = Some(name.into());
        index.by_name.entry(package.file.name.clone()).or_default().push(at);
    }
    Ok(indexes.entry(key).or_insert(Arc::new(index)).clone())
}

/// A list that a signed file names by hash, unpacked.
pub fn signed_list(session: &Session, url: &str, signed: &Sha256) -> Result<String> {
    let _progress = session.ui.progress(&format!("index {}", url.rsplit("/dists/").next().unwrap_or(url)), None);
    let bytes = http::bytes(session, url, LARGEST)?;
    let received = Sha256::of(&bytes);
    if received != *signed {
        let error = error!("{url} differs from the hash in the signed index")
            .detail(format!("signed    {signed}\nreceived  {received}"));
        return Err(error.hint("the mirror may be in the middle of an update, or the list was changed"));
    }
    crate::archive::compression::read_text(bytes.as_slice(), LARGEST)
}

/// Packages, with all that they depend on.
#[derive(Default)]
pub struct Closure<'a> {
    chosen: BTreeMap<&'a str, &'a Package>,
    /// Dependencies that no index meets.
    pub unmet: Vec<String>,
}

impl<'a> Closure<'a> {
    /// Adds `roots` and the dependencies that `follow` accepts, and returns the files that are new.
    pub fn add(
        &mut self,
        indexes: &'a [Arc<Index>],
        roots: Vec<&'a Package>,
        follow: impl Fn(&str) -> bool,
    ) -> Vec<File> {
        let mut open = VecDeque::new();
        let mut added = Vec::new();
        open.extend(roots.into_iter().filter(|root| self.chosen.insert(&root.file.name, root).is_none()));
        while let Some(package) = open.pop_front() {
            added.push(package.file.clone());
            for choices in package.relations().filter(|choices| follow(choices[0].name)) {
                let has = |choice: &Relation| {
                    self.chosen.contains_key(choice.name)
                        || self.chosen.values().any(|one| one.provides.iter().any(|name| name == choice.name))
                };
                if choices.iter().any(has) {
                    continue;
                }
                let offered = |choice: &Relation| {
                    let all = || indexes.iter().flat_map(|index| index.offering(choice.name));
                    newest(all().filter(|one| one.file.name == choice.name && choice.allows(&one.file.version)))
                        .or_else(|| {
                            all()
                                .filter(|one| one.file.name != choice.name)
                                .min_by_key(|one| (one.file.size, &one.file.name))
                        })
                };
                match choices.iter().find_map(offered) {
                    Some(found) => open.extend(self.chosen.insert(&found.file.name, found).is_none().then_some(found)),
                    None => self.unmet.push(format!("{} needs {}", package.file.name, choices[0].name)),
                }
            }
        }
        added.sort();
        added
    }
}

#[cfg(test)]
mod tests {
    use super::Relation;

    #[test]
    fn relations_read_as_dpkg_means_them() {
        let relation = Relation::parse(" libigc2:any (<< 2.40.14+~)");
        assert_eq!(
            (relation.name, relation.allows("2.40.14-1"), relation.allows("2.41.0-1")),
            ("libigc2", true, false)
        );
        crate::testing::seeded(2000, "[a1:()<>= ~é]{0,12}", |text| {
            assert!(!Relation::parse(&text).name.contains(['(', ':']));
            Ok(())
        });
    }
}
