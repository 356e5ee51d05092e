//! Reads the names of models, and picks a model's files by theirs.

use crate::SetupError;

/// The quantisations to take where none is named, best trade first.
const USUAL: [&str; 4] = ["q4_k_m", "q4_k", "q4", "q8"];

/// What follows the hub's address, if `model` is a link.
pub(super) fn linked(model: &str) -> Option<&str> {
    let link = model.trim_start_matches("https://");
    link.strip_prefix("huggingface.co/").or(link.strip_prefix("hf.co/"))?.split('?').next()
}

/// The repository, and the quantisation or the file's name, which may be empty.
pub(super) fn parse(model: &str) -> Result<(String, &str), SetupError> {
    let name = linked(model).unwrap_or(model).trim_end_matches('/');
    let (path, quantisation) = name.split_once(':').unwrap_or((name, ""));
    let found = match path.split('/').collect::<Vec<_>>()[..] {
        [owner, name] | [owner, name, "tree", "main"] => Some((owner, name, quantisation)),
        [owner, name, "blob" | "resolve", "main", .., file] => Some((owner, name, file)),
        _ => None,
    };
    let found = found.filter(|(owner, name, _)| is_plain(owner) && is_plain(name));
    found.map(|(owner, name, wanted)| (format!("{owner}/{name}"), wanted)).ok_or_else(|| {
        SetupError(format!(
            "{model:?} is neither a GGUF file nor a Hugging Face repository such as \
             HuggingFaceTB/SmolLM3-3B"
        ))
    })
}

/// Whether `name` is safe as one step of a path and of a URL.
pub(super) fn is_plain(name: &str) -> bool {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(is_safe)
}

fn is_model(name: &str) -> bool {
    is_plain(name)
        && name.ends_with(".gguf")
        && !name.contains("mmproj")
        && !name.contains("imatrix")
}

/// The positions in `names` of all parts of the model with `quantisation`, if all are there.
pub(super) fn select(names: &[String], quantisation: &str) -> Option<Vec<usize>> {
    let parts = |first: &String| -> Option<Vec<usize>> {
        let position = |wanted: &str| names.iter().position(|name| name == wanted);
        let Some((stem, count)) = first.split_once("-00001-of-") else {
            return position(first).filter(|_| !first.contains("-of-000")).map(|only| vec![only]);
        };
        let last: u32 = count.trim_end_matches(".gguf").parse().ok().filter(|last| *last > 0)?;
        (1..=last).map(|part| position(&format!("{stem}-{part:05}-of-{count}"))).collect()
    };
    let with = |quantisation: &str| {
        let fitting = names.iter().filter(|name| name.to_lowercase().contains(quantisation));
        let mut fitting: Vec<_> = fitting.filter(|name| is_model(name)).collect();
        fitting.sort_by_key(|name| (name.len(), *name));
        fitting.into_iter().find_map(parts)
    };
    match quantisation {
        "" => USUAL.into_iter().chain([""]).find_map(with),
        named => with(&named.to_lowercase()),
    }
}

pub(super) fn none_fits(model: &str, names: &[String]) -> SetupError {
    let models: Vec<_> = names.iter().filter(|name| is_model(name)).take(20).cloned().collect();
    SetupError(match models.is_empty() {
        true => format!("{model} holds no GGUF file, and no safetensors with a config.json"),
        false => format!("no file matches {model}; there are {}", models.join(", ")),
    })
}
