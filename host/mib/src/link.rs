//! Links modules into the nodes of one tree. Nothing here recurses.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use trapline_model::oid::MAX_ARCS;

use crate::builtin::SUPERSEDED;
use crate::index::{Index, IndexPart};
use crate::module::{Definition, Form, Module, ModuleReport, Sizes};
use crate::node::{Kind, Node, dotted};
use crate::scope::{Id, MAX_HOPS, Scope};
use crate::syntax::{Base, Octets, Syntax};
use crate::{MibFile, builtin, parse};

const MAX_DEFINITIONS: usize = 2_000_000;
const SNMP: &[u32] = &[1, 3, 6, 1, 2, 1, 11];
const SNMP_TRAPS: &[u32] = &[1, 3, 6, 1, 6, 3, 1, 1, 5];

/// The nodes in order of their OIDs, with the preferred one last where several share an OID.
pub(crate) fn link(files: &[MibFile]) -> (Vec<Node>, Vec<ModuleReport>) {
    let mut modules = builtin::modules();
    let built_in = modules.len();
    modules.extend(parse_all(files));
    let reports = modules.iter_mut().map(|module| std::mem::take(&mut module.report)).collect();
    let scope = Scope::new(&modules);
    let (syntaxes, built_in_objects) = Default::default();
    let mut linker = Linker { scope: &scope, reports, syntaxes, built_in: built_in_objects };

    let mut placed = linker.place_all();
    linker.note_double_names(&placed);
    let standard: HashSet<&str> = modules[..built_in].iter().map(|module| &*module.name).collect();
    let preference = |id: Id| {
        let (module, definition) = (&modules[id.0], scope.get(id));
        let branch = definition.form == Form::Branch;
        // Vendors often repeat the top of the tree; it still belongs to the standard module.
        let owns_branch = branch && standard.contains(&*module.name);
        let current = !SUPERSEDED.contains(&&*module.name);
        (!branch, owns_branch, current, !module.built_in, &module.updated, id)
    };
    placed.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| preference(a.1).cmp(&preference(b.1))));

    let nodes = linker.nodes(&placed);
    let mut reports = linker.reports.split_off(built_in);
    for (position, report) in reports.iter_mut().enumerate() {
        let missing = scope.missing_imports(built_in + position);
        missing.into_iter().for_each(|import| report.miss(import));
    }
    reports.sort_by(|a, b| a.module.cmp(&b.module));
    (nodes, reports)
}

/// The last version of each module, and the refused ones.
fn parse_all(files: &[MibFile]) -> Vec<Module> {
    let mut modules = Vec::new();
    let mut seen = HashSet::default();
    let mut room = MAX_DEFINITIONS;
    for mut module in files.iter().rev().flat_map(|file| parse::parse(file).into_iter().rev()) {
        if seen.contains(&module.name) {
            continue;
        }
        let size = module.definitions.len() + module.types.len() + module.imports.len();
        if size > room {
            let Module { name, mut report, .. } = module;
            report.problems = vec![format!("not loaded: the MIBs exceed {MAX_DEFINITIONS} names")];
            module = Module { name, report, refused: true, ..Module::default() };
        } else if !module.refused {
            room -= size;
            seen.insert(module.name.clone());
        }
        modules.push(module);
    }
    modules.reverse();
    modules
}

#[derive(Clone)]
enum Progress {
    Waiting,
    Visiting,
    Done(Option<Box<[u32]>>),
}

struct Linker<'a> {
    scope: &'a Scope<'a>,
    reports: Vec<ModuleReport>,
    /// So that a module's objects of one plain type share it; by module, type and size.
    syntaxes: HashMap<(usize, &'a str, Option<&'a Sizes>), Arc<Syntax>>,
    /// By OID, whether or not a loaded definition takes their place.
    built_in: HashMap<Box<[u32]>, Id>,
}

