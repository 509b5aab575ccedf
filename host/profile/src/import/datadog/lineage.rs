//! Which files a file extends.

use std::collections::{HashMap, HashSet};

use trapline_config::{Name, Quoted};

use super::file::{File, stem_of};
use crate::import::sections::fit_name;

/// A file and all that it extends, however indirectly.
const MAX_LINEAGE: usize = 64;

pub struct Files<'a, 'n> {
    files: &'a [File<'n>],
    /// The first of each name.
    by_stem: HashMap<&'a str, usize>,
    bases: Vec<Vec<usize>>,
    is_refused: Vec<bool>,
}

impl<'a, 'n> Files<'a, 'n> {
    /// Refuses the files of a cycle. One that extends a file which is not there goes without it.
    pub fn link(files: &'a [File<'n>]) -> Self {
        let by_stem = files.iter().enumerate().rev().map(|(at, file)| (&*file.stem, at)).collect();
        let mut linked = Self { files, by_stem, bases: Vec::new(), is_refused: Vec::new() };
        let bases = |file: &File<'_>| {
            let (mut seen, found) = (HashSet::new(), file.extends.iter());
            found.filter_map(|base| linked.find(&base.file)).filter(|&at| seen.insert(at)).collect()
        };
        linked.bases = files.iter().map(bases).collect();
        for (at, file) in files.iter().enumerate() {
            let fault = linked.visit(&mut vec![at], &mut vec![at]).err();
            fault.iter().for_each(|fault| file.notes.refuse(format_args!("extends: {fault}")));
            linked.is_refused.push(fault.is_some());
        }
        for (at, file) in files.iter().enumerate() {
            linked.bases[at].retain(|&base| !linked.is_refused[base]);
            for base in &file.extends {
                if linked.find(&base.file).is_none_or(|base| linked.is_refused[base]) {
                    let name = Quoted(&base.file);
                    let reason =
                        format!("{name} is not among the files, so its metrics are missing");
                    file.notes.add(&base.key, reason);
                }
            }
        }
        linked
    }

    pub fn find(&self, file: &str) -> Option<usize> {
        self.by_stem.get(stem_of(file)).copied()
    }

    /// Adds what the last of `path` extends to `found`, each before its own bases.
    fn visit(&self, path: &mut Vec<usize>, found: &mut Vec<usize>) -> Result<(), String> {
        for &base in path.last().map_or(&[][..], |&last| &self.bases[last]) {
            if path[..] == [base] {
                return Err("a cycle: it names itself; give it a name that its base lacks".into());
            } else if path.first() == Some(&base) {
                let names = path.iter().chain([&base]).map(|&at| &*self.files[at].stem);
                return Err(format!("a cycle: {}", Vec::from_iter(names).join(" -> ")));
            } else if found.contains(&base) {
                continue;
            } else if found.len() == MAX_LINEAGE {
                return Err(format!("it leads to more than {MAX_LINEAGE} files"));
            }
            found.push(base);
            path.push(base);
            self.visit(path, found)?;
            path.pop();
        }
        Ok(())
    }

    /// Itself first. None if it is refused.
    pub fn lineage(&self, at: usize) -> Option<Vec<&'a File<'n>>> {
        let mut found = Some(vec![at]).filter(|_| !self.is_refused[at])?;
        self.visit(&mut vec![at], &mut found).ok()?;
        Some(found.into_iter().map(|at| &self.files[at]).collect())
    }

    pub fn bases(&self, at: usize) -> Vec<Name> {
        self.bases[at].iter().map(|&base| self.name(base)).collect()
    }

    /// That of the file. A second file of that name has its folder's before it.
    pub fn name(&self, at: usize) -> Name {
        let File { stem, notes, .. } = &self.files[at];
        match notes.file.rsplit('/').nth(1).filter(|_| self.by_stem.get(&**stem) != Some(&at)) {
            Some(folder) => fit_name(&format!("{folder}-{stem}")),
            None => fit_name(stem),
        }
    }
}
