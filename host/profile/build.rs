//! Lists the profiles of the built-in library, so that adding one takes no change here.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("standard");
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut items = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if let Some(name) = path.file_name().filter(|_| path.extension() == Some("toml".as_ref())) {
            items.push(format!("({name:?}, include_str!({path:?})),"));
        }
    }
    items.sort();
    let list = format!("&[{}]", items.concat());
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("standard.rs"), list)?)
}
