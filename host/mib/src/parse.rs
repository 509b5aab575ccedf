//! From a file to its modules: the outline, filled in from the syntax tree of mib-rs.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use mib_rs::ast::{self, Constraint, QuotedString, RangeValue, TypeSyntax};
use mib_rs::{DiagCode, DiagnosticConfig, Severity};

use crate::MibFile;
use crate::module::{Definition, IndexName, Module, ModuleReport, Sizes, Type, sorted_labels};
use crate::outline::{self, Outlined};
use crate::source::{Source, Token, check_limits, unescape, with_document};

const MAX_DESCRIPTION_CHARS: usize = 4000;
const MAX_UNITS_CHARS: usize = 100;
const MAX_HINT_BYTES: usize = 100;
const MAX_INDEX_PARTS: usize = 32;
const MAX_SIZES: usize = 32;

pub(crate) fn parse(file: &MibFile) -> Vec<Module> {
    let source = Source::new(file);
    let mut modules = Vec::new();
    let mut lines = Lines { text: &source.text, offset: 0, line: 1 };
    for tokens in source.modules() {
        let name = source.word(&tokens[0]);
        let report =
            ModuleReport { module: name.into(), file: file.name.clone(), ..Default::default() };
        let mut module = Module { name: name.into(), report, ..Module::default() };
        lines.move_to(tokens[0].span.start);
        match source.refusal.clone().map_or_else(|| check_limits(tokens), Err) {
            Ok(()) => read_module(&source, tokens, &lines, &mut module),
            Err(cause) => {
                module.refused = true;
                module.report.note(|| format!("not loaded: {cause}"));
            }
        }
        modules.push(module);
    }
    modules
}

/// Line numbers, counted on from the start of the current module.
struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl Lines<'_> {
    fn at(&self, offset: usize) -> usize {
        let between = self.text.as_bytes().get(self.offset..offset).unwrap_or_default();
        self.line + between.iter().filter(|&&byte| byte == b'\n').count()
    }

    fn move_to(&mut self, offset: usize) {
        (self.line, self.offset) = (self.at(offset), offset);
    }
}

fn read_module(source: &Source, tokens: &[Token], lines: &Lines, module: &mut Module) {
    let start = lines.offset;
    let end = tokens.last().map_or(start, |token| token.span.end);
    let mut details = HashMap::default();
    if let Some(tree) = syntax_tree(source.text.get(start..end).unwrap_or_default()) {
        for fault in &tree.diagnostics {
            let offset = start + fault.range.map_or(0, |range| range.start().as_usize());
            module.report.note(|| format!("line {}: {}", lines.at(offset), fault.message));
        }
        for parsed in tree.body {
            read_module_level(&parsed, module);
            details.insert(start + parsed.span().start().as_usize(), parsed);
        }
    }

    module.imports = outline::imports(source, tokens);
    let outline = outline::outline(source, tokens);
    for Outlined { offset, mut definition, placed } in outline.definitions {
        if !placed {
            let name = &definition.name;
            let problem = || format!("line {}: cannot read the OID of {name}", lines.at(offset));
            module.report.note(problem);
            continue;
        }
        if let Some(parsed) = details.get(&offset) {
            add_details(parsed, &mut definition);
        }
        module.definitions.push(definition);
    }
    let mut names: HashSet<_> = module.definitions.iter().map(|known| known.name.clone()).collect();
    let in_passing = outline.in_passing.into_iter();
    module.definitions.extend(in_passing.filter(|passing| names.insert(passing.name.clone())));
}

fn syntax_tree(text: &str) -> Option<ast::Module> {
    // Only faults that lose something are kept; the rest is style.
    let mut config = DiagnosticConfig::silent();
    let losses = [
        DiagCode::ParseError,
        DiagCode::UnexpectedCharacter,
        DiagCode::UnterminatedString,
        DiagCode::InvalidI64,
    ];
    config.overrides.extend(losses.map(|code| (code, Severity::Fatal)));
    with_document(text, |document| mib_rs::parser::parse(document, &config)).into_iter().next()
}

