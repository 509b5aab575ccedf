//! The few things that the archive asks of libhdf5.

use std::mem::ManuallyDrop;
use std::path::Path;

use anyhow::{Result, anyhow};
use hdf5_metno::filters::BloscShuffle;
use hdf5_metno::types::VarLenUnicode;
use hdf5_metno::{Error, File, H5Type, Location};

/// Elements in a chunk of any dataset.
pub const CHUNK: usize = 1 << 16;

pub trait Element: H5Type + Copy + Default + PartialEq + Send + 'static {}
impl<T: H5Type + Copy + Default + PartialEq + Send + 'static> Element for T {}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Compression {
    /// Blosc with zstd; readers need the Blosc plugin
    #[default]
    Blosc,
    /// Slower to write; any reader opens it
    Gzip,
}

pub struct Hdf5 {
    /// Left open unless all goes well: libhdf5 can crash when it closes a file that it cannot write.
    file: ManuallyDrop<File>,
    compression: Compression,
}

/// The cause is at the bottom of the library's stack of errors, among addresses and sizes.
fn explain(error: Error) -> anyhow::Error {
    let stack = error.stack();
    let cause = stack.iter().flat_map(|stack| stack.iter()).find_map(|frame| {
        Some(frame.desc().split_once("error message = '")?.1.split_once('\'')?.0.to_owned())
    });
    anyhow!("cannot write the HDF5 file: {}", cause.unwrap_or_else(|| error.to_string()))
}

fn attribute<T: H5Type>(owner: &Location, name: &str, value: &T) -> Result<()> {
    let attribute = owner.new_attr::<T>().create(name).map_err(explain)?;
    attribute.write_scalar(value).map_err(explain)
}

impl Hdf5 {
    pub fn create(path: &Path, compression: Compression) -> Result<Self> {
        // Whole chunks are written, so a cache of them would only copy, and put off errors.
        let file = File::with_options()
            .with_fapl(|list| list.libver_v110().chunk_cache(0, 0, 1.0))
            .create(path);
        Ok(Self { file: ManuallyDrop::new(file.map_err(explain)?), compression })
    }

    pub fn bytes(&self) -> u64 {
        self.file.size()
    }

    /// A text attribute of the file, for the path `/`, or else of a dataset.
    pub fn label(&self, path: &str, name: &str, text: &str) -> Result<()> {
        let text: VarLenUnicode = text.parse()?;
        match path {
            "/" => attribute(&self.file, name, &text),
            _ => self
                .file
                .dataset(path)
                .map_err(explain)
                .and_then(|dataset| attribute(&dataset, name, &text)),
        }
    }

    /// An attribute of the file.
    pub fn number(&self, name: &str, number: i64) -> Result<()> {
        attribute(&self.file, name, &number)
    }

    pub fn add_dataset<T: Element>(&self, path: &str) -> Result<()> {
        let builder = self.file.new_dataset::<T>().chunk(CHUNK).fill_value(T::default());
        let builder = match self.compression {
            Compression::Blosc => builder.blosc_zstd(1, BloscShuffle::Byte),
            Compression::Gzip => builder.shuffle().deflate(1),
        };
        builder.fletcher32().shape(0..).create(path).map(drop).map_err(explain)
    }

    /// Zeros are not stored: a chunk that was never written reads as zeros.
    pub fn extend<T: Element>(&self, path: &str, length: usize, elements: &[T]) -> Result<()> {
        let (dataset, end) = (self.file.dataset(path).map_err(explain)?, length + elements.len());
        dataset.resize(end).map_err(explain)?;
        if elements.iter().any(|&element| element != T::default()) {
            dataset.write_slice(elements, length..end).map_err(explain)?;
        }
        Ok(())
    }

    pub fn close(self) -> Result<()> {
        self.file.flush().map_err(explain)?;
        ManuallyDrop::into_inner(self.file).close().map_err(explain)
    }
}
