//! Keeps what users wrote from steering a terminal.

/// Control characters other than line ends and tabs become escapes.
pub fn harmless(text: &str) -> String {
    let shown = text.chars().map(|each| match each {
        '\n' | '\t' => each.to_string(),
        _ if each.is_control() => each.escape_default().to_string(),
        _ => each.to_string(),
    });
    shown.collect()
}
