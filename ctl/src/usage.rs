//! A command line that did not parse: the help that was asked for, or an error that says what was probably meant.

use std::ffi::OsString;
use std::fmt::Write;

use clap::CommandFactory;
use clap::error::{ContextKind, ErrorKind};
use termd_proto::Error;

use crate::commands::Cli;
use crate::exit::{self, ExitCodes};

/// The headings of the help, each with the first command below it.
const HEADINGS: [(&str, &str); 8] = [
    ("Begin here", "integrate"),
    ("Start and look", "run"),
    ("Stop and change", "stop"),
    ("Work in a terminal", "attach"),
    ("Hold work still", "pause"),
    ("Follow chats and agents", "thread"),
    ("Run termd itself", "daemon"),
    ("For agents and other hosts to call", "mcp"),
];

/// What people bring from other tools: the command, the words that it does not take, and the hint.
/// clap goes by spelling alone, and would offer `kill-tree` for `kill` and `prune` for `unpause`.
const LIKELY_MISTAKES: &[(&str, &[&str], &str)] = &[
    ("", &["kill", "down"], "`termctl stop` stops a terminal, and `termctl signal` sends it a signal"),
    ("", &["start", "exec", "new", "spawn", "up"], "`termctl run -- CMD` starts a terminal"),
    ("", &["list", "status"], "`termctl ls` lists terminals, and `termctl daemon status` shows the daemon"),
    ("", &["info", "inspect", "get", "describe"], "`termctl show` shows one terminal"),
    ("", &["tail", "log", "cat", "output"], "`termctl logs` prints a terminal's output, and follows it with -f"),
    ("", &["unpause", "continue", "thaw"], "`termctl resume` releases a pause"),
    ("", &["remove", "delete"], "`termctl rm` forgets an ended terminal"),
    ("", &["interrupt", "undo", "turns"], "`termctl turn` interrupts, undoes and lists turns"),
    ("", &["close", "threads", "questions"], "`termctl thread` closes threads, and lists them with their questions"),
    ("", &["version"], "`termctl --version` prints it"),
    ("turn", &["start", "new"], "`termctl turn begin` opens a turn"),
    ("thread", &["list", "tree"], "`termctl thread ls` lists threads"),
    ("thread", &["--thread"], "give the thread by itself, as in `termctl thread show T`"),
    ("run", &["--port"], "--ready-port P waits until it listens there"),
    ("run", &["-d", "--detach"], "a terminal runs in the background unless --attach is given"),
    ("stop", &["--pid"], "`termctl who` finds the terminal that owns a process"),
    ("rm", &["--all", "-a"], "`termctl prune` forgets all ended terminals"),
    (
        "prune",
        &["--dry-run", "--workspace", "--thread"],
        "`termctl ls --ended` shows them, and `termctl rm` forgets chosen ones",
    ),
    ("answer", &["--thread"], "give the question's id; `termctl thread ls` shows it"),
];

/// Commands whose arguments are free text, which may well begin with a dash or hold spaces.
const TAKE_TEXT: [&str; 4] = ["send", "ask", "answer", "turn"];

/// Prints the help or the error, and returns the code to exit with.
pub fn explain(error: clap::Error, words: &[OsString]) -> u8 {
    use ErrorKind::{DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand, DisplayVersion};
    if matches!(error.kind(), DisplayHelp | DisplayVersion | DisplayHelpOnMissingArgumentOrSubcommand) {
        with_headings(Cli::command()).try_get_matches_from(words).err().unwrap_or(error).exit()
    }
    let own: Vec<_> = words.iter().skip(1).map(|word| word.to_string_lossy()).take_while(|word| word != "--").collect();
    let command = own.iter().find(|word| !word.starts_with('-')).map_or("", AsRef::as_ref);
    let has = |flag: &str| own.iter().any(|word| word.split('=').next() == Some(flag));
    let exit_codes = match command {
        "hook" => ExitCodes::Hook,
        "wait" if !["--text", "--port", "--idle"].into_iter().any(has) => ExitCodes::Command,
        "run" if has("--attach") => ExitCodes::Command,
        "pause" if own.len() + 1 < words.len() => ExitCodes::Command,
        _ => ExitCodes::Own,
    };
    let text = error.to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    exit::report(Error::invalid(message).hint(hint(&error, command)).into(), exit_codes)
}

fn hint(error: &clap::Error, command: &str) -> String {
    let wrong = error.get(ContextKind::InvalidSubcommand).or(error.get(ContextKind::InvalidArg));
    let wrong = wrong.map(ToString::to_string).unwrap_or_default();
    let place = if wrong == command { "" } else { command };
    if let Some((.., hint)) =
        LIKELY_MISTAKES.iter().find(|(command, words, _)| *command == place && words.contains(&&*wrong))
    {
        return hint.to_string();
    }
    let takes_text = TAKE_TEXT.contains(&command);
    if takes_text && error.kind() == ErrorKind::UnknownArgument && !wrong.starts_with('-') {
        return "put quotes around text of several words".into();
    }
    let text = error.to_string();
    let line = |prefix| text.lines().find_map(|line| line.trim().strip_prefix(prefix));
    match (line("tip: ").filter(|tip| takes_text || !tip.starts_with("to pass")), line("Usage: ")) {
        // clap's own tip quotes only the first two characters of the text.
        (Some(tip), _) if tip.starts_with("to pass") => "if that is text, put -- before it, after all flags".into(),
        (Some(tip), _) => tip.into(),
        (None, Some(usage)) => format!("usage: {usage}"),
        (None, None) => "--help shows what it takes".into(),
    }
}

/// clap would list all the commands under one heading.
fn with_headings(root: clap::Command) -> clap::Command {
    let (style, mut list) = (*root.get_styles().get_header(), String::new());
    for command in root.get_subcommands().filter(|command| !command.is_hide_set()) {
        if let Some((heading, _)) = HEADINGS.iter().find(|(_, first)| *first == command.get_name()) {
            let _ = writeln!(list, "\n{style}{heading}:{style:#}");
        }
        let names = command.get_name_and_visible_aliases().join(", ");
        let _ = writeln!(list, "  {names:13}{}", command.get_about().unwrap_or_default());
    }
    root.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n{list}\n{style}Options:{style:#}\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// clap takes the doc comment of a struct of flags for the summary of each command that has them.
    #[test]
    fn every_command_has_the_same_summary_in_its_own_help_as_in_the_list() {
        let (listed, mut built) = (Cli::command(), Cli::command());
        built.build();
        for (listed, built) in listed.get_subcommands().zip(built.get_subcommands()) {
            assert_eq!(listed.get_about(), built.get_about(), "{}", listed.get_name());
        }
    }

    #[test]
    fn every_command_in_a_hint_exists_with_its_flags() {
        use ErrorKind::*;
        for line in LIKELY_MISTAKES.iter().flat_map(|(.., hint)| hint.split('`').skip(1).step_by(2)) {
            // A hint may leave the arguments to the reader.
            let error = Cli::command().try_get_matches_from(line.split(' ')).err().map(|error| error.kind());
            let harmless = [MissingRequiredArgument, DisplayHelpOnMissingArgumentOrSubcommand, DisplayVersion];
            assert!(error.is_none_or(|kind| harmless.contains(&kind)), "{line}: {error:?}");
        }
    }
}