impl<'a> Linker<'a> {
    fn place_all(&mut self) -> Vec<(Box<[u32]>, Id)> {
        let sizes = self.scope.modules.iter().map(|module| module.definitions.len());
        let mut progress: Vec<_> = sizes.clone().map(|n| vec![Progress::Waiting; n]).collect();
        let mut placed = Vec::new();
        for id in sizes.enumerate().flat_map(|(module, n)| (0..n).map(move |at| (module, at))) {
            if let Some(arcs) = self.place(id, &mut progress) {
                self.reports[id.0].objects += 1;
                if self.scope.modules[id.0].built_in {
                    self.built_in.insert(arcs.clone(), id);
                }
                placed.push((arcs, id));
            }
        }
        // A built-in name stays where the loaded version of it got no OID.
        let has_oid = |(module, at): Id| matches!(progress[module][at], Progress::Done(Some(_)));
        placed.retain(|&(_, id)| !self.scope.replacement(id).is_some_and(has_oid));
        placed
    }

    /// Climbs to an ancestor whose OID is known, then numbers the path back down.
    fn place(&mut self, mut id: Id, progress: &mut [Vec<Progress>]) -> Option<Box<[u32]>> {
        let mut path = Vec::new();
        let mut arcs = loop {
            let Definition { name, parent, .. } = self.scope.get(id);
            let report = &mut self.reports[id.0];
            match &progress[id.0][id.1] {
                Progress::Done(arcs) => break arcs.clone(),
                Progress::Visiting => {
                    report.note(|| format!("{name} has no OID: it is defined below itself"));
                    break None;
                }
                Progress::Waiting => progress[id.0][id.1] = Progress::Visiting,
            }
            path.push(id);
            let Some(parent) = parent else { break Some(Box::default()) };
            let Some(next) = self.scope.definition(id.0, parent) else {
                report.note(|| format!("{name} and all below it have no OID: {parent} is unknown"));
                break None;
            };
            id = next;
        };
        for &child in path.iter().rev() {
            let definition = self.scope.get(child);
            let (name, report) = (&definition.name, &mut self.reports[child.0]);
            arcs = arcs.map(|above| below(&above, definition));
            if arcs.take_if(|arcs| arcs.len() > MAX_ARCS).is_some() {
                report.note(|| format!("the OID of {name} has more than {MAX_ARCS} numbers"));
            } else if arcs.is_none() && child.0 != id.0 {
                let source = &self.scope.modules[id.0].name;
                report.note(|| format!("{name} and all below it have no OID: see {source}"));
            }
            progress[child.0][child.1] = Progress::Done(arcs.clone());
            id = child;
        }
        arcs
    }

    /// `placed` is in the order of the modules, and of the definitions in each.
    fn note_double_names(&mut self, placed: &[(Box<[u32]>, Id)]) {
        let scope = self.scope;
        let standard = self.built_in.iter().map(|(arcs, id)| (&*scope.get(*id).name, &**arcs));
        let standard: HashMap<&str, &[u32]> = standard.collect();
        for of_module in placed.chunk_by(|a, b| a.1.0 == b.1.0) {
            let mut first: HashMap<&str, &[u32]> = HashMap::default();
            for (arcs, id) in of_module {
                let (definition, report) = (scope.get(*id), &mut self.reports[id.0]);
                let (name, module) = (&*definition.name, &scope.modules[id.0].name);
                let earlier = *first.entry(name).or_insert(arcs);
                if *earlier != **arcs {
                    report.note(|| {
                        let (earlier, later) = (dotted(earlier), dotted(arcs));
                        format!("{name} is defined twice: write {earlier} or {later}")
                    });
                } else if definition.form != Form::Branch
                    && standard.get(name).is_some_and(|standard| **standard != **arcs)
                {
                    report.note(|| {
                        format!(
                            "{name} alone means the standard one: write {module}::{name} for this"
                        )
                    });
                }
            }
        }
    }

