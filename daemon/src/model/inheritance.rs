//! What a command gets from its caller, and what a restart makes of it. None of this is ever stored.

use std::collections::BTreeMap;

use termd_keeper::protocol::Limits;

use super::OsText;

pub type Environment = BTreeMap<OsText, OsText>;

#[derive(Clone, Default)]
pub struct Inheritance {
    pub environment: Environment,
    pub umask: u32,
    pub open_files: u64,
    /// Unknown if the caller's process cannot be looked at.
    pub limits: Option<Limits>,
}

/// Whose environment a restart has, below the variables that were set on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// The original, with the caller's on top.
    Both,
    Original,
    Caller,
}

/// What a restart was given.
pub struct Renewal {
    pub source: Source,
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
        let mut pinned = if self.source == Source::Caller { Vec::new() } else { pinned.to_vec() };
        let mut inheritance = match (original, self.source) {
            (None, _) | (_, Source::Caller) => self.caller.clone(),
            (Some(original), Source::Original) => original,
            (Some(mut original), Source::Both) => {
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

    fn renew(source: Source, original: Option<&str>, caller: &str, new: &str) -> Result<String, Vec<OsText>> {
        let renewal = Renewal { source, caller: inheritance(caller), new_variables: inheritance(new).environment };
        let (renewed, _) = renewal.apply(original.map(inheritance), &["PIN".into()])?;
        Ok(String::from_utf8(entries(&renewed.environment).collect::<Vec<_>>().join(&b' ')).unwrap())
    }

    #[test]
    fn later_wins_of_the_original_the_caller_the_old_variables_and_the_new() {
        let (original, caller) = (Some("A=old B=old PIN=old"), "B=caller C=caller PIN=caller");
        assert_eq!(renew(Source::Both, original, caller, "").unwrap(), "A=old B=caller C=caller PIN=old");
        assert_eq!(renew(Source::Original, original, caller, "PIN=new").unwrap(), "A=old B=old PIN=new");
        assert_eq!(renew(Source::Caller, original, "C=caller", "").unwrap(), "C=caller");
    }

    #[test]
    fn where_the_original_is_gone_the_caller_must_supply_what_was_pinned() {
        assert_eq!(renew(Source::Original, None, "A=caller", ""), Err(vec!["PIN".into()]));
        assert_eq!(renew(Source::Original, None, "PIN=caller", "").unwrap(), "PIN=caller");
        assert_eq!(renew(Source::Both, None, "", "PIN=new").unwrap(), "PIN=new");
    }
}
