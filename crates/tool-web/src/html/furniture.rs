//! Tells a page's content from the furniture around it.

use std::collections::HashSet;

use agentry_protocol::CancellationToken;
use dom_query::{Document, NodeId, NodeRef, Selection};

use super::{Links, contains};

/// What is never content. A hidden tab or a collapsed section is: it holds the other examples.
const INVISIBLE: &str = "script, style, template, svg, canvas, iframe, object, audio, video, \
    select, input:not(li [type=checkbox][disabled]), dialog, noframes, \
    annotation:not([encoding='application/x-tex']), annotation-xml, .katex-html, \
    .mwe-math-fallback-image-inline, .mwe-math-fallback-image-display, \
    [hidden]:not([role=tabpanel], [hidden=until-found], [id^='S:']), \
    .linenos, .lineno, .line-numbers-rows, .react-syntax-highlighter-line-number, \
    pre .ln, pre .lnt, pre .gutter, td.gutter, .rouge-gutter, .hljs-ln-numbers, \
    pre [data-nosnippet], pre button, pre summary, pre .tooltip";

/// Furniture by its own account, or by the conventions of a documentation generator. A button
/// stays if it is the title of a tab or of a collapsed section.
const CERTAIN: &str = "nav, noscript, \
    button:not(h1 *, h2 *, h3 *, h4 *, dt *, [role=tab], \
        :is(main, article) [aria-expanded][aria-controls]:not([aria-haspopup])), \
    [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=dialog], \
    [role=menu], [role=toolbar], .sr-only, .visually-hidden, .skip-link, .skip-main-content, \
    .navheader, .navfooter, .headerlink, .mw-editsection, .copybutton, .viewcode-link, \
    .rustdoc #copy-path, .rustdoc a.src, .rustdoc .rightside, .rustdoc a.tooltip, .rustdoc summary.hideme, \
    #cookie-banner, .cookie-banner, #cookie-consent, .cookie-consent, #onetrust-consent-sdk";

/// Furniture if it is mostly links. The same names are also given to notes and to wrappers.
const DOUBTFUL: &str = "aside, header, footer, [role=complementary], .sidebar, #sidebar, .nav, \
    #nav, .navbar, .navigation, #navigation, .menu, #menu, .header, #header, .footer, #footer, \
    .breadcrumb, .breadcrumbs, .pagination, .related, .share, .navbox";

/// Furniture if it leads only to places on this page.
const CONTENTS: &str = ".toc, #toc, .contents, .table-of-contents, #table-of-contents";

pub(super) fn remove_invisible(document: &Document) {
    document.select(INVISIBLE).remove();
}

/// The landmark that holds the content, or else `body`.
pub(super) fn main_content<'a>(document: &'a Document, body: NodeRef<'a>) -> NodeRef<'a> {
    let whole = body.normalized_char_count();
    let only = |selector, least: usize| match document.select(selector).nodes() {
        [node] if node.normalized_char_count() > least => Some(*node),
        _ => None,
    };
    only("main", 0)
        .or_else(|| only("[role=main]", 0))
        .or_else(|| only("article", whole / 2))
        .or_else(|| only("#content, #main-content, #main", whole / 2))
        .unwrap_or(body)
}

/// The elements under `root` that are not content.
pub(super) fn find(root: NodeRef<'_>, links: &Links, stop: &CancellationToken) -> HashSet<NodeId> {
    let root = Selection::from(root);
    let mut found = HashSet::new();
    let mut add = |selector, test: &dyn Fn(NodeRef<'_>) -> bool| {
        let candidates = root.select(selector);
        let candidates = candidates.nodes().iter().take_while(|_| !stop.is_cancelled());
        found.extend(candidates.filter(|node| test(**node)).map(|node| node.id));
    };
    add(CERTAIN, &|_| true);
    add("body > header, body > footer", &|node| !contains(node, &["h1", "pre"]));
    add(DOUBTFUL, &|node| is_mostly_links(node) && !contains(node, &["h1", "pre"]));
    add(CONTENTS, &|node| {
        is_mostly_links(node) && anchors(node).all(|anchor| links.of(anchor).is_none())
    });
    found
}

fn is_mostly_links(node: NodeRef<'_>) -> bool {
    let linked: usize = anchors(node).map(|anchor| anchor.normalized_char_count()).sum();
    linked * 2 > node.normalized_char_count()
}

fn anchors(node: NodeRef<'_>) -> impl Iterator<Item = NodeRef<'_>> {
    node.descendants().into_iter().filter(|inner| inner.has_name("a"))
}
