//! Which profiles there are: the built-in ones, and the user's own, which may replace them.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{OnceLock, PoisonError, RwLock};

use termd_proto::text::fit;
use termd_proto::{Error, limits};

use crate::{Layout, Profile};

struct BuiltIn {
    name: &'static str,
    thread_variable: Option<&'static str>,
    shell_mark: Option<&'static str>,
    text: &'static str,
    parsed: OnceLock<Profile>,
}

include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// A profile of the user's that cannot be used. A built-in one of that name counts in its place.
#[derive(Debug, PartialEq)]
pub struct Fault {
    pub name: String,
    /// It begins with the file and the line.
    pub problem: String,
}

#[derive(Default)]
struct Catalog {
    /// The name and the text of each of the user's files.
    sources: Vec<(String, Result<String, String>)>,
    own: Vec<Profile>,
    faults: Vec<Fault>,
    all: OnceLock<Vec<&'static Profile>>,
}

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
/// Profiles are borrowed everywhere, so a catalog is never freed. There is a new one only when a file has changed.
static CURRENT: RwLock<Option<&'static Catalog>> = RwLock::new(None);

/// Says where the user's profiles are. They are read when they are first needed.
pub fn use_folder(folder: PathBuf) {
    FOLDER.get_or_init(|| folder);
}

/// Takes up changes to the user's profiles.
pub fn reload() {
    load();
}

fn load() -> &'static Catalog {
    let folder = FOLDER.get().cloned().unwrap_or_default();
    let new = Catalog::of(&folder, read_sources(&folder));
    let mut current = CURRENT.write().unwrap_or_else(PoisonError::into_inner);
    match current.filter(|old| old.sources == new.sources && old.faults == new.faults) {
        Some(old) => old,
        None => current.insert(Box::leak(Box::new(new))),
    }
}

fn catalog() -> &'static Catalog {
    let current = *CURRENT.read().unwrap_or_else(PoisonError::into_inner);
    current.unwrap_or_else(load)
}

pub fn profile(name: &str) -> Option<&'static Profile> {
    let own = catalog().own.iter().find(|profile| profile.name == name);
    own.or_else(|| BUILT_IN.iter().find(|profile| profile.name == name).map(BuiltIn::get))
}

/// The profile of this name, unless the user's file for it is wrong.
pub fn usable(name: &str) -> Result<&'static Profile, Error> {
    if let Some(fault) = faults().iter().find(|fault| fault.name == name) {
        return Err(fault.error());
    }
    profile(name).ok_or_else(|| {
        let names: Vec<_> = all().iter().map(|profile| profile.name.as_str()).collect();
        Error::invalid(format!("there is no profile of an agent \"{}\"", fit(name, 80)))
            .hint(format!("termd knows {}", names.join(", ")))
    })
}

/// As `usable`, but for a wrong file it falls back on the copy that `integrate` has kept, or on the built-in profile.
pub fn last_usable(name: &str, copy: &Path) -> Result<&'static Profile, Error> {
    usable(name).or_else(|error| {
        let plugin = |file: &str| read_plugin(FOLDER.get().map_or(Path::new(""), PathBuf::as_path), file);
        let kept = read(copy).ok().and_then(|text| parse(name, &text, plugin).ok());
        kept.map(|profile| &*Box::leak(Box::new(profile))).or(profile(name)).ok_or(error)
    })
}

pub fn all() -> &'static [&'static Profile] {
    let catalog = catalog();
    catalog.all.get_or_init(|| catalog.built_in().map(BuiltIn::get).chain(&catalog.own).collect())
}

pub fn faults() -> &'static [Fault] {
    &catalog().faults
}

/// The variables that name a caller's thread, the strongest first.
pub fn thread_variables() -> impl Iterator<Item = &'static str> {
    let own = catalog().own.iter().filter_map(|profile| Some(profile.environment.thread.first()?.as_str()));
    own.chain(catalog().built_in().rev().filter_map(|profile| profile.thread_variable)).chain(["TERMD_THREAD"])
}

/// The variables that show a process to be an agent's.
pub fn agents_variables() -> impl Iterator<Item = &'static str> {
    let own_marks = catalog().own.iter().filter_map(|profile| profile.environment.shell_mark.as_deref());
    let marks = own_marks.chain(catalog().built_in().filter_map(|profile| profile.shell_mark));
    thread_variables().filter(|name| *name != "TERMD_THREAD").chain(marks)
}

