//! Compiled code on disk.
//!
//! wasmtime keeps each module as a zstd frame with no checksum, and runs whatever comes out of it.
//! So each frame that it writes is written again with a checksum. Its own decompression then fails
//! on a damaged file, and it compiles the module anew.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use wasmtime::{Cache, CacheConfig};

/// The magic number of a frame, RFC 8878. The next byte has the flag for a checksum.
const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const CHECKSUM_FLAG: u8 = 1 << 2;

pub(crate) struct CodeCache {
    pub cache: Cache,
    /// How many of its misses have had their files rewritten.
    handled: Mutex<usize>,
}

impl CodeCache {
    /// Deletes the code that cannot be checked, and what a crash has left half written.
    pub fn open(dir: &Path) -> wasmtime::Result<Self> {
        for path in unchecked(dir) {
            match fs::remove_file(&path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    wasmtime::bail!("cannot delete {}: {error}", path.display())
                }
                _ => {}
            }
        }
        let mut config = CacheConfig::new();
        // To compress a file further, wasmtime would drop its checksum.
        config.with_optimized_compression_usage_counter_threshold(u64::MAX);
        config.with_directory(std::path::absolute(dir)?);
        Ok(Self { cache: Cache::new(config)?, handled: Mutex::default() })
    }

    /// Call it after each compilation.
    pub fn add_checksums(&self) {
        let (mut handled, misses) = (self.handled.lock(), self.cache.cache_misses());
        if std::mem::replace(&mut *handled, misses) == misses {
            return;
        }
        // One with an extension is still being written.
        for path in unchecked(self.cache.directory()).filter(|path| path.extension().is_none()) {
            if add_checksum(&path).is_err() {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// The files in `modules/COMPILER/` that have no checksum, but for wasmtime's counts of uses.
fn unchecked(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let list =
        |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten().map(|one| one.path());
    list(dir.join("modules")).flat_map(list).filter(|path| match path.extension() {
        Some(extension) => extension != "stats",
        None => !has_checksum(path),
    })
}

fn has_checksum(path: &Path) -> bool {
    let mut start = [0; 5];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start.starts_with(&MAGIC) && start[4] & CHECKSUM_FLAG != 0
}

fn add_checksum(path: &Path) -> io::Result<()> {
    // wasmtime's cleaning spares this name for a while.
    let (code, next) = (zstd::decode_all(File::open(path)?)?, path.with_extension("wip-checksum"));
    let mut compressor = zstd::bulk::Compressor::new(0)?;
    compressor.include_checksum(true)?;
    fs::write(&next, compressor.compress(&code)?)?;
    fs::rename(next, path)
}
