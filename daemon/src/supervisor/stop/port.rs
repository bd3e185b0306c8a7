//! Stopping the smallest thing that holds a port.

use termd_proto::{Error, Result};

use super::{StopMode, StopOrder, Stopped, Stops};
use crate::process::members::Tree;
use crate::supervisor::naming::{Caller, ScopeName};
use crate::supervisor::origins::adopted::port_holders::{self, Extent, PortHolder};

impl Stops {
    pub async fn stop_port(
        &'static self,
        caller: Caller,
        port: u16,
        order: StopOrder,
        mode: StopMode,
    ) -> Result<Stopped> {
        let located = self.naming.locate(&caller).await;
        // By the time of a repeated request, the port may be another's.
        if let Some(outcome) = self.recovered_tree(&order).await {
            return Ok(Stopped { outcomes: vec![outcome], skipped: Vec::new() });
        } else if let Some(first) = self.first_attempt(&order) {
            return self.repeat(&located, first, &order, mode).await;
        }
        let holders = self.adoption.port_holders(port, &located.ancestry).await?;
        let [holder @ PortHolder { terminal, extent, pid, .. }] = &holders[..] else {
            return Err(port_holders::several(&self.state.read(), port, &holders, "; nothing was stopped"));
        };
        let order = StopOrder { why: Some(format!("it held port {port}")), ..order };
        let (roots, process_group) = match (extent, terminal) {
            (Extent::Job { roots, group }, _) => (roots, *group),
            (Extent::Protected(role), _) => {
                let holder = holder.describe(&self.state.read());
                let message =
                    format!("what holds port {port} is or runs {}; nothing was stopped\n  {holder}", role.describe());
                return Err(Error::refused(message).hint("end it in its own way, or give your program another port"));
            }
            (Extent::Terminal, id) => {
                return self
                    .stop(caller, ScopeName::Terminals(id.iter().map(|id| id.0.clone()).collect()), order, mode)
                    .await;
            }
        };
        if caller.only_own {
            return Err(Error::refused(format!("port {port} is held by no terminal of yours; nothing was stopped"))
                .hint("ask the user"));
        }
        let (tree, pid) = (Tree { seen: roots.iter().copied().collect(), process_group, ..Tree::default() }, *pid);
        Ok(Stopped {
            outcomes: vec![self.stop_tree(&located, tree, pid, order, mode == StopMode::DryRun).await],
            skipped: Vec::new(),
        })
    }
}
