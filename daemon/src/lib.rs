//! termd, the daemon. Dependencies point one way: rpc → supervisor → (process, store), and all of them stand on
//! `termd-output` and `termd-core`.

mod clock;
mod config;
mod instance;
mod logging;
mod process;
mod rpc;
mod store;
mod supervisor;

use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use termd_keeper::protocol::{Order, Program};
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, LAUNCHD_LABEL, Paths, Result};

use crate::clock::SystemClock;
use config::Config;
use process::detach::{self, Side};
use store::Store;
use supervisor::{Settings, Supervisor};

#[cfg(feature = "fuzz")]
pub use supervisor::invariants;

/// These threads read /proc and send signals. More would only queue in the kernel.
const BLOCKING_THREADS: usize = 16;

/// The supervisor of all your terminals. termctl starts it when it is needed.
#[derive(Parser)]
#[command(name = "termd", version)]
struct Options {
    /// Go into the background, and return once the socket answers
    #[arg(long)]
    detach: bool,
    /// Only check the configuration and the containment settings
    #[arg(long, conflicts_with = "detach")]
    check: bool,
    /// Print an error as JSON, for termctl
    #[arg(long, hide = true)]
    json: bool,
}

pub fn main() -> ExitCode {
    detach::close_inherited();
    termd_proto::users::keep_lookups_local();
    process::clear_tag(process::own_pid());
    let options = Options::parse();
    ExitCode::from(launch(&options).unwrap_or_else(|error| complain(&options, &error)))
}

fn complain(options: &Options, error: &Error) -> u8 {
    if options.json {
        eprintln!("{}", serde_json::json!(error));
    } else {
        eprintln!("{error}");
    }
    // launchd would start a daemon whose configuration is wrong again and again, unless it succeeds.
    let is_launchds = std::env::var_os("XPC_SERVICE_NAME").is_some_and(|name| name == LAUNCHD_LABEL);
    if is_launchds && error.reason == ErrorReason::Invalid { 0 } else { error.exit_code() }
}

fn launch(options: &Options) -> Result<u8> {
    let paths = Paths::from_env()?;
    termd_agents::use_folder(paths.profiles());
    let config = Config::load(&paths.config)?;
    let (containment, cgroups) = process::containment::choose()?;
    let program =
        std::env::current_exe().map_err(|error| Error::failed(format!("cannot find termd itself: {error}")))?;
    let keeper = program.with_file_name(process::keeper::PROGRAM);
    if !keeper.is_file() {
        return Err(Error::failed(format!("{} is missing", keeper.display())).hint("install termd again"));
    }
    if options.check {
        return Ok(0);
    }
    if options.detach {
        process::confinement::shed();
    }
    rustix::process::umask(rustix::fs::Mode::from_bits_truncate(0o077));
    instance::enter_home(&paths.home)?;
    if let Some(terminal) = process::keeper::enclosing(&paths.home) {
        return escape(options, &terminal, program);
    }

    let settings = Settings {
        shared_programs: termd_agents::SharedPrograms::new(&config.never_adopt),
        paths,
        config,
        containment,
        cgroups,
        keeper,
        open_files: process::limits::raise_open_files(),
        terminals: "terminals".into(),
        clock: &SystemClock,
        processes: &process::Kernel,
    };
    if !options.detach {
        let running = || Error::refused("a daemon is already running").hint("`termctl daemon stop` ends it");
        return run(settings, || {})?.then_some(0).ok_or_else(running);
    }
    match detach::detach().map_err(|error| Error::failed(format!("cannot fork: {error}")))? {
        Side::Launcher(code) => Ok(code),
        Side::Daemon(startup) => {
            let mut startup = Some(startup);
            let mut report = |code| {
                if let Some(startup) = startup.take() {
                    startup.finish(code);
                }
            };
            let code = run(settings, || report(0)).map_or_else(|error| complain(options, &error), |_| 0);
            report(code);
            Ok(code)
        }
    }
}

/// A daemon below a keeper would be stopped with that terminal, so the keeper starts one beside itself.
fn escape(options: &Options, terminal: &Path, program: PathBuf) -> Result<u8> {
    if !options.detach {
        let error = Error::refused("termd cannot run inside one of its own terminals");
        return Err(error.hint("`termctl daemon start` starts it outside"));
    }
    let variables = std::env::vars_os().filter(|(name, _)| name != "TERMD_TERMINAL");
    let environment =
        variables.map(|(name, value)| [name.into_vec(), b"=".into(), value.into_vec()].concat()).collect();
    let path = program.into_os_string().into_vec();
    let order = Order::SpawnOutside(Program { arguments: vec![path.clone(), b"--detach".into()], path, environment });
    process::keeper::tell(terminal, &order)
        .map_err(|error| Error::failed(format!("cannot reach this terminal's keeper: {error}")))?;
    Ok(0)
}

/// Serves until told to end; false if another daemon already does.
fn run(settings: Settings, ready: impl FnOnce()) -> Result<bool> {
    let Some(lock) = instance::lock(&settings.paths)? else { return Ok(false) };
    process::signals::prepare_daemon();
    logging::init(settings.paths.log());
    let serve = async {
        let store = Store::open(&settings.paths.database(), &SystemClock)?;
        if let Err(foreign) =
            instance::check_host(&settings.paths).and_then(|()| instance::check_namespace(&settings.paths))
            && !store.live_terminals()?.is_empty()
        {
            return Err(foreign);
        }
        instance::record_host();
        let listener = instance::bind(&settings.paths.socket)?;
        instance::record_socket(&settings.paths);
        let supervisor = Supervisor::start(settings, store).await?;
        rpc::serve(supervisor, listener, || {
            tracing::info!(version = termd_proto::VERSION, pid = std::process::id(), "ready");
            let _ = sd_notify::notify(&[sd_notify::NotifyState::Ready]);
            ready();
        })
        .await
    };
    // One thread: each call is short, and a keystroke never waits for another thread to wake.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(BLOCKING_THREADS).build();
    let runtime = runtime.map_err(|error| Error::failed(format!("cannot start: {error}")))?;
    let result = runtime.block_on(serve).inspect_err(|error| tracing::error!("{}", error.message));
    // Dropping the tasks would end every lease, and the lock must be the last thing to go: the exit does both.
    std::mem::forget((runtime, lock));
    result.map(|()| true)
}