    fn nodes(&mut self, placed: &[(Box<[u32]>, Id)]) -> Vec<Node> {
        let mut tables: HashSet<&[u32]> = HashSet::default();
        let mut rows: HashMap<&[u32], Index> = HashMap::default();
        let mut nodes = Vec::with_capacity(placed.len());
        for (arcs, id) in placed {
            let definition = self.scope.get(*id);
            let above = arcs.split_last().map_or(&[][..], |(_, above)| above);
            let indexed = !definition.index.is_empty() || definition.augments.is_some();
            let (kind, index) = match (definition.form, rows.get(above)) {
                (Form::Branch, _) => (Kind::Branch, None),
                (Form::Notification | Form::Trap, _) => (Kind::Notification, None),
                (Form::Table, _) => {
                    tables.insert(arcs);
                    (Kind::Table, None)
                }
                (Form::Object, Some(index)) => (Kind::Column, Some(index.clone())),
                (Form::Object, None) if indexed || tables.contains(above) => {
                    let index = self.index(*id);
                    rows.insert(arcs, index.clone());
                    (Kind::Row, Some(index))
                }
                (Form::Object, None) => (Kind::Scalar, None),
            };
            let name = &definition.name;
            let syntax = kind.has_values().then(|| self.syntax(*id)).flatten();
            let syntax = syntax.and_then(|syntax| {
                let report = &mut self.reports[id.0];
                let unknown = |base| report.note(|| format!("{name} has the unknown type {base}"));
                syntax.map_err(unknown).ok()
            });
            let built_in = self.built_in.get(arcs).copied();
            // The standard modules say only in prose what some of their strings hold.
            let is_open =
                |syntax: &Syntax| syntax.base == Base::Octets && syntax.octets() == Octets::Unknown;
            let syntax = match built_in {
                Some(built_in) if kind.has_values() && syntax.as_deref().is_none_or(is_open) => {
                    self.syntax(built_in).and_then(Result::ok).or(syntax)
                }
                _ => syntax,
            };
            nodes.push(Node {
                is_standard: built_in
                    .is_some_and(|built_in| self.scope.get(built_in).name == *name),
                arcs: arcs.clone(),
                name: name.clone(),
                module: self.scope.modules[id.0].name.clone(),
                kind,
                syntax,
                index,
                units: definition.units.clone(),
                description: definition.description.clone(),
            });
        }
        nodes
    }

    fn syntax(&mut self, id: Id) -> Option<Result<Arc<Syntax>, &'a str>> {
        let written = self.scope.get(id).syntax.as_ref()?;
        if written.labels.is_some() || written.hint.is_some() || written.binary {
            return Some(self.scope.syntax(id.0, written));
        }
        let key = (id.0, written.base.as_str(), written.sizes.as_ref());
        if let Some(shared) = self.syntaxes.get(&key) {
            return Some(Ok(shared.clone()));
        }
        let syntax = self.scope.syntax(id.0, written);
        self.syntaxes.extend(syntax.iter().map(|syntax| (key, syntax.clone())));
        Some(syntax)
    }

    fn index(&mut self, mut row: Id) -> Index {
        let scope = self.scope;
        for _ in 0..MAX_HOPS {
            let augmented = scope.get(row).augments.as_ref();
            let Some(base) = augmented.and_then(|name| scope.definition(row.0, name)) else {
                break;
            };
            row = base;
        }
        let parts = scope.get(row).index.iter().map(|part| {
            let syntax = match scope.definition(row.0, &part.name) {
                Some(object) => self.syntax(object).and_then(Result::ok),
                // SMIv1 may name a type here.
                None => Base::named(&part.name).map(|base| Arc::new(Syntax::new(base, &[]))),
            };
            IndexPart { name: part.name.as_str().into(), implied: part.implied, syntax }
        });
        parts.collect()
    }
}

fn below(above: &[u32], definition: &Definition) -> Box<[u32]> {
    match (definition.form, above, &definition.arcs[..]) {
        // The generic traps have OIDs of their own (RFC 3584, 3.1).
        (Form::Trap, SNMP, &[0, generic @ 0..=5]) => [SNMP_TRAPS, &[generic + 1]].concat().into(),
        (_, _, own) => [above, own].concat().into(),
    }
}