fn read_module_level(parsed: &ast::Definition, module: &mut Module) {
    let (name, syntax, hint) = match parsed {
        ast::Definition::ModuleIdentity(identity) => {
            let date = &identity.last_updated.value;
            let century = if date.len() == "YYMMDDHHMMZ".len() { "19" } else { "" };
            module.updated = century.chars().chain(date.chars()).take(12).collect();
            return;
        }
        ast::Definition::TextualConvention(convention) => {
            (&convention.name, &convention.syntax.syntax, convention.display_hint.as_ref())
        }
        ast::Definition::TypeAssignment(assignment) => (&assignment.name, &assignment.syntax, None),
        _ => return,
    };
    let hint = hint.filter(|hint| hint.value.len() <= MAX_HINT_BYTES);
    let written = Type { hint: hint.map(|hint| hint.value.as_str().into()), ..read_type(syntax) };
    module.types.insert(unescape(&name.name).to_owned(), written);
}

fn add_details(parsed: &ast::Definition, definition: &mut Definition) {
    let description = match parsed {
        ast::Definition::ObjectType(object) => {
            definition.syntax = object.syntax.as_ref().map(|clause| read_type(&clause.syntax));
            definition.units = object.units.as_ref().and_then(|text| prose(text, MAX_UNITS_CHARS));
            definition.augments =
                object.augments.as_ref().map(|clause| unescape(&clause.target.name).to_owned());
            let parts = object.index.iter().flat_map(|clause| &clause.items);
            definition.index = parts
                .take(MAX_INDEX_PARTS)
                .map(|part| IndexName {
                    name: unescape(&part.object.name).to_owned(),
                    implied: part.implied,
                })
                .collect();
            object.description.as_ref()
        }
        ast::Definition::ModuleIdentity(identity) => Some(&identity.description),
        ast::Definition::ObjectIdentity(identity) => Some(&identity.description),
        ast::Definition::NotificationType(notification) => Some(&notification.description),
        ast::Definition::TrapType(trap) => trap.description.as_ref(),
        _ => None,
    };
    definition.description = description.and_then(|text| prose(text, MAX_DESCRIPTION_CHARS));
}

fn read_type(syntax: &TypeSyntax) -> Type {
    let named = |base: &str, labels: &[ast::NamedNumber]| {
        let labels = labels.iter().map(|label| (label.value, unescape(&label.name.name).into()));
        let labels = sorted_labels(labels.collect());
        Type { base: unescape(base).to_owned(), labels, ..Type::default() }
    };
    match syntax {
        TypeSyntax::TypeRef(name) => named(&name.name, &[]),
        TypeSyntax::IntegerEnum { base, named_numbers, .. } => {
            named(base.as_ref().map_or("INTEGER", |base| &base.name), named_numbers)
        }
        TypeSyntax::Bits { named_bits, .. } => named("BITS", named_bits),
        TypeSyntax::OctetString { .. } => named("OCTET STRING", &[]),
        TypeSyntax::ObjectIdentifier { .. } => named("OBJECT IDENTIFIER", &[]),
        TypeSyntax::Tagged { underlying, .. } => read_type(underlying),
        TypeSyntax::Constrained { base, constraint, .. } => {
            Type { sizes: sizes(constraint), ..read_type(base) }
        }
        TypeSyntax::Choice { .. } => named("CHOICE", &[]),
        TypeSyntax::Sequence { .. } | TypeSyntax::SequenceOf { .. } => named("SEQUENCE", &[]),
    }
}

fn sizes(constraint: &Constraint) -> Option<Sizes> {
    let Constraint::Size { ranges, .. } = constraint else { return None };
    let length = |bound: &RangeValue| match bound {
        RangeValue::Unsigned(length) => usize::try_from(*length).ok(),
        _ => None,
    };
    // A bound such as MAX is no bound.
    let lengths = ranges.iter().map(|range| {
        let max = range.max.as_ref().unwrap_or(&range.min);
        length(&range.min).unwrap_or(0)..=length(max).unwrap_or(usize::MAX)
    });
    (1..=MAX_SIZES).contains(&ranges.len()).then(|| lengths.collect())
}

/// One line, without control characters, so that it is safe on a terminal.
fn prose(text: &QuotedString, max_chars: usize) -> Option<Arc<str>> {
    let words = text.value.split(|c: char| c.is_whitespace() || c.is_control());
    let mut line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    line.truncate(line.char_indices().nth(max_chars).map_or(line.len(), |(end, _)| end));
    (!line.is_empty()).then(|| line.into())
}