impl BuiltIn {
    fn get(&'static self) -> &'static Profile {
        let parse = || parse(self.name, self.text, built_in_plugin).expect("a test parses every built-in profile");
        self.parsed.get_or_init(parse)
    }
}

impl Fault {
    pub fn error(&self) -> Error {
        Error::invalid(&self.problem).hint("correct that profile, or remove it")
    }
}

impl Catalog {
    fn of(folder: &Path, sources: Vec<(String, Result<String, String>)>) -> Self {
        let mut catalog = Self::default();
        let plugin = |name: &str| read_plugin(folder, name);
        for (name, text) in &sources {
            let text = text.as_ref().map_err(|problem| (1, problem.clone()));
            match text.clone().and_then(|text| parse(name, text, plugin)) {
                Ok(profile) => catalog.own.push(Profile { own_text: text.ok().cloned(), ..profile }),
                Err((line, problem)) => {
                    let problem = format!("{}, line {line}: {problem}", folder.join(format!("{name}.toml")).display());
                    catalog.faults.push(Fault { name: name.clone(), problem });
                }
            }
        }
        Self { sources, ..catalog }
    }

    /// Those that the user has not replaced.
    fn built_in(&self) -> impl DoubleEndedIterator<Item = &'static BuiltIn> {
        BUILT_IN.iter().filter(|built_in| self.own.iter().all(|own| own.name != built_in.name))
    }
}

fn read_sources(folder: &Path) -> Vec<(String, Result<String, String>)> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let names = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    let text = |index, name: &str| match index < limits::PROFILES {
        true => read(&folder.join(format!("{name}.toml"))),
        false => Err(format!("the limit of {} profiles is reached", limits::PROFILES)),
    };
    names.iter().enumerate().map(|(index, name)| (name.clone(), text(index, name))).collect()
}

fn read(path: &Path) -> Result<String, String> {
    // Opening a named pipe would wait for ever.
    if !path.metadata().map_err(|error| error.to_string())?.is_file() {
        return Err("it is not a file".into());
    }
    let (mut bytes, most) = (Vec::new(), limits::PROFILE.0 as u64);
    let read = std::fs::File::open(path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes));
    if read.map_err(|error| error.to_string())? as u64 > most {
        return Err(format!("it has more than {most} bytes"));
    }
    String::from_utf8(bytes).map_err(|_| "it is not UTF-8".into())
}

fn read_plugin(folder: &Path, name: &str) -> Result<String, String> {
    match built_in_plugin(name) {
        Ok(text) if !folder.join(name).exists() => Ok(text),
        _ => read(&folder.join(name)),
    }
}

fn built_in_plugin(name: &str) -> Result<String, String> {
    PLUGINS
        .iter()
        .find(|(file, _)| *file == name)
        .map(|(_, text)| text.to_string())
        .ok_or("there is no such file".into())
}

/// An error has the number of its line.
pub(crate) fn parse(
    name: &str,
    text: &str,
    read_plugin: impl Fn(&str) -> Result<String, String>,
) -> Result<Profile, (usize, String)> {
    let line_at = |offset: usize| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
    let line_with = |word: &str| {
        text.lines().position(|line| line.split('#').next().is_some_and(|code| code.contains(word))).unwrap_or(0) + 1
    };
    let mut profile: Profile = toml::from_str(text)
        .map_err(|error| (line_at(error.span().map_or(0, |span| span.start)), error.message().to_owned()))?;
    profile.name = name.into();
    if let Layout::Plugin(files) = &profile.hooks.layout {
        let part = |file: &String| read_plugin(file).map_err(|problem| (line_with(file), format!("{file}: {problem}")));
        profile.plugin = files.iter().map(part).collect::<Result<Vec<_>, _>>()?.join("\n");
    }
    match profile.flaw() {
        Some((key, problem)) => Err((line_with(key), problem.into())),
        None => Ok(profile),
    }
}

/// Panics unless the text is refused with one of its lines, or is a profile that can read an event.
#[cfg(feature = "fuzz")]
pub fn check_profile(text: &str) {
    match parse("fuzzed", text, built_in_plugin) {
        Err((line, _)) => assert!((1..=text.split('\n').count()).contains(&line)),
        Ok(profile) => {
            let event = crate::Event::parse(&profile, &br#"{"a": "a", "b": {"c": ["d"]}}"#[..]).expect("an object");
            drop((event.request(), profile.abilities(), profile.hooks.deny_after()));
        }
    }
}
