//! Reads code out of the markup that highlights it.

use dom_query::NodeRef;

use super::tag;

/// The text under `node` with its white space, and a new line wherever the markup starts one.
pub(super) fn raw_text(node: NodeRef<'_>) -> String {
    let mut text = String::new();
    let is_line = |node: NodeRef<'_>| matches!(&*tag(node), "div" | "p" | "li" | "tr");
    for inner in std::iter::once(node).chain(node.descendants_it()) {
        let own = if inner.is_text() { inner.text() } else { Default::default() };
        let follows_line = inner.prev_sibling().is_some_and(is_line) && !own.starts_with('\n');
        let is_open = !text.is_empty() && !text.ends_with('\n');
        if inner.has_name("br") || is_open && (is_line(inner) || follows_line) {
            text.push('\n');
        }
        text += &own;
    }
    text
}

/// The language of a code block, from the block itself, its `code` or a highlighter's wrappers.
pub(super) fn language(pre: NodeRef<'_>) -> Option<String> {
    let nodes = pre.first_element_child().into_iter().chain([pre]).chain(pre.ancestors_it(Some(2)));
    let mut names = nodes.filter_map(|node| {
        let classes = node.class().unwrap_or_default();
        let named = classes.split_ascii_whitespace().find_map(|class| {
            let prefixes = ["language-", "lang-", "highlight-source-", "highlight-"];
            let name = prefixes.iter().find_map(|prefix| class.strip_prefix(prefix));
            name.or((class == "rust").then_some(class))
        });
        let given = node.attr("data-language").or_else(|| node.attr("data-lang"));
        given.map(String::from).or(named.map(String::from))
    });
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "+#-".contains(c));
    names.find(|name| name.len() <= 24 && is_name(name) && !matches!(&**name, "default" | "none"))
}
