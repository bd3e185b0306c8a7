//! A private termd instance, and a view of its processes that does not depend on termd.

pub mod agent;
mod portable;
pub mod procs;
pub mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::Value;

use procs::Proc;
use window::Window;

pub const TERMCTL: &str = env!("CARGO_BIN_EXE_termctl");
/// Far longer than anything takes; it only turns a hang into a failure.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Waits for a fact, and returns it.
#[track_caller]
pub fn until_some<T>(what: &str, mut fact: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = fact() {
            return value;
        }
        assert!(began.elapsed() < DEADLINE, "gave up waiting for {what}");
        std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

#[track_caller]
pub fn until(what: &str, mut fact: impl FnMut() -> bool) {
    until_some(what, || fact().then_some(()));
}

/// Gives something that must not happen the time to.
pub fn nothing_happens() {
    std::thread::sleep(Duration::from_millis(300));
}

/// A port that was free a moment ago.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap().into()
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).into()
}

/// One field of each object in a list.
pub fn each(list: &Value, key: &str) -> Vec<Value> {
    list.as_array().unwrap_or_else(|| panic!("{list} is no list")).iter().map(|item| item[key].clone()).collect()
}

#[derive(Debug)]
pub struct Done {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn finish(command: &mut Command) -> Done {
    let output = command.output().unwrap();
    let lossy = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Done { code: output.status.code().unwrap_or(-1), out: lossy(&output.stdout), err: lossy(&output.stderr) }
}

/// A child that is killed and reaped when it is dropped.
pub struct Background(pub Child);

impl Background {
    #[track_caller]
    pub fn code(&mut self) -> i32 {
        until_some("a command to end", || self.0.try_wait().unwrap()).code().unwrap_or(-1)
    }

    pub fn output(&mut self) -> String {
        std::io::read_to_string(self.0.stdout.take().unwrap()).unwrap()
    }

    /// A command that is still on its way to the wait gets the time to arrive.
    pub fn is_waiting(&mut self) -> bool {
        until("a command to block", || procs::look(self.0.id() as i32).is_none_or(|it| !"RD".contains(it.state)));
        nothing_happens();
        self.is_running()
    }

