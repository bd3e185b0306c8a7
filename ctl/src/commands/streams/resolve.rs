//! Settling which terminal a word means before a long call.

use std::path::Path;

use termd_client::{Client, Result, calls};
use termd_render::{self as render, aside, terminals};

/// The id of the terminal that a word means now; a name could mean another by the time that a call is repeated.
pub async fn resolve_id(client: &Client, word: &str) -> Result<String> {
    let terminal = calls::get(client, word).await?.terminal.unwrap_or_default();
    let is_name = !word.trim().starts_with(|letter: char| letter.is_ascii_digit());
    if is_name && !Path::new(&client.caller.cwd).starts_with(&terminal.workspace) {
        aside!(
            "{} is in {}",
            terminals::label(&terminal.id, terminal.name.as_deref()),
            render::path(&terminal.workspace)
        );
    }
    Ok(terminal.id)
}
