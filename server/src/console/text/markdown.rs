//! Markdown, without raw HTML, images, or links that do anything but lead to a web page.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use rookery_protocol::text::visible;

use super::highlighted;

pub fn markdown(text: &str) -> Markup {
    let text = text.replace("\r\n", "\n");
    let text = visible(&text);
    let mut parser = Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let own = |html: &str| Event::Html(html.to_owned().into());
    let mut events = Vec::new();
    let mut link_ends = Vec::new();
    while let Some(event) = parser.next() {
        events.push(match event {
            Event::Html(raw) | Event::InlineHtml(raw) => Event::Text(raw),
            Event::Start(Tag::HtmlBlock) => own(r#"<p class="verbatim">"#),
            Event::End(TagEnd::HtmlBlock) => own("</p>"),
            Event::SoftBreak => Event::HardBreak,
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let is_web =
                    ["https://", "http://"].iter().any(|scheme| dest_url.starts_with(scheme))
                        && link_ends.is_empty();
                link_ends.push(if is_web { "</a>" } else { "</span>" });
                let url = html! { (dest_url) }.into_string();
                own(&if is_web {
                    format!(r#"<a href="{url}" title="{url}" rel="noreferrer nofollow">"#)
                } else {
                    format!(r#"<span title="{url}">"#)
                })
            }
            Event::End(TagEnd::Link | TagEnd::Image) => own(link_ends.pop().unwrap_or_default()),
            Event::Start(Tag::CodeBlock(kind)) => {
                let texts = parser.by_ref().map_while(|event| {
                    if let Event::Text(text) = event { Some(text.into_string()) } else { None }
                });
                let language =
                    if let CodeBlockKind::Fenced(language) = &kind { language } else { "" };
                own(&html! { pre { code { (highlighted(&texts.collect::<String>(), language)) } } }
                    .into_string())
            }
            // The page's own headings stay above any of these.
            Event::Start(Tag::Heading { level, .. }) => own(if level <= HeadingLevel::H2 {
                r#"<p class="head large">"#
            } else {
                r#"<p class="head">"#
            }),
            Event::End(TagEnd::Heading(_)) => own("</p>"),
            // Alignment would be written as inline styles, which the policy forbids.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![pulldown_cmark::Alignment::None; columns.len()]))
            }
            event => event,
        });
    }
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, events.into_iter());
    html! { .prose { (PreEscaped(rendered)) } }
}

#[cfg(test)]
mod tests {
    #[test]
    fn markup_stays_text() {
        let hostile = "<script>a</script>\n\n<b onclick=x>b</b> [c](javascript:d) [e](java&#10;script:f) <vbscript:g>\n\
            ![h](https://i.test/\"onload=\"j) [k](//l.test)\n```\"><i>\n</code><u>\n```";
        let rendered = super::markdown(hostile).into_string();
        for forbidden in
            ["<script", "<b ", "<i>", "<u>", "<img", "href=\"j", "href=\"v", "href=\"/", "\"onload"]
        {
            assert!(!rendered.contains(forbidden), "{forbidden} in {rendered}");
        }
        assert!(
            rendered.contains("&lt;script&gt;")
                && rendered.contains("<a href=\"https://i.test/&quot;"),
            "{rendered}"
        );
    }
}
