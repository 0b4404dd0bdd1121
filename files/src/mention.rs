//! How messages mention settings: as `‹header›`, or with a value as `‹header=yes›`.
//!
//! A reader does not know whether its user types flags, keywords or a scene's keys. Whoever shows a message spells them.

/// Replaces each setting that a message mentions by what `spell` makes of its name and its value.
///
/// ```
/// let flag = |name: &str, value: Option<&str>| format!("--{name} {}", value.unwrap_or_default());
/// assert_eq!(astragal_files::respell("Pass ‹header=no› for ‹A B›", flag), "Pass --header no for ‹A B›");
/// ```
pub fn respell(message: &str, mut spell: impl FnMut(&str, Option<&str>) -> String) -> String {
    let mut parts = message.split('‹');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        let (mention, rest) = part.split_once('›').unwrap_or_default();
        let (name, value) =
            mention.split_once('=').map_or((mention, None), |(name, value)| (name, Some(value)));
        match !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
            true => text + &spell(name, value) + rest,
            false => text + "‹" + part,
        }
    })
}

/// The names of the settings that a message mentions, each once.
pub fn mentions(message: &str) -> Vec<String> {
    let mut names = Vec::<String>::new();
    respell(message, |name, _| {
        names.extend((!names.iter().any(|known| known == name)).then(|| name.to_owned()));
        String::new()
    });
    names
}
