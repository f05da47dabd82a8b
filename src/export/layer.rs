//! Packs files as a gzip layer whose bytes depend on nothing but those files, and keeps it in the store.

use super::contents::{Content, Files};
use crate::error::Result;
use crate::session::Session;
use crate::store::manifest::{Builder, Item, Manifest};
use crate::store::{Shelf, gc};
use crate::util::hash::{Hashing, Sha256};
use crate::util::parallel;
use flate2::{Compress, Compression, Crc, FlushCompress};
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// Each block is compressed on its own, so the number of threads does not show in the bytes.
const BLOCK: usize = 1 << 20;
const LEVEL: u32 = 2;
const BLOB: &str = "layer.tar.gz";

#[derive(Clone, Serialize)]
pub struct Layer {
    pub component: String,
    pub digest: String,
    pub size: u64,
    #[serde(skip)]
    pub diff_id: String,
    #[serde(skip)]
    pub file: PathBuf,
    #[serde(skip)]
    pub media_type: &'static str,
}

#[derive(Serialize, Deserialize)]
struct About {
    diff_id: Sha256,
}

struct Gzip<W> {
    out: W,
    pending: Vec<u8>,
    crc: Crc,
}

impl<W: Write> Gzip<W> {
    fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff])?;
        Ok(Gzip { out, pending: Vec::new(), crc: Crc::new() })
    }

    fn finish(mut self) -> io::Result<W> {
        const LAST_EMPTY_BLOCK: [u8; 2] = [3, 0];
        self.compress(self.pending.len())?;
        self.out.write_all(
            &[&LAST_EMPTY_BLOCK[..], &self.crc.sum().to_le_bytes(), &self.crc.amount().to_le_bytes()].concat(),
        )?;
        Ok(self.out)
    }

    fn compress(&mut self, length: usize) -> io::Result<()> {
        let deflate = |block: &&[u8]| {
            let mut packed = Vec::with_capacity(block.len() + block.len() / 8 + 1024);
            Compress::new(Compression::new(LEVEL), false).compress_vec(block, &mut packed, FlushCompress::Sync)?;
            Ok(packed)
        };
        let blocks: Vec<_> = self.pending[..length].chunks(BLOCK).collect();
        let packed =
            parallel::map(&blocks, parallel::cores(), deflate).map_err(|error| io::Error::other(error.message))?;
        packed.iter().try_for_each(|block| self.out.write_all(block))?;
        self.crc.update(&self.pending[..length]);
        self.pending.drain(..length);
        Ok(())
    }
}

impl<W: Write> Write for Gzip<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= 16 * BLOCK {
            self.compress(16 * BLOCK)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A header with no owner and no time.
pub fn header(kind: tar::EntryType, mode: u32, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

pub fn append(tar: &mut tar::Builder<impl Write>, path: &str, content: &Content) -> Result {
    let mut file = |executable: &bool, size, data: &mut dyn Read| {
        let data = io::BufReader::with_capacity(1 << 18, data);
        tar.append_data(&mut header(tar::EntryType::Regular, if *executable { 0o755 } else { 0o644 }, size), path, data)
    };
    Ok(match content {
        Content::File { from, executable, .. } => {
            file(executable, fs_err::metadata(from)?.len(), &mut fs_err::File::open(from)?)
        }
        Content::Bytes { bytes, executable } => file(executable, bytes.len() as u64, &mut bytes.as_slice()),
        Content::Link(target) => tar.append_link(&mut header(tar::EntryType::Symlink, 0o777, 0), path, target),
        Content::Folder(mode) => {
            tar.append_data(&mut header(tar::EntryType::Directory, *mode, 0), format!("{path}/"), io::empty())
        }
    }?)
}

/// Folders are added for paths under `/opt` alone: elsewhere one could replace a link of the layers below.
pub fn pack(session: &Session, component: &str, mut files: Files) -> Result<Layer> {
    let parents = files
        .keys()
        .filter(|path| path.starts_with("opt/"))
        .flat_map(|path| path.match_indices('/').map(|(at, _)| path[..at].to_owned()));
    for parent in parents.collect::<Vec<_>>() {
        files.entry(parent).or_insert(Content::Folder(0o755));
    }
    let make = |folder: &Path| {
        let _progress = session.ui.progress(&format!("layer {component}"), None);
        let mut tar =
            tar::Builder::new(Hashing::new(Gzip::new(Hashing::new(fs_err::File::create(folder.join(BLOB))?))?));
        files.iter().try_for_each(|(path, content)| append(&mut tar, path, content))?;
        let (gzip, diff_id, _) = tar.into_inner()?.finish();
        let mut builder = Builder::new(folder);
        builder.items.insert(BLOB.into(), Item { sha256: Some(gzip.finish()?.finish().1), ..Item::at(BLOB) });
        builder.finish(About { diff_id })
    };
    let entry = session.store.ensure(
        Shelf::Layers,
        &Sha256::of_json(&(BLOCK, LEVEL, env!("CARGO_PKG_VERSION"), &files)),
        make,
    )?;
    gc::stamp(&session.cache, &entry);
    let (manifest, file) = (Manifest::<About>::read(&entry)?, entry.join(BLOB));
    let Some(digest) = manifest.files.first().and_then(|item| item.sha256) else {
        bail!("{} is damaged", entry.display())
    };
    let (size, diff_id) = (fs_err::metadata(&file)?.len(), manifest.about.diff_id.to_string());
    Ok(Layer {
        component: component.into(),
        digest: digest.to_string(),
        size,
        diff_id,
        file,
        media_type: "application/vnd.oci.image.layer.v1.tar+gzip",
    })
}
