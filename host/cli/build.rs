//! Lists the files of the SDKs and the WIT, which `trapline module new` writes out.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut list = String::new();
    for name in ["sdk/Cargo.toml", "sdk/src", "sdk/js/trapline", "sdk/python/trapline", "wit"] {
        println!("cargo::rerun-if-changed={}", root.join(name).display());
        add(&root, name, &mut list)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("sdk.rs"), format!("&[{list}]"))?)
}

fn add(root: &Path, name: &str, list: &mut String) -> Result<(), Box<dyn Error>> {
    let path = root.join(name);
    if path.is_dir() {
        let mut names = fs::read_dir(path)?
            .map(|entry| Ok(format!("{name}/{}", entry?.file_name().display())))
            .collect::<std::io::Result<Vec<_>>>()?;
        names.sort();
        names.iter().try_for_each(|name| add(root, name, list))?;
    } else if [".rs", ".toml", ".js", ".ts", ".py", ".wit"]
        .iter()
        .any(|ending| name.ends_with(ending))
    {
        writeln!(list, "({name:?}, include_str!({path:?})),")?;
    }
    Ok(())
}
