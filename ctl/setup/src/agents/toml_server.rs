//! termd's MCP server in a TOML file.

use std::ops::Range;

use termd_agents::Mcp;
use toml_edit::{Array, Document, DocumentMut, Item, Table, value};

use super::{SERVER, Setup};

impl Setup {
    /// toml_edit regroups dotted keys and moves comments, so it gets to see only termd's own tables where there are such.
    pub(super) fn edit_toml_server(&self, mcp: &Mcp, text: &str) -> Result<String, String> {
        let document = Document::parse(text).map_err(|error| error.to_string())?;
        let line_end =
            if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" };
        let edit = |part: &str| {
            let old = part.replace("\r\n", "\n");
            self.edit_toml(mcp, &old).map(|new| (new != old).then(|| new.replace('\n', line_end)))
        };
        match document.get(&mcp.servers_key).and_then(|servers| servers.get(SERVER)) {
            None if self.remove => return Ok(text.into()),
            None => {
                let gap = line_end
                    .repeat(usize::from(!text.is_empty()) + usize::from(!text.is_empty() && !text.ends_with('\n')));
                let appended = format!("{text}{gap}{}", edit("")?.unwrap_or_default());
                // An inline table can get no more keys from outside.
                if Document::parse(&appended).is_ok() {
                    return Ok(appended);
                }
            }
            Some(Item::Table(own)) if !own.is_dotted() && !own.is_implicit() => {
                let mut blocks = blocks_of(own, text);
                blocks.sort_by_key(|block| block.start);
                let ours: String = blocks.iter().map(|block| &text[block.clone()]).collect();
                let new = if self.remove { Some(String::new()) } else { edit(&ours)? };
                return Ok(new.map_or(text.into(), |new| replace_blocks(text, &blocks, &new)));
            }
            Some(_) => {}
        }
        let rewritten = document.clone().into_mut().to_string().replace("\r\n", "\n").replace('\n', line_end);
        match edit(text)? {
            Some(_) if rewritten.trim_end() != text.trim_end() => Err(format!(
                "{0} cannot be changed without rewriting other lines; write it as [{0}.NAME] tables",
                mcp.servers_key
            )),
            new => Ok(new.unwrap_or(text.into())),
        }
    }

    fn edit_toml(&self, mcp: &Mcp, text: &str) -> Result<String, String> {
        let (servers_key, env_key) = (mcp.servers_key.as_str(), mcp.env_key.as_str());
        let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| error.to_string())?;
        if self.remove {
            let removed = document
                .get_mut(servers_key)
                .and_then(Item::as_table_like_mut)
                .and_then(|servers| servers.remove(SERVER));
            return Ok(if removed.is_some() { document.to_string() } else { text.into() });
        }
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let servers = document.entry(servers_key).or_insert(implicit.into());
        let blank = if servers.is_inline_table() { value(toml_edit::InlineTable::new()) } else { Table::new().into() };
        let server =
            servers.as_table_like_mut().ok_or(format!("{servers_key} is not a table"))?.entry(SERVER).or_insert(blank);
        let server = server.as_table_like_mut().ok_or(format!("{servers_key}.{SERVER} is not a table"))?;
        for (key, wanted, replaces) in self.server_keys(mcp) {
            // What a profile has came from TOML, and JSON writes texts, numbers and lists as TOML does.
            let wanted: toml_edit::Value =
                wanted.to_string().parse().map_err(|_| format!("the profile's {key} cannot be written"))?;
            if server
                .get(&key)
                .is_none_or(|old| replaces && (old.as_str().is_none() || old.as_str() != wanted.as_str()))
            {
                server.insert(&key, value(wanted));
            }
        }
        for (key, items) in &mcp.lists {
            let list = server.entry(key).or_insert(value(Array::new()));
            let list = list.as_array_mut().ok_or(format!("{servers_key}.{SERVER}.{key} is not a list"))?;
            for item in items {
                if !list.iter().any(|entry| entry.as_str() == Some(item)) {
                    list.push(item);
                }
            }
        }
        if let Some(env) = server.get_mut(env_key).and_then(Item::as_table_like_mut) {
            for name in self.unset_variables() {
                env.remove(name);
            }
        }
        for (name, path) in &self.instance {
            let env = server.entry(env_key).or_insert(value(toml_edit::InlineTable::new()));
            let env = env.as_table_like_mut().ok_or(format!("{servers_key}.{SERVER}.{env_key} is not a table"))?;
            if env.get(name).and_then(Item::as_str) != Some(path) {
                env.insert(name, value(path));
            }
        }
        Ok(document.to_string())
    }
}

/// The whole lines from each header in this table to its last value.
fn blocks_of(table: &Table, text: &str) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    if let Some(header) = table.span().filter(|_| !table.is_dotted() && !table.is_implicit()) {
        let last = table
            .get_values()
            .iter()
            .filter_map(|(_, value)| value.span())
            .map(|span| span.end)
            .max()
            .unwrap_or(header.start);
        let start = text[..header.start].rfind('\n').map_or(0, |at| at + 1);
        blocks.push(start..text[last..].find('\n').map_or(text.len(), |at| last + at + 1));
    }
    for (_, item) in table.iter() {
        let inner = item.as_table().into_iter().chain(item.as_array_of_tables().into_iter().flatten());
        blocks.extend(inner.flat_map(|inner| blocks_of(inner, text)));
    }
    blocks
}

/// Puts `new` in place of the first block. Each that goes takes the blank line before it along.
fn replace_blocks(text: &str, blocks: &[Range<usize>], mut new: &str) -> String {
    let (mut result, mut at) = (String::new(), 0);
    for block in blocks {
        result += &text[at..block.start];
        let blank = ["\n", "\r\n"].into_iter().find(|blank| new.is_empty() && result.ends_with(&format!("\n{blank}")));
        result.truncate(result.len() - blank.map_or(0, str::len));
        result += std::mem::take(&mut new);
        at = block.end;
    }
    result + &text[at..]
}
