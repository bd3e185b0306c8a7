//! Getting a command back out of the shell wrappers that agents put around it.

use termd_proto::text::shell_word;

/// A sandbox adds two or three.
const MAX_LAYERS: usize = 8;

/// The command line that these arguments run in the end.
pub fn unwrap(arguments: &[String]) -> String {
    script(arguments).unwrap_or_else(|| match arguments {
        // A title is one argument with spaces in it, and what is left of the others is empty.
        [title, rest @ ..] if rest.iter().all(String::is_empty) => title.trim_end().into(),
        _ => arguments.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "),
    })
}

/// The line that these arguments give to a shell in the end, if they are a shell's.
pub fn script(arguments: &[String]) -> Option<String> {
    let mut script = script_of(arguments)?;
    for _ in 0..MAX_LAYERS {
        let words = shlex::split(&script).unwrap_or_default();
        match evaluated(&words).or_else(|| script_of(&words).filter(|_| is_wrapper(&words))) {
            Some(inner) => script = inner,
            None => break,
        }
    }
    Some(script)
}

/// The `X` of `… sh -c X`.
fn script_of(words: &[String]) -> Option<String> {
    let [.., shell, flag, script] = words else { return None };
    (shell.ends_with("sh") && ["-c", "-lc"].contains(&flag.as_str())).then(|| script.clone())
}

/// Claude Code runs `… && eval X < /dev/null && pwd -P >| FILE`.
fn evaluated(words: &[String]) -> Option<String> {
    let is_claudes = matches!(words, [.., pwd, _, redirect, _] if pwd == "pwd" && redirect == ">|");
    words.get(words.iter().rposition(|word| word == "eval").filter(|_| is_claudes)? + 1).cloned()
}

/// A model's own `sh -c` is a part of its command. The sandboxes' are not.
fn is_wrapper(words: &[String]) -> bool {
    let mut marks = crate::all().iter().flat_map(|profile| &profile.processes.wrapper_marks);
    words.iter().any(|word| word.ends_with("bwrap")) || marks.any(|mark| words.iter().any(|word| word.contains(mark)))
}

/// Whether two lines differ at most in their quoting.
pub fn is_same(one: &str, other: &str) -> bool {
    let counts = |letter: &char| !letter.is_whitespace() && !"'\"\\".contains(*letter);
    one.chars().filter(counts).eq(other.chars().filter(counts))
}

/// The script of a line that is nothing but a shell with that script. Any other line stays whole.
pub fn unwrap_line(line: &str) -> String {
    match shlex::split(line).as_deref() {
        Some([shell, flag, script]) if ["-c", "-lc"].contains(&flag.as_str()) && is_system_shell(shell) => {
            script.clone()
        }
        _ => line.into(),
    }
}

fn is_system_shell(path: &str) -> bool {
    ["/bin/", "/usr/bin/"]
        .iter()
        .filter_map(|folder| path.strip_prefix(folder))
        .any(|name| crate::SHELLS.contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMAND: &str = "node 'a b.js' && sh -c \"echo $X\"";

    fn shell(script: &str) -> Vec<String> {
        ["/bin/bash", "-c", script].map(String::from).into()
    }

    #[test]
    fn each_agents_wrappers_come_off_and_the_models_own_shell_stays() {
        let quoted = shell_word(COMMAND);
        let claude = format!("source /s.sh || true && eval 'x' && eval {quoted} < /dev/null && pwd -P >| /tmp/cwd");
        let sandboxed_claude = format!("/usr/bin/bwrap --new-session -- /bin/bash -c {}", shell_word(&claude));
        let codex = format!("unset __CODEX_SNAPSHOT_SET\nexec '/bin/bash' -c {quoted}");
        let sandboxed_codex = [vec!["codex-linux-sandbox".into(), "--".into()], shell(&codex)].concat();
        for arguments in [shell(COMMAND), shell(&claude), shell(&sandboxed_claude), sandboxed_codex] {
            assert_eq!(unwrap(&arguments), COMMAND);
        }
        assert_eq!(unwrap(&["sleep".into(), "a b".into()]), "sleep 'a b'");
        assert_eq!(unwrap(&shell("echo 'unclosed")), "echo 'unclosed");
    }
}
