//! Parses Markdown into a tree of safe elements. The console builds the DOM from it node by node, and never
//! parses HTML.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use serde::Serialize;
use url::Url;

/// The maximum nesting depth. Deeper elements are flattened into their parent, so that no input can overflow
/// the stack.
const MAX_DEPTH: usize = 32;
const HEADINGS: [&str; 6] = ["h2", "h3", "h4", "h5", "h6", "h6"];

#[derive(Serialize)]
#[serde(untagged)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Default, Serialize)]
pub struct Element {
    tag: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    href: Option<String>,
    /// The target of a `[[wiki link]]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    wiki: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<u64>,
    children: Vec<Node>,
}

impl Element {
    fn new(tag: &'static str) -> Self {
        Self { tag, ..Self::default() }
    }

    fn with_text(tag: &'static str, text: &str) -> Node {
        Node::Element(Self { children: vec![Node::Text(text.to_owned())], ..Self::new(tag) })
    }

    /// Builds the element for a link or image, and any text to append to it. An image becomes a link, so that
    /// viewing a memory fetches nothing. A URL with a scheme other than `http`, `https` or `mailto` is shown
    /// as plain text.
    fn link(kind: LinkType, target: &str) -> (Self, Option<String>) {
        let target = if kind == LinkType::Email { format!("mailto:{target}") } else { target.to_owned() };
        match Url::parse(&target) {
            _ if matches!(kind, LinkType::WikiLink { .. }) => {
                (Self { wiki: Some(target), ..Self::new("a") }, None)
            }
            Ok(url) if matches!(url.scheme(), "http" | "https" | "mailto") => {
                (Self { href: Some(url.into()), ..Self::new("a") }, None)
            }
            _ => (Self::new("span"), (kind != LinkType::Autolink).then(|| format!(" ({target})"))),
        }
    }

    /// Builds the element for a start tag, and any text to append after its children.
    fn from_start_tag(tag: Tag, is_in_a_head: bool) -> (Self, Option<String>) {
        let name = match tag {
            Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. } => {
                return Self::link(link_type, &dest_url);
            }
            Tag::List(Some(start)) => return (Self { start: Some(start), ..Self::new("ol") }, None),
            Tag::Paragraph => "p",
            Tag::Heading { level, .. } => HEADINGS[level as usize - 1],
            Tag::BlockQuote(_) => "blockquote",
            Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
            Tag::List(None) => "ul",
            Tag::Item => "li",
            Tag::Table(_) => "table",
            Tag::TableHead | Tag::TableRow => "tr",
            Tag::TableCell if is_in_a_head => "th",
            Tag::TableCell => "td",
            Tag::Emphasis => "em",
            Tag::Strong => "strong",
            Tag::Strikethrough => "s",
            _ => "span",
        };
        (Self::new(name), None)
    }
}

pub fn parse(text: &str) -> Vec<Node> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_WIKILINKS;
    let mut top = Vec::new();
    let mut open = Vec::<(Element, Option<String>)>::new();
    let mut flattened = 0;
    let mut is_in_a_head = false;
    for event in Parser::new_ext(text, options) {
        let node = match event {
            Event::Start(_) if open.len() == MAX_DEPTH => {
                flattened += 1;
                continue;
            }
            Event::End(_) if flattened > 0 => {
                flattened -= 1;
                continue;
            }
            Event::Start(tag) => {
                is_in_a_head |= tag == Tag::TableHead;
                open.push(Element::from_start_tag(tag, is_in_a_head));
                continue;
            }
            Event::End(end) => {
                is_in_a_head &= end != TagEnd::TableHead;
                let Some((mut element, after)) = open.pop() else { continue };
                element.children.extend(after.map(Node::Text));
                if element.children.is_empty() {
                    element.children.extend(element.href.clone().map(Node::Text));
                }
                Node::Element(element)
            }
            Event::Code(text) => Element::with_text("code", &text),
            Event::SoftBreak | Event::HardBreak => Node::Element(Element::new("br")),
            Event::Rule => Node::Element(Element::new("hr")),
            Event::TaskListMarker(is_done) => Node::Text(if is_done { "☑ " } else { "☐ " }.to_owned()),
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => Node::Text(text.into_string()),
        };
        open.last_mut().map_or(&mut top, |(parent, _)| &mut parent.children).push(node);
    }
    top
}
