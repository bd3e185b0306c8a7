//! Which programs serve everybody, whoever started them first, and which are agents.

use std::collections::HashSet;
use std::path::Path;

use crate::Profile;

/// Programs that an agent may be the first to start, and in which the user then works: multiplexers, process
/// managers, editors and terminal emulators.
const NEVER_ADOPT: &str = "tmux screen zellij PM2*
    code code-insiders code-server codium cursor windsurf zed zed-editor sublime_text emacs gvim idea
    alacritty foot ghostty gnome-terminal-server kitty konsole wezterm-gui xterm";
/// These serve everybody too, but nobody works in them.
const KEY_AGENTS: [&str; 5] = ["ssh-agent", "gpg-agent", "dirmngr", "keyboxd", "scdaemon"];
/// People work in these, unless they are headless.
const BROWSERS: [&str; 8] =
    ["brave", "chrome", "chromium", "firefox", "firefox-bin", "firefox-esr", "google-chrome", "msedge"];

pub const SHELLS: [&str; 14] =
    ["sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "csh", "tcsh", "fish", "nu", "elvish", "xonsh", "pwsh"];
/// These can be above a hook that was run by hand or by a service, or that has outlived its agent. They are no agents.
pub const SYSTEM: [&str; 7] = ["termd-keeper", "systemd", "init", "sshd", "sshd-session", "login", "cron"];
/// These run the script that is their first argument.
const INTERPRETERS: [&str; 2] = ["node", "bun"];
/// These start a command and wait for it, or start it again.
const RUNNERS: &str = "npm npx pnpm yarn bun deno corepack turbo nx nodemon tsx ts-node
    make just task cargo cargo-watch go air uv uvx poetry pipenv mvn gradle dotnet
    watchexec entr timeout time";
/// A browser detaches these from itself.
const CRASH_HANDLERS: [&str; 2] = ["chrome_crashpad_handler", "crashhelper"];

pub fn never_adopt_by_default() -> Vec<String> {
    NEVER_ADOPT.split_whitespace().chain(KEY_AGENTS).chain(BROWSERS).map(Into::into).collect()
}

/// What a process runs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    /// Its name, and the file names of its first argument and its executable, in lower case.
    names: Vec<String>,
    /// Whether it is a headless browser, or one of the processes that any browser starts below itself.
    is_browser_part: bool,
    /// Whether it is a browser in the middle of its `exec` or its exit, which shows no arguments. It may be headless.
    pub is_unsettled: bool,
    is_desktop_app: bool,
    /// Whether it is known to do nothing but run other commands.
    pub is_runner: bool,
    /// The profile of the agent that it is.
    pub agent: Option<&'static str>,
    /// Whether it has the arguments of a server that an agent's windows share.
    pub is_agents_server: bool,
}

impl Program {
    pub fn of(name: &str, executable: Option<&Path>, arguments: &[String]) -> Self {
        Self::among(crate::all(), name, executable, arguments)
    }

    /// As `of`, but no other agents than these are recognised.
    pub fn among(profiles: &[&'static Profile], name: &str, executable: Option<&Path>, arguments: &[String]) -> Self {
        // A title has spaces in place of the ends of arguments.
        let words: Vec<_> = arguments.iter().flat_map(|argument| argument.split(' ')).collect();
        let executable = executable.and_then(Path::to_str);
        let mut paths: Vec<_> =
            [name].into_iter().chain(arguments.first().map(String::as_str)).chain(executable).collect();
        let names: Vec<String> =
            paths.iter().map(|path| path.rsplit('/').next().unwrap_or_default().to_lowercase()).collect();
        if names.iter().any(|name| INTERPRETERS.contains(&name.as_str())) {
            paths.extend(arguments.iter().skip(1).find(|word| !word.starts_with('-')).map(String::as_str));
        }
        let profile = profiles.iter().find(|profile| {
            profile.processes.programs.iter().any(|pattern| paths.iter().any(|path| ends_in(pattern, path)))
        });
        let has_all = |server: &String| server.split(' ').all(|word| words.contains(&word));
        let is_part = |word: &&str| {
            ["--headless", "-headless", "--type=", "-contentproc"].iter().any(|flag| word.starts_with(flag))
        };
        let is_runner = |path: &&str| {
            let stem = path.split(' ').next().and_then(|first| Path::new(first).file_stem());
            RUNNERS.split_whitespace().any(|runner| stem.is_some_and(|stem| stem == runner))
        };
        Self {
            is_runner: paths.iter().any(is_runner) || words.contains(&"--watch"),
            is_unsettled: arguments.is_empty() && names.iter().any(|name| BROWSERS.contains(&name.as_str())),
            names,
            is_browser_part: words.iter().any(is_part),
            is_desktop_app: executable
                .and_then(|path| path.split_once("/Applications/")?.1.split_once(".app/"))
                .is_some_and(|(_, within)| within.starts_with("Contents/MacOS/")),
            agent: profile
                .filter(|profile| !profile.processes.chores.iter().any(has_all))
                .map(|profile| profile.name.as_str()),
            is_agents_server: profile.is_some_and(|profile| profile.processes.shared_servers.iter().any(has_all)),
        }
    }

    /// The name must be in lower case.
    pub fn is(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }

    pub fn is_key_agent(&self) -> bool {
        KEY_AGENTS.iter().any(|name| self.is(name))
    }

    pub fn is_crash_handler(&self) -> bool {
        CRASH_HANDLERS.iter().any(|name| self.is(name))
    }
}

/// Whether a path, or its end after a slash, fits the pattern.
fn ends_in(pattern: &str, path: &str) -> bool {
    // Every process is asked about, and this spares nearly all of them the matching.
    let start = pattern.split(['*', '?']).next().unwrap_or_default();
    path.contains(start) && (crate::matches(pattern, path) || crate::matches(&format!("*/{pattern}"), path))
}

/// The setting `never_adopt`. Case does not count, and a name that ends in `*` is the start of one.
#[derive(Clone, Debug, Default)]
pub struct SharedPrograms {
    names: HashSet<String>,
    starts: Vec<String>,
}

impl SharedPrograms {
    pub fn new(list: &[String]) -> Self {
        let starts = list.iter().filter_map(|name| Some(name.strip_suffix('*')?.to_lowercase())).collect();
        Self { names: list.iter().map(|name| name.to_lowercase()).collect(), starts }
    }

    /// Whether people work in this program. It is never tagged, and nothing below it is adopted.
    pub fn has(&self, program: &Program) -> bool {
        let is_listed =
            |name: &String| self.names.contains(name) || self.starts.iter().any(|start| name.starts_with(start));
        let may_be_headless = program.is_browser_part || program.is_unsettled;
        !may_be_headless && (program.is_desktop_app || program.names.iter().any(is_listed))
    }

    /// Whether a process that runs this program, and has left its parent, belongs to no terminal.
    pub fn is_server(&self, program: &Program) -> bool {
        program.is_agents_server || self.has(program)
    }
}
