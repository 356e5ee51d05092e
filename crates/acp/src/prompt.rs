//! An editor's prompt, as a conversation takes it.

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Resource};
use agentry_protocol::{Image, Input};
use url::Url;

const MAX_IMAGES: usize = 20;
/// Of base64. Providers refuse more.
const MAX_IMAGE_BYTES: usize = 5_000_000;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(crate) fn input(blocks: Vec<ContentBlock>) -> Result<Input, String> {
    let mut input = Input::default();
    for block in blocks {
        match block {
            ContentBlock::Text(block) => append(&mut input.text, &block.text),
            ContentBlock::Image(image) => {
                input.images.push(Image::new(image.mime_type, image.data))
            }
            // As a mention, the file is read under the session's rules.
            ContentBlock::ResourceLink(link) => {
                let mention = whole_file(&link.uri).map(|path| format!("@\"{path}\""));
                append(&mut input.text, &mention.unwrap_or(link.uri));
            }
            ContentBlock::Resource(embedded) => match embedded.resource {
                Resource::TextResourceContents(resource) => {
                    let name = whole_file(&resource.uri).unwrap_or(resource.uri);
                    append(&mut input.text, &name);
                    input = input.attach(name, resource.text);
                }
                Resource::BlobResourceContents(resource) => {
                    match resource.mime_type.filter(|media| media.starts_with("image/")) {
                        Some(media) => input.images.push(Image::new(media, resource.blob)),
                        None => append(&mut input.text, &resource.uri),
                    }
                }
                _ => return Err(UNSUPPORTED.into()),
            },
            _ => return Err(UNSUPPORTED.into()),
        }
    }
    if input.text.trim().is_empty() && input.images.is_empty() {
        return Err("The prompt is empty.".into());
    }
    check_images(&input.images)?;
    Ok(input)
}

fn check_images(images: &[Image]) -> Result<(), String> {
    if images.len() > MAX_IMAGES {
        Err(format!("A prompt can hold at most {MAX_IMAGES} images."))
    } else if images.iter().any(|image| image.base64.len() > MAX_IMAGE_BYTES) {
        Err("An image is larger than 3.6 MB, which models refuse. Send a smaller copy.".into())
    } else if !images.iter().all(|image| IMAGE_TYPES.contains(&&*image.media_type)) {
        Err("An image must be PNG, JPEG, GIF or WebP.".into())
    } else {
        Ok(())
    }
}

const UNSUPPORTED: &str = "A prompt can hold only text, images and files.";

/// Editors cut a sentence into blocks around each mention, with or without the spaces.
fn append(text: &mut String, more: &str) {
    let is_word = |c: char| !c.is_whitespace();
    if text.ends_with(is_word) && more.starts_with(is_word) {
        text.push(' ');
    }
    text.push_str(more);
}

/// The path in a `file:` address, unless that picks out some lines or cannot stand in quotes.
fn whole_file(uri: &str) -> Option<String> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file" && url.fragment().is_none());
    let path = url?.to_file_path().ok()?.into_os_string().into_string().ok()?;
    (!path.contains('"')).then_some(path)
}

#[cfg(test)]
mod tests {
    use agent_client_protocol::v1::schema::{ContentBlock, ResourceLink};

    #[test]
    fn links_to_whole_files_become_mentions_and_others_stay_addresses() {
        let link = |uri| ContentBlock::ResourceLink(ResourceLink::new("name", uri));
        let blocks = vec![
            "Compare ".into(),
            link("file:///w/caf%C3%A9%20menu.txt"),
            "with".into(),
            link("file:///w/b.rs#L3:9"),
            link("zed:///thread/1"),
        ];
        assert_eq!(
            super::input(blocks).unwrap().text,
            "Compare @\"/w/café menu.txt\" with file:///w/b.rs#L3:9 zed:///thread/1"
        );
    }
}
