//! SHA-256, as a checked type that is safe in a file name.

use crate::error::{Error, Result};
use serde::{Deserialize, Serialize, Serializer};
use sha2::Digest;
use std::fmt;
use std::io::{self, Read, Write};

const PREFIX: &str = "sha256:";
const READ_BUFFER_SIZE: usize = 128 << 10;

/// A SHA-256 hash. It is stored as bare hexadecimal digits, and shown with a `sha256:` prefix.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Sha256(pub [u8; 32]);

/// The hash and the length of some bytes.
#[derive(Clone, Copy, Debug)]
pub struct Measured {
    pub hash: Sha256,
    pub size: u64,
}

impl Sha256 {
    /// The number of hexadecimal digits that `short` returns.
    pub const SHORT_DIGITS: usize = 32;

    /// Hashes bytes that are in memory.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Sha256(sha2::Sha256::digest(bytes).into())
    }

    /// Hashes the compact JSON form of a value.
    pub fn of_json(value: &impl Serialize) -> Self {
        Self::of(serde_json::to_vec(value).expect("plain data is valid JSON"))
    }

    /// Returns the hash and the size of all that `reader` gives.
    pub fn of_reader(reader: impl Read) -> io::Result<Measured> {
        let mut reader = io::BufReader::with_capacity(READ_BUFFER_SIZE, reader);
        let mut sink = Hashing::new(io::sink());
        io::copy(&mut reader, &mut sink)?;
        let (_, hash, size) = sink.finish();
        Ok(Measured { hash, size })
    }

    /// Returns the hash and the size of a file.
    pub fn of_file(path: &std::path::Path) -> io::Result<Measured> {
        Self::of_reader(fs_err::File::open(path)?)
    }

    /// Reads a hash in either letter case, with or without stray spaces and a `sha256:` prefix.
    pub fn parse(text: &str) -> Result<Self> {
        let trimmed = text.trim();
        let digits = match trimmed.split_at_checked(PREFIX.len()) {
            Some((start, digits)) if start.eq_ignore_ascii_case(PREFIX) => digits,
            _ => trimmed,
        };
        let mut bytes = [0; 32];
        if const_hex::decode_to_slice(digits, &mut bytes).is_err() {
            bail!("`{text}` is not a sha256, which is 64 hexadecimal digits");
        }
        Ok(Sha256(bytes))
    }

    /// Returns all 64 hexadecimal digits, with no prefix.
    pub fn hex(&self) -> String {
        const_hex::encode(self.0)
    }

    /// Returns the digits of the first 128 bits, which name a store entry.
    pub fn short(&self) -> String {
        const_hex::encode(&self.0[..Self::SHORT_DIGITS / 2])
    }
}

impl fmt::Display for Sha256 {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{PREFIX}{}", self.hex())
    }
}

impl fmt::Debug for Sha256 {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl TryFrom<String> for Sha256 {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl Serialize for Sha256 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(const_hex::Buffer::<32>::new().format(&self.0))
    }
}

/// A reader or writer that hashes and counts what passes through it.
pub struct Hashing<W> {
    inner: W,
    state: sha2::Sha256,
    size: u64,
}

impl<W> Hashing<W> {
    /// Wraps a reader or a writer.
    pub fn new(inner: W) -> Self {
        Hashing {
            inner,
            state: sha2::Sha256::new(),
            size: 0,
        }
    }

    /// Returns the wrapped stream, with the hash and the size of what has passed.
    pub fn finish(self) -> (W, Sha256, u64) {
        (self.inner, Sha256(self.state.finalize().into()), self.size)
    }

    fn record(&mut self, bytes: &[u8]) {
        self.state.update(bytes);
        self.size += bytes.len() as u64;
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        self.record(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.record(&buffer[..count]);
        Ok(count)
    }
}
