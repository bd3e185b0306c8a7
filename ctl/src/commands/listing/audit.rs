//! `termctl audit`.

use clap::Args;
use termd_client::{Client, Result, pages};
use termd_proto::v1::ListAuditRequest;
use termd_render::{interventions, show_as};

use crate::args::Scope;

#[derive(Args)]
pub struct Audit {
    #[command(flatten)]
    scope: Scope,
}

impl Audit {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let pages = pages!(
            client,
            threads.list_audit(|page| ListAuditRequest { caller: client.who(), scope: self.scope.message(), page })
        );
        let entries: Vec<_> = pages.into_iter().flat_map(|page| page.entries).collect();
        show_as("entries", &entries, || interventions::audit("", &entries))
    }
}