    pub fn is_running(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// A scratch folder `$D` with a workspace `shop`, a state folder, and `nap`, a link to sleep that marks workloads.
pub struct World {
    pub dir: PathBuf,
    pub env: BTreeMap<&'static str, OsString>,
    /// The client that commands run with. It starts the daemon that lies beside it.
    pub termctl: PathBuf,
    _folder: tempfile::TempDir,
}

impl World {
    pub fn new() -> Self {
        // Short, because a socket's path is limited.
        let folder = tempfile::Builder::new().prefix("td").tempdir_in("/tmp").unwrap();
        let dir = folder.path().canonicalize().unwrap();
        let mut path = format!("{}:{}", Path::new(TERMCTL).parent().unwrap().display(), std::env::var("PATH").unwrap());
        if portable::is_in_use() {
            path.insert_str(0, concat!(env!("CARGO_MANIFEST_DIR"), "/tests/harness:"));
        }
        let sleep = std::env::split_paths(&path).map(|folder| folder.join("sleep")).find(|file| file.exists()).unwrap();
        std::os::unix::fs::symlink(sleep, dir.join("nap")).unwrap();
        let mut env = BTreeMap::from([
            ("HOME", dir.clone().into()),
            ("D", dir.clone().into()),
            ("TERMD_HOME", dir.join("state").into()),
        ]);
        env.extend(
            [("PATH", &*path), ("TERM", "xterm-256color"), ("LANG", "C.UTF-8"), ("SHELL", "/bin/sh")]
                .map(|(k, v)| (k, v.into())),
        );
        env.insert("TERMD_CONTAINMENT", if cfg!(target_os = "linux") { "subreaper" } else { "scan" }.into());
        env.extend(
            ["TERMD_CONTAINMENT", "TERMD_CGROUP"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        let world = Self { dir, env, termctl: TERMCTL.into(), _folder: folder };
        world.workspace("shop");
        world
    }

    pub fn with_config(config: &str) -> Self {
        let world = Self::new();
        world.write("state/config.toml", config);
        world
    }

    pub fn containment(&self) -> &str {
        self.env["TERMD_CONTAINMENT"].to_str().unwrap()
    }

    pub fn workspace(&self, name: &str) -> PathBuf {
        std::fs::create_dir_all(self.dir.join(name).join(".git")).unwrap();
        self.dir.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.dir.join(name).parent().unwrap()).unwrap();
        std::fs::write(self.dir.join(name), content).unwrap();
    }

    /// Empty if the file does not exist.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir.join(name)).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.dir.join(name).exists()
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(self.dir.join("shop")).stdin(Stdio::null());
        command
    }

    /// termctl with these words, split as a shell would, and `$D` filled in.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(self.termctl.to_str().unwrap());
        command.args(shlex::split(&line.replace("$D", self.dir.to_str().unwrap())).unwrap());
        command
    }

    /// Runs a shell script outside termd.
    pub fn shell(&self, script: &str) -> Done {
        finish(self.program("sh").args(["-c", script]))
    }

    #[track_caller]
    pub fn exits(&self, code: i32, line: &str) -> Done {
        let done = finish(&mut self.command(line));
        assert_eq!(done.code, code, "termctl {line:.300}: {:.600}{:.600}", done.err, done.out);
        done
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.exits(0, line).out.trim_end().into()
    }

    /// Checks that the command fails with this code, an error and a hint, and returns them.
    #[track_caller]
    pub fn fails(&self, code: i32, line: &str) -> String {
        let error = self.exits(code, line).err;
        assert!(error.starts_with("error: ") && error.contains("\nhint: "), "termctl {line:.300}: {error}");
        error
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {line}"))).unwrap()
    }

    pub fn background(&self, line: &str) -> Background {
        Background(
            self.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(),
        )
    }

    /// A process outside termd, to own things or to be left alone.
    pub fn bystander(&self) -> Background {
        Background(self.program("sleep").arg("600").spawn().unwrap())
    }

    pub fn window(&self, line: &str, cols: u16, rows: u16) -> Window {
        Window::open(self.command(line), cols, rows)
    }

    #[track_caller]
    pub fn sh(&self, flags: &str, script: &str) -> String {
        self.ok(&format!("run {flags} -- sh -c {}", quote(script)))
    }

    #[track_caller]
    pub fn idle(&self, flags: &str) -> String {
        let terminal = self.json(&format!("run {flags} -- $D/nap 600"))["terminal"].take();
        // An exec is certain to succeed a moment before the kernel shows the new program.
        let shows = |pid| procs::command_line(pid as i32).ends_with("600");
        until("the exec", || {
            terminal["pid"].as_i64().is_none_or(|pid| shows(pid) || procs::look(pid as i32).is_none())
        });
        text(&terminal["id"])
    }

    #[track_caller]
    pub fn terminal(&self, id: &str) -> Value {
        self.json(&format!("show {id}"))["terminal"].take()
    }

    pub fn state(&self, id: &str) -> String {
        text(&self.terminal(id)["state"])
    }

    #[track_caller]
    pub fn reaches(&self, id: &str, state: &str) {
        until(&format!("{id} to be {state}"), || self.state(id) == state);
    }

    pub fn pid(&self, id: &str) -> i32 {
        self.terminal(id)["pid"].as_i64().unwrap() as i32
    }

    pub fn live(&self) -> BTreeSet<String> {
        self.ok("ls -q").lines().map(String::from).collect()
    }

    #[track_caller]
    pub fn printed(&self, id: &str, wanted: &str) {
        until(&format!("{wanted:?} from {id}"), || self.ok(&format!("logs {id}")).contains(wanted));
    }

    /// Every live process that this world started, found by the scratch folder in its arguments or environment.
    pub fn processes(&self) -> Vec<Proc> {
        procs::marked(self.dir.to_str().unwrap())
    }

    /// The process that keepers are forked from, and then the keeper that it has ready, which is still in its session.
    pub fn template_and_standby(&self) -> Vec<i32> {
        let (daemon, processes) = (self.daemon(), self.processes());
        let Some(template) = processes.iter().find(|process| process.parent == daemon) else { return Vec::new() };
        let standby = processes.iter().filter(|it| it.parent == template.pid && it.session == template.session);
        [template].into_iter().chain(standby).map(|process| process.pid).collect()
    }

    pub fn workload(&self) -> Vec<Proc> {
        self.processes().into_iter().filter(|process| !process.name.starts_with("term")).collect()
    }

    pub fn naps(&self) -> Vec<Proc> {
        self.processes().into_iter().filter(|process| process.name == "nap").collect()
    }

    #[track_caller]
    pub fn until_naps(&self, count: usize) -> Vec<Proc> {
        until_some(&format!("{count} naps"), || Some(self.naps()).filter(|naps| naps.len() == count))
    }

    pub fn daemon(&self) -> i32 {
        self.json("daemon status")["pid"].as_i64().unwrap() as i32
    }

    pub fn crash(&self) {
        let pid = self.daemon();
        procs::signal(pid, Signal::SIGKILL);
        until("the daemon to die", || procs::is_gone(pid));
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // Through termd first, which also removes its cgroups.
        if finish(&mut self.command("daemon status")).code == 0 {
            finish(&mut self.command("stop --all --force --no-default-spare"));
            finish(&mut self.command("daemon stop"));
        }
        for _ in 0..1000 {
            let left = self.processes();
            left.iter().for_each(|process| procs::signal(process.pid, Signal::SIGKILL));
            if left.is_empty() {
                break;
            }
        }
    }
}
