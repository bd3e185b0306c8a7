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
    profile.as_str().is_some_and(|name| name.ends_with(SUFFIX)) || first_path(profile).is_some_and(shims::is_shim)
}

/// A profile has one path, or a list of which the editor takes the first that exists.
fn first_path(profile: &Value) -> Option<&str> {
    profile["path"].as_str().or(profile["path"][0].as_str())
}

/// The default shell stays the same program with the same arguments, and tasks follow it. `before` is the text without termd.
pub fn add(text: &str, before: &str, shims: &mut Shims) -> Result<String, String> {
    let (settings, before) = (jsonc::parse(text)?, jsonc::parse(before)?);
    let default = default_profile(&settings, shims)?;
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
        // A profile for tasks has no fallback, and the editor takes it to other machines. Release 0.2 wrote one.
        restore(root, &key("automationProfile"), &before);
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

/// Puts back a setting that termd has replaced. The rest of the user's own profile keeps its text.
fn restore(root: &CstObject, name: &str, before: &Value) {
    let Some(property) = jsonc::property(root, name).filter(|it| it.to_serde_value().is_some_and(|it| is_ours(&it)))
    else {
        return;
    };
    match (before.get(name), property.object_value()) {
        (None, _) => jsonc::remove(property.into()),
        (Some(old), Some(own)) if old.get("path").is_some() && !runs_termctl(old) => {
            jsonc::set(&own, "path", old["path"].clone())
        }
        (Some(old), _) => jsonc::set(root, name, old.clone()),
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
                .and_then(|it| Some(first_path(&it)?.to_owned()))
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
        ["defaultProfile", "automationProfile"].iter().for_each(|name| restore(root, &key(name), &before));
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
    // On a machine that has no such shim, as after Settings Sync, the editor goes on to the shell itself.
    let shell = shims::shell_of(&shim);
    profile["path"] = json!([shim, shell, shell.rsplit('/').next()]);
    // As `bash -c "exec zsh"` does, it opens a shell to type into, though it looks like a task.
    let gives_a_command = |word: &str| word.starts_with('-') && !word.starts_with("--") && word.ends_with('c');
    if profile["args"].as_array().into_iter().flatten().filter_map(Value::as_str).any(gives_a_command) {
        let mut variables = profile["env"].as_object().cloned().unwrap_or_default();
        variables.insert("TERMD_INTERACTIVE".into(), "1".into());
        profile["env"] = variables.into();
    }
    if IS_MAC {
        // There a tab is named after its process's file, which is termctl.
        profile["overrideName"] = true.into();
    }
    Some(profile)
}

fn name_of(profile: &Value) -> String {
    let shell = Path::new(first_path(profile).unwrap_or_default()).file_name().unwrap_or_default();
    format!("{}{SUFFIX}", shell.display())
}
