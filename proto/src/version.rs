//! How a client says which release it needs, at no cost in round trips.
//!
//! A daemon ignores fields that it does not know, so an older one must never get a request that it would act on. The
//! client therefore puts `/since/VERSION` before the path of each call. A daemon of that release or a later one takes the
//! prefix off. Any other finds no such method, and answers `UNIMPLEMENTED`.

use semver::Version;

use crate::VERSION;

const PREFIX: &str = "/since/";

/// What goes before the path of a call that needs this release.
pub fn path_prefix() -> String {
    format!("{PREFIX}{VERSION}")
}

/// The path of the method itself, if the path has a prefix that this release satisfies.
pub fn without_prefix(path: &str) -> Option<&str> {
    let rest = path.strip_prefix(PREFIX)?;
    let (needed, method) = rest.split_at(rest.find('/')?);
    (needed == VERSION || is_older(needed, VERSION)).then_some(method)
}

/// False if either is no version.
pub fn is_older(one: &str, other: &str) -> bool {
    matches!((Version::parse(one), Version::parse(other)), (Ok(one), Ok(other)) if one < other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daemon_serves_clients_of_its_own_and_of_earlier_releases_only() {
        assert_eq!(without_prefix(&format!("{}/a.B/C", path_prefix())), Some("/a.B/C"));
        assert_eq!(without_prefix("/since/0.2.10/a.B/C"), Some("/a.B/C"));
        for path in ["/since/99.0.0/a.B/C", "/since/soon/a.B/C", "/since/0.1.0", "/a.B/C"] {
            assert_eq!(without_prefix(path), None, "{path}");
        }
    }
}
