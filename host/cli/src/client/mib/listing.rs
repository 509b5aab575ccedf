//! What is shown of the MIBs that a collector has.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use trapline_control::{MibListing, MibUpload};
use trapline_mib::ModuleReport;

use crate::print::print;
use crate::terminal::write_table;

/// The modules that it imports from, and that not even the built-in table stands in for.
pub fn needs(report: &ModuleReport) -> String {
    let lacking = report.missing_imports.iter().filter(|import| !import.built_in);
    let modules: BTreeSet<_> = lacking.map(|import| &*import.module).collect();
    Vec::from_iter(modules).join(", ")
}

pub fn print_listing(MibListing { modules, uploads }: &MibListing) -> Result<()> {
    if modules.is_empty() && uploads.is_empty() {
        return print(|output| writeln!(output, "no MIB is loaded; the built-in names are known"));
    }
    let mut rows = vec![["MODULE", "NAMES", "PROBLEMS", "NEEDS", "FILE"].map(String::from).into()];
    for report in modules {
        let needs = Some(needs(report)).filter(|needs| !needs.is_empty()).unwrap_or("-".into());
        let [names, problems] = [report.objects, report.problems.len()].map(|n| n.to_string());
        rows.push(vec![report.module.clone(), names, problems, needs, report.file.clone()]);
    }
    let in_use: BTreeSet<_> = modules.iter().map(|report| &report.file).collect();
    for MibUpload { name, modules, .. } in uploads.iter().filter(|one| !in_use.contains(&one.name))
    {
        let unused = format!("{name} (not in use)");
        rows.push(vec![modules.join(","), "-".into(), "-".into(), "-".into(), unused]);
    }
    print(|output| write_table(output, &rows))
}
