//! Lists the files of the built-in profiles, with what every command needs of them. So only a command that uses a
//! profile parses it.

use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=profiles");
    let mut files =
        std::fs::read_dir("profiles")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let (mut profiles, mut plugins) = (Vec::new(), Vec::new());
    for file in files {
        let (name, text) =
            (file.file_name().ok_or("a file has no name")?.to_string_lossy(), std::fs::read_to_string(&file)?);
        if name.ends_with(".ts") {
            plugins.push(format!("({name:?}, {text:?})"));
        } else if let Some(name) = name.strip_suffix(".toml") {
            let profile: toml::Table = toml::from_str(&text)?;
            let environment = profile.get("environment");
            let variable = environment.and_then(|table| table.get("thread")?.as_array()?.first()?.as_str());
            let mark = environment.and_then(|table| table.get("shell_mark")?.as_str());
            let fields = format!("name: {name:?}, thread_variable: {variable:?}, shell_mark: {mark:?}, text: {text:?}");
            profiles.push(format!("BuiltIn {{ {fields}, parsed: OnceLock::new() }}"));
        }
    }
    let source = format!(
        "static BUILT_IN: [BuiltIn; {}] = [{}];\nconst PLUGINS: &[(&str, &str)] = &[{}];",
        profiles.len(),
        profiles.join(","),
        plugins.join(",")
    );
    Ok(std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("built_in.rs"), source)?)
}
