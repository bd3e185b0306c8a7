//! What a command gets from its caller, and what a restart makes of it. None of this is ever stored.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;

use termd_core::OsText;
use termd_keeper::protocol::Limits;

/// How the names of the variables begin that are meant for the daemon alone.
const DAEMONS_OWN: [&str; 8] = [
    "TERMD_",
    "RUST_LOG",
    "NOTIFY_SOCKET",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "SYSTEMD_",
    "MANAGERPID",
    "MEMORY_PRESSURE_",
];

pub type Environment = BTreeMap<OsText, OsText>;

#[derive(Clone, Default)]
pub struct Inheritance {
    pub environment: Environment,
    pub umask: u32,
    pub open_files: u64,
    /// These are unknown if the caller's process cannot be inspected.
    pub limits: Option<Limits>,
}

impl Inheritance {
    /// For a caller on another machine, the variables go on top of this user's here.
    pub fn on_daemons_if(mut self, is_asked_for: bool) -> Self {
        if !is_asked_for {
            return self;
        }
        let is_daemons = |name: &OsText| DAEMONS_OWN.iter().any(|start| name.0.starts_with(start.as_bytes()));
        let own = std::env::vars_os().map(|(name, value)| (OsText(name.into_vec()), OsText(value.into_vec())));
        let mut base: Environment = own.filter(|(name, _)| !is_daemons(name)).collect();
        if let Ok(Some(user)) = nix::unistd::User::from_uid(nix::unistd::getuid()) {
            base.extend(["USER", "LOGNAME"].map(|name| (name.into(), user.name.as_str().into())));
            base.insert("SHELL".into(), user.shell.into());
        }
        base.append(&mut self.environment);
        Self { environment: base, ..self }
    }

    /// A folder as the caller's shell would reach it: `PWD` keeps the links that the user took.
    pub fn through_pwd(&self, folder: Option<&OsText>) -> Option<OsText> {
        let pwd = self.environment.get(&"PWD".into())?.path();
        pwd.is_absolute().then(|| folder.map_or(pwd.into(), |folder| pwd.join(folder.path())).into())
    }
}

/// Whose environment a restart has, below the variables that were set on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EnvironmentSource {
    /// The original, with the caller's on top.
    Both,
    Original,
    Caller,
}

/// What a restart was given.
pub struct Renewal {
    pub source: EnvironmentSource,
    pub caller: Inheritance,
    pub new_variables: Environment,
}

impl Renewal {
    /// The new terminal's inheritance and pinned names. Where the original is gone the caller's stands in, and the
    /// error is the pinned names that it lacks.
    pub fn apply(
        &self,
        original: Option<Inheritance>,
        pinned: &[OsText],
    ) -> Result<(Inheritance, Vec<OsText>), Vec<OsText>> {
        let mut pinned = if self.source == EnvironmentSource::Caller { Vec::new() } else { pinned.to_vec() };
        let mut inheritance = match (original, self.source) {
            (None, _) | (_, EnvironmentSource::Caller) => self.caller.clone(),
            (Some(original), EnvironmentSource::Original) => original,
            (Some(mut original), EnvironmentSource::Both) => {
                let unpinned = self.caller.environment.clone().into_iter().filter(|(name, _)| !pinned.contains(name));
                original.environment.extend(unpinned);
                original
            }
        };
        inheritance.environment.extend(self.new_variables.clone());
        pinned.extend(self.new_variables.keys().cloned());
        pinned.sort();
        pinned.dedup();
        let missing: Vec<_> =
            pinned.iter().filter(|name| !inheritance.environment.contains_key(name)).cloned().collect();
        if missing.is_empty() { Ok((inheritance, pinned)) } else { Err(missing) }
    }
}

/// Each variable as `NAME=VALUE`.
pub fn entries(environment: &Environment) -> impl Iterator<Item = Vec<u8>> {
    environment.iter().map(|(name, value)| [&name.0[..], b"=", &value.0].concat())
}

/// The name and the value of an entry. One with no `=` has no name.
pub fn split_entry(entry: &[u8]) -> (OsText, OsText) {
    let at = entry.iter().position(|&byte| byte == b'=').unwrap_or(0);
    (OsText(entry[..at].into()), OsText(entry.get(at + 1..).unwrap_or_default().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inheritance(entries: &str) -> Inheritance {
        let environment = entries.split_whitespace().map(|entry| split_entry(entry.as_bytes())).collect();
        Inheritance { environment, ..Inheritance::default() }
    }

    fn renew(
        source: EnvironmentSource,
        original: Option<&str>,
        caller: &str,
        new: &str,
    ) -> Result<String, Vec<OsText>> {
        let renewal = Renewal { source, caller: inheritance(caller), new_variables: inheritance(new).environment };
        let (renewed, _) = renewal.apply(original.map(inheritance), &["PIN".into()])?;
        Ok(String::from_utf8(entries(&renewed.environment).collect::<Vec<_>>().join(&b' ')).unwrap())
    }

    #[test]
    fn later_wins_of_the_original_the_caller_the_old_variables_and_the_new() {
        let (original, caller) = (Some("A=old B=old PIN=old"), "B=caller C=caller PIN=caller");
        assert_eq!(renew(EnvironmentSource::Both, original, caller, "").unwrap(), "A=old B=caller C=caller PIN=old");
        assert_eq!(renew(EnvironmentSource::Original, original, caller, "PIN=new").unwrap(), "A=old B=old PIN=new");
        assert_eq!(renew(EnvironmentSource::Caller, original, "C=caller", "").unwrap(), "C=caller");
    }

    #[test]
    fn where_the_original_is_gone_the_caller_must_supply_what_was_pinned() {
        assert_eq!(renew(EnvironmentSource::Original, None, "A=caller", ""), Err(vec!["PIN".into()]));
        assert_eq!(renew(EnvironmentSource::Original, None, "PIN=caller", "").unwrap(), "PIN=caller");
        assert_eq!(renew(EnvironmentSource::Both, None, "", "PIN=new").unwrap(), "PIN=new");
    }
}
