//! termd's terminal profiles in the text of VS Code's settings. An error is a phrase that says what is wrong with it.

use std::path::Path;

use jsonc_parser::cst::CstObject;
use serde_json::{Value, json};

use super::shims::{self, Shims};
use crate::jsonc;

const SHELLS: [&str; 3] = ["bash", "zsh", "fish"];
const IS_MAC: bool = cfg!(target_os = "macos");
/// The end of the name of each of termd's profiles.
const SUFFIX: &str = " (termd)";

fn key(name: &str) -> String {
    format!("terminal.integrated.{name}.{}", if IS_MAC { "osx" } else { "linux" })
}

fn is_ours(profile: &Value) -> bool {
    profile.as_str().is_some_and(|name| name.ends_with(SUFFIX)) || profile["path"].as_str().is_some_and(shims::is_shim)
}

/// The default shell, and that of tasks, stay the same programs with the same arguments.
pub fn add(text: &str, shims: &mut Shims) -> Result<String, String> {
    let settings = jsonc::parse(text)?;
    let default = default_profile(&settings, shims)?;
    // With no profile of their own, tasks have the default's arguments and variables.
    let tasks = match &settings[key("automationProfile")] {
        own if own.get("path").is_some() && !runs_termctl(own) => {
            through_shim(own, shims).ok_or_else(|| not_found(own))?
        }
        _ => ["path", "args", "env"].into_iter().filter_map(|key| Some((key, default.get(key)?.clone()))).collect(),
    };

    jsonc::edit(text, |root| {
        let profiles = jsonc::object(root, &key("profiles"))?;
        for shell in SHELLS {
            let present = jsonc::value(&profiles, &format!("{shell}{SUFFIX}"));
            let profile = present.and_then(|it| through_shim(&it, shims));
            if name_of(&default) != format!("{shell}{SUFFIX}")
                && let Some(profile) = profile.or_else(|| through_shim(&built_in(shell), shims))
            {
                jsonc::set(&profiles, &name_of(&profile), profile);
            }
        }
        jsonc::set(&profiles, &name_of(&default), default.clone());
        jsonc::set(root, &key("defaultProfile"), name_of(&default).into());
        set_automation(root, tasks);
        Ok(())
    })
}

fn default_profile(settings: &Value, shims: &mut Shims) -> Result<Value, String> {
    if let Some(name) = settings[key("defaultProfile")].as_str() {
        // A profile may change only a part of one that is built in.
        let (own, mut profile) = (&settings[key("profiles")][name], built_in(name.trim_end_matches(SUFFIX)));
        own.as_object().into_iter().flatten().for_each(|(key, value)| profile[key] = value.clone());
        match through_shim(&profile, shims) {
            Some(profile) => return Ok(profile),
            None if own.get("path").is_some() && !runs_termctl(own) => return Err(not_found(own)),
            None => {}
        }
    }
    let mut shells = std::env::var("SHELL").ok().into_iter().chain(["bash".into(), "sh".into()]);
    Ok(shells.find_map(|shell| through_shim(&built_in(&shell), shims)).ok_or("this machine has no shell")?)
}

fn not_found(profile: &Value) -> String {
    format!("the shell of its profile, {}, cannot be found", profile["path"])
}

/// As the profiles do that the manual of 0.1 gave.
fn runs_termctl(profile: &Value) -> bool {
    profile["args"].to_string().contains("termctl") || profile["path"] == "termctl"
}

/// The rest of the user's own profile for tasks keeps its text, unless its arguments are for termctl.
fn set_automation(root: &CstObject, mut profile: Value) {
    let name = key("automationProfile");
    let is_whole = runs_termctl(&profile) || jsonc::value(root, &name).is_some_and(|own| runs_termctl(&own));
    match jsonc::property(root, &name).and_then(|property| property.object_value()) {
        Some(own) if !is_whole => jsonc::set(&own, "path", profile["path"].take()),
        _ => jsonc::set(root, &name, profile),
    }
}

/// Puts back what termd replaced in the settings as they were `before`. What the user has chosen since then stays.
pub fn remove(text: &str, before: &str) -> Result<String, String> {
    let before = jsonc::parse(before)?;
    jsonc::edit(text, |root| {
        let profiles = jsonc::property(root, &key("profiles")).and_then(|property| property.object_value());
        for profile in profiles.iter().flat_map(CstObject::properties) {
            let path = profile
                .to_serde_value()
                .and_then(|it| Some(it["path"].as_str()?.to_owned()))
                .filter(|it| shims::is_shim(it));
            match (path, profile.object_value()) {
                (Some(_), _) if profile.decoded_name().is_some_and(|name| name.ends_with(SUFFIX)) => {
                    jsonc::remove(profile.into())
                }
                // One of the user's own, which would be left with no program.
                (Some(path), Some(own)) => jsonc::set(&own, "path", shims::shell_of(&path).into()),
                _ => {}
            }
        }
        for name in ["defaultProfile", "automationProfile"].map(key) {
            let found = jsonc::property(root, &name).filter(|it| it.to_serde_value().is_some_and(|it| is_ours(&it)));
            match (found, before.get(&name).cloned()) {
                (None, _) => {}
                (Some(property), None) => jsonc::remove(property.into()),
                (Some(_), Some(old)) if old.get("path").is_some() => set_automation(root, old),
                (Some(_), Some(old)) => jsonc::set(root, &name, old),
            }
        }
        Ok(())
    })
}

/// As VS Code itself would start this shell.
fn built_in(shell: &str) -> Value {
    if IS_MAC { json!({ "path": shell, "args": ["-l"] }) } else { json!({ "path": shell }) }
}

/// The same profile with a shim in place of its program, if that is installed.
fn through_shim(profile: &Value, shims: &mut Shims) -> Option<Value> {
    let paths = profile["path"].as_array().cloned().unwrap_or(vec![profile["path"].clone()]);
    let shim = paths.iter().filter(|_| !runs_termctl(profile)).find_map(|path| shims.of(path.as_str()?))?;
    let mut profile = profile.clone();
    profile["path"] = shim.into();
    if IS_MAC {
        // There a tab is named after its process's file, which is termctl.
        profile["overrideName"] = true.into();
    }
    Some(profile)
}

fn name_of(profile: &Value) -> String {
    let shell = Path::new(profile["path"].as_str().unwrap_or_default()).file_name().unwrap_or_default();
    format!("{}{SUFFIX}", shell.display())
}
