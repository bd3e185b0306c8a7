//! termd's MCP server in a JSON file.

use jsonc_parser::cst::CstObject;
use serde_json::{Map, json};
use termd_agents::Mcp;

use super::{SERVER, Setup};
use crate::jsonc;

impl Setup {
    pub(super) fn edit_json_server(&self, mcp: &Mcp, text: &str, empty: &[String]) -> Result<String, String> {
        let edited = jsonc::edit(&jsonc::without_surrogates(text), |root| {
            if !self.remove {
                return self.write_json_server(mcp, &jsonc::object(root, &mcp.servers_key)?);
            }
            let servers = jsonc::property(root, &mcp.servers_key).and_then(|servers| servers.object_value());
            if let Some(server) = servers.and_then(|servers| jsonc::property(&servers, SERVER)) {
                jsonc::remove_keeping(server.into(), empty);
            }
            Ok(())
        });
        Ok(jsonc::with_surrogates(&edited?))
    }

    fn write_json_server(&self, mcp: &Mcp, servers: &CstObject) -> Result<(), String> {
        let keys = self.server_keys(mcp);
        jsonc::property_or(
            servers,
            SERVER,
            Map::from_iter(keys.iter().map(|(key, value, _)| (key.clone(), value.clone()))).into(),
        );
        let server = jsonc::object(servers, SERVER)?;
        for (key, value, replaces) in keys {
            if replaces {
                jsonc::set(&server, &key, value);
            } else {
                jsonc::property_or(&server, &key, value);
            }
        }
        for (key, items) in &mcp.lists {
            let list = jsonc::array(&server, key)?;
            let present: Vec<_> = list.elements().iter().filter_map(|item| item.to_serde_value()).collect();
            items
                .iter()
                .map(|item| json!(item))
                .filter(|item| !present.contains(item))
                .for_each(|item| jsonc::push(&list, item));
        }
        let env = jsonc::property(&server, &mcp.env_key).and_then(|env| env.object_value());
        for stale in self.unset_variables().filter_map(|name| jsonc::property(env.as_ref()?, name)) {
            jsonc::remove(stale.into());
        }
        for (name, path) in &self.instance {
            jsonc::set(&jsonc::object(&server, &mcp.env_key)?, name, json!(path));
        }
        Ok(())
    }
}
