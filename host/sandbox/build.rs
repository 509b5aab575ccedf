//! Lists the committed built-in components, so that adding one takes no change here.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let dist = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../filters/dist");
    println!("cargo::rerun-if-changed={}", dist.display());
    let mut paths =
        fs::read_dir(dist)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    let mut list = String::new();
    for path in paths.iter().filter(|path| path.extension().is_some_and(|ending| ending == "wasm"))
    {
        writeln!(list, "({:?}, include_bytes!({path:?})),", path.file_stem().unwrap_or_default())?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("builtins.rs"), format!("&[{list}]"))?)
}
