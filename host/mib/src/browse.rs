//! The tree as a person explores it: a level at a time, or by searching.

use schemars::JsonSchema;
use serde::Serialize;
use trapline_model::oid::parse_arcs;

use crate::node::{Kind, Node, dotted};
use crate::tree::Mibs;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TreeNode {
    pub oid: String,
    pub name: String,
    pub module: String,
    pub kind: Kind,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    pub has_children: bool,
}

impl Mibs {
    /// The nearest nodes below these arcs, in order.
    pub fn children(&self, arcs: &[u32]) -> Vec<TreeNode> {
        let (mut children, mut rest) = (Vec::new(), self.below(arcs));
        while let Some(first) = rest.first() {
            let twins = rest.partition_point(|node| node.arcs == first.arcs);
            children.push(self.show(&rest[twins - 1]));
            rest = &rest[rest.partition_point(|node| node.arcs.starts_with(&first.arcs))..];
        }
        children
    }

    /// The nodes from the top down to these arcs.
    pub fn path(&self, arcs: &[u32]) -> Vec<TreeNode> {
        let mut path: Vec<_> = self.ancestors(arcs).map(|node| self.show(node)).collect();
        path.reverse();
        path
    }

    /// The best first. Numbers find what is at and below them; words are looked for in names,
    /// modules and descriptions, in any letter case.
    pub fn search(&self, text: &str, most: usize) -> Vec<TreeNode> {
        let text = text.trim().to_lowercase();
        let mut found: Vec<(u8, &Node)> = match parse_arcs(&text) {
            Ok(arcs) => {
                let nearest = self.ancestors(&arcs).next();
                nearest.into_iter().chain(self.below(&arcs)).map(|node| (0, node)).collect()
            }
            Err(_) => {
                let text = text.replace("::", " ");
                // Without an index, as in ifName.3.
                let words =
                    text.split_whitespace().map(|word| word.split('.').next().unwrap_or(word));
                let words: Vec<_> = words.collect();
                self.nodes.iter().filter_map(|node| Some((rank(node, &words)?, node))).collect()
            }
        };
        found.sort_by_key(|(rank, _)| *rank);
        found.into_iter().take(most).map(|(_, node)| self.show(node)).collect()
    }

    pub(crate) fn below(&self, arcs: &[u32]) -> &[Node] {
        let later = &self.nodes[self.nodes.partition_point(|node| *node.arcs <= *arcs)..];
        &later[..later.partition_point(|node| node.arcs.starts_with(arcs))]
    }

    fn show(&self, node: &Node) -> TreeNode {
        TreeNode {
            oid: dotted(&node.arcs),
            name: node.name.to_string(),
            module: node.module.to_string(),
            kind: node.kind,
            type_name: node.syntax.as_ref().map(|syntax| syntax.name.to_string()),
            has_children: !self.below(&node.arcs).is_empty(),
        }
    }
}

/// That of the word that fits worst; the lower, the better.
fn rank(node: &Node, words: &[&str]) -> Option<u8> {
    let [name, module] = [&node.name, &node.module].map(|text| text.to_lowercase());
    let is_described =
        |word: &str| node.description.iter().any(|text| text.to_lowercase().contains(word));
    let of_word = |word: &str| match word {
        _ if name == word || (module == word && words.len() > 1) => Some(0),
        _ if name.starts_with(word) => Some(1),
        _ if name.contains(word) => Some(2),
        _ if module.contains(word) => Some(3),
        _ => is_described(word).then_some(4),
    };
    words.iter().try_fold(0, |worst, word| Some(of_word(word)?.max(worst)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(nodes: &[TreeNode]) -> Vec<&str> {
        nodes.iter().map(|node| &*node.name).collect()
    }

    #[test]
    fn every_oid_is_reached_once_from_the_top() {
        let mibs = Mibs::default();
        let (mut waiting, mut reached) = (mibs.children(&[]), Vec::new());
        while let Some(node) = waiting.pop() {
            let arcs = parse_arcs(&node.oid).unwrap();
            let children = mibs.children(&arcs);
            assert_eq!(
                (node.has_children, mibs.path(&arcs).pop()),
                (!children.is_empty(), Some(node))
            );
            waiting.extend(children);
            reached.push(arcs);
        }
        reached.sort();
        let mut all: Vec<_> = mibs.nodes.iter().map(|node| node.arcs.to_vec()).collect();
        all.dedup();
        assert_eq!(reached, all);
    }

    #[test]
    fn a_search_puts_the_best_first() {
        let mibs = Mibs::default();
        for text in ["IFNAME", "IF-MIB::ifName", " ifName.3", ".1.3.6.1.2.1.31.1.1.1.1.3"] {
            assert_eq!(names(&mibs.search(text, 1)), ["ifName"], "{text}");
        }
        assert_eq!(names(&mibs.search("hc in octets", 9)), ["ifHCInOctets"]);
        assert_eq!(mibs.search("no such thing", 9), []);
    }
}
