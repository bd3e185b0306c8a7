//! Parsing the commonest commands alone. Describing all the others to clap would be a third of what such a call computes.

use std::ffi::OsString;

use clap::{Args, Command, FromArgMatches, Parser};

use super::listing::ls::Ls;
use super::terminals::run::Run;
use super::terminals::stop::Stop;
use super::{Cli, Global};

/// Help and errors always come from the whole command line.
pub fn parse(words: &[OsString]) -> Result<Cli, clap::Error> {
    let matches = words.get(1).and_then(|name| with_only(name.to_str()?)?.try_get_matches_from(words).ok());
    match matches {
        Some(mut matches) => Cli::from_arg_matches_mut(&mut matches),
        None => Cli::try_parse_from(words),
    }
}

fn with_only(name: &str) -> Option<Command> {
    let command = match name {
        "hook" => termd_hosts::Hook::augment_args(Command::new("hook")),
        "ls" => Ls::augment_args(Command::new("ls")),
        "run" => Run::augment_args(Command::new("run")),
        "stop" => Stop::augment_args(Command::new("stop")),
        _ => return None,
    };
    Some(Global::augment_args(Command::new("termctl")).subcommand(command))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use clap::{ArgMatches, CommandFactory};

    use super::*;

    /// What each argument was given, without the groups, which repeat that.
    fn values(matches: &ArgMatches) -> BTreeMap<String, Vec<OsString>> {
        let arguments = matches.ids().map(|id| id.as_str()).filter(|id| id.starts_with(char::is_lowercase));
        arguments.map(|id| (id.into(), matches.get_raw(id).into_iter().flatten().map(Into::into).collect())).collect()
    }

    #[test]
    fn a_command_means_the_same_alone_as_among_the_others() {
        let right =
            ["hook claude", "ls --json --all", "run --name a --json -- sh --json", "run", "stop a b --grace 1s"];
        let wrong = ["ls --nothing", "run --name", "stop a --all", "stop --help", "stop --version"];
        for line in right.iter().chain(&wrong) {
            let words: Vec<_> = ["termctl"].into_iter().chain(line.split(' ')).collect();
            let [alone, whole] = [with_only(words[1]).unwrap(), Cli::command()].map(|command| {
                let matches = command.try_get_matches_from(&words).ok()?;
                Some((values(&matches), values(matches.subcommand_matches(words[1])?)))
            });
            assert_eq!(whole.is_some(), right.contains(line), "{line}");
            assert_eq!(alone, whole, "{line}");
        }
    }
}
