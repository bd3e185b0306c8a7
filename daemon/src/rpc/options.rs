//! A start's options, from the wire and back.

use termd_core::limits;
use termd_core::options::{Options, Readiness};
use termd_core::rerun::{DEFAULT_MOST_IN_A_ROW, Policy};
use termd_core::terminal::Terminal;
use termd_output::text::pattern;
use termd_proto::v1::{self, RestartPolicy};
use termd_proto::{Error, Result};

use super::parse;
use crate::process::signals;

pub fn parse(options: Option<v1::RunOptions>) -> Result<Options> {
    let options = options.unwrap_or_default();
    let rerun = match (RestartPolicy::try_from(options.restart), options.max_restarts) {
        (Err(_), _) => {
            Err(Error::invalid("this daemon knows no such restart policy").hint("use on-failure or always"))?
        }
        (Ok(RestartPolicy::Unspecified), None) => None,
        (Ok(RestartPolicy::Unspecified), Some(_)) => {
            Err(Error::invalid("a number of restarts needs a restart policy").hint("give one too"))?
        }
        (Ok(policy), most) => Some(Policy {
            always: policy == RestartPolicy::Always,
            most_in_a_row: most.unwrap_or(DEFAULT_MOST_IN_A_ROW),
        }),
    };
    if let Some(bytes) = options.memory_limit_bytes.filter(|&bytes| bytes < limits::MIN_MEMORY_LIMIT) {
        return Err(Error::invalid(format!("a memory limit of {bytes} bytes is less than any program needs"))
            .hint("give a unit, as in 512MiB"));
    }
    if options.auto_port && options.env_names.iter().any(|name| name == "PORT") {
        return Err(Error::invalid("PORT cannot be both given and chosen by termd")
            .hint("leave out --auto-port, or --env PORT"));
    }
    limits::PINNED.check("list of variables", options.env_names.len())?;
    options.env_names.iter().try_for_each(|name| limits::LINE.check("variable's name", name.len()))?;
    Ok(Options {
        stop_signal: options.stop_signal.as_deref().map(signals::parse_for_stop).transpose()?,
        grace: parse::duration(options.grace)?,
        rerun,
        memory_limit: options.memory_limit_bytes,
        auto_port: options.auto_port,
        pipe: options.pipe,
        readiness: readiness(options.readiness)?,
        pinned: options.env_names.iter().map(|name| name.as_str().into()).collect(),
    })
}

pub fn readiness(readiness: Option<v1::Readiness>) -> Result<Readiness> {
    let v1::Readiness { text, port, command, timeout } = readiness.unwrap_or_default();
    text.as_deref().map(pattern::compile).transpose()?;
    Ok(Readiness {
        text,
        port: port.map(parse::port).transpose()?,
        command: command.map(check_command).transpose()?,
        timeout: parse::duration(timeout)?,
    })
}

/// A command line that tells whether a terminal is ready.
pub fn check_command(command: String) -> Result<String> {
    limits::LINE.check("readiness command", command.len())?;
    if command.trim().is_empty() || command.contains('\0') {
        return Err(Error::invalid("the readiness command is blank, or holds a NUL byte")
            .hint("give a command line that exits 0 once the terminal is ready"));
    }
    Ok(command)
}

/// `None` if the start had none.
pub fn render(record: &Terminal) -> Option<v1::RunOptions> {
    let options = Some(&record.options).filter(|options| !options.is_default())?;
    let Readiness { text, port, command, timeout } = options.readiness.clone().with_assigned_port(record.assigned_port);
    let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
    let readiness = v1::Readiness { text, port: port.map(Into::into), command, timeout };
    let restart = match options.rerun {
        None => RestartPolicy::Unspecified,
        Some(Policy { always: false, .. }) => RestartPolicy::OnFailure,
        Some(Policy { always: true, .. }) => RestartPolicy::Always,
    };
    Some(v1::RunOptions {
        stop_signal: options.stop_signal.map(signals::name),
        grace: options.grace.and_then(|grace| grace.try_into().ok()),
        restart: restart.into(),
        max_restarts: options.rerun.map(|policy| policy.most_in_a_row),
        memory_limit_bytes: options.memory_limit,
        auto_port: options.auto_port,
        pipe: options.pipe,
        readiness: Some(readiness).filter(|readiness| *readiness != v1::Readiness::default()),
        env_names: options.pinned.iter().map(|name| name.lossy()).collect(),
    })
}
